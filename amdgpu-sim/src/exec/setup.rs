//! A dispatch, and the registers that its waves start with.

use super::buffer::Resource;
use super::wave::{JUNK, Scalars, Status, Wave};
use crate::alu::{FP16_OVERFLOW, LANES};
use crate::memory::Memory;
use crate::module::Kernel;
use crate::notes::Notes;
use crate::op::{register, slot};
use crate::program::{Program, UserRegisters};
use crate::settings::{Check, Settings};
use crate::{Error, Result};

const MAX_WORKGROUP: u64 = 1024;
const MAX_SCRATCH_BYTES: u32 = 256 << 10;

/// The sizes of a dispatch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(crate) grid: [u32; 3],
    pub(crate) workgroup: [u32; 3],
    pub(crate) lds_bytes: u32,
    pub(crate) scratch_bytes: u32,
}

#[derive(Debug)]
pub(crate) struct Dispatch<'a> {
    pub(crate) program: &'a Program,
    /// Gives reports their names, where there is a code object.
    pub(crate) kernel: Option<&'a Kernel>,
    pub(crate) memory: Memory<'a>,
    pub(crate) settings: Settings,
    pub(crate) notes: &'a Notes,
    pub(crate) shape: Shape,
    pub(crate) packet: u64,
    pub(crate) queue: u64,
    pub(crate) kernarg: u64,
    pub(crate) id: u64,
    /// The upper halves of flat addresses in LDS and in scratch.
    pub(crate) apertures: [u32; 2],
}

/// One work-group: its ID, and its size, which is smaller at the grid's edges.
#[derive(Clone, Copy, Debug)]
pub(super) struct Group {
    pub(super) id: [u32; 3],
    pub(super) size: [u32; 3],
}

impl Shape {
    #[inline(always)]
    pub(super) fn scratch_words(&self) -> usize {
        self.scratch_bytes.div_ceil(4) as usize
    }

    fn groups_along(&self, axis: usize) -> u64 {
        self.grid[axis].div_ceil(self.workgroup[axis]).into()
    }

    /// Checks the sizes, and counts the work-groups.
    pub(super) fn count_groups(&self, program: &Program) -> Result<u64> {
        let Self {
            grid,
            workgroup,
            lds_bytes,
            scratch_bytes,
        } = *self;
        let max_lds = program.context.isa.processor.max_lds_bytes();
        let problem = if !(1..=MAX_WORKGROUP).contains(&workgroup.map(u64::from).iter().product()) {
            format!("a work-group must have 1 to {MAX_WORKGROUP} work-items, not {workgroup:?}")
        } else if lds_bytes > max_lds {
            format!("a work-group can have {max_lds} bytes of LDS, not {lds_bytes}")
        } else if scratch_bytes > MAX_SCRATCH_BYTES {
            format!(
                "a work-item can have {MAX_SCRATCH_BYTES} bytes of private memory, not \
                 {scratch_bytes}"
            )
        } else if let Some(count) =
            (self.groups_along(0) * self.groups_along(1)).checked_mul(self.groups_along(2))
        {
            return Ok(count);
        } else {
            format!("the grid {grid:?} has more than 2^64 work-groups")
        };
        Err(Error::invalid(problem))
    }

    pub(super) fn group(&self, number: u64) -> Group {
        let [columns, rows] = [0, 1].map(|axis| self.groups_along(axis));
        let id = [
            number % columns,
            number / columns % rows,
            number / columns / rows,
        ]
        .map(|id| id as u32);
        let size = [0, 1, 2].map(|axis| {
            self.workgroup[axis].min(self.grid[axis] - id[axis] * self.workgroup[axis])
        });
        Group { id, size }
    }
}

impl Group {
    pub(super) fn work_items(&self) -> usize {
        self.size.iter().product::<u32>() as usize
    }

    pub(super) fn local_id(&self, work_item: usize) -> [u32; 3] {
        let (item, [width, height, _]) = (work_item as u32, self.size);
        [item % width, item / width % height, item / width / height]
    }
}

