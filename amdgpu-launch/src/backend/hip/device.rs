//! One of HIP's devices, which each call must first make the thread's current one.

use std::ffi::c_int;

use super::runtime::Hip;
use crate::error::Result;

#[derive(Clone, Copy)]
pub(super) struct HipDevice {
    pub hip: &'static Hip,
    pub index: c_int,
}

/// Gives the thread its former device back, for other users of HIP.
pub(super) struct Current(Option<(&'static Hip, c_int)>);

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        if let Some((hip, former)) = self.0 {
            // SAFETY: it takes no pointer.
            let _ = unsafe { call!(hip, hipSetDevice(former)) };
        }
    }
}

impl HipDevice {
    /// Makes this the thread's device. Under another, some calls fail and some abort.
    #[inline]
    pub fn enter(&self) -> Result<Current> {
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
