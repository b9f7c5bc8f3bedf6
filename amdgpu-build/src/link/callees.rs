//! Registers and stack for the functions that a kernel calls in other objects.
//!
//! A compiler sizes a kernel for the functions of its own module, and a linker changes no
//! descriptor. An object does not say what its functions use, so a callee may use every register
//! unless symbols state its counts, under the names that LLVM gives them in assembly.

use std::collections::HashMap;

use amdgpu_object::{
    CodeObject, DescriptorField, Family, KernelDescriptor, KernelMetadata, MetadataValue,
    Processor, SymbolKind,
};

use super::unusable;
use crate::cache::Product;
use crate::clang::diagnostics::{Failure, JobResult};
use crate::compile::Object;

/// The stack that a kernel has for a function that its compiler did not see.
const ASSUMED_STACK: u32 = 16 << 10;
const ADDRESSABLE_SGPRS: u32 = 102;
/// `vcc`, `flat_scratch` and `xnack_mask`, which follow the numbered registers before gfx10.
const SPECIAL_SGPRS: u32 = 6;

/// The most that any function uses, of those that are called from another object.
#[derive(Default)]
struct Needs<'a> {
    vgprs: u32,
    agprs: u32,
    sgprs: u32,
    stack: u32,
    /// The function with the most vector registers.
    largest: &'a str,
}

/// Enlarges each kernel in `linked` that may call from one of `objects` into another.
pub(super) fn make_room(objects: &[Object], mut linked: Product) -> JobResult<Product> {
    if objects.len() < 2 {
        return Ok(linked);
    }
    let mut parsed = Vec::new();
    for object in objects {
        parsed.push(CodeObject::parse(&object.product.bytes).map_err(unusable)?);
    }
    let (callers, callees) = crossings(&parsed);
    if callers.is_empty() {
        return Ok(linked);
    }
    let object = CodeObject::parse(&linked.bytes).map_err(unusable)?;
    let processor = object.target().processor();
    let needs = Needs::of(&callees, &parsed, processor);
    let mut bytes = linked.bytes.clone();
    let mut document = object.metadata_document().map_err(unusable)?;
    for mut kernel in callers {
        let old = object.descriptor(&kernel.symbol).map_err(unusable)?;
        let new = needs.enlarge(&mut kernel, old, processor);
        linked.warnings += &needs.limit_groups(&mut kernel, new.max_workgroup_size(processor))?;
        let place = object.descriptor_bytes(&kernel.symbol).map_err(unusable)?;
        let start = place.as_ptr().addr() - linked.bytes.as_ptr().addr();
        bytes[start..][..KernelDescriptor::SIZE].copy_from_slice(&new.to_bytes());
        restate(&mut document, &kernel);
    }
    linked.bytes = CodeObject::parse(&bytes)
        .and_then(|object| object.with_metadata_document(&document))
        .map_err(unusable)?;
    Ok(linked)
}

/// The kernels that may call into another object, and the functions that any object may so call.
fn crossings<'a>(objects: &[CodeObject<'a>]) -> (Vec<KernelMetadata>, Vec<&'a str>) {
    let mut definers = HashMap::new();
    for object in objects {
        for symbol in object.symbols() {
            if symbol.global && symbol.kind != SymbolKind::Undefined {
                definers.insert(symbol.name, (object, symbol.kind));
            }
        }
    }
    let mut callers = Vec::new();
    let mut callees = Vec::new();
    for object in objects {
        let before = callees.len();
        for symbol in object
            .symbols()
            .filter(|it| it.kind == SymbolKind::Undefined)
        {
            match definers.get(symbol.name) {
                // A variable may hold the address of any function beside it.
                Some((definer, SymbolKind::Data)) => {
                    let functions = definer
                        .symbols()
                        .filter(|it| it.kind == SymbolKind::Function);
                    callees.extend(functions.map(|function| function.name));
                }
                Some(_) => callees.push(symbol.name),
                None => {}
            }
        }
        // An object of functions alone may have no metadata.
        if callees.len() > before
            && let Ok(metadata) = object.metadata()
        {
            callers.extend(metadata.kernels.into_iter().filter(has_unseen_calls));
        }
    }
    (callers, callees)
}

/// Whether a kernel has the stack that a compiler gives it for a call which it cannot follow.
fn has_unseen_calls(kernel: &KernelMetadata) -> bool {
    kernel.uses_dynamic_stack || kernel.private_segment_fixed_size >= ASSUMED_STACK
}

