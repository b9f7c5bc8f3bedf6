//! Reports.

use std::fmt;

/// The result of a simulator call.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong. Its `Display` is the whole report.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    address: Option<u64>,
    work_item: Option<[u32; 3]>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A bad target, code object, instruction, launch or setting.
    Invalid,
    /// A processor or an instruction that the simulator lacks.
    Unsupported,
    /// An access outside every region, or outside the work-item's scratch.
    OutOfBounds,
    /// A write to a region that is not writable.
    ReadOnly,
    /// An access beyond the group's LDS.
    LdsOutOfRange,
    /// Two waves touched the same LDS with no barrier between, and one wrote.
    LdsRace,
    /// A register was used before the wait for the load that fills it.
    MissingWait,
    /// A barrier that some wave of the group never reaches.
    Barrier,
    /// A work-group ran past the instruction limit.
    EndlessLoop,
    /// The kernel trapped.
    Trap,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self {
            kind,
            message,
            address: None,
            work_item: None,
        }
    }

    pub(crate) fn invalid(message: String) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn from_fault(fault: &Fault, work_item: [u32; 3], message: String) -> Self {
        Self {
            kind: fault.kind,
            message,
            address: fault.address,
            work_item: Some(work_item),
        }
    }

    /// The kind of fault.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The GPU address of a bad global access.
    pub fn address(&self) -> Option<u64> {
        self.address
    }

    /// The work-item at fault, counted from the grid's corner. For a fault of a whole wave, its
    /// first active one.
    pub fn work_item(&self) -> Option<[u32; 3]> {
        self.work_item
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<amdgpu_object::Error> for Error {
    fn from(error: amdgpu_object::Error) -> Self {
        Self::invalid(error.to_string())
    }
}

/// An instruction's address and name.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    pub(crate) address: u64,
    pub(crate) mnemonic: &'static str,
}

/// What a wave did wrong, before the kernel, work-item and source line are added.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) kind: ErrorKind,
    /// A sentence without its subject, which is the instruction.
    pub(crate) text: String,
    pub(crate) address: Option<u64>,
    pub(crate) lane: Option<usize>,
    /// The instruction at fault, if it is not the current one.
    pub(crate) site: Option<Site>,
    /// The other instruction of a race, as a distance from the kernel's entry.
    pub(crate) other_site: Option<i32>,
}

impl Fault {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, text: String) -> Box<Self> {
        Box::new(Self {
            kind,
            text,
            address: None,
            lane: None,
            site: None,
            other_site: None,
        })
    }
}

/// The outcome of a step.
pub(crate) type Step<T = ()> = std::result::Result<T, Box<Fault>>;
