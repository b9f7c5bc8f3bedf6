//! `.amd_kernel_code_t`, the 256-byte header that stood between a kernel's label and its code.

use amdgpu_object::internal::closest;
use amdgpu_object::{DescriptorField, Family, KernelDescriptor, Processor};

/// The size of a header, and the alignment that a kernel's code needs.
pub const SIZE: u64 = 256;
/// The section that a first pass records fields in, as pairs of a field's index and its value.
pub const SECTION: &str = ".amdgpu_build.headers";
/// In a first pass, a header's place holds this and then the header's number.
pub const MAGIC: [u8; 8] = *b"v2header";
/// Recorded in place of a field's index when a header starts.
pub const START: u32 = u32::MAX;

/// What became of a field.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    /// Its bits, from the lowest up, are these fields of the descriptor.
    Descriptor(&'static [&'static str]),
    /// The metadata or the placement of the code needs it.
    Fact,
    /// Nothing has it any more, and no runtime acted on it.
    Ignored,
    /// Nothing has it any more, and a kernel that turns it on would misbehave.
    Lost,
}

use Role::{Descriptor, Fact, Ignored, Lost};

const EXCEPTIONS: &[&str] = &[
    "exception_fp_ieee_invalid_op",
    "exception_fp_denorm_src",
    "exception_fp_ieee_div_zero",
    "exception_fp_ieee_overflow",
    "exception_fp_ieee_underflow",
    "exception_fp_ieee_inexact",
    "exception_int_div_zero",
];
const FLOAT_MODES: &[&str] = &[
    "float_round_mode_32",
    "float_round_mode_16_64",
    "float_denorm_mode_32",
    "float_denorm_mode_16_64",
];

