//! Bundles that ship with a package, as its author and its users meet them.

use std::fs;
use std::path::Path;
use std::process::Command;

use test_support::{Consumer, checkout, fails, succeeds, write_file};

const DEPENDENCIES: &str = r#"
[dependencies]
amdgpu-launch = { path = "$CHECKOUT/amdgpu-launch", version = "0.1", features = ["sim"] }
[build-dependencies]
amdgpu-build = { path = "$CHECKOUT/amdgpu-build", version = "0.1" }
"#;

/// It names files in full, and generates one, as real scripts do.
const SCRIPT: &str = r##"
    let [package, out] = ["CARGO_MANIFEST_DIR", "OUT_DIR"].map(|name| std::env::var(name).unwrap());
    let generated = format!("#include \"{package}/include/factor.h\"\n");
    std::fs::write(format!("{out}/generated.h"), generated).unwrap();
    println!("cargo:rerun-if-env-changed=STEP");
    Build::new()
        .targets(["gfx90c", "gfx1100"])
        .include(format!("{package}/include"))
        .include(out)
        .define("STEP", &*std::env::var("STEP").unwrap_or("1".into()))
        .files(["kernels/scale.hip", "kernels/add.cl"])
        .prebuilt_dir("prebuilt")
        .compile_each();"##;

const HIP: &str = "#include <hip/hip_runtime.h>\n#include \"generated.h\"\n\
    __global__ void scale(int *data) { data[threadIdx.x] *= FACTOR; }\n";
const OPENCL: &str = "#include \"step.h\"\nconstant int fixed = 1;\n\
    kernel void add(global int *data) { data[get_global_id(0)] += BY; }\n";

fn without_compiler(mut command: Command) -> Command {
    command.env("AMDGPU_CLANG", "/no/such/clang");
    command
}

fn prebuild(author: &Consumer, args: &[&str]) -> Command {
    let cargo = author.cargo("check");
    let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-amdgpu"));
    for (name, value) in cargo.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
        .arg("prebuild")
        .args(args)
        .current_dir(author.path());
    command
}

fn author(name: &str) -> Consumer {
    let author = Consumer::with_dependencies(name, DEPENDENCIES);
    author
        .build_script(SCRIPT)
        .file("kernels/scale.hip", HIP)
        .file("kernels/add.cl", OPENCL)
        .file("include/factor.h", "#define FACTOR 3\n")
        .file("include/step.h", "#define BY (STEP + 1)\n")
        .file(
            "src/lib.rs",
            "amdgpu_launch::kernel!(pub mod scale); amdgpu_launch::kernel!(pub mod add);",
        );
    author
}

#[track_caller]
fn assert_has(log: &str, wanted: &str) {
    assert!(log.contains(wanted), "no `{wanted}` in:\n{log}");
}

/// As git does for a checkout on Windows.
fn convert_line_endings(folder: &Path) {
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() {
            convert_line_endings(&path);
        } else if let Ok(text) = fs::read_to_string(&path) {
            fs::write(path, text.replace('\n', "\r\n")).unwrap();
        }
    }
}

#[test]
fn a_packaged_crate_builds_runs_and_documents_with_no_compiler() {
    let author = author("shipped");
    assert_has(&succeeds(&mut prebuild(&author, &[])), "scale.hipfb");
    for name in ["scale", "add"] {
        let read = |ending| fs::read(author.path().join(format!("prebuilt/{name}.{ending}")));
        assert!(read("hipfb").unwrap().starts_with(b"CCOB"));
        let record = String::from_utf8(read("inputs").unwrap()).unwrap();
        assert!(
            !record.contains("\t/") && !record.contains("\"/"),
            "{record}"
        );
    }
    succeeds(&mut author.cargo("package --offline --no-verify --exclude-lockfile --allow-dirty"));

    let patches = ["amdgpu-build", "amdgpu-launch"]
        .map(|name| format!("{name} = {{ path = {:?} }}\n", checkout().join(name)));
    let tables = format!(
        "[dependencies]\nshipped = {{ path = \"shipped-0.1.0\" }}\n\
         amdgpu-launch = {{ version = \"0.1\", features = [\"sim\"] }}\n[patch.crates-io]\n{}",
        patches.concat()
    );
    let user = Consumer::with_dependencies("ships-user", &tables);
    let archive = Consumer::target_dir().join("package/shipped-0.1.0.crate");
    succeeds(
        Command::new("tar")
            .arg("-xf")
            .arg(archive)
            .current_dir(user.path()),
    );
    let unpacked = user.path().join("shipped-0.1.0");
    convert_line_endings(&unpacked);
    user.file(
        "src/main.rs",
        r#"fn main() {
            let (gpu, mut data) = (amdgpu_launch::Device::open().unwrap(), [1, 2]);
            unsafe { shipped::scale::scale(gpu.grid(2).workgroup(2), &mut data) }.unwrap();
            unsafe { shipped::add::add(gpu.grid(2), &mut data) }.unwrap();
            println!("{data:?}");
        }"#,
    );
    let cargo = |args| without_compiler(user.cargo(args));
    let log = succeeds(cargo("run --offline").env("AMDGPU_BACKEND", "sim"));
    assert!(
        log.starts_with("[5, 8]\n") && !log.contains("prebuilt"),
        "{log}"
    );

    succeeds(cargo("doc --offline --no-deps -p shipped").env("DOCS_RS", "1"));
    let page = Consumer::target_dir().join("doc/shipped/scale/fn.scale.html");
    assert_has(&fs::read_to_string(page).unwrap(), "data");

    write_file(unpacked.join("include/factor.h"), "#define FACTOR 4\n");
    let log = fails(&mut cargo("run --offline"));
    assert_has(&log, "include/factor.h has changed");
    assert_has(&log, "/no/such/clang");
    assert!(!log.contains("bundle `add`"), "{log}");
}

