//! The loop over a wave's steps.

use super::access::Accesses;
use super::setup::Dispatch;
use super::wave::{File, Scalars, Wave};
use super::{rare, set_bits};
use crate::alu::{FloatMode, LANES, Pair, Type, flush_f32, join};
use crate::error::Step;
use crate::op::{Exit, Op, ScalarOp, VectorOp, slot};
use crate::routine::Routine;

/// What the waves of a work-group share.
#[derive(Debug)]
pub(super) struct Unit {
    pub(super) accesses: Accesses,
    /// Instructions that the group has run, and the count at which the wave must yield.
    pub(super) steps: u64,
    pub(super) slice_end: u64,
    spare: Spare,
}

#[derive(Debug, Default)]
#[repr(align(64))]
struct Spare {
    results: Pair,
    flushed: [Pair; 3],
    unflushed: Pair,
}

impl Unit {
    pub(super) fn new() -> Self {
        Self {
            accesses: Accesses::new(),
            steps: 0,
            slice_end: 0,
            spare: Spare::default(),
        }
    }
}

/// Runs a wave until it needs its work-group's attention. Its `step` is then one past the cause.
pub(super) fn run(
    wave: &mut Wave,
    routine: &Routine,
    unit: &mut Unit,
    dispatch: &Dispatch<'_>,
) -> Step<Exit> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2(
            wave: &mut Wave,
            routine: &Routine,
            unit: &mut Unit,
            dispatch: &Dispatch<'_>,
        ) -> Step<Exit> {
            interpret::<true>(wave, routine, unit, dispatch)
        }
        // SAFETY: the CPU has these features.
        return unsafe { with_avx2(wave, routine, unit, dispatch) };
    }
    interpret::<{ !cfg!(target_arch = "x86_64") }>(wave, routine, unit, dispatch)
}

/// `ROWS` says whether the CPU can run operations' row functions.
#[inline(always)]
fn interpret<const ROWS: bool>(
    wave: &mut Wave,
    routine: &Routine,
    unit: &mut Unit,
    dispatch: &Dispatch<'_>,
) -> Step<Exit> {
    let halves = dispatch.program.context.halves;
    let (ops, mut step) = (&routine.ops[..], wave.step);
    loop {
        let op = &ops[step];
        step += 1;
        wave.step = step;
        match op {
            &Op::Enter { block, steps } => {
                if dispatch.settings.check_waits {
                    let block = &routine.blocks[block as usize];
                    wave.pending_loads =
                        block.advance(wave.pending_loads, &dispatch.program.wait_states)?;
                }
                unit.steps += u64::from(steps);
                if unit.steps > unit.slice_end {
                    return Ok(Exit::Yield);
                }
            }
            Op::Scalar(op) => scalar(&mut wave.scalars, op),
            Op::Vector(op) => {
                for (half, file) in wave.files[..halves].iter_mut().enumerate() {
                    vector::<ROWS>(
                        &mut wave.scalars,
                        file,
                        half,
                        op,
                        &routine.constants,
                        &mut unit.spare,
                    );
                }
            }
            &Op::Splat { ref value, to } => {
                let value = wave.scalars.value(value);
                for file in &mut wave.files[..halves] {
                    *file.row(to) = [value as u32; LANES];
                    *file.row(to + 1) = [(value >> 32) as u32; LANES];
                }
            }
            Op::Memory(op) => {
                if unit.accesses.must_await_turn(op, routine) {
                    wave.step -= 1;
                    return Ok(Exit::AwaitTurn);
                }
                for half in 0..halves {
                    unit.accesses.vector(wave, half, op, routine, dispatch)?;
                }
            }
            Op::ScalarLoad(op) => unit.accesses.scalar(wave, op, &dispatch.memory)?,
            &Op::Branch {
                tested: [low, high],
                if_zero,
                target,
            } => {
                if (wave.scalars.get(low) | wave.scalars.get(high) == 0) == if_zero {
                    step = target as usize;
                }
            }
            &Op::Exit(exit) => return Ok(exit),
            Op::Rare(op) => rare::run(wave, op, &routine.constants, unit.steps, dispatch)?,
        }
    }
}

#[inline(always)]
fn mode(scalars: &Scalars) -> FloatMode {
    FloatMode(scalars.get(slot::MODE) as u8)
}

#[inline(always)]
fn scalar(scalars: &mut Scalars, op: &ScalarOp) {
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
fn vector<const ROWS: bool>(
    scalars: &mut Scalars,
    file: &mut File,
    half: usize,
    op: &VectorOp,
    constants: &[Pair],
    spare: &mut Spare,
) {
    let results = &mut spare.results;
    let lanes = scalars.half(op.lanes, half);
    if lanes == 0 {
        return scalars.set_half(op.flags_to, half, 0);
    }
    if let Some((slot, to)) = op.splat {
        *file.row(to) = [scalars.get(slot); LANES];
    }
    let [a, b, c] = op.sources;
    let [a, b, c] = [
        file.source(a, constants),
        file.source(b, constants),
        file.source(c, constants),
    ];
    let (flags, mode) = (scalars.half(op.flags_from, half), mode(scalars));
    let unusual = mode.unusual() & op.modes;
    let flags = match op.operation.rows {
        // SAFETY: `ROWS` is set only where the CPU has the features.
        Some(rows) if ROWS && unusual == 0 => unsafe { rows(a, b, c, results, flags) },
        Some(rows) if ROWS && unusual & !FloatMode::SINGLE_SUBNORMALS == 0 => {
            let [a_copy, b_copy, c_copy] = &mut spare.flushed;
            let flushes = |i| {
                mode.flushes_sources(Type::F32) && op.operation.sources.get(i) == Some(&Type::F32)
            };
            let a = if flushes(0) { flushed(a, a_copy) } else { a };
            let b = if flushes(1) { flushed(b, b_copy) } else { b };
            let c = if flushes(2) { flushed(c, c_copy) } else { c };
            // SAFETY: as above.
            let rows = |out| unsafe { rows(a, b, c, out, flags) };
            if op.operation.result == Type::F32 && mode.flushes_results(Type::F32) {
                let flags = rows(&mut spare.unflushed);
                flushed(&spare.unflushed, results);
                flags
            } else {
                rows(results)
            }
        }
        _ => lane_by_lane(op, [a, b, c], results, lanes, flags, mode),
    };
    scalars.set_half(
        op.flags_to,
        half,
        (flags ^ u32::from(op.negates).wrapping_neg()) & lanes,
    );
    if op.result_registers > 0 {
        file.write(op.to, &results[0], lanes, op.bits);
    }
    if op.result_registers > 1 {
        file.write(op.to + 1, &results[1], lanes, !0);
    }
}

/// Never in place, which would compile to masked stores; some CPUs are slow at those.
#[inline(always)]
fn flushed<'a>(from: &Pair, to: &'a mut Pair) -> &'a Pair {
    for (to, &bits) in to[0].iter_mut().zip(&from[0]) {
        *to = flush_f32(bits);
    }
    to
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
