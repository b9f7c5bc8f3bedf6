//! What HIP and CUDA sources may have in them, and where their headers come from.

use amdgpu_build::{Language, Output, Source, Toolchain};
use amdgpu_launch::{Arg, sim::Simulator};
use test_support::{fails, succeeds};

use crate::project::*;

fn names(output: &Output) -> Vec<&str> {
    let kernels = output.kernels().iter();
    kernels.map(|kernel| kernel.name.as_str()).collect()
}

#[test]
fn host_code_is_accepted_and_the_templates_that_it_launches_are_kept() {
    let source = r#"
        #include <cuda.h>
        #include <cuComplex.h>
        #include <cuda_profiler_api.h>
        #include <device_launch_parameters.h>
        #include <math_constants.h>
        #include <cuda/std/type_traits>
        #include <vector>
        #if defined(__HIPCC__) || defined(__HIP_PLATFORM_AMD__) || __CUDA_ARCH__ < 800
        #error the path for HIP, or for an old GPU
        #endif
        __host__ __device__ float both(float x) { return rsqrtf(x) + rsqrt(x) + isfinite(x); }
        template <class T, int N> static __global__ void __launch_bounds__(128, 64) fill(T *x) {
            static_assert(cuda::std::is_floating_point_v<T>);
            x[threadIdx.x] = N * both(*x) * cuCrealf(make_cuFloatComplex(CUDART_PI_F, 0));
        }
        __device__ float atomicMax(float *address, float value);
        float on_host(register float x) { return both(x) + normcdff(x) + rsqrt(2.0) + isnan(x); }
        static_assert(sizeof(rsqrt(1.f)) == 4);
        template <class T> void launch(cudaStream_t stream) {
            std::vector<T> host(128);
            T *x, *pinned;
            cudaDeviceProp properties;
            int count;
            cudaGetDeviceProperties(&properties, 0);
            cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0);
            cudaMallocHost(&pinned, 4);
            cudaError_t error = cudaMalloc(&x, 128 * sizeof(T));
            if (error != cudaSuccess) puts(cudaGetErrorString(error));
            cudaFuncSetAttribute(fill<T, 2>, cudaFuncAttributeMaxDynamicSharedMemorySize, 0);
            fill<T, 2><<<dim3{count}, properties.warpSize, 0, stream>>>(x);
            cudaMemcpyAsync(host.data(), x, 4, cudaMemcpyDeviceToHost, stream);
        }
        int main() { launch<float>(0); launch<double>(0); }"#;
    let output = Project::new().compile("gfx942", "k.cu", source).unwrap();
    assert_eq!(names(&output), ["fill<double, 2>", "fill<float, 2>"]);
    assert_eq!(output.warnings(), [""; 0]);
}

#[test]
fn a_build_script_can_ask_for_instances_in_any_file() {
    let project = Project::new();
    project.file("kernels/factor.h", "const int FACTOR = 3;");
    let text = "#include \"factor.h\"
        #include <cuda_fp16.h>
        namespace math { template <class T, int N> __global__ void scale(T *x) { *x *= T(N * FACTOR); } }";
    let mut source = Source::file(project.file("kernels/scale é.cuh", text));
    let build = |source: &Source| project.build("gfx1100").source(source).try_compile("k");
    assert_mentions(
        build(&source).unwrap_err(),
        &["names no language", "`--language`"],
    );

    source.language(Language::Cuda);
    source.instances(["math::scale<float,4>", "math::scale<half, 8>"]);
    let first = build(&source).unwrap();
    assert_eq!(
        names(&first),
        ["math::scale<__half, 8>", "math::scale<float, 4>"]
    );
    let first = bytes(&first);
    project.file("kernels/factor.h", "const int FACTOR = 5;");
    assert_ne!(bytes(&build(&source).unwrap()), first);

    assert_mentions(
        build(source.instances(["math::scal<int, 1>"])).unwrap_err(),
        &["'scal'"],
    );
    let error = build(Source::string("k.cl", SAXPY).instances(["saxpy<int>"])).unwrap_err();
    assert_mentions(error, &["only HIP and CUDA have kernel templates"]);
}

#[test]
fn a_cu_file_that_was_ported_to_hip_keeps_hips_warps() {
    let kernel = "__global__ void k(unsigned long long *x) { *x = __ballot(*x); }";
    for (header, lanes) in [("hip/hip_runtime.h", 64), ("cuda_runtime.h", 32)] {
        let text = format!("#include <{header}>\nstatic_assert(warpSize == {lanes});\n{kernel}");
        Project::new().compile("gfx942", "k.cu", &text).unwrap();
    }
}

#[test]
fn a_source_for_hiprtc_needs_no_include() {
    let project = Project::new();
    let text = "extern \"C\" __global__ void k(__half *x) { x[threadIdx.x] = hsqrt(*x); }";
    assert_eq!(
        names(&project.compile("gfx942", "k.hip", text).unwrap()),
        ["k"]
    );
    let error = project.compile("gfx942", "k.hip", &text.replace("hsqrt", "root"));
    let error = error.unwrap_err().to_string();
    assert!(
        error.contains("'root'") && !error.contains("'__half'"),
        "{error}"
    );
}