#[test]
fn whatever_differs_is_named_and_compiled() {
    let author = author("reshipped");
    let check = || without_compiler(author.cargo("check"));
    let log = fails(&mut without_compiler(prebuild(&author, &["--check"])));
    assert_has(&log, "there is no prebuilt/scale.inputs");
    succeeds(prebuild(&author, &[]).env("AMDGPU_TARGETS", "gfx900"));
    let log = succeeds(&mut without_compiler(prebuild(&author, &["--check"])));
    assert_has(&log, "Fresh");

    // Each of these follows a build that passed, so Cargo must be watching the file too.
    for (path, contents, message) in [
        ("kernels/step.h", "", "kernels/step.h is new"),
        ("include/cstdlib", "", "include/cstdlib is new"),
        (
            "prebuilt/add.hipfb",
            "CCOB",
            "is not the file that its record describes",
        ),
        (
            "prebuilt/add.inputs",
            "amdgpu-prebuilt\t1\n",
            "its record is cut short",
        ),
    ] {
        succeeds(&mut check());
        let place = author.path().join(path);
        let old = fs::read(&place);
        author.file(path, contents);
        assert_has(&fails(&mut check()), message);
        old.map_or_else(|_| fs::remove_file(&place), |old| fs::write(&place, old))
            .unwrap();
    }
    for (name, value, message) in [
        (
            "STEP",
            "2",
            r#"`define "STEP" "1"` is now `define "STEP" "2"`"#,
        ),
        (
            "AMDGPU_TARGETS",
            "gfx906",
            "asks for gfx906, and it has only gfx90c",
        ),
        (
            "CFLAGS_amdgcn_amd_amdhsa",
            "-O1",
            "CFLAGS_amdgcn_amd_amdhsa is set",
        ),
        ("AMDGPU_PREBUILT", "Ignore", "/no/such/clang"),
        ("AMDGPU_PREBUILT", "maybe", "set it to `ignore`"),
    ] {
        assert_has(&fails(check().env(name, value)), message);
    }

    let bundle_of = |command: &mut Command| {
        let log = succeeds(command.args(["--message-format", "json"]));
        let (before, _) = log.split_once("add.hipfb;").unwrap();
        fs::read(format!("{}add.hipfb", before.rsplit_once(';').unwrap().1)).unwrap()
    };
    // A file that no source asks for changes nothing.
    author.file("include/notes.txt", "");
    let narrowed = bundle_of(check().env("AMDGPU_TARGETS", "gfx1100"));
    let mut from_source = author.cargo("check");
    from_source.envs([("AMDGPU_TARGETS", "gfx1100"), ("AMDGPU_PREBUILT", "ignore")]);
    assert!(narrowed == bundle_of(&mut from_source));

    author.file("include/step.h", "#define BY 7\n");
    let log = succeeds(&mut author.cargo("check"));
    assert_has(&log, "include/step.h has changed. It was compiled instead");
    fails(author.cargo("check").env("AMDGPU_PREBUILT", "require"));
    assert_has(
        &fails(&mut prebuild(&author, &["--check"])),
        "step.h has changed",
    );
}

#[test]
fn what_a_record_cannot_hold_is_refused() {
    let outside = tempfile::tempdir().unwrap();
    write_file(outside.path().join("far.h"), "");
    let author = Consumer::new("unshipped");
    let script = format!(
        r#"let mut build = Build::new();
        build.targets(["gfx90c"]).file("k.cl").prebuilt_dir("prebuilt");
        match &*std::env::var("CASE").unwrap() {{
            "closure" => build.map_ir(|_| {{}}),
            "outside" => build.flag("-include").flag({:?}),
            "searched" => build.include({:?}),
            "computed" => build.define("NAME", "\"k.h\""),
            "none" => return,
            "survived" => {{
                _ = build.clone().file("lost.cl").try_compile("lost");
                build.prebuilt_dir("other")
            }}
            "twice" => {{
                build.prebuilt_dir("other").compile("k");
                build.define("SECOND", "1")
            }}
            _ => &mut build,
        }}.compile("k");"#,
        outside.path().join("far.h"),
        outside.path()
    );
    let computed = "#ifdef NAME\n#include \"probe.h\"\n#endif\nkernel void k() {}";
    author
        .build_script(&script)
        .file("k.cl", computed)
        .file("probe.h", "#if __has_include(NAME)\n#endif\n")
        .file("prebuilt/k.hipfb", "the author's own")
        .file("src/lib.rs", "");
    for (case, message) in [
        ("closure", "the closure of `map_ir`"),
        ("outside", "far.h is outside the package"),
        ("searched", "is outside the package"),
        ("computed", "computes the name of a file"),
        ("occupied", "a file with no record is there"),
        ("survived", "a build script went on after"),
        ("twice", "it is built twice"),
        ("none", "no build script has a folder for prebuilt bundles"),
    ] {
        assert_has(&fails(prebuild(&author, &[]).env("CASE", case)), message);
    }
    assert_eq!(
        fs::read_dir(author.path().join("prebuilt"))
            .unwrap()
            .count(),
        1
    );
}

