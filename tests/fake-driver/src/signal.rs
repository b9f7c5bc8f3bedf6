//! HSA signals as the command processor sees them: `amd_signal_t` in `amd_hsa_signal.h`.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use crate::kfd::KFD;
use crate::packet::QueueError;
use crate::page_table::{PageTable, Shared};
use crate::queue::Halt;

const KIND_USER: u64 = 1;

#[repr(C, align(64))]
pub struct Signal {
    kind: AtomicU64,
    value: AtomicU64,
    event_mailbox: AtomicU64,
    event_id: AtomicU32,
    start_time: AtomicU64,
    end_time: AtomicU64,
}

impl Shared for Signal {}

impl Signal {
    pub fn at(memory: &PageTable, handle: u64) -> Result<&Self, Halt> {
        let signal: &Self = memory.get(handle, "a signal")?;
        if signal.kind.load(SeqCst) != KIND_USER {
            return Err(QueueError::Format.because(format!("{handle:#x} is not a live signal")));
        }
        Ok(signal)
    }

    pub fn value(&self) -> i64 {
        self.value.load(SeqCst) as i64
    }

    pub fn stamp(&self, start: u64, end: u64) {
        self.start_time.store(start, SeqCst);
        self.end_time.store(end, SeqCst);
    }

    pub fn decrement(&self) {
        self.change(|value| _ = value.fetch_sub(1, SeqCst));
    }

    pub fn store(&self, new: u64) {
        self.change(|value| value.store(new, SeqCst));
    }

    fn change(&self, change: impl FnOnce(&AtomicU64)) {
        // Read first: a waiter may destroy the signal as soon as its value changes.
        let event = (self.event_mailbox.load(SeqCst) != 0).then(|| self.event_id.load(SeqCst));
        change(&self.value);
        if let Some(event) = event {
            // KFD drops an interrupt whose event is gone.
            _ = KFD.events.set(event);
        }
    }
}
