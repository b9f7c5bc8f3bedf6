//! What a user of plain clang would run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use amdgpu_build::Toolchain;

/// The flags that give clang's driver the defaults of `amdgpu-build`, in every language.
const SAME_FLAGS: &str = "-O3 -mcode-object-version=4 -Qunused-arguments -fvisibility=protected \
     -Xclang -fapply-global-visibility-to-externs";
const OPENCL: &str = "-cl-kernel-arg-info -D__OPENCL_VERSION__=200";
const OPENCL_C: &str = "-cl-std=CL2.0 -Wno-error=incompatible-pointer-types";
const HIP: &str = "-xhip --cuda-device-only --no-gpu-bundle-output -std=c++17 -cuid=0 \
     -include __clang_hip_runtime_wrapper.h -mllvm -amdgpu-internalize-symbols=0";

fn extension(path: &Path) -> &str {
    path.extension()
        .and_then(|text| text.to_str())
        .unwrap_or("")
}

/// One call of clang's driver, which compiles `source` and links it with the device libraries.
pub fn plain_clang(
    toolchain: &Toolchain,
    source: &Path,
    target: &str,
    flags: &[String],
    output: &Path,
) -> Command {
    let libraries = toolchain.device_libraries().expect("device libraries");
    let mut command = Command::new(toolchain.clang());
    command.args(SAME_FLAGS.split_whitespace());
    if matches!(extension(source), "hip" | "cu") {
        command.args(HIP.split_whitespace());
        command.args(amdgpu_build::internal::hip_header_flags(toolchain));
        command.arg(format!("--offload-arch={target}"));
        // HIP's headers before 7 need this macro, which clang 22 dropped.
        if toolchain.version() >= 22 {
            let lanes = if target.starts_with("gfx1") { 32 } else { 64 };
            command.arg(format!("-D__AMDGCN_WAVEFRONT_SIZE={lanes}"));
        }
    } else {
        command.args(["-target", "amdgcn-amd-amdhsa", &format!("-mcpu={target}")]);
        command.args(OPENCL.split_whitespace());
    }
    if extension(source) == "cl" {
        command.args(OPENCL_C.split_whitespace());
    }
    command.arg(format!(
        "--rocm-device-lib-path={}",
        libraries.dir().display()
    ));
    command.args(flags).arg(source).arg("-o").arg(output);
    command
}

/// What [`plain_clang`] makes, unless it fails.
pub fn plain_object(
    toolchain: &Toolchain,
    source: &Path,
    target: &str,
    flags: &[String],
) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let output = folder.path().join("object");
    run(plain_clang(toolchain, source, target, flags, &output))?;
    Some(fs::read(output).expect("clang's output"))
}

fn run(mut command: Command) -> Option<()> {
    let finished = command.output().expect("the tool starts");
    finished.status.success().then_some(())
}

/// What LLVM's own tools make of files that call each other, or that print. Neither links in one
/// step.
pub fn plain_program(
    toolchain: &Toolchain,
    files: &[PathBuf],
    target: &str,
    flags: &[String],
) -> Option<Vec<u8>> {
    let prints =
        |file: &PathBuf| fs::read_to_string(file).is_ok_and(|text| text.contains("printf("));
    let prints = files.iter().any(prints);
    if let ([file], false) = (files, prints) {
        return plain_object(toolchain, file, target, flags);
    }
    let folder = tempfile::tempdir().expect("a temporary folder");
    let to_bitcode = |source: &Path, name: &str, more: &[&str]| {
        let output = folder.path().join(name);
        let mut clang = plain_clang(toolchain, source, target, flags, &output);
        clang.args(["-nogpulib", "-c", "-emit-llvm"]).args(more);
        run(clang).map(|()| output)
    };
    let mut module = files[0].clone();
    if files.len() > 1 {
        module = folder.path().join("linked.bc");
        let mut link = Command::new(toolchain.tool("llvm-link").expect("llvm-link"));
        for (number, file) in files.iter().enumerate() {
            let unoptimised = ["-Xclang", "-disable-llvm-passes"];
            link.arg(to_bitcode(file, &format!("{number}.bc"), &unoptimised)?);
        }
        link.arg("-o").arg(&module);
        run(link)?;
    }
    if prints {
        module = to_bitcode(&module, "lowered.bc", &[])?;
    }
    plain_object(toolchain, &module, target, flags)
}
