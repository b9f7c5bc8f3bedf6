//! A device that finishes work only when the host waits for it, and panics at an unordered conflict.
//!
//! Its books are behind a lock that loom cannot see, so they order nothing among the threads.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use self::location::{Location, Place};
use self::raw::{RawEvent, RawStream};
use crate::error::{Result, bail};
use crate::lock::{AtomicBool, Ordering};
pub use crate::product::location;

pub const CAPACITY: u64 = 1 << 30;

pub mod raw {
    use super::*;

    pub(crate) trait RawStream: Send {
        fn submit(&mut self, addresses: Range<u64>, writes: bool);
        fn record(&mut self, timed: bool) -> Result<Arc<dyn RawEvent>>;
        fn wait(&mut self, event: &Arc<dyn RawEvent>) -> Result<()>;
        fn drain(&self) -> Option<Box<dyn FnOnce() -> Result<()>>>;
        fn hip_stream(&self) -> Option<()> {
            None
        }
    }

    pub(crate) trait RawEvent: Send + Sync {
        fn is_reached(&self) -> Result<bool>;
        fn wait(&self) -> Result<()>;
        fn earlier(&self) -> &Operations;
    }
}

pub mod context {
    use std::fmt;

    use super::*;

    pub struct Context {
        pub raw: Arc<Device>,
        pub properties: Properties,
        pub capabilities: Capabilities,
        pub assertions: Assertions,
        pub has_raw_pointers: AtomicBool,
    }

    pub struct Properties {
        pub memory: u64,
    }

    #[derive(Default)]
    pub struct Capabilities {
        pub checks_bounds: bool,
        pub free_waits: bool,
    }

    pub struct Assertions;

    impl fmt::Display for Properties {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("the model")
        }
    }

    impl Assertions {
        pub fn after<T>(&self, waited: Result<T>) -> Result<T> {
            waited
        }
    }
}

struct Operation {
    addresses: Range<u64>,
    writes: bool,
    /// A relaxed read can find this false unless it happens after a wait for the operation.
    is_finished: AtomicBool,
}

#[derive(Clone, Default)]
pub struct Operations(Vec<Arc<Operation>>);

#[derive(Default)]
pub struct Device {
    submitted: Mutex<Operations>,
    /// Each block so far, or an empty range once it is freed.
    blocks: Mutex<Vec<Range<u64>>>,
}

impl Device {
    /// Checks an access that comes after `earlier`, against those that have been submitted.
    fn check(&self, submitted: &Operations, earlier: &Operations, at: &Range<u64>, writes: bool) {
        for other in &submitted.0 {
            let overlaps = other.addresses.start < at.end && at.start < other.addresses.end;
            if overlaps
                && (writes || other.writes)
                && !earlier.0.iter().any(|it| Arc::ptr_eq(it, other))
            {
                let is_finished = other.is_finished.load(Ordering::Relaxed);
                assert!(is_finished, "a use of {at:x?} races with earlier work");
            }
        }
    }

    pub fn check_host_access(&self, addresses: Range<u64>, writes: bool) {
        let submitted = self.submitted.lock().unwrap().clone();
        self.check(&submitted, &Operations::default(), &addresses, writes);
    }

    pub fn live_blocks(&self) -> usize {
        let blocks = self.blocks.lock().unwrap();
        blocks.iter().filter(|block| !block.is_empty()).count()
    }

    pub fn allocate(&self, size: usize, _: Place) -> Result<u64> {
        let mut blocks = self.blocks.lock().unwrap();
        let taken: u64 = blocks.iter().map(|block| block.end - block.start).sum();
        if taken + size as u64 > CAPACITY {
            bail!(OutOfMemory, "{taken} bytes are taken");
        }
        let start = (blocks.len() as u64) << 32;
        blocks.push(start..start + size as u64);
        Ok(start)
    }

    pub unsafe fn free(&self, start: Location) {
        let index = (start.address >> 32) as usize;
        let block = std::mem::take(&mut self.blocks.lock().unwrap()[index]);
        assert!(!block.is_empty(), "a block is freed twice");
        self.check_host_access(block, true);
    }

    pub fn set_exposed(&self, _: Location, _: bool) {}

    pub fn free_memory(&self) -> Option<u64> {
        None
    }
}

pub struct Stream {
    pub device: Arc<Device>,
    pub earlier: Operations,
    /// Whether it can be waited for with no event, as HIP's can.
    pub drains: bool,
}

impl RawStream for Stream {
    fn submit(&mut self, addresses: Range<u64>, writes: bool) {
        let operation = Arc::new(Operation {
            addresses: addresses.clone(),
            writes,
            is_finished: AtomicBool::new(false),
        });
        let mut all = self.device.submitted.lock().unwrap();
        let submitted = all.clone();
        all.0.push(operation.clone());
        drop(all);
        self.device
            .check(&submitted, &self.earlier, &addresses, writes);
        self.earlier.0.push(operation);
    }

    fn record(&mut self, _: bool) -> Result<Arc<dyn RawEvent>> {
        Ok(Arc::new(self.earlier.clone()))
    }

    fn wait(&mut self, event: &Arc<dyn RawEvent>) -> Result<()> {
        self.earlier.0.extend_from_slice(&event.earlier().0);
        Ok(())
    }

    fn drain(&self) -> Option<Box<dyn FnOnce() -> Result<()>>> {
        let earlier = self.drains.then(|| self.earlier.clone())?;
        Some(Box::new(move || earlier.wait()))
    }
}

impl RawEvent for Operations {
    fn is_reached(&self) -> Result<bool> {
        let mut operations = self.0.iter();
        Ok(operations.all(|it| it.is_finished.load(Ordering::Acquire)))
    }

    fn wait(&self) -> Result<()> {
        for operation in &self.0 {
            operation.is_finished.store(true, Ordering::Release);
        }
        Ok(())
    }

    fn earlier(&self) -> &Operations {
        self
    }
}
