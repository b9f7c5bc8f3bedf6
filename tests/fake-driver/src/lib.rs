//! A stand-in for Linux's amdgpu driver (KFD) and for the GPU's command processor.
//!
//! Preloaded into a process, it lets the real, unmodified HIP and ROCr libraries run their AQL
//! packets on `amdgpu-sim`. It does nothing until the process looks for a GPU, so compilers and
//! Cargo may inherit it. `test_support::rocm` sets it up; `docs/fake-driver.md` is the manual.
#![cfg(target_os = "linux")]

mod abi;
mod config;
mod drm;
mod events;
mod interpose;
mod kfd;
mod memory;
mod packet;
mod page_table;
mod queue;
mod signal;
mod topology;

use std::fmt::Display;
use std::sync::{Mutex, MutexGuard};

/// An `errno` value.
type Errno = libc::c_int;

/// Says what the real driver would write to the kernel's log.
fn log(message: impl Display) {
    eprintln!("fake driver: {message}");
}

/// Ends the process for a fault of the test set-up, which ROCm would take for a missing GPU.
fn fatal(message: impl Display) -> ! {
    log(message);
    // SAFETY: no preconditions. Exit handlers are skipped, since ROCm may be half initialised.
    unsafe { libc::_exit(2) }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|error| fatal(error))
}

/// The one clock of host and GPUs, in nanoseconds.
fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut time) };
    time.tv_sec as u64 * CLOCK_HZ + time.tv_nsec as u64
}

const CLOCK_HZ: u64 = 1_000_000_000;
