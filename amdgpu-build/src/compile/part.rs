//! One source for one target, with the options in effect and the arguments that compile it.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::path::Path;
use std::sync::Arc;

use amdgpu_object::{CodeObjectVersion, TargetId};

use super::input::Input;
use super::intermediates::Intermediates;
use super::remedies::{DEFINE_INLINES, Remedy};
use crate::cache::{Inputs, Key, Trace, digest, hex};
use crate::clang::diagnostics::{Failure, Failures, JobResult};
use crate::clang::flags::{Flags, VERSION_FLAG, strings};
use crate::clang::session::Session;
use crate::clang::settings::Settings;
use crate::clang::wide_chars;
use crate::config::{Language, Values};
use crate::error::Result;
use crate::ir::patches;
use crate::toolchain::Controls;

/// The flag that names the only HIP file in a code object.
const ONLY_UNIT: &str = "-cuid=0";

/// The sources of one code object.
pub(super) struct Wanted<'a> {
    pub target: TargetId,
    pub inputs: &'a [&'a Input<'a>],
    pub intermediates: &'a Path,
    pub keeps_intermediates: bool,
}

#[derive(Clone)]
pub(super) struct Part<'a> {
    /// The index of the code object that this is a part of.
    pub order: usize,
    pub input: &'a Input<'a>,
    /// Whether that code object has other sources.
    pub has_company: bool,
    /// The file, as clang is given it.
    pub path: String,
    pub flags: Flags,
    pub settings: Arc<Settings>,
    pub controls: Controls,
    /// The arguments that compile the file, but for the target and the kind of output.
    pub args: Vec<String>,
    pub keep: Intermediates,
    /// The remedies that are left to try.
    pub remedies: Vec<Remedy>,
    /// What the source exports, where the arguments make clang export more.
    exports: Option<BTreeSet<String>>,
    response_files: Arc<Inputs>,
}

/// The parts of each code object, apart from those that are prebuilt.
pub(super) fn prepare<'a>(
    session: &Session,
    options: &Values,
    wanted: impl Iterator<Item = Wanted<'a>>,
) -> Result<Vec<Part<'a>>> {
    let mut drafts = Vec::new();
    let mut questions = Vec::new();
    let mut known = HashMap::new();
    for (order, wanted) in wanted.enumerate() {
        let inputs = wanted.inputs.iter();
        let hip_files = inputs.filter(|input| input.language.is_hip()).count();
        let mut sources = Vec::new();
        for &input in wanted.inputs {
            if input.language != Language::Prebuilt {
                let mut values = Values::default();
                values.overlay(options, &wanted.target)?;
                values.overlay(&input.source.values, &wanted.target)?;
                sources.push((
                    input,
                    Flags::new(session, input.language, wanted.target, values)?,
                ));
            }
        }
        let keeps =
            wanted.keeps_intermediates || sources.iter().any(|(_, flags)| flags.saves_temps);
        let folder = keeps.then_some(wanted.intermediates);
        let inputs: Vec<_> = sources.iter().map(|(input, _)| *input).collect();
        let kept = Intermediates::of_each(folder, wanted.target, &inputs);
        for ((input, flags), keep) in sources.into_iter().zip(kept) {
            let question = Settings::question(session, &flags);
            let answer = *known.entry(question).or_insert_with_key(|question| {
                questions.push((flags.clone(), question.clone()));
                questions.len() - 1
            });
            drafts.push((
                order,
                input,
                flags,
                keep,
                answer,
                hip_files,
                wanted.inputs.len() > 1,
            ));
        }
    }
    let answers = ask(session, &questions);

    let mut failures = Failures::default();
    let mut parts = Vec::new();
    for (order, input, flags, keep, answer, hip_files, has_company) in drafts {
        let answer = answers[answer].clone();
        let Some(settings) = failures.check(|| input.name(), flags.target, answer) else {
            continue;
        };
        let mut path = session.argument(&input.path)?;
        let mut own = own_flags(session, &flags, &settings);
        if input.language.is_hip() {
            own.push(unit_id(session, &path, &flags, hip_files));
        }
        let mut args = flags.front_end(session, input.language, &own);
        if let Some(instances) = &input.instances {
            let source = std::mem::replace(&mut path, session.argument(instances)?);
            args.extend(["-include".to_owned(), source]);
        }
        let response_files = Trace {
            read: flags.response_files.clone(),
            ..Trace::default()
        };
        parts.push(Part {
            order,
            input,
            has_company,
            path,
            controls: settings.controls,
            remedies: Remedy::all_for(&flags),
            exports: None,
            args,
            response_files: session.memo.record(&response_files).into(),
            flags,
            settings,
            keep,
        });
    }
    failures.finish()?;
    Ok(parts)
}