/// Each field's names, separated by spaces, and its role.
#[rustfmt::skip]
const FIELDS: &[(&str, Role)] = &[
    ("granulated_workitem_vgpr_count compute_pgm_rsrc1_vgprs", Descriptor(&["granulated_workitem_vgpr_count"])),
    ("granulated_wavefront_sgpr_count compute_pgm_rsrc1_sgprs", Descriptor(&["granulated_wavefront_sgpr_count"])),
    ("priority compute_pgm_rsrc1_priority", Descriptor(&["priority"])),
    ("float_mode compute_pgm_rsrc1_float_mode", Descriptor(FLOAT_MODES)),
    ("priv compute_pgm_rsrc1_priv", Descriptor(&["priv"])),
    ("enable_dx10_clamp compute_pgm_rsrc1_dx10_clamp", Descriptor(&["dx10_clamp"])),
    ("debug_mode compute_pgm_rsrc1_debug_mode", Descriptor(&["debug_mode"])),
    ("enable_ieee_mode compute_pgm_rsrc1_ieee_mode", Descriptor(&["ieee_mode"])),
    ("enable_wgp_mode compute_pgm_rsrc1_wgp_mode", Descriptor(&["workgroup_processor_mode"])),
    ("enable_mem_ordered compute_pgm_rsrc1_mem_ordered", Descriptor(&["memory_ordered"])),
    ("enable_fwd_progress compute_pgm_rsrc1_fwd_progress", Descriptor(&["forward_progress"])),
    ("enable_sgpr_private_segment_wave_byte_offset compute_pgm_rsrc2_scratch_en", Descriptor(&["system_sgpr_private_segment_wavefront_offset"])),
    ("user_sgpr_count compute_pgm_rsrc2_user_sgpr", Descriptor(&["user_sgpr_count"])),
    ("enable_trap_handler compute_pgm_rsrc2_trap_handler", Descriptor(&["enable_trap_handler"])),
    ("enable_sgpr_workgroup_id_x compute_pgm_rsrc2_tgid_x_en", Descriptor(&["system_sgpr_workgroup_id_x"])),
    ("enable_sgpr_workgroup_id_y compute_pgm_rsrc2_tgid_y_en", Descriptor(&["system_sgpr_workgroup_id_y"])),
    ("enable_sgpr_workgroup_id_z compute_pgm_rsrc2_tgid_z_en", Descriptor(&["system_sgpr_workgroup_id_z"])),
    ("enable_sgpr_workgroup_info compute_pgm_rsrc2_tg_size_en", Descriptor(&["system_sgpr_workgroup_info"])),
    ("enable_vgpr_workitem_id compute_pgm_rsrc2_tidig_comp_cnt", Descriptor(&["system_vgpr_workitem_id"])),
    ("enable_exception_msb compute_pgm_rsrc2_excp_en_msb", Descriptor(&["enable_exception_address_watch", "enable_exception_memory"])),
    ("granulated_lds_size compute_pgm_rsrc2_lds_size", Descriptor(&["granulated_lds_size"])),
    ("enable_exception compute_pgm_rsrc2_excp_en", Descriptor(EXCEPTIONS)),
    ("enable_sgpr_private_segment_buffer", Descriptor(&["user_sgpr_private_segment_buffer"])),
    ("enable_sgpr_dispatch_ptr", Descriptor(&["user_sgpr_dispatch_ptr"])),
    ("enable_sgpr_queue_ptr", Descriptor(&["user_sgpr_queue_ptr"])),
    ("enable_sgpr_kernarg_segment_ptr", Descriptor(&["user_sgpr_kernarg_segment_ptr"])),
    ("enable_sgpr_dispatch_id", Descriptor(&["user_sgpr_dispatch_id"])),
    ("enable_sgpr_flat_scratch_init", Descriptor(&["user_sgpr_flat_scratch_init"])),
    ("enable_sgpr_private_segment_size", Descriptor(&["user_sgpr_private_segment_size"])),
    ("enable_wavefront_size32", Descriptor(&["wavefront_size32"])),
    ("is_dynamic_callstack", Descriptor(&["uses_dynamic_stack"])),
    ("workitem_private_segment_byte_size", Descriptor(&["private_segment_fixed_size"])),
    ("workgroup_group_segment_byte_size", Descriptor(&["group_segment_fixed_size"])),
    ("kernarg_segment_byte_size", Descriptor(&["kernarg_size"])),
    ("kernel_code_entry_byte_offset", Fact),
    ("kernarg_segment_alignment", Fact),
    ("wavefront_sgpr_count", Fact),
    ("workitem_vgpr_count", Fact),
    ("gds_segment_byte_size", Fact),
    ("enable_sgpr_grid_workgroup_count_x enable_sgpr_grid_workgroup_count_y enable_sgpr_grid_workgroup_count_z", Lost),
    ("amd_code_version_major kernel_code_version_major amd_code_version_minor kernel_code_version_minor \
      amd_machine_kind machine_kind amd_machine_version_major machine_version_major \
      amd_machine_version_minor machine_version_minor amd_machine_version_stepping machine_version_stepping \
      kernel_code_prefetch_byte_size max_scratch_backing_memory_byte_size enable_ordered_append_gds \
      private_element_size is_ptr64 is_debug_enabled is_xnack_enabled workgroup_fbarrier_count \
      reserved_vgpr_first reserved_vgpr_count reserved_sgpr_first reserved_sgpr_count \
      debug_wavefront_private_segment_offset_sgpr debug_private_segment_buffer_sgpr \
      group_segment_alignment private_segment_alignment wavefront_size call_convention \
      runtime_loader_kernel_symbol", Ignored),
];

/// The index and role of the field called `name`, or why there is none.
pub fn field(name: &str) -> Result<(usize, Role), String> {
    let index = FIELDS
        .iter()
        .position(|(names, _)| names.split(' ').any(|known| known == name));
    index.map(|index| (index, FIELDS[index].1)).ok_or_else(|| {
        let guess = closest(name, FIELDS.iter().flat_map(|(names, _)| names.split(' ')));
        let guess = guess
            .map(|guess| format!("; did you mean `{guess}`?"))
            .unwrap_or_default();
        format!("`{name}` is not a field of amd_kernel_code_t{guess}")
    })
}

/// Why a [`Role::Lost`] field cannot be turned on.
pub fn lost(name: &str) -> String {
    format!("`{name}` has no equivalent after code object v2; pass the count as an argument")
}

/// Splits a legacy field into descriptor fields, each with the position of its lowest bit.
pub fn parts(names: &'static [&'static str]) -> impl Iterator<Item = (DescriptorField, u32)> {
    names
        .iter()
        .filter_map(|name| DescriptorField::named(name))
        .scan(0, |next, field| {
            let shift = *next;
            *next += field.width;
            Some((field, shift))
        })
}

/// Whether the header means the same on `processor`. Later GPUs start a wave with other registers.
pub fn suits(processor: Processor) -> bool {
    processor.family() <= Family::Gfx10 && !processor.has_unified_vgprs()
}

