//! What an open device owns, and the table that gives each GPU one such owner.

use std::sync::{Arc, Mutex, Weak};

use super::discovery;
use crate::backend::context::Context;
use crate::backend::priority::Priority;
use crate::backend::properties::Properties;
use crate::backend::raw::RawDevice;
use crate::error::Result;
use crate::lock::lock;
use crate::memory::lane::{Lane, Supplies};
use crate::module::embedded::Embedded;
use crate::sync::timeline::Timeline;

/// A device's resources. Its public handles share them, and the last to go closes the device.
pub(crate) struct OpenDevice {
    pub embedded: Embedded,
    /// The lane of the default stream.
    pub home: Lane,
}

impl OpenDevice {
    /// Opens a device, unless it is open already and has not failed an assertion.
    pub fn shared(properties: &Properties) -> Result<Arc<Self>> {
        static OPEN: Mutex<Vec<(Properties, Weak<OpenDevice>)>> = Mutex::new(Vec::new());
        let mut open = lock(&OPEN);
        open.retain(|(_, device)| device.strong_count() > 0);
        for (known, device) in &*open {
            if known == properties
                && let Some(device) = device.upgrade()
                && device.home.timeline.context.assertions.check().is_ok()
            {
                return Ok(device);
            }
        }
        let device = Self::new(discovery::open_raw(properties)?, properties.clone())?;
        open.push((properties.clone(), Arc::downgrade(&device)));
        Ok(device)
    }

    pub fn new(raw: Box<dyn RawDevice>, properties: Properties) -> Result<Arc<Self>> {
        let context = Context::new(raw, properties)?;
        let properties = &context.properties;
        let stream = context.raw.stream(Priority::Normal);
        let stream =
            stream.map_err(|cause| cause.within(format_args!("cannot open {properties}")))?;
        if context.trace {
            context.note(format_args!("open {properties}"));
        }
        let home = Timeline::first(context, stream);
        Ok(Arc::new(Self {
            embedded: Embedded::default(),
            home: Lane::new(home.clone(), Supplies::new(home)),
        }))
    }
}

impl Drop for OpenDevice {
    fn drop(&mut self) {
        // Modules go before the default stream, where their fini kernels run.
        drop(std::mem::take(&mut self.embedded));
        self.home.timeline.close();
        self.home.supplies.allocator.release();
    }
}
