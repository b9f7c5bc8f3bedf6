//! Which files must be compiled as one module, and with what options.
//!
//! Files that share no symbol are compiled apart, in parallel and each with its own cache entry.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use super::file::File;
use super::part::Part;
use crate::clang::diagnostics::{Failure, JobResult};
use crate::clang::flags;
use crate::clang::session::Session;
use crate::config::Language;
use crate::error::{Result, list};
use crate::ir::Linkage;
use crate::sys::jobs::alike;
use crate::toolchain::Controls;

/// The optimisation levels, from the least to the most thorough.
const LEVELS: [&str; 8] = ["-O0", "-Og", "-O1", "-Oz", "-Os", "-O2", "-O3", "-Ofast"];

/// The function that the optimiser makes OpenCL's `printf` call.
const PRINTF_HELPER: &str = "__printf_alloc";

/// The files of one module.
pub(super) struct Unit<'a> {
    pub files: Vec<&'a File<'a>>,
    /// The library settings that are right for every one of the files.
    pub controls: Controls,
    /// The highest of the files' levels. Those at `-O0` mark their own functions to stay so.
    pub level: &'a str,
}

impl<'a> Unit<'a> {
    fn new(files: Vec<&'a File<'a>>) -> JobResult<Self> {
        let first = &files[0].part;
        let mut unit = Self {
            controls: first.controls,
            level: &first.settings.level,
            files,
        };
        let rank = |level: &str| LEVELS.iter().position(|known| *known == level);
        for file in &unit.files[1..] {
            let (part, controls) = (&file.part, &mut unit.controls);
            check_machines(first, part)?;
            controls.flush_denormals &= part.controls.flush_denormals;
            controls.unsafe_math &= part.controls.unsafe_math;
            controls.finite_only &= part.controls.finite_only;
            controls.exact_sqrt |= part.controls.exact_sqrt;
            if rank(&part.settings.level) > rank(unit.level) {
                unit.level = &part.settings.level;
            }
        }
        check_llvm_options(&unit.files)?;
        Ok(unit)
    }

    pub fn lead(&self) -> &'a Part<'a> {
        &self.files[0].part
    }

    pub fn name(&self) -> String {
        list(self.files.iter().map(|file| file.part.name()))
    }

    pub fn has_steps(&self) -> bool {
        let mut files = self.files.iter();
        files.any(|file| !file.part.flags.values.ir_steps.is_empty())
    }

    /// Whether plain clang could take the unit from its source to its code.
    pub fn is_one_source(&self) -> bool {
        self.files.len() == 1 && !self.has_steps() && self.lead().flags.language != Language::Ir
    }

    /// A file of the unit that calls `printf`.
    pub fn printer(&self) -> Option<&'a File<'a>> {
        let mut files = self.files.iter().copied();
        files.find(|file| file.scan.uses_printf())
    }

    /// The names that the unit will take from the libraries, unless its steps add more.
    pub fn calls(&self) -> impl Iterator<Item = &str> {
        let declared = self.files.iter().flat_map(|file| file.scan.declared());
        declared.chain(self.printer().map(|_| PRINTF_HELPER))
    }

    /// Whether the unit may call OpenCL's library, which is five times as large as the others.
    pub fn needs_opencl(&self) -> bool {
        self.has_steps() || self.files.iter().any(|file| file.scan.may_call_opencl)
    }

    /// The libraries to link, with `cut` in the place of the whole ones if it will do.
    pub fn libraries(&self, session: &Session, cut: Option<&PathBuf>) -> Result<Vec<PathBuf>> {
        let libraries = session.toolchain.device_libraries()?;
        let mut files = match cut {
            Some(cut) if !self.has_steps() => vec![cut.clone()],
            _ if self.needs_opencl() => libraries.functions()?,
            _ => libraries.functions_without_opencl()?,
        };
        let processor = self.lead().flags.target.processor();
        files.extend(libraries.controls(processor, self.controls)?);
        Ok(files)
    }

    pub fn has_hip(&self) -> bool {
        let mut files = self.files.iter();
        files.any(|file| file.part.flags.language.is_hip())
    }

    pub fn is_cuda(&self) -> bool {
        let mut files = self.files.iter();
        files.all(|file| file.part.flags.language == Language::Cuda)
    }

    pub fn runs_alone(&self) -> bool {
        self.files.iter().any(|file| file.part.runs_alone())
    }

