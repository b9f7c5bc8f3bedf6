//! Kernels that some clang, or ROCm's library, gets wrong unless the build corrects it.

mod addresses;
mod callees;
mod combines;
mod hip;
mod inline;
mod known;
mod library;
mod loops;
mod merges;
mod pressure;
mod reporting;
mod rewrites;
mod stack;
mod sweep;
mod twins;

use amdgpu_build::{Build, Source, Toolchain};
use amdgpu_launch::sim::Simulator;
use amdgpu_launch::{Arg, Device, DeviceData, Module, ReadBack};
use build_tests::in_parallel;

use crate::project::{Project, default_toolchain, every_clang};

const TARGETS: [&str; 3] = ["gfx803", "gfx90c", "gfx1100"];

/// One way to build a source.
#[derive(Clone)]
struct Setting {
    toolchain: Toolchain,
    level: u32,
    target: &'static str,
}

impl Setting {
    fn build(&self, project: &Project) -> Build {
        let mut build = project.build(self.target);
        build.toolchain(self.toolchain.clone());
        build.opt_level(self.level);
        build
    }
}

/// Runs `check` for every supported clang at `-O0` and `-O3` on `targets`, and fails with all that
/// it found wrong.
fn for_each_setting(targets: &[&'static str], check: impl Fn(&Setting) -> Vec<String> + Sync) {
    for_each_at(&[0, 3], targets, check);
}

fn for_each_at(
    levels: &[u32],
    targets: &[&'static str],
    check: impl Fn(&Setting) -> Vec<String> + Sync,
) {
    let mut settings = Vec::new();
    for toolchain in every_clang() {
        for &level in levels {
            settings.extend(targets.iter().map(|target| Setting {
                toolchain: toolchain.clone(),
                level,
                // The libraries that go with clang 15 have no RDNA 3.
                target: match (toolchain.version(), *target) {
                    (15, "gfx1100") => "gfx1030",
                    (..20, "gfx950") => "gfx90a",
                    _ => target,
                },
            }));
        }
    }
    let mut wrong = String::new();
    for (setting, found) in settings.iter().zip(in_parallel(&settings, check)) {
        let version = setting.toolchain.version();
        for line in found {
            wrong += &format!(
                "clang {version} -O{} {}: {line}\n",
                setting.level, setting.target
            );
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

/// Like [`for_each_setting`] at `-O3` alone, for faults of the optimiser or of HIP's headers, which are
/// slow to parse.
fn for_each_clang(targets: &[&'static str], check: impl Fn(&Setting) -> Vec<String> + Sync) {
    for_each_at(&[3], targets, check);
}

/// Like [`for_each_setting`], and with the default clang too, for faults that Debian's do not show.
fn with_default_clang(target: &'static str, check: impl Fn(&Setting) -> Vec<String> + Sync) {
    let default = Setting {
        toolchain: default_toolchain(),
        level: 3,
        target,
    };
    assert_eq!(check(&default), [""; 0]);
    for_each_setting(&[target], check);
}

/// A source that has been built and loaded on the simulator.
struct Program {
    gpu: Device,
    module: Module,
}

impl Program {
    fn new(setting: &Setting, file_name: &str, text: &str) -> Self {
        let bundle = Self::build(setting, file_name, text);
        Self::load(Simulator::new(setting.target), &bundle)
    }

    fn build(setting: &Setting, file_name: &str, text: &str) -> Vec<u8> {
        let project = Project::new();
        let output = setting
            .build(&project)
            .source(Source::string(file_name, text))
            .try_compile("kernels");
        let output = output.unwrap_or_else(|error| panic!("{}: {error}", setting.toolchain));
        std::fs::read(output.path()).unwrap()
    }

    fn load(simulator: Simulator, bundle: &[u8]) -> Self {
        let gpu = simulator.open().unwrap();
        let module = gpu.load(bundle).unwrap();
        Self { gpu, module }
    }

    /// Runs a kernel whose one parameter is `data`, with `size` work-items in groups of `group`.
    fn run<T: DeviceData + ReadBack>(
        &self,
        kernel: &str,
        [size, group]: [u32; 2],
        data: &mut [T],
    ) -> Result<(), String> {
        let kernel = self.module.kernel(kernel).unwrap();
        let grid = self.gpu.grid(size).workgroup(group);
        // SAFETY: the simulator checks every access.
        let result = unsafe { kernel.launch(grid, &mut [Arg::slice_mut(data).untyped()]) };
        result.map_err(|error| error.to_string())
    }
}
