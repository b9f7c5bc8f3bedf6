//! 64-bit products of factors that have at most 24 bits.
//!
//! `AMDGPUCodeGenPrepare` makes a `mul_u24` of one, which ignores its operands' top bytes, so their
//! masks are dropped. A pattern then adds it with `v_mad_u64_u32`, which does read those bytes. A
//! hidden factor has 32 bits, and keeps the product an ordinary one.

use std::ops::Range;

use super::integer::{Emitter, Type, literals};
use super::lazy_body::LazyBody;
use crate::ir::body::{Body, Instruction, value};

pub(super) const VERSIONS: Range<u32> = 16..23;
/// The back end looks through six nodes for a mask, and may have merged some instructions by then.
const DEPTH: u32 = 8;

pub(super) fn correct<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if instruction.opcode != "mul" {
        return None;
    }
    let (ty, first) = Type::split(instruction.operand(0))?;
    if ty.bits <= 32 {
        return None;
    }
    let factors = [first, instruction.operand(1)];
    if !factors.iter().any(|factor| is_wide(body, factor)) {
        let mut factors = factors.into_iter();
        let masked = factors.find(|factor| may_lose_mask(body.get(), factor, DEPTH))?;
        emitter.hide("xor", ty, masked);
    }
    Some(())
}

/// Whether LLVM cannot know that a factor has at most 24 bits.
fn is_wide(body: &LazyBody<'_>, factor: &str) -> bool {
    let is_large = |each: &Option<i128>| each.is_some_and(|number| number >> 24 != 0);
    let Some(name) = value(factor) else {
        return literals(factor).iter().any(is_large);
    };
    if body.has_hints {
        return false;
    }
    let mut maker = body.get().maker(name);
    if let Some(cast) = maker.filter(|maker| matches!(maker.opcode, "zext" | "sext")) {
        let source = Type::split(cast.cast().0).filter(|(ty, _)| ty.bits >= 32);
        let Some(name) = source.and_then(|(_, source)| value(source)) else {
            return false;
        };
        maker = body.get().maker(name);
    }
    match maker {
        None => true,
        Some(maker) if maker.text.contains("range") => false,
        Some(maker) => maker.opcode == "load" || maker.text.contains("@llvm.amdgcn.workgroup.id."),
    }
}

/// Whether a value's top bits may be zeros only through an operation that can be left out.
fn may_lose_mask(body: &Body<'_>, operand: &str, depth: u32) -> bool {
    let Some(maker) = value(operand).and_then(|name| body.maker(name)) else {
        return false;
    };
    let follow = |operand: &&str| depth == 0 || may_lose_mask(body, operand, depth - 1);
    match maker.opcode {
        // The back end reads these from registers or memory as they are.
        "phi" | "load" => false,
        _ if maker.text.contains("@llvm.amdgcn.work") => false,
        "zext" | "sext" => {
            let source = maker.cast().0;
            let is_odd = Type::split(source).is_none_or(|(ty, _)| !ty.bits.is_power_of_two());
            is_odd || follow(&source)
        }
        "add" | "sub" | "or" | "xor" | "select" | "freeze" => maker.operands().iter().any(follow),
        _ => true,
    }
}
