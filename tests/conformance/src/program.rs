//! Builds a source with `amdgpu-build`, and runs it on the simulator through `amdgpu-launch`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use amdgpu_build::{Build, Toolchain};
use amdgpu_launch::sim::{Check, Simulator};
use amdgpu_launch::{Arg, Device, Grid, Local, Module};
use amdgpu_object::signature::{Access, ParamKind, Signature};
use amdgpu_object::{Bundle, CodeObject, TargetId};
use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use crate::decoder;
use crate::launch::{Argument, Finished, Launch, Runner, Time};
use crate::report::{Options, Report, Verdict, first_error};

/// The compiler that `amdgpu-build` finds.
pub(crate) fn toolchain() -> Result<&'static Toolchain> {
    static FOUND: LazyLock<amdgpu_build::Result<Toolchain>> = LazyLock::new(Toolchain::find);
    FOUND.as_ref().map_err(|error| anyhow!("{error}"))
}

/// A source file, and the flags that every compiler gets for it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Source {
    /// The file.
    pub path: PathBuf,
    /// OpenCL build options.
    pub flags: Vec<String>,
}

impl Source {
    /// The file at `path`, with its folder as an include folder.
    pub fn new(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let flags = vec![format!("-I{}", path.parent().unwrap_or(&path).display())];
        Ok(Self { path, flags })
    }

    /// The flags as `clBuildProgram` takes them.
    pub(crate) fn opencl_options(&self) -> String {
        let quoted = self.flags.iter().map(|flag| match flag.strip_prefix("-I") {
            Some(folder) if folder.contains(' ') => format!("-I \"{folder}\""),
            _ => flag.clone(),
        });
        quoted.collect::<Vec<_>>().join(" ")
    }

    /// Builds for one target with `extra_flags`, and loads the result.
    pub fn build_one(&self, target: TargetId, extra_flags: &[String]) -> Result<Simulated> {
        let folder = tempfile::tempdir()?;
        Build::new()
            .toolchain(toolchain()?.clone())
            .targets([target.to_string()])
            .file(&self.path)
            .flags(self.flags.iter().chain(extra_flags))
            .out_dir(&folder)
            .cargo_metadata(false)
            .try_compile("program")?;
        Simulated::load(target, &fs::read(folder.path().join("program.hipfb"))?)
    }

    /// Builds for each target. A source that plain clang cannot build either is skipped.
    pub(crate) fn build(
        &self,
        targets: &[TargetId],
        options: &Options,
        report: &mut Report,
    ) -> Vec<(TargetId, Result<Simulated, Verdict>)> {
        let mut build = |target: TargetId| {
            let program = self.build_one(target, &options.flags).map_err(|ours| {
                match self.plain_clang_error(target, &options.flags) {
                    Ok(Some(error)) => Verdict::Skipped(format!("plain clang fails: {error}")),
                    _ => Err(ours).into(),
                }
            })?;
            if options.decoder {
                let agreed = decoder::check(target, &program.object);
                report.instructions += agreed.map_err(|error| Verdict::from(Err(error)))?;
            }
            Ok(program)
        };
        (targets.iter().map(|target| (*target, build(*target)))).collect()
    }

    fn plain_clang_error(
        &self,
        target: TargetId,
        extra_flags: &[String],
    ) -> Result<Option<String>> {
        if self
            .path
            .extension()
            .is_some_and(|extension| extension == "s")
        {
            return Ok(None);
        }
        let (toolchain, folder) = (toolchain()?, tempfile::tempdir()?);
        let libraries = toolchain.device_libraries()?.dir().display();
        let output = (toolchain.command())
            .args([
                "-target",
                "amdgcn-amd-amdhsa",
                "-O3",
                "-cl-std=CL2.0",
                "-Wl,--no-undefined",
            ])
            .arg(format!("-mcpu={target}"))
            .arg(format!("--rocm-device-lib-path={libraries}"))
            .args(self.flags.iter().chain(extra_flags))
            .args([&self.path, Path::new("-o"), &folder.path().join("plain.co")])
            .output()?;
        let log = String::from_utf8_lossy(&output.stderr);
        Ok((!output.status.success()).then(|| first_error(&log).to_owned()))
    }
}

/// A program on one simulated GPU.
#[derive(Debug)]
pub struct Simulated {
    /// The GPU.
    pub device: Device,
    /// The program.
    pub module: Module,
    object: Vec<u8>,
    bundle: Vec<u8>,
}

/// What a kernel's code says about how to launch it.
pub(crate) struct Shape {
    pub dimensions: usize,
    pub required_workgroup: Option<Vec<u64>>,
    /// For each argument, whether it points to `constant` memory.
    pub constant: Vec<bool>,
}

