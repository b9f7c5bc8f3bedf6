//! Writing AQL packets and their arguments.
//!
//! Dispatches carry no completion signal. Instead the packets and the argument memory are used in
//! sections, each closed by one barrier with a signal, and a section is reused once that has fired.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use amdgpu_object::Family;

use super::device::{HsaDevice, QueueMemory, allocate_kernargs};
use super::fault::on_queue_error;
use super::ffi::{self, HSA_FENCE_SCOPE_AGENT as AGENT, HSA_FENCE_SCOPE_SYSTEM as SYSTEM, Handle};
use super::kernargs::Flush;
use super::module::HsaKernel;
use super::signal::Signal;
use crate::backend::dispatch::{Dispatch, KERNARG_ALIGN, MAX_KERNARG_BYTES, QueueArguments};
use crate::backend::priority::Priority;
use crate::backend::raw::RawEvent;
use crate::error::Result;

const PACKETS: u32 = 4096;
const PACKET_BYTES: usize = 64;
const SECTIONS: usize = 4;
/// A little under a share of the queue, which must never be filled to its last slot.
const SECTION_PACKETS: u64 = PACKETS as u64 / SECTIONS as u64 - 1;
const SECTION_BYTES: usize = 4 * MAX_KERNARG_BYTES;

/// A header. With `waits`, its packet starts only when all earlier ones are done.
const fn header(kind: u16, waits: bool, acquire: u16, release: u16) -> u16 {
    kind | (waits as u16) << ffi::HSA_PACKET_HEADER_BARRIER
        | acquire << ffi::HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
        | release << ffi::HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE
}

#[inline]
fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_ET0 }>(_address.cast());
    }
}

pub(super) struct Ring {
    device: Arc<HsaDevice>,
    queue: *mut ffi::amd_queue_t,
    kernargs: QueueMemory,
    /// Set if the arguments are in device memory.
    flush: Option<Flush>,
    /// The last byte of such arguments that have not been flushed, and its value.
    unflushed: Option<(*mut u8, u8)>,
    /// The slot and first word of the first packet that has them. It stays invalid until the
    /// flush, and so holds back the later ones.
    held: Option<(*mut u32, u32)>,
    section_done: Vec<Signal>,
    section: usize,
    /// Argument bytes used in this section.
    used: usize,
    /// The index of the next packet, and that of the barrier that closes this section.
    next: u64,
    last: u64,
    /// Whether the host or a copy engine may have written what the next kernel reads.
    needs_system_acquire: bool,
    /// The device's count at the last dispatch.
    unqueued_copies: u64,
    least_acquire: u16,
}

// SAFETY: a ROCr queue may be used from any thread, one at a time.
unsafe impl Send for Ring {}

impl Ring {
    pub fn create(device: &Arc<HsaDevice>, priority: Priority) -> Result<Self> {
        let (kernargs, flush) = allocate_kernargs(device, SECTIONS * SECTION_BYTES)?;
        let section_done = (0..SECTIONS)
            .map(|_| Signal::new(device, 0))
            .collect::<Result<_>>()?;
        let hsa = device.hsa;
        let mut queue = null_mut();
        let faults = (&raw const device.faults).cast_mut().cast();
        let no_hint = u32::MAX;
        // SAFETY: the ring keeps `device` until it has destroyed the queue.
        let next = unsafe {
            call!(
                hsa,
                hsa_queue_create(
                    device.agents.gpu,
                    PACKETS,
                    ffi::HSA_QUEUE_TYPE_SINGLE,
                    on_queue_error,
                    faults,
                    no_hint,
                    no_hint,
                    &mut queue
                )
            )?;
            (hsa.functions.hsa_queue_load_write_index_relaxed)(queue)
        };
        let ring = Self {
            device: device.clone(),
            queue,
            kernargs,
            flush,
            unflushed: None,
            held: None,
            section_done,
            section: 0,
            used: 0,
            next,
            last: next + SECTION_PACKETS - 1,
            needs_system_acquire: true,
            unqueued_copies: 0,
            // HIP gives gfx12 a system acquire on every dispatch, as it reads stale data without.
            least_acquire: if device.family >= Family::Gfx12 {
                SYSTEM
            } else {
                AGENT
            },
        };
        // SAFETY: the queue is live. Only packets with a signal get time stamps.
        unsafe { call!(hsa, hsa_amd_profiling_set_profiler_enabled(queue, 1))? };
        let priority = match priority {
            Priority::Low => ffi::HSA_AMD_QUEUE_PRIORITY_LOW,
            Priority::Normal => return Ok(ring),
            Priority::High => ffi::HSA_AMD_QUEUE_PRIORITY_HIGH,
        };
        // SAFETY: the queue is live.
        unsafe { call!(hsa, hsa_amd_queue_set_priority(queue, priority))? };
        Ok(ring)
    }

