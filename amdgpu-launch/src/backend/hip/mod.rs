//! The HIP back end: a device and its memory. Streams, modules and graphs have their own files.

/// Declares the function table, and where `hip-runtime-sys` has each function.
macro_rules! linkable_functions {
    ($(fn $name:ident $params:tt -> $result:ty;)*) => {
        functions! { $(fn $name $params -> $result;)* }

        /// Only addresses are taken from that crate, so its error enum never holds a value.
        #[cfg(feature = "link-hip")]
        pub fn linked(name: &str) -> Option<*const c_void> {
            match name {
                $(stringify!($name) => Some(hip_runtime_sys::$name as *const c_void),)*
                _ => None,
            }
        }
    };
}

/// Calls a function of the table and checks its status.
macro_rules! call {
    ($hip:expr, $name:ident($($arg:expr),* $(,)?)) => {{
        let status = $crate::backend::exit::guarded(|| ($hip.functions.$name)($($arg),*));
        $hip.check(stringify!($name), status)
    }};
}

mod device;
mod ffi;
mod graph;
mod module;
mod runtime;
mod stream;

use std::any::Any;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use amdgpu_object::CodeObject;

use self::device::HipDevice;
use self::ffi::Handle;
use self::graph::HipGraph;
use self::module::HipModule;
use self::runtime::Hip;
use self::stream::HipStream;
use crate::backend::capabilities::Capabilities;
use crate::backend::dispatch::Dispatch;
use crate::backend::location::{Location, Part, Place};
use crate::backend::priority::Priority;
use crate::backend::properties::Properties;
use crate::backend::raw::{Queued, RawDevice, RawGraph, RawKernel, RawModule, RawStream};
use crate::error::{Error, ErrorKind, Result};

pub(crate) fn devices() -> Result<Vec<Properties>> {
    let hip = Hip::get()?;
    (0..hip.device_count)
        .map(|device| hip.properties(device))
        .collect()
}

/// Opens one of the [`devices`].
pub(crate) fn open(index: usize) -> Result<Box<dyn RawDevice>> {
    let device = HipDevice {
        hip: Hip::get()?,
        index: index as c_int,
    };
    let copies = OnceLock::new();
    Ok(Box::new(OpenHip { device, copies }))
}

struct OpenHip {
    device: HipDevice,
    /// The stream for [`RawDevice::copy_now`]. HIP has hardware queues for each priority, so with
    /// a high one it shares none with ordinary work.
    copies: OnceLock<HipStream>,
}

impl RawDevice for OpenHip {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            answers_host_calls: true,
            checks_bounds: false,
            is_immediate: false,
            free_waits: true,
            has_managed_variables: true,
            // HIP 6.2 cuts a larger one down to this, without a word.
            max_dynamic_stack: Some(16 << 10),
        }
    }

    fn allocate(&self, size: usize, place: Place) -> Result<u64> {
        let _current = self.device.enter()?;
        let mut memory = null_mut();
        // SAFETY: `memory` is valid for the write.
        unsafe {
            match place {
                Place::Device => call!(self.device.hip, hipMalloc(&mut memory, size))?,
                _ => {
                    call!(
                        self.device.hip,
                        hipHostMalloc(&mut memory, size, ffi::hipHostMallocDefault)
                    )?;
                }
            }
        }
        Ok(memory.expose_provenance() as u64)
    }

    unsafe fn free(&self, start: Location) {
        let _current = self.device.enter();
        // SAFETY: the caller's promise. A failure only leaks.
        let _ = unsafe {
            match start.place {
                Place::Device => call!(self.device.hip, hipFree(start.as_ptr().cast())),
                _ => call!(self.device.hip, hipHostFree(start.as_ptr().cast())),
            }
        };
    }

    fn free_memory(&self) -> Option<u64> {
        let _current = self.device.enter().ok()?;
        let [mut free, mut total] = [0; 2];
        // SAFETY: both are valid for the write.
        unsafe { call!(self.device.hip, hipMemGetInfo(&mut free, &mut total)).ok()? };
        Some(free as u64)
    }

    unsafe fn copy_now(&self, to: Location, from: Location, len: usize) -> Result<usize> {
        let stream = match self.copies.get() {
            Some(stream) => stream,
            None => {
                let stream = HipStream::create(&self.device, Priority::High)?;
                self.copies.get_or_init(|| stream)
            }
        };
        // SAFETY: the caller's promise.
        unsafe { stream.copy_and_wait(to, from, len)? };
        Ok(len)
    }

    fn is_peer(&self, other: &dyn RawDevice) -> bool {
        let reaches = |from: &Self, to: &Self| {
            let mut can = 0;
            let [from, to] = [from.device.index, to.device.index];
            // SAFETY: `can` is valid for the write.
            unsafe { call!(self.device.hip, hipDeviceCanAccessPeer(&mut can, from, to)) }.is_ok()
                && can != 0
        };
        let other = (other as &dyn Any).downcast_ref::<Self>();
        other.is_some_and(|other| reaches(self, other) && reaches(other, self))
    }

    unsafe fn copy_from_peer(
        &self,
        _peer: &dyn RawDevice,
        to: Part,
        from: Part,
        len: usize,
    ) -> Result<bool> {
        // SAFETY: the caller's promise. HIP maps each allocation to its peers at its first such copy.
        match unsafe { self.copy_now(to.start(), from.start(), len) } {
            Err(cause) if cause.code() == Some(ffi::hipErrorInvalidValue) => Ok(false),
            copied => copied.map(|_| true),
        }
    }

    fn stream(&self, priority: Priority) -> Result<Box<dyn RawStream>> {
        Ok(Box::new(HipStream::create(&self.device, priority)?))
    }

    fn can_record(&self, kernel: &RawKernel, dispatch: &Dispatch) -> bool {
        self.device.hip.has_sound_graphs() && graph::can_record(kernel.get(), dispatch)
    }

    fn graph(&self, launches: &[Queued<'_>]) -> Result<Box<dyn RawGraph>> {
        Ok(Box::new(HipGraph::new(&self.device, launches)?))
    }

    unsafe fn adopt_hip_stream(&self, stream: *mut c_void) -> Result<Box<dyn RawStream>> {
        Ok(Box::new(HipStream::borrow(&self.device, Handle(stream))))
    }

    fn as_current(&self, work: &mut dyn FnMut()) -> Result<()> {
        self.device.enter().map(|_current| work())
    }

    fn load(&self, object: &CodeObject<'_>) -> Result<Box<dyn RawModule>> {
        let cause = match HipModule::load(&self.device, object) {
            Ok(module) => return Ok(Box::new(module)),
            Err(cause) => cause,
        };
        // HIP reports every failure of ROCr's loader as a bad object. An allocation of the same
        // size, in whole blocks so that no spare piece serves it, tells whether memory ran out.
        let size = (object.image_size() as usize).next_multiple_of(2 << 20);
        let place = Place::Device;
        match self.allocate(size, place) {
            Err(full) if full.kind() == ErrorKind::OutOfMemory => {
                let message = format!(
                    "the device has no room for its {} bytes: {cause}",
                    object.image_size()
                );
                return Err(Error::new(ErrorKind::OutOfMemory, cause.code(), message));
            }
            // SAFETY: it was just allocated.
            Ok(address) => unsafe { self.free(Location { address, place }) },
            Err(_) => {}
        }
        Err(cause)
    }
}
