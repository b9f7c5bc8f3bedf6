//! Dropping things whose drop waits for the device, on a thread that lives while there are some.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::lock::{Mutex, lock, thread};

#[derive(Default)]
pub(crate) struct Reaper {
    queue: Mutex<Queue>,
    /// Held from taking an item until it is gone.
    working: Mutex<()>,
}

#[derive(Default)]
struct Queue {
    /// Each item, with the bytes of device memory and of pinned memory that it holds.
    items: VecDeque<(Box<dyn Send>, [usize; 2])>,
    /// The sums of those, and of the item that is being dropped.
    bytes: [usize; 2],
    has_thread: bool,
}

impl Reaper {
    /// Drops `item` soon. `bytes` are the device memory and the pinned memory that it holds.
    pub fn send(self: &Arc<Self>, item: impl Send + 'static, bytes: [usize; 2]) {
        let mut queue = lock(&self.queue);
        queue.items.push_back((Box::new(item), bytes));
        queue.bytes = [0, 1].map(|place| queue.bytes[place] + bytes[place]);
        if !queue.has_thread {
            let reaper = self.clone();
            let builder = thread::Builder::new().name("amdgpu-free".to_owned());
            // With no thread, the items wait for the next call.
            queue.has_thread = builder.spawn(move || reaper.work()).is_ok();
        }
    }

    pub fn bytes(&self) -> [usize; 2] {
        lock(&self.queue).bytes
    }

    /// Returns when all that has been sent so far is gone.
    pub fn finish(&self) {
        let count = lock(&self.queue).items.len();
        for _ in 0..=count {
            self.drop_one();
        }
    }

    fn work(&self) {
        loop {
            self.drop_one();
            let mut queue = lock(&self.queue);
            if queue.items.is_empty() {
                queue.has_thread = false;
                return;
            }
        }
    }

    fn drop_one(&self) {
        let _working = lock(&self.working);
        let next = lock(&self.queue).items.pop_front();
        if let Some((item, bytes)) = next {
            drop(item);
            let mut queue = lock(&self.queue);
            queue.bytes = [0, 1].map(|place| queue.bytes[place] - bytes[place]);
        }
    }
}
