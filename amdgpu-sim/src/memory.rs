//! The memory that a kernel may touch.

use crate::ErrorKind;
use crate::error::Fault;

/// Host memory that a kernel may touch. Regions may overlap.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a> {
    /// The first byte, as the kernel addresses it.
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

impl Region<'_> {
    pub(crate) const NONE: Region<'static> = Region {
        address: 0,
        host: 0,
        len: 0,
        writable: false,
        name: "",
    };

    /// Where the `len` bytes at `address` are, if all lie in this region and it allows the access.
    #[inline(always)]
    pub(crate) fn locate(&self, address: u64, len: u64, writes: bool) -> Option<u64> {
        let offset = address.wrapping_sub(self.address);
        let inside = offset < self.len && len <= self.len - offset;
        (inside && (self.writable || !writes)).then(|| self.host.wrapping_add(offset))
    }

    fn distance(&self, address: u64) -> u64 {
        let before = self.address.saturating_sub(address);
        before.max(address.saturating_sub(self.address.saturating_add(self.len)))
    }
}

/// The regions of one dispatch, all valid while it lasts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory<'a> {
    given: &'a [Region<'a>],
    /// The module's segments, and the packet, queue and arguments.
    own: [&'a [Region<'a>]; 2],
}

impl<'a> Memory<'a> {
    /// # Safety
    /// Every region must be valid for reads, and for writes if writable, for `'a`.
    pub(crate) unsafe fn new(given: &'a [Region<'a>], own: [&'a [Region<'a>]; 2]) -> Self {
        Self { given, own }
    }

    pub(crate) fn given(&self) -> &'a [Region<'a>] {
        self.given
    }

    fn own(&self) -> impl Iterator<Item = &'a Region<'a>> {
        self.own.into_iter().flatten()
    }

    fn all(&self) -> impl Iterator<Item = &'a Region<'a>> {
        self.given.iter().chain(self.own())
    }

    /// A region that allows the access.
    #[inline(never)]
    pub(crate) fn find(&self, address: u64, len: u64, writes: bool) -> Option<Region<'static>> {
        let region = self
            .all()
            .find(|region| region.locate(address, len, writes).is_some())?;
        Some(Region {
            name: "",
            ..*region
        })
    }

    /// Whether `address` is in the arguments or the module, which compilers read past the end of.
    pub(crate) fn is_own(&self, address: u64) -> bool {
        self.own()
            .any(|region| region.locate(address, 1, false).is_some())
    }

    /// Fills `bytes` up to the first that lies in no region, and returns how many that is.
    pub(crate) fn read_some(&self, address: u64, bytes: &mut [u8]) -> usize {
        let mut done = 0;
        while done < bytes.len() {
            let address = address.wrapping_add(done as u64);
            let Some(region) = self.find(address, 1, false) else {
                break;
            };
            let offset = address.wrapping_sub(region.address);
            let count = (region.len - offset).min((bytes.len() - done) as u64) as usize;
            let from = (region.host + offset) as *const u8;
            // SAFETY: these bytes lie in a region, and `new`'s caller vouches for those.
            unsafe { from.copy_to(bytes[done..].as_mut_ptr(), count) };
            done += count;
        }
        done
    }

    /// Writes all of `bytes`, if one region allows that.
    pub(crate) fn write(&self, address: u64, bytes: &[u8]) -> bool {
        let len = bytes.len() as u64;
        let Some(host) = self
            .all()
            .find_map(|region| region.locate(address, len, true))
        else {
            return bytes.is_empty();
        };
        // SAFETY: these bytes lie in a writable region, and `new`'s caller vouches for those.
        unsafe { (host as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
        true
    }

    fn holding(&self, address: u64) -> Option<&'a Region<'a>> {
        self.all().find(|it| it.locate(address, 1, false).is_some())
    }

    /// What reports call a region.
    fn name(&self, region: &Region<'_>) -> String {
        match region.name {
            "" => format!("the memory at {:#x}", region.address),
            name if self.is_argument(region) => format!("`{name}`"),
            name => name.to_owned(),
        }
    }

    fn is_argument(&self, region: &Region<'_>) -> bool {
        !region.name.is_empty() && !self.own().any(|own| std::ptr::eq(own, region))
    }

    fn argument(&self, region: &Region<'_>, address: u64) -> Option<(String, i64)> {
        let offset = address.wrapping_sub(region.address) as i64;
        self.is_argument(region)
            .then(|| (region.name.to_owned(), offset))
    }

    /// The name of the argument that holds `address`, and the offset there.
    pub(crate) fn argument_at(&self, address: u64) -> Option<(String, i64)> {
        self.argument(self.holding(address)?, address)
    }

    /// An address as an offset into a region.
    pub(crate) fn describe(&self, address: u64) -> String {
        match self.holding(address) {
            Some(region) => format!(
                "offset {} of {}",
                address - region.address,
                self.name(region)
            ),
            None => format!("{address:#x}"),
        }
    }

    /// Explains an access that was meant for `region`, and does not fit it.
    #[cold]
    pub(crate) fn fault_outside(
        &self,
        region: &Region<'_>,
        address: u64,
        size: u8,
        writes: bool,
    ) -> Box<Fault> {
        let (access, name) = (describe_access(size, writes), self.name(region));
        let offset = address.wrapping_sub(region.address) as i64;
        let mut text = format!("{access} at offset {offset} of {name}, which ");
        let kind = if region.locate(address, size.into(), false).is_some() {
            text += "is read-only";
            ErrorKind::ReadOnly
        } else {
            text += &format!("has {} bytes", region.len);
            if (self.holding(address)).is_some_and(|other| !std::ptr::eq(other, region)) {
                text += &format!("; that is {}", self.describe(address));
            }
            ErrorKind::OutOfBounds
        };
        let mut fault = Fault::new(kind, text);
        (fault.address, fault.argument) = (Some(address), self.argument(region, address));
        fault
    }

    /// Explains why no region allows an access.
    #[cold]
    pub(crate) fn fault(&self, address: u64, size: u8, writes: bool) -> Box<Fault> {
        /// Further from every region than this, an address has nothing to do with any.
        const NEAR: u64 = 1 << 36;
        let read_only = self
            .all()
            .find(|region| region.locate(address, size.into(), false).is_some());
        let nearest = self
            .all()
            .filter(|region| region.distance(address) < NEAR)
            .min_by_key(|region| {
                // An overrun is likelier than an underrun, and a write is meant for writable memory.
                let unlikely =
                    u64::from(address < region.address) + u64::from(writes && !region.writable);
                (region.distance(address) << (2 * unlikely), unlikely)
            });
        if let Some(region) = read_only.or(nearest) {
            return self.fault_outside(region, address, size, writes);
        }
        let access = describe_access(size, writes);
        let text =
            format!("{access} at {address:#x}, far from all memory that the kernel was given");
        let mut fault = Fault::new(ErrorKind::OutOfBounds, text);
        fault.address = Some(address);
        fault
    }
}

pub(crate) fn describe_access(size: u8, writes: bool) -> String {
    let verb = if writes { "writes" } else { "reads" };
    format!("{verb} {size} byte{}", if size == 1 { "" } else { "s" })
}
