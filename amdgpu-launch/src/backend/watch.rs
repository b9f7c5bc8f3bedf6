//! The memory in which one module's kernels report a failed assertion.

use std::sync::Arc;

use amdgpu_object::internal::reporting::REPORT_WORDS;

use super::context::Context;
use super::location::{Location, Place};
use crate::error::Result;

/// A module's report among its device's. It is dropped only when none of that code is in flight.
pub(crate) struct Watch {
    context: Arc<Context>,
    memory: Location,
}

impl Watch {
    pub fn new(context: &Arc<Context>, elf: &[u8]) -> Result<Self> {
        let place = Place::Pinned;
        let size = size_of::<[u32; REPORT_WORDS]>();
        let address = context.raw.allocate(size, place)?;
        let memory = Location { address, place };
        // SAFETY: it is host memory of this size that nothing else knows yet.
        unsafe { memory.as_ptr().write_bytes(0, size) };
        context.raw.set_exposed(memory, true);
        // SAFETY: `drop` removes it before freeing it.
        unsafe { context.assertions.add(memory, elf) };
        let context = context.clone();
        Ok(Self { context, memory })
    }

    pub fn address(&self) -> u64 {
        self.memory.address
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let assertions = &self.context.assertions;
        // No later call may come to return it.
        if let (Ok(()), Err(failure)) = (assertions.known(), assertions.check()) {
            self.context.note(format_args!("{failure}"));
        }
        assertions.remove(self.memory);
        self.context.raw.set_exposed(self.memory, false);
        // SAFETY: it came from this device, and neither kernels nor the list have it any more.
        unsafe { self.context.raw.free(self.memory) };
    }
}
