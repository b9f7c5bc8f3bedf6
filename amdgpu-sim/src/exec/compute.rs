//! The steps of the scalar and the vector unit.

use super::wave::{File, Scalars, Wave};
use crate::alu::{FloatMode, Function, Operands, Type, flush_f32, join};
use crate::binding::{Aligned, UNBOUND};
use crate::op::{Register, ScalarOp, Value, VectorOp, slot};
use crate::routine::Routine;
use crate::simd::{LANES, Pair, set_bits};

#[inline(always)]
fn mode(scalars: &Scalars) -> FloatMode {
    FloatMode(scalars.get(slot::MODE) as u8)
}

/// Runs the bound steps from `step` on, and gives the first that needs the functions below.
#[inline(always)]
pub(super) fn run_bound<const HALVES: usize>(
    wave: &mut Wave,
    routine: &Routine,
    step: usize,
) -> usize {
    let obstacles = u16::from(mode(&wave.scalars).unusual()) | UNBOUND;
    let constants = routine.aligned_constants.as_ptr().cast_mut().cast();
    let files = wave.files[..HALVES].as_mut_ptr();
    let starts: [_; HALVES] = std::array::from_fn(|half| {
        [
            files.wrapping_add(half).cast(),
            constants,
            constants,
            constants,
        ]
    });
    let scalars = wave.scalars.0.as_mut_ptr();
    let mut rest = &routine.bound[step..];
    while let [bound, later @ ..] = rest
        && bound.obstacles & obstacles == 0
    {
        // SAFETY: binding chose the function for this CPU, and checked its operands. No function
        // writes to the constants.
        unsafe {
            (bound.function)(&bound.operands, &starts[0], scalars, scalars);
            if HALVES == 2 && bound.is_vector {
                (bound.function)(
                    &bound.operands,
                    &starts[HALVES - 1],
                    scalars,
                    scalars.add(1),
                );
            }
        }
        rest = later;
    }
    routine.bound.len() - rest.len()
}

#[inline(never)]
pub(super) fn scalar(scalars: &mut Scalars, op: &ScalarOp) {
    let (a, b) = (scalars.value(&op.sources[0]), scalars.value(&op.sources[1]));
    let (c, scc) = (scalars.get(op.third).into(), scalars.get(slot::SCC) != 0);
    let (value, flag) = match op.modes {
        0 => (op.operation.lane)(a, b, c, scc),
        _ => mode(scalars).apply(op.operation, [a, b, c], scc),
    };
    scalars.set_pair(op.to, value);
    scalars.set(op.flag_to, (flag != op.negates).into());
    scalars.set(op.nonzero_to, (value != 0).into());
}

#[inline(always)]
pub(super) fn splat(wave: &mut Wave, halves: usize, value: &Value, to: Register) {
    let value = wave.scalars.value(value);
    for file in &mut wave.files[..halves] {
        *file.row(to) = [value as u32; LANES];
        *file.row(to + 1) = [(value >> 32) as u32; LANES];
    }
}

/// Runs any vector step on one half of a wave: on part of a register, in an unusual mode, or lane
/// by lane.
#[inline(always)]
pub(super) fn vector(
    scalars: &mut Scalars,
    file: &mut File,
    half: usize,
    op: &VectorOp,
    routine: &Routine,
) {
    let lanes = scalars.half(op.lanes, half);
    if lanes == 0 {
        return scalars.set_half(op.flags_to, half, 0);
    }
    if let Some((slot, to)) = op.splat {
        *file.row(to) = [scalars.get(slot); LANES];
    }
    let (flags, mode) = (scalars.half(op.flags_from, half), mode(scalars));
    let flags = into_copy(file, op, routine, lanes, flags, mode);
    scalars.set_half(
        op.flags_to,
        half,
        (flags ^ u32::from(op.negates).wrapping_neg()) & lanes,
    );
}

