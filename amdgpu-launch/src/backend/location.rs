//! Addresses, and the kind of memory that they are in.

/// Where memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// On the device. The host must not dereference it.
    Device,
    /// On the host, at an address that the device can use too.
    Pinned,
    /// On the host, where the device cannot reach it.
    Pageable,
}

/// A byte of memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Location {
    pub address: u64,
    pub place: Place,
}

/// A byte of device memory, for calls that need its allocation too.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    /// What the back end's `allocate` gave.
    pub allocation: Location,
    pub offset: usize,
}

impl Part {
    pub fn start(self) -> Location {
        self.allocation.add(self.offset)
    }
}

impl Location {
    pub fn pageable(start: *const u8) -> Self {
        Self {
            address: start.expose_provenance() as u64,
            place: Place::Pageable,
        }
    }

    pub fn add(self, bytes: usize) -> Self {
        Self {
            address: self.address + bytes as u64,
            ..self
        }
    }

    pub fn as_ptr(self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address as usize)
    }
}