impl Simulated {
    fn load(target: TargetId, bytes: &[u8]) -> Result<Self> {
        let device = Simulator::new(target).open()?;
        let module = device.load(bytes)?;
        let bundle = Bundle::parse(bytes)?;
        let object = bundle
            .object(&target)
            .context("the bundle lacks its target")?;
        Ok(Self {
            device,
            module,
            object: object.to_vec(),
            bundle: bytes.to_vec(),
        })
    }

    /// The same program on a new GPU with these checks.
    pub fn with_checks(&self, checks: &[Check]) -> Result<Self> {
        let device = Simulator::new(self.device.target()).checks(checks).open()?;
        Ok(Self {
            module: device.load(&self.bundle)?,
            device,
            object: self.object.clone(),
            bundle: self.bundle.clone(),
        })
    }

    /// The parameters of a kernel.
    pub fn signature(&self, kernel: &str) -> Result<Signature> {
        Ok(self.module.kernel(kernel)?.signature().clone())
    }

    pub(crate) fn shape(&self, kernel: &str) -> Result<Shape> {
        let object = CodeObject::parse(&self.object)?;
        let metadata = object.metadata()?;
        let kernel = metadata.kernel(kernel).context("no such kernel")?;
        let descriptor = object.descriptor(&kernel.symbol)?;
        let field = |name| descriptor.field(name) as usize;
        let last_axis = field("system_vgpr_workitem_id")
            .max(field("system_sgpr_workgroup_id_y"))
            .max(field("system_sgpr_workgroup_id_z") * 2);
        let spaces = kernel
            .explicit_args()
            .map(|arg| arg.address_space.as_deref());
        Ok(Shape {
            dimensions: last_axis + 1,
            required_workgroup: kernel
                .reqd_workgroup_size
                .map(|size| size.map(u64::from).into()),
            constant: spaces.map(|space| space == Some("constant")).collect(),
        })
    }

    fn grid<const N: usize>(&self, launch: &Launch) -> Grid<'_>
    where
        [u64; N]: amdgpu_launch::Extent,
    {
        let axes = |sizes: &[u64]| std::array::from_fn::<_, N, _>(|axis| sizes[axis]);
        let mut grid = self.device.grid(axes(&launch.grid));
        if let Some(workgroup) = &launch.workgroup {
            grid = grid.workgroup(axes(workgroup));
        }
        if let Some(offset) = &launch.offset {
            grid = grid.offset(axes(offset));
        }
        grid
    }
}

impl Runner for Simulated {
    fn run(&self, launch: &Launch) -> Result<Finished> {
        let kernel = self.module.kernel(&launch.kernel)?;
        let buffers = launch.arguments.iter().map(|argument| match argument {
            Argument::Buffer(bytes) => self.device.upload(bytes),
            _ => self.device.zeros(0),
        });
        let mut buffers = buffers.collect::<Result<Vec<_>, _>>()?;
        let is_read_only = |index: usize| {
            let kind = kernel
                .signature()
                .params
                .get(index)
                .map(|param| &param.kind);
            matches!(
                kind,
                Some(ParamKind::Global {
                    access: Access::ReadOnly,
                    ..
                })
            )
        };
        let arguments = launch.arguments.iter().zip(&mut buffers).enumerate();
        let arguments = arguments.map(|(index, (argument, buffer))| match argument {
            Argument::Value(bytes) => Arg::bytes(bytes),
            // So that the simulator also checks what the build says is never written.
            Argument::Buffer(_) if is_read_only(index) => Arg::slice(&*buffer).untyped(),
            Argument::Buffer(_) => Arg::slice_mut(buffer).untyped(),
            Argument::Local(size) => Arg::local(Local::<u8>::new(*size)).untyped(),
            Argument::Null => Arg::null(),
        });
        let mut arguments: Vec<_> = arguments.collect();
        let grid = match launch.grid.len() {
            1 => self.grid::<1>(launch),
            2 => self.grid::<2>(launch),
            _ => self.grid::<3>(launch),
        };

        self.device.synchronize()?;
        let time = Time::of(|| {
            // SAFETY: the simulator checks every access.
            unsafe { kernel.launch(grid, &mut arguments) }?;
            Ok(self.device.synchronize()?)
        })?;

        drop(arguments);
        let buffers = buffers.iter().map(|buffer| buffer.to_vec());
        let buffers = buffers.collect::<Result<_, _>>()?;
        Ok(Finished { buffers, time })
    }
}
