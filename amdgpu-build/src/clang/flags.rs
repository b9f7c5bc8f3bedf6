//! From options to clang's arguments.

use std::collections::BTreeSet;
use std::path::Path;

use amdgpu_object::{CodeObjectVersion, TRIPLE, TargetId};

use super::session::Session;
use super::words;
use crate::config::{Denormals, Language, OpenClVersion, Values, WaveSize};
use crate::error::{Error, Result, bail, error};
use crate::sys::files::utf8;
use crate::toolchain::Controls;

pub(crate) const VERSION_FLAG: &str = "-mcode-object-version=";
pub(crate) const OPENCL_1_2: &str = "-cl-std=CL1.2";
pub(crate) const OPENCL_2_0: &str = "-cl-std=CL2.0";
const FLUSH: &str = "-fdenormal-fp-math-f32=preserve-sign";
const PRESERVE: &str = "-fdenormal-fp-math-f32=ieee";

/// Makes clang run no pass over the IR before it prints it or generates its code.
pub(crate) const NO_PASSES: [&str; 2] = ["-Xclang", "-disable-llvm-passes"];

pub(crate) fn strings(args: &[&str]) -> Vec<String> {
    args.iter().copied().map(String::from).collect()
}

/// The options of one source for one target.
#[derive(Clone, Debug)]
pub(crate) struct Flags {
    pub language: Language,
    pub target: TargetId,
    pub values: Values,
    include_dirs: Vec<String>,
    /// The typed options as flags, then the user's own, so that the latter win.
    pub chosen: Vec<String>,
    /// The response files whose contents are among those.
    pub response_files: BTreeSet<String>,
    /// Whether the user gave `-save-temps`, which clang itself is not to see.
    pub saves_temps: bool,
}

impl Flags {
    pub fn new(
        session: &Session,
        language: Language,
        target: TargetId,
        values: Values,
    ) -> Result<Self> {
        let mut chosen = typed_flags(language, &target, &values)?;
        let mut response_files = BTreeSet::new();
        let raw = raw_flags(session, &values)?;
        let mut saves_temps = false;
        for flag in words::expand(raw, &mut response_files)? {
            if !is_save_temps(&flag) {
                chosen.push(flag);
                continue;
            }
            saves_temps = true;
            chosen.pop_if(|before| before.starts_with("-X") && !before.contains('='));
        }
        check_version(session, &target, &chosen)?;
        let include_dirs = values.include_dirs.iter().map(|dir| session.argument(dir));
        Ok(Self {
            include_dirs: include_dirs.collect::<Result<_>>()?,
            language,
            target,
            values,
            chosen,
            response_files,
            saves_temps,
        })
    }

    /// The arguments that select the target.
    pub fn machine(&self) -> Vec<String> {
        match self.language {
            Language::Hip | Language::Cuda => vec![
                "--cuda-device-only".into(),
                format!("--offload-arch={}", self.target),
            ],
            _ => machine(&self.target),
        }
    }

    /// The arguments, apart from the [machine](Self::machine)'s, that compile a source in
    /// `language`. The user's flags come after `own`, and can undo them.
    pub fn front_end(&self, session: &Session, language: Language, own: &[String]) -> Vec<String> {
        let mut args = common();
        args.extend(strings(match language {
            // Vendors' OpenCL compilers accept incompatible pointers, and clang 22 no longer does.
            Language::OpenCl => &[
                "-xcl",
                "-cl-kernel-arg-info",
                "-Wno-error=incompatible-pointer-types",
            ],
            Language::OpenClCpp => &["-xclcpp", "-cl-kernel-arg-info"],
            // Other objects may call a HIP file's functions, and the host may read its variables.
            Language::Hip | Language::Cuda => &[
                "-xhip",
                "-std=c++17",
                "-mllvm",
                "-amdgpu-internalize-symbols=0",
            ],
            _ => &IR,
        }));
        if language.is_hip() {
            args.extend(session.headers.flags(&session.toolchain, language));
        }
        args.push(format!("-fmacro-prefix-map={}=.", session.out_dir));
        args.extend(self.include_flags());
        args.extend_from_slice(own);
        args.extend_from_slice(&self.chosen);
        args
    }

