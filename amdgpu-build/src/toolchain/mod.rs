//! Finding a compiler, a linker and device libraries that work together.

pub(crate) mod bitcode;
mod conventions;
mod hip;
mod libraries;
pub(crate) mod search;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use amdgpu_object::internal::machine::Root;
use amdgpu_object::{CodeObjectVersion, Processor, TRIPLE};

use crate::cache::{Digest, Key, Location, Store};
use crate::error::{Error, Result, bail, error};
use crate::sys::{env, files, process};
use conventions::Invocation;
pub use hip::HipHeaders;
pub(crate) use libraries::Controls;
pub use libraries::DeviceLibraries;
use search::INSTALL_HINT;

const OLDEST_CLANG: u32 = 15;

/// A clang with the device libraries that suit it.
///
/// ```no_run
/// let toolchain = amdgpu_build::Toolchain::find()?;
/// println!("clang {} at {}", toolchain.version(), toolchain.clang().display());
/// println!("libraries in {}", toolchain.device_libraries()?.dir().display());
/// # Ok::<(), amdgpu_build::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Toolchain {
    invocation: Invocation,
    /// Where the real compiler is, behind links and wrapper scripts.
    bin: PathBuf,
    version: String,
    processors: Vec<Processor>,
    libraries: Result<DeviceLibraries>,
    /// The variable that the search found it by, if that is not always watched.
    pub(crate) found_by: Option<&'static str>,
    pub(crate) identity: Digest,
    hip_headers: OnceLock<Result<HipHeaders>>,
    hip_header_flags: OnceLock<Vec<String>>,
}

impl Toolchain {
    /// The toolchain that a build would use: the one that the environment names, or else the
    /// first installed clang that has device libraries which it can read.
    ///
    /// Assembly needs no libraries, so a clang without any is an error only when
    /// [`device_libraries`](Self::device_libraries) is called.
    pub fn find() -> Result<Self> {
        Self::find_with(&Store::open(&Location::FromEnvironment)?)
    }

    /// This clang, given as a path or a name on `PATH`, with the libraries in this folder, or
    /// else with the first suitable ones found.
    pub fn new(clang: impl AsRef<Path>, device_libraries: Option<&Path>) -> Result<Self> {
        let cache = Store::open(&Location::FromEnvironment)?;
        Self::probe(clang.as_ref().to_owned().into(), device_libraries, &cache)
    }

    pub(crate) fn find_with(cache: &Store) -> Result<Self> {
        let libraries = env::path("AMDGPU_DEVICE_LIBS");
        let probe = |invocation| Self::probe(invocation, libraries.as_deref(), cache);
        let named = |variable: &str, invocation| {
            probe(invocation).map_err(|cause| {
                error!(
                    Toolchain,
                    "{cause}. {variable} chose it; correct or unset that"
                )
            })
        };
        if let Some(clang) = env::path("AMDGPU_CLANG") {
            return named("AMDGPU_CLANG", clang.into());
        }
        if let Some(invocation) = conventions::compiler()? {
            return named(env::CC[1], invocation);
        }

        let mut tried = String::new();
        let mut without_libraries = None;
        let mut seen = HashSet::new();
        for (path, found_by) in candidates() {
            let Ok(real) = fs::canonicalize(&path) else {
                tried += &format!("\n  {}: not there", path.display());
                continue;
            };
            if !seen.insert(real) {
                continue;
            }
            match probe(path.into()).map(|toolchain| Self {
                found_by,
                ..toolchain
            }) {
                Ok(toolchain) if toolchain.libraries.is_ok() => return Ok(toolchain),
                Ok(toolchain) => drop(without_libraries.get_or_insert(toolchain)),
                Err(cause) => tried += &format!("\n  {cause}"),
            }
        }
        match (without_libraries, env::path("ROCM_PATH")) {
            (Some(toolchain), _) => Ok(toolchain),
            (None, Some(root)) => bail!(
                Toolchain,
                "ROCM_PATH is {}, which has no usable clang; correct or unset it, or set \
                 AMDGPU_CLANG. Tried:{tried}",
                root.display()
            ),
            (None, None) => bail!(
                Toolchain,
                "no clang {OLDEST_CLANG} or later for AMD GPUs was found. {INSTALL_HINT}, or set \
                 AMDGPU_CLANG. Tried PATH, and:{tried}"
            ),
        }
    }

