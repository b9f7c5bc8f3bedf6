//! The one error type.

use std::fmt;
use std::sync::Arc;

pub(crate) use amdgpu_object::internal::list;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and what to change.
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    code: Option<i32>,
    message: String,
    #[cfg(feature = "sim")]
    fault: Option<amdgpu_sim::Error>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no runtime, or no such device.
    NoDevice,
    /// An environment variable or a setting has a bad value.
    Config,
    /// The bundle has no code that the device can run.
    NoMatchingObject,
    /// A bundle or a code object cannot be read or loaded.
    InvalidObject,
    /// The module has no kernel or variable of that name.
    NotFound,
    /// A grid, an argument or a length was refused. Nothing was launched.
    InvalidArgument,
    /// The device or the host has too little memory.
    OutOfMemory,
    /// The back end cannot do what the kernel needs.
    Unsupported,
    /// A kernel faulted on the GPU, or failed one of the simulator's checks.
    Fault,
    /// Any other failure of a HIP or HSA call.
    Runtime,
    /// A HIP or CUDA kernel failed an `assert`, or called `abort`. The device gives this error from
    /// then on, and opening it again gives a fresh one.
    Assertion,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, code: Option<i32>, message: String) -> Self {
        Self(Arc::new(Details {
            kind,
            code,
            message,
            #[cfg(feature = "sim")]
            fault: None,
        }))
    }

    /// The same error, with the simulator's report of a work-item's fault.
    #[cfg(feature = "sim")]
    pub(crate) fn with_fault(mut self, fault: amdgpu_sim::Error) -> Self {
        Arc::make_mut(&mut self.0).fault = Some(fault);
        self
    }

    /// The same error, with its message reworded.
    #[cold]
    pub(crate) fn reword(mut self, words: impl FnOnce(&str) -> String) -> Self {
        Arc::make_mut(&mut self.0).message = words(&self.0.message);
        self
    }

    /// The same error, after the name of what it happened in.
    #[cold]
    pub(crate) fn within(self, subject: impl fmt::Display) -> Self {
        self.reword(|cause| format!("{subject}: {cause}"))
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The `hipError_t` or `hsa_status_t`, if the runtime gave one.
    pub fn code(&self) -> Option<i32> {
        self.0.code
    }

    /// What the simulator found, if it stopped a kernel: the kind of fault, the kernel, the
    /// work-item and the argument.
    #[cfg(feature = "sim")]
    pub fn fault(&self) -> Option<&amdgpu_sim::Error> {
        self.0.fault.as_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

// `?` in `main` and `unwrap` print this form.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

macro_rules! error {
    ($kind:ident, $($format:tt)*) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, None, format!($($format)*))
    };
}
macro_rules! bail {
    ($($details:tt)*) => { return Err($crate::error::error!($($details)*)) };
}
pub(crate) use {bail, error};

impl From<amdgpu_object::Error> for Error {
    fn from(cause: amdgpu_object::Error) -> Self {
        error!(InvalidObject, "{cause}")
    }
}
