//! Our code objects beside plain clang's, kernel by kernel.

use std::fs;
use std::path::{Path, PathBuf};

use amdgpu_build::{Build, Output, Source, Toolchain};
use amdgpu_object::{Bundle, CodeObject};

use crate::in_parallel;
use crate::plain::plain_program;

/// The sections that a runtime loads.
const LOADED: &str = ".text .rodata .data .note .dynsym .dynstr .gnu.hash .hash .dynamic";
/// The prefix of the second copy that clang 22 keeps of each OpenCL kernel, and that we drop.
const TWIN: &str = "__clang_ocl_kern_imp_";
/// One of the functions that HIP's headers define in every file, and that we drop if it is unused.
const UNUSED_IN_HIP: &str = "__cxa_pure_virtual";

/// The outcome of [`compare_with_clang`]. It counts each kernel once for each target.
#[derive(Debug, Default)]
pub struct Comparison {
    /// The first file of each program that plain clang does not build for every target.
    pub refused: Vec<PathBuf>,
    /// How many kernels have the same code and metadata.
    pub same: usize,
    /// How many differ because a fault of the compiler's is corrected in them.
    pub corrected: usize,
    /// The bytes of code in all kernels: ours, and plain clang's.
    pub code_sizes: [usize; 2],
    /// A line for each other difference.
    pub different: Vec<String>,
}

/// Builds the programs with plain clang, then those that it took with `amdgpu-build`, in one run.
/// A program is a list of files that call each other.
pub fn compare_with_clang(
    toolchain: &Toolchain,
    programs: &[Vec<PathBuf>],
    targets: &[&str],
    flags: &[String],
) -> Comparison {
    let plain = in_parallel(programs, |files| {
        let each = |target: &&str| plain_program(toolchain, files, target, flags);
        targets.iter().map(each).collect::<Option<Vec<_>>>()
    });
    let mut comparison = Comparison::default();
    let mut accepted = Vec::new();
    let mut build = Build::new();
    for (files, objects) in programs.iter().zip(plain) {
        let Some(objects) = objects else {
            comparison.refused.push(files[0].clone());
            continue;
        };
        for file in files {
            build.source(Source::file(file).bundle_name(&accepted.len().to_string()));
        }
        accepted.push((&files[0], objects));
    }
    let out = tempfile::tempdir().expect("a temporary folder");
    build
        .targets(targets)
        .flags(flags)
        .toolchain(toolchain.clone());
    build.no_cache().keep_intermediates(true).out_dir(&out);
    let outputs = build.try_compile_each();
    let outputs = outputs.expect("what plain clang builds, builds");
    for (output, (file, objects)) in outputs.iter().zip(accepted) {
        for (target, plain) in targets.iter().zip(objects) {
            comparison.add(output, file, target, &plain);
        }
    }
    comparison
}

impl Comparison {
    fn add(&mut self, output: &Output, file: &Path, target: &str, plain: &[u8]) {
        let bytes = fs::read(output.path()).expect("the bundle");
        let bundle = Bundle::parse(&bytes).expect("a bundle");
        let ours = bundle.object(&target.parse().expect("a target"));
        let ours = CodeObject::parse(ours.expect("each target's object")).expect("a code object");
        let plain = CodeObject::parse(plain).expect("a code object");
        let mut differs = |what: &str| {
            let file = file.display();
            self.different.push(format!("{file} for {target}: {what}"));
        };

        let kept = output.path().with_extension("intermediates").join(target);
        let name = format!("{}.opt.ll", file.file_name().expect("a file").display());
        let module = fs::read_to_string(kept.join(name)).expect("the corrected module");
        let functions = module.split("\ndefine ").skip(1);
        let corrected: Vec<_> = functions.filter(|text| text.contains(" %fix")).collect();
        let is_dropped = |name: &str| name.starts_with(TWIN) || name == UNUSED_IN_HIP;
        let has_more = plain.symbols().any(|symbol| is_dropped(symbol.name));
        if corrected.is_empty() && !has_more {
            let mut sections = LOADED.split(' ');
            if let Some(name) = sections.find(|name| ours.section(name) != plain.section(name)) {
                differs(name);
            }
        }

        let metadata = ours.metadata().expect("metadata");
        for kernel in &plain.metadata().expect("metadata").kernels {
            let name = &kernel.name;
            let code = [&ours, &plain].map(|object| object.symbol_bytes(name).expect("a kernel"));
            self.code_sizes[0] += code[0].len();
            self.code_sizes[1] += code[1].len();
            // A kernel's registers also depend on the functions that it calls.
            let touches = |function: &&str| {
                function.contains(&format!("@{name}(")) || !function.contains("amdgpu_kernel ")
            };
            if metadata.kernel(name) == Some(kernel) && is_same_code(code[0], code[1]) {
                self.same += 1;
            } else if corrected.iter().any(touches) {
                self.corrected += 1;
            } else {
                differs(name);
            }
        }
    }
}

/// Whether two functions differ at most in their distances to constants and to other functions,
/// which are added to the result of an `s_getpc_b64` just after it.
fn is_same_code(ours: &[u8], plain: &[u8]) -> bool {
    // The opcode is 0x1c before gfx10, 0x1f there, and 0x47 after.
    let gets_pc = |word: &[u8]| matches!(word, [0, 0x1c | 0x1f | 0x47, 0x80..=0xff, 0xbe]);
    let mut since_pc = usize::MAX;
    ours.len() == plain.len()
        && ours.chunks(4).zip(plain.chunks(4)).all(|(ours, plain)| {
            since_pc = if gets_pc(ours) {
                0
            } else {
                since_pc.saturating_add(1)
            };
            ours == plain || since_pc <= 8
        })
}
