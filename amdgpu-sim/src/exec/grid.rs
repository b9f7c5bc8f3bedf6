//! Spreads a grid's work-groups over threads, so that the number of threads never shows.
//!
//! Groups are handed out in order. Atomics whose order matters wait until all earlier groups have
//! finished, and of several faults the one in the earliest group is reported. The calling thread
//! starts alone and brings in helpers as the work proves long, so small launches start no thread.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread::{self, Scope};

use super::group::{Peers, Worker};
use super::setup::Dispatch;
use crate::{Error, Result, lock};

/// Instructions that take about as long as starting a thread, twice over.
const STEPS_PER_HELPER: u64 = 16_000;
/// Short groups are claimed in batches of about this many instructions.
const STEPS_PER_CLAIM: u64 = 8_000;

/// Workers hold megabytes of registers, which would be slow to make for each launch.
static IDLE_WORKERS: Mutex<Vec<Worker>> = Mutex::new(Vec::new());

struct Grid<'a> {
    dispatch: &'a Dispatch<'a>,
    /// The first group that need not run: past the last, or the earliest that has failed.
    end: AtomicU64,
    progress: Mutex<Progress>,
    claim_ended: Condvar,
}

#[derive(Default)]
struct Progress {
    next: u64,
    /// The first group of each claim in progress; the calling thread's needs no allocation.
    own_claim: Option<u64>,
    helper_claims: Vec<u64>,
    waiting: usize,
    error: Option<Error>,
}

pub(crate) fn run(dispatch: &Dispatch<'_>) -> Result<()> {
    let groups = dispatch.shape.count_groups(dispatch.program)?;
    let grid = Grid {
        dispatch,
        end: groups.into(),
        progress: Mutex::default(),
        claim_ended: Condvar::new(),
    };
    if groups > 1 {
        thread::scope(|scope| Thread::new(&grid, Role::Caller(Some(scope))).work());
    } else {
        Thread::new(&grid, Role::Caller(None)).work();
    }
    lock(&grid.progress).error.take().map_or(Ok(()), Err)
}

#[derive(Clone, Copy)]
enum Role<'scope, 'env> {
    Caller(Option<&'scope Scope<'scope, 'env>>),
    Helper,
}

struct Thread<'scope, 'env> {
    grid: &'env Grid<'env>,
    role: Role<'scope, 'env>,
    helpers: u64,
    /// The first group of its claim, and the one that it is running.
    claim: Option<u64>,
    group: u64,
    /// Instructions run in finished groups, and when in this claim it had to wait for its turn.
    steps: u64,
    waited_at: Option<u64>,
}

impl<'scope, 'env> Thread<'scope, 'env> {
    fn new(grid: &'env Grid<'env>, role: Role<'scope, 'env>) -> Self {
        Self {
            grid,
            role,
            helpers: 0,
            claim: None,
            group: 0,
            steps: 0,
            waited_at: None,
        }
    }

    fn work(mut self) {
        let dispatch = self.grid.dispatch;
        let mut worker = lock(&IDLE_WORKERS).pop().unwrap_or_else(Worker::new);
        worker.start_dispatch(dispatch);
        let mut batch = 1;
        while let Some(groups) = self.claim(batch) {
            let steps_before = self.steps;
            worker.unit.accesses.has_turn = false;
            for group in groups {
                self.group = group;
                if let Err(error) = worker.run_group(dispatch, group, &mut self) {
                    let mut progress = lock(&self.grid.progress);
                    if self.grid.end.fetch_min(group, Relaxed) > group {
                        progress.error = Some(error);
                    }
                }
                self.steps += worker.unit.steps;
                if !self.pause(0) {
                    break;
                }
            }
            batch =
                (STEPS_PER_CLAIM * batch / (self.steps - steps_before).max(1)).clamp(1, 2 * batch);
            // A helper whose work mostly has to wait for its turn only adds hand-overs.
            let serial = self
                .waited_at
                .take()
                .is_some_and(|at| at - steps_before < self.steps - at);
            if serial && matches!(self.role, Role::Helper) {
                break;
            }
        }
        worker.end_dispatch();
        lock(&IDLE_WORKERS).push(worker);
    }

    fn end_claim(&mut self, progress: &mut Progress) {
        let ended = self.claim.take();
        progress.own_claim.take_if(|first| Some(*first) == ended);
        progress.helper_claims.retain(|&first| Some(first) != ended);
        if progress.waiting > 0 {
            self.grid.claim_ended.notify_all();
        }
    }

    fn claim(&mut self, count: u64) -> Option<Range<u64>> {
        let mut progress = lock(&self.grid.progress);
        self.end_claim(&mut progress);
        let groups = progress.next
            ..self
                .grid
                .end
                .load(Relaxed)
                .min(progress.next.saturating_add(count));
        if groups.is_empty() {
            return None;
        }
        (progress.next, self.claim) = (groups.end, Some(groups.start));
        match self.role {
            Role::Caller(_) => progress.own_claim = self.claim,
            Role::Helper => progress.helper_claims.push(groups.start),
        }
        Some(groups)
    }
}

impl Drop for Thread<'_, '_> {
    fn drop(&mut self) {
        self.end_claim(&mut lock(&self.grid.progress));
    }
}

impl Peers for Thread<'_, '_> {
    fn pause(&mut self, steps: u64) -> bool {
        let grid = self.grid;
        let end = grid.end.load(Relaxed);
        let wanted =
            ((self.steps + steps) / STEPS_PER_HELPER).min(grid.dispatch.threads() as u64 - 1);
        while let Role::Caller(Some(scope)) = self.role
            && self.helpers < wanted
        {
            self.helpers += 1;
            if lock(&grid.progress).next < end {
                // Where no thread can be had, this one does the work.
                _ = thread::Builder::new()
                    .spawn_scoped(scope, move || Thread::new(grid, Role::Helper).work());
            }
        }
        self.group < end
    }

    fn await_turn(&mut self, steps: u64) {
        let mut progress = lock(&self.grid.progress);
        while progress
            .own_claim
            .iter()
            .chain(&progress.helper_claims)
            .any(|&first| Some(first) < self.claim)
        {
            self.waited_at = Some(self.steps + steps);
            progress.waiting += 1;
            progress = self
                .grid
                .claim_ended
                .wait(progress)
                .unwrap_or_else(PoisonError::into_inner);
            progress.waiting -= 1;
        }
    }
}
