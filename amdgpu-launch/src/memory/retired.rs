//! Allocating, and freeing without waiting for the device.

use std::sync::{Arc, Mutex};

use crate::backend::Place;
use crate::backend::context::Context;
use crate::error::error;
use crate::lock::lock;
use crate::memory::allocation::{Allocation, Span};
use crate::{Device, ErrorKind, Result};

/// Past either limit, a drop waits for the work that holds dropped memory, and frees it all.
const MAX_RETIRED: usize = 256;
const MAX_RETIRED_BYTES: usize = 256 << 20;

/// A device's memory that was dropped while work in flight used it.
#[derive(Default)]
pub(crate) struct Heap {
    retired: Mutex<Retired>,
    /// Held while memory is on its way back to the runtime.
    freeing: Mutex<()>,
}

#[derive(Default)]
struct Retired {
    allocations: Vec<Allocation>,
    bytes: usize,
}

impl Heap {
    fn allocate(&self, context: &Arc<Context>, size: usize, place: Place) -> Result<Allocation> {
        let attempt = || Allocation::new(context, size, place);
        let result = attempt().or_else(|cause| match cause.kind() {
            ErrorKind::OutOfMemory => {
                self.free_all();
                attempt()
            }
            _ => Err(cause),
        });
        let what = if place == Place::Pinned {
            "pinned memory for"
        } else {
            "memory on"
        };
        result.map_err(|cause| {
            cause.reword(|cause| {
                format!(
                    "cannot allocate {size} bytes of {what} {}: {cause}",
                    context.properties
                )
            })
        })
    }

    fn retire(&self, allocation: Allocation) {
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
        drop(retired);
    }
}

/// An allocation that goes back to its device's heap when dropped.
pub(crate) struct Owned {
    /// `None` only during the drop.
    allocation: Option<Allocation>,
    pub device: Device,
}

impl Owned {
    /// Room for `len` values of `T`.
    pub fn new<T>(device: Device, len: usize, place: Place) -> Result<Self> {
        let allocation =
            device
                .shared
                .heap
                .allocate(device.context(), size_of_slice::<T>(len)?, place)?;
        Ok(Self::adopt(device, allocation))
    }

    pub fn adopt(device: Device, allocation: Allocation) -> Self {
        Self {
            allocation: Some(allocation),
            device,
        }
    }

    #[inline]
    pub fn span(&self) -> Span<'_> {
        self.allocation
            .as_ref()
            .expect("it has not been dropped")
            .span()
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if let Some(allocation) = self.allocation.take() {
            self.device.shared.heap.retire(allocation);
        }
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
