//! A kernel descriptor as the `.amdhsa_` directives that assemble into it.

use crate::descriptor::{DescriptorField, KernelDescriptor};
use crate::target::{Family, Processor};

/// The most SGPRs that `.amdhsa_next_free_sgpr` takes on gfx8 and gfx9.
const ADDRESSABLE_SGPRS: u32 = 102;
/// The SGPRs that the assembler adds by default there: VCC, XNACK_MASK and FLAT_SCRATCH.
const RESERVED_SGPRS: u32 = 6;

/// A descriptor as the assembler takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DescriptorDirectives {
    /// Each directive without `.amdhsa_`, and its value.
    pub directives: Vec<(&'static str, u32)>,
    /// The fields that those leave at another value than the descriptor has. Clang before 22, for
    /// one, fills in an SGPR count that is reserved from gfx10 on.
    pub remainder: Vec<(&'static str, u32)>,
}

impl DescriptorDirectives {
    /// The contents of the `.amdhsa_kernel` block that gives `descriptor`.
    pub fn new(descriptor: &KernelDescriptor, processor: Processor) -> Self {
        let wanted = descriptor.to_bytes();
        let mut assembled = [0; KernelDescriptor::SIZE];
        let mut directives = Vec::new();
        for field in DescriptorField::all().filter(|field| field.has_directive(processor)) {
            let value = field.get(&wanted);
            // These are zero by default, and refused in some modes or by older assemblers.
            let optional = matches!(field.name, "uses_dynamic_stack" | "shared_vgpr_count")
                || field.name.starts_with("user_sgpr_kernarg_preload");
            if value != 0 || !optional {
                directives.push((field.name, value));
                field.set(&mut assembled, value);
            }
        }

        let mut assembled = KernelDescriptor::parse(&assembled);
        assembled.compute_pgm_rsrc1 |= descriptor.field("granulated_workitem_vgpr_count");
        directives.push(("next_free_vgpr", descriptor.vgprs(processor)));
        if processor.family() >= Family::Gfx10 {
            directives.push(("next_free_sgpr", descriptor.sgprs(processor)));
        } else {
            let count = ADDRESSABLE_SGPRS.min(descriptor.sgprs(processor) - RESERVED_SGPRS);
            assembled.compute_pgm_rsrc1 |= ((count + RESERVED_SGPRS).div_ceil(8) - 1) << 6;
            directives.push(("next_free_sgpr", count));
        }
        if processor.has_unified_vgprs() {
            let granules = descriptor.compute_pgm_rsrc3 & 0x3f;
            assembled.compute_pgm_rsrc3 |= granules;
            directives.push(("accum_offset", (granules + 1) * 4));
        }

        let assembled = assembled.to_bytes();
        let mut remainder = Vec::new();
        for field in DescriptorField::all() {
            // These two are parts of `compute_pgm_rsrc3`, which is reported whole.
            let is_part = matches!(field.name, "shared_vgpr_count" | "tg_split");
            if !is_part && field.get(&assembled) != field.get(&wanted) {
                remainder.push((field.name, field.get(&wanted)));
            }
        }
        Self {
            directives,
            remainder,
        }
    }
}
