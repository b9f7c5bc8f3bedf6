//! Waking tasks when marks are reached.
//!
//! One thread asks after all of them, and ends when none is left. A blocking wait would need a
//! thread for each, and could not be cancelled.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::timeline::{Mark, Ticket};
use crate::error::{Result, error};
use crate::lock::lock;

/// The thread sleeps for a sixteenth of the time since its last news, within these bounds.
const SHORTEST_SLEEP: Duration = Duration::from_micros(10);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// The address of a mark's timeline, its ticket, and a number of the waiter's own.
type Key = (usize, Ticket, u64);

struct Waiters {
    all: BTreeMap<Key, (Mark, Waker)>,
    count: u64,
    thread: Option<Thread>,
}

static WAITERS: Mutex<Waiters> = Mutex::new(Waiters {
    all: BTreeMap::new(),
    count: 0,
    thread: None,
});

/// A task's wait for a mark. Dropping it cancels the wait.
pub(crate) struct Waiter {
    mark: Mark,
    key: Option<Key>,
}

impl Waiter {
    pub fn new(mark: Mark) -> Self {
        Self { mark, key: None }
    }

    pub fn poll(&mut self, task: &Context<'_>) -> Poll<Result<()>> {
        let assertions = &self.mark.timeline.context.assertions;
        match self.mark.is_reached() {
            Ok(false) => {}
            reached => return Poll::Ready(assertions.after(reached).map(drop)),
        }
        let entry = (self.mark.clone(), task.waker().clone());
        let mut waiters = lock(&WAITERS);
        match &waiters.thread {
            Some(thread) => thread.unpark(),
            None => {
                let builder = thread::Builder::new().name("amdgpu-wake".to_owned());
                let started = builder.spawn(wake_all).map_err(|cause| {
                    error!(Runtime, "cannot start the thread that wakes tasks: {cause}")
                })?;
                waiters.thread = Some(started.thread().clone());
            }
        }
        waiters.count += 1;
        let timeline = Arc::as_ptr(&self.mark.timeline).addr();
        let key = (timeline, self.mark.ticket, waiters.count);
        let former = waiters.all.insert(*self.key.get_or_insert(key), entry);
        // A waker is the executor's code, so none is dropped or called under the lock.
        drop(waiters);
        drop(former);
        Poll::Pending
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let entry = self.key.and_then(|key| lock(&WAITERS).all.remove(&key));
        drop(entry);
    }
}

fn wake_all() {
    let mut last_news = Instant::now();
    let mut count = 0;
    loop {
        let mut waiters = lock(&WAITERS);
        if waiters.all.is_empty() {
            waiters.thread = None;
            return;
        }
        let mut reached = Vec::new();
        let mut from = (0, 0, 0);
        while let Some((&key, (mark, _))) = waiters.all.range(from..).next() {
            match mark.is_reached() {
                // The timeline's later marks are not reached either.
                Ok(false) => from = (key.0 + 1, 0, 0),
                _ => reached.extend(waiters.all.remove(&key)),
            }
        }
        if std::mem::replace(&mut count, waiters.count) != count || !reached.is_empty() {
            last_news = Instant::now();
        }
        drop(waiters);
        for (_, waker) in reached {
            // One executor's panic must not leave the others' tasks asleep.
            let _ = std::panic::catch_unwind(|| waker.wake());
        }
        thread::park_timeout((last_news.elapsed() / 16).clamp(SHORTEST_SLEEP, LONGEST_SLEEP));
    }
}
