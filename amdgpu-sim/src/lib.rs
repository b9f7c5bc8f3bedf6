//! Runs AMD GPU machine code on the CPU, and checks it while it runs.

use std::fmt;

/// The result of a simulator call.
pub type Result<T> = std::result::Result<T, Error>;

/// One simulated GPU. Any number of threads may launch on it at once.
#[derive(Debug)]
pub struct Gpu {
    processor: String,
}

/// A code object in memory, with its global variables. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Module(());

/// A kernel of a [`Module`], which it keeps alive. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Kernel(());

/// Host memory that a kernel may touch. Regions may overlap.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a> {
    /// The first byte.
    pub address: u64,
    /// Where that byte is in this process; usually the same as `address`.
    pub host: u64,
    /// The size in bytes.
    pub len: u64,
    /// Whether the kernel may write here.
    pub writable: bool,
    /// What reports call it: the argument's name. May be empty.
    pub name: &'a str,
}

/// One launch of a [`Kernel`].
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// The grid in work-items; the last group along an axis may be partial. Unused axes are 1.
    pub grid: [u32; 3],
    /// The work-group in work-items. Unused axes are 1.
    pub workgroup: [u16; 3],
    /// The number of axes in use, 1 to 3.
    pub dimensions: u8,
    /// Bytes of LDS for each group: the kernel's fixed size plus the dynamic part.
    pub group_segment_size: u32,
    /// Bytes of scratch for each work-item: the kernel's fixed size plus any dynamic stack.
    pub private_segment_size: u32,
    /// The whole kernarg segment, hidden arguments included. It is copied.
    pub kernarg: &'a [u8],
    /// All memory that the kernel may touch, besides its own module and arguments.
    pub regions: &'a [Region<'a>],
}

impl Gpu {
    /// A GPU that plays `target`, such as `gfx1100` or `gfx90a:xnack-`.
    pub fn new(target: &str) -> Result<Self> {
        Ok(Self {
            processor: target.to_owned(),
        })
    }

    /// Sets how many instructions the waves of one work-group may run in all.
    pub fn max_steps(self, _steps: u64) -> Self {
        self
    }

    fn unsupported<T>(&self) -> Result<T> {
        let message = format!("the simulator cannot run code for {}", self.processor);
        Err(Error {
            kind: ErrorKind::Unsupported,
            message,
        })
    }

    /// Loads a bare ELF code object.
    pub fn load(&self, _elf: &[u8]) -> Result<Module> {
        self.unsupported()
    }

    /// The address of this GPU's `amd_queue_t`, for `hidden_queue_ptr`.
    pub fn queue_address(&self) -> u64 {
        0
    }

    /// The upper halves of flat addresses in LDS, for `hidden_shared_base`.
    pub const SHARED_APERTURE: u32 = 0x0001_0000;
    /// The upper halves of flat addresses in scratch, for `hidden_private_base`.
    pub const PRIVATE_APERTURE: u32 = 0x0002_0000;

    /// Runs a kernel to its end.
    ///
    /// # Safety
    /// Every region must be valid for reads, and for writes if writable, until this returns.
    pub unsafe fn launch(&self, _kernel: &Kernel, _launch: &Launch<'_>) -> Result<()> {
        self.unsupported()
    }

    /// Runs the AQL kernel dispatch packet at `packet`, of the `amd_queue_t` at `queue`, to its end.
    ///
    /// Packet, queue, descriptor, code and arguments must all lie in `regions`. Code may change
    /// between calls. Scratch is the simulator's own, whatever the queue says. The completion
    /// signal is left to the caller.
    ///
    /// # Safety
    /// As for [`Gpu::launch`].
    pub unsafe fn dispatch(
        &self,
        _packet: u64,
        _queue: u64,
        _dispatch_id: u64,
        _regions: &[Region<'_>],
    ) -> Result<()> {
        self.unsupported()
    }
}

impl Module {
    /// The kernel with this `.name`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Err(Error {
            kind: ErrorKind::Invalid,
            message: format!("no kernel `{name}`"),
        })
    }

    /// The address and size of a global variable.
    pub fn variable(&self, _name: &str) -> Option<(u64, u64)> {
        None
    }
}

/// What went wrong. Its `Display` is the whole report.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A bad target, code object, launch or setting.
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
    /// A barrier that can never complete.
    Barrier,
    /// A wave ran past the instruction limit.
    EndlessLoop,
    /// The kernel trapped.
    Trap,
}

impl Error {
    /// The GPU address of a bad global access.
    pub fn address(&self) -> Option<u64> {
        None
    }

    /// The kind of fault.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