#[test]
fn a_record_holds_only_for_the_bundle_that_was_compiled_with_it() {
    let author = Consumer::new("overwritten");
    let script = r#"let mut build = Build::new();
        build.targets(["gfx90c"]).file("k.cl");
        let output = build.clone().prebuilt_dir("prebuilt").compile("k");
        std::fs::write(output.path(), "the script's own").unwrap();"#;
    author
        .build_script(script)
        .file("k.cl", "kernel void k() {}")
        .file("src/lib.rs", "");
    succeeds(&mut prebuild(&author, &[]));
    let check = || without_compiler(prebuild(&author, &["--check"]));
    succeeds(&mut check());

    // A merge keeps one side's bundle and its line, and takes a file's line from the other side.
    let [bundle, record] =
        ["hipfb", "inputs"].map(|end| author.path().join(format!("prebuilt/k.{end}")));
    let bundle_line = |text: &str| {
        text.lines()
            .find(|line| line.starts_with("bundle"))
            .unwrap()
            .to_owned()
    };
    let our_bundle = fs::read(&bundle).unwrap();
    let our_line = bundle_line(&fs::read_to_string(&record).unwrap());
    author.file("k.cl", "kernel void theirs() {}");
    succeeds(&mut prebuild(&author, &[]));
    let theirs = fs::read_to_string(&record).unwrap();
    write_file(record, theirs.replace(&bundle_line(&theirs), &our_line));
    write_file(bundle, our_bundle);
    assert_has(
        &fails(&mut check()),
        "is not the file that its record describes",
    );
}

#[test]
fn a_record_of_format_1_still_holds() {
    let user = Consumer::new("format-1");
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/prebuilt-1/.");
    succeeds(Command::new("cp").arg("-r").args([&stored, user.path()]));
    user.file(
        "src/main.rs",
        r#"amdgpu_launch::kernel!(add(data: &mut [i32]));
        amdgpu_launch::kernel!(scale(data: &mut [i32]));
        fn main() {
            amdgpu_launch::sim::each_target(|gpu| {
                let mut data = [1, 2];
                unsafe { add(gpu.grid(2), &mut data).and(scale(gpu.grid(2), &mut data))? };
                Ok(println!("{data:?}"))
            });
        }"#,
    );
    let log = succeeds(&mut without_compiler(user.cargo("run")));
    assert!(log.starts_with("[9, 12]\n[9, 12]\n"), "{log}");
}

#[test]
fn a_system_root_inside_the_package_is_an_input() {
    let author = Consumer::new("rooted");
    let script = r#"Build::new().targets(["gfx90c"]).file("k.cl").prebuilt_dir("prebuilt")
        .flag(concat!("--sysroot=", env!("CARGO_MANIFEST_DIR"), "/root")).compile("k");"#;
    author
        .build_script(script)
        .file("k.cl", "#include <size.h>\nkernel void k() {}")
        .file("root/usr/include/size.h", "")
        .file("src/lib.rs", "");
    succeeds(&mut prebuild(&author, &[]));
    author.file("root/usr/include/size.h", "#define SIZE 1\n");
    assert_has(
        &fails(&mut prebuild(&author, &["--check"])),
        "size.h has changed",
    );
}

#[test]
fn embedded_line_endings_and_the_headers_of_another_dialect_are_inputs() {
    let author = Consumer::new("decided");
    let script =
        r#"Build::new().targets(["gfx90c"]).file("k.cl").prebuilt_dir("prebuilt").compile("k");"#;
    let source = "#if __OPENCL_C_VERSION__ >= 200\n#include \"newer.h\"\n#endif
        constant uchar table[] = {\n#embed \"table.txt\"\n};
        kernel void k(global int *p) { *p = sizeof table; }";
    author
        .build_script(script)
        .file("k.cl", source)
        .file("src/lib.rs", "");
    for (newer, file, text) in [
        ("nonsense", "newer.h", ""),
        ("#error not for 2.0", "newer.h", ""),
        ("nonsense", "table.txt", "a\r\nb"),
    ] {
        author.file("newer.h", newer).file("table.txt", "a\nb");
        succeeds(&mut prebuild(&author, &[]));
        author.file(file, text);
        let log = fails(&mut prebuild(&author, &["--check"]));
        assert_has(&log, &format!("{file} has changed"));
    }
}
