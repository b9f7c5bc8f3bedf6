//! Turning ROCr's fault callbacks, which abort by default, into errors.

use std::ffi::c_void;
use std::io::Write;
use std::sync::OnceLock;

use super::ffi::{self, Status};
use super::runtime::Hsa;
use crate::error::{Error, ErrorKind, Result};

const ADVICE: &str = "The device cannot be used again in this process. Run with AMDGPU_BACKEND=sim \
                      to find the instruction.";

/// ROCr reports one memory fault or reset in a process's life, so it must stop waits on every device.
static FATAL_EVENT: OnceLock<Error> = OnceLock::new();

/// What has stopped one device, if anything.
pub(super) struct Faults {
    hsa: &'static Hsa,
    queue_error: OnceLock<Error>,
}

impl Faults {
    pub fn watch(hsa: &'static Hsa) -> Result<Self> {
        static REGISTERED: OnceLock<Result<()>> = OnceLock::new();
        // SAFETY: the handler uses no data.
        let register = || unsafe {
            call!(
                hsa,
                hsa_amd_register_system_event_handler(on_event, std::ptr::null_mut())
            )
        };
        REGISTERED.get_or_init(register).clone()?;
        Ok(Self {
            hsa,
            queue_error: OnceLock::new(),
        })
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        Self::check_process()?;
        self.queue_error.get().cloned().map_or(Ok(()), Err)
    }

    /// The fault that has stopped all of the process's queues and copies, if any.
    #[inline]
    pub fn check_process() -> Result<()> {
        FATAL_EVENT.get().cloned().map_or(Ok(()), Err)
    }
}

/// # Safety
/// `faults` points to the [`Faults`] of the queue's device.
pub(super) unsafe extern "C" fn on_queue_error(
    status: Status,
    _queue: *mut ffi::amd_queue_t,
    faults: *mut c_void,
) {
    // SAFETY: a queue keeps its device alive until it is destroyed, which ends its callbacks.
    let faults = unsafe { &*faults.cast::<Faults>() };
    let message = format!(
        "a GPU queue stopped with {}. {ADVICE}",
        faults.hsa.describe(status)
    );
    let _ = faults
        .queue_error
        .set(Error::new(ErrorKind::Fault, Some(status.0), message));
}

unsafe extern "C" fn on_event(event: *const ffi::hsa_amd_event_t, _data: *mut c_void) -> Status {
    // SAFETY: ROCr passes a whole event, which starts with its type.
    let (code, what) = match unsafe { (*event).event_type } {
        ffi::HSA_AMD_GPU_MEMORY_FAULT_EVENT => {
            // SAFETY: for this type, the union holds the fault.
            let event = unsafe { &*event };
            let address = event.virtual_address;
            let reasons = event.fault_reason_mask;
            let read_only = reasons & ffi::HSA_AMD_MEMORY_FAULT_READ_ONLY != 0;
            let deed = if read_only {
                "wrote read-only"
            } else {
                "touched invalid"
            };
            (
                ffi::HSA_STATUS_ERROR_MEMORY_FAULT,
                format!("a kernel {deed} memory at {address:#x} (fault reasons {reasons:#x})"),
            )
        }
        ffi::HSA_AMD_GPU_HW_EXCEPTION_EVENT => (
            ffi::HSA_STATUS_ERROR,
            "a GPU was reset, after a hang or a memory error".to_owned(),
        ),
        // For the rest, ROCr does as it would without us.
        _ => return Status(ffi::HSA_STATUS_ERROR),
    };
    // This takes the place of ROCr's own message, and the work may have been another library's.
    let _ = writeln!(std::io::stderr(), "amdgpu[hsa]: {what}");
    let _ = FATAL_EVENT.set(Error::new(
        ErrorKind::Fault,
        Some(code),
        format!("{what}. {ADVICE}"),
    ));
    Status(ffi::HSA_STATUS_SUCCESS)
}
