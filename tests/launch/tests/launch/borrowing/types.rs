#![allow(unused)]
use amdgpu_launch::{Arg, Buffer, Device, InPlace, Kernel, PointerArg, SliceArg};

fn written_through_a_shared_borrow(gpu: &Device, a: Buffer<u32>) {
    gpu.fill(&a, 0u32);
    //~ &a | cannot be passed as `&mut [
    gpu.fill(a.slice(..), 0u32);
    //~ a.slice(..) | cannot be passed as `&mut [
}

fn results_written_to_a_copy(gpu: &Device, a: Buffer<u32>, host: [u32; 4]) {
    gpu.copy::<u32>(host, &a);
    //~ host | cannot be passed as `&mut [u32]`
}

fn invalid_values_read_back(gpu: &Device, a: Buffer<bool>) {
    a.to_vec();
    //~ to_vec | `bool` cannot be read back
    gpu.pinned::<bool>(1);
    //~ bool | `bool` cannot be read back
    gpu.copy::<bool>(&mut [false], &a);
    //~ [false] | cannot be passed as `&mut [bool]`
}

fn launched_in_safe_code(gpu: &Device, kernel: &Kernel) {
    kernel.launch(gpu.grid(1), &mut []);
    //~ kernel.launch(gpu.grid(1), &mut []) | unsafe
}

struct LongerThanItIs;

impl PointerArg<u32> for LongerThanItIs {
    //~ impl PointerArg<u32> for LongerThanItIs | missing: `erase`
    fn len(&self) -> usize {
        usize::MAX
    }
}

#[derive(Clone, Copy, amdgpu_launch::DeviceData)]
#[repr(C)]
struct Own(u32);

impl SliceArg<Own> for InPlace<'_, Own> {}
//~ impl SliceArg<Own> for InPlace<'_, Own> | missing: `seal`

fn main() {}
