//! Locking that outlives a panic, and the one door to the primitives that a model checker replaces.

use std::sync::PoisonError;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering, fence};
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, RwLock};
pub(crate) use std::thread;

/// Locks `mutex`. Users' code can panic under our locks, but never between two steps of an update.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number that no other live thread has. Unlike a `ThreadId`, an exit handler can get it.
pub(crate) fn thread_key() -> usize {
    thread_local!(static MARKER: u8 = const { 0 });
    MARKER.with(|marker| std::ptr::from_ref(marker).addr())
}
