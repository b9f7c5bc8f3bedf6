//! From sources to relocatable objects, in two parallel stages: scanning and compiling.

mod assemble;
mod direct;
mod fixes;
mod intermediates;
mod staged;
mod units;

use std::collections::HashMap;
use std::sync::Arc;

use amdgpu_object::signature::Signature;
use amdgpu_object::{CodeObjectVersion, TargetId};

use crate::diagnostics::{Failure, Failures, JobResult};
use crate::error::list;
use crate::files::Inputs;
use crate::ir::{self, Scan, Writes};
use crate::plan::Part;
use crate::session::{Product, Session};
use crate::source::Language;
use crate::{ErrorKind, Result};
pub(crate) use intermediates::Intermediates;

/// One code object to make.
pub(crate) struct Order<'a> {
    pub bundle: &'a str,
    pub target: TargetId,
    pub parts: Vec<Part<'a>>,
    pub keep: Intermediates,
}

/// A relocatable object, and what is known of its sources.
#[derive(Default)]
pub(crate) struct Object {
    pub name: String,
    pub product: Product,
    pub scans: Vec<Arc<Scan>>,
    /// Takes the place of the scans' own.
    pub writes: Option<Writes>,
    /// Those that no scan has.
    pub inputs: Inputs,
    /// Those of a prebuilt object.
    pub signatures: Vec<Signature>,
}

struct Scanned<'a> {
    order: usize,
    part: Part<'a>,
    scan: Arc<Scan>,
    fixes: fixes::Fixes,
}

/// What one worker does at a time.
enum Task<'a> {
    Batch(Vec<&'a direct::Job<'a>>),
    Module(&'a [&'a Scanned<'a>]),
    Assembly(usize, &'a Part<'a>),
}

/// An object, or why not, with its order's index.
type Outcome = (usize, String, JobResult<Object>);

/// Makes the objects of each order. `advance` is told how many parts have just been finished.
pub(crate) fn objects(
    session: &Session,
    orders: &[Order<'_>],
    advance: &(dyn Fn(usize) + Sync),
) -> Result<Vec<Vec<Object>>> {
    let scanned = scan_all(session, orders)?;
    let mut failures = Failures::default();
    let mut units = Vec::new();
    for files in scanned.chunk_by(|a, b| a.order == b.order) {
        let order = &orders[files[0].order];
        let groups = units::group(&Vec::from_iter(files));
        units.extend(
            failures
                .check(
                    || format!("the bundle `{}`", order.bundle),
                    order.target,
                    groups,
                )
                .into_iter()
                .flatten(),
        );
    }
    failures.finish()?;

    let (modules, singles): (Vec<_>, Vec<_>) = units
        .iter()
        .partition(|unit| unit.len() > 1 || staged::is_needed(unit[0]));
    let looked_up = session.pool.map(&singles, |unit| {
        let job = direct::Job::new(session, unit[0])?;
        Ok((session.lookup(&job.key), job))
    });
    let (cached, jobs): (Vec<_>, Vec<_>) = looked_up
        .into_iter()
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .unzip();
    let finish_direct = |job: &direct::Job<'_>, product: JobResult<Product>| {
        let result = product.and_then(|product| {
            let keep = &orders[job.file.order].keep;
            if keep.0.is_some() {
                keep.front_end(session, &job.file.part)?;
                let functions = session.toolchain.device_libraries()?.functions(false)?;
                keep.final_stages(
                    session,
                    &job.file.part,
                    &job.arguments(&functions),
                    &product,
                )?;
            }
            Ok((product, None))
        });
        advance(1);
        compiled(&[job.file], result)
    };
    let missing: Vec<_> = jobs
        .iter()
        .zip(&cached)
        .filter(|(_, hit)| hit.is_none())
        .map(|(job, _)| job)
        .collect();
    let mut outcomes: Vec<_> = jobs
        .iter()
        .zip(cached)
        .filter_map(|(job, hit)| Some(finish_direct(job, Ok(hit?))))
        .collect();

    // Cutting the library down pays once some worker has two files to compile.
    let cut = (missing.len() > session.pool.limit())
        .then(|| direct::cut_library(session, &missing).ok())
        .flatten();
    let functions = match &cut {
        Some(library) => vec![library.to_path_buf()],
        None if missing.is_empty() => Vec::new(),
        None => session.toolchain.device_libraries()?.functions(false)?,
    };
    let mut tasks: Vec<_> = modules.iter().map(|unit| Task::Module(unit)).collect();
    let batches = direct::batches(&missing, session.pool.limit());
    tasks.extend(
        batches
            .iter()
            .map(|batch| Task::Batch(batch.iter().map(|index| missing[*index]).collect())),
    );
    tasks.extend(
        parts(orders)
            .filter(|(_, part)| part.flags.language == Language::Assembly)
            .map(|(order, part)| Task::Assembly(order, part)),
    );
    let done = session.pool.map(&tasks, |task| match task {
        Task::Batch(batch) => batch
            .iter()
            .zip(direct::run(session, batch, &functions))
            .map(|(job, product)| finish_direct(job, product))
            .collect(),
        Task::Module(files) => {
            let result = staged::compile(session, files, &orders[files[0].order].keep);
            advance(files.len());
            vec![compiled(files, result)]
        }
        Task::Assembly(order, part) => {
            let result = assemble::assemble(session, part).and_then(|(product, inputs)| {
                orders[*order].keep.save(part, "o", &product.bytes)?;
                Ok(Object {
                    name: part.name(),
                    product,
                    inputs,
                    ..Object::default()
                })
            });
            advance(1);
            vec![(*order, part.name(), result)]
        }
    });
    outcomes.extend(done.into_iter().flatten());
    collect(orders, outcomes)
}

