//! What a device's memory, streams and modules all need of it.

use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use amdgpu_object::TargetId;

use crate::backend::Driver;
use crate::lock::lock;
use crate::sync::timeline::Timeline;
use crate::{Properties, Result, env};

pub(crate) type Printer = Arc<dyn Fn(&str) + Send + Sync>;

/// It owns none of them, so they can own it.
pub(crate) struct Context {
    pub driver: Box<dyn Driver>,
    pub properties: Properties,
    pub target: TargetId,
    pub trace: bool,
    pub printer: Mutex<Printer>,
    timelines: Mutex<Vec<Weak<Timeline>>>,
}

impl Context {
    pub fn new(driver: Box<dyn Driver>, properties: Properties, target: TargetId) -> Arc<Self> {
        Arc::new(Self {
            driver,
            properties,
            target,
            trace: env::is_on("AMDGPU_TRACE"),
            printer: Mutex::new(Arc::new(|text| print!("{text}"))),
            timelines: Mutex::default(),
        })
    }

    /// Writes a line about this device to standard error.
    pub fn note(&self, text: fmt::Arguments<'_>) {
        let Properties { backend, index, .. } = self.properties;
        eprintln!("amdgpu[{backend}:{index}]: {text}");
    }

    pub fn register(&self, timeline: &Arc<Timeline>) {
        let mut timelines = lock(&self.timelines);
        timelines.retain(|timeline| timeline.strong_count() > 0);
        timelines.push(Arc::downgrade(timeline));
    }

    /// The default stream's timeline, which was registered first. The caller has something that
    /// keeps the device open.
    pub fn default_timeline(&self) -> Arc<Timeline> {
        lock(&self.timelines)[0]
            .upgrade()
            .expect("the device is open")
    }

    /// Waits for all work so far, on every stream.
    pub fn synchronize(&self) -> Result<()> {
        let timelines = lock(&self.timelines).clone();
        timelines
            .iter()
            .filter_map(Weak::upgrade)
            .try_for_each(|timeline| timeline.synchronize())
    }
}