    /// The arguments that compile the module's IR. They have every file's flags, in an order that
    /// does not depend on the files'.
    pub fn back_end(&self) -> Vec<String> {
        let lists: BTreeSet<_> = self
            .files
            .iter()
            .map(|file| &file.part.flags.chosen)
            .collect();
        let mut chosen: Vec<_> = lists.into_iter().flatten().cloned().collect();
        // A run on the source decides which warnings are errors, since it knows the pragmas.
        if self.is_one_source() {
            chosen.retain(|flag| !flag.starts_with("-Werror"));
        }
        // As in the front end's arguments, since nvcc has no word for a loop that stays rolled.
        if self.is_cuda() {
            chosen.insert(0, "-Wno-pass-failed".to_owned());
        }
        chosen.push(self.level.to_owned());
        // Inline assembly searches these, and the driver passes no folder on for IR.
        let folders = self
            .files
            .iter()
            .map(|file| &file.part.settings.user_folders);
        for folder in BTreeSet::from_iter(folders).into_iter().flatten() {
            chosen.extend(["-Xclang".to_owned(), format!("-I{folder}")]);
        }
        flags::back_end(&self.lead().flags.target, &chosen, self.controls)
    }
}

fn check_machines(a: &Part<'_>, b: &Part<'_>) -> JobResult<()> {
    let describe = |part: &Part<'_>| {
        let lanes = if part.controls.wave64 { 64 } else { 32 };
        format!("waves of {lanes} and code object {}", part.controls.version)
    };
    if describe(a) == describe(b) {
        return Ok(());
    }
    Err(Failure::link(format!(
        "error: {} is built with {}, and {} with {}. They share symbols, so give both the same \
         `wave_size` and `code_object_version`",
        a.name(),
        describe(a),
        b.name(),
        describe(b)
    )))
}

/// Refuses files that give one of LLVM's options different values, since it has one for a module.
fn check_llvm_options(files: &[&File<'_>]) -> JobResult<()> {
    let mut known = HashMap::new();
    for file in files {
        let mut own = HashMap::new();
        for option in &file.part.settings.llvm_options {
            let option = option.trim_start_matches('-');
            own.insert(option.split('=').next(), option);
        }
        for (name, option) in own {
            let (first, earlier) = *known.entry(name).or_insert((file, option));
            if earlier != option {
                return Err(Failure::link(format!(
                    "error: {} is built with `-mllvm -{earlier}`, and {} with `-mllvm -{option}`. \
                     They share symbols, and so are compiled as one; give both the same",
                    first.part.name(),
                    file.part.name()
                )));
            }
        }
    }
    Ok(())
}

/// Clang defines these in every module.
fn is_per_module(name: &str) -> bool {
    name.starts_with("__oclc_") || name == "llvm.used" || name == "llvm.compiler.used"
}

/// Groups the files of one code object, keeping their order.
pub(super) fn group<'a>(files: &'a [File<'a>]) -> JobResult<Vec<Unit<'a>>> {
    if let [file] = files {
        return Ok(vec![Unit::new(vec![file])?]);
    }
    let mut symbols = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let shared = file
            .scan
            .symbols
            .iter()
            .filter(|(name, _)| !is_per_module(name));
        symbols.extend(shared.map(|(name, linkage)| (index, name.as_str(), *linkage)));
    }
    let mut definers = HashMap::new();
    let mut strong = HashMap::new();
    for &(index, name, linkage) in &symbols {
        // Formats are numbered within a module, so files that print are as one that defines.
        if linkage != Linkage::Declared || name == "printf" {
            definers.entry(name).or_insert(index);
        }
        if linkage == Linkage::Strong
            && let Some(first) = strong.insert(name, index)
        {
            return Err(Failure::link(format!(
                "error: `{name}` is defined in both {} and {}. Make it `static`, rename one, or \
                 give each file a bundle of its own with `compile_each`",
                files[first].part.name(),
                files[index].part.name()
            )));
        }
    }
    let mut leaders: Vec<usize> = (0..files.len()).collect();
    for (index, name, _) in symbols {
        if let Some(&definer) = definers.get(name) {
            let own = leader(&mut leaders, index);
            let other = leader(&mut leaders, definer);
            leaders[own.max(other)] = own.min(other);
        }
    }
    let leaders: Vec<_> = (0..files.len())
        .map(|index| leader(&mut leaders, index))
        .collect();
    let groups = alike(0..files.len(), |index| leaders[index]);
    let unit = |group: Vec<usize>| Unit::new(group.iter().map(|index| &files[*index]).collect());
    groups.into_iter().map(unit).collect()
}

fn leader(leaders: &mut [usize], mut index: usize) -> usize {
    while leaders[index] != index {
        leaders[index] = leaders[leaders[index]];
        index = leaders[index];
    }
    index
}
