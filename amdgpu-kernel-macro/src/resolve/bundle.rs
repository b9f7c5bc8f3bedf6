//! One bundle's file, read once for all declarations.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use amdgpu_object::TargetId;
use amdgpu_object::internal::cpp::SourceNames;
use amdgpu_object::internal::{BundleFile, Handoff, StructNames};
use amdgpu_object::signature::Signatures;

pub(crate) struct Bundle {
    pub(crate) name: String,
    pub(crate) file: BundleFile,
    /// The environment variable that announced it.
    pub(crate) variable: String,
    pub(crate) len: usize,
    pub(crate) targets: Vec<TargetId>,
    /// Whether a declaration in this crate has included its bytes.
    pub(crate) is_defined: AtomicBool,
    pub(super) signatures: Signatures,
    pub(super) cpp_names: SourceNames,
    structs: OnceLock<StructNames>,
}

impl Bundle {
    /// An editor keeps the macro loaded across builds, so each path holds its latest contents.
    pub(super) fn cached(name: String, file: BundleFile) -> Result<Arc<Self>, String> {
        static CACHE: Mutex<BTreeMap<String, Arc<Bundle>>> = Mutex::new(BTreeMap::new());
        let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bundle) = cache.get(&file.path)
            && bundle.file == file
            && bundle.name == name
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

    fn read(name: String, file: BundleFile) -> Result<Self, Box<dyn std::error::Error>> {
        let bytes = std::fs::read(&file.path)?;
        let bundle = amdgpu_object::Bundle::parse(&bytes)?;
        let signatures = bundle.signatures()?;
        let mut cpp_names = SourceNames::default();
        for (symbol, variants) in signatures.kernels() {
            let written = variants
                .iter()
                .find_map(|variant| variant.signature.source_name.as_deref());
            if let Some(name) = written {
                cpp_names.insert(name, symbol);
            }
        }
        let handoff = Handoff { name, file: None };
        Ok(Self {
            variable: handoff.variable(),
            name: handoff.name,
            file,
            len: bytes.len(),
            targets: bundle.targets().collect(),
            is_defined: AtomicBool::new(false),
            signatures,
            cpp_names,
            structs: OnceLock::new(),
        })
    }

    pub(crate) fn structs(&self) -> &StructNames {
        self.structs
            .get_or_init(|| StructNames::new(&self.signatures))
    }
}
