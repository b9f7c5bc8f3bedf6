//! A whole build: plan, compile, link and package.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use amdgpu_object::TargetId;

use super::cargo;
use super::output::Output;
use super::package::{self, Entry};
use super::plan::{self, Plan};
use super::watched::Watched;
use crate::cache::Store;
use crate::clang::diagnostics::Failures;
use crate::clang::headers::Headers;
use crate::clang::session::Session;
use crate::compile::{self, Object, Order, STRING_SOURCES};
use crate::config::{Build, Language, Progress, Source, Values, native, targets};
use crate::error::{Result, bail, list};
use crate::link;
use crate::record::Reads;
use crate::sys::env;
use crate::sys::jobs::Pool;
use crate::toolchain::Toolchain;

/// Bundles are built a few at a time, so that memory does not grow with their number. This many
/// code objects for each worker keep all of them busy.
const OBJECTS_PER_WORKER: usize = 192;
/// How often a build is tried while its sources change under it.
const ATTEMPTS: usize = 3;

pub(super) fn bundle_path(out_dir: &Path, name: &str) -> PathBuf {
    out_dir.join(format!("{name}.hipfb"))
}

#[derive(Default)]
pub(super) struct Prebuilding {
    /// What was read for each bundle.
    pub reads: BTreeMap<String, Reads>,
    /// The words that name the compiler, if one ran.
    pub compiler: String,
}

pub(super) struct Pipeline<'a> {
    build: &'a Build,
    out_dir: &'a Path,
    pub watched: Watched,
    /// What the records of prebuilt bundles need, if those are being made.
    pub prebuilding: Option<Prebuilding>,
    progress: Arc<Mutex<Progress>>,
    /// A source that changed while it was being compiled. Its code and its signatures may then be
    /// of different texts.
    changed: Option<String>,
}

impl<'a> Pipeline<'a> {
    pub fn new(build: &'a Build, out_dir: &'a Path) -> Self {
        let mut watched = Watched::default();
        for source in &build.sources {
            match source.text {
                Some(_) => watched.package(),
                None => watched.file(&source.path),
            }
        }
        let of_sources = build.sources.iter().map(|source| &source.values);
        if of_sources.chain([&build.values]).any(Values::has_closure) {
            watched.package();
        }
        let lists = [build.targets.clone(), env::text("AMDGPU_TARGETS")];
        let mut words = lists
            .iter()
            .flatten()
            .flat_map(|list| TargetId::split_list(list));
        if words.any(targets::is_native) {
            watched.variable(native::OVERRIDE);
        }
        Self {
            build,
            out_dir,
            watched,
            prebuilding: None,
            progress: Arc::new(Mutex::new(Progress { done: 0, total: 0 })),
            changed: None,
        }
    }

    /// Builds a bundle of each group of sources. `whole` says that one bundle is the whole build.
    pub fn run(&mut self, groups: &[(String, Vec<&Source>)], whole: bool) -> Result<Vec<Output>> {
        let mut attempts = 0;
        loop {
            let outputs = self.attempt(groups, whole)?;
            attempts += 1;
            match self.changed.take() {
                None => return Ok(outputs),
                Some(path) if attempts == ATTEMPTS => bail!(
                    Io,
                    "{path} changed during each of {ATTEMPTS} builds; build again once nothing \
                     writes to it"
                ),
                Some(_) => {}
            }
        }
    }

    fn attempt(&mut self, groups: &[(String, Vec<&Source>)], whole: bool) -> Result<Vec<Output>> {
        let build = self.build;
        let named = plan::named_targets(build)?;
        let mut plans = Vec::new();
        for (name, sources) in groups {
            plans.push(Plan::new(
                name.clone(),
                sources,
                named.as_deref(),
                whole,
                self.out_dir,
            )?);
        }
        if !plans.iter().any(Plan::needs_toolchain) {
            return plans.iter().map(|plan| self.package(plan, &[])).collect();
        }

        let store = Store::open(&build.cache)?;
        let toolchain = match &build.toolchain {
            Some(toolchain) => toolchain.clone(),
            None => Toolchain::find_with(&store)?,
        };
        self.watched.toolchain(&toolchain);
        if let Some(noted) = &mut self.prebuilding {
            *noted = Prebuilding::default();
            noted.compiler = format!(" with clang {}", toolchain.version());
        }
        // A prebuilt bundle stands for every build, so it may lack no default target.
        let needs_all = named.is_some() || self.prebuilding.is_some();
        let mut dropped: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        let mut total = 0;
        let mut most_targets = 1;
        for plan in &mut plans {
            for (culprit, target) in plan.drop_unsupported(&toolchain, needs_all)? {
                dropped.entry(culprit).or_default().insert(target);
            }
            let inputs = plan
                .targets
                .iter()
                .flat_map(|target| plan.inputs_for(*target));
            total += inputs
                .filter(|input| input.language != Language::Prebuilt)
                .count();
            most_targets = most_targets.max(plan.targets.len());
        }
        self.progress = Arc::new(Mutex::new(Progress { done: 0, total }));
        let is_silent = build.on_progress.is_none() && build.is_for_cargo();
        let _reporter = is_silent.then(|| cargo::report_progress(self.progress.clone()));

        let inputs = plans.iter().flat_map(|plan| &plan.inputs);
        let languages: Vec<_> = inputs.map(|input| input.language).collect();
        let folder = self.out_dir.join(STRING_SOURCES);
        let headers = Headers::write(&toolchain, &languages, &folder, &store)?;
        let session = Session::new(
            toolchain,
            headers,
            store.clone(),
            Pool::new(build.jobs),
            self.out_dir,
        )?;
        let at_once = OBJECTS_PER_WORKER.saturating_mul(session.pool.limit());
        let windows = (plans.len() * most_targets).div_ceil(at_once);
        let windows = plans.chunks(plans.len().div_ceil(windows));
        let outputs: Result<Vec<_>> = windows
            .map(|plans| self.build_some(&session, plans))
            .collect();
        store.trim();
        let mut outputs: Vec<_> = outputs?.into_iter().flatten().collect();
        for (culprit, targets) in dropped {
            outputs[0].warnings.push(format!(
                "leaving out the default targets {}, which cannot be built with {culprit}; name \
                 the targets to silence this",
                list(targets)
            ));
        }
        Ok(outputs)
    }