    fn probe(mut invocation: Invocation, libraries: Option<&Path>, cache: &Store) -> Result<Self> {
        if let Some(found) = invocation
            .compiler
            .to_str()
            .filter(|name| !name.contains(['/', '\\']))
            .and_then(search::on_path)
        {
            invocation.compiler = found;
        }
        let clang = invocation.compiler.display().to_string();
        let key = Key::new("probe")
            .with(files::stamp(&invocation.compiler))
            .with(format!("{:?}", invocation.args));
        // An entry names the real compiler, and holds while that is unchanged too.
        let real_stamp = |report: &str| -> String {
            let bin = installed_dir(report, &invocation.compiler);
            let parts = [search::program(&bin, "clang")]
                .into_iter()
                .chain(search::compiler_libraries(&bin));
            parts.map(|path| files::stamp(&path)).collect()
        };
        let cached = cache.get(&key.finish()).and_then(|entry| {
            let (stamp, report) = str::from_utf8(&entry).ok()?.split_once('\0')?;
            (stamp == real_stamp(report)).then(|| (stamp.to_owned(), report.to_owned()))
        });
        let (stamp, report) = match cached {
            Some(entry) => entry,
            None => {
                let mut command = process::command(&invocation.compiler);
                command.args(&invocation.args).args([
                    "-target",
                    TRIPLE,
                    "-nogpulib",
                    "--print-supported-cpus",
                ]);
                let finished = process::run(command)?;
                let (stamp, report) = (real_stamp(&finished.text()), finished.text());
                if finished.status.success() {
                    cache.put(&key.finish(), format!("{stamp}\0{report}").as_bytes());
                }
                (stamp, report)
            }
        };

        let Some(version) = report
            .split_once("clang version ")
            .and_then(|(_, rest)| rest.split_whitespace().next())
        else {
            bail!(
                Toolchain,
                "{clang} is not clang: it printed `{}`",
                report.lines().next().unwrap_or_default()
            );
        };
        let names: HashSet<_> = report.lines().map(str::trim).collect();
        let mut toolchain = Self {
            bin: installed_dir(&report, &invocation.compiler),
            version: version.to_owned(),
            processors: Processor::all()
                .filter(|processor| names.contains(processor.name()))
                .collect(),
            libraries: Err(error!(Toolchain, "")),
            found_by: None,
            hip_headers: OnceLock::new(),
            hip_header_flags: OnceLock::new(),
            identity: key
                .with(stamp)
                .with(&report)
                .with(process::source_date())
                .finish(),
            invocation,
        };
        if toolchain.version() < OLDEST_CLANG {
            bail!(
                Toolchain,
                "{clang} is clang {version}, and {OLDEST_CLANG} or later is needed"
            );
        }
        if toolchain.processors.is_empty() {
            let mut lines = report.lines();
            if let Some(refusal) = lines.find(|line| line.contains("error: unsupported option")) {
                bail!(
                    Toolchain,
                    "{clang} is given an option that is not for GPUs: `{refusal}`. If a wrapper \
                     adds it, as Nix's does, set AMDGPU_CLANG to the clang that it wraps"
                );
            }
            bail!(Toolchain, "{clang} was built without the AMDGPU target");
        }
        toolchain.libraries = toolchain.find_libraries(libraries);
        Ok(toolchain)
    }

    /// The installations in which to look for this compiler's companions.
    fn roots(&self) -> Vec<PathBuf> {
        env::path("ROCM_PATH").map_or_else(
            || {
                let others = search::roots().into_iter().map(|root| root.path);
                search::roots_of(&self.bin)
                    .into_iter()
                    .chain(others)
                    .chain(["/usr".into()])
                    .collect()
            },
            |root| vec![root],
        )
    }

