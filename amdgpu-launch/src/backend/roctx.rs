//! Named ranges for ROCm's profilers, through the ROCTx library that a profiler has loaded.

use std::ffi::{c_char, c_void};
use std::fmt;
use std::sync::OnceLock;

use super::exit::guarded;
use super::library::{RuntimeLibrary, function};

/// rocprofiler-sdk's library, from ROCm 7 and before it, and then roctracer's.
const LIBRARIES: [&str; 3] = [
    "librocprofiler-sdk-roctx.so.1",
    "librocprofiler-sdk-roctx.so.0",
    "libroctx64.so.4",
];

/// The pair that numbers its ranges. With `roctxRangePushA`, a forgotten guard would make every
/// later one close the wrong range.
#[derive(Debug)]
struct Roctx {
    start: unsafe extern "C" fn(name: *const c_char) -> u64,
    stop: unsafe extern "C" fn(range: u64),
}

impl Roctx {
    #[inline]
    fn get() -> Option<&'static Self> {
        static ROCTX: OnceLock<Option<Roctx>> = OnceLock::new();
        ROCTX.get_or_init(Self::find).as_ref()
    }

    fn find() -> Option<Self> {
        let library = RuntimeLibrary::in_process(&LIBRARIES)?;
        let address = |name| -> Option<*const c_void> { library.find(name).ok() };
        // SAFETY: the types are those of `roctx.h`, and the library is never unloaded.
        unsafe {
            Some(Self {
                start: function(address("roctxRangeStartA")?),
                stop: function(address("roctxRangeStop")?),
            })
        }
    }

    #[cold]
    fn start(&self, name: &dyn fmt::Display) -> u64 {
        let name = format!("{name}\0");
        // SAFETY: the name ends in a NUL, and is copied.
        guarded(|| unsafe { (self.start)(name.as_ptr().cast()) })
    }
}

/// A named stretch of the host's time in a profiler's trace, which ends when this is dropped.
///
/// Ranges may overlap, and end on another thread. With no profiler, the name is never formatted.
///
/// ```
/// # let layer = 0;
/// let _range = amdgpu_launch::ProfilerRange::start(format_args!("layer {layer}"));
/// ```
#[derive(Debug)]
#[must_use = "the range ends when this is dropped"]
pub struct ProfilerRange(Option<(&'static Roctx, u64)>);

impl ProfilerRange {
    /// Starts a range. A NUL ends its name.
    #[inline]
    pub fn start(name: impl fmt::Display) -> Self {
        Self(Roctx::get().map(|roctx| (roctx, roctx.start(&name))))
    }
}

impl Drop for ProfilerRange {
    #[inline]
    fn drop(&mut self) {
        if let Some((roctx, range)) = self.0 {
            // SAFETY: the number is from `start`, and is stopped once.
            guarded(|| unsafe { (roctx.stop)(range) });
        }
    }
}
