//! `doctor`: what is installed, whether it works together, and which code each GPU would get.

use std::fmt::Display;
use std::path::PathBuf;

use amdgpu_build::{Build, DEFAULT_TARGETS, Source, Toolchain};
use amdgpu_launch::{Arg, Backend, Properties};
use amdgpu_object::{CodeObject, CodeObjectVersion, Processor, TargetId};
use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::input::{Found, Input};
use crate::output::{self, BAD, DOUBTFUL, GOOD, HEADING, list};
use crate::{build, setup};

/// A source's name and text.
type Trial = (&'static str, &'static str);

/// Each needs the device libraries, and shows that arguments and results get through.
const OPENCL: Trial = (
    "trial.cl",
    "kernel void trial(global uint *out) { out[get_global_id(0)] = get_global_id(0) + 1; }",
);
const HIP: Trial = (
    "trial.hip",
    "#include <hip/hip_runtime.h>
    #include <hip/hip_fp16.h>
    extern \"C\" __global__ void trial(unsigned *out) {
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        out[i] = __half2float(__hadd(__float2half(i), __float2half(1)));
    }",
);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A program, library or bundle, to see which of its objects each GPU would get
    file: Option<PathBuf>,
    /// Also answer for a GPU that is not in this machine, such as gfx90a:sramecc+:xnack-
    #[arg(short, long)]
    target: Vec<TargetId>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    /// Worth knowing, but nothing is broken.
    Note,
    Problem,
}

#[derive(Debug, Serialize)]
struct Finding {
    section: &'static str,
    subject: String,
    verdict: Verdict,
    detail: String,
}

#[derive(Debug, Default)]
struct Examination {
    findings: Vec<Finding>,
    section: &'static str,
    /// The trials that the toolchain has what it takes for.
    trials: Vec<Trial>,
}

pub fn run(args: &Args) -> Result<()> {
    let input = args.file.as_deref().map(Input::read).transpose()?;
    let mut examination = Examination::default();
    // Someone who asks about a finished program may have no use for a compiler.
    examination.toolchain(if input.is_some() {
        Verdict::Note
    } else {
        Verdict::Problem
    });
    let devices = examination.runtimes();
    examination.gpus(&devices);
    if let Some(input) = input {
        examination.section = "Objects";
        input.each_bundle(|found| examination.objects(&found, &devices, &args.target))?;
    }

    let problems = examination
        .findings
        .iter()
        .filter(|finding| finding.verdict == Verdict::Problem)
        .count();
    if args.json {
        output::print_json(
            &serde_json::json!({ "ok": problems == 0, "findings": examination.findings }),
        )?;
    } else {
        output::print(&examination.text())?;
    }
    ensure!(
        problems == 0,
        "found {problems} problem{}",
        if problems == 1 { "" } else { "s" }
    );
    Ok(())
}

impl Examination {
    fn note(&mut self, subject: impl Display, verdict: Verdict, detail: impl Display) {
        let (subject, detail) = (subject.to_string(), detail.to_string());
        self.findings.push(Finding {
            section: self.section,
            subject,
            verdict,
            detail,
        });
    }

    /// Notes a result, with `otherwise` as the verdict on an error.
    fn check(
        &mut self,
        subject: impl Display,
        result: Result<impl Display, impl Display>,
        otherwise: Verdict,
    ) -> bool {
        match &result {
            Ok(detail) => self.note(subject, Verdict::Ok, detail),
            Err(cause) => self.note(subject, otherwise, format_args!("{cause:#}")),
        }
        result.is_ok()
    }

    fn toolchain(&mut self, missing: Verdict) {
        self.section = "Toolchain";
        let found = Toolchain::find();
        self.check("compiler", found.as_ref(), missing);
        let Ok(toolchain) = found else { return };
        let shown = |path: PathBuf| path.display().to_string();
        let has_libraries = self.check(
            "device libraries",
            toolchain
                .device_libraries()
                .map(|found| found.dir().display()),
            missing,
        );
        let has_linker = self.check("linker", toolchain.linker().map(shown), missing);
        self.check(
            "disassembler",
            toolchain.tool("llvm-objdump").map(shown),
            Verdict::Note,
        );
        if !(has_libraries && has_linker) {
            return;
        }
        let defaults = DEFAULT_TARGETS
            .iter()
            .filter_map(|name| Processor::from_name(name));
        let (known, lacking): (Vec<_>, Vec<_>) =
            defaults.partition(|&processor| setup::compiles_for(&toolchain, processor));
        self.trials.push(OPENCL);
        match toolchain.hip_headers() {
            Ok(headers) if headers.are_complete() => self.note("HIP headers", Verdict::Ok, headers),
            Ok(headers) => self.note(
                "HIP headers",
                Verdict::Note,
                format_args!("{headers} lacks bfloat16 or 8-bit floats; run `cargo amdgpu setup`"),
            ),
            Err(cause) => self.note("HIP headers", missing, cause),
        }
        self.trials.extend(toolchain.hip_headers().map(|_| HIP));
        if let Some(&newest) = known.last() {
            for trial in std::mem::take(&mut self.trials) {
                let built = build_trial(trial, newest.into(), CodeObjectVersion::V4);
                let built = built.map(|_| format!("{} compiles and links for {newest}", trial.0));
                if self.check("trial build", built, missing) {
                    self.trials.push(trial);
                }
            }
        }
        if !lacking.is_empty() {
            self.note(
                "targets",
                Verdict::Note,
                format_args!(
                    "it cannot build for {}; those need a newer clang or newer libraries",
                    list(lacking)
                ),
            );
        }
    }

