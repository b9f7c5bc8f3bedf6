//! Vectors that are narrowed to 16-bit numbers.
//!
//! LLVM 20 rounds pairs of `double` to `float` first, for gfx950. LLVM 21 and 22 let `copysign`
//! take its signs from the vector before it is narrowed, and then read the wrong bit of each.

use super::BackEnd;
use super::integer::{Emitter, Type};
use super::lazy_body::LazyBody;
use crate::ir::body::{Instruction, value};

pub(super) fn correct<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    back_end: BackEnd,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    match (back_end.version, back_end.processor.version()) {
        (20, [9, 5, _]) if instruction.opcode == "fptrunc" => round_each(instruction, emitter),
        (21 | 22, _) if instruction.is_call() => hide_signs(body, instruction, emitter),
        _ => None,
    }
}

fn round_each<'a>(instruction: &Instruction<'a>, emitter: &mut Emitter<'a, '_>) -> Option<()> {
    let (operand, narrow) = instruction.cast();
    let (wide, bits, vector) = Type::split_number(operand)?;
    if bits.bits != 64 || !narrow.ends_with(" x half>") {
        return None;
    }
    let mut result = "poison".to_owned();
    for lane in 0..bits.lanes.filter(|lanes| *lanes <= 1 << 16)? {
        let element = emitter.emit(&format!("extractelement {wide} {vector}, i32 {lane}"));
        let half = emitter.emit(&format!("fptrunc double {element} to half"));
        result = emitter.emit(&format!(
            "insertelement {narrow} {result}, half {half}, i32 {lane}"
        ));
    }
    let same = format!("bitcast {narrow} {result} to {narrow}");
    emitter.redefine(instruction.result?, &same);
    Some(())
}

fn hide_signs<'a>(
    body: &LazyBody<'a>,
    instruction: &Instruction<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    if !instruction.text.contains("@llvm.copysign.v") {
        return None;
    }
    let (ty, bits, signs) = Type::split_number(instruction.call()?.args.get(1)?)?;
    let maker = body.get().maker(value(signs)?)?;
    if bits.bits == 16 && !matches!(maker.opcode, "load" | "phi") {
        emitter.hide_number(ty, bits, signs);
    }
    Some(())
}
