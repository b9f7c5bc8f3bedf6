//! HIP's streams and events.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::device::HipDevice;
use super::ffi::{self, Handle};
use super::module::{HipKernel, extra};
use super::runtime::{Hip, NULL};
use crate::backend::dispatch::Dispatch;
use crate::backend::exit::guarded;
use crate::backend::location::Location;
use crate::backend::priority::Priority;
use crate::backend::raw::{RawEvent, RawKernel, RawStream};
use crate::error::{Result, bail};
use crate::lock::lock;

/// A wait asks without a pause for this long, as HIP's own do, and then sleeps in between.
const SPIN: Duration = Duration::from_millis(5);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

pub(super) struct HipStream {
    device: HipDevice,
    handle: Handle,
    owned: bool,
}

impl HipStream {
    pub fn create(device: &HipDevice, priority: Priority) -> Result<Self> {
        let _current = device.enter()?;
        let mut handle = NULL;
        let priority = match priority {
            Priority::High => -1,
            Priority::Normal => 0,
            Priority::Low => 1,
        };
        // SAFETY: `handle` is valid for the write.
        unsafe {
            call!(
                device.hip,
                hipStreamCreateWithPriority(&mut handle, ffi::hipStreamNonBlocking, priority)
            )?
        };
        Ok(Self {
            device: *device,
            handle,
            owned: true,
        })
    }

    pub fn borrow(device: &HipDevice, handle: Handle) -> Self {
        Self {
            device: *device,
            handle,
            owned: false,
        }
    }

