//! What a list of arguments really asks for, as clang itself reports it.
//!
//! Response files, wrappers, aliases and each target's defaults all take part, so no reading of the
//! arguments could tell. One run on an empty file shows the command that the driver gives the
//! compiler proper, the folders that it searches, and the macros that it defines.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use amdgpu_object::CodeObjectVersion;
use serde::{Deserialize, Serialize};

use super::diagnostics::{Failure, JobResult};
use super::flags::{Flags, VERSION_FLAG, unsupported_version};
use super::session::Session;
use super::words;
use crate::cache::{Inputs, Product, Trace};
use crate::config::Language;
use crate::sys::process;
use crate::toolchain::Controls;

/// What clang reported, with portable paths.
#[derive(Default, Serialize, Deserialize)]
struct Report {
    command: Vec<String>,
    folders: Vec<String>,
    /// The `#define` lines.
    macros: String,
}

/// The options in effect for one language, target and list of flags.
pub(crate) struct Settings {
    pub controls: Controls,
    /// The optimisation level, such as `-O3`.
    pub level: String,
    pub debug: bool,
    pub has_plugin: bool,
    /// Whether a flag brings in a precompiled header or modules.
    pub has_precompiled_code: bool,
    /// Whether OpenCL kernels are to assume full work-groups.
    pub uniform_groups: bool,
    pub is_opencl_1: bool,
    pub is_opencl_3: bool,
    /// The values of `-mllvm`.
    pub llvm_options: Vec<String>,
    /// All the arguments, a line each. Every macro that a flag defines is among them.
    pub text: String,
    /// The headers that are included before the source.
    pub forced_headers: Vec<String>,
    /// The folders that flags add to the search for headers.
    pub user_folders: Vec<String>,
    /// The folders that clang searches of its own accord.
    pub system_folders: Vec<String>,
    /// The folders of `-F`, in which a header is not at the name that includes it.
    pub frameworks: Vec<String>,
    /// The predefined macros, as `#define` lines.
    pub macros: String,
    /// The files that flags name, such as plug-ins.
    pub inputs: Arc<Inputs>,
}

impl Settings {
    /// The arguments to ask about. They leave out what `define` adds, so that variants share them.
    pub fn question(session: &Session, flags: &Flags) -> Vec<String> {
        // IR and assembly have no preprocessor of their own, and take options as OpenCL does.
        let language = match flags.language {
            Language::Ir | Language::Assembly => Language::OpenCl,
            language => language,
        };
        let own = ["-cl-no-stdinc".to_owned()];
        [flags.machine(), flags.front_end(session, language, &own)].concat()
    }

    pub fn ask(session: &Session, flags: &Flags, args: &[String]) -> JobResult<Self> {
        let mut key = session.key("settings", args);
        // Clang reports a configuration file by its absolute path, which another package's is not.
        if args.iter().any(|arg| arg.starts_with("--config")) {
            key = key.with(session.current_dir.as_os_str().as_encoded_bytes());
        }
        let (product, inputs) = session.memo.traced(&key, || report(session, args))?;
        let Report {
            command,
            mut folders,
            macros,
        } = product.value()?;
        let command = Command(command);
        // Our own runs could not share a process, and would fill the package with files.
        if command.last("-save-temps=").is_some() {
            return Err(Failure::compile(
                "error: a wrapper, a configuration file or the compiler's variable adds \
                 -save-temps. Pass it as a flag instead, or set AMDGPU_CLANG to a plain clang"
                    .into(),
            ));
        }

        let mut user_folders = Vec::new();
        let mut system_folders = Vec::new();
        // Clang reports the missing folders first, and the assembler searches these in order.
        folders.sort_by_key(|folder| {
            let names = |word: &String| Path::new(word) == Path::new(folder);
            command.0.iter().position(names)
        });
        folders.dedup();
        for folder in folders {
            let list = match command.is_standard_folder(folder.as_ref()) {
                true => &mut system_folders,
                false => &mut user_folders,
            };
            list.push(session.memo.local(&folder));
        }
        let mut forced_headers = Vec::new();
        for header in command.values("-include").chain(command.values("-imacros")) {
            forced_headers.push(session.memo.local(header));
        }
        let mut frameworks =
            Vec::from_iter(command.values("-F").chain(command.values("-iframework")));
        frameworks.extend(command.0.iter().filter_map(|word| word.strip_prefix("-F")));
        frameworks.retain(|folder| !folder.is_empty());
        let debug_kind = command.last("-debug-info-kind=");
        Ok(Self {
            controls: command.controls(flags)?,
            level: format!("-O{}", command.last("-O").unwrap_or("0")),
            debug: debug_kind.is_some(),
            has_plugin: command.has("-load") || command.last("-fpass-plugin=").is_some(),
            has_precompiled_code: command.has("-include-pch") || command.has("-fmodules"),
            uniform_groups: command.has("-cl-uniform-work-group-size")
                || command.has("-foffload-uniform-block"),
            is_opencl_1: command
                .last("-cl-std=")
                .is_some_and(|version| version.to_lowercase().starts_with("cl1.")),
            is_opencl_3: command
                .last("-cl-std=")
                .is_some_and(|version| version.ends_with("3.0") || version.ends_with("2021")),
            llvm_options: command.values("-mllvm").map(String::from).collect(),
            text: command.0.join("\n"),
            forced_headers,
            user_folders,
            system_folders,
            frameworks: frameworks
                .iter()
                .map(|path| session.memo.local(path))
                .collect(),
            macros,
            inputs: inputs.into(),
        })
    }
}

