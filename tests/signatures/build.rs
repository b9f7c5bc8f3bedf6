//! Compiles the test kernels, and writes both sides of the echo cases.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "src/echo.rs"]
mod echo;

use std::path::PathBuf;
use std::{env, fs};

use amdgpu_build::{Build, CodeObjectVersion, Source};

fn main() -> std::io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let modules: String = echo::cases().map(|case| case.module()).collect();
    let runs: String = echo::cases()
        .map(|case| format!("{}::run,", case.name()))
        .collect();
    let runs = format!("const RUNS: &[fn(&amdgpu_launch::Device)] = &[{runs}];");
    fs::write(out.join("echo.rs"), modules + &runs)?;

    let build = || {
        let mut build = Build::new();
        build.targets(["gfx90c", "gfx1100"]);
        build
    };
    build()
        .source(Source::string("echo.cl", echo::source()))
        .compile("generated");
    build()
        .files([
            "kernels/types.cl",
            "kernels/templates.clcpp",
            "kernels/twin.cl",
            "kernels/exact.hip",
            "kernels/floats.cu",
            "kernels/generic.hip",
            "kernels/mangled.s",
            "kernels/settings.cl",
        ])
        .compile_each();
    build()
        .code_object_version(CodeObjectVersion::V5)
        .file("kernels/recursive.clcpp")
        .compile("recursive");
    Ok(())
}
