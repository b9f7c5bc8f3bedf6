//! The cases in HIP and CUDA.

use std::fs;
use std::path::PathBuf;

use crate::rows::{cold_and_warm, row};
use crate::sides::{Sides, Time, Work};

/// One target of each wave size.
const TWO_TARGETS: &[&str] = &["gfx90a", "gfx1100"];

/// Undoes the baseline's flag that keeps every function. Clang then drops the unused ones of HIP's
/// headers, as we do, but also those that the source exports.
const DROP_UNUSED: [&str; 2] = ["-mllvm", "-amdgpu-internalize-symbols=1"];

/// The bodies of a dozen small kernels. Every third uses halves.
const BODIES: [&str; 12] = [
    "y[i] += a * x[i];",
    "y[i] = x[i] / (1 + expf(-x[i]));",
    "y[i] = __half2float(__hmul(__float2half(x[i]), __float2half(a)));",
    "float sum = 0; for (int k = 0; k < n; k++) sum += x[i * n + k] * x[k]; y[i] = sum;",
    "atomicAdd(&y[(unsigned)x[i] & 255], a);",
    "__half2 *h = (__half2 *)y; h[i] = __hfma2(h[i], __float2half2_rn(a), h[i + n]);",
    "__shared__ float s[256]; s[threadIdx.x] = x[i]; __syncthreads(); y[i] = s[255 - threadIdx.x];",
    "y[i] = a * x[i] * (1 + tanhf(x[i] + 0.044715f * x[i] * x[i] * x[i]));",
    "((__half *)y)[i] = __float2half(x[i] * rsqrtf(a));",
    "y[i] = (x[i - 1] + 2 * x[i] + x[i + 1]) / 4;",
    "y[i % n * n + i / n] = x[i];",
    "y[i] = fmaxf(__half2float(((const __half *)x)[i]), a);",
];

const ROCPRIM: &str = "#include <hip/hip_runtime.h>
#include <rocprim/rocprim.hpp>
__global__ void k(float *y, const float *x) {
    using Reduce = rocprim::block_reduce<float, 256>;
    __shared__ Reduce::storage_type storage;
    float sum;
    Reduce().reduce(x[blockIdx.x * 256 + threadIdx.x], sum, storage);
    if (threadIdx.x == 0) y[blockIdx.x] = sum;
}
";

fn dozen(sides: &Sides, extension: &str, [runtime, halves]: [&str; 2]) -> Vec<PathBuf> {
    let write = |(number, body): (usize, &&str)| {
        let mut text = format!("#include <{runtime}>\n");
        if number % 3 == 2 {
            text += &format!("#include <{halves}>\n");
        }
        text += &format!(
            "extern \"C\" __global__ void k{number}(float *y, const float *x, float a, int n) {{\n\
             int i = blockIdx.x * blockDim.x + threadIdx.x;\n{body}\n}}\n"
        );
        sides.write(&format!("k{number}.{extension}"), &text)
    };
    BODIES.iter().enumerate().map(write).collect()
}

pub fn hip(sides: &Sides) {
    let headers = ["hip/hip_runtime.h", "hip/hip_fp16.h"];
    let mut work = sides.chosen("hip", TWO_TARGETS, || dozen(sides, "hip", headers));
    if !sides.folders.is_empty() {
        sides.keep_what_builds(&mut work);
    }
    let cold = cold_and_warm(sides, "HIP files", &work, "3x");
    let case = "  empty cache, if clang too drops unused functions";
    work.plain_flags = DROP_UNUSED.map(String::from).into();
    row(case, sides.baseline(&work), cold, "");
    if sides.folders.is_empty() {
        work.programs.truncate(1);
        let ours = after_edits(sides, &work, 5);
        work.plain_flags.clear();
        row(
            "  one of them, after an edit",
            typical(sides, &work),
            ours,
            "goal 5x",
        );
        work.plain_flags = DROP_UNUSED.map(String::from).into();
        row(
            "    if clang too drops unused functions",
            typical(sides, &work),
            ours,
            "",
        );
    }
}

/// Plain clang gets our headers for CUDA, and drops unused functions as we do.
pub fn cuda(sides: &Sides) {
    sides.cold(&Work::new([sides.write("empty.cu", "")], &["gfx90a"]));
    let written = fs::read_dir(sides.out_dir().join("amdgpu-sources"));
    let written = written.ok().and_then(|mut folders| folders.next()?.ok());
    let own = sides.scratch.path().join("headers");
    drop(fs::remove_dir_all(&own));
    fs::rename(written.expect("the headers' folder").path(), &own).expect("a move");

    let headers = ["cuda_runtime.h", "cuda_fp16.h"];
    let mut work = sides.chosen("cu", TWO_TARGETS, || dozen(sides, "cu", headers));
    let more = [
        "-D__AMDGPU_CUDA__",
        "-Wno-c++11-narrowing",
        "-Wno-register",
        "-includeamdgpu/prelude.h",
    ];
    work.plain_flags = ["hip", "cuda"]
        .map(|name| format!("-I{}/{name}", own.display()))
        .into();
    work.plain_flags
        .extend(more.into_iter().chain(DROP_UNUSED).map(String::from));
    if !sides.folders.is_empty() {
        sides.keep_what_builds(&mut work);
        cold_and_warm(sides, "CUDA files", &work, "1x");
        return;
    }
    cold_and_warm(sides, "CUDA files", &work, "3x");
    work.programs.truncate(1);
    let ours = after_edits(sides, &work, 5);
    row(
        "  one of them, after an edit",
        typical(sides, &work),
        ours,
        "goal 5x",
    );
}

pub fn rocprim(sides: &Sides) {
    // Debian's rocPRIM is older than gfx11, and its host code reads a field that HIP 6 lacks.
    let mut work = Work::new([sides.write("reduce.hip", ROCPRIM)], &["gfx90a", "gfx1030"]);
    work.flags.push("-DgcnArch=major".to_owned());
    cold_and_warm(sides, "rocPRIM file", &work, "1x");
    let baseline = typical(sides, &work);
    let case = "  after the first edit, which precompiles its headers";
    row(case, baseline, after_edits(sides, &work, 1), "");
    row(
        "  after a later edit",
        baseline,
        after_edits(sides, &work, 3),
        "goal 2x",
    );
}

fn typical(sides: &Sides, work: &Work) -> Time {
    Time::median((0..3).map(|_| sides.baseline(work)))
}

/// Our median time, as a kernel is added to the first file again and again.
fn after_edits(sides: &Sides, work: &Work, edits: usize) -> Time {
    let file = &work.programs[0][0];
    let original = fs::read_to_string(file).expect("the source");
    let time = Time::median((0..edits).map(|edit| {
        let added = format!("__global__ void added(int *x) {{ *x = {edits}{edit}; }}\n");
        fs::write(file, [&*original, &added].concat()).expect("an edit");
        sides.again(work, None).time
    }));
    fs::write(file, original).expect("an edit");
    time
}
