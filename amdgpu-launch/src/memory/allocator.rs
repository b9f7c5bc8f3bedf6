//! Allocating and freeing, through a pool, so that neither waits for the device.

use std::sync::Arc;

use super::allocation::Allocation;
use super::pool::{PAGE, Pool};
use super::reaper::Reaper;
use crate::backend::location::Place;
use crate::error::{ErrorKind, Result, error};
use crate::lock::{Mutex, MutexGuard, RwLock, lock};
use crate::sync::timeline::Timeline;

/// The most pinned memory that is kept. Past twice as much in flight, new uploads wait.
const PINNED_LIMIT: usize = 128 << 20;
/// A block that another stream still uses makes its next owner's stream wait. So such a block is
/// taken only from this many of a size.
const CROWD: usize = 8;

/// The source of a device's memory.
pub(crate) struct Allocator {
    /// The default timeline of the device.
    pub home: Arc<Timeline>,
    pub reaper: Arc<Reaper>,
    /// False where the back end checks bounds, which needs a new block of the exact size each time.
    reuses: bool,
    /// A second attempt has this alone, so that no other thread fills the pool again before it.
    room: RwLock<()>,
    device: Mutex<Pool>,
    pinned: Mutex<Pool>,
}

/// How a device's memory is taken up, in bytes. [`Device::memory`](crate::Device::memory) gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUse {
    /// What buffers and graphs have, in whole blocks.
    pub used: u64,
    /// What has been dropped, and not yet given back to the runtime.
    pub held: u64,
    /// What no process has. Where the runtime does not tell, what this device has not taken.
    pub free: u64,
}

impl Allocator {
    pub fn new(home: Arc<Timeline>) -> Arc<Self> {
        let capacity = usize::try_from(home.context.properties.memory).unwrap_or(usize::MAX);
        Arc::new(Self {
            reuses: !home.context.capabilities.checks_bounds,
            home,
            reaper: Arc::default(),
            room: RwLock::new(()),
            device: Mutex::new(Pool::new(capacity, None)),
            pinned: Mutex::new(Pool::new(capacity, Some(PINNED_LIMIT))),
        })
    }

    #[inline]
    fn pool(&self, place: Place) -> MutexGuard<'_, Pool> {
        match place {
            Place::Device => lock(&self.device),
            _ => lock(&self.pinned),
        }
    }

    /// A block of at least `size` bytes for work on `timeline`, which the caller must give back.
    /// The host may use a pinned one at once.
    #[inline]
    pub fn take(&self, timeline: &Timeline, size: usize, place: Place) -> Result<Arc<Allocation>> {
        if self.reuses && size != 0 {
            let size = size.next_multiple_of(PAGE);
            let reused = match place {
                Place::Device => {
                    let mut pool = self.pool(place);
                    pool.take_newest(size, |block| block.overwrite().is_free_for(timeline))
                        .or_else(|| pool.take_oldest(size, CROWD))
                }
                _ => self.take_finished_pinned(size),
            };
            if let Some(block) = reused {
                return Ok(block);
            }
        }
        self.take_new(size, place)
    }

    fn take_finished_pinned(&self, size: usize) -> Option<Arc<Allocation>> {
        let mut pool = self.pool(Place::Pinned);
        let is_done = |block: &Allocation| block.overwrite().is_done(&self.home);
        if let Some(block) = pool.take_newest(size, is_done) {
            return Some(block);
        }
        let block = pool.take_oldest(size, 1)?;
        // Asking the device takes a timeline's lock.
        drop(pool);
        if let Ok(true) = block.overwrite().is_ready(&self.home) {
            return Some(block);
        }
        self.pool(Place::Pinned).put_back_oldest(block);
        None
    }

    #[cold]
    fn take_new(&self, asked: usize, place: Place) -> Result<Arc<Allocation>> {
        if place == Place::Pinned && self.reaper.bytes()[1] > PINNED_LIMIT {
            self.reaper.finish();
        }
        let is_pooled = self.reuses && asked != 0;
        let size = if is_pooled {
            asked.next_multiple_of(PAGE)
        } else {
            asked
        };
        // After a release the pool is empty, so the second attempt is for the least size.
        let made = self.with_room(|| {
            let size = match is_pooled {
                true => self.pool(place).new_size(size),
                false => size,
            };
            Allocation::new(&self.home, size, place)
        });
        let block = made.map_err(|cause| {
            let device = &self.home.context.properties;
            let what = match place {
                Place::Device => "memory on",
                _ => "pinned memory for",
            };
            cause.within(format_args!(
                "cannot allocate {asked} bytes of {what} {device}"
            ))
        })?;
        let mut pool = self.pool(place);
        pool.lend(&block, size);
        self.enforce_limit(pool, place);
        Ok(Arc::new(block))
    }

    /// Makes an attempt that takes memory, and a second one after [`Self::release`] if it ran out.
    pub fn with_room<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        let shared = self.room.read();
        match attempt() {
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => {
                drop(shared);
                let _alone = self.room.write();
                self.release();
                attempt()
            }
            outcome => outcome,
        }
    }

    /// Ends one holder's use of a block. Only the last holder of borrowed memory waits, because its
    /// owner may free that as soon as this returns.
    #[inline]
    pub fn give_back(&self, block: Arc<Allocation>) {
        if !block.is_owned {
            return;
        }
        let place = block.start.place;
        let mut pool = self.pool(place);
        if block.is_shared() {
            // Under the lock, so that one of two holders that let go at once sees itself alone.
            return drop(block);
        }
        pool.note_returned(&block);
        if self.reuses && !block.is_exposed() && block.size <= pool.limit() {
            pool.keep(block);
            return self.enforce_limit(pool, place);
        }
        if self.reuses {
            self.free_soon(vec![block], place);
        } else {
            drop(pool);
            drop(block);
        }
    }

    #[inline]
    fn enforce_limit(&self, mut pool: MutexGuard<'_, Pool>, place: Place) {
        let limit = pool.limit();
        if pool.cached > limit {
            self.free_soon(pool.shrink_to(limit), place);
        }
    }

    /// The caller holds the pool's lock, so that a release finds each block here or there.
    #[cold]
    fn free_soon(&self, blocks: Vec<Arc<Allocation>>, place: Place) {
        let mut bytes = [0; 2];
        bytes[usize::from(place != Place::Device)] = blocks.iter().map(|block| block.size).sum();
        if !blocks.is_empty() {
            self.reaper.send(blocks, bytes);
        }
    }

    /// Waits for the work that uses dropped memory, and gives all that back to the runtime.
    pub fn release(&self) {
        for place in [Place::Device, Place::Pinned] {
            let mut pool = self.pool(place);
            self.free_soon(pool.shrink_to(0), place);
        }
        self.reaper.finish();
    }

    pub fn set_limit(&self, bytes: usize) {
        let mut pool = self.pool(Place::Device);
        pool.fixed_limit = Some(bytes);
        self.enforce_limit(pool, Place::Device);
    }

    pub fn memory_use(&self) -> MemoryUse {
        let pool = self.pool(Place::Device);
        let used = pool.used as u64;
        let held = (pool.cached + self.reaper.bytes()[0]) as u64;
        drop(pool);
        let context = &self.home.context;
        let untaken = context.properties.memory.saturating_sub(used + held);
        let free = context.raw.free_memory().unwrap_or(untaken);
        MemoryUse { used, held, free }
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
