//! The block after a loop, in a function that is not optimised.
//!
//! The lanes are turned on again wherever the scheduler puts `SI_END_CF`. That overwrites the scalar
//! condition, so two choices on one condition can push it past vector instructions, which then run
//! for no lane. Here it gets a block to itself.

use std::collections::BTreeSet;

use super::blocks::{blocks, incoming, loops};
use crate::ir::body::Instruction;
use crate::ir::edits::Edits;
use crate::ir::module::Function;

pub(super) fn correct<'a>(function: &Function<'a>, edits: &mut Edits<'a>) {
    let blocks = blocks(function);
    let mut exits = BTreeSet::new();
    for inside in loops(&blocks) {
        let successors = inside.iter().flat_map(|at| &blocks[*at].successors);
        exits.extend(successors.filter(|next| !inside.contains(next)).copied());
    }
    for block in exits.into_iter().map(|exit| &blocks[exit]) {
        let rest = &block.instructions[block.phis().count()..];
        if rest.iter().filter(|each| is_choice(each)).count() < 2 {
            continue;
        }
        let name = edits.new_name();
        let split = format!("  br label {name}\n{}:\n", &name[1..]);
        edits.replace(&rest[0].line[..0], split);
        let successors = BTreeSet::from_iter(&block.successors);
        for phi in successors.into_iter().flat_map(|next| blocks[*next].phis()) {
            for (_, label) in phi.operands().iter().copied().filter_map(incoming) {
                if label == block.label {
                    edits.replace(label, name[1..].to_owned());
                }
            }
        }
    }
}

fn is_choice(instruction: &Instruction<'_>) -> bool {
    instruction.opcode == "select" || instruction.cast().0.contains("i1 ")
}
