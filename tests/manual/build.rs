//! Builds the kernels that the snippets declare, and makes each page the docs of a module.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    amdgpu_build::Build::new()
        .targets(["gfx90c", "gfx1100"])
        .file("kernels/kernels.cl")
        .compile("kernels");

    println!("cargo:rerun-if-changed=../../docs");
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut pages = vec![root.join("README.md")];
    for entry in fs::read_dir(root.join("docs"))? {
        pages.push(entry?.path());
    }
    pages.retain(|page| page.extension().is_some_and(|kind| kind == "md"));
    let modules = pages.iter().map(|page| {
        let name = page
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .replace('-', "_");
        format!(
            "#[doc = include_str!({page:?})] mod {} {{}}\n",
            name.to_lowercase()
        )
    });
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    fs::write(out.join("pages.rs"), modules.collect::<String>())
}
