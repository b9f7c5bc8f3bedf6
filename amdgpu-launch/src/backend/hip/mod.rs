//! The HIP back end: the library, its devices and their memory.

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
    ($hip:expr, $name:ident($($arg:expr),* $(,)?)) => {
        $hip.check(stringify!($name), ($hip.functions.$name)($($arg),*))
    };
}

mod ffi;
mod module;
mod stream;

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use amdgpu_object::CodeObject;

use self::ffi::{Handle, Status};
use super::library::{self, Runtime};
use super::{Driver, Executable, Location, Place, Queue};
use crate::{Backend, Error, ErrorKind, Properties, Result};

const LIBRARIES: &[&str] = if cfg!(windows) {
    &["amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"]
} else {
    &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"]
};

const NULL: Handle = Handle(null_mut());

/// The initialised runtime.
struct Hip {
    library: String,
    functions: ffi::Functions,
    launch: ffi::ExtModuleLaunchKernel,
    set_limit: Option<ffi::DeviceSetLimit>,
    get_properties: ffi::GetDeviceProperties,
    target_offset: usize,
    device_count: c_int,
}

impl Hip {
    fn get() -> Result<&'static Self> {
        static HIP: OnceLock<Result<Hip>> = OnceLock::new();
        HIP.get_or_init(Self::start).as_ref().map_err(Error::clone)
    }

    fn start() -> Result<Self> {
        let runtime = Runtime::open(LIBRARIES)?;
        let find = |name: &str| {
            #[cfg(feature = "link-hip")]
            if let Some(address) = ffi::linked(name) {
                return Ok(address);
            }
            runtime.find(name)
        };
        let [launch, old_launch] = ffi::LAUNCH_NAMES;
        let [layout, old_layout] =
            ffi::PROPERTY_LAYOUTS.map(|(name, offset)| find(name).map(|address| (address, offset)));
        let (get_properties, target_offset) = layout.or(old_layout)?;
        // SAFETY: each address is that of the function whose type it is given.
        let mut hip = unsafe {
            Self {
                library: runtime.name.clone(),
                functions: ffi::Functions::find(find)?,
                launch: library::function(find(launch).or_else(|_| find(old_launch))?),
                set_limit: find("hipDeviceSetLimit")
                    .ok()
                    .map(|found| library::function(found)),
                get_properties: library::function(get_properties),
                target_offset,
                device_count: 0,
            }
        };
        let mut count = 0;
        // SAFETY: `count` is valid for the write.
        unsafe { call!(hip, hipInit(0)).and_then(|()| call!(hip, hipGetDeviceCount(&mut count))) }
            .map_err(|cause| cause.within(&hip.library))?;
        hip.device_count = count;
        Ok(hip)
    }

    #[inline]
    fn check(&self, function: &str, status: Status) -> Result<()> {
        if status.0 == ffi::hipSuccess {
            Ok(())
        } else {
            Err(self.failure(function, status))
        }
    }

    #[cold]
    fn failure(&self, function: &str, status: Status) -> Error {
        let kind = match status.0 {
            ffi::hipErrorOutOfMemory => ErrorKind::OutOfMemory,
            ffi::hipErrorNoDevice => ErrorKind::NoDevice,
            ffi::hipErrorIllegalAddress | ffi::hipErrorLaunchFailure => ErrorKind::Fault,
            _ => ErrorKind::Runtime,
        };
        // SAFETY: HIP has a static name for every value.
        let name = unsafe { CStr::from_ptr((self.functions.hipGetErrorName)(status)) };
        // SAFETY: it takes nothing. From 7.0 a library on this thread would find our error there.
        let _ = unsafe { (self.functions.hipGetLastError)() };
        let message = format!(
            "{function} failed with {} ({})",
            name.to_string_lossy(),
            status.0
        );
        Error::new(kind, Some(status.0), message)
    }

    fn properties(&self, device: c_int) -> Result<Properties> {
        #[repr(align(16))]
        struct Bytes([u8; ffi::PROPERTY_BYTES]);

        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: `value` is valid for the write.
            unsafe { call!(self, hipDeviceGetAttribute(&mut value, attribute, device))? };
            Ok::<_, Error>(value as u32)
        };
        let (mut all, mut name, mut memory) = (Bytes([0; ffi::PROPERTY_BYTES]), [0u8; 256], 0);
        // SAFETY: each output is as large as its function needs.
        unsafe {
            let status = (self.get_properties)(all.0.as_mut_ptr().cast(), device);
            self.check("hipGetDeviceProperties", status)?;
            call!(
                self,
                hipDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device)
            )?;
            call!(self, hipDeviceTotalMem(&mut memory, device))?;
        }
        Ok(Properties {
            backend: Backend::Hip,
            runtime: self.library.clone(),
            index: device as usize,
            name: library::text_of(&name),
            target: library::text_of(&all.0[self.target_offset..]),
            memory: memory as u64,
            compute_units: attribute(ffi::hipDeviceAttributeMultiprocessorCount)?,
            wave_size: attribute(ffi::hipDeviceAttributeWarpSize)?,
            max_workgroup: attribute(ffi::hipDeviceAttributeMaxThreadsPerBlock)?,
            lds: attribute(ffi::hipDeviceAttributeMaxSharedMemoryPerBlock)?,
        })
    }
}

pub(crate) fn devices() -> Result<Vec<Properties>> {
    let hip = Hip::get()?;
    (0..hip.device_count)
        .map(|device| hip.properties(device))
        .collect()
}

/// Opens one of the [`devices`].
pub(crate) fn open(index: usize) -> Result<Box<dyn Driver>> {
    Ok(Box::new(Gpu {
        hip: Hip::get()?,
        index: index as c_int,
    }))
}

#[derive(Clone, Copy)]
struct Gpu {
    hip: &'static Hip,
    index: c_int,
}

/// Gives the thread its former device back, for other users of HIP.
struct Current(Option<(&'static Hip, c_int)>);

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        if let Some((hip, former)) = self.0 {
            // SAFETY: it takes no pointer.
            let _ = unsafe { call!(hip, hipSetDevice(former)) };
        }
    }
}

impl Gpu {
    /// Makes this the thread's device. Under another, some calls fail and some abort.
    #[inline]
    fn enter(&self) -> Result<Current> {
        let mut former = self.index;
        if self.hip.device_count > 1 {
            // SAFETY: `former` is valid for the write.
            unsafe { call!(self.hip, hipGetDevice(&mut former))? };
        }
        if former == self.index {
            return Ok(Current(None));
        }
        // SAFETY: it takes no pointer.
        unsafe { call!(self.hip, hipSetDevice(self.index))? };
        Ok(Current(Some((self.hip, former))))
    }
}

impl Driver for Gpu {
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

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(stream::Stream::create(self)?))
    }

    unsafe fn adopt_hip_stream(&self, stream: *mut c_void) -> Result<Box<dyn Queue>> {
        Ok(Box::new(stream::Stream::borrow(self, Handle(stream))))
    }

    fn as_current(&self, work: &mut dyn FnMut()) -> Result<()> {
        self.enter().map(|_current| work())
    }

    fn load(&self, object: &CodeObject<'_>) -> Result<Box<dyn Executable>> {
        Ok(Box::new(module::Module::load(self, object)?))
    }
}
