//! The bytes that an arithmetic shift fills with the sign, where they are packed into a word.
//!
//! The combine that makes `v_perm_b32` follows each byte of a word back through masks, shifts and
//! casts. It takes those bytes for zero, or for bytes of the shift's operand. The pass that makes
//! SDWA operands extends the sign of a 16-bit shift to 32 bits, where gfx8 and gfx9 count on zeros.
//! So a shift is hidden if its sign bytes can get that far. An extension counts too: it may become
//! a shift.

use std::collections::HashSet;

use super::BackEnd;
use super::integer::{Emitter, Type, literals};
use super::lazy_body::LazyBody;
use crate::ir::body::{Body, Instruction, value};

pub(super) fn correct<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    back_end: BackEnd,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let (ty, filled) = filled_bits(body, instruction)?;
    let zeroes_high_halves = back_end.processor.version()[0] <= 9;
    if is_packed(body.get(), instruction, ty, filled, zeroes_high_halves) {
        emitter.hide_result(ty, instruction.result?);
    }
    Some(())
}

/// The result's type, and those of its bits that the back end may misread.
fn filled_bits(body: &LazyBody<'_>, instruction: &Instruction<'_>) -> Option<(Type, u128)> {
    let (ty, kept) = match instruction.opcode {
        "sext" => {
            let (from, ty) = cast_types(instruction)?;
            // The sign of one bit or of a word takes a shift by 31, which is no whole byte.
            if !(2..32).contains(&from.bits) {
                return None;
            }
            (ty, from.bits)
        }
        // The zeros of a logical shift are misread only where `v_perm_b32` already selects them.
        "ashr" | "lshr" | "sdiv" => {
            let (ty, _) = Type::split(instruction.operand(0))?;
            let mut counts = literals(instruction.operand(1)).into_iter().flatten();
            let count = match instruction.opcode {
                "ashr" => counts.filter(|count| count % 8 == 0).max()?,
                "lshr"
                    if body.permutes
                        && body.get().users(instruction.result?).any(is_permutation) =>
                {
                    counts.max()?
                }
                // A division ends in a shift, by less than its divisor has bits.
                "sdiv"
                    if ty.bits.is_power_of_two()
                        && counts.any(|divisor| divisor.unsigned_abs() >= 256) =>
                {
                    i128::from(ty.bits) - 1
                }
                _ => return None,
            };
            (ty, ty.bits.checked_sub(count.try_into().ok()?)?)
        }
        _ => return None,
    };
    Some((ty, low_bits(ty.bits) & !low_bits(kept)))
}

/// Whether any of the `filled` bits of a result can become a part of a packed word. Where 16-bit
/// instructions zero the high half, every narrow value may be used as such a word.
fn is_packed<'a>(
    body: &Body<'a>,
    source: &Instruction<'a>,
    ty: Type,
    filled: u128,
    zeroes_high_halves: bool,
) -> bool {
    let mut seen = HashSet::new();
    let mut pending = vec![(source, ty, filled)];
    while let Some((maker, ty, filled)) = pending.pop() {
        let Some(result) = maker.result else {
            continue;
        };
        if filled == 0 || !seen.insert((maker.index, filled)) {
            continue;
        }
        if zeroes_high_halves && ty.bits < 32 {
            return true;
        }
        for user in body.users(result) {
            let packs = match user.opcode {
                "or" => true,
                // These become `or` once a mask or a shift has made room for the other operand.
                "add" | "xor" => maker.index != source.index && maker.opcode != "sext",
                "bitcast" => true,
                // Vectors of narrow elements are made with `or`, also of separate stores.
                "zext" | "insertelement" | "shufflevector" | "store" | "phi" | "select" | "ret"
                    if ty.bits < 32 =>
                {
                    true
                }
                _ if user.is_call() => ty.bits < 32 || moves_bytes(user),
                _ => {
                    pending.extend(moved(user, result, ty, filled).map(|to| (user, to.0, to.1)));
                    false
                }
            };
            if packs {
                return true;
            }
        }
    }
    false
}

/// The type of `user`'s result and where the `filled` bits of `name` are in it, if it only moves
/// bits.
fn moved(user: &Instruction<'_>, name: &str, ty: Type, filled: u128) -> Option<(Type, u128)> {
    let all = low_bits(ty.bits);
    match user.opcode {
        "freeze" | "extractelement" | "insertelement" | "shufflevector" => Some((ty, filled)),
        "trunc" | "zext" | "sext" => {
            let (_, to) = cast_types(user)?;
            Some((to, filled & low_bits(to.bits)))
        }
        "and" | "shl" | "lshr" | "ashr" if value(user.operand(0)) == Some(name) => {
            let mut bits = 0;
            for constant in literals(user.operand(1)).into_iter().flatten() {
                let count = u32::try_from(constant).unwrap_or(u32::MAX);
                bits |= match user.opcode {
                    "and" => filled & constant as u128,
                    "shl" => filled.checked_shl(count).unwrap_or(0),
                    _ => filled.checked_shr(count).unwrap_or(0),
                };
            }
            Some((ty, bits & all))
        }
        _ => None,
    }
}

fn is_permutation(user: &Instruction<'_>) -> bool {
    user.is_call() && user.text.contains("@llvm.amdgcn.perm(")
}

fn moves_bytes(call: &Instruction<'_>) -> bool {
    let names = ["@llvm.fsh", "@llvm.bswap.", "@llvm.vector.reduce."];
    is_permutation(call) || names.iter().any(|name| call.text.contains(name))
}

fn cast_types(cast: &Instruction<'_>) -> Option<(Type, Type)> {
    let (operand, to) = cast.cast();
    let (from, _) = Type::split(operand)?;
    let (_, bits) = to.trim_end_matches('>').rsplit_once('i')?;
    Some((from, from.with_bits(bits.parse().ok()?)))
}

fn low_bits(count: u32) -> u128 {
    !u128::MAX.checked_shl(count).unwrap_or(0)
}