#[test]
fn ptx_and_nvidias_libraries_are_named() {
    let project = Project::new();
    let kernel = |body| format!("__global__ void k(unsigned *x, float y) {{ {body}; }}");
    for (name, text, cause) in [
        (
            "k.cu",
            kernel(r#"asm("mov.u32 %0, %%laneid;" : "=r"(*x))"#),
            "is PTX",
        ),
        (
            "k.cu",
            kernel(r#"asm("st.global.f32 [%0], %1;" :: "l"(x), "f"(y))"#),
            "is PTX",
        ),
        (
            "k.cu",
            kernel(r#"asm volatile(R"(add.f32 %0, %0, %0;)" : "+f"(y)); *x = y"#),
            "is PTX",
        ),
        (
            "k.cu",
            kernel(r#"asm volatile("" "add.f32 %0, %0, %0;" : "+f"(y)); *x = y"#),
            "is PTX",
        ),
        (
            "k.cu",
            kernel(r#"float z; asm volatile("" : "=f"(z) : "0"(y)); *x = z"#),
            "is PTX",
        ),
        (
            "k.cu",
            "#include <cub/cub.cuh>".into(),
            "library of NVIDIA's",
        ),
        ("k.hip", "#include <cuda_fp16.h>".into(), "Language::Cuda"),
    ] {
        assert_mentions(
            project.compile("gfx942", name, &text).unwrap_err(),
            &[cause],
        );
    }
    let ptx = r#"asm volatile("cvt.rn.f16.f32 %0, %1;" : "=h"(x) : "f"(y))"#;
    let function =
        format!(r#"__device__ void f(short &x, float y) {{ {ptx}; __asm__("" : "=h"(x)); }}"#);
    let unused = project.compile(
        "gfx942",
        "k.cu",
        &(function.clone() + &kernel(r#"asm volatile("" ::: "memory"); *x = y"#)),
    );
    assert_eq!(names(&unused.unwrap()), ["k"]);
    let used = project.compile(
        "gfx942",
        "k.cu",
        &(function + &kernel("short s; f(s, y); *x = s")),
    );
    assert_mentions(used.unwrap_err(), &["k.cu:1", "is PTX"]);
}

#[test]
fn hip_has_every_narrow_float_with_its_faults_corrected() {
    let text = "#include <hip/hip_runtime.h>
        #include <hip/hip_fp8.h>
        extern \"C\" __global__ void k(const float *x, int *out) {
            __hip_bfloat162 pair(x[0], x[1]);
            out[0] = __half2int_rn(x[0]);
            out[1] = __high2float(__hisnan2(pair));
            out[2] = __hip_fp8_e4m3(x[1]).__x;
        }";
    let project = Project::new();
    let output = project.compile("gfx1100", "k.hip", text).unwrap();
    let gpu = Simulator::new("gfx1100").open().unwrap();
    let kernel = gpu.load(&bytes(&output)).unwrap().kernel("k").unwrap();
    let mut out = [-1; 3];
    let input = [2.75, 1.3 * 2f32.powi(-70)];
    let args = &mut [Arg::slice(&input), Arg::slice_mut(&mut out)];
    // SAFETY: one work-item touches those elements.
    unsafe { kernel.launch(gpu.grid(1), args) }.unwrap();
    assert_eq!(out, [3, 0, 0]);
}

#[test]
fn a_compiler_gets_headers_that_suit_it_and_releases_never_mix() {
    let dir = |toolchain: Toolchain| toolchain.hip_headers().unwrap().dir().to_owned();
    assert_eq!(dir(clang_15()), std::path::Path::new("/usr/include"));
    assert_eq!(dir(clang_19()), dir(default_toolchain()));

    // Debian 12's HIP 5.2 has no `hip_bf16.h`, which would come from the later release.
    let project = Project::new();
    std::fs::create_dir(project.path("old")).unwrap();
    std::os::unix::fs::symlink("/usr/include/hip", project.path("old/hip")).unwrap();
    project.file(
        "k.hip",
        "#include <hip/hip_runtime.h>\n#include <hip/hip_bf16.h>",
    );
    let mut build = project.build("gfx942");
    let error = build
        .include(project.path("old"))
        .file(project.path("k.hip"))
        .try_compile("k");
    assert_mentions(error.unwrap_err(), &["HIP 5.2 in", "cannot be mixed"]);

    let mut old_only = project.script("gfx90c k.hip");
    old_only.env("XDG_DATA_HOME", project.path("empty"));
    assert_mentions(
        fails(&mut old_only),
        &["HIP 5.2 in /usr/include lacks", "amdgpu setup"],
    );
    project.file(
        "k.hip",
        "#include <hip/hip_runtime.h>\n#include <hip/hip_fp16.h>",
    );
    succeeds(&mut old_only);
}

#[test]
fn cargo_watches_the_headers_of_hip_and_cuda() {
    let project = Project::new();
    project.file("kernels/factor.h", "const int FACTOR = 3;");
    for name in ["kernels/k.hip", "kernels/k.cu"] {
        project.file(
            name,
            "#include \"factor.h\"\n__global__ void k(int *x) { *x = FACTOR; }",
        );
        let lines = succeeds(&mut project.script(&format!("gfx942 {name}")));
        assert_mentions(lines, &["rerun-if-changed=kernels/factor.h\n"]);
    }
}
