//! What Cargo runs, and when.

use std::fs;
use std::process::Command;

use test_support::rocm::{Machine, Runtime};
use test_support::{Consumer, fails, succeeds};

use crate::project::assert_mentions;

fn consumer(name: &str) -> Consumer {
    let consumer = Consumer::new(name);
    consumer
        .build_script(
            r#"let output = Build::new().targets(["gfx90c"]).include("first").include("last").file("kernels/k.cl")
                .source(amdgpu_build::Source::string("s.cl", "kernel void s() {}")).compile("kernels");
            assert_eq!(output.is_stand_in(), !output.path().exists());"#,
        )
        .file("kernels/k.cl", "#include \"n.h\"\n#warning first line\nkernel void k(global int *x) { *x = N; }")
        .file("first/other.h", "")
        .file("last/n.h", "#define N 1")
        .file(
            "src/main.rs",
            "amdgpu_launch::kernel!(pub k(x: &mut [i32]));
            fn main() {
                let (gpu, mut x) = (amdgpu_launch::Device::open().unwrap(), [0]);
                unsafe { k(gpu.grid(1), &mut x).unwrap() };
                print!(\"{}\", x[0]);
            }",
        );
    consumer
}

fn run(name: &str) -> String {
    let mut program = Command::new(Consumer::target_dir().join("debug").join(name));
    succeeds(Machine::new(Runtime::Sim, "gfx90c").apply(&mut program))
}

#[test]
fn each_input_rebuilds_and_nothing_else_does() {
    let consumer = consumer("reruns");
    let result = || {
        assert_mentions(
            succeeds(&mut consumer.cargo("build")),
            &["kernels/k.cl:2:2: warning: first line"],
        );
        let again = succeeds(&mut consumer.cargo("build -v"));
        assert!(
            !again.contains("Running") && !again.contains("Dirty"),
            "{again}"
        );
        run("reruns")
    };
    assert_eq!(result(), "1");
    consumer.file("last/n.h", "#define N 2");
    assert_eq!(result(), "2");
    consumer.file("first/n.h", "#define N 3");
    assert_eq!(result(), "3");
    fs::remove_file(consumer.path().join("first/n.h")).unwrap();
    assert_eq!(result(), "2");
    consumer.file("nine.h", "#define N 9");
    consumer.file("last/n.h", "#ifndef N\n#define N 4\n#endif");
    assert_eq!(result(), "4");
    succeeds(
        consumer
            .cargo("build")
            .env("CFLAGS_amdgcn_amd_amdhsa", "-include nine.h"),
    );
    assert_eq!(run("reruns"), "9");
    assert_mentions(
        fails(consumer.cargo("build").env("AMDGPU_TARGETS", "gfx1")),
        &["AMDGPU_TARGETS"],
    );
}

#[test]
fn a_file_that_the_script_makes_code_from_rebuilds() {
    let consumer = consumer("templated");
    consumer.file("k.txt", "kernel void k(global int *x) { *x = @; }");
    consumer.file("values/n.txt", "1").build_script(
        r#"let [text, n] = ["k.txt", "values/n.txt"].map(|name| std::fs::read_to_string(name).unwrap());
        let source = amdgpu_build::Source::string("k.cl", text.replace('@', &n));
        Build::new().targets(["gfx90c"]).source(source).compile("kernels");"#,
    );
    let result = || {
        consumer.build();
        assert_mentions(
            succeeds(&mut consumer.cargo("build -v")),
            &["Fresh templated"],
        );
        run("templated")
    };
    assert_eq!(result(), "1");
    consumer.file("values/n.txt", "2");
    assert_eq!(result(), "2");
    consumer.file("k.txt", "kernel void k(global int *x) { *x = -@; }");
    assert_eq!(result(), "-2");

    let read = r#"std::fs::read_to_string("values/n.txt").unwrap()"#;
    let out = r#"std::env::var("OUT_DIR").unwrap()"#;
    consumer.file("kernels/k.cl", "kernel void k(global int *x) { *x = N; }");
    for option in [
        format!(
            r##"flag("-include").flag({{
                std::fs::write({out} + "/n.h", "#define N ".to_owned() + &{read}).unwrap();
                {out} + "/n.h"
            }})"##
        ),
        format!(
            r#"define("N", "777").map_ir(|ir| ir.text = ir.text.replace(" 777", &format!(" {{}}", {read})))"#
        ),
    ] {
        consumer.build_script(&format!(
            r#"Build::new().targets(["gfx90c"]).file("kernels/k.cl").{option}.compile("kernels");"#
        ));
        for n in ["3", "4"] {
            consumer.file("values/n.txt", n);
            assert_eq!(result(), n);
        }
    }
}

#[test]
fn profiles_that_share_an_output_folder_embed_their_own_bundles() {
    let consumer = consumer("shared-out");
    consumer.build_script(
        r#"let n = if std::env::var("DEBUG").unwrap() == "true" { "1" } else { "2" };
        Build::new().targets(["gfx90c"]).out_dir("bundles").define("N", n).include("last")
            .file("kernels/k.cl").compile("kernels");"#,
    );
    consumer.file("last/n.h", "");
    for (debug, wanted) in [("true", "1"), ("false", "2"), ("true", "1")] {
        let setting = format!("--config=profile.dev.package.shared-out.debug={debug}");
        succeeds(consumer.cargo("build").arg(setting));
        assert_eq!(run("shared-out"), wanted);
    }
}

