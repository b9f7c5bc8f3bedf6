//! The loop over a wave's steps.

use super::access::Accesses;
use super::setup::Dispatch;
use super::wave::Wave;
use super::{compute, rare, twin};
use crate::binding::UNBOUND;
use crate::error::Step;
use crate::op::{Exit, Op};
use crate::routine::Routine;
use crate::settings::Check;
use crate::simd::{Level, Portable, Simd};

/// What the waves of a work-group share.
#[derive(Debug)]
pub(super) struct Unit {
    pub(super) accesses: Accesses,
    /// Instructions that the group has run, and the count at which the wave must yield.
    pub(super) steps: u64,
    pub(super) slice_end: u64,
}

impl Unit {
    pub(super) fn new() -> Self {
        Self {
            accesses: Accesses::new(),
            steps: 0,
            slice_end: 0,
        }
    }
}

/// Runs a wave until it needs its work-group's attention. Its `step` is then one past the cause.
#[inline(always)]
pub(super) fn run(
    wave: &mut Wave,
    routine: &Routine,
    unit: &mut Unit,
    dispatch: &Dispatch<'_>,
) -> Step<Exit> {
    macro_rules! at_level {
        ($simd:expr, $watched:literal $(, $features:literal)?) => {{
            #[inline(never)]
            $(#[target_feature(enable = $features)])?
            fn run<const HALVES: usize>(
                wave: &mut Wave,
                routine: &Routine,
                unit: &mut Unit,
                dispatch: &Dispatch<'_>,
            ) -> Step<Exit> {
                interpret::<HALVES, $watched>($simd, wave, routine, unit, dispatch)
            }
            match dispatch.program.context.halves {
                1 => run::<1>(wave, routine, unit, dispatch),
                _ => run::<2>(wave, routine, unit, dispatch),
            }
        }};
    }
    match routine.level {
        _ if unit.accesses.is_watched => at_level!(Portable, true),
        Level::Portable => at_level!(Portable, false),
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the level proves these features.
        Level::Avx2(_) => unsafe {
            at_level!(crate::simd::Avx2::new(), false, "avx2,fma,bmi1,bmi2")
        },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: as above.
        Level::Avx512(_) => unsafe {
            at_level!(
                crate::simd::Avx512::new(),
                false,
                "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2"
            )
        },
    }
}

/// `WATCHED` says whether a check is on that looks at every step or every global access.
#[inline(always)]
fn interpret<const HALVES: usize, const WATCHED: bool>(
    simd: impl Simd,
    wave: &mut Wave,
    routine: &Routine,
    unit: &mut Unit,
    dispatch: &Dispatch<'_>,
) -> Step<Exit> {
    let (ops, mut step) = (&routine.ops[..], wave.step);
    let bound = &routine.bound[..ops.len()];
    let checks_waits = dispatch.settings.checks.has(Check::Waits);
    loop {
        if bound[step].obstacles != UNBOUND && !(WATCHED && wave.twin.is_some()) {
            step = compute::run_bound::<HALVES>(wave, routine, step);
        }
        let op = &ops[step];
        step += 1;
        wave.step = step;
        if WATCHED {
            twin::follow(wave, op, routine, unit.steps, dispatch)?;
        }
        match op {
            &Op::Enter { block, steps } => {
                if checks_waits {
                    let block = &routine.blocks[block as usize];
                    wave.pending_loads =
                        block.advance(wave.pending_loads, &dispatch.program.wait_states)?;
                }
                unit.steps += u64::from(steps);
                if unit.steps > unit.slice_end {
                    return Ok(Exit::Yield);
                }
            }
            Op::Scalar(op) => compute::scalar(&mut wave.scalars, op),
            Op::Vector(op) => simd.apart(
                #[inline(always)]
                || {
                    for (half, file) in wave.files[..HALVES].iter_mut().enumerate() {
                        compute::vector(&mut wave.scalars, file, half, op, routine);
                    }
                },
            ),
            Op::Splat { value, to } => compute::splat(wave, HALVES, value, *to),
            Op::Memory(op) => {
                if unit.accesses.must_await_turn(op, routine) {
                    wave.step -= 1;
                    return Ok(Exit::AwaitTurn);
                }
                for half in 0..HALVES {
                    unit.accesses
                        .vector::<WATCHED>(simd, wave, half, op, routine, dispatch)?;
                }
            }
            Op::ScalarLoad(op) => unit
                .accesses
                .scalar::<WATCHED>(wave, op, routine, dispatch)?,
            &Op::Branch {
                tested: [low, high],
                if_zero,
                target,
            } => {
                if (wave.scalars.get(low) | wave.scalars.get(high) == 0) == if_zero {
                    // Keeps this a branch, which the CPU predicts. It would wait for a selection.
                    std::hint::black_box(());
                    step = target as usize;
                }
            }
            Op::SignalBarrier => (wave.signalled, wave.has_written) = (wave.signalled + 1, false),
            &Op::Exit(exit) => return Ok(exit),
            Op::Rare(op) => rare::run(wave, op, &routine.constants, unit.steps, dispatch)?,
        }
    }
}
