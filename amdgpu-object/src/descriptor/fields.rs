//! The bit fields of a kernel descriptor, and the `.amdhsa_` directives that set them.

use super::raw::KernelDescriptor;
use crate::target::{Family, Processor};

/// A range of bits in a kernel descriptor.
#[derive(Clone, Copy, Debug)]
pub struct DescriptorField {
    /// Its directive without `.amdhsa_` or, where it has none, its name in LLVM's user guide.
    pub name: &'static str,
    /// How many bits it has.
    pub width: u32,
    first_bit: u32,
    /// On which processors a directive of this name sets it.
    directive: fn(Processor) -> bool,
}

const fn field(
    name: &'static str,
    first_bit: u32,
    width: u32,
    directive: fn(Processor) -> bool,
) -> DescriptorField {
    DescriptorField {
        name,
        width,
        first_bit,
        directive,
    }
}

const RSRC3: u32 = 44 * 8;
const RSRC1: u32 = 48 * 8;
const RSRC2: u32 = 52 * 8;
const PROPERTIES: u32 = 56 * 8;
const PRELOAD: u32 = 58 * 8;

const ALL: fn(Processor) -> bool = |_| true;
const NONE: fn(Processor) -> bool = |_| false;
const FROM_GFX9: fn(Processor) -> bool = |gpu| gpu.family() >= Family::Gfx9;
const FROM_GFX10: fn(Processor) -> bool = |gpu| gpu.family() >= Family::Gfx10;
const GFX10_11: fn(Processor) -> bool = |gpu| matches!(gpu.family(), Family::Gfx10 | Family::Gfx11);
const FROM_GFX12: fn(Processor) -> bool = |gpu| gpu.family() >= Family::Gfx12;
const BEFORE_GFX11_7: fn(Processor) -> bool = |gpu| gpu.version() < [11, 7, 0];
const UNIFIED: fn(Processor) -> bool = Processor::has_unified_vgprs;
const FLAT_SCRATCH: fn(Processor) -> bool = Processor::has_architected_flat_scratch;
const BUFFER_SCRATCH: fn(Processor) -> bool = |gpu| !FLAT_SCRATCH(gpu);

#[rustfmt::skip]
const FIELDS: &[DescriptorField] = &[
    field("group_segment_fixed_size", 0, 32, ALL),
    field("private_segment_fixed_size", 32, 32, ALL),
    field("kernarg_size", 64, 32, ALL),
    field("user_sgpr_count", RSRC2 + 1, 5, ALL),
    field("user_sgpr_private_segment_buffer", PROPERTIES, 1, BUFFER_SCRATCH),
    field("user_sgpr_dispatch_ptr", PROPERTIES + 1, 1, ALL),
    field("user_sgpr_queue_ptr", PROPERTIES + 2, 1, ALL),
    field("user_sgpr_kernarg_segment_ptr", PROPERTIES + 3, 1, ALL),
    field("user_sgpr_dispatch_id", PROPERTIES + 4, 1, ALL),
    field("user_sgpr_flat_scratch_init", PROPERTIES + 5, 1, BUFFER_SCRATCH),
    field("user_sgpr_private_segment_size", PROPERTIES + 6, 1, ALL),
    field("wavefront_size32", PROPERTIES + 10, 1, FROM_GFX10),
    field("system_sgpr_private_segment_wavefront_offset", RSRC2, 1, BUFFER_SCRATCH),
    field("enable_private_segment", RSRC2, 1, FLAT_SCRATCH),
    field("system_sgpr_workgroup_id_x", RSRC2 + 7, 1, ALL),
    field("system_sgpr_workgroup_id_y", RSRC2 + 8, 1, ALL),
    field("system_sgpr_workgroup_id_z", RSRC2 + 9, 1, ALL),
    field("system_sgpr_workgroup_info", RSRC2 + 10, 1, ALL),
    field("system_vgpr_workitem_id", RSRC2 + 11, 2, ALL),
    field("float_round_mode_32", RSRC1 + 12, 2, ALL),
    field("float_round_mode_16_64", RSRC1 + 14, 2, ALL),
    field("float_denorm_mode_32", RSRC1 + 16, 2, ALL),
    field("float_denorm_mode_16_64", RSRC1 + 18, 2, ALL),
    field("dx10_clamp", RSRC1 + 21, 1, BEFORE_GFX11_7),
    field("round_robin_scheduling", RSRC1 + 21, 1, FROM_GFX12),
    field("ieee_mode", RSRC1 + 23, 1, BEFORE_GFX11_7),
    field("fp16_overflow", RSRC1 + 26, 1, FROM_GFX9),
    field("workgroup_processor_mode", RSRC1 + 29, 1, FROM_GFX10),
    field("memory_ordered", RSRC1 + 30, 1, FROM_GFX10),
    field("forward_progress", RSRC1 + 31, 1, FROM_GFX10),
    field("shared_vgpr_count", RSRC3, 4, GFX10_11),
    field("tg_split", RSRC3 + 16, 1, UNIFIED),
    field("exception_fp_ieee_invalid_op", RSRC2 + 24, 1, ALL),
    field("exception_fp_denorm_src", RSRC2 + 25, 1, ALL),
    field("exception_fp_ieee_div_zero", RSRC2 + 26, 1, ALL),
    field("exception_fp_ieee_overflow", RSRC2 + 27, 1, ALL),
    field("exception_fp_ieee_underflow", RSRC2 + 28, 1, ALL),
    field("exception_fp_ieee_inexact", RSRC2 + 29, 1, ALL),
    field("exception_int_div_zero", RSRC2 + 30, 1, ALL),
    field("uses_dynamic_stack", PROPERTIES + 11, 1, ALL),
    field("user_sgpr_kernarg_preload_length", PRELOAD, 7, UNIFIED),
    field("user_sgpr_kernarg_preload_offset", PRELOAD + 7, 9, UNIFIED),
    // Directives state these as register counts.
    field("granulated_workitem_vgpr_count", RSRC1, 6, NONE),
    field("granulated_wavefront_sgpr_count", RSRC1 + 6, 4, NONE),
    // Its layout differs in every generation, and `inst_pref_size` has a directive from LLVM 21.
    field("compute_pgm_rsrc3", RSRC3, 32, NONE),
    field("priority", RSRC1 + 10, 2, NONE),
    field("priv", RSRC1 + 20, 1, NONE),
    field("debug_mode", RSRC1 + 22, 1, NONE),
    field("bulky", RSRC1 + 24, 1, NONE),
    field("cdbg_user", RSRC1 + 25, 1, NONE),
    field("enable_trap_handler", RSRC2 + 6, 1, NONE),
    field("enable_exception_address_watch", RSRC2 + 13, 1, NONE),
    field("enable_exception_memory", RSRC2 + 14, 1, NONE),
    field("granulated_lds_size", RSRC2 + 15, 9, NONE),
];

