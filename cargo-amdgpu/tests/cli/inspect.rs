use amdgpu_build::Toolchain;
use serde_json::json;
use test_support::succeeds;

use crate::{Folder, json};

#[test]
fn resources_and_occupancy_are_those_that_clang_reports() {
    let folder = Folder::new();
    let targets = [
        "gfx803", "gfx90a", "gfx1010", "gfx1030", "gfx1100", "gfx1102",
    ];
    folder.run(&format!("build resources.cl -t {}", targets.join(",")));
    for target in targets {
        let report =
            json(&mut folder.command(&format!("inspect resources.hipfb --target {target}")));
        let kernels = report["bundles"][0]["objects"][0]["kernels"]
            .as_array()
            .unwrap();
        let args =
            format!("-target amdgcn-amd-amdhsa -mcpu={target} -nogpulib -O3 -S -o - resources.cl");
        let assembly = succeeds(&mut folder.tool(Toolchain::find().unwrap().clang(), &args));
        // Without the libraries, `shared` calls a function, which changes only its registers.
        for (name, key, comment) in [
            ("shared", "lds_bytes", "; LDSByteSize: "),
            ("vector_heavy", "vgprs", "; NumVgprs: "),
            ("vector_heavy", "waves_per_simd", "; Occupancy: "),
            ("scalar_heavy", "waves_per_simd", "; Occupancy: "),
            ("light", "waves_per_simd", "; Occupancy: "),
        ] {
            let after_kernel = assembly.split_once(&format!("\n{name}:")).unwrap().1;
            let expected = after_kernel
                .split_once(comment)
                .unwrap()
                .1
                .split_whitespace()
                .next()
                .unwrap();
            let kernel = kernels
                .iter()
                .find(|kernel| kernel["name"] == name)
                .unwrap();
            assert_eq!(
                kernel[key].to_string(),
                expected,
                "{key} of {name} on {target}"
            );
        }
    }

    let text = folder.run("inspect resources.hipfb -t gfx803");
    assert!(
        text.contains("\nlight(a: f32, x: &[f32], bodies: &mut [Body], scratch: Local<u32>)\n"),
        "{text}"
    );
    // Four groups of one wave fit in 64 KiB, one on each SIMD.
    assert!(
        text.contains("64x1x1  1 of 10 (LDS)") && !text.contains('\x1b'),
        "{text}"
    );
}

#[test]
fn bundles_are_found_in_programs_and_extracted_as_clang_would() {
    let folder = Folder::new();
    for (name, compress) in [("first", ""), ("second", " --offload-compress")] {
        let source = format!(
            "struct dim3 {{ unsigned x, y, z; }};\nextern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);\nextern \"C\" __attribute__((global)) void {name}(int *x) {{ *x = 1; }}"
        );
        folder.write(&format!("{name}.hip"), source);
        let args = format!(
            "--offload-arch=gfx90a:xnack- --offload-arch=gfx1100 -nogpulib -nogpuinc -fPIC -c {name}.hip{compress}"
        );
        succeeds(&mut folder.tool("clang-19", &args));
    }
    succeeds(&mut folder.tool("cc", "-shared first.o second.o -o library.so"));
    let report = json(&mut folder.command("inspect library.so"));
    let name = |bundle: usize| &report["bundles"][bundle]["objects"][1]["kernels"][0]["name"];
    assert_eq!(
        json!([name(0), name(1), name(2)]),
        json!(["first", "second", null])
    );

    folder.refuse(
        "extract library.so -o k.co",
        "has bundles 1, 2; choose one with --bundle or --kernel",
    );
    folder.refuse(
        "extract library.so -b 1 -o k.co",
        "choose one with --target",
    );
    folder.refuse(
        "extract library.so -k first -t gfx908 -o k.co",
        "no one object for gfx908; it has gfx1100, gfx90a:xnack-",
    );
    folder.run("extract library.so --kernel first --target GFX90A -o ours.co");
    succeeds(&mut folder.tool(
        "llvm-objcopy-19",
        "--dump-section .hip_fatbin=first.hipfb first.o",
    ));
    let args = "--unbundle --type=o --targets=hipv4-amdgcn-amd-amdhsa--gfx90a:xnack- --input=first.hipfb --output=theirs.co";
    succeeds(&mut folder.tool("clang-offload-bundler-19", args));
    assert!(folder.read("ours.co") == folder.read("theirs.co"));
    assert!(folder.run("inspect ours.co").contains("first("));
}

#[test]
fn damaged_files_are_refused() {
    let folder = Folder::new();
    folder.run("build tables.cl -t gfx900");
    let bundle = folder.read("tables.hipfb");
    folder.write("cut.hipfb", &bundle[..bundle.len() / 2]);
    folder.write("empty", "");
    for command in ["inspect", "disasm", "doctor"] {
        folder.refuse(&format!("{command} cut.hipfb"), "cannot use `cut.hipfb`");
        folder.refuse(&format!("{command} empty"), "has no bundle in it");
        folder.refuse(&format!("{command} tables.cl"), "has no bundle in it");
        folder.refuse(&format!("{command} cache"), "not a regular file");
        folder.refuse(&format!("{command} missing"), "cannot read `missing`");
    }
}
