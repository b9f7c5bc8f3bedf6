//! Runs one work-group: its waves in turn, from barrier to barrier.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::interpreter::{self, Unit};
use super::setup::{Dispatch, Group};
use super::wave::{Scalars, Status, Wave};
use crate::alu::LANES;
use crate::error::{Fault, Step};
use crate::op::Exit;
use crate::routine::Routine;
use crate::{Check, Error, ErrorKind};

/// Instructions that a wave runs before the next gets a turn, so that one may spin on another.
const SLICE: u64 = 8192;
/// What an idle worker keeps of each wave's scratch.
const KEPT_SCRATCH_WORDS: usize = 1 << 16;

/// What a work-group needs from the rest of the grid. `steps` is how far it has come.
pub(super) trait Peers {
    /// Called between time slices. Returns false once this group's outcome no longer matters.
    fn pause(&mut self, steps: u64) -> bool;
    /// Blocks until all earlier groups have finished.
    fn await_turn(&mut self, steps: u64);
}

/// The state of one work-group at a time, kept from launch to launch.
#[derive(Debug)]
pub(super) struct Worker {
    waves: Vec<Wave>,
    pub(super) unit: Unit,
    common: Scalars,
    /// The routines met in this dispatch, and where indirect jumps have led.
    routines: Vec<Arc<Routine>>,
    jumps: BTreeMap<u64, (usize, usize)>,
}

/// A fault, and the number of the wave that it is reported for.
type WaveFault = (usize, Box<Fault>);

impl Worker {
    pub(super) fn new() -> Self {
        Self {
            waves: Vec::new(),
            unit: Unit::new(),
            common: Scalars([0; _]),
            routines: Vec::new(),
            jumps: BTreeMap::new(),
        }
    }

    pub(super) fn start_dispatch(&mut self, dispatch: &Dispatch<'_>) {
        self.common = dispatch.common_scalars();
        self.unit.accesses.start_dispatch(dispatch);
        self.routines.push(dispatch.program.start.0.clone());
    }

    pub(super) fn end_dispatch(&mut self) {
        self.routines.clear();
        self.jumps.clear();
        self.unit.accesses.races.end_dispatch();
        for wave in &mut self.waves {
            wave.twin = None;
            wave.scratch.clear();
            wave.scratch.shrink_to(KEPT_SCRATCH_WORDS);
        }
    }

    pub(super) fn run_group(
        &mut self,
        dispatch: &Dispatch<'_>,
        number: u64,
        peers: &mut dyn Peers,
    ) -> Result<(), Error> {
        let group = dispatch.shape.group(number);
        self.run_waves(dispatch, &group, peers)
            .map_err(|(index, fault)| self.report(dispatch, &group, index, &fault))
    }

    fn run_waves(
        &mut self,
        dispatch: &Dispatch<'_>,
        group: &Group,
        peers: &mut dyn Peers,
    ) -> Result<(), WaveFault> {
        let count = group
            .work_items()
            .div_ceil(dispatch.program.context.halves * LANES);
        self.waves.extend((self.waves.len()..count).map(Wave::new));
        self.unit.steps = 0;
        let checks = dispatch.settings.checks;
        let checks_races = checks.has(Check::Races) || checks.has(Check::VariableRaces);
        self.unit
            .accesses
            .start_group(group.id, checks_races && count > 1);
        let mut started = 0;
        loop {
            for index in 0..count {
                if index == started {
                    dispatch.start_wave(&mut self.waves[index], &self.common, group);
                    started += 1;
                }
                if self.waves[index].status == Status::Running {
                    self.run_slice(index, dispatch, peers)
                        .map_err(|fault| (index, fault))?;
                }
            }
            if self.waves[..count]
                .iter()
                .all(|wave| wave.status == Status::Ended)
                || !peers.pause(self.unit.steps)
            {
                return Ok(());
            }
            self.release_barrier(count, dispatch)?;
        }
    }

