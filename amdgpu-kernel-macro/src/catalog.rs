//! The bundles that the build script announced, and finding kernels in them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use amdgpu_object::TargetId;
use amdgpu_object::internal::closest;
use amdgpu_object::internal::{BundleFile, Handoff};
use amdgpu_object::signature::{Signature, Signatures, Variant};
use proc_macro2::Span;
use syn::{Error, Result};

use crate::parse::Head;
use crate::text::listed;
use amdgpu_object::internal::spelling::StructNames;

const NO_BUNDLE: &str = "\
this package's build script compiled no kernels. Add `amdgpu-build` to [build-dependencies], and \
this to build.rs:

    fn main() {
        amdgpu_build::Build::new().file(\"kernels/saxpy.cl\").compile(\"kernels\");
    }
";

/// A bundle, read once for all declarations.
pub(crate) struct Bundle {
    pub(crate) name: String,
    pub(crate) file: BundleFile,
    /// The environment variable that announced it.
    pub(crate) variable: String,
    pub(crate) len: usize,
    pub(crate) targets: Vec<TargetId>,
    pub(crate) signatures: Signatures,
    /// From each way to write a C++ kernel's name to the mangled names.
    cpp_names: HashMap<String, Vec<String>>,
    structs: OnceLock<StructNames>,
}

/// A kernel in a bundle.
#[derive(Clone, Copy)]
pub(crate) struct Kernel<'a> {
    pub(crate) bundle: &'a Bundle,
    pub(crate) name: &'a str,
    pub(crate) variants: &'a [Variant],
}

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

    pub(crate) fn from_environment() -> std::result::Result<Self, String> {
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
            let Handoff { name, file } = handoff.map_err(|error| error.to_string())?;
            match file {
                Some(file) => catalog.bundles.push(Bundle::cached(name, file)?),
                None => catalog.stand_in = true,
            }
        }
        if catalog.bundles.is_empty() && !catalog.stand_in {
            return Err(NO_BUNDLE.to_owned());
        }
        catalog.bundles.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(catalog)
    }

    pub(crate) fn bundle(&self, name: &str, span: Span) -> Result<&Bundle> {
        let names = || self.bundles.iter().map(|bundle| bundle.name.as_str());
        let found = self.bundles.iter().find(|bundle| bundle.name == name);
        found.map(Arc::as_ref).ok_or_else(|| {
            let message = format!(
                "build.rs compiles no bundle `{name}`; it compiles {}",
                listed(names())
            );
            Error::new(span, message)
        })
    }

    /// The bundles that a declaration may refer to.
    pub(crate) fn candidates(&self, head: &Head) -> Result<Vec<&Bundle>> {
        match &head.bundle {
            Some(name) => Ok(vec![self.bundle(&name.value(), name.span())?]),
            None => Ok(self.bundles.iter().map(Arc::as_ref).collect()),
        }
    }

    /// The kernels that a declaration names: several only for C++ overloads.
    pub(crate) fn kernels(&self, head: &Head) -> Result<Vec<Kernel<'_>>> {
        let (name, span) = head.device_name();
        let found: Vec<_> = self
            .candidates(head)?
            .into_iter()
            .flat_map(|bundle| bundle.kernels_called(&name))
            .collect();
        single_bundle(
            found.iter().map(|kernel| kernel.bundle),
            &format!("kernel `{name}`"),
            span,
        )?;
        Ok(found)
    }

    /// The error for a kernel that no bundle has, and the one that was probably meant.
    pub(crate) fn unknown_kernel(&self, head: &Head) -> (String, Option<Kernel<'_>>) {
        let (name, _) = head.device_name();
        let bundles = self.candidates(head).unwrap_or_default();
        let kernels: Vec<_> = bundles.iter().flat_map(|bundle| bundle.kernels()).collect();
        let names = || kernels.iter().map(|kernel| kernel.display_name());
        let guess = closest(&name, names())
            .and_then(|guess| kernels.iter().find(|kernel| kernel.display_name() == guess));
        let place = listed(bundles.iter().map(|bundle| &bundle.name));
        let hint = match guess {
            Some(guess) => format!("did you mean `{}`?", guess.display_name()),
            None => format!(
                "it has {}. To give a kernel another name in Rust, write `#[symbol = \"…\"]`",
                listed(names())
            ),
        };
        (
            format!("no kernel `{name}` in bundle {place}; {hint}"),
            guess.copied(),
        )
    }
}

/// Refuses a name that was found in more than one bundle.
pub(crate) fn single_bundle<'a>(
    found: impl Iterator<Item = &'a Bundle>,
    what: &str,
    span: Span,
) -> Result<()> {
    let mut names: Vec<_> = found.map(|bundle| &bundle.name).collect();
    names.dedup();
    match names[..] {
        [first, _, ..] => Err(Error::new(
            span,
            format!(
                "{what} is in the bundles {}; choose one with `#[bundle = {first:?}]`",
                listed(&names)
            ),
        )),
        _ => Ok(()),
    }
}

impl Bundle {
    /// An editor keeps the macro loaded across builds, so each path holds its latest contents.
    fn cached(name: String, file: BundleFile) -> std::result::Result<Arc<Self>, String> {
        static CACHE: Mutex<BTreeMap<String, Arc<Bundle>>> = Mutex::new(BTreeMap::new());
        let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bundle) = cache
            .get(&file.path)
            .filter(|bundle| bundle.file == file && bundle.name == name)
        {
            return Ok(bundle.clone());
        }

