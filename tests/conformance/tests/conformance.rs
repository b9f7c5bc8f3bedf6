//! As much of the conformance runs as CI has time for, and proof that they can fail.

use std::fs;
use std::path::Path;

use conformance::pocl::Pocl;
use conformance::report::{Options, Report};
use conformance::{compare, piglit};

fn options(targets: &str) -> Options {
    Options {
        targets: amdgpu_object::TargetId::parse_list(targets).unwrap(),
        rotate: true,
        decoder: true,
        flags: Vec::new(),
    }
}

fn pocl(seconds: u32) -> Pocl {
    let program = env!("CARGO_BIN_EXE_compare").into();
    Pocl { program, seconds }
}

fn counts(report: &Report) -> [usize; 3] {
    [report.passed, report.failed, report.skipped]
}

/// Every case, each file on one of the six targets.
#[test]
fn piglit_passes() {
    let options = options(conformance::report::TARGETS);
    let report = piglit::run(Path::new(piglit::DEBIAN_TESTS), &options).unwrap();
    assert_eq!([report.failed, report.any_nan], [0, 0], "{}", report.lines);
    assert!((1..=10).contains(&report.repaired), "{}", report.lines);
    assert!(
        report.passed > 1250 && report.instructions > 0,
        "{report}\n{}",
        report.lines
    );
}

#[test]
fn generated_programs_agree_with_pocl() {
    let report =
        compare::generated(0..12, &pocl(600), &options(conformance::report::TARGETS)).unwrap();
    assert_eq!(counts(&report), [12, 0, 0], "{}", report.lines);
}

/// A divisor just under a power of two puts the quotient a hair above a tie.
#[test]
fn division_rounds_as_the_host_does_next_to_a_tie() {
    let divisors = (1..254).map(|exponent| f32::from_bits(exponent << 23 | 0x7f_ffff));
    let pairs: Vec<_> = divisors
        .flat_map(|b| [-100, 0, 100].map(|power| (2f32.powi(power), b)))
        .collect();
    let list = |value: fn(&(f32, f32)) -> f32| {
        let words: Vec<_> = pairs
            .iter()
            .map(|pair| value(pair).to_bits().to_string())
            .collect();
        format!("buffer uint[{}] {}", words.len(), words.join(" "))
    };
    let file = format!(
        "[config]\nbuild_options: -cl-fp32-correctly-rounded-divide-sqrt\n[test]\nkernel_name: divide\n\
         dimensions: 1\nglobal_size: {} 0 0\narg_out: 0 {}\narg_in: 1 {}\narg_in: 2 {}\n[program source]\n\
         kernel void divide(global float *q, global float *a, global float *b) {{\n\
         size_t i = get_global_id(0); q[i] = a[i] / b[i]; }}\n",
        pairs.len(),
        list(|(a, b)| a / b),
        list(|pair| pair.0),
        list(|pair| pair.1),
    );
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("divide.program_test"), file).unwrap();
    let report = piglit::run(folder.path(), &options("gfx1100")).unwrap();
    assert_eq!(counts(&report), [1, 0, 0], "{}", report.lines);
}

#[test]
fn the_piglit_runner_tells_right_from_wrong() {
    let folder = tempfile::Builder::new()
        .prefix("piglit é ")
        .tempdir()
        .unwrap();
    let file = "\u{feff}[config]
kernel_name: add  # a comment
[test]
name: right
arg_out: 0 buffer float3[1] 1.5 \\
    0x1.4p1 3.5000002 tolerance 1 ulp
arg_in: 1 float3 1 2 3
[test]
name: wrong
arg_out: 0 buffer float3[1] 1.5 2.5 3.5000005 tolerance 1 ulp
arg_in: 1 float3 1 2 3
[test]
name: number for NaN
arg_out: 0 buffer float3[1] 1.5 2.5 nan
arg_in: 1 float3 1 2 3
[test]
name: overrun
arg_out: 0 buffer float[1] 1.5
arg_in: 1 float3 1 2 3
[test]
name: malformed
arg_out: 0 buffer float[2] 1
[program source]
#define HALF 0.5f
kernel void add(global float3 *out, float3 in) { *out = in + HALF; }
";
    fs::write(
        folder.path().join("a.program_test"),
        file.replace('\n', "\r\n"),
    )
    .unwrap();
    fs::write(folder.path().join("b.cl"), "/*!\n[config]\n!*/ not OpenCL").unwrap();

    let report = piglit::run(folder.path(), &options("gfx1100")).unwrap();
    let lines = &report.lines;
    assert_eq!(counts(&report), [1, 3, 1], "{lines}");
    assert_eq!(report.any_nan, 1);
    for line in [
        "wrong [gfx1100]: argument 0[0].s2 is 3.5, not 3.5000004",
        "any-NaN a.program_test: number for NaN",
        "FAIL a.program_test: overrun",
        "2 values wanted, 1 found",
        "skip b.cl [gfx1100]: plain clang fails",
    ] {
        assert!(lines.contains(line), "no `{line}` in {lines}");
    }
}

#[test]
fn comparing_files_tells_a_difference_from_undefined_behaviour() {
    let folder = tempfile::tempdir().unwrap();
    let source = "
kernel void same(global int *out) { out[get_global_id(0)] *= 3; }
kernel void overruns(global int *out) { out[get_global_id(0) + (get_local_size(0) == 256 ? -1 : 0)] = 1; }
kernel void differs(global int *out) {
#ifdef __AMDGCN__
    out[get_global_id(0)] = -1;
#endif
}";
    fs::write(folder.path().join("three.cl"), source).unwrap();
    let report = compare::files(&[folder.path().into()], &pocl(600), &options("gfx90c")).unwrap();
    assert!(
        report
            .lines
            .contains("differs [gfx90c]: argument 0[0] is -1"),
        "{}",
        report.lines
    );
    // The overrun only costs its kernel the first guess.
    assert_eq!(counts(&report), [2, 1, 0], "{}", report.lines);
}

#[test]
fn a_crash_or_a_hang_in_pocl_fails_one_case() {
    let compare = |in_pocl: &str, other_kernel: &str, seconds| {
        let folder = tempfile::tempdir().unwrap();
        let source = format!(
            "kernel void bad(volatile global int *out) {{
                out[get_global_id(0)] = 1;
            #if !defined __AMDGCN__ && !defined __SPIR__
                {in_pocl};
            #endif
            }}
            {other_kernel}"
        );
        fs::write(folder.path().join("a.cl"), source).unwrap();
        compare::files(&[folder.path().into()], &pocl(seconds), &options("gfx90c")).unwrap()
    };
    let good = "kernel void good(global int *out) { out[get_global_id(0)] = 2; }";
    let crash = compare("__builtin_trap()", good, 600);
    assert_eq!(counts(&crash), [1, 1, 0], "{}", crash.lines);
    assert!(
        crash.lines.contains("bad [gfx90c]: PoCL's process failed"),
        "{}",
        crash.lines
    );
    let hang = compare("while (out[get_global_id(0)] == 1) {}", "", 1);
    assert_eq!(counts(&hang), [0, 1, 0], "{}", hang.lines);
    assert!(
        hang.lines.contains("did not end within 1 s"),
        "{}",
        hang.lines
    );
}
