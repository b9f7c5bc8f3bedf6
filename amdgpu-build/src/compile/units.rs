//! Which files must be compiled as one module.
//!
//! Files that share no symbol are compiled apart, in parallel and each with its own cache entry.

use std::collections::{BTreeMap, HashMap};

use super::Scanned;
use crate::diagnostics::{Failure, JobResult};
use crate::ir::Linkage;

/// Clang defines these in every module.
fn is_per_module(name: &str) -> bool {
    name.starts_with("__oclc_") || name == "llvm.used" || name == "llvm.compiler.used"
}

/// Groups the files of one code object, keeping their order.
pub(super) fn group<'a>(files: &[&'a Scanned<'a>]) -> JobResult<Vec<Vec<&'a Scanned<'a>>>> {
    if files.len() == 1 {
        return Ok(vec![files.to_vec()]);
    }
    let symbols = || {
        let each = files.iter().enumerate().flat_map(|(index, file)| {
            file.scan
                .symbols
                .iter()
                .map(move |(name, linkage)| (index, name.as_str(), *linkage))
        });
        each.filter(|(_, name, _)| !is_per_module(name))
    };
    let (mut definers, mut strong) = (HashMap::new(), HashMap::new());
    for (index, name, linkage) in symbols() {
        // Formats are numbered within a module, so files that print are as one that defines.
        if linkage != Linkage::Declared || name == "printf" {
            definers.entry(name).or_insert(index);
        }
        if let Some(first) = (linkage == Linkage::Strong)
            .then(|| strong.insert(name, index))
            .flatten()
        {
            return Err(Failure::link(format!(
                "error: `{name}` is defined in both {} and {}. Make it `static`, rename one, or give each file a bundle of its own with `compile_each`",
                files[first].part.name(),
                files[index].part.name()
            )));
        }
    }
    let mut leaders: Vec<usize> = (0..files.len()).collect();
    for (index, name, _) in symbols() {
        if let Some(&definer) = definers.get(name) {
            let (a, b) = (leader(&mut leaders, index), leader(&mut leaders, definer));
            leaders[a.max(b)] = a.min(b);
        }
    }
    let mut groups: BTreeMap<usize, Vec<_>> = BTreeMap::new();
    for (index, file) in files.iter().enumerate() {
        groups
            .entry(leader(&mut leaders, index))
            .or_default()
            .push(*file);
    }
    Ok(groups.into_values().collect())
}

fn leader(leaders: &mut [usize], mut index: usize) -> usize {
    while leaders[index] != index {
        leaders[index] = leaders[leaders[index]];
        index = leaders[index];
    }
    index
}
