//! KFD events, on which host threads sleep until a signal changes or a GPU faults.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use crate::config::CONTROLS;
use crate::{Errno, abi, fatal, lock};

/// Signal events have lower IDs, which double as slots in the event page.
const FIRST_OTHER_ID: u32 = 1 << 30;

#[derive(Default)]
pub struct Events {
    table: Mutex<BTreeMap<u32, Event>>,
    changed: Condvar,
}

struct Event {
    kind: u32,
    auto_reset: bool,
    signalled: bool,
    /// One more than the number of times that it was set.
    age: u64,
    sleepers: usize,
    fault: abi::MemoryException,
}

impl Events {
    pub fn create(&self, request: &mut abi::CreateEvent) -> Result<(), Errno> {
        let is_signal = matches!(request.event_type, abi::EVENT_SIGNAL | abi::EVENT_DEBUG);
        let mut ids = if is_signal {
            1..abi::SIGNAL_EVENT_LIMIT
        } else {
            FIRST_OTHER_ID..u32::MAX
        };
        let mut table = lock(&self.table);
        let mut taken = table.range(ids.clone()).map(|(id, _)| *id);
        let id = ids.find(|id| taken.next() != Some(*id));
        let id = id.ok_or(libc::ENOSPC)?;
        let event = Event {
            kind: request.event_type,
            auto_reset: request.auto_reset != 0,
            signalled: false,
            age: 1,
            sleepers: 0,
            fault: abi::MemoryException::default(),
        };
        table.insert(id, event);
        CONTROLS.count(|counters| counters.events += 1);
        (request.event_id, request.event_trigger_data) = (id, id);
        // The thunk has allocated the event page itself, and only asks whether this is zero.
        request.event_page_offset = is_signal.into();
        request.event_slot_index = if is_signal { id } else { 0 };
        Ok(())
    }

    pub fn destroy(&self, id: u32) -> Result<(), Errno> {
        lock(&self.table).remove(&id).ok_or(libc::EINVAL)?;
        CONTROLS.count(|counters| counters.events -= 1);
        self.changed.notify_all();
        Ok(())
    }

    pub fn set(&self, id: u32) -> Result<(), Errno> {
        let mut table = lock(&self.table);
        let event = table.get_mut(&id).filter(|_| id < FIRST_OTHER_ID);
        self.wake(event.ok_or(libc::EINVAL)?);
        Ok(())
    }

    pub fn reset(&self, id: u32) -> Result<(), Errno> {
        let mut table = lock(&self.table);
        table.get_mut(&id).ok_or(libc::EINVAL)?.signalled = false;
        Ok(())
    }

    pub fn report_fault(&self, fault: abi::MemoryException) {
        for event in lock(&self.table).values_mut() {
            if event.kind == abi::EVENT_MEMORY {
                event.fault = fault;
                self.wake(event);
            }
        }
    }

    fn wake(&self, event: &mut Event) {
        event.age += 1;
        event.signalled = !event.auto_reset || event.sleepers == 0;
        if event.sleepers > 0 {
            self.changed.notify_all();
        }
    }

    /// Sleeps until one or all of `wanted` are set, and returns the ioctl's `wait_result`.
    pub fn wait(
        &self,
        wanted: &mut [abi::EventData],
        all: bool,
        timeout_ms: u32,
    ) -> Result<u32, Errno> {
        let mut table = lock(&self.table);
        if !wanted.iter().all(|data| table.contains_key(&data.event_id)) {
            return Err(libc::EINVAL);
        }
        // For each event, the age that it must leave; `None` if it is set already.
        let mut pending = Vec::with_capacity(wanted.len());
        for data in wanted.iter() {
            let event = table.get_mut(&data.event_id).ok_or(libc::EINVAL)?;
            let missed = last_age(event, data).is_some_and(|age| age != event.age);
            let age = (!event.signalled && !missed).then_some(event.age);
            event.signalled &= !event.auto_reset;
            event.sleepers += usize::from(age.is_some());
            pending.push((data.event_id, age));
        }

        let is_set = |table: &BTreeMap<u32, Event>, &(id, age): &(u32, Option<u64>)| {
            table.get(&id).is_none_or(|event| Some(event.age) != age)
        };
        let timeout = match timeout_ms {
            abi::WAIT_FOREVER => Duration::MAX,
            _ => Duration::from_millis(timeout_ms.into()),
        };
        let (mut table, outcome) = self
            .changed
            .wait_timeout_while(table, timeout, |table| {
                let set = pending.iter().filter(|one| is_set(table, one)).count();
                set < if all { pending.len() } else { 1 }
            })
            .unwrap_or_else(|error| fatal(error));

        let mut result = Ok(if outcome.timed_out() {
            abi::WAIT_TIMEOUT
        } else {
            abi::WAIT_COMPLETE
        });
        for (data, (id, age)) in wanted.iter_mut().zip(pending) {
            let Some(event) = table.get_mut(&id) else {
                result = Err(libc::EIO);
                continue;
            };
            event.sleepers = event.sleepers.saturating_sub(age.is_some().into());
            if outcome.timed_out() || Some(event.age) == age {
                continue;
            }
            if event.kind == abi::EVENT_MEMORY {
                data.payload.memory_exception = event.fault;
            } else if last_age(event, data).is_some() {
                data.payload.last_event_age = event.age;
            }
        }
        result
    }
}

/// The age at which the waiter last saw a signal event, if it keeps track.
fn last_age(event: &Event, data: &abi::EventData) -> Option<u64> {
    // SAFETY: every bit pattern is an age.
    let age = unsafe { data.payload.last_event_age };
    (event.kind == abi::EVENT_SIGNAL && age != 0).then_some(age)
}
