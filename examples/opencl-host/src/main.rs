//! A kernel that is compiled with the crate, and run by AMD's OpenCL runtime through `opencl3`.

use std::error::Error;
use std::{env, ptr};

use amdgpu_launch::bundle;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_GPU, Device};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::platform::get_platforms;
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

const LEN: usize = 4099;

fn main() -> Result<(), Box<dyn Error>> {
    // On Windows, the runtime otherwise gives GPUs before gfx10 to a compiler that takes no ELF file.
    // SAFETY: the process has no other thread yet.
    unsafe { env::set_var("GPU_ENABLE_LC", "1") };

    let device = amd_gpu()?;
    // AMD's runtime names a device by its target ID, such as `gfx90c:xnack-`.
    let target = device.name()?;
    println!("device: {target}");
    let object = bundle!("kernels").code_object(&target)?;

    let context = Context::from_device(&device)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let program = Program::create_and_build_from_binary(&context, &[&object], "")?;
    let saxpy = Kernel::create(&program, "saxpy")?;

    let mut host_x: Vec<f32> = (0..LEN).map(|i| i as f32).collect();
    let mut host_y = vec![1.0f32; LEN];
    let upload = |data: &mut [f32]| {
        let start = ptr::from_mut(data).cast();
        // SAFETY: the runtime copies that many elements before it returns.
        unsafe { Buffer::<f32>::create(&context, CL_MEM_COPY_HOST_PTR, data.len(), start) }
    };
    let (x, y) = (upload(&mut host_x)?, upload(&mut host_y)?);
    // SAFETY: these are the kernel's arguments, and work-item i touches x[i] and y[i] only.
    unsafe {
        ExecuteKernel::new(&saxpy)
            .set_arg(&2.0f32)
            .set_arg(&x)
            .set_arg(&y)
            .set_global_work_size(LEN)
            .enqueue_nd_range(&queue)?;
        queue.enqueue_read_buffer(&y, CL_BLOCKING, 0, &mut host_y, &[])?;
    }

    let expected: Vec<f32> = host_x.iter().map(|x| 2.0 * x + 1.0).collect();
    assert!(host_y == expected, "the result differs from the host's");
    println!("result: all {LEN} elements verified");
    Ok(())
}

fn amd_gpu() -> Result<Device, Box<dyn Error>> {
    // With no runtime, or no GPU, these lists are errors.
    for platform in get_platforms().unwrap_or_default() {
        let gpus = platform.get_devices(CL_DEVICE_TYPE_GPU).unwrap_or_default();
        if platform.vendor()?.starts_with("Advanced Micro Devices")
            && let Some(&gpu) = gpus.first()
        {
            return Ok(Device::new(gpu));
        }
    }
    Err("AMD's OpenCL runtime shows no GPU; with none, run \
         `./dev rocm 5.7 gfx90c cargo run -p opencl-host`"
        .into())
}