impl DescriptorField {
    /// Every field.
    pub fn all() -> impl Iterator<Item = Self> {
        FIELDS.iter().copied()
    }

    /// The field called `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|field| field.name == name)
    }

    /// Whether `.amdhsa_` and this field's name make a directive for `processor`.
    pub fn has_directive(&self, processor: Processor) -> bool {
        (self.directive)(processor)
    }

    /// The largest value that it holds.
    pub fn max(&self) -> u32 {
        u32::MAX >> (32 - self.width)
    }

    /// Its value in a descriptor's bytes.
    pub fn get(&self, descriptor: &[u8; KernelDescriptor::SIZE]) -> u32 {
        let word = descriptor.as_chunks().0[self.first_bit as usize / 32];
        (u32::from_le_bytes(word) >> (self.first_bit % 32)) & self.max()
    }

    /// Sets it in a descriptor's bytes. Bits of `value` that do not fit are dropped.
    pub fn set(&self, descriptor: &mut [u8; KernelDescriptor::SIZE], value: u32) {
        let changed = (self.get(descriptor) ^ value) & self.max();
        let word = &mut descriptor.as_chunks_mut().0[self.first_bit as usize / 32];
        *word = (u32::from_le_bytes(*word) ^ (changed << (self.first_bit % 32))).to_le_bytes();
    }
}

impl KernelDescriptor {
    /// The value of the [`DescriptorField`] called `name`, or 0 if there is none.
    pub fn field(&self, name: &str) -> u32 {
        DescriptorField::named(name).map_or(0, |field| field.get(&self.to_bytes()))
    }

    /// The vector registers that each lane gets.
    pub fn vgprs(&self, processor: Processor) -> u32 {
        (self.field("granulated_workitem_vgpr_count") + 1)
            * processor.vgpr_granule(self.wave_size())
    }

    /// The scalar registers that a wave gets. From gfx10 on, that is always all of them.
    pub fn sgprs(&self, processor: Processor) -> u32 {
        match processor.family() {
            Family::Gfx8 | Family::Gfx9 => (self.field("granulated_wavefront_sgpr_count") + 1) * 8,
            _ => 106,
        }
    }
}