    fn run_slice(&mut self, index: usize, dispatch: &Dispatch<'_>, peers: &mut dyn Peers) -> Step {
        let (wave, unit, limit) = (
            &mut self.waves[index],
            &mut self.unit,
            dispatch.settings.max_steps,
        );
        unit.slice_end = limit.min(unit.steps + SLICE);
        unit.accesses.races.switch_wave();
        loop {
            match interpreter::run(wave, &self.routines[wave.routine], unit, dispatch)? {
                Exit::Yield if unit.steps > limit => {
                    let text = format!(
                        "is still running after {limit} instructions of its work-group; if that is \
                         no endless loop, raise AMDGPU_SIM_MAX_STEPS"
                    );
                    return Err(Fault::new(ErrorKind::EndlessLoop, text));
                }
                Exit::Yield => return Ok(()),
                Exit::End => {
                    wave.status = Status::Ended;
                    return Ok(());
                }
                Exit::Resign => wave.has_written = false,
                Exit::AwaitBarrier => {
                    (wave.status, wave.awaited) = (Status::AtBarrier, wave.awaited + 1);
                    return Ok(());
                }
                Exit::AwaitTurn => {
                    peers.await_turn(unit.steps);
                    unit.accesses.has_turn = true;
                }
                Exit::Jump(target) => {
                    let address = wave.scalars.pair(target);
                    if !self.jumps.contains_key(&address) {
                        if address % 4 != 0 || dispatch.memory.find(address, 4, false).is_none() {
                            let text = format!("jumps to {address:#x}, where there is no code");
                            return Err(Fault::new(ErrorKind::OutOfBounds, text));
                        }
                        let (routine, step) = dispatch.program.entry(address, &dispatch.memory);
                        self.jumps
                            .insert(address, (self.routines.len(), step as usize));
                        self.routines.push(routine);
                    }
                    (wave.routine, wave.step) = self.jumps[&address];
                }
            }
        }
    }

    /// Lets waves pass the earliest awaited barrier, if all have signalled it.
    fn release_barrier(&mut self, count: usize, dispatch: &Dispatch<'_>) -> Result<(), WaveFault> {
        let waves = &mut self.waves[..count];
        let (mut barrier, mut waiter) = (u64::MAX, 0);
        for wave in waves.iter() {
            if wave.status == Status::AtBarrier && wave.awaited < barrier {
                (barrier, waiter) = (wave.awaited, wave.index);
            }
        }
        if barrier == u64::MAX {
            return Ok(());
        }
        let mut complete = true;
        for wave in waves
            .iter()
            .filter(|wave| wave.signalled < barrier && count > 1)
        {
            let index = wave.index;
            let text = match wave.status {
                Status::Running => {
                    complete = false;
                    continue;
                }
                // The hardware stops counting a wave that has ended, which early returns rely on.
                // One that went on to write has run past the barrier.
                Status::Ended
                    if !(wave.has_written && dispatch.settings.checks.has(Check::Barriers)) =>
                {
                    continue;
                }
                Status::Ended => format!(
                    "waits for wave {index}, which has ended without reaching this barrier; every \
                     work-item of a group must reach it"
                ),
                Status::AtBarrier => {
                    format!("can never complete, as wave {index} waits without having signalled")
                }
            };
            return Err((waiter, Fault::new(ErrorKind::Barrier, text)));
        }
        if complete {
            for wave in waves
                .iter_mut()
                .filter(|wave| wave.status == Status::AtBarrier && wave.awaited == barrier)
            {
                wave.status = Status::Running;
            }
            self.unit.accesses.races.pass_barrier();
        }
        Ok(())
    }

    #[cold]
    fn report(&self, dispatch: &Dispatch<'_>, group: &Group, index: usize, fault: &Fault) -> Error {
        let (wave, context) = (&self.waves[index], &dispatch.program.context);
        let site = fault
            .site
            .unwrap_or(self.routines[wave.routine].sites[wave.step - 1]);
        let lane = fault
            .lane
            .unwrap_or_else(|| wave.first_lane(context.halves));
        let local = group.local_id(index * context.halves * LANES + lane);
        let item = [0, 1, 2].map(|axis| {
            (group.id[axis] * dispatch.shape.workgroup[axis]).wrapping_add(local[axis])
        });
        let place = |address: u64| match dispatch.kernel {
            Some(kernel) => kernel.describe(address),
            None => format!(
                "{address:#x} (entry + {:#x})",
                address.wrapping_sub(context.entry)
            ),
        };
        let kernel = dispatch.kernel.map_or_else(
            || "a kernel".into(),
            |kernel| format!("kernel `{}`", kernel.name()),
        );
        let triple = |[x, y, z]: [u32; 3]| format!("({x}, {y}, {z})");
        let mut message = format!(
            "{kernel} on {}: {} {}\n  at {}\n  in work-item {}, which is lane {lane} of wave \
             {index} of work-group {}",
            context.isa.processor.name(),
            site.mnemonic,
            fault.text,
            place(site.address),
            triple(item),
            triple(group.id),
        );
        if let Some((what, other)) = fault.other_site {
            let other = place(context.entry.wrapping_add_signed(other.into()));
            message += &format!("\n  {what} is at {other}");
        }
        let argument =
            (fault.argument.clone()).or_else(|| dispatch.memory.argument_at(fault.address?));
        let kernel = dispatch.kernel.map(|kernel| kernel.name().to_owned());
        Error::from_fault(fault, kernel, item, argument, message)
    }
}
