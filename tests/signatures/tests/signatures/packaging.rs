//! Declarations in every kind of Cargo target, and what ends up in the program.

use std::fs;
use std::process::Command;

use test_support::{Consumer, fails, succeeds};

const KERNELS: &str = "
typedef struct { int by; } Step;
kernel void add(Step step, global int *data) { data[get_global_id(0)] += step.by; }
kernel void clear(global int *data) { data[get_global_id(0)] = 0; }";

const BUILD: &str = r#"Build::new().targets(["gfx90c", "gfx1100"]).file("k.cl").compile("k");"#;

const RENAMED: &str = r#"
[dependencies]
gpu = { package = "amdgpu-launch", path = "$CHECKOUT/amdgpu-launch", features = ["sim"] }
[build-dependencies]
amdgpu-build = { path = "$CHECKOUT/amdgpu-build" }
"#;

/// A function body that declares one kernel itself and calls the library's too.
const USE_BOTH: &str = "
    gpu::kernel!(clear(data: &mut [i32]));
    let (device, mut data) = (gpu::Device::open().unwrap(), [5, 5]);
    unsafe { clear(device.grid(1), &mut data) }.unwrap();
    exporter::add(device.grid(2), exporter::Step { by: 2 }, &mut data).unwrap();
    assert_eq!(data, [2, 7]);";

fn library() -> Consumer {
    let tables = format!(
        "{RENAMED}[[example]]\nname = \"use_both\"\ntest = true\n[[bench]]\nname = \"use_both_timed\"\ntest = true"
    );
    let consumer = Consumer::with_dependencies("exporter", &tables);
    let test = format!("#[test] fn both() {{ {USE_BOTH} }}");
    let main = format!("fn main() {{ {USE_BOTH} }}");
    let library = format!(
        "#![deny(warnings, missing_docs)]
        #![doc = {:?}]
        /// How much to add.
        #[derive(Clone, Copy, gpu::DeviceData)] #[repr(C)] pub struct Step {{ #[allow(missing_docs)] pub by: i32 }}
        gpu::kernel!(#[unsafe(safe)] pub add(step: Step, data: &mut [i32]) where grid.len() <= data.len());
        gpu::kernel!(pub mod k);",
        format!("```\n{USE_BOTH}\n```"),
    );
    consumer
        .build_script(BUILD)
        .file("k.cl", KERNELS)
        .file("src/lib.rs", library)
        .file("src/main.rs", &main);
    consumer
        .file("tests/use_both_test.rs", &test)
        .file("benches/use_both_timed.rs", &test);
    consumer.file(
        "examples/use_both.rs",
        format!("{main} #[test] fn both() {{ main() }}"),
    );
    consumer
}

fn bundles_in(program: &[u8]) -> Vec<usize> {
    let is_bundle = |at: &usize| program[*at..].starts_with(b"__CLANG_OFFLOAD_BUNDLE__\x03\0\0\0");
    (0..program.len())
        .filter(|at| program[*at] == b'_')
        .filter(is_bundle)
        .collect()
}

#[test]
fn two_crates_that_build_one_source_have_their_own_variables() {
    let with_variable = |consumer: Consumer| {
        consumer.build_script(BUILD);
        consumer.file("k.cl", "global int seed; kernel void k() {}");
        consumer
    };
    let seed = r#"pub fn seed(device: &gpu::Device) -> gpu::Global<i32> {
        device.module(gpu::bundle!("k")).unwrap().global("seed").unwrap()
    }"#;
    let first = with_variable(Consumer::with_dependencies("seeded", RENAMED));
    first.file("src/lib.rs", seed);
    let tables = format!("{RENAMED}[dependencies.seeded]\npath = {:?}", first.path());
    let second = with_variable(Consumer::with_dependencies("seeded-too", &tables));
    let main = r#"fn main() -> gpu::Result<()> {
        let device = gpu::Device::open()?;
        seeded::seed(&device).set(1)?;
        seed(&device).set(2)?;
        Ok(print!("{}", seeded::seed(&device).get()?))
    }"#;
    second.file("src/main.rs", [seed, main].concat());
    let mut program = Command::new(second.build());
    assert_eq!(succeeds(program.env("AMDGPU_BACKEND", "sim")), "1");
}

