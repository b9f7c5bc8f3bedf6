//! From relocatable objects to one verified code object.

mod callees;
mod single;

use std::path::Path;

use amdgpu_object::{CodeObject, SymbolKind, TargetId};

use crate::cache::{Key, Product};
use crate::clang::diagnostics::{Failure, JobResult};
use crate::clang::session::Session;
use crate::compile::Object;
use crate::sys::{files, process};

fn unusable(cause: amdgpu_object::Error) -> Failure {
    Failure::link(format!("error: {cause}"))
}

pub(crate) fn link(session: &Session, target: TargetId, objects: &[Object]) -> JobResult<Product> {
    check_alike(target, objects)?;
    if let [object] = objects
        && let Some(bytes) = single::link(&object.product.bytes)
    {
        let warnings = String::new();
        return Ok(Product { bytes, warnings });
    }
    callees::make_room(objects, with_lld(session, objects)?)
}

/// Checks that all objects are for `target`, and of one version.
fn check_alike(target: TargetId, objects: &[Object]) -> JobResult<()> {
    let mut first = None;
    for object in objects {
        let name = &object.name;
        let parsed = CodeObject::parse(&object.product.bytes).map_err(unusable)?;
        if parsed.target() != target {
            return Err(Failure::link(format!(
                "error: {name} gave code for {}; remove any flag that changes the target",
                parsed.target()
            )));
        }
        let version = parsed.version();
        let (first_name, first_version) = *first.get_or_insert((name, version));
        if version != first_version {
            return Err(Failure::link(format!(
                "error: {first_name} is code object {first_version}, and {name} is {version}; \
                 set `code_object_version` to the version that a source insists on"
            )));
        }
    }
    Ok(())
}

fn with_lld(session: &Session, objects: &[Object]) -> JobResult<Product> {
    let linker = session
        .linker
        .get_or_init(|| session.toolchain.linker())
        .clone()?;
    let mut key = Key::new("link")
        .with(files::stamp(&linker))
        .with(session.toolchain.identity);
    for object in objects {
        key = key.with(&object.product.bytes);
    }
    session.memo.cached(&key, None, || {
        let mut linked = run_lld(session, &linker, objects, &[])?;
        // The linker lets pass what only debug information refers to, such as a variable in LDS,
        // and what is weak. A loader must find no symbol undefined.
        let undefined = CodeObject::parse(&linked.bytes)
            .map_err(unusable)?
            .symbols()
            .filter(|symbol| symbol.kind == SymbolKind::Undefined)
            .map(|symbol| format!("--defsym={}=0", symbol.name))
            .collect::<Vec<_>>();
        if !undefined.is_empty() {
            linked = run_lld(session, &linker, objects, &undefined)?;
        }
        // The linker only concatenates the objects' notes, and runtimes read one.
        let object = CodeObject::parse(&linked.bytes).map_err(unusable)?;
        if object.metadata_notes().map_err(unusable)?.len() > 1 {
            linked.bytes = object
                .metadata_document()
                .and_then(|document| object.with_metadata_document(&document))
                .map_err(unusable)?;
        }
        Ok(linked)
    })
}

fn run_lld(
    session: &Session,
    linker: &Path,
    objects: &[Object],
    more: &[String],
) -> JobResult<Product> {
    let mut paths = Vec::new();
    // Hundreds of paths outgrow a command line on Windows.
    let mut listing = String::new();
    for object in objects {
        let path = session.scratch_file("o", &object.product.bytes)?;
        let escaped = files::utf8(&path)?
            .replace('\\', "\\\\")
            .replace('"', "\\\"");
        listing += &format!("\"{escaped}\"\n");
        paths.push(path);
    }
    let listing = session.scratch_file("rsp", listing.as_bytes())?;
    let mut command = process::command(linker);
    command.args([
        "-flavor",
        "gnu",
        "-shared",
        "--no-undefined",
        "--threads=1",
        "--rsp-quoting=posix",
    ]);
    command
        .args(more)
        .arg(format!("@{}", files::utf8(&listing)?));
    let with_names = |mut text: String| {
        for (path, object) in paths.iter().zip(objects) {
            text = text.replace(&*path.to_string_lossy(), &object.name);
        }
        text
    };
    match session.produce(command) {
        Ok(Product { bytes, warnings }) => Ok(Product {
            bytes,
            warnings: with_names(warnings),
        }),
        Err(Failure::Rejected { text, .. }) => {
            let mut text = with_names(text);
            if text.contains("undefined") {
                text += "Add the file that defines it to this bundle. \
                         Only its own file can call a plain `inline` function.";
            }
            Err(Failure::link(text))
        }
        other => other,
    }
}