    fn find_libraries(&self, named: Option<&Path>) -> Result<DeviceLibraries> {
        let roots = named.map_or_else(|| self.roots(), |dir| vec![dir.to_owned()]);
        let mut tried = String::new();
        for root in roots {
            if named.is_none() && !root.is_dir() {
                tried += &format!("\n  {}: not there", root.display());
                continue;
            }
            for dir in named
                .map(Path::to_owned)
                .into_iter()
                .chain(search::libraries_in(&root))
            {
                let Some(libraries) = DeviceLibraries::at(&dir) else {
                    tried += &format!("\n  {}: no ocml.bc", dir.display());
                    continue;
                };
                match libraries.llvm_version() {
                    Some(needed) if needed > self.version() => {
                        tried = format!(
                            "\n  {}: built by LLVM {needed}, so they need \
                             clang {needed} or later{tried}",
                            dir.display()
                        );
                    }
                    _ => return Ok(libraries),
                }
            }
        }
        let advice = match (named, env::var("ROCM_PATH")) {
            (Some(_), _) => {
                "Correct or unset AMDGPU_DEVICE_LIBS, or choose another clang with AMDGPU_CLANG"
                    .to_owned()
            }
            (None, Some(_)) => {
                "Correct or unset ROCM_PATH, or set AMDGPU_DEVICE_LIBS to the folder with ocml.bc"
                    .to_owned()
            }
            (None, None) => {
                format!("{INSTALL_HINT}, or set AMDGPU_DEVICE_LIBS to the folder with ocml.bc")
            }
        };
        bail!(
            Toolchain,
            "no ROCm device libraries were found that {self} can read. {advice}. Tried:{tried}"
        )
    }

    /// The compiler.
    pub fn clang(&self) -> &Path {
        &self.invocation.compiler
    }

    /// Clang's major version.
    pub fn version(&self) -> u32 {
        self.version
            .split('.')
            .next()
            .and_then(|major| major.parse().ok())
            .unwrap_or(0)
    }

    /// The processors that clang knows. Only assembly can be built for those that the
    /// [libraries](DeviceLibraries::supports) do not know too.
    pub fn processors(&self) -> &[Processor] {
        &self.processors
    }

    /// The device libraries, or an error that lists the places tried.
    pub fn device_libraries(&self) -> Result<&DeviceLibraries> {
        self.libraries.as_ref().map_err(Error::clone)
    }

    /// The headers for HIP and CUDA sources, or an error that lists the places tried.
    pub fn hip_headers(&self) -> Result<&HipHeaders> {
        let find = || HipHeaders::find(self.roots(), self.version());
        let found = self.hip_headers.get_or_init(find);
        found.as_ref().map_err(Error::clone)
    }

    /// Another of this LLVM's programs, such as `llvm-objdump`.
    pub fn tool(&self, name: &str) -> Result<PathBuf> {
        let versioned = format!("{name}-{}", self.version());
        let beside = [name, &versioned].map(|name| search::program(&self.bin, name));
        let found = beside
            .into_iter()
            .find(|path| path.is_file())
            .or_else(|| search::on_path(&versioned));
        found.ok_or_else(|| {
            error!(
                Toolchain,
                "{name} is not in {}, nor {versioned} on PATH; install the LLVM {} package that \
                 has it",
                self.bin.display(),
                self.version()
            )
        })
    }

    /// The linker: this LLVM's `ld.lld`, or else the one that comes with Rust.
    pub fn linker(&self) -> Result<PathBuf> {
        self.tool("ld.lld").or_else(|missing| {
            let mut rustc = process::command(env::var("RUSTC").unwrap_or_else(|| "rustc".into()));
            rustc.args(["--print", "target-libdir"]);
            let libdir = process::run(rustc).map_err(|_| missing.clone())?.text();
            let lld = search::program(&Path::new(libdir.trim()).with_file_name("bin"), "rust-lld");
            if lld.is_file() { Ok(lld) } else { Err(missing) }
        })
    }

    /// A command that runs clang, which the host's compiler settings do not reach.
    pub fn command(&self) -> Command {
        let Invocation {
            wrapper,
            compiler,
            args,
        } = &self.invocation;
        let mut command = process::command(wrapper.as_deref().unwrap_or(compiler.as_os_str()));
        command.args(wrapper.as_ref().map(|_| compiler)).args(args);
        if self.version() >= 16 {
            command.arg("--no-default-config");
        }
        command
    }

