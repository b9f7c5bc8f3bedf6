//! ROCr's library: its functions and its errors.

use std::ffi::CStr;
use std::ptr::null;
use std::sync::OnceLock;

use super::ffi::{self, Status};
use crate::backend::exit;
use crate::backend::library::RuntimeLibrary;
use crate::backend::search;
use crate::error::{Error, ErrorKind, Result, bail};

/// The initialised runtime. It is never shut down, as HIP may share it.
pub(super) struct Hsa {
    pub library: String,
    pub functions: ffi::Functions,
}

impl Hsa {
    pub fn get() -> Result<&'static Self> {
        static HSA: OnceLock<Result<Hsa>> = OnceLock::new();
        HSA.get_or_init(Self::start).as_ref().map_err(Error::clone)
    }

    fn start() -> Result<Self> {
        if !cfg!(target_os = "linux") {
            bail!(NoDevice, "ROCr exists only for Linux");
        }
        let runtime = RuntimeLibrary::open(search::HSA)?;
        // SAFETY: these are ROCr's functions.
        let functions = unsafe { ffi::Functions::find(|name| runtime.find(name))? };
        let hsa = Self {
            library: runtime.name,
            functions,
        };
        // SAFETY: it takes nothing.
        unsafe { call!(hsa, hsa_init()) }.map_err(|cause| cause.within(&hsa.library))?;
        exit::watch();
        Ok(hsa)
    }

    pub fn check(&self, function: &str, status: Status) -> Result<()> {
        let kind = match status.0 {
            ffi::HSA_STATUS_SUCCESS => return Ok(()),
            ffi::HSA_STATUS_ERROR_OUT_OF_RESOURCES => ErrorKind::OutOfMemory,
            _ => ErrorKind::Runtime,
        };
        Err(Error::new(
            kind,
            Some(status.0),
            format!("{function} failed with {}", self.describe(status)),
        ))
    }

    pub fn describe(&self, status: Status) -> String {
        let mut text = null();
        // SAFETY: `text` is valid for the write.
        let known = unsafe { (self.functions.hsa_status_string)(status, &mut text) };
        if known.0 != ffi::HSA_STATUS_SUCCESS || text.is_null() {
            return format!("status {:#x}", status.0);
        }
        // SAFETY: ROCr gave a static string.
        let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
        format!("{} ({:#x})", text.trim_end_matches('.'), status.0)
    }
}
