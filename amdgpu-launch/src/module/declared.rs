//! The targets that the program's own bundles were built for, which steer the choice of a device.

use amdgpu_object::TargetId;

/// The targets of one bundle that the program declares kernels from.
#[derive(Debug)]
pub struct DeclaredTargets(pub &'static str);

inventory::collect!(DeclaredTargets);

/// The target list of each bundle that the program declares kernels from.
pub(crate) fn program_targets() -> Vec<Vec<TargetId>> {
    let lists: std::collections::BTreeSet<_> = inventory::iter::<DeclaredTargets>()
        .map(|declared| declared.0)
        .collect();
    lists
        .into_iter()
        .filter_map(|list| TargetId::parse_list(list).ok())
        .collect()
}
