//! What a test and the fake driver in its process share.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// The environment variables that the fake driver reads.
pub mod variable {
    /// One target ID for each GPU, separated by commas.
    pub const TARGETS: &str = "FAKE_DRIVER_TARGETS";
    /// The folder from which ROCm's libraries are opened.
    pub const LIBRARIES: &str = "FAKE_DRIVER_LIBRARIES";
    /// A folder that stands in for `/` in `/opt`, `/dev/dxg` and `/usr/lib/wsl`.
    pub const ROOT: &str = "FAKE_DRIVER_ROOT";
    /// A folder in which the driver keeps its stand-ins for `/sys` and `/dev`.
    pub const FILES: &str = "FAKE_DRIVER_FILES";
    /// The first value of [`Driver::set_delay`](super::Driver::set_delay), in microseconds.
    pub const DELAY_US: &str = "FAKE_DRIVER_DELAY_US";
    /// 1 starts with [`Driver::set_skip_kernels`](super::Driver::set_skip_kernels).
    pub const SKIP_KERNELS: &str = "FAKE_DRIVER_SKIP_KERNELS";
    /// The memory of each GPU.
    pub const VRAM_BYTES: &str = "FAKE_DRIVER_VRAM_BYTES";
    /// How many CPU nodes there are. The GPUs are attached to each in turn.
    pub const CPU_NODES: &str = "FAKE_DRIVER_CPU_NODES";
    /// Lets the host and the other GPUs reach a GPU's memory: `pcie` or `xgmi`.
    pub const LARGE_BAR: &str = "FAKE_DRIVER_LARGE_BAR";
}

/// The fake driver of this process, if one is preloaded.
pub fn driver() -> Option<&'static Driver> {
    #[cfg(unix)]
    let program = libloading::os::unix::Library::this();
    #[cfg(windows)]
    let program = libloading::os::windows::Library::this().ok()?;
    // SAFETY: the fake driver defines the symbol with this type, from this source file.
    let controls =
        unsafe { program.get::<extern "C" fn() -> &'static Driver>(b"fake_driver_controls\0") };
    Some(controls.ok()?())
}

/// The knobs and counters of the fake driver. They apply to all of its GPUs.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Driver {
    delay_ns: AtomicU64,
    skip_kernels: AtomicBool,
    paused: AtomicBool,
    kernels_to_hold: AtomicU64,
    is_holding: AtomicBool,
    allocations_left: Mutex<Option<u64>>,
    counters: Mutex<Counters>,
}

/// What the driver has seen. ROCm's own copy kernels and allocations count too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Counters {
    /// Kernel dispatch packets so far.
    pub dispatches: u64,
    /// Those of them with a completion signal.
    pub dispatches_with_signal: u64,
    /// Those of them that acquire or release at system scope.
    pub dispatches_with_system_fence: u64,
    /// Those of them that may start before earlier packets are done.
    pub dispatches_without_barrier: u64,
    /// Those of them whose arguments are in device memory.
    pub dispatches_with_device_arguments: u64,
    /// Barrier packets so far.
    pub barriers: u64,
    /// Allocations that exist now, in host and device memory.
    pub allocations: u64,
    /// Their total size.
    pub allocated_bytes: u64,
    /// Queues that exist now.
    pub queues: u64,
    /// How often a queue has been given a priority below the normal one, and one above it.
    pub priorities_set: [u64; 2],
    /// How often one GPU's memory has been mapped to another.
    pub peer_mappings: u64,
    /// Events that exist now. ROCr makes one for each signal, and keeps it for reuse.
    pub events: u64,
}

impl Driver {
    /// Holds each kernel back for this long after its packet has left the queue, and runs kernels
    /// that lack the barrier bit in reverse order. Zero turns both off.
    pub fn set_delay(&self, delay: Duration) {
        let nanoseconds = delay.as_nanos().try_into().unwrap_or(u64::MAX);
        self.delay_ns.store(nanoseconds, SeqCst);
    }

    /// The value of [`Driver::set_delay`].
    pub fn delay(&self) -> Duration {
        Duration::from_nanos(self.delay_ns.load(SeqCst))
    }

    /// Completes packets without running their kernels. ROCm's copies are kernels too.
    pub fn set_skip_kernels(&self, skip: bool) {
        self.skip_kernels.store(skip, SeqCst);
    }

    /// The value of [`Driver::set_skip_kernels`].
    pub fn skips_kernels(&self) -> bool {
        self.skip_kernels.load(SeqCst)
    }

    /// Leaves new packets in their queues, which therefore fill up.
    pub fn set_paused(&self, paused: bool) {
        self.paused.store(paused, SeqCst);
    }

    /// The value of [`Driver::set_paused`].
    pub fn is_paused(&self) -> bool {
        self.paused.load(SeqCst)
    }

    /// Calls `launch`, and returns once the one kernel that it launches has left its queue. That
    /// kernel does not finish until [`Driver::release_kernels`], and other queues go on.
    pub fn hold_kernel<R>(&self, launch: impl FnOnce() -> R) -> R {
        self.is_holding.store(true, SeqCst);
        self.kernels_to_hold.store(1, SeqCst);
        let result = launch();
        while self.kernels_to_hold.load(SeqCst) != 0 {
            std::thread::yield_now();
        }
        result
    }

    /// Lets all held kernels finish.
    pub fn release_kernels(&self) {
        self.is_holding.store(false, SeqCst);
    }

    /// For the driver: if the kernel that has just left its queue is to be held, a test of
    /// whether it may go on.
    pub fn take_hold(&self) -> Option<impl Fn() -> bool> {
        let is_held =
            self.kernels_to_hold.load(SeqCst) != 0 && self.kernels_to_hold.swap(0, SeqCst) != 0;
        is_held.then_some(|| !self.is_holding.load(SeqCst))
    }

    /// Grants `count` more allocations and refuses all later ones; `None` grants them again.
    ///
    /// ROCr serves small device buffers from 2 MiB blocks without asking the driver, unless
    /// `HSA_DISABLE_FRAGMENT_ALLOCATOR` is 1.
    pub fn fail_allocations_after(&self, count: Option<u64>) {
        *lock(&self.allocations_left) = count;
    }

    /// For the driver: uses up one allocation, if any is left.
    pub fn grant_allocation(&self) -> bool {
        match &mut *lock(&self.allocations_left) {
            None => true,
            Some(0) => false,
            Some(left) => {
                *left -= 1;
                true
            }
        }
    }

    /// The counters as they are now.
    pub fn counters(&self) -> Counters {
        *lock(&self.counters)
    }

    /// For the driver: updates the counters.
    pub fn count(&self, update: impl FnOnce(&mut Counters)) {
        update(&mut lock(&self.counters));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
