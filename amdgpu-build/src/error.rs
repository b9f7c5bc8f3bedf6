//! The error type.

use std::path::Path;
use std::{fmt, io};

pub(crate) use amdgpu_object::internal::list;

/// Why a build failed. The message says what to change.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The options, the targets or an environment variable are wrong.
    Config,
    /// A tool or a device library is missing, or cannot do what was asked.
    Toolchain,
    /// The compiler or the assembler rejected a source.
    Compile,
    /// The sources compiled, but do not make a complete code object.
    Link,
    /// A kernel spills or uses scratch, and the build forbids that.
    Resources,
    /// A file could not be read or written.
    Io,
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
        }
    }

    /// For `map_err`: the failure to `action` the file at `path`.
    pub(crate) fn io(action: &str, path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Self {
        move |cause| error!(Io, "cannot {action} {}: {cause}", path.as_ref().display())
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// `unwrap` and `?` in `main` print this form, and diagnostics are unreadable once escaped.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

macro_rules! error {
    ($kind:ident, $($format:tt)*) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format_args!($($format)*))
    };
}
macro_rules! bail {
    ($($arguments:tt)*) => { return Err($crate::error::error!($($arguments)*).into()) };
}
pub(crate) use {bail, error};