#[inline(always)]
fn into_copy(
    file: &mut File,
    op: &VectorOp,
    routine: &Routine,
    lanes: u32,
    flags: u32,
    mode: FloatMode,
) -> u32 {
    let Aligned(results) = &mut Aligned([[0; LANES]; 2]);
    let [a, b, c] = op.sources;
    let sources = [
        file.source(a, &routine.constants),
        file.source(b, &routine.constants),
        file.source(c, &routine.constants),
    ];
    let unusual = mode.unusual() & op.modes;
    let flags = match op.operation.rows.and_then(|rows| rows.at(routine.level)) {
        // SAFETY: the function is for this CPU.
        Some(rows) if unusual == 0 => unsafe { call(rows, sources, results, flags) },
        Some(rows) if unusual & !FloatMode::SINGLE_SUBNORMALS == 0 => {
            // SAFETY: the function is for this CPU.
            unsafe { with_flushing(rows, op, sources, results, flags, mode) }
        }
        _ => lane_by_lane(op, sources, results, lanes, flags, mode),
    };
    if op.result_registers > 0 {
        file.write(op.to, &results[0], lanes, op.bits);
    }
    if op.result_registers > 1 {
        file.write(op.to + 1, &results[1], lanes, !0);
    }
    flags
}

/// Runs a row function on all lanes, and gives their flags.
///
/// # Safety
/// The CPU must be able to run `rows`.
#[inline(always)]
unsafe fn call(rows: Function, [a, b, c]: [&Pair; 3], results: &mut Pair, flags: u32) -> u32 {
    let source = |pair: &Pair| std::ptr::from_ref(pair).cast_mut().cast();
    let starts = [
        std::ptr::from_mut(results).cast(),
        source(a),
        source(b),
        source(c),
    ];
    let mut masks = [!0, flags];
    let operands = Operands {
        starts: [1, 2, 3],
        lanes: 0,
        flags_from: 1,
        flags_to: 1,
        wants_flags: true,
        ..Operands::default()
    };
    let scalars = masks.as_mut_ptr();
    // SAFETY: the caller's promise, and the operands name only the pairs and the masks here.
    unsafe { rows(&operands, &starts, scalars, scalars) };
    masks[1]
}

/// Runs `rows` with single precision's subnormals flushed as `mode` says.
///
/// # Safety
/// The CPU must be able to run `rows`.
#[inline(always)]
unsafe fn with_flushing(
    rows: Function,
    op: &VectorOp,
    sources: [&Pair; 3],
    results: &mut Pair,
    flags: u32,
    mode: FloatMode,
) -> u32 {
    let mut copies = [None, None, None];
    for ((copy, source), &of) in copies.iter_mut().zip(sources).zip(op.operation.sources) {
        if of == Type::F32 && mode.flushes_sources(of) && has_subnormals(source) {
            *copy = Some(flushed(source));
        }
    }
    let source = |i: usize| copies[i].as_ref().unwrap_or(sources[i]);
    // SAFETY: the caller's promise.
    let flags = unsafe { call(rows, [source(0), source(1), source(2)], results, flags) };
    let of = op.operation.result;
    if of == Type::F32 && mode.flushes_results(of) && has_subnormals(results) {
        *results = flushed(results);
    }
    flags
}

#[inline(always)]
fn has_subnormals(pair: &Pair) -> bool {
    let changes = pair[0].iter().map(|&bits| flush_f32(bits) ^ bits);
    changes.fold(0, |all, change| all | change) != 0
}

#[cold]
fn flushed(pair: &Pair) -> Pair {
    [pair[0].map(flush_f32), pair[1]]
}

#[inline(never)]
fn lane_by_lane(
    op: &VectorOp,
    sources: [&Pair; 3],
    results: &mut Pair,
    lanes: u32,
    flags: u32,
    mode: FloatMode,
) -> u32 {
    let mut mask = 0;
    for lane in set_bits(lanes) {
        let ([a, b, c], flag) = (sources.map(|pair| join(pair, lane)), flags >> lane & 1 != 0);
        let (value, flag) = match mode.unusual() & op.modes {
            0 => (op.operation.lane)(a, b, c, flag),
            _ => mode.apply(op.operation, [a, b, c], flag),
        };
        (results[0][lane], results[1][lane]) = (value as u32, (value >> 32) as u32);
        mask |= u32::from(flag) << lane;
    }
    mask
}