    /// Why this toolchain cannot build for `processor`, if it cannot.
    pub(crate) fn lacks(
        &self,
        processor: Processor,
        needs_libraries: bool,
    ) -> Result<Option<String>> {
        if !self.processors.contains(&processor) {
            return Ok(Some(self.to_string()));
        }
        let libraries = needs_libraries
            .then(|| self.device_libraries())
            .transpose()?;
        let lacking = libraries.filter(|libraries| !libraries.supports(processor));
        Ok(lacking
            .map(|libraries| format!("the device libraries in {}", libraries.dir().display())))
    }

    pub(crate) fn check_version(&self, version: CodeObjectVersion) -> Result<()> {
        if version == CodeObjectVersion::V6 && self.version() < 19 {
            bail!(
                Toolchain,
                "code object v6 needs clang 19 or later, and this is {self}; choose v4 or v5, or \
                 set AMDGPU_CLANG"
            );
        }
        Ok(())
    }

    /// The flags that `CFLAGS_amdgcn_amd_amdhsa` adds.
    pub(crate) fn environment_flags(&self) -> Result<Vec<OsString>> {
        conventions::flags(self.clang())
    }

    /// The flags that find HIP's and the C++ library's headers. Clang's own search for ROCm knows
    /// fewer layouts, and differs between versions.
    pub(crate) fn hip_header_flags(&self) -> &[String] {
        self.hip_header_flags.get_or_init(|| {
            let own_headers = [self.version().to_string(), self.version.clone()]
                .map(|version| self.prefix().join("lib/clang").join(version));
            let mut wrappers = own_headers
                .iter()
                .map(|dir| dir.join("include/cuda_wrappers"));
            let mut folders = Vec::from_iter(wrappers.find(|dir| dir.is_dir()));
            // The C library's headers must stay after the C++ library's.
            if let Ok(hip) = self.hip_headers()
                && hip.dir() != Path::new("/usr/include")
            {
                folders.push(hip.dir().to_owned());
            }
            let mut flags = vec!["-nogpuinc".to_owned()];
            flags.extend(
                folders
                    .iter()
                    .map(|dir| format!("-isystem{}", dir.display())),
            );
            flags.extend(hip::cpp_library_flags(self.prefix()).unwrap_or_default());
            flags
        })
    }

    /// Whether clang has somewhere to look for the C++ library's headers.
    pub(crate) fn has_cpp_library(&self) -> bool {
        hip::cpp_library_flags(self.prefix()).is_some()
    }

    fn prefix(&self) -> &Path {
        self.bin.parent().unwrap_or(&self.bin)
    }
}

/// Shows the compiler's version and path.
impl std::fmt::Display for Toolchain {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "clang {} ({})", self.version, self.clang().display())
    }
}

fn candidates() -> Vec<(PathBuf, Option<&'static str>)> {
    let by = |variable| move |path| (path, variable);
    if let Some(root) = env::path("ROCM_PATH") {
        return search::compilers_in(&root)
            .into_iter()
            .map(by(None))
            .collect();
    }
    let mut all = Vec::new();
    for Root { path, found_by } in search::roots() {
        let compilers = if path.is_dir() {
            search::compilers_in(&path)
        } else {
            vec![path]
        };
        all.extend(compilers.into_iter().map(by(found_by)));
    }
    all.extend(
        search::compilers_on_path()
            .into_iter()
            .map(by(Some("PATH"))),
    );
    all.extend(
        search::side_by_side_compilers()
            .into_iter()
            .map(by(Some("PATH"))),
    );
    all
}

/// The folder of the real compiler. Clang 15 reports that of the link that it was called by.
fn installed_dir(report: &str, compiler: &Path) -> PathBuf {
    let reported = report
        .lines()
        .find_map(|line| line.strip_prefix("InstalledDir: "));
    let called = reported
        .zip(compiler.file_name())
        .map(|(dir, name)| Path::new(dir.trim()).join(name));
    match called
        .and_then(|path| fs::canonicalize(path).ok())
        .as_deref()
        .and_then(Path::parent)
    {
        // Windows' canonical paths are in a form that tools do not all take.
        Some(dir) if !cfg!(windows) => dir.to_owned(),
        _ => reported.map_or_else(|| compiler.with_file_name(""), |dir| dir.trim().into()),
    }
}
