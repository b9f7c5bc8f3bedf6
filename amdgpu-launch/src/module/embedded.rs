//! Bundles and kernels that are part of the program, loaded on each device at first use.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use amdgpu_object::Bundle;

use super::bundle::EmbeddedBundle;
use super::loaded::{LoadedModule, Trust};
use super::substitute;
use crate::error::Result;
use crate::launch::kernel::LoadedKernel;
use crate::lock::lock;
use crate::memory::lane::Lane;

/// The `static` behind a function that `kernel!` declares.
#[derive(Debug)]
pub struct EmbeddedKernel {
    bundle: EmbeddedBundle,
    name: &'static str,
    /// Its position in each device's table, from 1 in order of first use.
    number: OnceLock<usize>,
}

impl EmbeddedKernel {
    /// The kernel with this symbol.
    pub const fn new(bundle: EmbeddedBundle, name: &'static str) -> Self {
        Self {
            bundle,
            name,
            number: OnceLock::new(),
        }
    }

    #[inline]
    fn number(&self) -> usize {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        *self
            .number
            .get_or_init(|| NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A bundle's hash, package and name.
type BundleKey = (u128, &'static str, &'static str);
type KernelCell = OnceLock<Arc<LoadedKernel>>;

/// What a device has loaded of the program's own bundles.
#[derive(Default)]
pub(crate) struct Embedded {
    /// Row `n` has 2ⁿ cells, so the table grows without moving, and reading it takes no lock.
    kernels: [OnceLock<Box<[KernelCell]>>; 32],
    modules: Mutex<BTreeMap<BundleKey, Arc<LoadedModule>>>,
}

impl Embedded {
    /// The device's one copy of a kernel.
    #[inline]
    pub fn kernel(&self, home: &Lane, kernel: &EmbeddedKernel) -> Result<&Arc<LoadedKernel>> {
        let number = kernel.number();
        let row = number.ilog2() as usize;
        let new_row = || (0..1usize << row).map(|_| KernelCell::new()).collect();
        let cell = &self.kernels[row].get_or_init(new_row)[number - (1 << row)];
        match cell.get() {
            Some(loaded) => Ok(loaded),
            None => self.load_kernel(home, kernel, cell),
        }
    }

    #[cold]
    fn load_kernel<'a>(
        &self,
        home: &Lane,
        kernel: &EmbeddedKernel,
        cell: &'a KernelCell,
    ) -> Result<&'a Arc<LoadedKernel>> {
        let loaded = self
            .module(home, &kernel.bundle)?
            .kernel_named(kernel.name)?;
        Ok(cell.get_or_init(|| loaded))
    }

    /// The device's one copy of a bundle, or of its substitute.
    pub fn module(&self, home: &Lane, bundle: &EmbeddedBundle) -> Result<Arc<LoadedModule>> {
        let mut modules = lock(&self.modules);
        let key = (bundle.hash, bundle.package, bundle.name);
        if let Some(module) = modules.get(&key) {
            return Ok(module.clone());
        }
        let original = Bundle::parse(bundle.bytes())?;
        let substitute = substitute::find(bundle, &original, &home.timeline.context)?;
        let (label, chosen) = substitute.unwrap_or_else(|| (bundle.label(), original));
        let module = LoadedModule::load(home, label, &chosen, Trust::Embedded)?;
        Ok(modules.entry(key).or_insert(Arc::new(module)).clone())
    }
}
