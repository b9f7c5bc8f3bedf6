//! Sharing streams with other libraries on top of HIP.

use std::ffi::c_void;

use super::device::Device;
use super::stream::Stream;
use crate::data::pointer::DevicePtr;
use crate::error::{Result, bail, error};
use crate::launch::arg::Arg;
use crate::memory::allocation::Access;
use crate::sync::uses::begin;

impl Device {
    /// A stream that puts its work on another library's `hipStream_t`, and never destroys it.
    ///
    /// # Safety
    /// `stream` must be null or a stream of this device, and must outlive the result and the events
    /// recorded on that. The result must not be leaked.
    pub unsafe fn stream_from_hip(&self, stream: *mut c_void) -> Result<Stream> {
        // SAFETY: the caller's promise.
        let raw = unsafe { self.context().raw.adopt_hip_stream(stream)? };
        Ok(self.stream_on(raw))
    }
}

impl Stream {
    /// The `hipStream_t`, on the HIP back end. It is valid while this stream lives.
    pub fn hip_stream(&self) -> Option<*mut c_void> {
        self.target().ok()?.timeline.lock().raw.hip_stream()
    }

    /// Lets another library, such as rocBLAS, put work on this stream that is tracked as a launch
    /// is. `enqueue` gets the `hipStream_t` and the address of each argument, which must be device
    /// or pinned memory. Meanwhile this is the thread's current HIP device.
    pub fn with_hip<R, const N: usize>(
        &self,
        args: [Arg<'_>; N],
        enqueue: impl FnOnce(*mut c_void, [DevicePtr<c_void>; N]) -> R,
    ) -> Result<R> {
        let timeline = &self.lane("with_hip")?.timeline;
        let Some(stream) = self.hip_stream() else {
            bail!(
                Unsupported,
                "{} has no HIP streams; open the device with `Backend::Hip`",
                self.device()
            );
        };
        let mut pointers = [DevicePtr::null(); N];
        for (pointer, arg) in pointers.iter_mut().zip(&args) {
            let access = arg.access().ok_or_else(|| {
                error!(
                    InvalidArgument,
                    "expected device or pinned memory, found {arg:?}"
                )
            })?;
            access.span.check_device(&timeline.context)?;
            *pointer = DevicePtr::from_address(access.span.start().address);
        }
        // The memory is claimed once to wait for earlier work, and again to come after the new. The
        // stream is not locked between, so `enqueue` may use this crate.
        let uses = args.iter().filter_map(Arg::access).map(Access::to_use);
        let claim = || begin(timeline, uses.clone()).map(drop);
        let mut enqueue = Some(enqueue);
        let mut result = None;
        let _reserved = args.each_ref().map(|arg| arg.access()?.reserve());
        claim()?;
        let mut run = || result = enqueue.take().map(|enqueue| enqueue(stream, pointers));
        timeline.context.raw.as_current(&mut run)?;
        claim()?;
        Ok(result.expect("the back end ran it"))
    }
}
