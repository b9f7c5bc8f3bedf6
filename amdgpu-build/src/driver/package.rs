//! From code objects to a bundle on disk.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use amdgpu_object::signature::{Signature, Signatures};
use amdgpu_object::{
    BundleWriter, CodeObject, KernelMetadata, KernelResources, Metadata, TargetId,
};

use super::output::Output;
use crate::cache::{Product, digest};
use crate::clang::diagnostics::Messages;
use crate::compile::{Object, Prebuilt};
use crate::config::Build;
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::ir::kernels;
use crate::sys::files;

/// One target's code object, with what its kernels take and use.
pub(crate) struct Entry {
    target: TargetId,
    product: Product,
    kernels: Vec<(Signature, KernelResources)>,
    constness: Vec<(String, bool)>,
}

impl Entry {
    /// `product` was linked from `objects`.
    pub fn linked(target: TargetId, mut product: Product, objects: &[Object]) -> Result<Self> {
        let scans = || objects.iter().flat_map(|object| &object.scans);
        let earlier = objects.iter().map(|object| &*object.product.warnings);
        product.warnings = earlier.chain([&*product.warnings]).collect();

        // As in the link, a strong definition wins, or else the first weak one.
        let mut declared = HashMap::new();
        for scan in scans() {
            let strong: HashSet<_> = scan.strong_symbols().collect();
            for (name, kernel) in &scan.kernels {
                if strong.contains(name.as_str()) || !declared.contains_key(name) {
                    declared.insert(name, kernel);
                }
            }
        }
        let writes: HashMap<_, _> = objects.iter().flat_map(|object| &object.writes).collect();
        let uniform: HashSet<_> = scans().flat_map(|scan| &scan.uniform_kernels).collect();
        let given: HashMap<_, _> = objects
            .iter()
            .flat_map(|object| &object.signatures)
            .map(|given| (&given.name, given))
            .collect();
        let unusable = |cause| Error::new(ErrorKind::Link, cause);
        let object = CodeObject::parse(&product.bytes).map_err(unusable)?;
        let describe = |kernel: &KernelMetadata| {
            let name = &kernel.name;
            let mut signature = given.get(name).copied().cloned().unwrap_or_else(|| {
                kernels::signature(
                    kernel,
                    declared.get(name).copied(),
                    writes.get(name).copied(),
                )
            });
            signature.uniform_workgroups |= uniform.contains(name);
            let resources = object.resources(kernel, signature.display_name())?;
            Ok((signature, resources))
        };
        let metadata = metadata(&object).map_err(unusable)?;
        let mut formats = HashSet::new();
        if !metadata
            .printf
            .iter()
            .all(|format| formats.insert(format.split(':').next()))
        {
            bail!(
                Link,
                "several objects for {target} use printf, and their formats' numbers clash; build \
                 them from source, or give each a bundle of its own"
            );
        }
        let mut described = HashMap::new();
        for kernel in &metadata.kernels {
            let name = &kernel.name;
            if let Some(args) = described.insert(name, &kernel.args)
                && (*args != kernel.args || declared.contains_key(name))
            {
                bail!(
                    Link,
                    "several objects for {target} have a kernel `{name}`, and the linker keeps the \
                     metadata of all; remove the weak one, or rename it"
                );
            }
        }
        let kernels = metadata
            .kernels
            .iter()
            .filter(|kernel| kernel.is_normal())
            .map(describe)
            .collect::<amdgpu_object::Result<_>>()
            .map_err(unusable)?;
        Ok(Self {
            target,
            product,
            kernels,
            constness: scans().flat_map(|scan| scan.constness.clone()).collect(),
        })
    }

    pub fn prebuilt(target: TargetId, prebuilt: &Prebuilt) -> Result<Self> {
        let (target, bytes) = prebuilt
            .object_for(&target)
            .ok_or_else(|| error!(Config, "no prebuilt object is for {target}"))?;
        let object = Object {
            signatures: prebuilt.signatures(&target),
            ..Object::default()
        };
        Ok(Self {
            constness: prebuilt.constness(),
            ..Self::linked(target, bytes.to_vec().into(), &[object])?
        })
    }
}

/// Assembly with no kernel has none.
fn metadata(object: &CodeObject<'_>) -> amdgpu_object::Result<Metadata> {
    if object.metadata_notes()?.is_empty() {
        Ok(Metadata::default())
    } else {
        object.metadata()
    }
}

pub(crate) fn write(
    build: &Build,
    name: &str,
    path: &Path,
    mut entries: Vec<&Entry>,
) -> Result<Output> {
    // One prebuilt object can serve several of the build's targets.
    entries.sort_by_key(|entry| entry.target);
    entries.dedup_by_key(|entry| entry.target);
    let mut output = Output::empty(name, path.to_owned());
    let mut writer = BundleWriter::new();
    let mut signatures = Signatures::default();
    let mut warnings = Messages::default();
    for entry in entries {
        output.targets.push(entry.target);
        writer.object(entry.target, &entry.product.bytes);
        warnings.add(&entry.product.warnings);
        for (symbol, is_const) in &entry.constness {
            signatures.insert_variable(symbol, *is_const);
        }
        for (signature, resources) in &entry.kernels {
            signatures.insert(entry.target, signature.clone());
            output.kernels.push(resources.clone());
        }
    }
    if output.kernels.is_empty() {
        warnings.add(&format!(
            "the bundle `{name}` has no kernel; a kernel is `kernel` in OpenCL and `__global__` in \
             HIP and CUDA, and has an `.amdhsa_kernel` block in assembly. A template needs \
             `Source::instances`"
        ));
    }
    output.kernels.sort_by(|a, b| a.name.cmp(&b.name));
    output.warnings = warnings.list;
    check_resources(build, &output)?;

    let bytes = writer.signatures(&signatures).finish();
    #[cfg(feature = "compress")]
    let bytes = bytes.and_then(|bytes| {
        if build.compress {
            amdgpu_object::compress(&bytes)
        } else {
            Ok(bytes)
        }
    });
    let bytes =
        bytes.map_err(|cause| error!(Config, "cannot make the bundle `{name}`: {cause}"))?;
    files::write(path, &bytes)?;
    output.hash = digest(&bytes)
        .first_chunk()
        .copied()
        .map(u128::from_le_bytes);
    Ok(output)
}

fn check_resources(build: &Build, output: &Output) -> Result<()> {
    let mut faults = String::new();
    for kernel in &output.kernels {
        let KernelResources {
            name,
            target,
            vgpr_spills,
            sgpr_spills,
            scratch_bytes,
            ..
        } = kernel;
        if build.deny_spills && kernel.spills() > 0 {
            faults += &format!(
                "\n  {name} on {target} spills {vgpr_spills} VGPRs and {sgpr_spills} SGPRs, which \
                 `deny_spills` forbids"
            );
        }
        if build.deny_scratch && (*scratch_bytes > 0 || kernel.dynamic_stack) {
            faults += &format!(
                "\n  {name} on {target} uses {scratch_bytes} bytes of scratch for each work-item, \
                 which `deny_scratch` forbids"
            );
        }
    }
    if !faults.is_empty() {
        bail!(
            Resources,
            "in the bundle `{}`:{faults}\nKeep fewer values live, index private arrays by \
             constants, or lower the kernel's work-group size",
            output.name
        );
    }
    Ok(())
}
