//! Our objects on AMD's OpenCL runtime, through `clCreateProgramWithBinary`.

use std::io::{Read, Seek};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::{array, fs, io, ptr};

use amdgpu_build::{Build, CodeObjectVersion, OpenClVersion, Source};
use amdgpu_object::Bundle;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_GPU, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
use test_support::rocm::{self, Machine, Rocm, Runtime};
use test_support::succeeds;

use crate::project::{Project, bytes, default_toolchain};

/// Each `scale` multiplies `data` by `a`, and some take local memory as well.
const OPENCL: &str = "kernel void scale(int a, global int *data, local int *spare) {
    spare[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = a * spare[get_local_id(0)];
}";
const OPENCL_CPP: &str = "template <typename T> T times(T a, T b) { return a * b; }
kernel void scale(int a, global int *data) {
    [=](size_t i) { data[i] = times<int>(a, data[i]); }(get_global_id(0));
}";
const CUDA: &str = r#"extern "C" __global__ void scale(int a, int *data) {
    data[blockIdx.x * blockDim.x + threadIdx.x] *= a;
}"#;
const IR: &str = r#"target triple = "amdgcn-amd-amdhsa"
declare i64 @_Z13get_global_idj(i32)
define amdgpu_kernel void @scale(i32 %a, ptr addrspace(1) %data) {
  %i = call i64 @_Z13get_global_idj(i32 0)
  %place = getelementptr i32, ptr addrspace(1) %data, i64 %i
  %old = load i32, ptr addrspace(1) %place
  %new = mul i32 %old, %a
  store i32 %new, ptr addrspace(1) %place
  ret void
}"#;
/// For groups of 64, with the arguments' address in `s[0:1]` and the group's ID in `s2`.
const INSTRUCTIONS: &str = "
    s_load_dword s3, s[0:1], 0
    s_load_dwordx2 s[4:5], s[0:1], 8
    v_lshl_add_u32 v0, s2, 6, v0
    v_lshlrev_b32 v0, 2, v0
    s_waitcnt lgkmcnt(0)
    global_load_dword v1, v0, s[4:5]
    s_waitcnt vmcnt(0)
    v_mul_lo_u32 v1, v1, s3
    global_store_dword v0, v1, s[4:5]
    s_endpgm
";
const DESCRIPTOR: &str = ".rodata
.amdhsa_kernel scale
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 20
    .amdhsa_next_free_vgpr 2
    .amdhsa_next_free_sgpr 6
.end_amdhsa_kernel
.set scale.arg2.local, 4
";
const LEGACY_HEADER: &str = ".amdgpu_hsa_kernel scale
scale:
.amd_kernel_code_t
    enable_sgpr_kernarg_segment_ptr = 1
    enable_sgpr_workgroup_id_x = 1
    user_sgpr_count = 2
    is_ptr64 = 1
    kernarg_segment_byte_size = 16
    granulated_wavefront_sgpr_count = 1
    wavefront_sgpr_count = 6
    workitem_vgpr_count = 2
.end_amd_kernel_code_t";
const ARGUMENTS: &str = ".set scale.arg0.value, 4\n.set scale.arg1.global, 8\n";

const PRINTING: &str = r#"
#ifdef __OPTIMIZE__
static // A file that exports only kernels goes from its source to the optimiser in one run.
#endif
constant char kept[] = "sixteen letters.";
kernel void scale(int a, global int *data) {
    if (get_global_id(0) != 0) return;
#ifdef __OPTIMIZE__
    constant char *variable = "name";
#else
    constant char *const variable = "name";
#endif
    printf("%s %d\n", "four", 7);
    printf("100%% [%-6s|%6.2s|%.9s] %d\n", "left", "\\\"\t!", variable, a);
    printf("%s %s %s %s%c %s\n", "odd", kept, &kept[8], "", 'q', "été!!!");
    printf("%s %d\n", &__FILE__[sizeof __FILE__ - 5], a);
}"#;
const PRINTED: &str = "four 7\n100% [left  |    \\\"|name] -3\n\
                       odd sixteen letters. letters. q été!!!\nk.cl -3\n";

struct Gpu {
    name: String,
    context: Context,
    queue: CommandQueue,
}

impl Gpu {
    fn open() -> Self {
        let device = Device::new(get_all_devices(CL_DEVICE_TYPE_GPU).unwrap()[0]);
        let context = Context::from_device(&device).unwrap();
        Self {
            name: device.name().unwrap(),
            queue: CommandQueue::create_default(&context, 0).unwrap(),
            context,
        }
    }

