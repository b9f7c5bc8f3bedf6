//! Loom's stand-ins for the primitives of the crate's `lock.rs`.

pub use loom::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
pub use loom::sync::{Condvar, Mutex, MutexGuard, RwLock};
use loom::thread::JoinHandle;

const STACK_BYTES: usize = 1 << 16;

/// Loom has few threads, so only the reaper's first starts. Later ones fail, as they may anywhere.
pub mod thread {
    use std::cell::Cell;

    // All of loom's threads run on one of the system's.
    thread_local!(pub static MAY_START: Cell<bool> = const { Cell::new(true) });

    pub struct Builder;

    impl Builder {
        pub fn new() -> Self {
            Self
        }

        pub fn name(self, _: String) -> Self {
            self
        }

        pub fn spawn(self, work: impl FnOnce() + Send + 'static) -> Result<(), ()> {
            match MAY_START.replace(false) {
                true => drop(super::spawn(work)),
                false => return Err(()),
            }
            Ok(())
        }
    }
}

pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let builder = loom::thread::Builder::new().stack_size(STACK_BYTES);
    builder.spawn(work).unwrap()
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap()
}

pub fn thread_key() -> usize {
    loom::thread_local!(static MARKER: u8 = 0);
    MARKER.with(|marker| std::ptr::from_ref(marker).addr())
}

loom::lazy_static! {
    /// Stands for the count of a block's `Arc`, which loom cannot see. Loom's own `Arc` cannot be a
    /// method's receiver.
    static ref HOLDERS: AtomicUsize = AtomicUsize::new(0);
}

/// The release with which dropping an `Arc` lowers its count.
pub fn before_letting_go() {
    HOLDERS.fetch_add(1, Ordering::Release);
}

/// The relaxed read of that count, and the fence after it.
pub fn fence(ordering: Ordering) {
    HOLDERS.fetch_add(0, Ordering::Relaxed);
    loom::sync::atomic::fence(ordering);
}

pub struct OnceLock<T> {
    value: std::sync::OnceLock<T>,
    is_set: AtomicBool,
    setting: Mutex<()>,
}

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        Self {
            value: std::sync::OnceLock::new(),
            is_set: AtomicBool::new(false),
            setting: Mutex::new(()),
        }
    }
}

impl<T> OnceLock<T> {
    pub fn get(&self) -> Option<&T> {
        match self.is_set.load(Ordering::Acquire) {
            true => self.value.get(),
            false => None,
        }
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        if let Some(value) = self.get() {
            return value;
        }
        let _setting = lock(&self.setting);
        if self.value.get().is_none() {
            self.value.get_or_init(make);
            self.is_set.store(true, Ordering::Release);
        }
        self.value.get().unwrap()
    }
}