#[test]
fn a_new_header_in_the_packages_root_rebuilds() {
    let consumer = consumer("rooted");
    consumer.build_script(
        r#"Build::new().targets(["gfx90c"]).include(".").include("later").include("last")
            .file("kernels/k.cl").compile("kernels");"#,
    );
    let result = || {
        consumer.build();
        consumer.file("notes.txt", "No kernel reads this.");
        assert_mentions(succeeds(&mut consumer.cargo("build -v")), &["Fresh rooted"]);
        run("rooted")
    };
    assert_eq!(result(), "1");
    consumer.file("later/n.h", "#define N 2");
    assert_eq!(result(), "2");
    consumer.file(
        "n.h",
        "#if __has_include(\"more.h\")\n#define N 4\n#else\n#define N 3\n#endif",
    );
    assert_eq!(result(), "3");
    consumer.file("more.h", "");
    assert_eq!(result(), "4");
}

#[test]
fn a_new_include_folder_rebuilds_a_source_that_probes() {
    let consumer = consumer("awaited");
    consumer.build_script(
        r#"Build::new().targets(["gfx90c"]).include("later").include("last")
            .file("kernels/k.cl").compile("kernels");"#,
    );
    consumer.file("last/n.h", "#ifdef __has_include\n#endif\n#define N 1");
    consumer.build();
    assert_mentions(
        succeeds(&mut consumer.cargo("build -v")),
        &["Fresh awaited"],
    );
    assert_eq!(run("awaited"), "1");
    consumer.file("later/n.h", "#define N 2");
    consumer.build();
    assert_eq!(run("awaited"), "2");
}

#[test]
fn a_header_that_a_macro_probes_for_outside_the_folders_rebuilds() {
    let consumer = consumer("wrapped");
    consumer.file("config/other.h", "").file(
        "last/n.h",
        "#define HAS(name) __has_include(name)
        #if HAS(\"../config/more.h\")\n#define N 2\n#else\n#define N 1\n#endif",
    );
    consumer.build();
    assert_eq!(run("wrapped"), "1");
    consumer.file("config/more.h", "");
    consumer.build();
    assert_eq!(run("wrapped"), "2");
}

#[test]
fn a_probe_for_a_name_that_macros_piece_together_rebuilds() {
    let consumer = consumer("pieced");
    consumer.file("config/other.h", "").file(
        "last/n.h",
        "#define TEXT(name) #name\n#define NAME(name) TEXT(name)\n#define UP ..
        #if __has_include(NAME(UP/config/more.h))\n#define N 2\n#else\n#define N 1\n#endif",
    );
    consumer.build();
    assert_eq!(run("pieced"), "1");
    consumer.file("config/more.h", "");
    consumer.build();
    assert_eq!(run("pieced"), "2");
}

#[test]
fn sources_in_a_chosen_output_folder_are_watched() {
    let consumer = Consumer::new("chosen-folder");
    consumer.file("kernels/k.cl", "kernel void k() {}").file("src/main.rs", "fn main() {}").build_script(
        r#"let generated = format!("{}/g.cl", std::env::var("OUT_DIR").unwrap());
        std::fs::write(&generated, "kernel void g() {}").unwrap();
        Build::new().targets(["gfx90c"]).file("kernels/k.cl").file(generated).out_dir("kernels").compile("k");"#,
    );
    consumer.build();
    assert_mentions(
        succeeds(&mut consumer.cargo("build -v")),
        &["Fresh chosen-folder"],
    );
    consumer.file("kernels/k.cl", "broken");
    assert_mentions(fails(&mut consumer.cargo("build")), &["k.cl:1:1"]);
}

#[test]
fn a_stand_in_serves_only_documentation() {
    let consumer = consumer("documented");
    let without_compiler = |args| {
        let mut cargo = consumer.cargo(args);
        cargo.env("AMDGPU_CLANG", "/no/clang");
        cargo
    };
    assert_mentions(
        fails(&mut without_compiler("check")),
        &["cannot run /no/clang"],
    );
    succeeds(without_compiler("doc --no-deps").env("DOCS_RS", "1"));
    let page = fs::read_to_string(Consumer::target_dir().join("doc/documented/fn.k.html")).unwrap();
    assert_mentions(page, &["PointerMutArg", "i32"]);
    fails(without_compiler("build").env("DOCS_RS", "1"));

    consumer.build();
    assert_eq!(run("documented"), "1");
}

#[test]
fn an_older_file_that_is_moved_over_a_source_rebuilds() {
    let consumer = consumer("moved");
    let kernel = |n: u32| format!("kernel void k(global int *x) {{ *x = {n}; }}");
    consumer.file("older.cl", kernel(2));
    consumer.file("kernels/k.cl", kernel(1));
    consumer.build_script(r#"Build::new().targets(["gfx90c"]).file("kernels/k.cl").compile("k");"#);
    consumer.build();
    assert_eq!(run("moved"), "1");
    assert_mentions(succeeds(&mut consumer.cargo("build -v")), &["Fresh moved"]);
    let root = consumer.path();
    fs::rename(root.join("older.cl"), root.join("kernels/k.cl")).unwrap();
    consumer.build();
    assert_eq!(run("moved"), "2");
}