    /// The folders of `include`, as arguments.
    pub fn include_flags(&self) -> impl Iterator<Item = String> {
        self.include_dirs.iter().map(|dir| format!("-I{dir}"))
    }

    /// The macros of `define`, as arguments.
    pub fn defines(&self) -> Vec<String> {
        let flag = |(name, value): &(String, Option<String>)| match value {
            Some(value) => format!("-D{name}={value}"),
            None => format!("-D{name}"),
        };
        self.values.defines.iter().map(flag).collect()
    }

    /// The arguments for the assembler, which takes its includes and defines separately.
    pub fn assembler(&self) -> Vec<String> {
        let mut args = machine(&self.target);
        args.push("-nogpulib".into());
        args.extend_from_slice(&self.chosen);
        args
    }
}

/// Clang keeps the names of values in an input of IR, whatever it is told. Libraries that it read
/// while discarding names would then get two values of one name, which it cannot read back.
const IR: [&str; 3] = ["-xir", "-Wno-override-module", "-fno-discard-value-names"];

fn machine(target: &TargetId) -> Vec<String> {
    vec!["-target".into(), TRIPLE.into(), format!("-mcpu={target}")]
}

fn common() -> Vec<String> {
    // Runtimes cannot look up hidden variables, and hidden is clang's default.
    strings(&[
        "-nogpulib",
        "-Qunused-arguments",
        "-fvisibility=protected",
        "-Xclang",
        "-fapply-global-visibility-to-externs",
    ])
}

/// The arguments that compile IR which was made with the flags `chosen`.
pub(crate) fn back_end(target: &TargetId, chosen: &[String], controls: Controls) -> Vec<String> {
    let mut args = [machine(target), common()].concat();
    let mut chosen = chosen.iter().peekable();
    while let Some(flag) = chosen.next() {
        // The front end has linked the modules that flags name, and twice would be an error.
        if flag == "-Xclang" && chosen.next_if(|next| next.starts_with("-mlink-")).is_some() {
            chosen.nth(1);
        } else {
            args.push(flag.clone());
        }
    }
    args.extend(strings(&IR));
    args.extend(denormal_flags(controls));
    args
}

/// The arguments that compile an empty OpenCL file, into which modules can be linked. The device
/// libraries' functions take their attributes from these.
pub(crate) fn empty_module(target: &TargetId, controls: Controls) -> Vec<String> {
    let mut args = [machine(target), common(), denormal_flags(controls)].concat();
    args.extend(strings(&["-xcl", "-cl-std=CL2.0", "-cl-no-stdinc", "-O3"]));
    args.extend(strings(&NO_PASSES));
    args.push(format!("{VERSION_FLAG}{}", controls.version.number()));
    let is_widened = controls.wave64 && target.processor().default_wave_size() == 32;
    for (is_on, flag) in [
        (is_widened, "-mwavefrontsize64"),
        (controls.unsafe_math, "-cl-unsafe-math-optimizations"),
        (controls.finite_only, "-cl-finite-math-only"),
        (
            controls.exact_sqrt,
            "-cl-fp32-correctly-rounded-divide-sqrt",
        ),
    ] {
        if is_on {
            args.push(flag.into());
        }
    }
    args
}

fn denormal_flags(controls: Controls) -> Vec<String> {
    match controls.flush_denormals {
        true => strings(&["-Xclang", FLUSH]),
        false => strings(&["-Xclang", PRESERVE]),
    }
}

