//! A raw device, and the facts about it that every layer needs.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use amdgpu_object::TargetId;

use super::assertions::Assertions;
use super::capabilities::Capabilities;
use super::properties::Properties;
use super::raw::RawDevice;
use crate::env;
use crate::error::Result;

pub(crate) type Printer = Arc<dyn Fn(&str) + Send + Sync>;

/// Memory, timelines and modules each keep their context alive, so it must own none of them.
pub(crate) struct Context {
    pub raw: Box<dyn RawDevice>,
    pub properties: Properties,
    pub capabilities: Capabilities,
    pub target: TargetId,
    /// Whether `AMDGPU_TRACE` is on.
    pub trace: bool,
    /// The receiver of what kernels print.
    pub printer: Mutex<Printer>,
    pub assertions: Assertions,
    /// Whether the program has had the address of any of this device's memory.
    pub has_raw_pointers: AtomicBool,
}

impl Context {
    pub fn new(raw: Box<dyn RawDevice>, properties: Properties) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            capabilities: raw.capabilities(),
            target: properties.target_id()?,
            raw,
            properties,
            trace: env::is_on("AMDGPU_TRACE"),
            printer: Mutex::new(Arc::new(|text| print!("{text}"))),
            assertions: Assertions::default(),
            has_raw_pointers: AtomicBool::new(false),
        }))
    }

    /// Writes a line about this device to standard error.
    pub fn note(&self, text: fmt::Arguments<'_>) {
        let Properties { backend, index, .. } = self.properties;
        eprintln!("amdgpu[{backend}:{index}]: {text}");
    }
}
