//! Kernels that call a function which their compiler has not seen.

use std::process::Command;

use amdgpu_build::{Build, Output, Source};
use amdgpu_launch::Arg;
use amdgpu_launch::sim::Simulator;
use amdgpu_object::CodeObject;
use test_support::succeeds;

use crate::project::{Project, assert_mentions, default_toolchain, object};

const CALLER: &str = "uint twice(uint);
    kernel void k(global uint *p) { p[0] = twice(p[0]); }
    kernel void alone(global uint *p) { p[0] = 1; }";

/// A function that passes its argument through `s95`, which it must preserve, and `v200`.
fn callee(more: &str) -> Source {
    let text = format!(
        ".text\n.globl twice\n.p2align 2\n.type twice,@function\ntwice:
        s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
        s_mov_b32 s4, s95
        v_readfirstlane_b32 s95, v0
        v_mov_b32 v200, s95
        s_mov_b32 s95, s4
        {more}
        v_lshlrev_b32 v0, 1, v200
        s_setpc_b64 s[30:31]\n"
    );
    Source::string("callee.s", &text)
}

fn caller(project: &Project, target: &str, text: &str) -> Build {
    let mut build = project.build(target);
    build.source(Source::string("caller.cl", text));
    build
}

/// What `k` makes of 21. The simulator stops at a register that the descriptor does not give.
fn run(output: &Output, target: &str) -> u32 {
    let gpu = Simulator::new(target).open().unwrap();
    let kernel = gpu.load_file(output.path()).unwrap().kernel("k").unwrap();
    let mut data = [21u32];
    // SAFETY: the simulator checks every access.
    unsafe { kernel.launch(gpu.grid(1), &mut [Arg::slice_mut(&mut data)]) }.unwrap();
    data[0]
}

#[test]
fn a_function_in_assembly_has_its_registers() {
    let through_agpr = "v_accvgpr_write_b32 a250, v200\nv_accvgpr_read_b32 v200, a250";
    for (target, more) in [
        ("gfx803", ""),
        ("gfx908", through_agpr),
        ("gfx90a", through_agpr),
        ("gfx1100", ""),
    ] {
        let project = Project::new();
        let mut build = caller(&project, target, CALLER);
        let output = build.source(callee(more)).try_compile("k").unwrap();
        assert_eq!(run(&output, target), 42, "{target}");
        let alone = output.kernels().iter().find(|it| it.name == "alone");
        assert!(alone.unwrap().vgprs < 64, "{output}");
    }
}

#[test]
fn a_function_in_an_object_has_its_registers() {
    let project = Project::new();
    let source = project.file(
        "big.cl",
        r#"uint twice(uint x) { __asm volatile("v_mov_b32 v120, 0" ::: "v120"); return 2 * x; }"#,
    );
    succeeds(
        Command::new(default_toolchain().clang())
            .args(["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90c", "-nogpulib"])
            .args(["-mcode-object-version=4", "-O2", "-c", "-o"])
            .args([project.path("big.o"), source]),
    );
    let mut build = caller(&project, "gfx90c", CALLER);
    let output = build.file(project.path("big.o")).try_compile("k").unwrap();
    assert_eq!(run(&output, "gfx90c"), 42);
}

#[test]
fn stated_needs_take_the_place_of_the_worst_case() {
    let project = Project::new();
    let stated = ".set twice.num_vgpr, 201\n.set twice.num_agpr, 0
        .set twice.private_seg_size, 20000";
    let mut build = caller(&project, "gfx90a", CALLER);
    let output = build.source(callee(stated)).try_compile("k").unwrap();
    assert_eq!(run(&output, "gfx90a"), 42);
    let bytes = object(&output, "gfx90a");
    let code = CodeObject::parse(&bytes).unwrap();
    let descriptor = code.descriptor("k.kd").unwrap();
    assert_eq!(descriptor.vgprs(code.target().processor()), 208);
    assert!(descriptor.private_segment_fixed_size >= 20000);
}

#[test]
fn groups_are_kept_to_those_whose_registers_fit() {
    let project = Project::new();
    let with = |attribute: &str| {
        let text = CALLER.replacen("kernel", &format!("__attribute__(({attribute})) kernel"), 1);
        let mut build = caller(&project, "gfx90c", &text);
        build.source(callee("")).try_compile("k")
    };
    let words = ["`k`", "only 256", ".set twice.num_vgpr"];
    assert_mentions(with("reqd_work_group_size(512, 1, 1)").unwrap_err(), &words);
    let output = with("amdgpu_flat_work_group_size(1, 1024)").unwrap();
    assert_mentions(output.warnings().concat(), &words);
    let bytes = object(&output, "gfx90c");
    let metadata = CodeObject::parse(&bytes).unwrap().metadata().unwrap();
    assert_eq!(metadata.kernel("k").unwrap().max_flat_workgroup_size, 256);
}
