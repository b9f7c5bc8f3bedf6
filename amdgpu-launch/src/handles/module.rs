//! Loaded bundles, with their kernels and variables by name.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use amdgpu_object::TargetId;
use amdgpu_object::signature::Signature;

use crate::backend::{Location, Place};
use crate::data::host_values::Host;
use crate::error::bail;
use crate::launch::check;
use crate::launch::kernel::Plan;
use crate::launch::run::{in_kernel, launch};
use crate::memory::allocation::Allocation;
use crate::memory::retired::size_of_slice;
use crate::memory::transfer;
use crate::module::loaded::Program;
use crate::{Arg, Device, DeviceData, DevicePtr, Grid, KernelInfo, ReadBack, Result};

/// A bundle's code for one device. [`Device::load`] and [`Device::module`] make one.
///
/// It is unloaded when the last of its clones, kernels and variables is dropped, which waits for
/// the device.
#[derive(Clone)]
pub struct Module {
    pub(crate) program: Arc<Program>,
    /// Dropped last: unloading needs the device.
    pub(crate) device: Device,
}

impl Module {
    /// The target of the object that was chosen.
    pub fn target(&self) -> TargetId {
        self.program.target
    }

    /// The names of its kernels.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.program.kernels().map(|(name, _)| name)
    }

    /// The kernel with this symbol, or with this C++ name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(Kernel {
            plan: Arc::new(self.program.plan(name)?),
            module: self.clone(),
        })
    }

    /// The `global`, `constant` or `__device__` variable with this symbol, as one or more `T`.
    /// Only the size can be checked.
    pub fn global<T: DeviceData>(&self, name: &str) -> Result<Global<T>> {
        let (address, size) = self.program.variable(name)?;
        let element = size_of_slice::<T>(1)?;
        if size % element as u64 != 0 {
            let ty = std::any::type_name::<T>();
            bail!(
                InvalidArgument,
                "variable `{name}` has {size} bytes, which is not a multiple of the {element} of `{ty}`"
            );
        }
        let start = Location {
            address,
            place: Place::Device,
        };
        Ok(Global {
            memory: Allocation::borrowed(self.device.context(), start, size as usize),
            name: name.to_owned(),
            module: self.clone(),
            element: PhantomData,
        })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Module({} for {} on {})",
            self.program.label,
            self.target(),
            self.device
        )
    }
}

/// A kernel of a [`Module`], to launch with arguments that are checked at run time.
#[derive(Clone)]
pub struct Kernel {
    plan: Arc<Plan>,
    module: Module,
}

impl Kernel {
    /// Its wave size, limits and resources.
    pub fn info(&self) -> &KernelInfo {
        &self.plan.info
    }

    /// Its parameters.
    pub fn signature(&self) -> &Signature {
        &self.plan.signature
    }

    /// Checks `args` against the signature, and launches.
    ///
    /// # Safety
    /// On this grid the kernel must stay inside its arguments, write only through those that are
    /// borrowed mutably, and not race with itself or with other users of its module's variables.
    pub unsafe fn launch(&self, grid: Grid<'_>, args: &mut [Arg<'_>]) -> Result<()> {
        let (name, device) = (&self.plan.info.name, &self.module.device);
        if !Arc::ptr_eq(&grid.stream.shared, &device.shared) {
            let other = grid.stream.device();
            bail!(
                InvalidArgument,
                "kernel `{name}` was loaded on {device}, and the grid is on another device, {other}; load it there too"
            );
        }
        check::arguments(&self.plan, args).map_err(|cause| in_kernel(name, cause))?;
        // SAFETY: the device and the arguments were checked; the rest is the caller's promise.
        unsafe { launch(&self.plan, &grid, args) }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.plan.signature)
    }
}

/// A variable of a [`Module`].
///
/// Any kernel of the module may use it, so each access waits for all work so far on the device,
/// and is complete when it returns.
pub struct Global<T> {
    memory: Allocation,
    name: String,
    module: Module,
    element: PhantomData<T>,
}

impl<T: DeviceData> Global<T> {
    /// How many `T` it holds.
    pub fn len(&self) -> usize {
        self.memory.size / size_of::<T>()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.memory.size == 0
    }

    fn expect_len(&self, len: usize) -> Result<()> {
        if len != self.len() {
            bail!(
                InvalidArgument,
                "variable `{}` has {} elements, not {len}",
                self.name,
                self.len()
            );
        }
        Ok(())
    }

    /// Overwrites all of its elements.
    pub fn write(&self, values: &[T]) -> Result<()> {
        self.expect_len(values.len())?;
        let device = &self.module.device;
        device.synchronize()?;
        transfer::write(
            &device.timeline,
            self.memory.span(),
            &Host::new(values).bytes()?,
        )?;
        device.timeline.synchronize()
    }

    /// Overwrites a variable that is one `T`.
    pub fn set(&self, value: T) -> Result<()> {
        self.write(&[value])
    }

    /// Reads all of its elements.
    pub fn to_vec(&self) -> Result<Vec<T>>
    where
        T: ReadBack,
    {
        self.module.device.synchronize()?;
        transfer::read_to_vec(&self.module.device.timeline, self.memory.span())
    }

    /// Reads a variable that is one `T`.
    pub fn get(&self) -> Result<T>
    where
        T: ReadBack,
    {
        self.expect_len(1)?;
        Ok(self.to_vec()?[0])
    }

    /// Its address, which is valid while the module is loaded.
    pub fn as_ptr(&self) -> DevicePtr<T> {
        DevicePtr::from_address(self.memory.start.address)
    }
}

impl<T> fmt::Debug for Global<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Global({} of {:?})", self.name, self.module)
    }
}