fn ask(session: &Session, questions: &[(Flags, Vec<String>)]) -> Vec<JobResult<Arc<Settings>>> {
    let mut jobs: Vec<_> = questions.iter().map(Some).collect();
    // The scans will need this answer too, and it is no wait beside the others.
    if questions
        .iter()
        .any(|(flags, _)| flags.language != Language::Assembly)
    {
        jobs.push(None);
    }
    let answers = session.pool.map(&jobs, |job| {
        let Some((flags, question)) = job else {
            wide_chars::size(session);
            return None;
        };
        Some(Settings::ask(session, flags, question).map(Arc::new))
    });
    answers.into_iter().flatten().collect()
}

/// The macros and headers that a language has before the user's own.
fn own_flags(session: &Session, flags: &Flags, settings: &Settings) -> Vec<String> {
    let defines = flags.defines();
    let mut own = Vec::new();
    if flags.language.is_opencl() {
        // A vendor's runtime defines this as its device's version, and clang leaves it to them.
        let is_version = |text: &String| text.contains("__OPENCL_VERSION__=");
        if !defines.iter().chain([&settings.text]).any(is_version) {
            let version = if settings.is_opencl_3 { 300 } else { 200 };
            own.push(format!("-D__OPENCL_VERSION__={version}"));
        }
        if flags.values.max_workgroup_size.is_some() {
            own.extend(patches::limit_marks());
        }
        own.extend(wide_chars::flag(session));
    }
    if flags.language.is_hip() {
        own.extend(strings(&["-include", "amdgpu/prelude.h"]));
        // Clang 22 dropped these names, which HIP's headers used before ROCm 7.
        if session.toolchain.version() >= 22 {
            let lanes = if settings.controls.wave64 { 64 } else { 32 };
            own.push(format!("-D__AMDGCN_WAVEFRONT_SIZE={lanes}"));
            own.extend(strings(&[
                "-D__llvm_amdgcn_rcp_f16=__builtin_amdgcn_rcph",
                "-D__llvm_amdgcn_rcp_2f16(v)=(_Float16_2{\
                 __builtin_amdgcn_rcph(_Float16_2(v).x),__builtin_amdgcn_rcph(_Float16_2(v).y)})",
            ]));
        }
    }
    if flags.language == Language::Cuda {
        // nvcc has no word for the others, and only a warning for narrowing.
        own.extend(strings(&[
            "-D__AMDGPU_CUDA__",
            "-Wno-c++11-narrowing",
            "-Wno-pass-failed",
            "-Wno-register",
            "-Wno-unused-result",
            "-Wno-unused-value",
        ]));
    }
    own.extend(defines);
    own
}

/// The flag that tells a HIP file from the others in its code object. Clang's own choice hashes
/// the absolute path and the whole command line.
fn unit_id(session: &Session, path: &str, flags: &Flags, hip_files: usize) -> String {
    if hip_files == 1 {
        return ONLY_UNIT.to_owned();
    }
    let identity = format!("{:?}", (path, flags.defines(), &flags.chosen));
    let identity = digest(session.memo.portable(&identity).as_bytes());
    format!("-cuid={}", &hex(identity)[..16])
}

