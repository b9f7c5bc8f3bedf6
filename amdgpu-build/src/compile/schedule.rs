//! Finds units in the cache, and shares the rest out among the workers in batches.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::dependencies::assembler_inputs;
use super::file::File;
use super::route::{self, Code, Compiled, Work};
use super::units::Unit;
use super::{front_end, library, sharing};
use crate::cache::{Inputs, Key, Product, digest};
use crate::clang::diagnostics::JobResult;
use crate::clang::session::Session;
use crate::error::Result;
use crate::ir;
use crate::ir::inline_assembly::Named;
use crate::sys::jobs::alike;

/// Costs are in bytes of unoptimised IR, of which clang compiles roughly a million a second.
const COST_OF_A_FILE: usize = 15_000;
const COST_OF_A_PROCESS: usize = 40_000;
const COST_OF_ALL_LIBRARIES: usize = 60_000;
const COST_OF_SMALL_LIBRARIES: usize = 10_000;
/// Clang frees little between files, so a batch's memory grows with these.
const MAX_BATCH_COST: usize = 2_000_000;
const MAX_BATCH_LEN: usize = 48;

/// A unit, with what is known of it before the route.
struct Job<'a> {
    unit: &'a Unit<'a>,
    /// The IR of each file, where the user's steps have had to run to find the key.
    modules: Option<Vec<Product>>,
    named_by_steps: Vec<Arc<Inputs>>,
    /// `None` if the result cannot be cached.
    key: Option<Key>,
}

