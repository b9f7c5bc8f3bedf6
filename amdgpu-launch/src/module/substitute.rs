//! Swapping an embedded bundle for a file, to tune kernels without building the program again.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use amdgpu_object::Bundle;
use amdgpu_object::signature::{Access, ParamKind, Signature};

use super::bundle::EmbeddedBundle;
use super::choose::choose;
use crate::backend::context::Context;
use crate::env;
use crate::error::{Result, bail, error};

const VARIABLE: &str = "AMDGPU_SUBSTITUTE";

static ALLOWED: AtomicBool = AtomicBool::new(cfg!(debug_assertions));

/// Sets whether `AMDGPU_SUBSTITUTE` applies to bundles that are loaded from now on. By default it
/// does only in builds with debug assertions, because it lets the environment choose what code runs.
pub fn allow_substitution(allowed: bool) {
    ALLOWED.store(allowed, Ordering::Relaxed);
}

/// Reads a bundle or a code object. Gives what messages call it, too.
pub(crate) fn read_bundle(path: &Path) -> Result<(String, Bundle<'static>)> {
    let label = format!("`{}`", path.display());
    let failure =
        |cause: &dyn std::fmt::Display| error!(InvalidObject, "cannot load {label}: {cause}");
    let bytes = std::fs::read(path).map_err(|cause| failure(&cause))?;
    let bundle = Bundle::parse(&bytes)
        .map_err(|cause| failure(&cause))?
        .into_owned();
    Ok((label, bundle))
}

/// The `name=path` entries, which are separated as those of `PATH` are.
fn entries() -> Result<Vec<(String, PathBuf)>> {
    let value = env::os(VARIABLE).unwrap_or_default();
    let mut entries = Vec::new();
    for entry in std::env::split_paths(&value) {
        if entry.as_os_str().is_empty() {
            continue;
        }
        let Some((name, path)) = entry.to_str().and_then(|entry| entry.split_once('=')) else {
            bail!(
                Config,
                "{VARIABLE} has `{}`; write `name=path`, with the name that build.rs compiled the \
                 bundle under",
                entry.display()
            );
        };
        entries.push((name.trim().to_owned(), path.trim().into()));
    }
    Ok(entries)
}

/// The file that is to stand in for `embedded`, if any, once it is known to fit.
pub(crate) fn find(
    embedded: &EmbeddedBundle,
    original: &Bundle<'_>,
    context: &Context,
) -> Result<Option<(String, Bundle<'static>)>> {
    if env::os(VARIABLE).is_none() {
        return Ok(None);
    }
    // Whoever is tuning must never be left to think that their file ran.
    let keep = |reason| {
        context.note(format_args!(
            "{} is not substituted: {reason}",
            embedded.label()
        ))
    };
    if !ALLOWED.load(Ordering::Relaxed) {
        keep(format!(
            "this build ignores {VARIABLE} unless the program calls `allow_substitution`"
        ));
        return Ok(None);
    }
    let Some((_, path)) = entries()?
        .into_iter()
        .rfind(|(name, _)| name == embedded.name)
    else {
        keep(format!("{VARIABLE} does not name it"));
        return Ok(None);
    };
    let checked = read_bundle(&path).and_then(|(label, substitute)| {
        check(original, &substitute, &label, context)?;
        Ok(Some((label, substitute)))
    });
    checked.map_err(|cause| {
        cause.within(format_args!(
            "{VARIABLE} cannot replace {}",
            embedded.label()
        ))
    })
}

/// Each kernel must take what the program was compiled to pass, and write no more of it.
fn check(
    original: &Bundle<'_>,
    substitute: &Bundle<'_>,
    label: &str,
    context: &Context,
) -> Result<()> {
    let (target, _) = choose(substitute, label, context.target)?;
    let old = original.signatures()?;
    let new = substitute.signatures()?;
    for (name, variants) in old.kernels() {
        // A kernel that the file lacks is an error only when it is launched.
        let Some(found) = new.get(name, &target) else {
            continue;
        };
        for wanted in variants.iter().map(|variant| &variant.signature) {
            if !wanted.is_compatible(found) {
                bail!(
                    InvalidObject,
                    "the program was built for `{wanted}`, and {label} has `{found}`; build \
                     the program again"
                );
            }
        }
        let all = variants
            .iter()
            .map(|variant| Some(variant.signature.clone()))
            .reduce(|a, b| a?.merged(&b?));
        if let Some(param) = all
            .flatten()
            .and_then(|wanted| newly_written(&wanted, found))
        {
            bail!(
                InvalidObject,
                "`{name}` in {label} writes through `{param}`, which the program may pass \
                 read-only; build the program again"
            );
        }
    }
    Ok(())
}

fn newly_written(old: &Signature, new: &Signature) -> Option<String> {
    let is_written = |kind: &ParamKind| {
        matches!(
            kind,
            ParamKind::Global {
                access: Access::Written,
                ..
            }
        )
    };
    let mut pairs = old.params.iter().zip(&new.params);
    pairs
        .find(|(old, new)| is_written(&new.kind) && !is_written(&old.kind))
        .map(|(old, _)| old.to_string())
}
