//! Machines with several CPU nodes.

use std::ffi::c_void;
use std::ptr::null_mut;

use amdgpu_launch::Device;
use libloading::Library;
use test_support::rocm::{self, variable};

use crate::{HIP, HSA, machines};

/// ROCr's library, which HIP uses too.
fn rocr() -> Library {
    // SAFETY: it is loaded already.
    unsafe { Library::new("libhsa-runtime64.so.1") }.unwrap()
}

/// The node of the topology whose memory holds this address.
fn node_of(address: u64) -> u32 {
    const HSA_AGENT_INFO_NODE: u32 = 16;
    // An `hsa_amd_pointer_info_t`, which starts with its size and has the owner at 40.
    let mut info: [u64; 6] = [48, 0, 0, 0, 0, 0];
    let (rocr, mut node) = (rocr(), 0);
    let none: *mut c_void = null_mut();
    hip!(rocr, hsa_amd_pointer_info(
        address => u64, info.as_mut_ptr() => *mut u64, none => *mut c_void, none => *mut c_void, none => *mut c_void
    ));
    hip!(rocr, hsa_agent_get_info(info[5] => u64, HSA_AGENT_INFO_NODE => u32, &mut node => *mut u32));
    node
}

#[test]
fn pinned_memory_is_on_the_nearest_cpu_node() {
    let machines = machines([HIP, HSA], "gfx90c,gfx90c");
    rocm::on_each(
        machines.map(|each| each.env(variable::CPU_NODES, "2")),
        |_| {
            for index in [0, 1] {
                let gpu = Device::open_index(index).unwrap();
                let mut pinned = gpu.pinned::<u32>(3).unwrap();
                assert_eq!(node_of(pinned.as_ptr().address()), index as u32);
                gpu.copy(&mut pinned, &gpu.upload(&[1, 2, 3]).unwrap())
                    .unwrap();
                assert_eq!(pinned.as_slice().unwrap(), [1, 2, 3]);
            }
        },
    );
}