    /// The limit is the whole device's, and other libraries set it too, so it only ever rises.
    #[cold]
    fn reserve_stack(&self, bytes: u32) -> Result<()> {
        static RAISING: Mutex<()> = Mutex::new(());
        let _raising = lock(&RAISING);
        let hip = self.device.hip;
        let mut limit = 0;
        let Some(set_limit) = hip.set_limit else {
            bail!(
                Unsupported,
                "a dynamic stack needs HIP 5.3; update ROCm, or set AMDGPU_BACKEND=hsa"
            );
        };
        // SAFETY: `limit` is valid for the write.
        unsafe {
            call!(hip, hipDeviceGetLimit(&mut limit, ffi::hipLimitStackSize))?;
            if limit < bytes as usize {
                hip.check(
                    "hipDeviceSetLimit",
                    guarded(|| set_limit(ffi::hipLimitStackSize, bytes as usize)),
                )?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// Both ranges stay valid until the copy is done.
    unsafe fn start_copy(&self, to: Location, from: Location, len: usize) -> Result<()> {
        let _current = self.device.enter()?;
        let kind = ffi::hipMemcpyDefault;
        // SAFETY: the caller's promise.
        unsafe {
            call!(
                self.device.hip,
                hipMemcpyAsync(
                    to.as_ptr().cast(),
                    from.as_ptr().cast(),
                    len,
                    kind,
                    self.handle
                )
            )
        }
    }

    /// # Safety
    /// Both ranges are valid.
    pub unsafe fn copy_and_wait(&self, to: Location, from: Location, len: usize) -> Result<()> {
        // SAFETY: the copy is done before the caller's borrow ends.
        unsafe { self.start_copy(to, from, len)? };
        self.wait_for_all()()
    }

    /// A wait for the work so far. The caller keeps the stream alive until it returns.
    fn wait_for_all(&self) -> impl FnOnce() -> Result<()> + use<> {
        let Self { device, handle, .. } = *self;
        let mark = || Self::borrow(&device, handle).record(false);
        let mark = device.hip.forgets_work().then(mark);
        move || {
            let _current = device.enter()?;
            // SAFETY: the stream is alive.
            unsafe { call!(device.hip, hipStreamSynchronize(handle))? };
            mark.map_or(Ok(()), |mark| mark?.wait())
        }
    }
}

impl RawStream for HipStream {
    unsafe fn dispatch(&mut self, kernel: &RawKernel, dispatch: &Dispatch) -> Result<()> {
        let function: &HipKernel = kernel.get();
        let _current = self.device.enter()?;
        if function.dynamic_stack {
            self.reserve_stack(dispatch.scratch)?;
        }
        let mut size = function.argument_bytes(dispatch);
        let mut extra = extra(dispatch, &mut size);
        let [x, y, z] = dispatch.geometry.grid;
        let [width, height, depth] = dispatch.geometry.workgroup;
        let lds = (dispatch.lds - function.fixed_lds) as usize;
        // SAFETY: the caller's promise. HIP copies the arguments before it returns.
        #[rustfmt::skip]
        let status = guarded(|| unsafe {
            (self.device.hip.launch)(
                function.handle, x, y, z, width, height, depth, lds, self.handle, null_mut(),
                extra.as_mut_ptr(), NULL, NULL, 0,
            )
        });
        self.device.hip.check("hipExtModuleLaunchKernel", status)
    }

    unsafe fn copy(&mut self, to: Location, from: Location, len: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.start_copy(to, from, len) }
    }

    fn record(&mut self, timed: bool) -> Result<Arc<dyn RawEvent>> {
        let _current = self.device.enter()?;
        let hip = self.device.hip;
        let mut handle = NULL;
        let flags = if timed {
            ffi::hipEventDefault
        } else {
            ffi::hipEventDisableTiming
        };
        // SAFETY: `handle` is valid for the write.
        unsafe { call!(hip, hipEventCreateWithFlags(&mut handle, flags))? };
        let event = HipEvent { hip, handle };
        // SAFETY: both handles are live, and of the current device.
        unsafe { call!(hip, hipEventRecord(handle, self.handle))? };
        Ok(Arc::new(event))
    }

    fn wait(&mut self, event: &Arc<dyn RawEvent>) -> Result<()> {
        let _current = self.device.enter()?;
        // SAFETY: both handles are live. HIP keeps what it needs of the event.
        unsafe {
            call!(
                self.device.hip,
                hipStreamWaitEvent(self.handle, event_of(&**event), 0)
            )
        }
    }

    /// After a wait for an event alone, HIP 5.2's launches cost a quarter more. A borrowed stream still
    /// gets one, since its owner could destroy it during the wait.
    fn drain(&self) -> Option<Box<dyn FnOnce() -> Result<()>>> {
        if !self.owned {
            return None;
        }
        Some(Box::new(self.wait_for_all()))
    }

    fn hip_stream(&self) -> Option<*mut c_void> {
        Some(self.handle.0)
    }
}

impl Drop for HipStream {
    fn drop(&mut self) {
        if self.owned {
            let _current = self.device.enter();
            // SAFETY: the stream is ours, and idle.
            let _ = unsafe { call!(self.device.hip, hipStreamDestroy(self.handle)) };
        }
    }
}

struct HipEvent {
    hip: &'static Hip,
    handle: Handle,
}

fn event_of(event: &dyn RawEvent) -> Handle {
    Handle(std::ptr::with_exposed_provenance_mut(
        event.handle() as usize
    ))
}

impl RawEvent for HipEvent {
    fn handle(&self) -> u64 {
        self.handle.0.expose_provenance() as u64
    }

    fn is_reached(&self) -> Result<bool> {
        // SAFETY: the event is live.
        match guarded(|| unsafe { (self.hip.functions.hipEventQuery)(self.handle) }) {
            ffi::Status(ffi::hipErrorNotReady) => Ok(false),
            status => self.hip.check("hipEventQuery", status).map(|()| true),
        }
    }

    /// `hipEventSynchronize` holds the event's lock, and so would block every other use of it.
    fn wait(&self) -> Result<()> {
        let start = Instant::now();
        while !self.is_reached()? {
            match start.elapsed() {
                waited if waited < SPIN => thread::yield_now(),
                waited => thread::sleep((waited / 64).min(LONGEST_SLEEP)),
            }
        }
        Ok(())
    }

    fn since(&self, earlier: &dyn RawEvent) -> Result<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are live.
        unsafe {
            call!(
                self.hip,
                hipEventElapsedTime(&mut milliseconds, event_of(earlier), self.handle)
            )?
        };
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for HipEvent {
    fn drop(&mut self) {
        // SAFETY: the event is ours. The stream has its own reference to a pending marker.
        let _ = unsafe { call!(self.hip, hipEventDestroy(self.handle)) };
    }
}
