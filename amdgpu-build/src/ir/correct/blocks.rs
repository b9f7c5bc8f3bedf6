//! A function's blocks, the branches between them, and its loops.

use std::collections::{HashMap, HashSet};

use crate::ir::body::Instruction;
use crate::ir::module::{Function, split_name};

#[derive(Default)]
pub(super) struct Block<'a> {
    /// Empty for a first block that has no name.
    pub label: &'a str,
    pub instructions: Vec<Instruction<'a>>,
    pub successors: Vec<usize>,
    pub predecessors: Vec<usize>,
}

impl<'a> Block<'a> {
    pub fn phis(&self) -> impl Iterator<Item = &Instruction<'a>> {
        self.instructions
            .iter()
            .take_while(|each| each.opcode == "phi")
    }

    /// The last line, if it is an unconditional branch.
    pub fn jump(&self) -> Option<&'a str> {
        let line = self.instructions.last()?.line;
        line.starts_with("  br label ").then_some(line)
    }
}

pub(super) fn blocks<'a>(function: &Function<'a>) -> Vec<Block<'a>> {
    let mut blocks = vec![Block::default()];
    let mut edges = Vec::new();
    for line in function.body.unwrap_or_default().lines() {
        let index = blocks.len() - 1;
        match line.as_bytes() {
            [] | [b';', ..] | [b' ', b' ', b'u', b's', ..] => {}
            [b' ', ..] => {
                let block = &mut blocks[index];
                let instruction = Instruction::parse(line, block.instructions.len());
                block.instructions.extend(instruction);
                let targets = line.split("label %").skip(1);
                edges.extend(targets.map(|target| (index, split_name(target).0)));
            }
            _ if blocks[index].instructions.is_empty() => blocks[index].label = split_name(line).0,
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

/// The blocks of each loop. Every branch back to a head makes a loop of its own, since the back end
/// may nest those that share one.
pub(super) fn loops(blocks: &[Block<'_>]) -> Vec<HashSet<usize>> {
    let mut loops = Vec::new();
    let mut seen = HashSet::from([0]);
    let mut path = vec![(0, blocks[0].successors.iter())];
    let mut on_path = seen.clone();
    while let Some((at, successors)) = path.last_mut() {
        match successors.next() {
            Some(&head) if on_path.contains(&head) => loops.push(between(blocks, head, *at)),
            Some(&next) if seen.insert(next) => {
                on_path.insert(next);
                path.push((next, blocks[next].successors.iter()));
            }
            Some(_) => {}
            None => {
                on_path.remove(at);
                path.pop();
            }
        }
    }
    loops
}

/// The blocks on the ways from `head` to `tail` that do not return to `head`.
fn between(blocks: &[Block<'_>], head: usize, tail: usize) -> HashSet<usize> {
    let mut before_tail = HashSet::from([head]);
    let mut pending = vec![tail];
    while let Some(at) = pending.pop() {
        if before_tail.insert(at) {
            pending.extend(&blocks[at].predecessors);
        }
    }
    // A loop with a second entry has led that search outside.
    let mut inside = HashSet::new();
    pending.push(head);
    while let Some(at) = pending.pop() {
        if before_tail.contains(&at) && inside.insert(at) {
            pending.extend(&blocks[at].successors);
        }
    }
    inside
}

/// The value and the label in an operand such as `[2 x i8] [ [i8 1, i8 2], %4 ]`.
pub(super) fn incoming(operand: &str) -> Option<(&str, &str)> {
    let (before, label) = operand.strip_suffix(" ]")?.rsplit_once(", %")?;
    let mut depth = 1;
    let start = before.rfind(|c| {
        depth += i32::from(c == ']') - i32::from(c == '[');
        depth == 0
    })?;
    Some((&before[start + 1..], label))
}
