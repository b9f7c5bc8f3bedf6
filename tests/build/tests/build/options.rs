//! Options, targets and kinds of input, judged by what is in the bundle.

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex};

use amdgpu_build::{
    Build, CodeObjectVersion, DEFAULT_TARGETS, Denormals, ErrorKind, Source, WaveSize,
};
use amdgpu_launch::Arg;
use amdgpu_launch::sim::Simulator;
use amdgpu_object::{Bundle, CodeObject, SymbolKind};
use build_tests::plain_object;
use test_support::succeeds;

use crate::project::*;

#[test]
fn targets_are_read_as_people_type_them() {
    let project = Project::new();
    let output = project
        .compile(
            "GFX90A:XNACK-:sramecc+; Fiji, polaris10\tgfx11-generic",
            "k.cl",
            SAXPY,
        )
        .unwrap();
    assert_eq!(
        targets_of(&bytes(&output)),
        ["gfx803", "gfx90a:sramecc+:xnack-", "gfx11-generic"]
    );
    assert_eq!(output.warnings(), [""; 0]);
    let version = |target| {
        CodeObject::parse(&object(&output, target))
            .unwrap()
            .version()
    };
    assert_eq!(
        [version("gfx803"), version("gfx11-generic")],
        [CodeObjectVersion::V4, CodeObjectVersion::V6]
    );

    let lines = succeeds(
        project
            .script("gfx803 k.cl")
            .env("AMDGPU_TARGETS", "native")
            .env("HSA_OVERRIDE_GFX_VERSION", "10.3.0"),
    );
    assert_eq!(targets_of(&project.script_bundle()), ["gfx1030"]);
    assert_mentions(lines, &["rerun-if-env-changed=HSA_OVERRIDE_GFX_VERSION"]);
}

#[test]
fn default_targets_that_cannot_be_built_give_one_warning() {
    let project = Project::new();
    let mut build = Build::new();
    build
        .out_dir(project.path("out"))
        .no_cache()
        .toolchain(clang_15())
        .file(project.file("k.cl", SAXPY));
    let output = build.compile("kernels");
    let (built, warnings) = (targets_of(&bytes(&output)), output.warnings().concat());
    assert!(built.contains(&"gfx90c".to_owned()) && !built.contains(&"gfx1100".to_owned()));
    for target in DEFAULT_TARGETS {
        assert_eq!(
            warnings.matches(target).count(),
            usize::from(!built.contains(&target.to_string())),
            "{target}: {warnings}"
        );
    }
}

#[test]
fn typed_options_reach_the_code_and_the_libraries() {
    // The libraries' settings are read directly, through the stage that links files as IR too.
    let text = "
        extern constant bool __oclc_wavefrontsize64, __oclc_unsafe_math_opt, __oclc_finite_only_opt;
        kernel void k(float tiny, global int *out) {
            out[0] = __oclc_wavefrontsize64;
            out[1] = __oclc_unsafe_math_opt + __oclc_finite_only_opt;
            out[2] = as_int(tiny * 0.5f);
            out[3] = get_num_groups(0);
        }";
    let project = Project::new();
    let run = |target: &str, set: fn(&mut Build) -> &mut Build, expected: [i32; 4]| {
        let mut build = project.build(target);
        set(build.file(project.file("k.cl", text)));
        for build in [build.clone(), build.map_ir(|_| {}).clone()] {
            let output = build.compile("kernels");
            assert_eq!(
                output.kernels()[0].wave_size,
                if expected[0] == 1 { 64 } else { 32 }
            );
            let gpu = Simulator::new(target).open().unwrap();
            let (kernel, mut out) = (
                gpu.load_file(output.path()).unwrap().kernel("k").unwrap(),
                [0; 4],
            );
            let denormal = f32::from_bits(8);
            let args = &mut [Arg::value(&denormal), Arg::slice_mut(&mut out)];
            // SAFETY: the kernel writes four elements, the same from every work-item.
            unsafe { kernel.launch(gpu.grid(1), args) }.unwrap();
            assert_eq!(out, expected, "{build:?}");
        }
    };
    run("gfx1100", |build| build, [0, 0, 4, 1]);
    run(
        "gfx1100",
        |build| {
            build
                .wave_size(WaveSize::Wave64)
                .fast_math(true)
                .denormals(Denormals::Flush)
        },
        [1, 2, 0, 1],
    );
    run(
        "gfx803",
        |build| build.code_object_version(CodeObjectVersion::V5),
        [1, 0, 0, 1],
    );
    run(
        "gfx803",
        |build| build.denormals(Denormals::Preserve),
        [1, 0, 4, 1],
    );
}

