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
    let parse = |list| {
        TargetId::split_list(list)
            .flat_map(TargetId::parse_reported)
            .collect()
    };
    lists.into_iter().map(parse).collect()
}

/// Of `candidates`, the first that can run the most of the program's bundles.
pub(crate) fn most_useful<T>(
    candidates: impl Iterator<Item = T>,
    target: impl Fn(&T) -> Option<TargetId>,
) -> Option<T> {
    let bundles = program_targets();
    let bundles_lacking = |device: TargetId| {
        let has_code = |targets: &[TargetId]| targets.iter().any(|target| target.runs_on(&device));
        bundles.iter().filter(|targets| !has_code(targets)).count()
    };
    candidates.min_by_key(|candidate| target(candidate).map_or(usize::MAX, bundles_lacking))
}
