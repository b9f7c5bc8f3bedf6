//! HIP's library: its functions, its errors, and what it says about each device.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;
use std::sync::OnceLock;

use super::ffi::{self, Handle, Status};
use crate::backend::exit;
use crate::backend::library::{self, RuntimeLibrary};
use crate::backend::properties::{Backend, Properties};
use crate::backend::search;
use crate::error::{Error, ErrorKind, Result};

pub(super) const NULL: Handle = Handle(null_mut());

/// The initialised runtime.
pub(super) struct Hip {
    library: String,
    pub functions: ffi::Functions,
    pub launch: ffi::ExtModuleLaunchKernel,
    pub set_limit: Option<ffi::DeviceSetLimit>,
    get_properties: ffi::GetDeviceProperties,
    target_offset: usize,
    pub device_count: c_int,
    /// Major and minor.
    version: [c_int; 2],
}

impl Hip {
    pub fn get() -> Result<&'static Self> {
        static HIP: OnceLock<Result<Hip>> = OnceLock::new();
        HIP.get_or_init(Self::start).as_ref().map_err(Error::clone)
    }

    fn start() -> Result<Self> {
        let runtime = RuntimeLibrary::open(search::HIP)?;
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
                version: [0; 2],
            }
        };
        let mut count = 0;
        // SAFETY: `count` is valid for the write.
        unsafe { call!(hip, hipInit(0)).and_then(|()| call!(hip, hipGetDeviceCount(&mut count))) }
            .map_err(|cause| cause.within(&hip.library))?;
        hip.device_count = count;
        let mut version = 0;
        // SAFETY: `version` is valid for the write.
        unsafe { call!(hip, hipRuntimeGetVersion(&mut version))? };
        hip.version = [version / 10_000_000, version / 100_000 % 100];
        exit::watch();
        Ok(hip)
    }

    /// Whether a wait for a stream, such as `hipFree`'s, may forget work that is added meanwhile, so
    /// that the next `hipStreamSynchronize` returns early.
    pub fn forgets_work(&self) -> bool {
        self.version < [5, 3]
    }

    /// Whether a graph is safe beside other threads. Earlier releases set a node's arguments in its
    /// function with no lock, so a replay and a launch could swap theirs.
    pub fn has_sound_graphs(&self) -> bool {
        self.version >= [6, 2]
    }

    #[inline]
    pub fn check(&self, function: &str, status: Status) -> Result<()> {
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
        let name =
            unsafe { CStr::from_ptr(exit::guarded(|| (self.functions.hipGetErrorName)(status))) };
        // SAFETY: it takes nothing. From 7.0 a library on this thread would find our error there.
        let _ = exit::guarded(|| unsafe { (self.functions.hipGetLastError)() });
        let message = format!(
            "{function} failed with {} ({})",
            name.to_string_lossy(),
            status.0
        );
        Error::new(kind, Some(status.0), message)
    }

    pub fn properties(&self, device: c_int) -> Result<Properties> {
        #[repr(align(16))]
        struct Bytes([u8; ffi::PROPERTY_BYTES]);

        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: `value` is valid for the write.
            unsafe { call!(self, hipDeviceGetAttribute(&mut value, attribute, device))? };
            Ok::<_, Error>(value as u32)
        };
        let mut all = Bytes([0; ffi::PROPERTY_BYTES]);
        let mut name = [0u8; 256];
        let mut memory = 0;
        // SAFETY: each output is as large as its function needs.
        unsafe {
            let status = exit::guarded(|| (self.get_properties)(all.0.as_mut_ptr().cast(), device));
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