    fn build_some(&mut self, session: &Session, plans: &[Plan<'_>]) -> Result<Vec<Output>> {
        let mut orders = Vec::new();
        let mut counts = Vec::new();
        for plan in plans {
            let before = orders.len();
            self.add_orders(plan, &mut orders)?;
            counts.push(orders.len() - before);
        }
        let advance = |count| self.advance(count);
        let objects = compile::objects(session, &self.build.values, &orders, &advance)?;
        self.note_inputs(session, objects.iter().flatten());
        if let Some(noted) = &mut self.prebuilding {
            for (order, objects) in orders.iter().zip(&objects) {
                let reads = noted.reads.entry(order.bundle.to_owned()).or_default();
                objects.iter().for_each(|object| reads.add(session, object));
            }
        }

        let work: Vec<_> = orders.iter().zip(&objects).collect();
        let linked = session.pool.map(&work, |(order, objects)| {
            let product = link::link(session, order.target, objects)?;
            Ok(Entry::linked(order.target, product, objects)?)
        });
        let mut failures = Failures::default();
        let mut entries = Vec::new();
        for (order, entry) in orders.iter().zip(linked) {
            let subject = || format!("the bundle `{}`", order.bundle);
            entries.extend(failures.check(subject, order.target, entry));
        }
        failures.finish()?;

        let mut rest = &entries[..];
        let mut work = Vec::new();
        for (plan, count) in plans.iter().zip(counts) {
            work.push((plan, rest.split_off(..count).unwrap_or_default()));
        }
        let outputs = session
            .pool
            .map(&work, |(plan, entries)| self.package(plan, entries));
        outputs.into_iter().collect()
    }

    /// Adds an order for each of the plan's targets that has no object ready.
    fn add_orders<'p>(&self, plan: &'p Plan<'p>, orders: &mut Vec<Order<'p>>) -> Result<()> {
        let intermediates = self.out_dir.join(format!("{}.intermediates", plan.name));
        drop(fs::remove_dir_all(&intermediates));
        for &target in &plan.targets {
            if plan.ready_object(target)?.is_none() {
                orders.push(Order {
                    bundle: &plan.name,
                    target,
                    inputs: plan.inputs_for(target).collect(),
                    intermediates: intermediates.clone(),
                    keeps_intermediates: self.build.keep_intermediates,
                });
            }
        }
        Ok(())
    }

    /// Notes what Cargo must watch, and whether a source has changed since the build began.
    fn note_inputs<'o>(&mut self, session: &Session, objects: impl Iterator<Item = &'o Object>) {
        let mut seen = HashSet::new();
        let mut sources = Vec::new();
        for object in objects {
            for inputs in &object.sources {
                if seen.insert(Arc::as_ptr(inputs)) {
                    self.watched.inputs(&session.memo, inputs);
                    sources.push(&**inputs);
                }
            }
            for inputs in &object.named_by_flags {
                self.watched.inputs(&session.memo, inputs);
            }
        }
        self.changed = self
            .changed
            .take()
            .or_else(|| session.memo.changed(sources));
    }

    /// Writes a bundle, from the prebuilt objects and, for its other targets, `linked`.
    fn package(&self, plan: &Plan<'_>, linked: &[Entry]) -> Result<Output> {
        let mut prebuilt = Vec::new();
        for &target in &plan.targets {
            if let Some(ready) = plan.ready_object(target)? {
                prebuilt.push(Entry::prebuilt(target, ready)?);
            }
        }
        let entries = linked.iter().chain(&prebuilt).collect();
        let path = bundle_path(self.out_dir, &plan.name);
        package::write(self.build, &plan.name, &path, entries)
    }

    fn advance(&self, count: usize) {
        let Ok(mut progress) = self.progress.lock() else {
            return;
        };
        progress.done += count;
        if let Some(report) = &self.build.on_progress {
            report.0(*progress);
        }
    }
}
