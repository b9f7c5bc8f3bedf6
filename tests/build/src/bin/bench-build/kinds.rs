//! The other languages, and programs that plain clang does not link in one step.

use build_tests::SIX_TARGETS;

use crate::rows::cold_and_warm;
use crate::sides::{Sides, Work};

const CPP: &str = "template <typename T> T total(global T *x, int n) {
    T sum = 0;
    for (int i = 0; i < n; i++) sum += exp(x[i]);
    return sum;
}
kernel void k(global float *x, int n) { x[get_global_id(0)] = total(x, n) + NUMBER; }";

const IR: &str = "target triple = \"amdgcn-amd-amdhsa\"
declare float @_Z3expf(float)
define amdgpu_kernel void @k(ptr addrspace(1) %x) {
  %old = load float, ptr addrspace(1) %x
  %power = call float @_Z3expf(float %old)
  %new = fadd float %power, NUMBER.0
  store float %new, ptr addrspace(1) %x
  ret void
}";

const ASSEMBLY: &str = ".text
.globl k
.p2align 8
.type k,@function
k:
  v_mov_b32 v0, NUMBER
  s_endpgm
.rodata
.p2align 6
.macro describe more:vararg
.amdhsa_kernel k
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 8
  \\more
.end_amdhsa_kernel
.endm
.if .amdgcn.gfx_generation_number == 9 && .amdgcn.gfx_generation_minor == 4
  describe .amdhsa_accum_offset 4
.else
  describe
.endif
";

const PRINTS: &str = "kernel void k(int n, float x) { printf(\"NUMBER: %d %f\\n\", n, x); }";

const CALLER: &str = "float total(global float *, int);
kernel void k(global float *x, int n) { x[get_global_id(0)] = total(x, n) + NUMBER; }";
const CALLEE: &str = "float total(global float *x, int n) {
    float sum = NUMBER;
    for (int i = 0; i < n; i++) sum += exp(x[i]);
    return sum;
}";

pub fn compare(sides: &Sides) {
    let kinds: [(&str, &[(&str, &str)]); 5] = [
        ("files of C++ for OpenCL", &[("k.clcpp", CPP)]),
        ("files of IR", &[("k.ll", IR)]),
        ("files of assembly", &[("k.s", ASSEMBLY)]),
        ("files with printf", &[("prints.cl", PRINTS)]),
        (
            "pairs of files that call each other",
            &[("caller.cl", CALLER), ("callee.cl", CALLEE)],
        ),
    ];
    for (what, files) in kinds {
        let mut work = Work::new([], &SIX_TARGETS);
        for number in ["1", "2", "3", "4"] {
            let write = |(name, text): &(&str, &str)| {
                sides.write(&format!("{number}{name}"), &text.replace("NUMBER", number))
            };
            work.programs.push(files.iter().map(write).collect());
        }
        cold_and_warm(sides, what, &work, "1.5x");
    }
}
