//! From options to clang's arguments.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use amdgpu_object::{CodeObjectVersion, Family, TRIPLE, TargetId};

use crate::error::{bail, error};
use crate::files::utf8;
use crate::options::Values;
use crate::session::Session;
use crate::source::Language;
use crate::toolchain::Controls;
use crate::{Denormals, OpenClVersion, Result, WaveSize};

const VERSION_FLAG: &str = "-mcode-object-version=";
const FLUSH: &str = "-fdenormal-fp-math-f32=preserve-sign";
const PRESERVE: &str = "-fdenormal-fp-math-f32=ieee";

/// Makes clang emit the IR as its front end made it.
pub(crate) const UNOPTIMISED: [&str; 2] = ["-Xclang", "-disable-llvm-passes"];

pub(crate) fn strings<'a>(args: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    args.into_iter().map(str::to_owned).collect()
}

/// The arguments that link `files` as device libraries.
pub(crate) fn link_libraries(files: &[PathBuf]) -> Vec<String> {
    link_with("-mlink-builtin-bitcode", files)
}

/// The arguments that link `files` as they are.
pub(crate) fn link_modules(files: &[PathBuf]) -> Vec<String> {
    link_with("-mlink-bitcode-file", files)
}

fn link_with(option: &str, files: &[PathBuf]) -> Vec<String> {
    files
        .iter()
        .flat_map(|file| strings(["-Xclang", option, "-Xclang", &file.to_string_lossy()]))
        .collect()
}

/// How one source is built for one target.
#[derive(Clone, Debug)]
pub(crate) struct Flags {
    pub language: Language,
    pub target: TargetId,
    pub values: Values,
    pub controls: Controls,
    pub include_dirs: Vec<String>,
    /// The typed options as flags, then the user's own, so that the latter win.
    chosen: Vec<String>,
}

impl Flags {
    pub fn new(
        session: &Session,
        language: Language,
        target: TargetId,
        values: Values,
    ) -> Result<Self> {
        let processor = target.processor();
        if values.wave_size == Some(WaveSize::Wave32) && processor.default_wave_size() == 64 {
            bail!(
                Config,
                "{target} has only waves of 64; ask for 32 on later GPUs alone, with `.for_targets([\"gfx10\", \"gfx11\", \"gfx12\"], |o| o.wave_size(WaveSize::Wave32))`"
            );
        }
        let mut chosen = typed_flags(language, &target, &values)?;
        for plugin in &values.pass_plugins {
            chosen.push(format!(
                "-fpass-plugin={}",
                utf8(&std::path::absolute(plugin).unwrap_or_default())?
            ));
        }
        let text = |flag: &OsString| utf8(Path::new(flag)).map(str::to_owned);
        // Clang would take `-DA -DB`, a pasted `clBuildProgram` string, for one macro.
        let is_several = |flag: &OsString| {
            flag.to_str()
                .is_some_and(|flag| flag.starts_with('-') && flag.contains(" -"))
        };
        if let Some(flag) = values.flags.iter().find(|flag| is_several(flag)) {
            bail!(
                Config,
                "the flag {flag:?} looks like several; pass them as `.flags({flag:?}.split_whitespace())`, or use `define` or `include` for one value with a space in it"
            );
        }
        for flag in values.flags.iter().chain(&session.environment_flags) {
            chosen.push(text(flag)?);
        }
        let controls = controls(language, &target, &chosen)?;
        if processor.is_generic() && controls.version < CodeObjectVersion::V6 {
            bail!(
                Config,
                "the generic target {target} needs code object v6, and {} was asked for; leave the version unset, which gives v6 to generic targets alone, or name the GPUs",
                controls.version
            );
        }
        let include_dirs = values
            .include_dirs
            .iter()
            .map(|dir| session.argument(dir))
            .collect::<Result<_>>()?;
        Ok(Self {
            language,
            target,
            values,
            controls,
            include_dirs,
            chosen,
        })
    }

    pub fn has(&self, flag: &str) -> bool {
        self.chosen.iter().any(|chosen| chosen == flag)
    }

    pub fn debug(&self) -> bool {
        let mut levels = self.chosen.iter().filter(|flag| flag.starts_with("-g"));
        levels.next_back().is_some_and(|flag| flag != "-g0")
    }

    /// Every folder that the options add to the search for headers.
    pub fn search_dirs(&self) -> impl Iterator<Item = &str> {
        let from_flags = self.chosen.iter().enumerate().filter_map(|(index, flag)| {
            let options = [
                "-I",
                "-isystem",
                "-iquote",
                "-idirafter",
                "--include-directory=",
            ];
            match options
                .iter()
                .find_map(|option| flag.strip_prefix(option))?
            {
                "" => self.chosen.get(index + 1).map(String::as_str),
                dir => Some(dir),
            }
        });
        self.include_dirs
            .iter()
            .map(String::as_str)
            .chain(from_flags)
    }

