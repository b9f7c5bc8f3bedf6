//! A kernel as its descriptor defines it, with the routines that it has run so far.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use amdgpu_object::KernelDescriptor;

use crate::alu::{FloatMode, LANES};
use crate::check::origins::Pointers;
use crate::check::waits::States;
use crate::isa::Isa;
use crate::lower::Context;
use crate::memory::Memory;
use crate::routine::Routine;

/// What a dispatch puts in the first scalar registers.
#[derive(Clone, Copy, Debug)]
pub(crate) enum UserRegisters {
    ScratchResource,
    Packet,
    Queue,
    Kernarg,
    DispatchId,
    FlatScratch,
    ScratchSize,
    /// The word of the arguments at this index.
    Preloaded(u32),
}

/// The descriptor's fields for them, in the order that the hardware assigns registers.
const USER_REGISTERS: [(&str, UserRegisters); 7] = [
    (
        "user_sgpr_private_segment_buffer",
        UserRegisters::ScratchResource,
    ),
    ("user_sgpr_dispatch_ptr", UserRegisters::Packet),
    ("user_sgpr_queue_ptr", UserRegisters::Queue),
    ("user_sgpr_kernarg_segment_ptr", UserRegisters::Kernarg),
    ("user_sgpr_dispatch_id", UserRegisters::DispatchId),
    ("user_sgpr_flat_scratch_init", UserRegisters::FlatScratch),
    ("user_sgpr_private_segment_size", UserRegisters::ScratchSize),
];

/// Firmware that preloads arguments skips the code that would otherwise load them.
const PRELOAD_PROLOGUE: u64 = 256;

/// A routine and a step in it.
pub(crate) type Entry = (Arc<Routine>, u32);

#[derive(Debug)]
pub(crate) struct Program {
    pub(crate) context: Context,
    pub(crate) descriptor: KernelDescriptor,
    pub(crate) user_registers: Vec<UserRegisters>,
    /// Where the registers that differ between waves begin.
    pub(crate) user_register_count: usize,
    pub(crate) has_group_id: [bool; 3],
    pub(crate) has_group_info: bool,
    pub(crate) has_scratch_offset: bool,
    /// How many axes of the work-item ID it gets.
    pub(crate) id_axes: usize,
    /// The offsets of the arguments that point to global memory.
    pub(crate) pointers: Vec<u32>,
    pub(crate) start: Entry,
    pub(crate) wait_states: Mutex<States>,
    entries: Mutex<HashMap<u64, Entry>>,
}

impl Program {
    /// `address` is that of the descriptor.
    pub(crate) fn new(
        isa: Isa,
        descriptor: KernelDescriptor,
        address: u64,
        memory: &Memory<'_>,
        pointers: Vec<u32>,
    ) -> Self {
        let field = |name| descriptor.field(name);
        let has = |name| field(name) != 0;
        let wave_size = if isa.generation < 10 {
            64
        } else {
            descriptor.wave_size()
        };
        let modes = [
            "float_round_mode_32",
            "float_round_mode_16_64",
            "float_denorm_mode_32",
            "float_denorm_mode_16_64",
        ];
        let context = Context {
            isa,
            entry: address.wrapping_add_signed(descriptor.kernel_code_entry_byte_offset),
            halves: wave_size as usize / LANES,
            vgprs: descriptor.vgprs(isa.processor),
            mode: FloatMode(
                modes
                    .into_iter()
                    .rfold(0, |mode, name| mode << 2 | field(name) as u8),
            ),
            ieee: isa.generation < 12 && has("ieee_mode"),
            dx10_clamp: isa.generation >= 12 || has("dx10_clamp"),
            fp16_overflow: isa.generation > 8 && has("fp16_overflow"),
        };
        let enabled = USER_REGISTERS.into_iter().filter(|&(name, _)| has(name));
        let mut user_registers: Vec<_> = enabled.map(|(_, registers)| registers).collect();
        let mut start = context.entry;
        if isa.processor.has_unified_vgprs() && has("user_sgpr_kernarg_preload_length") {
            let first = field("user_sgpr_kernarg_preload_offset");
            let words = first..first + field("user_sgpr_kernarg_preload_length");
            user_registers.extend(words.map(UserRegisters::Preloaded));
            start = start.wrapping_add(PRELOAD_PROLOGUE);
        }
        let mut entries = HashMap::new();
        let user_register_count = field("user_sgpr_count") as usize;
        let pointers = locate_pointers(pointers, &user_registers, user_register_count);
        Self {
            start: find_entry(&mut entries, &context, memory, start, Some(&pointers)),
            pointers: pointers.offsets,
            context,
            descriptor,
            user_registers,
            user_register_count,
            has_group_id: ["x", "y", "z"]
                .map(|axis| descriptor.field(&format!("system_sgpr_workgroup_id_{axis}")) != 0),
            has_group_info: has("system_sgpr_workgroup_info"),
            has_scratch_offset: has("enable_private_segment")
                && !isa.processor.has_architected_flat_scratch(),
            id_axes: field("system_vgpr_workitem_id").min(2) as usize + 1,
            wait_states: Mutex::new(States::new(isa.generation >= 12)),
            entries: Mutex::new(entries),
        }
    }

    /// Where an indirect jump to `address` continues.
    pub(crate) fn entry(&self, address: u64, memory: &Memory<'_>) -> Entry {
        let mut entries = crate::lock(&self.entries);
        find_entry(&mut entries, &self.context, memory, address, None)
    }

    /// Whether memory still holds all the code that has been lowered.
    pub(crate) fn is_current(&self, memory: &Memory<'_>) -> bool {
        let entries = crate::lock(&self.entries);
        let mut starts = entries
            .iter()
            .filter(|(address, (routine, _))| routine.entries[0].0 == **address);
        starts.all(|(_, (routine, _))| routine.is_current(memory))
    }
}

fn locate_pointers(offsets: Vec<u32>, registers: &[UserRegisters], count: usize) -> Pointers {
    let mut pointers = Pointers {
        offsets,
        ..Pointers::default()
    };
    let mut next = 0;
    for &registers in registers {
        let words = match registers {
            UserRegisters::ScratchResource => 4,
            UserRegisters::ScratchSize | UserRegisters::Preloaded(_) => 1,
            _ => 2,
        };
        match registers {
            _ if next + words > count => break,
            UserRegisters::Kernarg => pointers.kernarg = Some(next as u8),
            UserRegisters::Preloaded(index) => pointers.preloaded.push((next as u8, 4 * index)),
            _ => {}
        }
        next += words;
    }
    pointers
}

fn find_entry(
    entries: &mut HashMap<u64, Entry>,
    context: &Context,
    memory: &Memory<'_>,
    address: u64,
    pointers: Option<&Pointers>,
) -> Entry {
    if !entries.contains_key(&address) {
        let routine = Arc::new(Routine::new(context, memory, address, pointers));
        for &(address, step) in &routine.entries {
            entries
                .entry(address)
                .or_insert_with(|| (routine.clone(), step));
        }
    }
    entries[&address].clone()
}
