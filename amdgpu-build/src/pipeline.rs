//! A whole build: plan, compile, link and package.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use amdgpu_object::TargetId;

use crate::cache::Cache;
use crate::cargo::{self, Watched};
use crate::compile::{self, Intermediates, Order};
use crate::diagnostics::Failures;
use crate::error::{error, list};
use crate::jobs::Pool;
use crate::package::{self, Entry};
use crate::plan::{self, Part, Plan};
use crate::session::Session;
use crate::source::Language;
use crate::{Build, Error, Output, Progress, Result, Source, Toolchain, env, link, targets};

/// Bundles are built a few at a time, so that memory does not grow with their number. This many
/// code objects for each worker keep all of them busy.
const OBJECTS_PER_WORKER: usize = 192;

/// Builds one bundle called `name`, or else one for each source.
pub(crate) fn run(build: &Build, name: Option<&str>) -> Result<Vec<Output>> {
    let out_dir = build.out_dir.clone().or_else(|| env::path("OUT_DIR"));
    let out_dir = out_dir.ok_or_else(|| {
        error!(
            Config,
            "OUT_DIR is not set; outside a build script, call `.out_dir(..)`"
        )
    })?;
    let out_dir = std::path::absolute(&out_dir).map_err(Error::io("use the folder", &out_dir))?;
    let groups = plan::group(build, name)?;
    let remove_bundles = || {
        groups
            .iter()
            .try_for_each(|(name, _)| remove(&bundle_path(&out_dir, name)))
    };

    // Whatever happens from here on, no bundle of an earlier run is left.
    remove_bundles()?;
    let mut pipeline = Pipeline {
        build,
        out_dir: &out_dir,
        watched: Watched::default(),
        progress: Mutex::new(Progress { done: 0, total: 0 }),
    };
    let outputs = match pipeline.run(&groups, name.is_some()) {
        Err(error) if build.is_for_cargo() && env::var("DOCS_RS").is_some() => {
            let warnings = vec![format!("documenting with no kernels, because {error}")];
            let stand_in = |(name, _): &(String, _)| Output {
                warnings: warnings.clone(),
                ..Output::empty(name, bundle_path(&out_dir, name))
            };
            remove_bundles().map(|()| groups.iter().map(stand_in).collect())
        }
        result => result.inspect_err(|_| drop(remove_bundles())),
    };
    if build.is_for_cargo() {
        // Also after a failure, which the script may choose to survive.
        pipeline.watched.print(&out_dir);
        match &outputs {
            Ok(outputs) => cargo::announce(outputs)?,
            Err(_) => cargo::run_again(&out_dir),
        }
    }
    outputs
}

fn bundle_path(out_dir: &Path, name: &str) -> PathBuf {
    out_dir.join(format!("{name}.hipfb"))
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(Error::io("remove", path)(cause))
        }
        _ => Ok(()),
    }
}

struct Pipeline<'a> {
    build: &'a Build,
    out_dir: &'a Path,
    watched: Watched,
    progress: Mutex<Progress>,
}

