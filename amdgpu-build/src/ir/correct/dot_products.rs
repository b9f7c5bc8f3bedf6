//! The functions of `cl_khr_integer_dot_product`, which ROCm's library lacks. Each call becomes
//! the arithmetic that it stands for.

use super::calls;
use super::integer::Emitter;
use crate::ir::body::{Call, Instruction};
use crate::ir::edits::Edits;
use crate::ir::module::{Function, Module};

/// Whether each of the two operands is signed.
type Signs = [bool; 2];

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    calls::correct_each(module, edits, signs, expand_call);
}

/// The operands' signs, if this declares one of the functions.
fn signs(function: &Function<'_>) -> Option<Signs> {
    let name = function.identifier();
    let params = function.name.strip_prefix("_Z")?.split_once(name)?.1;
    let kind = name
        .strip_prefix("dot_acc_sat")
        .or(name.strip_prefix("dot"))?;
    // The mangled names have `c` for `char`, `h` for `uchar`, and `S_` for the first type again.
    match (kind, params.trim_end_matches(['i', 'j'])) {
        _ if function.body.is_some() => None,
        ("", "Dv4_hS_") | ("_4x8packed_uu_uint", "") => Some([false, false]),
        ("", "Dv4_hDv4_c") | ("_4x8packed_us_int", "") => Some([false, true]),
        ("", "Dv4_cDv4_h") | ("_4x8packed_su_int", "") => Some([true, false]),
        ("", "Dv4_cS_") | ("_4x8packed_ss_int", "") => Some([true, true]),
        _ => None,
    }
}

fn expand_call<'a>(
    signs: Signs,
    instruction: &Instruction<'a>,
    call: &Call<'a>,
    emitter: &mut Emitter<'a, '_>,
) -> Option<()> {
    let edits = &mut *emitter.edits;
    let result = instruction.result?;
    let args = call.args.iter().map(|arg| arg.replacen(" noundef", "", 1));
    let args: Vec<_> = args.collect();
    let [a, b, accumulator @ ..] = &args[..] else {
        return None;
    };
    let mut insert = |text: String| edits.insert(instruction.line, &text);
    let extension = |is_signed| if is_signed { "sext" } else { "zext" };

    let [a, b] = [(a, signs[0]), (b, signs[1])].map(|(operand, is_signed)| {
        let bytes = insert(format!("bitcast {operand} to <4 x i8>"));
        let extend = extension(is_signed);
        insert(format!("{extend} <4 x i8> {bytes} to <4 x i32>"))
    });
    let mut sum = "0".to_owned();
    for lane in 0..4 {
        let a = insert(format!("extractelement <4 x i32> {a}, i32 {lane}"));
        let b = insert(format!("extractelement <4 x i32> {b}, i32 {lane}"));
        let product = insert(format!("mul i32 {a}, {b}"));
        sum = insert(format!("add i32 {product}, {sum}"));
    }
    let mut wide = insert(format!("sext i32 {sum} to i64"));
    if let [accumulator] = accumulator {
        let is_signed = signs.contains(&true);
        let (least, most): (i64, i64) = match is_signed {
            true => (i32::MIN.into(), i32::MAX.into()),
            false => (0, u32::MAX.into()),
        };
        let accumulator = insert(format!("{} {accumulator} to i64", extension(is_signed)));
        wide = insert(format!("add i64 {wide}, {accumulator}"));
        for (comparison, limit) in [("slt", least), ("sgt", most)] {
            let is_beyond = insert(format!("icmp {comparison} i64 {wide}, {limit}"));
            wide = insert(format!("select i1 {is_beyond}, i64 {limit}, i64 {wide}"));
        }
    }
    edits.replace(
        instruction.line,
        format!("  %{result} = trunc i64 {wide} to i32"),
    );
    Some(())
}