#[test]
fn a_patched_file_survives_the_libraries_being_inlined() {
    // LLVM gave two values one name in the libraries' `sin` and `cos`.
    let file = std::path::Path::new(build_tests::DARKTABLE).join("blendop.cl");
    let result = Project::new().build("gfx1100").file(file).try_compile("k");
    assert!(!result.unwrap().kernels().is_empty());
}

#[test]
fn traps_of_plain_clang_are_avoided() {
    let text = "
        inline uint rotate_left(uint x) { return amd_bitalign(x, x, 31u); }
        kernel void k(global uint *x) {
            local uint shared[64];
            shared[get_local_id(0)] = *x;
            barrier(CLK_LOCAL_MEM_FENCE);
            *x = rotate_left(shared[1]);
        }";
    let project = Project::new();
    let output = project
        .build("gfx90c")
        .opt_level(0)
        .debug(true)
        .file(project.file("k.cl", text))
        .compile("kernels");
    let bytes = object(&output, "gfx90c");
    let object = CodeObject::parse(&bytes).unwrap();
    assert!(object.section(".debug_line").is_some());
    assert!(
        object
            .symbols()
            .all(|symbol| symbol.kind != SymbolKind::Undefined)
    );
}

#[test]
fn variants_of_one_source_are_separate_bundles() {
    let project = Project::new();
    let file = project.file("fill.cl", "kernel void fill(global T *x) { *x = 1; }");
    let seen = Arc::new(Mutex::new(Vec::new()));
    let sink = seen.clone();
    let outputs = project
        .build("gfx90c gfx1100")
        .define("T", "int")
        .file(&file)
        .source(
            Source::file(&file)
                .bundle_name("fill_f64")
                .define("T", "double")
                .targets(["gfx11"]),
        )
        .on_progress(move |progress| sink.lock().unwrap().push((progress.done, progress.total)))
        .compile_each();
    assert_eq!([outputs[0].name(), outputs[1].name()], ["fill", "fill_f64"]);
    assert_eq!(
        signature(&outputs[0], "fill", "gfx90c").to_string(),
        "kernel void fill(global int* x)"
    );
    assert_eq!(
        signature(&outputs[1], "fill", "gfx1100").to_string(),
        "kernel void fill(global double* x)"
    );
    assert_eq!(targets_of(&bytes(&outputs[1])), ["gfx1100"]);
    assert_eq!(*seen.lock().unwrap(), [(1, 3), (2, 3), (3, 3)]);
}

#[test]
fn resources_are_reported_and_can_be_denied() {
    let text = "
        kernel void shares(global int *x) { local int t[100]; t[x[0]] = 1; barrier(CLK_LOCAL_MEM_FENCE); x[0] = t[x[1]]; }
        kernel void indexes(global int *x) { volatile int t[50]; t[x[0]] = 1; x[0] = t[x[1]]; }
        __attribute__((amdgpu_num_vgpr(16))) kernel void spills(global volatile int16 *x) { int16 a = x[0], b = x[1]; x[0] = b; x[1] = a; }";
    let project = Project::new();
    let mut build = project.build("gfx90c");
    let output = build.file(project.file("k.cl", text)).compile("kernels");
    let [indexes, shares, spills] = output.kernels() else {
        panic!("{output}")
    };
    assert_eq!((shares.lds_bytes, shares.scratch_bytes), (400, 0));
    assert!(
        indexes.scratch_bytes >= 200
            && indexes.spills() == 0
            && spills.vgpr_spills > 0
            && spills.vgprs <= 16,
        "{output}"
    );

    let error = build
        .clone()
        .deny_spills(true)
        .try_compile("kernels")
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Resources);
    assert!(
        error.to_string().contains("spills on gfx90c spills")
            && !error.to_string().contains("indexes"),
        "{error}"
    );
    assert_mentions(
        build.deny_scratch(true).try_compile("kernels").unwrap_err(),
        &["indexes on gfx90c uses"],
    );
    assert!(!output.path().exists());
}

