//! Branches into a block where paths merge, which LLVM 22's structuriser gets wrong.
//!
//! If an `else` block has one successor, the structuriser hoists each free instruction that feeds a
//! `phi` there, and then gives that value to lanes that came another way. It is right only for a
//! plain diamond. Later passes make and move free instructions, so hiding values would not do.
//! Instead, such a block gets a second successor: a detour that no lane takes.

use std::collections::HashMap;

use super::integer::{Emitter, Type};
use crate::ir::module::{Function, split_list, split_name};

pub(super) const VERSION: u32 = 22;

/// Keeps a detour from being removed as empty.
const BALLAST: &str = "call void asm sideeffect \"\", \"\"() nounwind readnone";

#[derive(Default)]
struct Block<'a> {
    label: &'a str,
    phis: Vec<&'a str>,
    /// The last line, if it is an unconditional branch.
    jump: Option<&'a str>,
    successors: Vec<usize>,
    predecessors: Vec<usize>,
}

pub(super) fn correct<'a>(function: &Function<'a>, optimises: bool, emitter: &mut Emitter<'a, '_>) {
    let body = function.body.unwrap_or_default();
    let blocks = blocks(body);
    // The back end turns private arrays into values, with new `phi`s.
    let gains_phis = optimises && body.contains(" = alloca ");
    let mut detours = HashMap::new();
    for block in &blocks {
        let (Some(jump), &[next]) = (block.jump, &block.successors[..]) else {
            continue;
        };
        let merge = &blocks[next];
        if block.predecessors.is_empty()
            || (merge.phis.is_empty() && !gains_phis)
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
    for phi in blocks.iter().flat_map(|block| &block.phis) {
        for operand in split_list(phi).0 {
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

/// The value and the label in an operand such as `[2 x i8] [ [i8 1, i8 2], %4 ]`.
fn incoming(operand: &str) -> Option<(&str, &str)> {
    let (before, label) = operand.strip_suffix(" ]")?.rsplit_once(", %")?;
    let mut depth = 1;
    let start = before.rfind(|c| {
        depth += i32::from(c == ']') - i32::from(c == '[');
        depth == 0
    })?;
    Some((&before[start + 1..], label))
}

fn blocks(body: &str) -> Vec<Block<'_>> {
    let mut blocks = vec![Block::default()];
    let mut edges = Vec::new();
    for line in body.lines() {
        let index = blocks.len() - 1;
        match line.as_bytes() {
            [] | [b' ', b' ', b'u', b's', ..] => {}
            [b' ', b' ', b'%', ..] if !line.contains("label %") => {
                let phi = split_name(&line[3..]).1.strip_prefix(" = phi ");
                blocks[index].phis.extend(phi);
            }
            [b' ', ..] => {
                if line.starts_with("  br label ") {
                    blocks[index].jump = Some(line);
                }
                let targets = line.split("label %").skip(1);
                edges.extend(targets.map(|target| (index, split_name(target).0)));
            }
            _ => blocks.push(Block {
                label: split_name(line).0,
                ..Block::default()
            }),
        }
    }
    let indices: HashMap<_, _> = blocks.iter().map(|block| block.label).zip(0..).collect();
    for (from, label) in edges {
        if let Some(&to) = indices.get(label) {
            blocks[from].successors.push(to);
            blocks[to].predecessors.push(from);
        }
    }
    blocks
}