    /// The files that flags name, such as plug-ins and response files.
    pub fn named_files(&self) -> impl Iterator<Item = &str> {
        let values = self
            .chosen
            .iter()
            .filter_map(|flag| match flag.strip_prefix('-') {
                Some(option) => option.split_once('=').map(|(_, value)| value),
                None => Some(flag.trim_start_matches('@')),
            });
        values.filter(|value| value.contains('.') && Path::new(value).is_file())
    }

    /// The macros and flags as one text, to search as a source is searched.
    pub fn preprocessor_text(&self) -> String {
        let values = self
            .values
            .defines
            .iter()
            .filter_map(|(_, value)| value.as_ref());
        values
            .chain(&self.chosen)
            .fold(String::new(), |text, word| text + word + " ")
    }

    /// The arguments that select the target.
    pub fn machine(&self) -> Vec<String> {
        match self.language {
            Language::Hip => vec![
                "--cuda-device-only".into(),
                format!("--offload-arch={}", self.target),
            ],
            _ => machine(&self.target),
        }
    }

    /// The arguments, apart from the [machine](Self::machine)'s, that compile the source.
    pub fn front_end(&self, session: &Session) -> Vec<String> {
        let mut args = common();
        args.extend(strings(match self.language {
            Language::OpenCl => ["-x", "cl", "-cl-kernel-arg-info"].iter().copied(),
            Language::OpenClCpp => ["-x", "clcpp", "-cl-kernel-arg-info"].iter().copied(),
            Language::Hip => ["-x", "hip", "-std=c++17"].iter().copied(),
            _ => ["-x", "ir", "-Wno-override-module"].iter().copied(),
        }));
        if self.language == Language::Hip {
            args.extend(session.toolchain.hip_header_flags());
            // Clang 22 dropped this macro, which HIP's headers used before ROCm 7.
            if session.toolchain.version() >= 22 {
                args.push(format!(
                    "-D__AMDGCN_WAVEFRONT_SIZE={}",
                    if self.controls.wave64 { 64 } else { 32 }
                ));
            }
        }
        // Vendors' OpenCL compilers accept these, and clang 22 no longer does.
        if self.language == Language::OpenCl {
            args.push("-Wno-error=incompatible-pointer-types".into());
        }
        args.push(format!("-fmacro-prefix-map={}=.", session.out_dir));
        args.extend(self.include_dirs.iter().map(|dir| format!("-I{dir}")));
        args.extend(self.values.defines.iter().map(|(name, value)| match value {
            Some(value) => format!("-D{name}={value}"),
            None => format!("-D{name}"),
        }));
        args.extend_from_slice(&self.chosen);
        args
    }

    /// The arguments for the assembler, which takes its includes and defines separately.
    pub fn assembler(&self) -> Vec<String> {
        [
            machine(&self.target),
            strings(["-nogpulib"]),
            self.chosen.clone(),
        ]
        .concat()
    }

    /// The arguments that optimise linked IR and generate its code. Clang 15 links nothing into an
    /// IR input, so the input is an empty OpenCL file, and the modules are linked into that.
    pub fn back_end(&self, controls: Controls) -> Vec<String> {
        let mut args = [
            machine(&self.target),
            common(),
            strings(["-x", "cl", "-cl-std=CL2.0", "-"]),
        ]
        .concat();
        let mut chosen = self.chosen.iter();
        while let Some(flag) = chosen.next() {
            let is_math = flag.contains("-math") || flag.contains("denormal");
            match flag.as_str() {
                "-mllvm" => args.extend([flag].into_iter().chain(chosen.next()).cloned()),
                "-Xclang" => drop(chosen.next()),
                _ if !is_math
                    && ["-m", "-f", "-O", "-g", "-R", "-W", "-w"]
                        .iter()
                        .any(|kind| flag.starts_with(kind)) =>
                {
                    args.push(flag.clone());
                }
                _ => {}
            }
        }
        // The libraries' functions take their attributes from these.
        let math = [
            (controls.unsafe_math, "-cl-unsafe-math-optimizations"),
            (controls.finite_only, "-cl-finite-math-only"),
            (
                controls.exact_sqrt,
                "-cl-fp32-correctly-rounded-divide-sqrt",
            ),
        ];
        args.extend(
            math.iter()
                .filter(|(on, _)| *on)
                .map(|(_, flag)| (*flag).to_owned()),
        );
        args.extend(strings([
            "-Xclang",
            if controls.flush_denormals {
                FLUSH
            } else {
                PRESERVE
            },
        ]));
        args
    }

    /// Builds for the code object version that an IR file was made for.
    pub fn adopt_version(&mut self, version: CodeObjectVersion) {
        self.controls.version = version;
        self.chosen
            .push(format!("{VERSION_FLAG}{}", version.number()));
    }

    /// Declares the built-ins that only the full OpenCL header has.
    pub fn include_full_header(&mut self) {
        self.chosen.extend(strings(["-include", "opencl-c.h"]));
    }
}

