//! One quick run of the front end tells all that the build needs to know of a source: its
//! headers, its symbols, and its kernels' signatures. Targets share it where that is sound.

mod body;
#[expect(dead_code, reason = "the route does not call it yet")]
pub(crate) mod correct;
pub(crate) mod division;
mod module;
mod types;
mod writes;

use std::collections::{BTreeMap, BTreeSet};

use amdgpu_object::KernelMetadata;
use amdgpu_object::signature::{Access, ParamKind, Signature, Type};
use serde::{Deserialize, Serialize};

use crate::diagnostics::{Failure, JobResult};
use crate::error::error;
use crate::files::{self, Inputs};
use crate::flags::{Flags, UNOPTIMISED};
use crate::includes::{folder, parse_depfile, probed_headers, shadows};
use crate::plan::Part;
use crate::session::{Product, Session, Trace};
use crate::source::Language;
pub(crate) use module::Linkage;
use module::Module;
use writes::{Analysis, Verdict};

/// Every predefined name that differs between targets has one of these in it, so a source that
/// has none is the same token for token on all of them.
const TARGET_MARKS: [&str; 8] = [
    "gfx",
    "GFX",
    "__amdgcn_",
    "__AMDGCN_",
    "__HAS_",
    "FAST_FMA",
    "__has_builtin",
    "__HIP_ARCH_",
];
pub(crate) const FULL_GROUPS: &str = "\"uniform-work-group-size\"=\"true\"";