impl Part<'_> {
    /// The source, as the user named it.
    pub fn name(&self) -> String {
        self.input.name()
    }

    /// What the parts of one source have in common, if they differ in their target alone.
    pub fn identity(&self) -> impl Hash + Eq {
        let input = std::ptr::from_ref(self.input);
        (input, &self.args, &self.exports, self.remedies.len())
    }

    /// The arguments that compile the file for its target, and then `more`.
    pub fn arguments(&self, more: &[&str]) -> Vec<String> {
        [self.flags.machine(), self.args.clone(), strings(more)].concat()
    }

    /// The key of a job that runs clang on this file with `args`, but for the files that it reads.
    pub fn key(&self, session: &Session, purpose: &str, args: &[String]) -> Key {
        let mut key = self.settings.inputs.extend(session.key(purpose, args));
        key = key.with(session.memo.portable(&self.path)).with(
            self.flags
                .values
                .max_workgroup_size
                .unwrap_or(0)
                .to_le_bytes(),
        );
        for name in self.exports.iter().flatten() {
            key = key.with(name);
        }
        if self.settings.debug {
            key = key
                .with(session.current_dir.as_os_str().as_encoded_bytes())
                .with(&session.out_dir);
        }
        key
    }

    /// Whether the file needs a process to itself. Debug information names the process's main
    /// file, and a plug-in may keep state.
    pub fn runs_alone(&self) -> bool {
        self.settings.debug || self.settings.has_plugin
    }

    /// Whether the module of the file's scan is also [the one to compile](super::parse). The
    /// scan's debug information would replace the user's, and leaves traces in unoptimised code.
    pub fn is_parsed_once(&self) -> bool {
        self.flags.language.is_hip() && !self.runs_alone() && self.settings.level != "-O0"
    }

    /// The arguments that precompile the file's headers. Nothing in them is the file's own.
    pub fn header_arguments(&self) -> Vec<String> {
        let mut args = self.arguments(&[]);
        if self.input.instances.is_some()
            && let Some(at) = args.iter().rposition(|arg| arg == "-include")
        {
            args.drain(at..at + 2);
        }
        if let Some(id) = args.iter_mut().find(|arg| arg.starts_with("-cuid=")) {
            *id = ONLY_UNIT.to_owned();
        }
        args
    }

    /// A text that has each of the user's macros on the command line.
    pub fn macros(&self) -> String {
        self.flags.defines().join("\n") + "\n" + &self.settings.text
    }

    pub fn named_by_flags(&self) -> [Arc<Inputs>; 2] {
        [self.settings.inputs.clone(), self.response_files.clone()]
    }

    /// The front end's IR with our patches, unless it needs none.
    pub fn patched(&self, session: &Session, text: &str) -> Result<Option<String>> {
        let libraries = session.toolchain.device_libraries()?;
        let opencl = self.flags.language.is_opencl().then(|| patches::OpenCl {
            uniform_groups: self.settings.uniform_groups,
            max_workgroup_size: self.flags.values.max_workgroup_size,
            exports: self.exports.as_ref(),
        });
        let versions = patches::Versions {
            clang: session.toolchain.version(),
            library: libraries.llvm_version(),
        };
        let in_library = |name: &str| libraries.mentions(name);
        let wide_char_size = wide_chars::size(session);
        Ok(patches::front_end(
            text,
            versions,
            opencl,
            self.flags.language.is_hip(),
            &in_library,
            wide_char_size,
        ))
    }

    /// Builds for the code object version that an IR file was made for.
    pub fn adopt_version(&mut self, version: CodeObjectVersion) {
        let flag = format!("{VERSION_FLAG}{}", version.number());
        self.controls.version = version;
        self.flags.chosen.push(flag.clone());
        self.args.push(flag);
    }

    pub fn remedy_for(&self, failure: &Failure) -> Option<Remedy> {
        let mut remedies = self.remedies.iter().copied();
        remedies.find(|remedy| remedy.suits(failure))
    }

    pub fn apply(&mut self, remedy: Remedy) {
        remedy.apply(&mut self.args);
        self.remedies.retain(|other| *other != remedy);
    }

    /// Has clang define every `inline` function. `exports` are the symbols that it defined before.
    pub fn define_inlines(&mut self, exports: BTreeSet<String>) {
        // The user's own macros of those names come later, and win.
        self.args.splice(..0, strings(&DEFINE_INLINES));
        self.exports = Some(exports);
        self.remedies.clear();
    }
}
