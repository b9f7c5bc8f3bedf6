//! The HIP back end: a device and its memory. Streams and modules have their own files.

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
mod module;
mod runtime;
mod stream;

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use amdgpu_object::CodeObject;

use self::device::HipDevice;
use self::ffi::Handle;
use self::module::HipModule;
use self::runtime::Hip;
use self::stream::HipStream;
use crate::backend::capabilities::Capabilities;
use crate::backend::location::{Location, Place};
use crate::backend::properties::Properties;
use crate::backend::raw::{RawDevice, RawModule, RawStream};
use crate::error::{Error, ErrorKind, Result};

pub(crate) fn devices() -> Result<Vec<Properties>> {
    let hip = Hip::get()?;
    (0..hip.device_count)
        .map(|device| hip.properties(device))
        .collect()
}

/// Opens one of the [`devices`].
pub(crate) fn open(index: usize) -> Result<Box<dyn RawDevice>> {
    Ok(Box::new(HipDevice {
        hip: Hip::get()?,
        index: index as c_int,
    }))
}

impl RawDevice for HipDevice {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            answers_host_calls: true,
            checks_bounds: false,
            is_immediate: false,
            has_managed_variables: true,
            // HIP 6.2 cuts a larger one down to this, without a word.
            max_dynamic_stack: Some(16 << 10),
        }
    }

    fn allocate(&self, size: usize, place: Place) -> Result<u64> {
        let _current = self.enter()?;
        let mut memory = null_mut();
        // SAFETY: `memory` is valid for the write.
        unsafe {
            match place {
                Place::Device => call!(self.hip, hipMalloc(&mut memory, size))?,
                Place::Pinned => {
                    call!(
                        self.hip,
                        hipHostMalloc(&mut memory, size, ffi::hipHostMallocDefault)
                    )?;
                }
            }
        }
        Ok(memory.expose_provenance() as u64)
    }

    unsafe fn free(&self, start: Location) {
        let _current = self.enter();
        // SAFETY: the caller's promise. A failure only leaks.
        let _ = unsafe {
            match start.place {
                Place::Device => call!(self.hip, hipFree(start.as_ptr().cast())),
                Place::Pinned => call!(self.hip, hipHostFree(start.as_ptr().cast())),
            }
        };
    }

    fn stream(&self) -> Result<Box<dyn RawStream>> {
        Ok(Box::new(HipStream::create(self)?))
    }

    unsafe fn adopt_hip_stream(&self, stream: *mut c_void) -> Result<Box<dyn RawStream>> {
        Ok(Box::new(HipStream::borrow(self, Handle(stream))))
    }

    fn as_current(&self, work: &mut dyn FnMut()) -> Result<()> {
        self.enter().map(|_current| work())
    }

    fn load(&self, object: &CodeObject<'_>) -> Result<Box<dyn RawModule>> {
        let cause = match HipModule::load(self, object) {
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
