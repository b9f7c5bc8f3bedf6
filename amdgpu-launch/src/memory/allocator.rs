//! Allocating, and freeing without waiting for the device.

use std::sync::{Arc, Mutex};

use super::allocation::Allocation;
use crate::backend::location::Place;
use crate::error::{ErrorKind, Result, error};
use crate::lock::lock;
use crate::sync::timeline::Timeline;

/// The limits on retired memory. Past either, a drop waits for its work and frees it all.
const MAX_RETIRED: usize = 256;
const MAX_RETIRED_BYTES: usize = 256 << 20;

/// The source of a device's memory, and the keeper of what was dropped while work still used it.
pub(crate) struct Allocator {
    /// The default timeline of the device.
    pub home: Arc<Timeline>,
    retired: Mutex<Retired>,
    /// Held while memory is on its way back to the runtime.
    freeing: Mutex<()>,
}

#[derive(Default)]
struct Retired {
    allocations: Vec<Allocation>,
    bytes: usize,
}

impl Allocator {
    pub fn new(home: Arc<Timeline>) -> Self {
        Self {
            home,
            retired: Mutex::default(),
            freeing: Mutex::default(),
        }
    }

    pub fn allocate(&self, size: usize, place: Place) -> Result<Allocation> {
        self.with_room(|| Allocation::new(&self.home, size, place))
            .map_err(|cause| {
                let device = &self.home.context.properties;
                let what = match place {
                    Place::Device => "memory on",
                    Place::Pinned => "pinned memory for",
                };
                cause.within(format_args!(
                    "cannot allocate {size} bytes of {what} {device}"
                ))
            })
    }

    /// Makes an attempt that takes memory, and a second one after [`Self::free_all`] if it ran out.
    pub fn with_room<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => {
                self.free_all();
                attempt()
            }
            outcome => outcome,
        }
    }

    /// Frees an allocation now if that needs no wait, and later otherwise.
    pub fn retire(&self, allocation: Allocation) {
        let Some(allocation) = allocation.retire() else {
            return;
        };
        let mut retired = lock(&self.retired);
        retired.bytes += allocation.size;
        retired.allocations.push(allocation);
        if retired.allocations.len() > MAX_RETIRED || retired.bytes > MAX_RETIRED_BYTES {
            drop(retired);
            self.free_all();
        }
    }

    /// Waits for the work that uses retired memory, and frees it.
    pub fn free_all(&self) {
        let _freeing = lock(&self.freeing);
        let retired = std::mem::take(&mut *lock(&self.retired));
        drop(retired);
    }

    /// Frees the retired memory that is known to be out of use.
    pub fn free_idle(&self) {
        let mut retired = lock(&self.retired);
        let idle: Vec<_> = retired
            .allocations
            .extract_if(.., |allocation| allocation.is_idle())
            .collect();
        retired.bytes -= idle.iter().map(|allocation| allocation.size).sum::<usize>();
        // The lock goes before the memory, because freeing can be slow.
        drop(retired);
    }
}

/// The bytes that `len` values of `T` take in device memory.
pub(crate) fn size_of_slice<T>(len: usize) -> Result<usize> {
    const {
        assert!(
            size_of::<T>() != 0,
            "device memory cannot hold a type of size 0"
        );
        assert!(
            align_of::<T>() <= 256,
            "device memory is aligned to 256 bytes at most"
        );
    }
    let layout = std::alloc::Layout::array::<T>(len).map_err(|_| {
        error!(
            OutOfMemory,
            "cannot allocate {len} elements of {} bytes: no machine has that much memory",
            size_of::<T>()
        )
    })?;
    Ok(layout.size())
}