    /// Runs the bundle's `scale` by -3 on the numbers from 0, in two groups, and gives them back.
    fn scale(&self, bundle: &Path) -> opencl3::Result<[i32; 128]> {
        let bundle = fs::read(bundle).unwrap();
        let bundle = Bundle::parse(&bundle).unwrap();
        let (_, object) = bundle.best_match(&self.name.parse().unwrap()).unwrap();
        let program = Program::create_and_build_from_binary(&self.context, &[object], "")?;
        let kernel = Kernel::create(&program, "scale")?;
        let mut numbers = array::from_fn(|i| i as i32);
        let (len, start) = (numbers.len(), ptr::from_mut(&mut numbers).cast());
        // SAFETY: the buffer has an element for each work-item, and the read blocks.
        unsafe {
            let data = Buffer::<i32>::create(&self.context, CL_MEM_COPY_HOST_PTR, len, start)?;
            let mut launch = ExecuteKernel::new(&kernel);
            launch.set_arg(&-3i32).set_arg(&data);
            if kernel.num_args()? == 3 {
                launch.set_arg_local_buffer(64 * size_of::<i32>());
            }
            launch.set_global_work_size(len).set_local_work_size(64);
            launch.enqueue_nd_range(&self.queue)?;
            (self.queue).enqueue_read_buffer(&data, CL_BLOCKING, 0, &mut numbers, &[])?;
        }
        Ok(numbers)
    }
}

/// What `action` writes to this process's standard output.
fn output_of(action: impl FnOnce()) -> String {
    let mut file = tempfile::tempfile().unwrap();
    let stdout = io::stdout().as_raw_fd();
    // SAFETY: both descriptors are open, and this process runs no other test.
    let saved = unsafe { libc::dup(stdout) };
    // SAFETY: as above.
    unsafe { libc::dup2(file.as_raw_fd(), stdout) };
    action();
    // SAFETY: as above.
    unsafe { libc::dup2(saved, stdout) };
    let mut text = Vec::new();
    file.rewind().unwrap();
    file.read_to_end(&mut text).unwrap();
    String::from_utf8_lossy(&text).into_owned()
}

/// A bundle called `scale-…` for each language, and one called `print-…` for two levels.
fn build_all(project: &Project) {
    let keep = |name: &str, build: &mut Build| {
        let output = build.try_compile(name).unwrap();
        assert_eq!(output.warnings(), [""; 0], "{name}");
        project.file(&format!("bundles/{name}"), bytes(&output));
    };
    let source = |name: &str, text: &str| Source::file(project.file(name, text));
    let build = |source: &mut Source| project.build("gfx90c").source(source).clone();

    let modern = format!("scale:{INSTRUCTIONS}{DESCRIPTOR}{ARGUMENTS}");
    let legacy = format!("{LEGACY_HEADER}{INSTRUCTIONS}{ARGUMENTS}");
    let hip = format!("#include <hip/hip_runtime.h>\n{CUDA}");
    for (name, text) in [
        ("cpp.clcpp", OPENCL_CPP),
        ("hip.hip", &hip),
        ("cuda.cu", CUDA),
        ("ir.ll", IR),
        ("modern.s", &modern),
        ("legacy.S", &legacy),
    ] {
        let bundle = format!("scale-{}", name.split_once('.').unwrap().0);
        keep(&bundle, &mut build(&mut source(name, text)));
    }
    for (name, version) in [
        ("scale-1_2", OpenClVersion::V1_2),
        ("scale-2_0", OpenClVersion::V2_0),
        ("scale-3_0", OpenClVersion::V3_0),
    ] {
        keep(
            name,
            &mut build(source("opencl.cl", OPENCL).opencl_version(version)),
        );
    }
    let mut later = source("cpp.clcpp", OPENCL_CPP);
    keep(
        "scale-v5",
        &mut build(later.code_object_version(CodeObjectVersion::V5)),
    );
    let mut clang = default_toolchain().command();
    clang.args("-target amdgcn-amd-amdhsa -nogpulib -c -emit-llvm ir.ll".split(' '));
    succeeds(clang.current_dir(project.path("")));
    keep(
        "scale-bitcode",
        &mut build(&mut Source::file(project.path("ir.bc"))),
    );

    keep("print-0", &mut build(source("k.cl", PRINTING).opt_level(0)));
    keep("print-3", &mut build(source("k.cl", PRINTING).opt_level(3)));
}

#[test]
fn every_language_runs_and_prints() {
    const BUNDLES: &str = "TEST_BUNDLES";
    let project = Project::new();
    if std::env::var_os(BUNDLES).is_none() {
        build_all(&project);
    }
    let machines = Rocm::tested_with_opencl().into_iter().map(|rocm| {
        Machine::new(Runtime::Hsa(rocm), "gfx90c").env(BUNDLES, project.path("bundles"))
    });
    rocm::on_each(machines, |machine| {
        let gpu = Gpu::open();
        let mut count = 0;
        for file in fs::read_dir(std::env::var_os(BUNDLES).unwrap()).unwrap() {
            let file = file.unwrap();
            let name = file.file_name().into_string().unwrap();
            let run = || {
                gpu.scale(&file.path())
                    .unwrap_or_else(|error| panic!("{name}: {error}"))
            };
            println!("running {name}");
            // Before 6.2, the runtime crashes on the hidden arguments that unoptimised code lists.
            if name == "print-0" && machine.runtime.rocm() == Some(Rocm::V5_7) {
                continue;
            }
            if name.starts_with("print") {
                assert_eq!(output_of(|| _ = run()), PRINTED, "{name}");
            } else {
                assert_eq!(run(), array::from_fn(|i| -3 * i as i32), "{name}");
            }
            count += 1;
        }
        assert!(count >= 12, "only {count} bundles ran");
    });
}
