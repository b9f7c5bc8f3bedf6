//! One run of the front end, with debug information, tells all that the build must know of a
//! source: its symbols, its kernels' signatures, and whether its IR needs patches.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::part::Part;
use super::remedies::Remedy;
use crate::cache::{Key, Product};
use crate::clang::diagnostics::{Failure, JobResult};
use crate::clang::flags::{NO_PASSES, strings};
use crate::clang::session::Session;
use crate::config::Language;
use crate::error::Result;
use crate::ir::correct::{self, rows};
use crate::ir::inline_assembly::Named;
use crate::ir::kernels::{self, Writes};
use crate::ir::{
    self, Function, Kernel, Linkage, Module, inline, printed_strings, reporting, twins,
};

/// A module's code up to this size takes no longer to compile than clang does to start.
const SMALL: usize = 32_000;

/// What a source's IR says, after our patches.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Scan {
    pub kernels: BTreeMap<String, Kernel>,
    /// The kernels that assume full work-groups.
    pub uniform_kernels: BTreeSet<String>,
    /// Whether each variable is a constant, whose value kernels may have compiled in.
    pub constness: BTreeMap<String, bool>,
    pub(super) warnings: String,
    pub(super) writes: Writes,
    pub(super) symbols: Vec<(String, Linkage)>,
    /// Whether the IR must be changed before it is optimised.
    pub(super) is_patched: bool,
    pub(super) assembly: Named,
    /// The processors that an IR file's functions are tied to.
    pub(super) processors: BTreeSet<String>,
    /// The version that an IR file was made for.
    pub(super) code_object_version: Option<u32>,
    /// The size of the code, by which long jobs are started first.
    pub(super) size: usize,
    /// Whether the code [is simple](is_simple).
    pub(super) is_simple: bool,
    /// Whether it calls a function that is neither LLVM's nor one of ROCm's `ocml` and `ockl`.
    pub(super) may_call_opencl: bool,
    pub(super) has_twins: bool,
    /// Whether a call to OpenCL's `printf` may print a string.
    pub(super) prints_strings: bool,
    /// Whether a simple source has a loop.
    pub(super) has_loops: bool,
    /// Whether the optimiser would take a kernel's partial groups for full ones.
    pub(super) has_partial_rows: bool,
    /// Whether a function has a body only for inlining.
    pub(super) has_inlines: bool,
    /// Whether a function that is only declared may be an `inline` one that clang left out.
    pub(super) may_lack_inlines: bool,
}

impl Scan {
    /// The key of the scan of `part`, whatever its target, but for the files that it reads.
    pub(super) fn key(session: &Session, part: &Part<'_>) -> Result<Key> {
        // The patches depend on the names in the libraries.
        let libraries = session.toolchain.device_libraries()?.functions()?;
        let key = part.key(session, "scan", &part.args);
        session.memo.with_files(key, libraries)
    }

    /// The symbols that it defines, and that no other file may.
    pub fn strong_symbols(&self) -> impl Iterator<Item = &str> {
        let strong = self.symbols.iter();
        let strong = strong.filter(|(_, linkage)| *linkage == Linkage::Strong);
        strong.map(|(name, _)| name.as_str())
    }

    /// The arguments of a scan, but for the kind of output.
    pub(super) fn arguments(part: &Part<'_>) -> Vec<String> {
        let debug = ["-g", "-gno-column-info", "-fstandalone-debug"];
        part.arguments(&[&NO_PASSES[..], &debug].concat())
    }

    /// Scans `part`, with `first` before its own arguments. Gives the scan as the cache holds it.
    pub(super) fn run(session: &Session, part: &Part<'_>, first: &[&str]) -> JobResult<Product> {
        let args = [strings(first), Self::arguments(part)].concat();
        let made = session.clang(&args, &["-S", "-emit-llvm", &part.path])?;
        let text = ir::text(made.bytes);
        let scan = Self::read(session, part, &text, &Module::parse(&text), made.warnings)?;
        Ok(Product::of(&Ok::<_, Remedy>(scan)))
    }