#[test]
fn prebuilt_objects_are_packed_or_linked() {
    let project = Project::new();
    let (toolchain, source) = (default_toolchain(), project.file("saxpy.cl", SAXPY));
    let linked = plain_object(&toolchain, &source, "gfx90a", &[]).unwrap();
    let linked_file = project.file("saxpy.hsaco", &linked);
    let alone = Build::new()
        .out_dir(project.path("out"))
        .file(&linked_file)
        .compile("alone");
    assert_eq!(
        (targets_of(&bytes(&alone)), object(&alone, "gfx90a")),
        (vec!["gfx90a".into()], linked.clone())
    );

    let mut mixed = project.build("gfx90a:xnack+ gfx90a:xnack- gfx1100");
    mixed.file(&linked_file);
    assert_mentions(
        mixed.try_compile("mixed").unwrap_err(),
        &["no source", "gfx1100", "saxpy.hsaco has gfx90a"],
    );
    assert_mentions(
        mixed
            .clone()
            .file(&source)
            .try_compile("mixed")
            .unwrap_err(),
        &["already linked", "except"],
    );
    let output = mixed
        .source(Source::file(&source).except(["gfx90a"]))
        .compile("mixed");
    assert_eq!(targets_of(&bytes(&output)), ["gfx90a", "gfx1100"]);

    let relocatable = project.file(
        "saxpy.o",
        plain_object(&toolchain, &source, "gfx90a", &["-c".into()]).unwrap(),
    );
    let output = project
        .build("gfx90a")
        .file(relocatable)
        .source(Source::string("k.cl", "kernel void other() {}"))
        .compile("both");
    let bytes = object(&output, "gfx90a");
    let object = CodeObject::parse(&bytes).unwrap();
    assert_eq!(
        (
            object.metadata_notes().unwrap().len(),
            object.metadata().unwrap().kernels.len()
        ),
        (1, 2)
    );
}

#[test]
fn compressed_bundles_hold_the_same_objects() {
    let project = Project::new();
    let mut build = project.build("gfx90c gfx1100");
    let plain = build.file(project.file("k.cl", SAXPY)).compile("plain");
    let packed = build.compress(true).compile("packed");
    assert!(bytes(&packed).starts_with(b"CCOB") && bytes(&packed).len() < bytes(&plain).len() / 4);
    let unbundled = project.path("gfx1100.co");
    let mut bundler = Command::new("clang-offload-bundler-19");
    bundler.args([
        "--unbundle",
        "--type=o",
        "--targets=hipv4-amdgcn-amd-amdhsa--gfx1100",
        "--input",
    ]);
    succeeds(bundler.arg(packed.path()).arg("--output").arg(&unbundled));
    assert_eq!(fs::read(unbundled).unwrap(), object(&plain, "gfx1100"));
    let output = project
        .build("gfx1100")
        .file(packed.path())
        .compile("unpacked");
    assert_eq!(
        signature(&output, "saxpy", "gfx1100"),
        signature(&plain, "saxpy", "gfx1100")
    );
}

