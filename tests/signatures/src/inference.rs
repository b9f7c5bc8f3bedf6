//! Infers bindings for a whole folder of someone else's kernels, and has clippy judge them.

use std::path::Path;

use amdgpu_object::Bundle;
use amdgpu_object::signature::ParamKind;
use test_support::Consumer;

/// What became of a folder.
#[derive(Debug, Default)]
pub struct Counts {
    /// Files that compiled.
    pub files: usize,
    /// Files that did not, such as those that need definitions from their host program.
    pub rejected: usize,
    /// Kernels that got a function.
    pub bound: usize,
    /// Kernels that take an image, a sampler or a pipe.
    pub unsupported: usize,
}

/// Builds each `.cl` file under `folder` as a bundle, declares `pub mod` for it, and names the
/// function of each kernel.
///
/// # Panics
/// On any error or warning from clippy.
pub fn bind_folder(folder: &Path, flags: &[String]) -> Counts {
    let consumer = Consumer::new("inferred");
    let (mut counts, mut library, mut script) = (Counts::default(), String::new(), String::new());
    let files = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    for file in files.filter(|file| file.path().extension().is_some_and(|kind| kind == "cl")) {
        let (name, path) = (format!("bundle{}", counts.files), file.path());
        let mut build = amdgpu_build::Build::new();
        build
            .out_dir(consumer.path())
            .targets(["gfx1100"])
            .file(path);
        build.include(path.parent().expect("a file has a folder"));
        flags.iter().for_each(|flag| _ = build.flag(flag));
        if build.try_compile(&name).is_err() {
            counts.rejected += 1;
            continue;
        }
        counts.files += 1;
        script += &format!(
            "Build::new().targets([\"gfx1100\"]).file(\"{name}.hipfb\").compile({name:?});\n"
        );
        library += &format!("amdgpu_launch::kernel!(pub mod {name});\n");

        let bytes =
            std::fs::read(consumer.path().join(format!("{name}.hipfb"))).expect("the bundle");
        let signatures = Bundle::parse(&bytes)
            .and_then(|bundle| bundle.signatures())
            .expect("its signatures");
        for (kernel, variants) in signatures.kernels() {
            let params = &variants[0].signature.params;
            if params
                .iter()
                .any(|param| matches!(param.kind, ParamKind::Unsupported(_)))
            {
                counts.unsupported += 1;
            } else {
                counts.bound += 1;
                // A kernel with no function is deprecated, and this would warn.
                library += &format!("pub use {name}::r#{kernel} as kernel{};\n", counts.bound);
            }
        }
    }
    consumer.build_script(&script).file(
        "src/lib.rs",
        format!("//! Bindings.\n#![warn(missing_docs)]\n{library}"),
    );
    let found: String = consumer
        .diagnostics("clippy")
        .into_iter()
        .map(|found| found.rendered)
        .collect();
    assert!(found.is_empty(), "{found}");
    counts
}
