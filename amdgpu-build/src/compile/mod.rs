//! From sources to relocatable objects.
//!
//! Each source is first [scanned](survey), and files that share symbols are put in one
//! [unit](units). Every unit then takes the same route: its files' [front ends](front_end) with
//! the user's steps, and the [rest](route) as one module. [`schedule`] looks in the cache and
//! shares out what is left. Only [assembly](assemble) goes another way.

mod assemble;
mod attempts;
mod dependencies;
mod file;
mod front_end;
mod hip;
mod input;
mod intermediates;
mod library;
mod parse;
mod part;
mod prebuilt;
mod precompiled;
mod remedies;
mod route;
mod scan;
mod schedule;
mod sharing;
mod survey;
mod units;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use amdgpu_object::TargetId;
use amdgpu_object::signature::Signature;

use crate::cache::{Inputs, Product};
use crate::clang::diagnostics::{Failures, JobResult};
use crate::clang::session::Session;
use crate::clang::settings::Settings;
use crate::config::{Language, Values};
use crate::error::Result;
use crate::ir::kernels::Writes;
pub(crate) use input::{Input, STRING_SOURCES};
pub(crate) use prebuilt::Prebuilt;
pub(crate) use scan::Scan;

/// One code object to make.
pub(crate) struct Order<'a> {
    pub bundle: &'a str,
    pub target: TargetId,
    pub inputs: Vec<&'a Input<'a>>,
    /// The folder for the bundle's intermediates.
    pub intermediates: PathBuf,
    /// Whether they are wanted even if no flag asks for them.
    pub keeps_intermediates: bool,
}

/// A relocatable object, and what is known of its sources.
#[derive(Default)]
pub(crate) struct Object {
    pub name: String,
    pub product: Product,
    pub scans: Vec<Arc<Scan>>,
    pub writes: Writes,
    /// The signatures that came with a prebuilt object.
    pub signatures: Vec<Signature>,
    /// The sources, and the files that they name.
    pub sources: Vec<Arc<Inputs>>,
    /// The files that flags name. Clang may also write to those.
    pub named_by_flags: Vec<Arc<Inputs>>,
    /// The options that the sources were read with.
    pub settings: Vec<Arc<Settings>>,
}

/// Makes the objects of each order, with the build's `options` under each source's own. `advance`
/// is told how many sources have just been finished.
pub(crate) fn objects(
    session: &Session,
    options: &Values,
    orders: &[Order<'_>],
    advance: &(dyn Fn(usize) + Sync),
) -> Result<Vec<Vec<Object>>> {
    let wanted = orders.iter().map(|order| part::Wanted {
        target: order.target,
        inputs: &order.inputs,
        intermediates: &order.intermediates,
        keeps_intermediates: order.keeps_intermediates,
    });
    let parts = part::prepare(session, options, wanted)?;
    let (assembly, compiled): (Vec<_>, Vec<_>) = parts
        .into_iter()
        .partition(|part| part.flags.language == Language::Assembly);
    let files = attempts::scan_all(session, compiled)?;

    let mut failures = Failures::default();
    let mut units = Vec::new();
    for files in files.chunk_by(|a, b| a.part.order == b.part.order) {
        let order = &orders[files[0].part.order];
        let subject = || format!("the bundle `{}`", order.bundle);
        let grouped = failures.check(subject, order.target, units::group(files));
        units.extend(grouped.into_iter().flatten());
    }
    failures.finish()?;

    let mut failures = Failures::default();
    let mut objects: Vec<Vec<Object>> = orders.iter().map(prebuilt_objects).collect();
    let mut add = |order: usize, name: String, result: JobResult<Object>| {
        let object = failures.check(|| name.clone(), orders[order].target, result);
        objects[order].extend(object.map(|object| Object { name, ..object }));
    };
    for (unit, result) in units
        .iter()
        .zip(schedule::compile(session, &units, advance))
    {
        let mut object = result.map(|compiled| compiled_object(unit, compiled));
        if let Err(failure) = &mut object {
            hip::explain(session, unit.lead(), failure);
        }
        add(unit.lead().order, unit.name(), object);
    }
    let assembled = session.pool.map(&assembly, |part| {
        let result = assemble::assemble(session, part);
        advance(1);
        result
    });
    for (part, result) in assembly.iter().zip(assembled) {
        let object = result.map(|(product, inputs)| Object {
            product,
            sources: inputs.map(Arc::new).into(),
            named_by_flags: part.named_by_flags().into(),
            settings: vec![part.settings.clone()],
            ..Object::default()
        });
        add(part.order, part.name(), object);
    }
    failures.finish()?;

    // One file may be in a bundle twice, with other defines, and its folder must play no part.
    fn place(object: &Object) -> (Option<&std::ffi::OsStr>, &[u8]) {
        (Path::new(&object.name).file_name(), &object.product.bytes)
    }
    for objects in &mut objects {
        objects.sort_by(|a, b| place(a).cmp(&place(b)));
    }
    Ok(objects)
}

fn compiled_object(unit: &units::Unit<'_>, compiled: route::Compiled) -> Object {
    let mut object = Object {
        product: compiled.object,
        writes: compiled.writes,
        sources: compiled.named_by_steps,
        ..Object::default()
    };
    for file in &unit.files {
        object.scans.push(file.scan.clone());
        object.sources.extend(file.sources.clone());
        object.sources.extend_from_slice(&file.abandoned);
        object.named_by_flags.extend(file.part.named_by_flags());
        object.settings.push(file.part.settings.clone());
    }
    object
}

fn prebuilt_objects(order: &Order<'_>) -> Vec<Object> {
    let mut objects = Vec::new();
    for input in &order.inputs {
        if let Some(prebuilt) = &input.prebuilt
            && let Some((target, bytes)) = prebuilt.object_for(&order.target)
        {
            objects.push(Object {
                name: input.name(),
                product: bytes.to_vec().into(),
                signatures: prebuilt.signatures(&target),
                ..Object::default()
            });
        }
    }
    objects
}
