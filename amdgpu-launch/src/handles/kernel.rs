//! Launching a kernel: by name, or through a function that `kernel!` declares.

use std::fmt;
use std::sync::Arc;

use amdgpu_object::signature::Signature;

use super::grid::Grid;
use super::module::Module;
use super::stream::Stream;
use crate::error::{Result, bail};
use crate::launch::arg::Arg;
use crate::launch::check;
use crate::launch::info::KernelInfo;
use crate::launch::kernel::{LoadedKernel, in_kernel};
use crate::launch::occupancy::Occupancy;
use crate::launch::run::launch;
use crate::module::embedded::EmbeddedKernel;
use crate::module::loaded::LoadedModule;

impl Module {
    /// The kernel with this symbol, or with this C++ name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(Kernel {
            loaded: self.loaded.kernel_named(name)?,
            module: self.clone(),
        })
    }
}

/// A kernel of a [`Module`], to launch with arguments that are checked at run time.
#[derive(Clone)]
pub struct Kernel {
    loaded: Arc<LoadedKernel>,
    module: Module,
}

impl Kernel {
    /// Its wave size, limits and resources.
    pub fn info(&self) -> &KernelInfo {
        &self.loaded.info
    }

    /// Its parameters.
    pub fn signature(&self) -> &Signature {
        &self.loaded.signature
    }

    /// How much of its device it fills with groups of `workgroup_size` work-items, each with
    /// `dynamic_lds` bytes of dynamic LDS and `Local`s. A group that cannot run is an error.
    pub fn occupancy(&self, workgroup_size: u32, dynamic_lds: usize) -> Result<Occupancy> {
        Occupancy::of(&self.loaded, workgroup_size, dynamic_lds)
            .map_err(|cause| in_kernel(&self.loaded.info.name, cause))
    }

    /// The largest group with which the most work-items run at once, and its occupancy.
    /// `dynamic_lds` gives the bytes that a group of some size needs: often it is `|_| 0`.
    pub fn suggest_workgroup(&self, dynamic_lds: impl Fn(u32) -> usize) -> Result<Occupancy> {
        Occupancy::best(&self.loaded, &dynamic_lds)
            .map_err(|cause| in_kernel(&self.loaded.info.name, cause))
    }

    /// Checks `args` against the signature, and launches.
    ///
    /// # Safety
    /// On this grid the kernel must stay inside its arguments, write only through those that are
    /// borrowed mutably, and not race with itself or with other users of its module's variables.
    /// Each `bool` and enum that it writes must get a value of the Rust type.
    pub unsafe fn launch(&self, grid: Grid<'_>, args: &mut [Arg<'_>]) -> Result<()> {
        let name = &self.loaded.info.name;
        let device = &self.module.device;
        if !Arc::ptr_eq(&grid.stream.open, &device.open) {
            let other = grid.stream.device();
            bail!(
                InvalidArgument,
                "kernel `{name}` was loaded on {device}, and the grid is on another device, \
                 {other}; load it there too"
            );
        }
        check::arguments(&self.loaded, args).map_err(|cause| in_kernel(name, cause))?;
        // SAFETY: the device and the arguments were checked; the rest is the caller's promise.
        unsafe { grid.launch(&self.loaded, Some(&self.module.loaded), args) }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.loaded.signature)
    }
}

impl EmbeddedKernel {
    /// Its copy on the stream's device, which loads it at first use.
    #[inline]
    pub(crate) fn loaded<'a>(&self, stream: &'a Stream) -> Result<&'a Arc<LoadedKernel>> {
        let open = &stream.open;
        open.embedded.kernel(&open.home, self)
    }

    /// Launches it, and first loads it if this device has not.
    ///
    /// # Safety
    /// The arguments match its signature; and as for [`Kernel::launch`].
    pub unsafe fn launch(&self, grid: Grid<'_>, args: &mut [Arg<'_>]) -> Result<()> {
        let kernel = self.loaded(grid.stream)?;
        // SAFETY: the kernel is this device's; the rest is the caller's promise.
        unsafe { grid.launch(kernel, None, args) }
    }
}

impl Grid<'_> {
    /// Launches, or records, a kernel of this device. `module` is its own, unless that is embedded.
    ///
    /// # Safety
    /// As for [`EmbeddedKernel::launch`].
    #[inline]
    unsafe fn launch(
        &self,
        kernel: &Arc<LoadedKernel>,
        module: Option<&Arc<LoadedModule>>,
        args: &[Arg<'_>],
    ) -> Result<()> {
        match self.stream.target() {
            // SAFETY: the caller's promise.
            Ok(lane) => unsafe { launch(kernel, lane, &self.shape, args) },
            // SAFETY: as above, which covers each replay.
            Err(recorder) => unsafe { recorder.launch(kernel, module, &self.shape, args) }
                .map_err(|cause| in_kernel(&kernel.info.name, cause)),
        }
    }
}
