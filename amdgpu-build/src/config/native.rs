//! This machine's GPUs, for the target `native`.

use std::fs;
use std::path::{Path, PathBuf};

use amdgpu_object::Processor;
use amdgpu_object::internal::machine::Driver;

use crate::error::{Result, bail, error};
use crate::sys::{env, process};
use crate::toolchain::{Toolchain, search};

pub(crate) const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";
const KFD_NODES: &str = "/sys/class/kfd/kfd/topology/nodes";

/// The processors' names. There is at least one.
pub(super) fn processors() -> Result<Vec<String>> {
    if let Some(version) = env::text(OVERRIDE) {
        return Ok(vec![overridden(&version)?.name().to_owned()]);
    }
    let (found, how) = match Driver::find() {
        Driver::Kfd | Driver::Absent => (in_topology(Path::new(KFD_NODES)), ""),
        _ => (
            from_tools(),
            " by ROCm's `rocminfo` or LLVM's `amdgpu-arch`",
        ),
    };
    if found.is_empty() {
        bail!(
            Config,
            "the target `native` needs an AMD GPU in this machine, and none was found{how}; name \
             the targets, such as gfx1100"
        );
    }
    Ok(found)
}

/// The processor that the runtimes report when the user overrides it.
fn overridden(version: &str) -> Result<Processor> {
    let numbers: Option<Vec<u8>> = version
        .split('.')
        .map(|number| number.parse().ok())
        .collect();
    let processor = numbers.and_then(|numbers| Processor::from_version(numbers.try_into().ok()?));
    processor.ok_or_else(|| {
        error!(
            Config,
            "{OVERRIDE} is `{version}`, which names no GPU for the target `native`; \
             write it as 10.3.0"
        )
    })
}

fn in_topology(nodes: &Path) -> Vec<String> {
    let processor = |node: fs::DirEntry| {
        let properties = fs::read_to_string(node.path().join("properties")).ok()?;
        let version = properties
            .lines()
            .find_map(|line| line.strip_prefix("gfx_target_version "))?;
        let version: u32 = version.trim().parse().ok()?;
        let [major, minor, stepping] = [version / 10000, version / 100 % 100, version % 100];
        // The CPU's node has version 0, and no runtime drives a GPU before gfx8.
        (major >= 8).then(|| format!("gfx{major}{minor:x}{stepping:x}"))
    };
    let nodes = fs::read_dir(nodes).into_iter().flatten().flatten();
    nodes.filter_map(processor).collect()
}

/// Windows and WSL2 have no topology to read, so a program must ask the runtime.
fn from_tools() -> Vec<String> {
    let ask = |tool: PathBuf| {
        let mut command = process::command(tool);
        // ROCm before 7.13 looks for WSL2's GPU only when told to.
        command.env("HSA_ENABLE_DXG_DETECTION", "1");
        let found = in_listing(&process::run(command).ok()?.text());
        (!found.is_empty()).then_some(found)
    };
    let from_rocm = search::rocm_programs("rocminfo").into_iter().find_map(ask);
    let from_llvm = || ask(Toolchain::find().ok()?.tool("amdgpu-arch").ok()?);
    from_rocm.or_else(from_llvm).unwrap_or_default()
}

/// `amdgpu-arch` prints a processor on each line, and `rocminfo` as an agent's name.
fn in_listing(listing: &str) -> Vec<String> {
    let names = listing
        .lines()
        .map(|line| line.trim().trim_start_matches("Name:").trim());
    names
        .filter(|name| name.starts_with("gfx"))
        .map(String::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn native_targets_come_from_the_kernel_drivers_topology() {
        let nodes = tempfile::tempdir().unwrap();
        for (node, version) in [0, 90012, 110001].iter().enumerate() {
            let properties = format!("simd_count 8\ngfx_target_version {version}\n");
            crate::sys::files::write(nodes.path().join(format!("{node}/properties")), properties)
                .unwrap();
        }
        let mut found = in_topology(nodes.path());
        found.sort();
        assert_eq!(found, ["gfx1101", "gfx90c"]);
        assert_eq!(overridden("10.3.0").unwrap().name(), "gfx1030");
    }
}