/// The descriptor fields that start at 1. Unlike in `.amdhsa_kernel`, all others start at 0.
pub fn set_by_default(processor: Processor, wave64: bool) -> &'static [&'static str] {
    let on_gfx10 = &[
        "workgroup_processor_mode",
        "memory_ordered",
        "wavefront_size32",
    ];
    match processor.family() {
        Family::Gfx10 if wave64 => &on_gfx10[..2],
        Family::Gfx10 => on_gfx10,
        _ => &[],
    }
}

/// The user SGPRs that a header can turn on, and how many registers each takes.
const USER_SGPRS: [(&str, u32); 7] = [
    ("user_sgpr_private_segment_buffer", 4),
    ("user_sgpr_dispatch_ptr", 2),
    ("user_sgpr_queue_ptr", 2),
    ("user_sgpr_kernarg_segment_ptr", 2),
    ("user_sgpr_dispatch_id", 2),
    ("user_sgpr_flat_scratch_init", 2),
    ("user_sgpr_private_segment_size", 1),
];

/// One evaluated header.
#[derive(Debug)]
pub struct Header {
    defaults: &'static [&'static str],
    /// Each field that it sets, in order: the first name, the role and the value.
    values: Vec<(&'static str, Role, u32)>,
}

impl Header {
    /// Reads the contents of [`SECTION`].
    pub fn read_all(records: &[u8], processor: Processor, wave64: bool) -> Vec<Self> {
        let mut headers: Vec<Self> = Vec::new();
        for &[index, value] in records.as_chunks().0.as_chunks().0 {
            let (index, value) = (u32::from_le_bytes(index), u32::from_le_bytes(value));
            if index == START {
                headers.push(Self {
                    defaults: set_by_default(processor, wave64),
                    values: Vec::new(),
                });
            } else if let (Some(header), Some(&(names, role))) =
                (headers.last_mut(), FIELDS.get(index as usize))
            {
                header
                    .values
                    .push((names.split(' ').next().unwrap_or(names), role, value));
            }
        }
        headers
    }

    fn descriptor_values(
        &self,
    ) -> impl Iterator<Item = (&'static str, &'static [&'static str], u32)> {
        self.values
            .iter()
            .filter_map(|&(name, role, value)| match role {
                Descriptor(successors) => Some((name, successors, value)),
                _ => None,
            })
    }

    /// The descriptor with the same settings. Its entry offset is left at 0.
    pub fn descriptor(&self) -> KernelDescriptor {
        let mut bytes = [0; _];
        parts(self.defaults).for_each(|(field, _)| field.set(&mut bytes, 1));
        for (_, successors, value) in self.descriptor_values() {
            parts(successors).for_each(|(field, shift)| field.set(&mut bytes, value >> shift));
        }
        KernelDescriptor::parse(&bytes)
    }

    /// The last value given to the [`Role::Fact`] field called `name`.
    pub fn fact(&self, name: &str) -> Option<u32> {
        self.values
            .iter()
            .rfind(|(known, ..)| *known == name)
            .map(|&(.., value)| value)
    }

    /// What the old assembler accepted in silence, but is unlikely to work.
    pub fn doubts(&self) -> Vec<String> {
        let mut doubts = Vec::new();
        for (name, successors, value) in self.descriptor_values() {
            let bits: u32 = parts(successors).map(|(field, _)| field.width).sum();
            if u64::from(value) >> bits != 0 {
                doubts.push(format!(
                    "`{name}` holds {bits} bits, so {value} is cut short"
                ));
            }
        }
        let descriptor = self.descriptor();
        let needed: u32 = USER_SGPRS
            .iter()
            .map(|(name, size)| descriptor.field(name) * size)
            .sum();
        if descriptor.field("user_sgpr_count") < needed {
            doubts.push(format!(
                "`user_sgpr_count` is below the {needed} registers that it turns on"
            ));
        }
        if self.fact("gds_segment_byte_size") > Some(0) {
            doubts.push(
                "`gds_segment_byte_size` asks for GDS, which no descriptor can reserve".into(),
            );
        }
        doubts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_successor_is_a_descriptor_field() {
        for (names, role) in FIELDS {
            if let Descriptor(successors) = role {
                assert_eq!(parts(successors).count(), successors.len(), "{names}");
            }
        }
    }
}
