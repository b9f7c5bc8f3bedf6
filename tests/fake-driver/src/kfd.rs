//! The driver's state in this process, and its ioctls.

use std::ffi::c_void;
use std::slice;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use amdgpu_object::Feature;

use crate::config::{GPUS, gpu_with_id};
use crate::events::Events;
use crate::memory::Memory;
use crate::queue::Queues;
use crate::{CLOCK_HZ, Errno, abi, fatal, now};

/// 1.14 brought event ages, without which a second waiter on a signal spins.
const VERSION: [u32; 2] = [1, 14];

pub struct Kfd {
    pub memory: Memory,
    pub events: Events,
    queues: Queues,
    xnack: AtomicBool,
}

pub static KFD: LazyLock<Kfd> = LazyLock::new(|| Kfd {
    memory: Memory::new()
        .unwrap_or_else(|error| fatal(format_args!("cannot create device memory: {error}"))),
    events: Events::default(),
    queues: Queues::default(),
    xnack: GPUS
        .iter()
        .any(|gpu| gpu.target.feature(Feature::Xnack) == Some(true))
        .into(),
});

/// # Safety
/// `argument` points to the struct that the ioctl `number` takes, and its arrays are valid.
pub unsafe fn ioctl(number: u8, argument: *mut c_void) -> Result<(), Errno> {
    /// # Safety
    /// `argument` points to a `T`.
    unsafe fn cast<'a, T>(argument: *mut c_void) -> Result<&'a mut T, Errno> {
        // SAFETY: the caller's promise.
        unsafe { argument.cast::<T>().as_mut() }.ok_or(libc::EFAULT)
    }

    let kfd = &*KFD;
    // SAFETY: the caller's promise; each arm names the type that goes with its number.
    unsafe {
        match number {
            abi::GET_VERSION => *cast(argument)? = VERSION,
            abi::GET_CLOCK_COUNTERS => *cast(argument)? = clock_counters(),
            abi::GET_PROCESS_APERTURES_NEW => {
                let request: &mut abi::GetApertures = cast(argument)?;
                for gpu in GPUS.iter().take(request.count as usize) {
                    request.apertures.add(gpu.index).write(apertures(gpu.id()));
                }
                request.count = GPUS.len() as u32;
            }
            abi::SET_XNACK_MODE => {
                let mode: &mut i32 = cast(argument)?;
                if *mode < 0 {
                    *mode = kfd.xnack.load(SeqCst).into();
                } else {
                    kfd.xnack.store(*mode != 0, SeqCst);
                }
            }
            // These program hardware that the simulator has no use for.
            abi::ACQUIRE_VM
            | abi::SET_MEMORY_POLICY
            | abi::SET_SCRATCH_BACKING_VA
            | abi::SET_TRAP_HANDLER
            | abi::SET_CU_MASK => {}

            abi::ALLOC_MEMORY_OF_GPU => kfd.memory.allocate(cast(argument)?)?,
            abi::FREE_MEMORY_OF_GPU => kfd.memory.free(*cast(argument)?)?,
            abi::MAP_MEMORY_TO_GPU | abi::UNMAP_MEMORY_FROM_GPU => {
                let request: &mut abi::MapMemory = cast(argument)?;
                while request.done < request.count {
                    let gpu = gpu_with_id(*request.gpu_ids.add(request.done as usize))?;
                    let mapped = number == abi::MAP_MEMORY_TO_GPU;
                    kfd.memory.set_mapped(request.handle, gpu, mapped)?;
                    request.done += 1;
                }
            }
            abi::AVAILABLE_MEMORY => {
                let request: &mut abi::AvailableMemory = cast(argument)?;
                request.available = kfd.memory.available(gpu_with_id(request.gpu_id)?);
            }

            abi::CREATE_EVENT => kfd.events.create(cast(argument)?)?,
            abi::DESTROY_EVENT => kfd.events.destroy(*cast(argument)?)?,
            abi::SET_EVENT => kfd.events.set(*cast(argument)?)?,
            abi::RESET_EVENT => kfd.events.reset(*cast(argument)?)?,
            abi::WAIT_EVENTS => {
                let request: &mut abi::WaitEvents = cast(argument)?;
                let events = slice::from_raw_parts_mut(request.events, request.count as usize);
                let all = request.wait_for_all != 0;
                request.wait_result = kfd.events.wait(events, all, request.timeout_ms)?;
            }

            abi::CREATE_QUEUE => kfd.queues.create(cast(argument)?)?,
            abi::UPDATE_QUEUE => kfd.queues.update(cast(argument)?)?,
            abi::DESTROY_QUEUE => kfd.queues.destroy(*cast(argument)?)?,

            // As a kernel without the feature answers: debugging, shared virtual memory and so on.
            _ => return Err(libc::EINVAL),
        }
    }
    Ok(())
}

fn clock_counters() -> abi::ClockCounters {
    let time = now();
    abi::ClockCounters {
        gpu: time,
        cpu: time,
        system: time,
        system_frequency: CLOCK_HZ,
    }
}

fn apertures(gpu_id: u32) -> abi::Apertures {
    let four_gib = |high: u32| [0, u32::MAX].map(|low| u64::from(high) << 32 | u64::from(low));
    abi::Apertures {
        lds: four_gib(amdgpu_sim::Gpu::SHARED_APERTURE),
        scratch: four_gib(amdgpu_sim::Gpu::PRIVATE_APERTURE),
        gpuvm: [0x1_0000, (1 << 47) - 1],
        gpu_id,
    }
}
