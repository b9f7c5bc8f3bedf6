//! A loaded bundle. `kernel.rs` and `global.rs` look things up in it.

use std::fmt;
use std::sync::Arc;

use amdgpu_object::TargetId;

use super::device::Device;
use crate::module::loaded::LoadedModule;

/// A bundle's code for one device. [`Device::load`] and [`Device::module`] make one.
///
/// It is unloaded when the last of its clones, kernels and variables is dropped, which waits for
/// the device.
#[derive(Clone)]
pub struct Module {
    pub(super) loaded: Arc<LoadedModule>,
    /// Dropped last: unloading needs the device.
    pub(super) device: Device,
}

impl Module {
    /// The target of the object that was chosen.
    pub fn target(&self) -> TargetId {
        self.loaded.target
    }

    /// The names of its kernels.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.loaded.kernels().map(|(name, _)| name)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Module({} for {} on {})",
            self.loaded.label,
            self.target(),
            self.device
        )
    }
}
