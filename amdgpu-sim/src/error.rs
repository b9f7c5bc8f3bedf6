//! Reports.

use std::fmt;

/// The result of a simulator call.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong. Its `Display` is the whole report.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    address: Option<u64>,
    kernel: Option<String>,
    work_item: Option<[u32; 3]>,
    argument: Option<(String, i64)>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A bad target, code object, instruction, launch or setting.
    Invalid,
    /// A processor or an instruction that the simulator lacks.
    Unsupported,
    /// An access outside its argument, outside every region, or outside the work-item's scratch.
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
    /// Two waves touched the same global memory with nothing to order them, and one wrote.
    GlobalRace,
    /// A branch, an address or a stored value depends on memory that nothing has written.
    Unwritten,
    /// An atomic on pinned memory that PCIe cannot carry.
    PinnedAtomic,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new(Details {
            kind,
            message,
            address: None,
            kernel: None,
            work_item: None,
            argument: None,
        }))
    }

    pub(crate) fn invalid(message: String) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn from_fault(
        fault: &Fault,
        kernel: Option<String>,
        work_item: [u32; 3],
        argument: Option<(String, i64)>,
        message: String,
    ) -> Self {
        Self(Box::new(Details {
            kind: fault.kind,
            message,
            address: fault.address,
            kernel,
            work_item: Some(work_item),
            argument,
        }))
    }

    /// The kind of fault.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The GPU address of a bad global access.
    pub fn address(&self) -> Option<u64> {
        self.0.address
    }

    /// The kernel at fault, by its name in the code object.
    pub fn kernel(&self) -> Option<&str> {
        self.0.kernel.as_deref()
    }

    /// The name of the argument whose memory the fault concerns.
    pub fn argument(&self) -> Option<&str> {
        self.0.argument.as_ref().map(|(name, _)| name.as_str())
    }

    /// The bytes from the start of [that argument](Self::argument) to the access.
    pub fn offset(&self) -> Option<i64> {
        self.0.argument.as_ref().map(|&(_, offset)| offset)
    }

    /// The work-item at fault, counted from the grid's corner. For a fault of a whole wave, its
    /// first active one.
    pub fn work_item(&self) -> Option<[u32; 3]> {
        self.0.work_item
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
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
    /// A name and an offset, where the address does not tell them.
    pub(crate) argument: Option<(String, i64)>,
    pub(crate) lane: Option<usize>,
    /// The instruction at fault, if it is not the current one.
    pub(crate) site: Option<Site>,
    /// What to call a second instruction, and its distance from the kernel's entry.
    pub(crate) other_site: Option<(&'static str, i32)>,
}

impl Fault {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, text: String) -> Box<Self> {
        Box::new(Self {
            kind,
            text,
            address: None,
            argument: None,
            lane: None,
            site: None,
            other_site: None,
        })
    }
}

/// The outcome of a step.
pub(crate) type Step<T = ()> = std::result::Result<T, Box<Fault>>;