    /// The scan of the `module` that clang has made of `part`, and printed as `text`.
    pub(super) fn read(
        session: &Session,
        part: &Part<'_>,
        text: &str,
        module: &Module<'_>,
        warnings: String,
    ) -> JobResult<Self> {
        let patched = part.patched(session, text)?;
        let text = patched.as_deref().unwrap_or(text);
        let patched_module = patched.as_deref().map(Module::parse);
        let module = patched_module.as_ref().unwrap_or(module);
        let version = session.toolchain.version();
        if part.flags.language.is_opencl()
            && let Some(kernel) = twins::lost_kernel(module, version)
        {
            return Err(Failure::compile(format!(
                "error: clang {version} loses the code of the kernel `{kernel}` in {}, since an \
                 `asm` label or `#pragma redefine_extname` names it. Declare the kernel with that \
                 name instead, or use clang 20 or earlier",
                part.name()
            )));
        }
        if let Some(function) = patched.as_deref().and_then(correct::undecided_store) {
            return Err(Failure::compile(format!(
                "error: `{function}` in {} stores a parameter's address in a union or through a \
                 pointer, and clang {version} does not tell whether as a `private` pointer or a \
                 generic one. Put the address in a variable of that type first, or use a clang \
                 other than 21 and 22",
                part.name()
            )));
        }
        if let Some([alias, kernel]) = kernels::alias(module) {
            return Err(Failure::compile(format!(
                "error: `{alias}` in {} is an alias of the kernel `{kernel}`, and no clang gives an \
                 alias the descriptor that a launch needs. Make it a kernel of its own that calls \
                 the same code",
                part.name()
            )));
        }
        let mut scan = Self::of(text, module, part.flags.language);
        scan.may_lack_inlines = may_lack_inlines(session, part, module)?;
        scan.is_patched |= patched.is_some();
        scan.is_patched |= scan.has_inlines && version < inline::KEPT_BY_OPTION;
        let is_misread = |function| rows::may_be_partial(module, function);
        scan.has_partial_rows =
            version >= rows::FIRST_VERSION && module.functions.iter().any(is_misread);
        scan.warnings = warnings;
        Ok(scan)
    }

    fn of(text: &str, module: &Module<'_>, language: Language) -> Self {
        let mut scan = Self {
            kernels: kernels::declarations(module),
            constness: kernels::constness(module),
            writes: kernels::writes(module),
            assembly: Named::in_module(text),
            has_twins: twins::any(module),
            prints_strings: printed_strings::any(module),
            has_inlines: module.functions.iter().any(inline::is_for_inlining),
            ..Self::default()
        };
        for (name, linkage) in module.symbols() {
            scan.symbols.push((name.into_owned(), linkage));
        }
        for function in &module.functions {
            let is_known = |start: &&str| function.name.starts_with(start);
            scan.may_call_opencl |=
                function.body.is_none() && !["llvm.", "__ocml_", "__ockl_"].iter().any(is_known);
            scan.size += function.body.map_or(0, str::len);
            if function.is_kernel() && kernels::assumes_full_groups(module, function) {
                let name = ir::unescape(function.name);
                scan.uniform_kernels.insert(name.into_owned());
            }
        }
        scan.is_patched = scan.has_twins && !twins::are_only_other_exports(module);
        scan.is_patched |= language.is_hip() && reporting::is_needed(module);
        scan.is_simple = is_simple(module);
        scan.has_loops = scan.is_simple && module.functions.iter().any(Function::may_loop);
        if language == Language::Ir {
            for group in module.attributes.values() {
                let named = group.split_once("\"target-cpu\"=\"");
                let name = named.and_then(|(_, rest)| rest.split('"').next());
                scan.processors.extend(name.map(String::from));
            }
            scan.code_object_version = module.flag("code_object_version").map(|flag| flag / 100);
        }
        scan
    }

    /// The names that the source uses and does not define.
    pub(super) fn declared(&self) -> impl Iterator<Item = &str> {
        let symbols = self.symbols.iter();
        let declared = symbols.filter(|(_, linkage)| *linkage == Linkage::Declared);
        declared.map(|(name, _)| name.as_str())
    }

    /// The names that the source defines for other files.
    pub(super) fn defined(&self) -> impl Iterator<Item = &str> {
        let symbols = self.symbols.iter();
        let defined = symbols.filter(|(_, linkage)| *linkage != Linkage::Declared);
        defined.map(|(name, _)| name.as_str())
    }

    pub(super) fn declares(&self, name: &str) -> bool {
        self.declared().any(|declared| declared == name)
    }

    pub(super) fn defines(&self, name: &str) -> bool {
        self.defined().any(|defined| defined == name)
    }

    pub(super) fn uses_printf(&self) -> bool {
        self.declares("printf")
    }
}

/// Whether a module is small, and unlikely to need a correction once it is optimised.
pub(super) fn is_simple(module: &Module<'_>) -> bool {
    let bodies = module.functions.iter().filter_map(|function| function.body);
    bodies.map(str::len).sum::<usize>() < SMALL && !module.functions.iter().any(Function::divides)
}

fn may_lack_inlines(session: &Session, part: &Part<'_>, module: &Module<'_>) -> Result<bool> {
    if part.flags.language != Language::OpenCl {
        return Ok(false);
    }
    let libraries = session.toolchain.device_libraries()?;
    for function in module.functions.iter().filter(|each| each.body.is_none()) {
        let name = function.name;
        let is_reserved = name.starts_with("_Z") || name.starts_with("__");
        // An optimised build leaves out only what is `noinline`, and need not search the library.
        let is_built_in = name.starts_with("llvm.")
            || name == "printf"
            || is_reserved && (part.settings.level != "-O0" || libraries.mentions(name));
        if !is_built_in {
            return Ok(true);
        }
    }
    Ok(false)
}