    pub fn queue_arguments(&self) -> QueueArguments {
        // SAFETY: the queue is live, and these fields never change.
        unsafe {
            QueueArguments {
                address: self.queue.addr() as u64,
                shared_base: (*self.queue).group_segment_aperture_base_hi,
                private_base: (*self.queue).private_segment_aperture_base_hi,
            }
        }
    }

    /// Writes a launch, which starts at the next [`announce`](Self::announce) or barrier.
    ///
    /// # Safety
    /// As for [`RawStream::dispatch`](crate::backend::raw::RawStream::dispatch).
    #[inline]
    pub unsafe fn dispatch(
        &mut self,
        kernel: &HsaKernel,
        dispatch: &Dispatch,
        waits: bool,
    ) -> Result<()> {
        let bytes = &dispatch.kernarg;
        self.make_room(bytes.len())?;
        let kernarg = self
            .kernargs
            .start
            .add(self.section * SECTION_BYTES + self.used);
        self.used += bytes.len().next_multiple_of(KERNARG_ALIGN);
        // SAFETY: there is room in this section, and its earlier launches are done.
        unsafe {
            kernarg
                .as_ptr()
                .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
        if self.flush.is_some()
            && let Some(&value) = bytes.last()
        {
            self.unflushed = Some((kernarg.add(bytes.len() - 1).as_ptr(), value));
        }
        let copies = self.device.unqueued_copies.load(Ordering::Relaxed);
        let from_outside = std::mem::take(&mut self.needs_system_acquire)
            | (std::mem::replace(&mut self.unqueued_copies, copies) != copies)
            | dispatch.uses_pinned;
        let acquire = if from_outside {
            SYSTEM
        } else {
            self.least_acquire
        };
        self.publish(ffi::hsa_kernel_dispatch_packet_t {
            header: header(ffi::HSA_PACKET_TYPE_KERNEL_DISPATCH, waits, acquire, AGENT),
            setup: dispatch.geometry.dimensions.into(),
            workgroup_size: dispatch.geometry.workgroup.map(|size| size as u16),
            reserved0: 0,
            grid_size: dispatch.geometry.grid,
            private_segment_size: dispatch.scratch,
            group_segment_size: dispatch.lds,
            kernel_object: kernel.0,
            kernarg_address: kernarg.address,
            reserved2: 0,
            completion_signal: Handle::default(),
        });
        Ok(())
    }

    /// Waits for earlier packets and for `after`, makes memory coherent with the host, then fires
    /// `done`. Either may be the null handle.
    ///
    /// # Safety
    /// Both signals live until the barrier is done.
    pub unsafe fn barrier(&mut self, after: Handle, done: Handle) -> Result<()> {
        self.make_room(0)?;
        self.publish_barrier(after, done);
        Ok(())
    }

    fn publish_barrier(&mut self, after: Handle, done: Handle) {
        let mut packet = ffi::hsa_barrier_and_packet_t {
            header: header(ffi::HSA_PACKET_TYPE_BARRIER_AND, true, SYSTEM, SYSTEM),
            completion_signal: done,
            ..Default::default()
        };
        packet.dep_signal[0] = after;
        self.publish(packet);
        self.announce();
        self.needs_system_acquire = true;
    }

    /// Makes sure that this section can take a packet with this many bytes of arguments.
    #[inline]
    fn make_room(&mut self, bytes: usize) -> Result<()> {
        self.device.faults.check()?;
        if self.next >= self.last || self.used + bytes > SECTION_BYTES {
            self.next_section()?;
        }
        Ok(())
    }

    #[cold]
    fn next_section(&mut self) -> Result<()> {
        let next_section = (self.section + 1) % SECTIONS;
        self.section_done[next_section].wait()?;
        // The read index need not move in step with completion.
        let read_index = self
            .device
            .hsa
            .functions
            .hsa_queue_load_read_index_scacquire;
        let last = self.next + SECTION_PACKETS;
        // SAFETY: the queue is live.
        while last - unsafe { read_index(self.queue) } >= u64::from(PACKETS) - 1 {
            self.device.faults.check()?;
            std::thread::yield_now();
        }
        self.section_done[self.section].rearm();
        self.publish_barrier(Handle::default(), self.section_done[self.section].handle);
        self.section = next_section;
        self.used = 0;
        self.last = last;
        Ok(())
    }

    #[inline]
    fn slot(&self, index: u64) -> *mut u32 {
        // SAFETY: the queue is live, and its size is a power of two.
        unsafe {
            let slot = (index & u64::from((*self.queue).size - 1)) as usize;
            (*self.queue)
                .base_address
                .byte_add(slot * PACKET_BYTES)
                .cast()
        }
    }

    /// Rings the doorbell for all packets so far, of which there is at least one.
    #[inline]
    pub fn announce(&mut self) {
        if self.held.is_some() {
            self.flush_arguments();
        }
        let functions = &self.device.hsa.functions;
        let last = self.next as i64 - 1;
        // SAFETY: the queue is live, and only this ring writes to it.
        unsafe {
            (functions.hsa_queue_store_write_index_screlease)(self.queue, self.next);
            (functions.hsa_signal_store_screlease)((*self.queue).doorbell_signal, last);
        }
    }

    #[inline(never)]
    fn flush_arguments(&mut self) {
        if let (Some(flush), Some((last, value)), Some((slot, word))) =
            (self.flush, self.unflushed.take(), self.held.take())
        {
            // SAFETY: `dispatch` wrote that byte last, and the slot is still this ring's.
            unsafe {
                flush.run(last, value);
                AtomicU32::from_ptr(slot).store(word, Ordering::Release);
            }
        }
    }

    /// Writes a packet's body, then its first word, which makes it valid.
    #[inline]
    fn publish<Packet>(&mut self, packet: Packet) {
        const { assert!(size_of::<Packet>() == PACKET_BYTES) };
        let index = self.next;
        let packet = (&raw const packet).cast::<u32>();
        // SAFETY: `index` is at most `last`, so its slot is free, and only this ring writes to
        // the queue. Packets have no padding.
        unsafe {
            let slot = self.slot(index);
            slot.add(1)
                .copy_from_nonoverlapping(packet.add(1), PACKET_BYTES / 4 - 1);
            if self.unflushed.is_some() && self.held.is_none() {
                self.held = Some((slot, *packet));
            } else {
                AtomicU32::from_ptr(slot).store(*packet, Ordering::Release);
            }
        }
        self.next = index + 1;
        // The GPU read these last, and unlocking the stream would wait for each store to them.
        prefetch(self.slot(self.next + 1).cast());
        let kernarg = self
            .kernargs
            .start
            .add(self.section * SECTION_BYTES + self.used + KERNARG_ALIGN);
        prefetch(kernarg.as_ptr());
        prefetch(kernarg.add(PACKET_BYTES).as_ptr());
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: the queue is idle.
        let _ = unsafe { call!(self.device.hsa, hsa_queue_destroy(self.queue)) };
    }
}