fn report(session: &Session, args: &[String]) -> JobResult<(Product, Trace)> {
    let mut clang = session.toolchain.command();
    clang.args(args);
    let given: Vec<_> = clang
        .get_args()
        .map(|arg| arg.to_string_lossy().into_owned())
        .collect();
    session.print_output(clang.args(["-v", "-E", "-dD", "-"]));
    // A forced header may need the source's own macros, so an error after the search list is none.
    let text = process::run(clang)?.text();
    let Some((head, rest)) = text.split_once("\nEnd of search list.") else {
        let complaints = text.lines().filter(|line| line.contains("error: "));
        let complaints: String = complaints.flat_map(|line| [line, "\n"]).collect();
        return Err(Failure::compile(match complaints.is_empty() {
            true => text,
            false => complaints,
        }));
    };

    let mut report = Report::default();
    let mut trace = Trace::default();
    let mut is_search_list = false;
    let mut configurations = Vec::new();
    let mut configuration_folders = Vec::new();
    for line in head.lines() {
        // Either may be a folder of its own later, or in another checkout.
        let reasons = [
            "ignoring nonexistent directory \"",
            "ignoring duplicate directory \"",
        ];
        let ignored = reasons.iter().find_map(|reason| line.strip_prefix(reason));
        if let Some(folder) = ignored.and_then(|rest| rest.strip_suffix('"')) {
            report.folders.push(session.memo.portable(folder));
        } else if let Some(path) = line.strip_prefix("Configuration file: ") {
            configurations.push(Path::new(path));
        } else if let Some((_, folder)) = line.split_once(" configuration file directory: ") {
            configuration_folders.push(Path::new(folder));
        } else if let Some(folder) = line.strip_prefix("InstalledDir: ") {
            configuration_folders.push(Path::new(folder));
        } else if line.starts_with("#include ") {
            is_search_list = true;
        } else if is_search_list && let Some(folder) = line.strip_prefix(' ') {
            report.folders.push(session.memo.portable(folder));
        } else if line.starts_with(' ') && line.contains(" -cc1 ") {
            // The first word is the compiler, and the compiler proper expands response files too.
            let command = words::split(line).split_off(1);
            report.command = words::expand(command, &mut trace.read)?;
        }
    }
    for line in rest.lines().filter(|line| line.starts_with("#define ")) {
        report.macros.extend([line, "\n"]);
    }
    // Without these, every target would look like the others.
    if !report.macros.contains("#define __AMDGCN__ ") {
        let why = "clang did not list its macros; remove any flag that redirects its output";
        return Err(Failure::compile(format!("error: {why}")));
    }
    let mut given = words::expand(given, &mut trace.read)?;
    for path in configurations {
        let words = words::follow_configuration(path, &configuration_folders, &mut trace)?;
        given.extend(words);
    }
    let is_for_assembler = |word: &String| word.starts_with("-Wa,") || word == "-Xassembler";
    if given.iter().any(is_for_assembler) {
        for folder in assembler_folders(session, args)?.into_iter().rev() {
            let portable = session.memo.portable(&folder);
            if !report.folders.contains(&portable) {
                report.folders.push(portable);
                report.command.splice(..0, ["-I".to_owned(), folder]);
            }
        }
    }
    let named = words::named_files(&given).chain(words::named_files(&report.command));
    let named = named.filter(|path| !session.is_scratch(path));
    let named: BTreeSet<_> = named.map(String::from).collect();
    trace.read.extend(named);
    // The driver takes a precompiled form of a forced header, if one is beside it.
    for pair in report
        .command
        .windows(2)
        .filter(|pair| pair[0] == "-include")
    {
        let places = ["pch", "gch"].map(|extension| format!("{}.{extension}", pair[1]));
        trace.places.extend(places);
    }
    // These differ from run to run, and a part has its own.
    let is_passing = |word: &String| session.is_scratch(word) || word.starts_with("-cuid=");
    report.command.retain(|word| !is_passing(word));
    for word in &mut report.command {
        *word = session.memo.portable(word);
        report
            .folders
            .extend(word.strip_prefix("--embed-dir=").map(String::from));
    }
    Ok((Product::of(&report), trace))
}