fn parts<'a>(orders: &'a [Order<'a>]) -> impl Iterator<Item = (usize, &'a Part<'a>)> {
    orders
        .iter()
        .enumerate()
        .flat_map(|(index, order)| order.parts.iter().map(move |part| (index, part)))
}

fn compiled(files: &[&Scanned<'_>], result: JobResult<(Product, Option<Writes>)>) -> Outcome {
    let name = list(files.iter().map(|file| file.part.name()));
    let scans = files.iter().map(|file| file.scan.clone()).collect();
    let object = result.map(|(product, writes)| Object {
        name: name.clone(),
        product,
        scans,
        writes,
        ..Object::default()
    });
    (files[0].order, name, object)
}

/// Sorts the objects into their orders, in an order that neither the cache nor timing affects.
fn collect(orders: &[Order<'_>], mut outcomes: Vec<Outcome>) -> Result<Vec<Vec<Object>>> {
    for (order, part) in parts(orders) {
        if let Some(prebuilt) = &part.input.prebuilt
            && let Some((target, bytes)) = prebuilt.object_for(&part.flags.target)
        {
            let product = Product {
                bytes: bytes.to_vec(),
                ..Product::default()
            };
            let object = Object {
                name: part.name(),
                product,
                signatures: prebuilt.signatures(&target),
                ..Object::default()
            };
            outcomes.push((order, part.name(), Ok(object)));
        }
    }
    let mut failures = Failures::default();
    let mut objects: Vec<Vec<Object>> = orders.iter().map(|_| Vec::new()).collect();
    for (order, name, result) in outcomes {
        objects[order].extend(failures.check(|| name, orders[order].target, result));
    }
    // One file may be in a bundle twice, with other defines.
    fn place(object: &Object) -> (Option<&std::ffi::OsStr>, &[u8]) {
        (
            std::path::Path::new(&object.name).file_name(),
            &object.product.bytes,
        )
    }
    objects
        .iter_mut()
        .for_each(|objects| objects.sort_by(|a, b| place(a).cmp(&place(b))));
    failures.finish().map(|()| objects)
}

/// Scans each source once, and again for each further target only if it can tell them apart.
fn scan_all<'a>(session: &Session, orders: &'a [Order<'a>]) -> Result<Vec<Scanned<'a>>> {
    let parts: Vec<_> = parts(orders)
        .filter(|(_, part)| part.flags.language.is_compiled())
        .collect();
    let mut firsts = HashMap::new();
    let mut first_alike = |(index, (_, part)): (usize, &(usize, &Part<'_>))| {
        let wave64 = part.flags.language == Language::Hip && part.flags.controls.wave64;
        *firsts
            .entry((
                std::ptr::from_ref(part.input).addr(),
                part.flags.front_end(session),
                wave64,
            ))
            .or_insert(index)
    };
    let leaders: Vec<usize> = parts.iter().enumerate().map(&mut first_alike).collect();

    let mut scans: Vec<Option<JobResult<Arc<Scan>>>> = vec![None; parts.len()];
    for round in 0..2 {
        let is_due = |index: &usize| match &scans[leaders[*index]] {
            _ if round == 0 => leaders[*index] == *index,
            _ if scans[*index].is_some() => false,
            Some(Ok(scan)) => scan.depends_on_target,
            // The others are tried, to say which targets fail.
            Some(Err(Failure::Rejected { .. })) => true,
            _ => false,
        };
        let mut due: Vec<_> = (0..parts.len()).filter(is_due).collect();
        due.sort_by_cached_key(|index| {
            std::cmp::Reverse(std::fs::metadata(&parts[*index].1.path).map_or(0, |file| file.len()))
        });
        let results = session.pool.map(&due, |index| {
            ir::scan(session, parts[*index].1).map(Arc::new)
        });
        due.into_iter()
            .zip(results)
            .for_each(|(index, result)| scans[index] = Some(result));
    }

    let mut failures = Failures::default();
    let mut scanned = Vec::new();
    for (index, &(order, part)) in parts.iter().enumerate() {
        let scan = scans[index]
            .as_ref()
            .or(scans[leaders[index]].as_ref())
            .expect("the first round scans every leader");
        let result = scan.clone().and_then(|scan| {
            Ok(Scanned {
                order,
                part: adapt(part.clone(), &scan)?,
                fixes: fixes::Fixes::new(session, part, &scan)?,
                scan,
            })
        });
        scanned.extend(failures.check(|| part.name(), part.flags.target, result));
    }
    failures.finish().map(|()| scanned)
}

/// Applies what the scan found out to the way that a part is compiled.
fn adapt<'a>(mut part: Part<'a>, scan: &Scan) -> JobResult<Part<'a>> {
    // A function's own processor overrides the command line's, with no warning.
    if let Some(other) = scan
        .processors
        .iter()
        .find(|name| *name != part.flags.target.processor().name())
    {
        let text = format!(
            "{}: error: this IR was made for {other}; made with no -mcpu, it would suit every target",
            part.name()
        );
        return Err(Failure::Rejected {
            kind: ErrorKind::Compile,
            text,
            wrong_target: true,
        });
    }
    // The places of the hidden arguments may already be compiled in.
    if let Some(version) = scan
        .code_object_version
        .and_then(CodeObjectVersion::from_number)
    {
        part.flags.adopt_version(version);
    }
    if scan.needs_full_header {
        part.flags.include_full_header();
    }
    Ok(part)
}