impl Dispatch<'_> {
    /// The value of a pointer argument, by its number among those, if accesses are held to it.
    pub(super) fn pointer(&self, number: u8) -> Option<u64> {
        let offset = *self.program.pointers.get(usize::from(number))?;
        let mut bytes = [0; 8];
        let is_known = self.settings.checks.has(Check::Arguments)
            && self
                .memory
                .read_some(self.kernarg + u64::from(offset), &mut bytes)
                == 8;
        is_known.then_some(u64::from_le_bytes(bytes))
    }

    /// The threads that may work on it. The shadow of global memory is one worker's.
    pub(super) fn threads(&self) -> usize {
        match self.settings.checks.has(Check::GlobalRaces) {
            true => 1,
            false => self.settings.threads,
        }
    }

    /// The scalar registers that all waves have in common.
    pub(super) fn common_scalars(&self) -> Scalars {
        let context = &self.program.context;
        let mut scalars = Scalars([JUNK; _]);
        for (first, mask) in [
            (slot::ZERO, 0),
            (slot::ALL_LANES, !0),
            (slot::FIRST_LANE, 1),
        ] {
            scalars.set_pair([first, first + 1], mask);
        }
        let nan_modes = u32::from(context.dx10_clamp && context.isa.generation < 12)
            | u32::from(context.ieee) << 1;
        let overflow = if context.fp16_overflow {
            FP16_OVERFLOW
        } else {
            0
        };
        scalars.set(
            slot::MODE,
            overflow | nan_modes << 8 | u32::from(context.mode.0),
        );
        scalars.set(slot::SCC, 1);
        scalars.set(slot::SHARED_APERTURE, self.apertures[0]);
        scalars.set(slot::PRIVATE_APERTURE, self.apertures[1]);
        let mut free = scalars.0[..self.program.user_register_count].iter_mut();
        let mut put = |words: &[u32]| {
            words
                .iter()
                .zip(&mut free)
                .for_each(|(word, to)| *to = *word)
        };
        let words = |value: u64| [value as u32, (value >> 32) as u32];
        for registers in &self.program.user_registers {
            match *registers {
                UserRegisters::ScratchResource => put(&Resource::SCRATCH),
                UserRegisters::Packet => put(&words(self.packet)),
                UserRegisters::Queue => put(&words(self.queue)),
                UserRegisters::Kernarg => put(&words(self.kernarg)),
                UserRegisters::DispatchId => put(&words(self.id)),
                UserRegisters::FlatScratch => put(&[0, self.shape.scratch_bytes]),
                UserRegisters::ScratchSize => put(&[4 * self.shape.scratch_words() as u32]),
                UserRegisters::Preloaded(index) => {
                    let mut word = JUNK.to_le_bytes();
                    self.memory
                        .read_some(self.kernarg.wrapping_add(4 * u64::from(index)), &mut word);
                    put(&[u32::from_le_bytes(word)]);
                }
            }
        }
        scalars
    }

    pub(super) fn start_wave(&self, wave: &mut Wave, common: &Scalars, group: &Group) {
        self.program.start.0.level.apart(
            #[inline(always)]
            || self.set_registers(wave, common, group),
        );
    }

    #[inline(always)]
    fn set_registers(&self, wave: &mut Wave, common: &Scalars, group: &Group) {
        let program = self.program;
        let halves = program.context.halves;
        (wave.routine, wave.step, wave.status) = (0, program.start.1 as usize, Status::Running);
        (wave.pending_loads, wave.signalled, wave.awaited) = (0, 0, 0);
        wave.has_written = false;
        wave.twin = None;
        if self.shape.scratch_bytes > 0 {
            wave.scratch.clear();
            wave.scratch
                .resize(halves * LANES * self.shape.scratch_words(), JUNK);
        }
        wave.scalars = *common;
        self.set_system_scalars(wave, group);
        while wave.files.len() < halves {
            wave.add_file();
        }
        if wave.ids_for != (group.size, halves) {
            wave.ids_for = (group.size, halves);
            for lane in 0..halves * LANES {
                let id = group.local_id(wave.index * halves * LANES + lane);
                (0..3).for_each(|axis| wave.ids[lane / LANES][axis][lane % LANES] = id[axis]);
            }
        }
        let allocated = program.context.vgprs.min(register::ACCUMULATORS) as usize;
        for (file, ids) in wave.files[..halves].iter_mut().zip(&wave.ids) {
            for row in &mut file.0[1..allocated.max(1)] {
                *row = [JUNK; LANES];
            }
            if program.start.0.uses_accumulators {
                file.0[register::ACCUMULATORS as usize..][..allocated]
                    .as_flattened_mut()
                    .fill(JUNK);
            }
            file.0[0] = ids[0];
            for (axis, ids) in ids.iter().enumerate().take(program.id_axes).skip(1) {
                if program.context.isa.packs_work_item_ids() {
                    file.0[0]
                        .iter_mut()
                        .zip(ids)
                        .for_each(|(packed, id)| *packed |= id << (10 * axis));
                } else {
                    file.0[axis] = *ids;
                }
            }
        }
    }

    #[inline(always)]
    fn set_system_scalars(&self, wave: &mut Wave, group: &Group) {
        let program = self.program;
        let wave_size = program.context.halves * LANES;
        let active = (group.work_items() - wave.index * wave_size).min(wave_size);
        wave.scalars
            .set_pair([slot::EXEC, slot::EXEC + 1], u64::MAX >> (64 - active));
        let index = wave.index as u32;
        let mut next = program.user_register_count;
        let mut put = |enabled: bool, value| {
            if enabled {
                wave.scalars.0[next] = value;
                next += 1;
            }
        };
        (0..3).for_each(|axis| put(program.has_group_id[axis], group.id[axis]));
        if program.has_group_info {
            let waves = group.work_items().div_ceil(wave_size) as u32;
            put(
                true,
                u32::from(index == 0) << 31 | index << 20 | index << 6 | waves,
            );
        }
        // Every wave has scratch of its own, which starts at offset zero.
        put(program.has_scratch_offset, 0);
        if program.context.isa.generation >= 12 {
            wave.scalars
                .set(slot::TTMP + 7, group.id[2] << 16 | group.id[1] & 0xffff);
            wave.scalars.set(slot::TTMP + 8, 1 << 30 | index << 25);
            wave.scalars.set(slot::TTMP + 9, group.id[0]);
        }
    }
}