/// The folders that the assembler searches, in order. The driver passes the assembler's own flags on
/// only when it is to make an object.
fn assembler_folders(session: &Session, args: &[String]) -> JobResult<Vec<String>> {
    let mut clang = session.toolchain.command();
    clang.args(args).args(["-###", "-c", "-"]);
    let text = process::run(clang)?.text();
    let command = text.lines().find(|line| line.contains(" \"-cc1\" "));
    let mut words = words::split(command.unwrap_or_default()).into_iter();
    let mut folders = Vec::new();
    while let Some(word) = words.next() {
        match word.strip_prefix("-I") {
            Some("") => folders.extend(words.next()),
            joined => folders.extend(joined.map(String::from)),
        }
    }
    Ok(folders)
}

/// The arguments of the compiler proper, in which each option has one spelling.
struct Command(Vec<String>);

impl Command {
    fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|word| word == flag)
    }

    /// The value of the last option that is joined to `prefix`.
    fn last(&self, prefix: &str) -> Option<&str> {
        self.0
            .iter()
            .rev()
            .find_map(|word| word.strip_prefix(prefix))
    }

    /// The word after each `option`.
    fn values(&self, option: &str) -> impl DoubleEndedIterator<Item = &str> {
        let pairs = self.0.windows(2).filter(move |pair| pair[0] == option);
        pairs.map(|pair| pair[1].as_str())
    }

    /// Whether clang searches this folder of its own accord, and no flag names it too.
    fn is_standard_folder(&self, folder: &Path) -> bool {
        let root = Path::new(self.values("-isysroot").next_back().unwrap_or("/"));
        let mut is_standard = ["usr/include", "usr/local/include"]
            .iter()
            .any(|name| root.join(name) == folder);
        for pair in self.0.windows(2) {
            let value = Path::new(&pair[1]);
            match pair[0].as_str() {
                "-resource-dir" => is_standard |= value.join("include") == folder,
                option if option.starts_with("-internal-") => is_standard |= value == folder,
                _ if value == folder => return false,
                _ => {}
            }
        }
        is_standard && !folder.is_relative()
    }

    /// The settings of the device libraries, as the driver would choose them.
    fn controls(&self, flags: &Flags) -> JobResult<Controls> {
        let number = self.last(VERSION_FLAG).unwrap_or_default();
        let version = number.parse().ok().and_then(CodeObjectVersion::from_number);
        let mut features = self.values("-target-feature");
        let wave = features.rfind(|feature| feature.ends_with("wavefrontsize64"));
        let denormals = self
            .last("-fdenormal-fp-math-f32=")
            .or(self.last("-fdenormal-fp-math="));
        let mut controls = Controls {
            flush_denormals: denormals.is_some_and(|mode| mode.starts_with("preserve-sign")),
            unsafe_math: self.has("-cl-fast-relaxed-math")
                || self.has("-cl-unsafe-math-optimizations"),
            finite_only: self.has("-cl-fast-relaxed-math") || self.has("-cl-finite-math-only"),
            exact_sqrt: self.has("-cl-fp32-correctly-rounded-divide-sqrt"),
            wave64: flags.target.processor().default_wave_size() == 64
                || wave == Some("+wavefrontsize64"),
            version: version.ok_or_else(|| unsupported_version(number))?,
        };
        if flags.language.is_hip() {
            controls.unsafe_math =
                self.has("-funsafe-math-optimizations") || self.has("-menable-unsafe-fp-math");
            controls.finite_only = self.has("-ffinite-math-only");
            controls.exact_sqrt = !self.has("-fno-hip-fp32-correctly-rounded-divide-sqrt");
        }
        Ok(controls)
    }
}