        let path = file.path.clone();
        let bundle = Arc::new(Self::read(name, file).map_err(|cause| {
            format!("cannot read the bundle {path}: {cause}. Touch build.rs to build it again")
        })?);
        cache.insert(path, bundle.clone());
        Ok(bundle)
    }

    fn read(
        name: String,
        file: BundleFile,
    ) -> std::result::Result<Self, Box<dyn std::error::Error>> {
        let bytes = std::fs::read(&file.path)?;
        let bundle = amdgpu_object::Bundle::parse(&bytes)?;
        let signatures = bundle.signatures()?;
        let mut cpp_names: HashMap<_, Vec<_>> = HashMap::new();
        for (mangled, variants) in signatures.kernels() {
            let Some(written) = variants
                .iter()
                .find_map(|variant| variant.signature.source_name.as_deref())
            else {
                continue;
            };
            for spelling in cpp_spellings(written) {
                cpp_names
                    .entry(spelling)
                    .or_default()
                    .push(mangled.to_owned());
            }
        }
        let targets = bundle.targets().collect();
        let variable = Handoff {
            name: name.clone(),
            file: None,
        }
        .variable();
        Ok(Self {
            name,
            file,
            variable,
            len: bytes.len(),
            targets,
            signatures,
            cpp_names,
            structs: OnceLock::new(),
        })
    }

    pub(crate) fn kernels(&self) -> impl Iterator<Item = Kernel<'_>> {
        let kernels = self
            .signatures
            .kernels()
            .filter(|(_, variants)| !variants.is_empty());
        kernels.map(|(name, variants)| Kernel {
            bundle: self,
            name,
            variants,
        })
    }

    fn kernel(&self, name: &str) -> Option<Kernel<'_>> {
        let variants = self.signatures.variants(name);
        Some(Kernel {
            bundle: self,
            name: &variants.first()?.signature.name,
            variants,
        })
    }

    fn kernels_called(&self, name: &str) -> Vec<Kernel<'_>> {
        if let Some(kernel) = self.kernel(name) {
            return vec![kernel];
        }
        let name = without_spaces(name);
        let mangled = self.cpp_names.get(&name).into_iter().flatten();
        let mut found: Vec<_> = mangled.filter_map(|mangled| self.kernel(mangled)).collect();
        let is_full_name = |kernel: &Kernel<'_>| without_spaces(kernel.display_name()) == name;
        if found.iter().any(is_full_name) {
            found.retain(is_full_name);
        }
        found
    }

    pub(crate) fn structs(&self) -> &StructNames {
        self.structs
            .get_or_init(|| StructNames::new(&self.signatures))
    }
}

fn without_spaces(name: &str) -> String {
    name.split_whitespace().collect()
}

/// `a::b<int>` may also be written `b<int>`, `a::b` or `b`.
fn cpp_spellings(written: &str) -> Vec<String> {
    let full = without_spaces(written);
    let (path, arguments) = full.split_at(full.find('<').unwrap_or(full.len()));
    let last = path.rsplit("::").next().unwrap_or(path);
    let mut spellings = vec![
        full.clone(),
        format!("{last}{arguments}"),
        path.to_owned(),
        last.to_owned(),
    ];
    spellings.sort();
    spellings.dedup();
    spellings
}

impl<'a> Kernel<'a> {
    pub(crate) fn display_name(&self) -> &'a str {
        self.variants[0].signature.display_name()
    }

    pub(crate) fn targets(&self) -> impl Iterator<Item = &'a TargetId> {
        self.variants.iter().flat_map(|variant| &variant.targets)
    }

    /// Whether on some target it is assembly that does not describe its arguments.
    pub(crate) fn has_opaque_variant(&self) -> bool {
        self.variants
            .iter()
            .any(|variant| variant.signature.opaque.is_some())
    }

    /// The one signature that holds on all targets, or else the error that names two of them.
    pub(crate) fn signature(&self) -> std::result::Result<Signature, String> {
        let mut merged = self.variants[0].signature.clone();
        for (index, variant) in self.variants.iter().enumerate().skip(1) {
            merged = merged.merged(&variant.signature).ok_or_else(|| {
                let earlier = &self.variants[..index];
                let clash = earlier
                    .iter()
                    .find(|other| !other.signature.is_compatible(&variant.signature));
                self.conflict([clash.unwrap_or(&earlier[0]), variant])
            })?;
        }
        Ok(merged)
    }

    fn conflict(&self, pair: [&Variant; 2]) -> String {
        let [a, b] = pair.map(|variant| listed(variant.targets.iter().take(1)));
        let [first, second] = pair.map(|variant| &variant.signature);
        let inside = if first.to_string() == second.to_string() {
            "\nThey differ inside a struct or an enum."
        } else {
            ""
        };
        format!(
            "kernel `{}` has different signatures on {a} and {b}, so no declaration fits both\n\
             on {a}: {first}\non {b}: {second}{inside}\n\
             Make them agree, or build the targets as separate bundles",
            self.display_name()
        )
    }
}