#[test]
fn intermediates_are_kept_on_request_and_change_nothing() {
    let project = Project::new();
    let mut build = project.build("gfx90a:xnack-");
    let plain = bytes(
        &build
            .file(project.file("saxpy.cl", SAXPY))
            .compile("kernels"),
    );
    assert_eq!(fs::read_dir(project.path("out")).unwrap().count(), 1);
    assert_eq!(
        bytes(&build.keep_intermediates(true).compile("kernels")),
        plain
    );
    let kept = |name: &str| {
        fs::read_to_string(
            project
                .path("out/kernels.intermediates/gfx90a_xnack-")
                .join(name),
        )
        .unwrap()
    };
    assert!(
        kept("saxpy.cl.ll").contains("@_Z13get_global_idj")
            && !kept("saxpy.cl.opt.ll").contains("@_Z13get_global_idj")
    );
    assert_mentions(kept("saxpy.cl.s"), &["s_endpgm"]);

    let staged = bytes(
        &build
            .map_ir(|ir| ir.text += &format!("; seen for {}", ir.target))
            .compile("kernels"),
    );
    assert_mentions(kept("saxpy.cl.step1.ll"), &["; seen for gfx90a:xnack-"]);
    let code = |bundle: &[u8]| {
        CodeObject::parse(Bundle::parse(bundle).unwrap().objects().next().unwrap().1)
            .unwrap()
            .symbol_bytes("saxpy")
            .unwrap()
            .to_vec()
    };
    assert_eq!(code(&staged), code(&plain));
}

#[test]
fn a_pass_plugin_is_loaded_by_opt_and_by_clang() {
    // LLVM's plug-in interface, from llvm/Passes/PassPlugin.h.
    let plugin = r#"
        #[repr(C)] pub struct Info(u32, *const u8, *const u8, extern "C" fn(*mut u8));
        extern "C" fn register(_builder: *mut u8) {
            eprintln!("warning: NOTE in {}", std::env::current_exe().unwrap().file_name().unwrap().display());
        }
        #[no_mangle] pub extern "C" fn llvmGetPassPluginInfo() -> Info { Info(API, b"note\0".as_ptr(), b"1\0".as_ptr(), register) }"#;
    let project = Project::new();
    let mut build = project.build("gfx90c");
    build
        .file(project.file("k.cl", SAXPY))
        .pass_plugin(project.path("plugin.so"))
        .ir_passes("sroa");
    let is_new = crate::project::default_toolchain().version() >= 22;
    let plugin = plugin.replace("API", if is_new { "2" } else { "1" });
    for note in ["first", "second"] {
        let source = project.file("plugin.rs", plugin.replace("NOTE", note));
        succeeds(
            Command::new("rustc")
                .args(["--crate-type=cdylib", "-o"])
                .arg(project.path("plugin.so"))
                .arg(source),
        );
        assert_mentions(
            build.compile("kernels").warnings().concat(),
            &[&format!("{note} in opt"), &format!("{note} in clang")],
        );
    }
}

#[test]
fn sources_saved_on_windows_in_odd_folders_build_the_same() {
    let sources = [
        (
            "k.cl",
            "#include \"n.h\"\n#define TWICE(x) \\\n    (2 * (x))\nkernel void k(global int *x) { *x = TWICE(N); }\n",
        ),
        ("n.h", "#define N 4\n"),
        ("l.ll", "define amdgpu_kernel void @l() {\n  ret void\n}\n"),
    ];
    let project = Project::new();
    let build = |folder: &str, save: fn(&str) -> String| {
        let [opencl, _, ir] =
            sources.map(|(name, text)| project.file(&format!("{folder}/{name}"), save(text)));
        let mut build = project.build("gfx90c");
        let first = bytes(&build.files([opencl, ir]).compile("kernels"));
        project.file(&format!("{folder}/n.h"), "#define N 5");
        assert_ne!(
            bytes(&build.compile("kernels")),
            first,
            "the header is tracked"
        );
        first
    };
    assert_eq!(
        build("plain", str::to_owned),
        build("-Größe #1, $x; 'y'", |text| format!(
            "\u{feff}{}",
            text.replace('\n', "\r\n")
        ))
    );
}