impl Pipeline<'_> {
    fn run(&mut self, groups: &[(String, Vec<&Source>)], whole: bool) -> Result<Vec<Output>> {
        let build = self.build;
        build
            .sources
            .iter()
            .filter(|source| source.text.is_none())
            .for_each(|source| self.watched.file(&source.path));
        let lists = [build.targets.clone(), env::text("AMDGPU_TARGETS")];
        if lists
            .iter()
            .flatten()
            .any(|list| TargetId::split_list(list).any(targets::is_native))
        {
            self.watched.variable(targets::OVERRIDE);
        }
        let named = plan::named_targets(build)?;
        let plans = groups.iter().map(|(name, sources)| {
            Plan::new(name.clone(), sources, named.as_deref(), whole, self.out_dir)
        });
        let mut plans = plans.collect::<Result<Vec<_>>>()?;
        if !plans.iter().any(Plan::needs_toolchain) {
            return plans.iter().map(|plan| self.package(plan, &[])).collect();
        }

        let cache = Cache::open(&build.cache)?;
        let toolchain = build
            .toolchain
            .clone()
            .map_or_else(|| Toolchain::find_with(&cache), Ok)?;
        self.watched.toolchain(&toolchain);
        let mut dropped: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for plan in &mut plans {
            for (culprit, target) in plan.drop_unsupported(&toolchain, named.is_some())? {
                dropped.entry(culprit).or_default().insert(target);
            }
        }
        let jobs = |plan: &Plan<'_>| {
            plan.targets
                .iter()
                .flat_map(|target| plan.inputs_for(*target))
                .filter(|input| input.language != Language::Prebuilt)
                .count()
        };
        self.progress = Mutex::new(Progress {
            done: 0,
            total: plans.iter().map(jobs).sum(),
        });

        let session = Session::new(toolchain, cache, Pool::new(build.jobs), self.out_dir)?;
        let targets = plans
            .iter()
            .map(|plan| plan.targets.len())
            .max()
            .unwrap_or(1);
        let windows = (plans.len() * targets)
            .div_ceil(OBJECTS_PER_WORKER.saturating_mul(session.pool.limit()));
        let outputs: Result<Vec<_>> = plans
            .chunks(plans.len().div_ceil(windows))
            .map(|plans| self.build_some(&session, plans))
            .collect();
        session.cache.trim();
        let mut outputs: Vec<_> = outputs?.into_iter().flatten().collect();
        outputs[0].warnings.extend(dropped.iter().map(|(culprit, targets)| {
            format!("leaving out the default targets {}, which cannot be built with {culprit}; name the targets to silence this", list(targets))
        }));
        Ok(outputs)
    }

    fn build_some(&mut self, session: &Session, plans: &[Plan<'_>]) -> Result<Vec<Output>> {
        let (mut orders, mut counts) = (Vec::new(), Vec::new());
        for plan in plans {
            let keep = self
                .build
                .keep_intermediates
                .then(|| self.out_dir.join(format!("{}.intermediates", plan.name)));
            keep.iter().for_each(|dir| drop(fs::remove_dir_all(dir)));
            let before = orders.len();
            for &target in &plan.targets {
                if plan.ready_object(target)?.is_none() {
                    let parts = plan
                        .inputs_for(target)
                        .map(|input| Part::new(session, self.build, input, target));
                    orders.push(Order {
                        bundle: &plan.name,
                        target,
                        parts: parts.collect::<Result<_>>()?,
                        keep: Intermediates(keep.clone()),
                    });
                }
            }
            counts.push(orders.len() - before);
        }
        let objects = compile::objects(session, &orders, &|count| self.advance(count))?;
        let mut seen = HashSet::new();
        for object in objects.iter().flatten() {
            let scans = object
                .scans
                .iter()
                .filter(|scan| seen.insert(Arc::as_ptr(scan)));
            scans
                .map(|scan| &scan.inputs)
                .chain([&object.inputs])
                .for_each(|inputs| self.watched.inputs(session, inputs));
        }

        let work: Vec<_> = orders.iter().zip(&objects).collect();
        let linked = session.pool.map(&work, |(order, objects)| {
            Ok(Entry::linked(
                order.target,
                link::link(session, order.target, objects)?,
                objects,
            )?)
        });
        let mut failures = Failures::default();
        let checked = orders.iter().zip(linked).filter_map(|(order, entry)| {
            failures.check(
                || format!("the bundle `{}`", order.bundle),
                order.target,
                entry,
            )
        });
        let mut entries = checked.collect::<Vec<_>>().into_iter();
        failures.finish()?;
        let work: Vec<_> = plans
            .iter()
            .zip(counts)
            .map(|(plan, count)| (plan, Vec::from_iter(entries.by_ref().take(count))))
            .collect();
        session
            .pool
            .map(&work, |(plan, entries)| self.package(plan, entries))
            .into_iter()
            .collect()
    }

    /// Writes a bundle, from the prebuilt objects and, for its other targets, `linked`.
    fn package(&self, plan: &Plan<'_>, linked: &[Entry]) -> Result<Output> {
        let mut prebuilt = Vec::new();
        for &target in &plan.targets {
            prebuilt.extend(
                plan.ready_object(target)?
                    .map(|ready| Entry::prebuilt(target, ready))
                    .transpose()?,
            );
        }
        let entries = linked.iter().chain(&prebuilt).collect();
        package::write(
            self.build,
            &plan.name,
            &bundle_path(self.out_dir, &plan.name),
            entries,
        )
    }

    fn advance(&self, count: usize) {
        if let (Some(report), Ok(mut progress)) = (&self.build.on_progress, self.progress.lock()) {
            progress.done += count;
            report.0(*progress);
        }
    }
}
