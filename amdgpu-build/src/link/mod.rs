//! From relocatable objects to one verified code object.

use amdgpu_object::{CodeObject, SymbolKind, TargetId};

use crate::cache::Key;
use crate::compile::Object;
use crate::diagnostics::{Failure, JobResult};
use crate::files::{self, Inputs};
use crate::process;
use crate::session::{Product, Session};

fn unusable(cause: amdgpu_object::Error) -> Failure {
    Failure::link(format!("error: {cause}"))
}

pub(crate) fn link(session: &Session, target: TargetId, objects: &[Object]) -> JobResult<Product> {
    let mut first = None;
    for object in objects {
        let parsed = CodeObject::parse(&object.product.bytes).map_err(unusable)?;
        if parsed.target() != target {
            return Err(Failure::link(format!(
                "error: {} gave code for {}; remove any flag that changes the target",
                object.name,
                parsed.target()
            )));
        }
        let (name, version) = *first.get_or_insert((&object.name, parsed.version()));
        if version != parsed.version() {
            return Err(Failure::link(format!(
                "error: {name} is code object {version}, and {} is {}; set `code_object_version` to the version that a source insists on",
                object.name,
                parsed.version()
            )));
        }
    }
    with_lld(session, objects)
}

fn with_lld(session: &Session, objects: &[Object]) -> JobResult<Product> {
    let linker = session
        .linker
        .get_or_init(|| session.toolchain.linker())
        .clone()?;
    let key = Key::new("link")
        .with(files::stamp(&linker))
        .with(session.toolchain.identity);
    let key = objects
        .iter()
        .fold(key, |key, object| key.with(&object.product.bytes));
    session.cached(&key, &Inputs::default(), || {
        let paths = objects.iter().map(|object| session.scratch_file("o", &object.product.bytes)).collect::<Result<Vec<_>, _>>()?;
        let mut command = process::command(linker);
        command.args(["-flavor", "gnu", "-shared", "--no-undefined", "--threads=1"]).args(&paths);
        let with_names = |text: String| paths.iter().zip(objects).fold(text, |text, (path, object)| text.replace(&*path.to_string_lossy(), &object.name));
        let mut linked = session.produce(command).map_err(|failure| match failure {
            Failure::Rejected { text, .. } if text.contains("undefined") => {
                Failure::link(with_names(text) + "Add the file that defines it to this bundle. A C99 `inline` function also needs `static`.")
            }
            Failure::Rejected { text, .. } => Failure::link(with_names(text)),
            other => other,
        })?;
        linked.warnings = with_names(linked.warnings);
        let object = CodeObject::parse(&linked.bytes).map_err(unusable)?;
        if let Some(symbol) = object.symbols().find(|symbol| symbol.kind == SymbolKind::Undefined && symbol.global) {
            return Err(Failure::link(format!("error: the weak symbol `{}` is undefined, which runtimes refuse; define it", symbol.name)));
        }
        // The linker only concatenates the objects' notes, and runtimes read one.
        if object.metadata_notes().map_err(unusable)?.len() > 1 {
            linked.bytes = object.metadata_document().and_then(|document| object.with_metadata_document(&document)).map_err(unusable)?;
        }
        Ok(linked)
    })
}