fn typed_flags(language: Language, target: &TargetId, values: &Values) -> Result<Vec<String>> {
    let processor = target.processor();
    let version = match values.code_object_version {
        Some(version) => version,
        None if processor.is_generic() => CodeObjectVersion::V6,
        None => CodeObjectVersion::V4,
    };
    let level = values.opt_level.unwrap_or(3);
    if level > 3 {
        bail!(Config, "opt_level is {level}; give 0, 1, 2 or 3");
    }
    let mut flags = vec![
        format!("{VERSION_FLAG}{}", version.number()),
        format!("-O{level}"),
    ];
    match values.max_workgroup_size {
        Some(size @ (0 | 1025..)) => {
            bail!(
                Config,
                "max_workgroup_size is {size}; give a size from 1 to 1024"
            )
        }
        Some(size) if language.is_hip() => {
            flags.push(format!("--gpu-max-threads-per-block={size}"));
        }
        _ => {}
    }
    if values.debug == Some(true) {
        flags.push("-g".into());
    }
    match (values.wave_size, processor.default_wave_size()) {
        (Some(WaveSize::Wave64), 32) => flags.push("-mwavefrontsize64".into()),
        (Some(WaveSize::Wave32), 64) => bail!(
            Config,
            "{target} has only waves of 64; ask for 32 on later GPUs alone, with \
             `.for_targets([\"gfx10\", \"gfx11\", \"gfx12\"], |o| o.wave_size(WaveSize::Wave32))`"
        ),
        _ => {}
    }
    if language.is_compiled() {
        match (values.fast_math, language) {
            (Some(true), Language::Hip | Language::Cuda) => flags.push("-ffast-math".into()),
            (Some(true), _) => flags.push("-cl-fast-relaxed-math".into()),
            _ => {}
        }
        match values.denormals {
            Some(Denormals::Flush) => flags.extend(strings(&["-Xclang", FLUSH])),
            Some(Denormals::Preserve) => flags.extend(strings(&["-Xclang", PRESERVE])),
            None => {}
        }
    }
    if language == Language::OpenCl {
        flags.push(String::from(match values.opencl_version {
            Some(OpenClVersion::V1_2) => OPENCL_1_2,
            Some(OpenClVersion::V2_0) | None => OPENCL_2_0,
            Some(OpenClVersion::V3_0) => "-cl-std=CL3.0",
        }));
    }
    for plugin in &values.pass_plugins {
        let plugin = std::path::absolute(plugin).map_err(Error::io("find", plugin))?;
        flags.push(format!("-fpass-plugin={}", utf8(&plugin)?));
    }
    Ok(flags)
}

/// The flags of the build script, and then those of the environment.
fn raw_flags(session: &Session, values: &Values) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    for flag in &values.flags {
        let flag = utf8(Path::new(flag))?;
        // Clang would take `-DA -DB`, a pasted `clBuildProgram` string, for one macro.
        if flag.starts_with('-') && flag.contains(" -") {
            bail!(
                Config,
                "the flag {flag:?} looks like several; pass them as \
                 `.flags({flag:?}.split_whitespace())`, or use `define` or `include` for one value \
                 with a space in it"
            );
        }
        flags.push(flag.to_owned());
    }
    for flag in &session.environment_flags {
        flags.push(utf8(Path::new(flag))?.to_owned());
    }
    Ok(flags)
}

/// Whether a flag is one of clang's spellings of `-save-temps`, or of AMD's OpenCL compiler's.
fn is_save_temps(flag: &str) -> bool {
    let name = flag.split('=').next().unwrap_or(flag);
    matches!(name, "-save-temps" | "--save-temps" | "-save-temps-all")
}

/// Refuses a code object version with a better message than clang's own.
fn check_version(session: &Session, target: &TargetId, flags: &[String]) -> Result<()> {
    let mut numbers = flags
        .iter()
        .filter_map(|flag| flag.strip_prefix(VERSION_FLAG));
    let number = numbers.next_back().unwrap_or_default();
    let version = number.parse().ok().and_then(CodeObjectVersion::from_number);
    let version = version.ok_or_else(|| unsupported_version(number))?;
    if target.processor().is_generic() && version < CodeObjectVersion::V6 {
        bail!(
            Config,
            "the generic target {target} needs code object v6, and {version} was asked for; leave \
             the version unset, which gives v6 to generic targets alone, or name the GPUs"
        );
    }
    session.toolchain.check_version(version)
}

pub(super) fn unsupported_version(number: &str) -> Error {
    error!(
        Config,
        "{VERSION_FLAG}{number} is not supported; give 4, 5 or 6, or drop the flag. \
         Assembly for v2 builds as it is"
    )
}