impl<'a> Needs<'a> {
    fn of(callees: &[&'a str], objects: &[CodeObject<'_>], processor: Processor) -> Self {
        let all_vgprs = match processor.version() {
            [12, 5, _] => 1024,
            _ => 256,
        };
        let has_agprs = processor.has_unified_vgprs() || processor.name() == "gfx908";
        let all_agprs = if has_agprs { 256 } else { 0 };
        let mut needs = Self::default();
        for &callee in callees {
            let stated = |what: &str, most: u32| {
                let name = format!("{callee}.{what}");
                let symbol = objects.iter().find_map(|object| object.symbol(&name))?;
                Some(symbol.address.min(most.into()) as u32)
            };
            let vgprs = stated("num_vgpr", all_vgprs).unwrap_or(all_vgprs);
            if vgprs >= needs.vgprs {
                needs.vgprs = vgprs;
                needs.largest = callee;
            }
            let agprs = stated("num_agpr", all_agprs).unwrap_or(all_agprs);
            let sgprs = stated("numbered_sgpr", ADDRESSABLE_SGPRS).unwrap_or(ADDRESSABLE_SGPRS);
            let stack = stated("private_seg_size", u32::MAX).unwrap_or(0);
            needs.agprs = needs.agprs.max(agprs);
            needs.sgprs = needs.sgprs.max(sgprs);
            needs.stack = needs.stack.max(stack);
        }
        needs
    }

    /// Raises the counts in a kernel's metadata, and gives the descriptor that goes with them.
    fn enlarge(
        &self,
        kernel: &mut KernelMetadata,
        mut descriptor: KernelDescriptor,
        processor: Processor,
    ) -> KernelDescriptor {
        const FIRST_AGPR: u32 = 0x3f;
        kernel.agpr_count = kernel.agpr_count.max(self.agprs);
        let mut vgprs = self.vgprs.max(kernel.agpr_count);
        if processor.has_unified_vgprs() {
            // The accumulation registers follow the others, from a multiple of 4.
            let own = (descriptor.compute_pgm_rsrc3 & FIRST_AGPR) + 1;
            let quads = own.max(self.vgprs.div_ceil(4));
            descriptor.compute_pgm_rsrc3 += quads - own;
            vgprs = 4 * quads + kernel.agpr_count;
        }
        kernel.vgpr_count = kernel.vgpr_count.max(vgprs);
        if self.stack > ASSUMED_STACK {
            let size = descriptor
                .private_segment_fixed_size
                .saturating_add(self.stack);
            descriptor.private_segment_fixed_size = size;
            kernel.private_segment_fixed_size = size;
        }

        let mut bytes = descriptor.to_bytes();
        let mut raise = |name: &str, count: u32, granule: u32| {
            if let Some(field) = DescriptorField::named(name) {
                let wanted = count.div_ceil(granule).saturating_sub(1).min(field.max());
                let value = wanted.max(field.get(&bytes));
                field.set(&mut bytes, value);
            }
        };
        let granule = processor.vgpr_granule(descriptor.wave_size());
        raise("granulated_workitem_vgpr_count", vgprs, granule);
        // Later GPUs give a wave all scalar registers, and these two must always be given 96.
        if processor.family() < Family::Gfx10 && !matches!(processor.name(), "gfx802" | "gfx805") {
            kernel.sgpr_count = kernel.sgpr_count.max(self.sgprs + SPECIAL_SGPRS);
            raise("granulated_wavefront_sgpr_count", kernel.sgpr_count, 8);
        }
        KernelDescriptor::parse(&bytes)
    }

    /// Keeps a kernel's groups to the `most` work-items whose registers fit, and gives the warning.
    fn limit_groups(&self, kernel: &mut KernelMetadata, most: u32) -> JobResult<String> {
        if kernel.max_flat_workgroup_size <= most {
            return Ok(String::new());
        }
        kernel.max_flat_workgroup_size = most;
        let callee = self.largest;
        let text = format!(
            "the kernel `{}` has registers for groups of only {most} work-items, since it may call \
             `{callee}` in another object. For larger ones, build that function from its source, \
             or state in assembly how few it uses, with `.set {callee}.num_vgpr, N` and \
             `.set {callee}.num_agpr, N`",
            kernel.name
        );
        let required = kernel.reqd_workgroup_size.unwrap_or_default();
        if required.into_iter().fold(1, u32::saturating_mul) > most {
            return Err(Failure::link(format!("error: {text}")));
        }
        Ok(format!("warning: {text}\n"))
    }
}

/// Writes a kernel's counts into the object's metadata.
fn restate(document: &mut MetadataValue, kernel: &KernelMetadata) {
    let Some(MetadataValue::Array(kernels)) = entry(document, "amdhsa.kernels") else {
        return;
    };
    for stated in kernels {
        if stated[".symbol"].as_str() != Some(&kernel.symbol) {
            continue;
        }
        for (key, count) in [
            (".vgpr_count", kernel.vgpr_count),
            (".agpr_count", kernel.agpr_count),
            (".sgpr_count", kernel.sgpr_count),
            (
                ".private_segment_fixed_size",
                kernel.private_segment_fixed_size,
            ),
            (".max_flat_workgroup_size", kernel.max_flat_workgroup_size),
        ] {
            if let Some(value) = entry(stated, key) {
                *value = count.into();
            }
        }
    }
}

fn entry<'a>(map: &'a mut MetadataValue, key: &str) -> Option<&'a mut MetadataValue> {
    let MetadataValue::Map(entries) = map else {
        return None;
    };
    let found = entries
        .iter_mut()
        .find(|(name, _)| name.as_str() == Some(key));
    found.map(|(_, value)| value)
}