/// The result of each unit. `advance` is told how many sources have just been finished.
pub(super) fn compile(
    session: &Session,
    units: &[Unit<'_>],
    advance: &(dyn Fn(usize) + Sync),
) -> Vec<JobResult<Compiled>> {
    let looked_up = session.pool.map(units, |unit| {
        let job = Job::new(session, unit)?;
        let hit = job.lookup(session).inspect(|_| advance(unit.files.len()));
        Ok((job, hit))
    });
    let mut results = Vec::new();
    let mut missing = Vec::new();
    for looked_up in looked_up {
        match looked_up {
            Ok((job, None)) => {
                missing.push((results.len(), job));
                results.push(None);
            }
            Ok((_, Some(hit))) => results.push(Some(Ok(hit))),
            Err(failure) => results.push(Some(Err(failure))),
        }
    }
    let (places, jobs): (Vec<_>, Vec<_>) = missing.into_iter().unzip();

    let served = jobs
        .iter()
        .map(|job| job.unit)
        .filter(|unit| !unit.has_steps());
    let cut = OnceCell::new();
    let make_cut = || {
        let called: BTreeSet<_> = served.clone().flat_map(Unit::calls).collect();
        let file = cut.get_or_init(|| library::cut(session, called).ok());
        file.as_deref().map(Path::to_owned)
    };
    // Cutting the library down pays once some worker has two units that need all of it.
    let saved = served.clone().map(|unit| match unit.needs_opencl() {
        true => COST_OF_ALL_LIBRARIES,
        false => COST_OF_SMALL_LIBRARIES,
    });
    if saved.sum::<usize>() > COST_OF_ALL_LIBRARIES * session.pool.limit() {
        make_cut();
    }
    let mut followers = Vec::new();
    if jobs.len() > session.pool.limit() {
        let units: Vec<_> = jobs.iter().map(|job| (job.unit, job.cost())).collect();
        followers = sharing::followers(session, &units, make_cut).unwrap_or_default();
    }
    let cut = cut
        .get()
        .and_then(|file| Some(file.as_ref()?.to_path_buf()));

    let mut done: Vec<_> = jobs.iter().map(|_| None).collect();
    let mut leading = vec![true; jobs.len()];
    followers
        .iter()
        .for_each(|each| leading[each.index] = false);
    let leaders = (0..jobs.len()).filter(|index| leading[*index]);
    run_some(session, &jobs, leaders, cut.as_ref(), advance, &mut done);
    let may_store = are_steady(session, followers.iter().map(|each| &jobs[each.index]));
    let taken = session.pool.map(&followers, |follower| {
        let leader = done[follower.leader].as_ref()?.as_ref().ok()?;
        let compiled = follower.result(jobs[follower.leader].unit, leader)?;
        let job = &jobs[follower.index];
        if may_store {
            job.store(session, &compiled);
        }
        advance(job.unit.files.len());
        Some(Ok(compiled))
    });
    for (follower, result) in followers.iter().zip(taken) {
        done[follower.index] = result;
    }
    // A leader's failure may be its own, and each target that fails is named.
    let rest: Vec<_> = (0..jobs.len()).filter(|at| done[*at].is_none()).collect();
    run_some(session, &jobs, rest, cut.as_ref(), advance, &mut done);
    for (place, result) in places.into_iter().zip(done) {
        results[place] = result;
    }
    results.into_iter().flatten().collect()
}

/// Does the jobs with these indexes, and puts their results in `done`.
fn run_some(
    session: &Session,
    jobs: &[Job<'_>],
    indexes: impl IntoIterator<Item = usize>,
    cut: Option<&PathBuf>,
    advance: &(dyn Fn(usize) + Sync),
    done: &mut [Option<JobResult<Compiled>>],
) {
    let batches = batches(jobs, indexes, session.pool.limit());
    let results = session.pool.map(&batches, |batch| {
        let batch: Vec<_> = batch.iter().map(|index| &jobs[*index]).collect();
        let compiled = run(session, &batch, cut);
        batch.iter().for_each(|job| advance(job.unit.files.len()));
        compiled
    });
    for (index, result) in batches.iter().flatten().zip(results.into_iter().flatten()) {
        done[*index] = Some(result);
    }
}

/// Takes a batch along the route, and stores what it makes.
fn run(session: &Session, batch: &[&Job<'_>], cut: Option<&PathBuf>) -> Vec<JobResult<Compiled>> {
    let lacks_modules = |job: &Job<'_>| job.modules.is_none() && !route::starts_at_source(job.unit);
    let files = batch.iter().filter(|job| lacks_modules(job));
    let files: Vec<&File<'_>> = files.flat_map(|job| job.unit.files.clone()).collect();
    let mut made = front_end::modules(session, &files).into_iter();

    let mut works = Vec::new();
    for job in batch {
        let mut modules = job.modules.clone().map(Ok);
        if lacks_modules(job) {
            let own: Vec<_> = made.by_ref().take(job.unit.files.len()).collect();
            modules = Some(own.into_iter().collect());
        }
        let work = modules.transpose();
        works.push(work.and_then(|modules| Ok(job.work(session, modules, cut)?)));
    }
    let mut results = route::run(session, works);
    let may_store = are_steady(session, batch.iter().copied());
    for (job, result) in batch.iter().zip(&mut results) {
        if let Ok(compiled) = result {
            compiled.named_by_steps.clone_from(&job.named_by_steps);
            if may_store {
                job.store(session, compiled);
            }
        }
    }
    results
}

/// Whether no file of these jobs has changed, so that what they have made can be stored.
fn are_steady<'a>(session: &Session, jobs: impl Iterator<Item = &'a Job<'a>>) -> bool {
    let mut inputs = Vec::new();
    for job in jobs {
        inputs.extend(job.unit.files.iter().flat_map(|file| file.inputs()));
        inputs.extend(job.named_by_steps.iter().map(Arc::as_ref));
    }
    session.memo.are_steady(&inputs)
}

impl<'a> Job<'a> {
    fn new(session: &Session, unit: &'a Unit<'a>) -> JobResult<Self> {
        let mut job = Self {
            unit,
            modules: None,
            named_by_steps: Vec::new(),
            key: None,
        };
        let key = session.key("unit", &unit.back_end());
        let mut key = session
            .memo
            .with_files(key, unit.libraries(session, None)?)?;
        // A closure runs in every build, so what follows it is known by the IR that it gives.
        if unit.has_steps() {
            let modules = front_end::modules(session, &unit.files).into_iter();
            let modules: Vec<_> = modules.collect::<JobResult<_>>()?;
            for (file, module) in unit.files.iter().zip(&modules) {
                let named = Named::in_module(&String::from_utf8_lossy(&module.bytes));
                let inputs = assembler_inputs(session, &file.part, &named);
                key = inputs
                    .extend(key)
                    .with(digest(&module.bytes))
                    .with(&module.warnings);
                job.named_by_steps.push(inputs);
            }
            job.modules = Some(modules);
        }
        for file in &unit.files {
            let Some(own) = file.key(session, "file") else {
                return Ok(job);
            };
            key = key.with(own.finish());
        }
        if !job.named_by_steps.iter().any(|inputs| inputs.is_open) {
            job.key = Some(key);
        }
        Ok(job)
    }

    fn work(
        &self,
        session: &Session,
        modules: Option<Vec<Product>>,
        cut: Option<&PathBuf>,
    ) -> Result<Work<'a>> {
        let mut warnings = String::new();
        let mut texts = Vec::new();
        for module in modules.into_iter().flatten() {
            warnings += &module.warnings;
            texts.push(ir::text(module.bytes));
        }
        let code = if texts.is_empty() {
            Code::Source
        } else {
            Code::Files(texts)
        };
        Ok(Work::new(
            self.unit,
            code,
            self.unit.libraries(session, cut)?,
            warnings,
        ))
    }

    fn lookup(&self, session: &Session) -> Option<Compiled> {
        if self.unit.lead().keep.are_wanted() {
            return None;
        }
        let entry = session.memo.lookup(self.key.as_ref()?)?;
        // The writes come first, and say how long they are.
        let mut bytes = &entry.bytes[..];
        let writes = rmp_serde::from_read(&mut bytes).ok()?;
        Some(Compiled {
            object: Product {
                bytes: bytes.to_vec(),
                warnings: entry.warnings,
            },
            writes,
            named_by_steps: self.named_by_steps.clone(),
        })
    }

    fn store(&self, session: &Session, compiled: &Compiled) {
        let Some(key) = &self.key else { return };
        let mut entry = Product::of(&compiled.writes);
        entry.bytes.extend_from_slice(&compiled.object.bytes);
        entry.warnings.clone_from(&compiled.object.warnings);
        session.memo.store(key, None, &entry);
    }

    fn cost(&self) -> usize {
        let files = self.unit.files.iter();
        files.map(|file| COST_OF_A_FILE + file.scan.size).sum()
    }
}

/// Splits jobs, by index, into batches, longest first. Batches shrink as the work runs out, so that
/// all workers finish together.
fn batches(
    jobs: &[Job<'_>],
    indexes: impl IntoIterator<Item = usize>,
    workers: usize,
) -> Vec<Vec<usize>> {
    let kinds = alike(indexes, |index| {
        let unit = jobs[index].unit;
        let way = (route::is_simple(unit), route::starts_at_source(unit));
        let alone = unit.runs_alone().then_some(index);
        (unit.lead().arguments(&[]), way, alone)
    });
    let cost = |batch: &[usize]| batch.iter().map(|index| jobs[*index].cost()).sum::<usize>();
    let mut queues = BinaryHeap::new();
    for mut queue in kinds {
        queue.sort_by_key(|index| jobs[*index].cost());
        queues.push((cost(&queue), queue));
    }
    let mut remaining: usize = queues.iter().map(|(cost, _)| cost).sum();
    // A batch takes several processes, which a small one does not repay unless a worker is idle.
    let least = (remaining / workers).clamp(2 * COST_OF_A_PROCESS, 8 * COST_OF_A_PROCESS);
    let mut batches = Vec::new();
    while let Some((queued, mut queue)) = queues.pop() {
        let share = (remaining / (2 * workers)).clamp(least, MAX_BATCH_COST);
        let mut batch = Vec::from_iter(queue.pop());
        while let Some(&next) = queue.last()
            && batch.len() < MAX_BATCH_LEN
            && cost(&batch) + jobs[next].cost() <= share
        {
            batch.extend(queue.pop());
        }
        remaining -= cost(&batch);
        if !queue.is_empty() {
            queues.push((queued - cost(&batch), queue));
        }
        batches.push(batch);
    }
    batches.sort_by_key(|batch| Reverse(cost(batch)));
    batches
}
