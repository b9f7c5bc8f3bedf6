//! The bundles that the build script announced, and finding kernels in them.

use std::sync::Arc;

use amdgpu_object::internal::names::sanitized;
use amdgpu_object::internal::{Handoff, closest};
use proc_macro2::Span;
use syn::{Error, Result};

use super::bundle::Bundle;
use super::kernel::Kernel;
use crate::syntax::Head;
use crate::text::listed;

const NO_BUNDLE: &str = "\
this package's build script compiled no kernels. Add `amdgpu-build` to [build-dependencies], and \
this to build.rs:

    fn main() {
        amdgpu_build::Build::new().file(\"kernels/saxpy.cl\").compile(\"kernels\");
    }
";

/// The bundles of the package being compiled.
pub(crate) struct Catalog {
    bundles: Vec<Arc<Bundle>>,
    /// Whether this is a documentation build with no compiler.
    pub(crate) stand_in: bool,
}

impl Catalog {
    /// No bundles: declarations are taken as written.
    pub(crate) fn stand_in() -> Self {
        Self {
            bundles: Vec::new(),
            stand_in: true,
        }
    }

    /// Reads the bundles. An error points at `span`.
    pub(crate) fn from_environment(span: Span) -> Result<Self> {
        let mut catalog = Self {
            bundles: Vec::new(),
            stand_in: false,
        };
        for (name, value) in std::env::vars_os() {
            let texts = name.to_str().zip(value.to_str());
            let Some(handoff) = texts.and_then(|(name, value)| Handoff::from_variable(name, value))
            else {
                continue;
            };
            let Handoff { name, file } = handoff.map_err(|cause| Error::new(span, cause))?;
            match file {
                Some(file) => {
                    let bundle = Bundle::cached(name, file);
                    catalog
                        .bundles
                        .push(bundle.map_err(|cause| Error::new(span, cause))?);
                }
                None => catalog.stand_in = true,
            }
        }
        if catalog.bundles.is_empty() && !catalog.stand_in {
            return Err(Error::new(span, NO_BUNDLE));
        }
        catalog.bundles.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(catalog)
    }

    pub(crate) fn bundle(&self, name: &str, span: Span) -> Result<&Bundle> {
        if let Some(bundle) = self.bundles.iter().find(|bundle| bundle.name == name) {
            return Ok(bundle);
        }
        let names = listed(self.bundles.iter().map(|bundle| &bundle.name));
        let message = format!("build.rs compiles no bundle `{name}`; it compiles {names}");
        Err(Error::new(span, message))
    }

    /// The bundles that an item may refer to.
    pub(super) fn candidates(&self, head: &Head) -> Result<Vec<&Bundle>> {
        match &head.bundle {
            Some(name) => Ok(vec![self.bundle(&name.value(), name.span())?]),
            None => Ok(self.bundles.iter().map(Arc::as_ref).collect()),
        }
    }
}

/// The kernels that a declaration names: several only for C++ overloads.
pub(super) fn find_kernels<'a>(bundles: &[&'a Bundle], head: &Head) -> Result<Vec<Kernel<'a>>> {
    let (name, span) = head.device_name();
    let mut found = Vec::new();
    for bundle in bundles {
        found.extend(Kernel::called(bundle, &name));
    }
    let homes = found.iter().map(|kernel| kernel.bundle);
    single_bundle(homes, &format!("kernel `{name}`"), span)?;
    Ok(found)
}

/// The error for a kernel that none of `bundles` has, with the one that was probably meant.
pub(super) fn unknown_kernel(bundles: &[&Bundle], head: &Head) -> Error {
    let (name, span) = head.device_name();
    let kernels: Vec<_> = bundles
        .iter()
        .flat_map(|bundle| Kernel::all(bundle))
        .collect();
    let names = || kernels.iter().map(Kernel::display_name);
    let guess = closest(&name, names());
    let place = listed(bundles.iter().map(|bundle| &bundle.name));
    let mut message = format!("no kernel `{name}` in bundle {place}; ");
    match kernels
        .iter()
        .find(|kernel| Some(kernel.display_name()) == guess)
    {
        Some(guess) => {
            message += &format!("did you mean `{}`?", guess.display_name());
            let rust_name = match head.symbol {
                Some(_) => head.name.to_string(),
                None => sanitized(guess.display_name()),
            };
            if let Ok(signature) = guess.signature() {
                message += &guess.help(&rust_name, &signature);
            }
        }
        None => {
            message += &format!(
                "it has {}. To give a kernel another name in Rust, write `#[symbol = \"…\"]`",
                listed(names())
            );
        }
    }
    Error::new(span, message)
}

/// Refuses a name that was found in more than one bundle.
pub(super) fn single_bundle<'a>(
    found: impl Iterator<Item = &'a Bundle>,
    what: &str,
    span: Span,
) -> Result<()> {
    let mut names: Vec<_> = found.map(|bundle| &bundle.name).collect();
    names.dedup();
    if names.len() < 2 {
        return Ok(());
    }
    let message = format!(
        "{what} is in the bundles {}; choose one with `#[bundle = {:?}]`",
        listed(&names),
        names[0]
    );
    Err(Error::new(span, message))
}
