//! The simulated GPU, and the two ways to give it work.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use amdgpu_object::TargetId;

use crate::exec::{self, Dispatch, Shape};
use crate::isa::Isa;
use crate::memory::{Memory, Region};
use crate::module::{Kernel, Module, read_descriptor};
use crate::notes::Notes;
use crate::packet::{self, Packet};
use crate::program::Program;
use crate::settings::{Check, Checks, Settings, approximations_from_env};
use crate::{Approximations, Error, Result};

/// One simulated GPU. Any number of threads may launch on it at once.
#[derive(Debug)]
pub struct Gpu {
    target: TargetId,
    pub(crate) isa: Isa,
    settings: Settings,
    notes: Notes,
    /// The kernels that packets have named, by their descriptors' addresses.
    dispatched: Mutex<HashMap<u64, Arc<Program>>>,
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
    /// The whole kernarg segment, hidden arguments included.
    pub kernarg: &'a [u8],
    /// All memory that the kernel may touch, besides its own module and arguments.
    pub regions: &'a [Region<'a>],
}

/// Where a launched kernel sees these, on every run. No host memory has such addresses.
const PACKET: u64 = 0xe000_0000_0000;
const QUEUE: u64 = 0xe100_0000_0000;
const KERNARG: u64 = 0xe200_0000_0000;

impl Gpu {
    /// The upper halves of flat addresses in LDS, for `hidden_shared_base`.
    pub const SHARED_APERTURE: u32 = 0x0001_0000;
    /// The upper halves of flat addresses in scratch, for `hidden_private_base`.
    pub const PRIVATE_APERTURE: u32 = 0x0002_0000;
    /// The word that [`Check::Unwritten`] takes for memory that nothing has written. Whoever
    /// allocates a region fills its aligned words with this.
    pub const UNWRITTEN: u32 = exec::JUNK;
    const APERTURES: [u32; 2] = [Self::SHARED_APERTURE, Self::PRIVATE_APERTURE];

    /// A GPU that plays `target`, such as `gfx1100` or `gfx90a:xnack-`, with the settings that the
    /// environment has now. `sramecc` is on where the processor has it, unless `target` turns it off.
    pub fn new(target: &str) -> Result<Self> {
        let target: TargetId = target.parse()?;
        let isa = Isa::new(&target, approximations_from_env()?)?;
        let settings = Settings::from_env()?;
        Ok(Self {
            target,
            isa,
            settings,
            notes: Notes::default(),
            dispatched: Mutex::default(),
        })
    }

    /// Sets how many instructions the waves of one work-group may run in all.
    #[must_use]
    pub fn max_steps(mut self, steps: u64) -> Self {
        self.settings.max_steps = steps;
        self
    }

    /// Turns these checks on, and all others off.
    #[must_use]
    pub fn checks(mut self, checks: &[Check]) -> Self {
        self.settings.checks = Checks::of(checks);
        self
    }

    /// Whether a check is on.
    pub fn has_check(&self, check: Check) -> bool {
        self.settings.checks.has(check)
    }

    /// Says that a block is pinned host memory, or no longer is, for [`Check::PinnedAtomics`].
    pub fn set_pinned(&self, address: u64, len: u64, is_pinned: bool) {
        self.notes.set_pinned(address, len, is_pinned);
    }

    /// Sets how many threads a launch may use, the calling one included.
    #[must_use]
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = threads.max(1);
        self
    }

    /// Sets what approximate instructions give, in the code that is loaded from now on.
    #[must_use]
    pub fn approximations(mut self, approximations: Approximations) -> Self {
        self.isa.approximations = approximations;
        self
    }

    /// Loads a bare ELF code object.
    pub fn load(&self, elf: &[u8]) -> Result<Module> {
        Module::load(self.isa, &self.target, elf)
    }

    /// The GPU address of this GPU's `amd_queue_t`, for `hidden_queue_ptr`.
    pub fn queue_address(&self) -> u64 {
        QUEUE
    }

    /// Runs a kernel to its end.
    ///
    /// # Safety
    /// Every region must be valid for reads, and for writes if writable, until this returns.
    pub unsafe fn launch(&self, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        let shape = Shape {
            grid: launch.grid,
            workgroup: launch.workgroup.map(u32::from),
            lds_bytes: launch.group_segment_size,
            scratch_bytes: launch.private_segment_size,
        };
        let packet = Packet {
            shape,
            descriptor: kernel.address(),
            kernarg: KERNARG,
        }
        .to_bytes(launch.dimensions);
        let queue = packet::queue(Self::APERTURES);
        let region = |address, bytes: &[u8], name| Region {
            address,
            host: bytes.as_ptr() as u64,
            len: bytes.len() as u64,
            writable: false,
            name,
        };
        let own = [
            region(KERNARG, launch.kernarg, "the kernel's arguments"),
            region(PACKET, &packet, "the dispatch packet"),
            region(QUEUE, &queue, "the queue"),
        ];
        exec::run(&Dispatch {
            program: kernel.program(),
            kernel: Some(kernel),
            // SAFETY: the caller vouches for the given regions, and the others are borrowed here.
            memory: unsafe { Memory::new(launch.regions, [&own, kernel.segments()]) },
            settings: self.settings,
            notes: &self.notes,
            shape,
            packet: PACKET,
            queue: QUEUE,
            kernarg: KERNARG,
            id: 0,
            apertures: Self::APERTURES,
        })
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
        packet: u64,
        queue: u64,
        dispatch_id: u64,
        regions: &[Region<'_>],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        let memory = unsafe { Memory::new(regions, [&[], &[]]) };
        let missing = |what, address| {
            Error::invalid(format!(
                "the {what} at {address:#x} lies in no mapped memory"
            ))
        };
        let Packet {
            shape,
            descriptor: address,
            kernarg,
        } = Packet::read(&memory, packet).ok_or_else(|| missing("packet", packet))?;
        let descriptor = read_descriptor(&memory, address)
            .ok_or_else(|| missing("kernel descriptor", address))?;
        let apertures =
            packet::read_apertures(&memory, queue).ok_or_else(|| missing("queue", queue))?;
        let program = {
            let mut dispatched = crate::lock(&self.dispatched);
            let known = dispatched
                .remove(&address)
                .filter(|it| it.descriptor == descriptor && it.is_current(&memory));
            let program = known.unwrap_or_else(|| {
                Arc::new(Program::new(
                    self.isa,
                    descriptor,
                    address,
                    &memory,
                    Vec::new(),
                ))
            });
            dispatched.entry(address).or_insert(program).clone()
        };
        exec::run(&Dispatch {
            program: &program,
            kernel: None,
            memory,
            settings: self.settings,
            notes: &self.notes,
            shape,
            packet,
            queue,
            kernarg,
            id: dispatch_id,
            apertures: if apertures.contains(&0) {
                Self::APERTURES
            } else {
                apertures
            },
        })
    }
}
