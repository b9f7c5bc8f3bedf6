//! Branches into a block where paths merge, which LLVM 22's structuriser gets wrong.
//!
//! If an `else` block has one successor, the structuriser hoists each free instruction that feeds a
//! `phi` there, and then gives that value to lanes that came another way. It is right only for a
//! plain diamond. Later passes make and move free instructions, so hiding values would not do.
//! Instead, such a block gets a second successor: a detour that no lane takes.

use std::collections::HashMap;

use super::blocks::{Block, blocks, incoming};
use super::integer::{Emitter, Type};
use crate::ir::module::Function;

pub(super) const VERSION: u32 = 22;

/// Keeps a detour from being removed as empty.
const BALLAST: &str = "call void asm sideeffect \"\", \"\"() nounwind readnone";

pub(super) fn correct<'a>(function: &Function<'a>, optimises: bool, emitter: &mut Emitter<'a, '_>) {
    let body = function.body.unwrap_or_default();
    let blocks = blocks(function);
    // The back end turns private arrays into values, with new `phi`s.
    let gains_phis = optimises && body.contains(" = alloca ");
    let mut detours = HashMap::new();
    for block in &blocks {
        let (Some(jump), &[next]) = (block.jump(), &block.successors[..]) else {
            continue;
        };
        let merge = &blocks[next];
        if block.predecessors.is_empty()
            || (merge.phis().next().is_none() && !gains_phis)
            || is_plain_arm(&blocks, block, next)
        {
            continue;
        }
        emitter.visit(jump);
        let zero = emitter.zero(Type::WORD);
        let never = emitter.emit(&format!("icmp ne i32 {zero}, 0"));
        let detour = emitter.edits.new_name();
        let branch = format!(
            "  br i1 {never}, label {detour}, label %{}\n{}:\n  {BALLAST}\n",
            merge.label,
            &detour[1..]
        );
        emitter.edits.replace(&jump[..0], branch);
        detours.insert(block.label, detour);
    }
    for phi in blocks.iter().flat_map(Block::phis) {
        for operand in phi.operands() {
            if let Some((value, label)) = incoming(operand)
                && let Some(detour) = detours.get(label)
            {
                let end = &operand[operand.len()..];
                emitter
                    .edits
                    .replace(end, format!(", [{value}, {detour} ]"));
            }
        }
    }
}

/// Whether a block is one of just two ways from a branch to `merge`, of one block at most each.
fn is_plain_arm(blocks: &[Block<'_>], arm: &Block<'_>, merge: usize) -> bool {
    let &[fork] = &arm.predecessors[..] else {
        return false;
    };
    let leads_there = |&way: &usize| {
        way == merge || (blocks[way].successors == [merge] && blocks[way].predecessors == [fork])
    };
    let ways = &blocks[fork].successors;
    blocks[merge].predecessors.len() == 2 && ways.len() == 2 && ways.iter().all(leads_there)
}
