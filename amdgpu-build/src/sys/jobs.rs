//! Parallel work under Cargo's jobserver.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, mpsc};
use std::thread;

use super::env;

/// Runs jobs on a bounded number of threads.
pub(crate) struct Pool {
    limit: usize,
}

fn jobserver() -> Option<&'static jobserver::Client> {
    static CLIENT: OnceLock<Option<jobserver::Client>> = OnceLock::new();
    // SAFETY: the descriptors that the environment names are checked to be open pipes, they are
    // claimed only this once, and the client is never dropped, so it closes none of them.
    let connect = || unsafe { jobserver::Client::from_env_ext(true) }.client.ok();
    CLIENT.get_or_init(connect).as_ref()
}

impl Pool {
    pub fn new(limit: Option<usize>) -> Self {
        let limit = limit
            .or_else(|| env::text("NUM_JOBS")?.parse().ok())
            .or_else(|| thread::available_parallelism().ok().map(usize::from));
        Self {
            limit: limit.unwrap_or(1).max(1),
        }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Applies `job` to each item. Jobs start in order, and the results keep it.
    pub fn map<'a, T: Sync, R: Send>(
        &self,
        items: &'a [T],
        job: impl Fn(&'a T) -> R + Sync,
    ) -> Vec<R> {
        let next = AtomicUsize::new(0);
        let results = Mutex::new(Vec::with_capacity(items.len()));
        let work = || {
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(item) = items.get(index) else { break };
                let result = job(item);
                results
                    .lock()
                    .expect("pushing does not panic")
                    .push((index, result));
            }
        };
        with_helpers(self.limit.min(items.len()).saturating_sub(1), work);
        let mut results = results.into_inner().expect("pushing does not panic");
        results.sort_unstable_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

/// Runs `work` on this thread, which has the process's own token, and on up to `helpers` more,
/// each of which starts when it gets a token.
fn with_helpers(helpers: usize, work: impl Fn() + Sync) {
    if helpers == 0 {
        return work();
    }
    let (sender, tokens) = mpsc::channel();
    let tokens = Mutex::new(tokens);
    thread::scope(|scope| {
        let broker = jobserver().map(|client| {
            let broker = client
                .clone()
                .into_helper_thread(move |token| drop(sender.send(token)));
            broker.inspect(|broker| (0..helpers).for_each(|_| broker.request_token()))
        });
        let needs_token = broker.is_some();
        for _ in 0..helpers {
            let (tokens, work) = (&tokens, &work);
            scope.spawn(move || {
                let token = needs_token.then(|| tokens.lock().ok()?.recv().ok()?.ok());
                if !matches!(token, Some(None)) {
                    work();
                }
            });
        }
        work();
        // This hangs up on the helpers that still wait.
        drop(broker);
    });
}

/// Groups the indexes that have the same key, in the order first seen.
pub(crate) fn alike<K: std::hash::Hash + Eq>(
    indexes: impl IntoIterator<Item = usize>,
    key: impl Fn(usize) -> K,
) -> Vec<Vec<usize>> {
    let mut places = std::collections::HashMap::new();
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for index in indexes {
        let place = *places.entry(key(index)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(index);
    }
    groups
}