    fn runtimes(&mut self) -> Vec<Properties> {
        self.section = "Runtimes";
        let mut devices = Vec::new();
        for backend in [Backend::Hip, Backend::Hsa] {
            let shown = backend.devices();
            let libraries = shown
                .as_ref()
                .map(|shown| shown.first().map_or("", |device| &device.runtime));
            self.check(backend, libraries, Verdict::Note);
            devices.extend(shown.unwrap_or_default());
        }
        devices
    }

    fn gpus(&mut self, devices: &[Properties]) {
        self.section = "GPUs";
        if let Some(version) = std::env::var_os("HSA_OVERRIDE_GFX_VERSION") {
            self.note(
                "HSA_OVERRIDE_GFX_VERSION",
                Verdict::Note,
                format_args!("is {}, and changes the targets shown", version.display()),
            );
        }
        if devices.is_empty()
            && let Some(cure) = amdgpu_launch::__cli::unusable_gpu()
        {
            self.note("no runtime shows one", Verdict::Problem, cure);
        } else if devices.is_empty() {
            self.note(
                "none",
                Verdict::Note,
                "programs with the `sim` feature of amdgpu-launch run on the simulator",
            );
        }
        for device in devices {
            match device.target.parse::<TargetId>() {
                Ok(target) if !self.trials.is_empty() => {
                    let mut trials = self.trials.iter();
                    let ran = trials.try_for_each(|&trial| {
                        run_trial(trial, device, target, CodeObjectVersion::V4)
                    });
                    let names = list(self.trials.iter().map(|trial| trial.0));
                    self.check(
                        device,
                        ran.map(|()| format!("{names} gave the right result")),
                        Verdict::Problem,
                    );
                }
                Ok(_) => self.note(device, Verdict::Note, "not tried, for want of a toolchain"),
                Err(cause) => self.note(device, Verdict::Note, cause),
            }
        }
    }

    fn objects(
        &mut self,
        Found { number, bundle, .. }: &Found,
        devices: &[Properties],
        asked: &[TargetId],
    ) -> Result<()> {
        self.note(
            format_args!("bundle {number}"),
            Verdict::Ok,
            list(bundle.targets()),
        );
        let present = devices
            .iter()
            .filter_map(|device| Some((device.target_id().ok()?, Some(device))));
        for (gpu, device) in present.chain(asked.iter().map(|&gpu| (gpu, None))) {
            let answer = || {
                let target = amdgpu_launch::__cli::object_for(bundle, gpu)?;
                let version =
                    CodeObject::parse(bundle.object(&target).unwrap_or_default())?.version();
                // Loading the user's own object would run its init kernels.
                if let Some(device) =
                    device.filter(|_| version > CodeObjectVersion::V4 && !self.trials.is_empty())
                {
                    run_trial(OPENCL, device, target, version).with_context(|| {
                        format!(
                            "it would get the {target} object, but a trial kernel like that fails"
                        )
                    })?;
                }
                anyhow::Ok(format!(
                    "gets the {target} object, which is code object {version}"
                ))
            };
            let answer = answer();
            self.check(
                device.map_or(gpu.to_string(), Properties::to_string),
                answer,
                Verdict::Problem,
            );
        }
        Ok(())
    }

    fn text(&self) -> String {
        let mut text = String::new();
        for section in self.findings.chunk_by(|a, b| a.section == b.section) {
            text += &format!("{HEADING}{}{HEADING:#}\n", section[0].section);
            for Finding {
                subject,
                verdict,
                detail,
                ..
            } in section
            {
                let (style, word) = match verdict {
                    Verdict::Ok => (GOOD, "ok"),
                    Verdict::Note => (DOUBTFUL, "note"),
                    Verdict::Problem => (BAD, "problem"),
                };
                text += &format!(
                    "  {style}{word:7}{style:#} {subject}: {}\n",
                    detail.replace('\n', "\n          ")
                );
            }
        }
        text
    }
}

fn build_trial(
    (name, text): Trial,
    target: TargetId,
    version: CodeObjectVersion,
) -> Result<Vec<u8>> {
    let mut build = Build::new();
    build
        .source(Source::string(name, text))
        .targets([target.to_string()])
        .code_object_version(version);
    build::compile(build.no_cache())
}

fn run_trial(
    trial: Trial,
    device: &Properties,
    target: TargetId,
    version: CodeObjectVersion,
) -> Result<()> {
    let bundle = build_trial(trial, target, version)?;
    let gpu = device.backend.open(device.index)?;
    let mut out = [0u32; 3];
    let kernel = gpu.load(&bundle)?.kernel("trial")?;
    // SAFETY: work-item i writes out[i] only.
    unsafe { kernel.launch(gpu.grid(out.len()), &mut [Arg::slice_mut(&mut out)])? };
    ensure!(
        out == [1, 2, 3],
        "{} wrote {out:?} in place of [1, 2, 3]",
        trial.0
    );
    Ok(())
}
