//! Every way to name an input reaches the cache, and so does a change made during a build.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use amdgpu_object::CodeObject;
use test_support::{fails, succeeds};

use crate::project::*;

/// A kernel that stores the `int` which `value` spells, after `prelude`.
fn kernel(prelude: &str, value: &str) -> String {
    format!("{prelude}\nconstant int answer = {value};\nkernel void k() {{}}\n")
}

fn answer(bundle: &[u8]) -> u8 {
    let bundle = amdgpu_object::Bundle::parse(bundle).unwrap();
    let object = CodeObject::parse(bundle.objects().next().unwrap().1).unwrap();
    object.symbol_bytes("answer").unwrap()[0]
}

/// One way to name an input: a source, its flags, and edits that each change what `answer` holds.
struct Way {
    source: (&'static str, String),
    flags: &'static str,
    files: &'static [(&'static str, &'static str)],
    /// A file, its text, and the answer while it is there.
    edit: (&'static str, &'static str, u8),
}

/// A source with a probe depends on its folders' listings.
const PROBES_AND_INCLUDES: &str = "#if __has_include(\"none\")\n#endif\n#include \"sub/n.h\"";

fn ways() -> Vec<Way> {
    let included = || ("src/k.cl", kernel("#include \"sub/n.h\"", "N"));
    let probing = |test: &str| {
        let text = format!("{test}\n#define N 2\n#else\n#define N 1\n#endif");
        ("src/k.cl", kernel(&text, "N"))
    };
    let assembly = |directive: &str| {
        let text = format!(
            "__asm__(\".rodata\\n.globl answer\\n.size answer, 1\\nanswer:\\n{directive}\\n.text\");
            kernel void k() {{}}"
        );
        ("src/k.cl", text)
    };
    let way = |source, flags, files, edit| Way {
        source,
        flags,
        files,
        edit,
    };
    const LAST: (&str, &str) = ("last/sub/n.h", "#define N 1");
    const SHADOW: (&str, &str, u8) = ("first/sub/n.h", "#define N 2", 2);
    const IN_ROOT: (&str, &str, u8) = ("sub/n.h", "#define N 2", 2);
    let plain = || ("src/k.cl", kernel("", "N"));
    let preprocessed = ".rodata\n.size answer, 1\nanswer:\n#if __has_include(\"x.h\")\n.byte 2\n\
         #else\n.byte 1\n#endif\n";
    vec![
        way(included(), "-Ifirst -Ilast", &[LAST], SHADOW),
        way(
            included(),
            "--include-directory=first -Ilast",
            &[LAST],
            SHADOW,
        ),
        way(included(), "-Wp,-Ifirst -idirafterlast", &[LAST], SHADOW),
        way(
            included(),
            "-iprefix./ -iwithprefixbeforefirst -isystemlast",
            &[LAST],
            SHADOW,
        ),
        way(
            included(),
            "@flags",
            &[LAST, ("flags", "-I first\r\n-I last")],
            SHADOW,
        ),
        way(
            included(),
            "-MMD -isystemlast",
            &[LAST],
            ("last/sub/n.h", "#define N 2", 2),
        ),
        way(
            included(),
            "-Ia\\b",
            &[("a\\b/sub/n.h", "#define N 1")],
            ("a\\b/sub/n.h", "#define N 2", 2),
        ),
        way(
            probing("#if X"),
            "-Wp,-DX=__has_include(\"x.h\")",
            &[],
            ("src/x.h", "", 2),
        ),
        way(included(), "-I. -Ilast", &[LAST], IN_ROOT),
        way(
            included(),
            "-I/proc/self/cwd/first/ -Ilast",
            &[LAST, ("first/x", "")],
            SHADOW,
        ),
        way(
            included(),
            "-iprefix/proc/self/cwd/ -iwithprefixbeforefirst -isystemlast",
            &[LAST, ("first/x", "")],
            SHADOW,
        ),
        way(
            included(),
            "-Ifirst -Ilast",
            &[LAST, ("first/sub/n.h/inside", "")],
            SHADOW,
        ),
        way(
            included(),
            "-Ifirst -Ilast",
            &[LAST, ("first/sub", "")],
            SHADOW,
        ),
        way(plain(), "-includesub/n.h -Ilast", &[LAST], IN_ROOT),
        way(
            plain(),
            "@flags",
            &[("flags", "-DN=1")],
            ("flags", "-DN=2", 2),
        ),
        way(
            plain(),
            "@a",
            &[("a", "@b"), ("b", "-DN=1")],
            ("b", "-DN=2", 2),
        ),
        way(
            plain(),
            "--config=./a.cfg",
            &[("a.cfg", "@b"), ("b", "-DN=1")],
            ("b", "-DN=2", 2),
        ),
        way(
            plain(),
            "--config-user-dir=last --config=./a.cfg",
            &[("a.cfg", "--config=b.cfg"), ("last/b.cfg", "-DN=1")],
            ("last/b.cfg", "-DN=2", 2),
        ),
        way(
            plain(),
            "--config-user-dir=first --config-system-dir=last --config=a.cfg",
            &[("last/a.cfg", "-DN=1")],
            ("first/a.cfg", "-DN=2", 2),
        ),
        way(
            included(),
            "-Ilast -Wp,-remap-file,last/sub/n.h;other.h",
            &[LAST, ("other.h", "#define N 1")],
            ("other.h", "#define N 2", 2),
        ),
        way(
            probing("#if __has_\\\ninclude(\"../x.h\")"),
            "",
            &[],
            ("x.h", "", 2),
        ),
        way(
            probing("#define HAS(a) __has ## _include(a)\n#if HAS(\"../x.h\")"),
            "",
            &[],
            ("x.h", "", 2),
        ),
        way(
            assembly(".incbin \\\"n\\\""),
            "-Wa,-Ilast",
            &[("last/n", "\x01")],
            ("last/n", "\x02", 2),
        ),
        way(
            assembly(".incbin \\\"n\\\""),
            "-Ilast -Xassembler -Ifirst",
            &[("last/n", "\x01")],
            ("first/n", "\x02", 2),
        ),
        way(
            (
                "src/k.s",
                ".rodata\n.size answer, 1\nanswer:\n.incbin \"n\"\n".into(),
            ),
            "--config=./a.cfg",
            &[("a.cfg", "-Wa,-I,last"), ("last/n", "\x01")],
            ("last/n", "\x02", 2),
        ),
        way(plain(), "-Wp,@b", &[("b", "-DN=1")], ("b", "-DN=2", 2)),
        way(
            probing("#if __has_include(\"x.h\")"),
            "",
            &[],
            ("src/x.h", "", 2),
        ),
        way(
            probing("#if __has_include(\"../x.h\")"),
            "",
            &[],
            ("x.h", "", 2),
        ),
        way(
            probing("#if __has_embed(<a/x>)"),
            "--embed-dir=last",
            &[LAST],
            ("last/a/x", "x", 2),
        ),
        way(
            probing("#if __has_include(X)"),
            "-DX=\"../x\"",
            &[],
            ("x", "", 2),
        ),
        way(
            probing("#define HAS(a) __has ## _include(a)\n#if HAS(<sub/x.h>)"),
            "-Ilast",
            &[LAST],
            ("last/sub/x.h", "", 2),
        ),
        way(
            probing("#define HAS(a) __has_include(<../a>)\n#if HAS(x.h)"),
            "-Ilast",
            &[LAST],
            ("x.h", "", 2),
        ),
        way(
            ("src/k.cl", kernel(PROBES_AND_INCLUDES, "N")),
            "-Ifirst -Ilast",
            &[LAST, ("first/sub/CACHEDIR.TAG", "")],
            SHADOW,
        ),
        way(
            ("src/k.cl", kernel("", "\n#embed \"n\"\n")),
            "-w",
            &[("src/n", "\x01")],
            ("src/n", "\x02", 2),
        ),
        way(
            ("src/k.cl", kernel("", "\n#embed \"sub/n\"\n")),
            "-w --embed-dir=last",
            &[("last/sub/n", "\x01")],
            ("sub/n", "\x02", 2),
        ),
        way(
            (
                "src/k.cl",
                format!(
                    "#ifdef AGAIN\n#define N 1\n#else\n#define AGAIN\n{}#endif",
                    kernel("#include <k.cl>", "N")
                ),
            ),
            "-Ifirst -Isrc",
            &[],
            ("first/k.cl", "#define N 2", 2),
        ),
        way(probing("#if __has_embed(\"n\")"), "", &[], ("n", "x", 2)),
        way(
            included(),
            "-Ffirst -Ilast",
            &[LAST],
            ("first/sub.framework/Headers/n.h", "#define N 2", 2),
        ),
        way(
            assembly(".include \\\"a.inc\\\""),
            "-Ilast",
            &[("last/a.inc", ".INCLUDE \"b\"\n"), ("last/b", ".byte 1\n")],
            ("last/b", ".byte 2\n", 2),
        ),
        way(
            assembly(".incbin \\\"n\\\""),
            "-Ilast",
            &[("last/n", "\x01")],
            ("n", "\x02", 2),
        ),
        way(
            assembly(".irp x, n\\n.incbin \\\"\\\\x\\\"\\n.endr"),
            "",
            &[("n", "\x01")],
            ("n", "\x02", 2),
        ),
        way(
            ("src/k.S", preprocessed.into()),
            "",
            &[],
            ("src/x.h", "", 2),
        ),
        way(
            (
                "src/k.s",
                ".rodata\n.size answer, 1\nanswer:\n.include \"n\"\n".into(),
            ),
            "@flags",
            &[
                ("flags", "-Ifirst -Ilast"),
                ("last/n", ".byte 1\n"),
                ("first/n/inside", ""),
            ],
            ("first/n", ".byte 2\n", 2),
        ),
    ]
}

/// Removes whatever is at `path`, or is a file where it needs a folder.
fn clear(path: &Path) {
    drop(fs::remove_dir_all(path));
    path.ancestors()
        .for_each(|step| drop(fs::remove_file(step)));
}

#[test]
fn after_random_edits_to_every_kind_of_input_the_answer_is_the_sources() {
    let ways = ways();
    build_tests::in_parallel(&Vec::from_iter(ways.iter().zip(0..)), |(way, seed)| {
        let mut random = fastrand::Rng::with_seed(*seed);
        let project = Project::new();
        let (edited, text, changed) = way.edit;
        project.file(way.source.0, &way.source.1);
        let mut is_edited = false;
        // The first step fills the cache, and the second always edits.
        for step in 0..5 {
            if step == 0 || is_edited && random.bool() {
                clear(&project.path(edited));
                for (name, text) in way.files {
                    clear(&project.path(name));
                    project.file(name, text);
                }
                is_edited = false;
            } else if !is_edited {
                clear(&project.path(edited));
                project.file(edited, text);
                is_edited = true;
            }
            let args = format!("gfx90c {} {}", way.source.0, way.flags);
            succeeds(&mut project.script(args.trim_end()));
            let expected = if is_edited { changed } else { 1 };
            let found = answer(&project.script_bundle());
            assert_eq!(found, expected, "step {step} of {args}: {}", way.source.1);
        }
    });
}

#[test]
fn a_new_link_to_a_listed_folder_shadows_a_header() {
    let project = Project::new();
    project.file("src/k.cl", kernel(PROBES_AND_INCLUDES, "N"));
    project.file("src/other/n.h", "#define N 2");
    project.file("src/zone/n.h", "#define N 3");
    project.file("last/sub/n.h", "#define N 1");
    let result = || {
        succeeds(&mut project.script("gfx90c src/k.cl -Ilast"));
        answer(&project.script_bundle())
    };
    // One folder is listed before the link, and the other after it.
    for (folder, wanted) in [("other", 2), ("zone", 3)] {
        assert_eq!(result(), 1);
        std::os::unix::fs::symlink(folder, project.path("src/sub")).unwrap();
        assert_eq!(result(), wanted);
        fs::remove_file(project.path("src/sub")).unwrap();
    }
}

#[test]
fn another_checkout_embeds_its_own_data() {
    let projects = [Project::new(), Project::new()];
    for (project, value) in projects.iter().zip(1..) {
        project.file("src/k.cl", kernel("", "\n#embed \"n\"\n"));
        project.file("src/n", [value]);
        let mut script = project.script("gfx90c src/k.cl -w");
        succeeds(script.env("AMDGPU_CACHE_DIR", projects[0].path("cache")));
        assert_eq!(answer(&project.script_bundle()), value);
    }
}

#[test]
fn a_link_that_leads_elsewhere_or_becomes_a_copy_is_a_change() {
    let twice = "0\n#include \"../a/once.h\"\n#include \"../b/once.h\"\n";
    let embeds = "\n#embed \"n\"\n";
    let copy = "rm b; cp -r a b";
    for (value, args, link, change) in [
        (twice, "src/k.cl", "ln -s a b", copy),
        (twice, "src/k.cl", "cp -rl a b", "rm -r b; cp -r a b"),
        (
            "\n#include <n.h>\n",
            "src/k.cl -Ia -Ib -Isrc",
            "ln -s a b",
            "rm b; mv other b",
        ),
        (embeds, "b/k.cl -w", "ln -s src b", "ln -sfn other b"),
        (embeds, "k.cl -w", "ln -s src/k.cl .", "ln -sf other/k.cl ."),
    ] {
        let project = Project::new();
        project.file("a/once.h", "#pragma once\n+ 1\n");
        for (folder, number) in [("src", 1), ("other", 2)] {
            project.file(&format!("{folder}/k.cl"), kernel("", value));
            project.file(&format!("{folder}/n.h"), number.to_string());
            project.file(&format!("{folder}/n"), [number]);
        }
        for (step, wanted) in [(link, 1), (change, 2)] {
            succeeds(
                Command::new("sh")
                    .args(["-c", step])
                    .current_dir(project.path("")),
            );
            succeeds(&mut project.script(&format!("gfx90c {args}")));
            assert_eq!(answer(&project.script_bundle()), wanted, "{step}");
        }
    }
}

#[test]
fn a_new_precompiled_form_of_a_forced_header_is_seen() {
    let project = Project::new();
    project.file("k.cl", kernel("", "N"));
    project.file("n.h", "#define N 1");
    succeeds(&mut project.script("gfx90c k.cl -includen.h"));
    project.file("n.h.pch", "damaged");
    assert_mentions(
        fails(&mut project.script("gfx90c k.cl -includen.h")),
        &["n.h.pch"],
    );
}

/// A clang that runs the shell's `before` and `after` around its call number `turn`.
fn meddling_clang(project: &Project, turn: u32, before: &str, after: &str) -> std::path::PathBuf {
    let clang = default_toolchain().clang().display().to_string();
    let script = format!(
        "#!/bin/sh
        case \"$*\" in *k.cl*) echo >>turns;; *) exec '{clang}' \"$@\";; esac
        [ \"$(wc -l <turns)\" != {turn} ] || {{ {before}; }}
        '{clang}' \"$@\"; status=$?
        [ \"$(wc -l <turns)\" != {turn} ] || {{ {after}; }}
        exit $status\n"
    );
    // Another process writes the program: one that this process has open cannot be run.
    let text = project.file("tools/text", script);
    succeeds(
        Command::new("install")
            .arg(text)
            .arg(project.path("tools/clang")),
    );
    project.path("tools/clang")
}

#[test]
fn a_change_during_a_build_never_outlasts_it() {
    // Each pair makes a change before a run of clang, and undoes it after. Moves keep a file's time.
    let changes = [
        (
            "mv src/k.cl kept; mv other/k.cl src",
            "mv src/k.cl other; mv kept src/k.cl",
        ),
        (
            "mv last/n.h kept; mv other/n.h last",
            "mv last/n.h other; mv kept last/n.h",
        ),
        ("mv last kept; mv other last", "mv last other; mv kept last"),
        ("ln -sfn other link", "ln -sfn last link"),
        ("mv other/n.h first", "mv first/n.h other"),
    ];
    let mut cases = Vec::new();
    for (change, undo) in changes {
        for turn in [1, 2] {
            cases.extend([(change, undo, turn, true), (change, undo, turn, false)]);
        }
    }
    build_tests::in_parallel(&cases, |&(change, undo, turn, undoes_at_once)| {
        let project = Project::new();
        project.file("src/k.cl", kernel("#include <n.h>", "N"));
        project.file("other/k.cl", kernel("", "2"));
        project.file("last/n.h", "#define N 1");
        project.file("other/n.h", "#define N 2");
        project.file("first/unrelated.h", "");
        std::os::unix::fs::symlink("last", project.path("link")).unwrap();
        let after = if undoes_at_once { undo } else { ":" };
        let clang = meddling_clang(&project, turn, change, after);
        let build = || {
            let mut script = project.script("gfx90c src/k.cl -Ifirst -Ilink");
            succeeds(script.env("AMDGPU_CLANG", &clang));
            answer(&project.script_bundle())
        };
        let case = format!("{change} at run {turn}, undone at once: {undoes_at_once}");
        let during = build();
        if undoes_at_once {
            // A header that has come and gone leaves no trace but the time of its folder.
            assert!(during == 1 || change.ends_with("first"), "{case}");
        } else {
            assert_eq!(during, 2, "{case}");
            succeeds(
                Command::new("sh")
                    .args(["-c", undo])
                    .current_dir(project.path("")),
            );
        }
        assert_eq!(build(), 1, "{case}");
    });
}

#[test]
fn a_source_that_never_rests_is_named() {
    let project = Project::new();
    let path = project.file("k.cl", SAXPY);
    let mut build = project.build("gfx90c");
    build
        .file(&path)
        .on_progress(move |_| fs::write(&path, SAXPY).unwrap());
    let error = build.try_compile("kernels").unwrap_err();
    assert_mentions(error, &["k.cl changed during each of 3 builds"]);
}

#[test]
fn code_and_signature_come_from_one_text() {
    let project = Project::new();
    let path = project.file("k.cl", "kernel void k(global int *x) {}");
    let edited = AtomicBool::new(false);
    let mut build = project.build("gfx90c gfx1100");
    build.jobs(1).file(&path).on_progress(move |_| {
        if !edited.swap(true, Ordering::Relaxed) {
            fs::write(&path, "kernel void k(global float *x) { *x = 1; }").unwrap();
        }
    });
    let output = build.compile("kernels");
    assert_eq!(bytes(&output), bytes(&build.no_cache().compile("clean")));
}

#[test]
fn a_response_file_that_names_itself_is_refused() {
    let project = Project::new();
    project.file("k.cl", SAXPY);
    project.file("flags", "@flags");
    assert_mentions(
        fails(&mut project.script("gfx90c k.cl @flags")),
        &["flags names itself"],
    );
}

/// Later clangs' drivers write no dependency file for a device's half of a HIP source.
#[test]
fn hip_sources_are_rebuilt_for_an_edited_header_or_template() {
    const TEMPLATE: &str = "template <int n> __attribute__((global)) void k() {}\n";
    let constant = |value: &str| format!("__attribute__((constant)) int answer = {value};\n");
    for toolchain in every_clang() {
        let project = Project::new();
        let path = project.path("k.hip");
        let mut source = amdgpu_build::Source::file(&path);
        source.instances(["k<1>"]);
        // The header changes, and then the source, which the file of instances includes.
        for (header, sum, expected) in [(1, "N", 1), (2, "N", 2), (2, "N + 1", 3)] {
            project.file("n.h", format!("#define N {header}\n"));
            project.file(
                "k.hip",
                format!("#include \"n.h\"\n{TEMPLATE}{}", constant(sum)),
            );
            let mut build = project.build("gfx900");
            build.toolchain(toolchain.clone()).source(&source);
            let output = build.try_compile("k").unwrap();
            assert_eq!(answer(&bytes(&output)), expected, "{toolchain}");
        }
    }
}
