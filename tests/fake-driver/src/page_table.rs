//! One GPU's view of memory. The command processor goes through it too, as kernels do.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64};

use amdgpu_sim::Region;

use crate::Errno;
use crate::memory::View;
use crate::queue::Halt;

#[derive(Clone)]
pub struct Mapping {
    /// The GPU address.
    pub address: u64,
    pub size: u64,
    /// Where the driver finds the same bytes.
    pub host: u64,
    pub writable: bool,
    pub is_vram: bool,
    /// Keeps `host` valid, unless that is the process's own memory.
    pub _view: Option<Arc<View>>,
}

/// Sorted by address.
#[derive(Clone, Default)]
pub struct PageTable(Vec<Mapping>);

/// Types that any shared bytes may be read as.
pub trait Shared {}
impl Shared for AtomicU32 {}
impl Shared for AtomicU64 {}
impl<T: Shared, const N: usize> Shared for [T; N] {}

impl PageTable {
    /// The index of the first mapping that ends after `address`.
    fn position(&self, address: u64) -> usize {
        self.0
            .partition_point(|mapping| mapping.address + mapping.size <= address)
    }

    pub fn insert(&mut self, mapping: Mapping) -> Result<(), Errno> {
        let position = self.position(mapping.address);
        let end = mapping.address + mapping.size;
        if self.0.get(position).is_some_and(|next| next.address < end) {
            return Err(libc::EINVAL);
        }
        self.0.insert(position, mapping);
        Ok(())
    }

    pub fn remove(&mut self, address: u64) {
        self.0.remove(self.position(address));
    }

    pub fn is_vram(&self, address: u64) -> bool {
        let mapping = self.0.get(self.position(address));
        mapping.is_some_and(|mapping| mapping.address <= address && mapping.is_vram)
    }

    /// The `T` at a GPU address. `what` names it in the report of a fault.
    pub fn get<T: Shared>(&self, address: u64, what: &str) -> Result<&T, Halt> {
        let mapping = self.0.get(self.position(address)).filter(|mapping| {
            let offset = address.checked_sub(mapping.address);
            offset.is_some_and(|offset| offset + size_of::<T>() as u64 <= mapping.size)
                && address.is_multiple_of(align_of::<T>() as u64)
        });
        let mapping = mapping.ok_or_else(|| Halt::PageFault {
            address,
            read_only: false,
            report: format!("{what} at {address:#x} is not mapped to this GPU, or is misaligned"),
        })?;
        // SAFETY: the range is aligned and lies in a live mapping, and `T` consists of atomics.
        Ok(unsafe { &*((mapping.host + (address - mapping.address)) as *const T) })
    }

    pub fn regions(&self) -> impl Iterator<Item = Region<'static>> {
        self.0.iter().map(|mapping| Region {
            address: mapping.address,
            host: mapping.host,
            len: mapping.size,
            writable: mapping.writable,
            name: "",
        })
    }
}