#[test]
fn a_library_exports_its_kernels_under_a_renamed_crate() {
    let exporter = library();
    let log = succeeds(&mut exporter.cargo("test"));
    assert_eq!(log.matches("test result: ok. 1 passed").count(), 4, "{log}");

    // Compiler caches go by this file, so it must hold the bundle's hash.
    let is_ours = |path: &std::path::PathBuf| {
        path.extension() == Some("d".as_ref()) && path.to_string_lossy().contains("/exporter-")
    };
    let files = fs::read_dir(Consumer::target_dir().join("debug/deps"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut inputs = files
        .filter(is_ours)
        .map(|path| fs::read_to_string(path).unwrap());
    assert!(inputs.any(|inputs| inputs.contains("env-dep:AMDGPU_BUNDLE_6B=")));

    // The library and the program each declare kernels, in three places.
    let found = bundles_in(&fs::read(exporter.build()).unwrap());
    assert!(matches!(found[..], [at] if at % 64 == 0), "{found:?}");

    let tables = RENAMED.replace(
        "[build-dependencies]",
        &format!(
            "exporter = {{ path = {:?} }}\n[dev-dependencies]",
            exporter.path()
        ),
    );
    let importer = Consumer::with_dependencies("importer", &tables);
    importer.file(
        "src/main.rs",
        "fn main() -> gpu::Result<()> {
            let mut data = [1];
            exporter::add(gpu::Device::open()?.grid(1), exporter::Step { by: 2 }, &mut data)?;
            Ok(println!(\"{data:?}\"))
        }",
    );
    let mut program = Command::new(importer.build());
    assert_eq!(succeeds(program.env("AMDGPU_BACKEND", "sim")), "[3]\n");
}

/// Under LTO a library is compiled to machine code only at the final link. By then the file that it
/// was built with may be gone or, if the workspace was copied, be another workspace's.
#[test]
fn under_lto_a_library_keeps_the_bundle_that_it_was_compiled_with() {
    let tables = RENAMED.replace(r#", features = ["sim"]"#, "");
    let consumer = Consumer::with_dependencies("late-link", &tables);
    let library = r#"pub fn bytes() -> &'static [u8] { gpu::bundle!("k").bytes() }
        pub const PATH: &str = concat!(env!("OUT_DIR"), "/k.hipfb");"#;
    consumer
        .build_script(BUILD)
        .file("k.cl", KERNELS)
        .file("src/lib.rs", library);
    let run = |lto: &str, body: &str| {
        consumer.file("src/main.rs", format!("fn main() {{ {body} }}"));
        succeeds(
            consumer
                .cargo("run --quiet")
                .env("CARGO_PROFILE_DEV_LTO", lto),
        )
    };
    let program = Consumer::target_dir().join("debug/late-link");
    for lto in ["thin", "fat"] {
        let path = run(lto, r#"print!("{}", late_link::PATH)"#);
        let original = fs::read(&path).unwrap();
        let modified = fs::metadata(&path).unwrap().modified().unwrap();
        let replace = |bytes: &[u8]| {
            fs::write(&path, bytes).unwrap();
            let file = fs::File::options().write(true).open(&path).unwrap();
            file.set_modified(modified).unwrap();
        };

        replace(&vec![0xee; original.len()]);
        let linked = run(lto, r#"print!("{:?}", late_link::bytes())"#);
        replace(&original);
        assert!(linked == format!("{original:?}"), "{lto}");

        let both = r#"assert!(std::ptr::eq(gpu::bundle!("k").bytes(), late_link::bytes()))"#;
        run(lto, both);
        assert_eq!(bundles_in(&fs::read(&program).unwrap()).len(), 1, "{lto}");
    }
}

#[test]
fn editing_the_kernel_fails_the_check_until_rust_agrees() {
    let consumer = Consumer::new("edited");
    let main = |ty| format!("amdgpu_launch::kernel!(pub k(n: {ty}));\nfn main() {{}}");
    consumer
        .build_script(BUILD)
        .file("k.cl", "kernel void k(int n) {}")
        .file("src/main.rs", main("i32"));
    succeeds(&mut consumer.cargo("check"));
    consumer.file("k.cl", "kernel void k(long n) {}");
    assert!(fails(&mut consumer.cargo("check")).contains("declare it as: k(n: i64)"));
    succeeds(&mut consumer.file("src/main.rs", main("i64")).cargo("check"));
}

#[test]
fn darktable_binds_with_no_warning() {
    let flags = ["-DAMD=1".to_owned()];
    let counts =
        signature_tests::inference::bind_folder("/usr/share/darktable/kernels".as_ref(), &flags);
    assert!(
        counts.files >= 30 && counts.bound >= 50 && counts.unsupported > 0,
        "{counts:?}"
    );
}
