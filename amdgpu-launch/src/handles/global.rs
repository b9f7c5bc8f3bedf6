//! A module's variables.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::module::Module;
use crate::backend::location::{Location, Place};
use crate::data::device_data::{DeviceData, ReadBack};
use crate::data::host_values::HostValues;
use crate::data::pointer::DevicePtr;
use crate::error::{Result, bail};
use crate::memory::allocation::{Allocation, Span};
use crate::memory::allocator::size_of_slice;
use crate::memory::transfer::Transfers;
use crate::module::loaded::Variable;

impl Module {
    /// The `global`, `constant` or `__device__` variable with this symbol or C++ name, as one or more `T`.
    /// Only the size can be checked.
    pub fn global<T: DeviceData>(&self, name: &str) -> Result<Global<T>> {
        let Variable {
            address,
            size,
            is_constant,
        } = self.loaded.variable(name)?;
        let element = size_of_slice::<T>(1)?;
        if size % element as u64 != 0 {
            let ty = std::any::type_name::<T>();
            bail!(
                InvalidArgument,
                "variable `{name}` has {size} bytes, which is not a multiple of the {element} of \
                 `{ty}`"
            );
        }
        let start = Location {
            address,
            place: Place::Device,
        };
        Ok(Global {
            memory: Arc::new(Allocation::borrowed(
                &self.device.home().timeline,
                start,
                size as usize,
            )),
            name: name.to_owned(),
            is_constant,
            module: self.clone(),
            element: PhantomData,
        })
    }
}

/// A variable of a [`Module`].
///
/// Any kernel of the module may use it, so each access waits for all work so far on the device,
/// and is complete when it returns.
pub struct Global<T> {
    memory: Arc<Allocation>,
    name: String,
    is_constant: bool,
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

    fn span(&self) -> Span<'_> {
        self.memory.span(0..self.memory.size)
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

    /// Overwrites all of its elements. A constant is refused, because the compiler may have copied
    /// its value into the kernels. So is a variable of an embedded bundle that has destructors.
    pub fn write(&self, values: &[T]) -> Result<()> {
        if self.is_constant {
            bail!(
                InvalidArgument,
                "variable `{}` is a constant, so kernels would not see a new value; declare it \
                 `global` in OpenCL, or `__constant__` or `__device__` in HIP, without `const`",
                self.name
            );
        }
        if self.module.loaded.trusts_its_variables() {
            bail!(
                Unsupported,
                "{} has destructors, which could take a new value of `{}` for an address; set it \
                 in a kernel, or load the bundle with the unsafe `Device::load_and_init`",
                self.module.loaded.label,
                self.name
            );
        }
        self.expect_len(values.len())?;
        let device = &self.module.device;
        device.synchronize()?;
        let home = device.home();
        home.write(self.span(), &HostValues::new(values).bytes()?)?;
        home.timeline.synchronize()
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
        self.module.device.home().read_to_vec(self.span())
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
        let context = self.module.device.context();
        context.has_raw_pointers.store(true, Ordering::Relaxed);
        DevicePtr::from_address(self.memory.start.address)
    }
}

impl<T> fmt::Debug for Global<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Global({} of {:?})", self.name, self.module)
    }
}