/// For each kernel, whether it writes through each parameter.
pub(crate) type Writes = BTreeMap<String, Vec<bool>>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Scan {
    pub kernels: BTreeMap<String, Kernel>,
    pub writes: Writes,
    pub symbols: Vec<(String, Linkage)>,
    pub depends_on_target: bool,
    /// Clang assumes full work-groups in OpenCL 1.2, and has no flag against that.
    pub must_allow_partial_groups: bool,
    /// The kernels that assume full work-groups all the same.
    pub uniform_kernels: BTreeSet<String>,
    pub needs_full_header: bool,
    pub is_recursive: bool,
    pub has_risky_division: bool,
    /// The processors that an IR file's functions are tied to.
    pub processors: BTreeSet<String>,
    pub code_object_version: Option<u32>,
    /// The size of the IR, by which long jobs are started first.
    pub size: usize,
    #[serde(skip)]
    pub inputs: Inputs,
    #[serde(skip)]
    pub warnings: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Kernel {
    source_name: String,
    params: Vec<Param>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Param {
    name: Option<String>,
    ty: Type,
    pointee: Option<Type>,
}

impl Scan {
    pub fn uses_printf(&self) -> bool {
        self.symbols
            .iter()
            .any(|(name, linkage)| name == "printf" && *linkage == Linkage::Declared)
    }
}

/// The signature of a compiled kernel: the metadata's layout, with what the scans add.
pub(crate) fn signature(
    metadata: &KernelMetadata,
    kernel: Option<&Kernel>,
    writes: Option<&Vec<bool>>,
) -> Signature {
    let mut signature = Signature::from_metadata(metadata);
    let count = signature.params.len();
    signature.source_name = kernel
        .map(|kernel| kernel.source_name.clone())
        .filter(|name| *name != metadata.name);
    for (index, param) in signature.params.iter_mut().enumerate() {
        if let (ParamKind::Global { access, .. }, Some(writes)) = (
            &mut param.kind,
            writes.filter(|writes| writes.len() == count),
        ) {
            *access = if writes[index] {
                Access::Written
            } else {
                Access::ReadOnly
            };
        }
        let Some(declared) = kernel
            .filter(|kernel| kernel.params.len() == count)
            .map(|kernel| &kernel.params[index])
        else {
            continue;
        };
        param.name = declared.name.clone().or(param.name.take());
        match (&mut param.kind, &declared.pointee) {
            (ParamKind::Value(ty), _) if declared.ty.size() == u64::from(param.size) => {
                ty.clone_from(&declared.ty)
            }
            (ParamKind::Global { pointee, .. } | ParamKind::Local { pointee }, Some(declared)) => {
                pointee.clone_from(declared)
            }
            _ => {}
        }
    }
    signature
}

pub(crate) fn scan(session: &Session, part: &Part<'_>) -> JobResult<Scan> {
    let args = part.arguments(session);
    let key = session.with_files(session.key("scan", &part.flags, &args)?, [&part.path])?;
    let (product, inputs) = session.traced(key, || match run(session, part, false) {
        // AMD's extensions are declared only in the full header, which is slow to parse.
        Err(Failure::Rejected { text, .. })
            if part.flags.language.is_opencl() && text.contains("'amd_") =>
        {
            run(session, part, true)
        }
        result => result,
    })?;
    let scan = rmp_serde::from_slice(&product.bytes)
        .map_err(|cause| error!(Io, "cannot read back the scan of {}: {cause}", part.path))?;
    Ok(Scan {
        inputs,
        warnings: product.warnings,
        ..scan
    })
}

fn run(session: &Session, part: &Part<'_>, needs_full_header: bool) -> JobResult<(Product, Trace)> {
    let mut part = part.clone();
    if needs_full_header {
        part.flags.include_full_header();
    }
    let args = part.arguments(session);
    let depfile = session.scratch_file("d", b"")?;
    let debug = ["-g", "-gno-column-info", "-fstandalone-debug"];
    let dependencies = ["-MD", "-MT", "x", "-MF", files::utf8(&depfile)?];
    let product = session.clang(
        &args,
        &[
            &["-S", "-emit-llvm"][..],
            &UNOPTIMISED,
            &debug,
            &dependencies,
        ]
        .concat(),
    )?;
    let text = lossy(product.bytes);
    let module = Module::parse(&text);

    let mut read = parse_depfile(&lossy(files::read(&*depfile)?));
    read.extend(
        [&*part.path]
            .into_iter()
            .chain(part.flags.named_files())
            .map(str::to_owned),
    );
    let (trace, depends_on_target) = inspect_sources(&part.path, &part.flags, read)?;
    let is_ir = part.flags.language == Language::Ir;
    let processor = |group: &&str| {
        Some(
            group
                .split_once("\"target-cpu\"=\"")?
                .1
                .split('"')
                .next()?
                .to_owned(),
        )
    };
    let uniform = module.functions.iter().filter(|function| {
        function.is_kernel() && module.attributes_of(function).contains(FULL_GROUPS)
    });
    let uniform_kernels: BTreeSet<_> = uniform
        .map(|kernel| module::unescape(kernel.name).into_owned())
        .collect();
    let is_unwanted = part.flags.language.is_opencl()
        && !part.flags.has("-cl-uniform-work-group-size")
        && !part.flags.has("-foffload-uniform-block");
    let scan = Scan {
        kernels: declarations(&module),
        writes: find_writes(&module, || session.clang(&args, &OPTIMISED))?,
        symbols: module
            .symbols()
            .map(|(name, linkage)| (name.into_owned(), linkage))
            .collect(),
        depends_on_target,
        must_allow_partial_groups: is_unwanted && !uniform_kernels.is_empty(),
        uniform_kernels: if is_unwanted {
            BTreeSet::new()
        } else {
            uniform_kernels
        },
        needs_full_header,
        is_recursive: module.is_recursive(),
        has_risky_division: session.toolchain.version() < division::FIXED_IN
            && division::is_at_risk(&module),
        processors: module
            .attributes
            .values()
            .filter(|_| is_ir)
            .filter_map(processor)
            .collect(),
        code_object_version: module
            .flag("code_object_version")
            .filter(|_| is_ir)
            .map(|number| number / 100),
        size: module
            .functions
            .iter()
            .filter_map(|function| function.body)
            .map(str::len)
            .sum(),
        ..Scan::default()
    };
    let bytes = rmp_serde::to_vec(&scan).expect("plain data encodes into memory");
    Ok((
        Product {
            bytes,
            warnings: product.warnings,
        },
        trace,
    ))
}

const OPTIMISED: [&str; 5] = ["-S", "-emit-llvm", "-O2", "-g0", "-w"];

pub(crate) fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned())
}

/// What the kernels write in the module that clang makes with `args`.
pub(crate) fn writes_of(session: &Session, args: &[String]) -> JobResult<Writes> {
    let text = lossy(
        session
            .clang(args, &[&["-S", "-emit-llvm"][..], &UNOPTIMISED].concat())?
            .bytes,
    );
    find_writes(&Module::parse(&text), || session.clang(args, &OPTIMISED))
}

fn find_writes(
    module: &Module<'_>,
    optimised: impl FnOnce() -> JobResult<Product>,
) -> JobResult<Writes> {
    let mut found = verdicts(module);
    if found
        .values()
        .flatten()
        .any(|verdict| *verdict == Verdict::Perhaps)
    {
        let text = lossy(optimised()?.bytes);
        for (name, better) in verdicts(&Module::parse(&text)) {
            let first = found.get_mut(&name).into_iter().flatten();
            first
                .zip(better)
                .filter(|(first, _)| **first == Verdict::Perhaps)
                .for_each(|(first, better)| *first = better);
        }
    }
    let written = |verdicts: Vec<Verdict>| {
        verdicts
            .into_iter()
            .map(|verdict| verdict != Verdict::Never)
            .collect()
    };
    Ok(found
        .into_iter()
        .map(|(name, verdicts)| (name, written(verdicts)))
        .collect())
}