fn machine(target: &TargetId) -> Vec<String> {
    vec!["-target".into(), TRIPLE.into(), format!("-mcpu={target}")]
}

fn common() -> Vec<String> {
    // Runtimes cannot look up hidden variables, and hidden is clang's default.
    let visibility = [
        "-fvisibility=protected",
        "-Xclang",
        "-fapply-global-visibility-to-externs",
    ];
    strings(
        ["-nogpulib", "-Qunused-arguments"]
            .into_iter()
            .chain(visibility),
    )
}

fn typed_flags(language: Language, target: &TargetId, values: &Values) -> Result<Vec<String>> {
    let default_version = if target.processor().is_generic() {
        CodeObjectVersion::V6
    } else {
        CodeObjectVersion::V4
    };
    let version = values.code_object_version.unwrap_or(default_version);
    let level = values.opt_level.unwrap_or(3);
    if level > 3 {
        bail!(Config, "opt_level is {level}; give 0, 1, 2 or 3");
    }
    let mut flags = vec![
        format!("{VERSION_FLAG}{}", version.number()),
        format!("-O{level}"),
    ];
    match values.max_workgroup_size {
        Some(size @ (0 | 1025..)) => bail!(
            Config,
            "max_workgroup_size is {size}; give a size from 1 to 1024"
        ),
        Some(size) if language == Language::Hip => {
            flags.push(format!("--gpu-max-threads-per-block={size}"))
        }
        _ => {}
    }
    let mut add = |wanted: bool, more: &[&str]| {
        flags.extend(strings(more.iter().copied().filter(|_| wanted)))
    };
    add(values.debug == Some(true), &["-g"]);
    add(
        values.wave_size == Some(WaveSize::Wave64) && target.processor().default_wave_size() == 32,
        &["-mwavefrontsize64"],
    );
    if language.is_compiled() {
        add(
            values.fast_math == Some(true),
            &[if language == Language::Hip {
                "-ffast-math"
            } else {
                "-cl-fast-relaxed-math"
            }],
        );
        add(
            values.denormals == Some(Denormals::Flush),
            &["-Xclang", FLUSH],
        );
        add(
            values.denormals == Some(Denormals::Preserve),
            &["-Xclang", PRESERVE],
        );
    }
    if language == Language::OpenCl {
        add(
            true,
            &[match values.opencl_version {
                Some(OpenClVersion::V1_2) => "-cl-std=CL1.2",
                Some(OpenClVersion::V2_0) | None => "-cl-std=CL2.0",
                Some(OpenClVersion::V3_0) => "-cl-std=CL3.0",
            }],
        );
        // With no inlining, a C99 `inline` function would have no definition.
        add(level == 0, &["-fgnu89-inline"]);
    }
    Ok(flags)
}

/// The library settings that clang's driver derives from these flags.
fn controls(language: Language, target: &TargetId, flags: &[String]) -> Result<Controls> {
    let last = |on: &[&str], off: &[&str]| {
        let setting = |flag: &String| {
            (on.contains(&&**flag) || off.contains(&&**flag)).then(|| on.contains(&&**flag))
        };
        flags.iter().rev().find_map(setting)
    };
    let hip = language == Language::Hip;
    let fast = |opencl: &str, host: &str| match hip {
        true => last(&["-ffast-math", host], &["-fno-fast-math"]).unwrap_or(false),
        false => last(&["-cl-fast-relaxed-math", opencl], &[]).is_some(),
    };
    let number = flags
        .iter()
        .rev()
        .find_map(|flag| flag.strip_prefix(VERSION_FLAG))
        .unwrap_or_default();
    let version = number.parse().ok().and_then(CodeObjectVersion::from_number);
    let processor = target.processor();
    let flush = last(
        &[
            FLUSH,
            "-cl-denorms-are-zero",
            "-fgpu-flush-denormals-to-zero",
        ],
        &[PRESERVE, "-fno-gpu-flush-denormals-to-zero"],
    );
    let exact_sqrt = last(
        &[
            "-cl-fp32-correctly-rounded-divide-sqrt",
            "-fhip-fp32-correctly-rounded-divide-sqrt",
        ],
        &["-fno-hip-fp32-correctly-rounded-divide-sqrt"],
    );
    Ok(Controls {
        // Denormals are slow on gfx8, but for gfx801.
        flush_denormals: flush.unwrap_or(processor.family() == Family::Gfx8 && processor.name() != "gfx801"),
        unsafe_math: fast("-cl-unsafe-math-optimizations", "-funsafe-math-optimizations"),
        finite_only: fast("-cl-finite-math-only", "-ffinite-math-only"),
        exact_sqrt: exact_sqrt.unwrap_or(hip),
        wave64: processor.default_wave_size() == 64 || last(&["-mwavefrontsize64"], &["-mno-wavefrontsize64"]) == Some(true),
        version: version.ok_or_else(|| error!(Config, "{VERSION_FLAG}{number} is not supported; give 4, 5 or 6, or drop the flag. Assembly for v2 builds as it is"))?,
    })
}
