//! Keeping threads out of a runtime while the process ends.
//!
//! When `main` returns, other threads run on while the runtimes' exit handlers destroy their
//! state. So ours runs first: it waits for the calls in progress, and stops each later one for good.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering, compiler_fence};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use crate::lock::lock;

/// How long the exit waits for a call, which may itself be waiting for a kernel that never ends.
const PATIENCE: Duration = Duration::from_secs(10);
/// Far longer than a processor takes to show a plain store to the others.
const POLL: Duration = Duration::from_millis(1);

static EXITING: AtomicBool = AtomicBool::new(false);
/// For each thread that has called a runtime, whether it is in such a call.
static CALLERS: Mutex<Vec<Weak<AtomicBool>>> = Mutex::new(Vec::new());

thread_local! {
    static IN_CALL: Arc<AtomicBool> = register();
    /// Whether this thread runs the exit handlers, which may still use a device.
    static RUNS_EXIT: Cell<bool> = const { Cell::new(false) };
}

#[cold]
fn register() -> Arc<AtomicBool> {
    let in_call = Arc::default();
    let mut callers = lock(&CALLERS);
    callers.retain(|caller| caller.strong_count() > 0);
    callers.push(Arc::downgrade(&in_call));
    in_call
}

/// Has the exit wait for [`guarded`] calls. It is called once a library has loaded and again once
/// it has started: both register exit handlers, and the last to be registered runs first.
pub(super) fn watch() {
    unsafe extern "C" {
        fn atexit(handler: extern "C" fn()) -> c_int;
    }
    // SAFETY: this is the C library's function. If it fails, the exit is only unguarded.
    unsafe { atexit(on_exit) };
}

extern "C" fn on_exit() {
    RUNS_EXIT.set(true);
    EXITING.store(true, Ordering::SeqCst);
    let callers: Vec<_> = lock(&CALLERS).iter().filter_map(Weak::upgrade).collect();
    let start = Instant::now();
    for in_call in callers {
        // Callers use no fence, which would slow every launch. The sleep stands in for theirs.
        while start.elapsed() < POLL
            || (in_call.load(Ordering::Acquire) && start.elapsed() < PATIENCE)
        {
            thread::sleep(POLL);
        }
    }
}

/// Makes one call into a runtime, or never returns if another thread is ending the process.
#[inline]
pub(super) fn guarded<R>(mut call: impl FnMut() -> R) -> R {
    let mut call_with = |in_call: &Arc<AtomicBool>| {
        in_call.store(true, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        if EXITING.load(Ordering::Relaxed) && !RUNS_EXIT.get() {
            in_call.store(false, Ordering::Release);
            loop {
                thread::park();
            }
        }
        let result = call();
        in_call.store(false, Ordering::Release);
        result
    };
    // A thread that is ending may have dropped its flag before its buffers.
    IN_CALL
        .try_with(&mut call_with)
        .unwrap_or_else(|_| call_with(&register()))
}