fn verdicts(module: &Module<'_>) -> BTreeMap<String, Vec<Verdict>> {
    let mut analysis = Analysis::new(module);
    let kernels = module
        .functions
        .iter()
        .enumerate()
        .filter(|(_, function)| function.is_kernel());
    kernels
        .map(|(index, kernel)| {
            (
                module::unescape(kernel.name).into_owned(),
                analysis.verdicts(index),
            )
        })
        .collect()
}

fn declarations(module: &Module<'_>) -> BTreeMap<String, Kernel> {
    let debug_info = types::DebugInfo::new(module);
    let kernels = module
        .functions
        .iter()
        .filter(|function| function.is_kernel());
    kernels
        .filter_map(|kernel| {
            Some((
                module::unescape(kernel.name).into_owned(),
                debug_info.kernel(kernel)?,
            ))
        })
        .collect()
}

/// Reads the user's own files among those that clang read. Also tells whether they can see which
/// target they are built for.
fn inspect_sources(source: &str, flags: &Flags, read: Vec<String>) -> JobResult<(Trace, bool)> {
    let is_own = |path: &str| match flags.language {
        Language::Ir => false,
        // HIP's headers and the C++ library's vary only with the wave size, which scans do not share.
        Language::Hip => {
            !std::path::Path::new(path).is_absolute()
                || flags
                    .search_dirs()
                    .chain([folder(source)])
                    .any(|dir| !dir.is_empty() && path.starts_with(dir))
        }
        _ => !is_opencl_header(path),
    };
    let own: BTreeSet<_> = read
        .iter()
        .map(String::as_str)
        .filter(|path| is_own(path))
        .collect();
    let mut texts = own
        .iter()
        .map(|path| files::read(path).map(lossy))
        .collect::<Result<Vec<_>, _>>()?;
    texts.push(flags.preprocessor_text());
    let depends_on_target = texts.iter().any(|text| mentions_target(text));

    let probed: Option<Vec<_>> = texts.iter().map(|text| probed_headers(text)).collect();
    // `-include` looks in the current folder first.
    let dirs = flags
        .search_dirs()
        .chain(own.iter().map(|path| folder(path)))
        .chain([""])
        .collect();
    let headers = read
        .iter()
        .map(String::as_str)
        .filter(|path| *path != source);
    let (builtin, headers): (Vec<_>, Vec<_>) = headers.partition(|path| is_opencl_header(path));
    let mut absent = shadows(
        headers
            .into_iter()
            .chain(probed.iter().flatten().flatten().copied()),
        &dirs,
    );
    let names = builtin
        .iter()
        .filter_map(|path| std::path::Path::new(path).file_name()?.to_str());
    absent.extend(shadows(names, &flags.search_dirs().chain([""]).collect()));
    Ok((
        Trace {
            absent,
            complete: probed.is_some(),
            read,
        },
        depends_on_target,
    ))
}

/// Whether this is one of clang's own headers, which are the same for all targets.
fn is_opencl_header(path: &str) -> bool {
    let path = std::path::Path::new(path);
    path.is_absolute()
        && (path.ends_with("include/opencl-c-base.h") || path.ends_with("include/opencl-c.h"))
}

fn mentions_target(text: &str) -> bool {
    // One plain pass: unoptimised, the standard searches take as long as clang's own parse.
    let (bytes, mut at) = (text.as_bytes(), 0);
    while at + 1 < bytes.len() {
        if matches!(
            (bytes[at], bytes[at + 1]),
            (b'g', b'f') | (b'G', b'F') | (b'F', b'A') | (b'_', b'_')
        ) {
            // `__AMDGCN__` is the same everywhere.
            let starts = |mark: &str| bytes[at..].starts_with(mark.as_bytes());
            if TARGET_MARKS.into_iter().any(starts) && !starts("__AMDGCN__") {
                return true;
            }
        }
        at += 1;
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_mark_is_found() {
        for mark in TARGET_MARKS {
            assert!(mentions_target(&format!("#if x{mark}")), "{mark}");
        }
        assert!(!mentions_target(
            "#ifdef __AMDGCN__ __builtin_amdgcn_s_barrier();"
        ));
    }
}
