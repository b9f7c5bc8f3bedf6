//! Copies by ROCr's copy engines, and the pinning of pageable memory for them.

use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use super::device::HsaDevice;
use super::ffi::{self, Handle};
use super::signal::Signal;
use crate::backend::location::{Location, Part, Place};
use crate::error::Result;

/// The most that is pinned at once, since the kernel limits that.
const PINNED_PIECE: usize = 256 << 20;

/// Starts a copy once the signals in `after` have fired. It fires `done`.
///
/// # Safety
/// Both ranges are disjoint and known to ROCr. They and the signals live until `done` has fired.
pub(super) unsafe fn start(
    [to_device, from_device]: [&HsaDevice; 2],
    [to, from]: [Location; 2],
    len: usize,
    after: &[Handle],
    done: Handle,
) -> Result<()> {
    let owner = |device: &HsaDevice, location: Location| match location.place {
        Place::Device => device.agents.gpu,
        _ => device.agents.cpu,
    };
    // SAFETY: the caller's promise.
    unsafe {
        call!(
            to_device.hsa,
            hsa_amd_memory_async_copy(
                to.as_ptr().cast(),
                owner(to_device, to),
                from.as_ptr().cast(),
                owner(from_device, from),
                len,
                after.len() as u32,
                after.first().map_or(null(), std::ptr::from_ref),
                done
            )
        )
    }
}

/// # Safety
/// As for [`RawDevice::copy_now`](crate::backend::raw::RawDevice::copy_now).
pub(super) unsafe fn now(
    device: &Arc<HsaDevice>,
    to: Location,
    from: Location,
    len: usize,
) -> Result<usize> {
    // ROCr unpins by address alone, so two threads must not pin the same memory.
    static PINNING: Mutex<()> = Mutex::new(());
    let ends = [to, from];
    let Some(host) = ends.iter().position(|end| end.place == Place::Pageable) else {
        // SAFETY: the caller's promise.
        return unsafe { copy_and_wait([device; 2], ends, len) }.map(|()| len);
    };
    let Ok(_pinning) = PINNING.try_lock() else {
        return Ok(0);
    };
    for offset in (0..len).step_by(PINNED_PIECE) {
        let len = PINNED_PIECE.min(len - offset);
        let mut ends = ends.map(|end| end.add(offset));
        let pageable = ends[host].as_ptr();
        // SAFETY: the caller's promise. The memory is unpinned only when the copy is over.
        unsafe {
            let Some(mapped) = pin(device, pageable, len) else {
                return Ok(offset);
            };
            ends[host].address = mapped;
            let copied = copy_and_wait([device; 2], ends, len);
            copied.and(call!(device.hsa, hsa_amd_memory_unlock(pageable.cast())))?;
        }
    }
    Ok(len)
}

/// # Safety
/// As for [`RawDevice::copy_from_peer`](crate::backend::raw::RawDevice::copy_from_peer).
pub(super) unsafe fn between(
    devices: [&Arc<HsaDevice>; 2],
    ends: [Part; 2],
    len: usize,
) -> Result<bool> {
    for (device, end) in devices.into_iter().zip(ends) {
        // A list replaces the one before, so a shorter one would cut off another thread's copy.
        let peers = &device.agents.peers;
        let memory = end.allocation.as_ptr().cast();
        // SAFETY: it is the start of one of this device's allocations.
        let allowed = unsafe {
            call!(
                device.hsa,
                hsa_amd_agents_allow_access(peers.len() as u32, peers.as_ptr(), null(), memory)
            )
        };
        if allowed.is_err() {
            return Ok(false);
        }
    }
    // SAFETY: the caller's promise, and each GPU can now reach both.
    unsafe { copy_and_wait(devices, ends.map(Part::start), len)? };
    Ok(true)
}

/// Gives the GPU's address for host memory, unless that is read-only, or ROCr knows it already:
/// unpinning would then take it from its owner.
///
/// # Safety
/// The range is valid.
unsafe fn pin(device: &HsaDevice, start: *mut u8, len: usize) -> Option<u64> {
    let mut info = ffi::hsa_amd_pointer_info_t::default();
    info.size = size_of_val(&info) as u32;
    let mut mapped = null_mut();
    let start = start.cast();
    // SAFETY: the caller's promise, and the outputs that are null are optional.
    unsafe {
        call!(
            device.hsa,
            hsa_amd_pointer_info(start, &mut info, null(), null_mut(), null_mut())
        )
        .ok()?;
        if info.kind != ffi::HSA_EXT_POINTER_TYPE_UNKNOWN {
            return None;
        }
        let gpu = &device.agents.gpu;
        call!(
            device.hsa,
            hsa_amd_memory_lock(start, len, gpu, 1, &mut mapped)
        )
        .ok()?;
    }
    Some(mapped.expose_provenance() as u64)
}

/// # Safety
/// Both ranges are disjoint, and known to ROCr.
unsafe fn copy_and_wait(
    devices: [&Arc<HsaDevice>; 2],
    ends: [Location; 2],
    len: usize,
) -> Result<()> {
    let [device, source] = devices;
    device.faults.check()?;
    source.faults.check()?;
    let done = Signal::new(device, 1)?;
    // SAFETY: the caller's promise, and nothing returns while the copy can still run.
    unsafe { start([device, source], ends, len, &[], done.handle)? };
    done.wait_for_copy()?;
    device.unqueued_copies.fetch_add(1, Ordering::Relaxed);
    Ok(())
}
