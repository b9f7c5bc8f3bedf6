//! Code objects under HIP, with metadata rewritten so that HIP leaves some arguments to us.

use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};

use amdgpu_object::signature::Signature;
use amdgpu_object::{ArgMetadata, CodeObject, Hidden, Hostcall, KernelMetadata};

use super::device::HipDevice;
use super::ffi::{self, Handle};
use super::runtime::NULL;
use crate::backend::dispatch::Dispatch;
use crate::backend::library::{AlignedElf, c_name};
use crate::backend::raw::{RawKernel, RawModule};
use crate::error::Result;

/// Whether HIP is to copy this argument as we packed it. It keeps only those that point to things
/// of its own.
///
/// Left to itself, it gives each `local` pointer 4 bytes, reads a `printf` buffer in another format,
/// takes the dynamic LDS size for an explicit argument before 6.1, knows only grids of three
/// dimensions at offset 0, leaves junk in padding, looks each pointer up to keep it alive, and in
/// 5.2 crashes on `hidden_completion_action`.
fn is_ours(object: &CodeObject<'_>, kernel: &KernelMetadata, arg: &ArgMetadata) -> bool {
    match arg.hidden() {
        Some(Hidden::QueuePtr | Hidden::SharedBase | Hidden::PrivateBase) => false,
        // Without PCIe atomics, HIP refuses a kernel that lists these.
        Some(Hidden::HostService) => object.hostcall(kernel) == Hostcall::No,
        _ => true,
    }
}

pub(super) struct HipModule {
    device: HipDevice,
    handle: Handle,
    /// HIP keeps pointers into it.
    _image: AlignedElf,
}

pub(super) struct HipKernel {
    pub handle: Handle,
    /// HIP refuses argument bytes for a kernel that has none to copy.
    takes_arguments: bool,
    /// Whether HIP supplies an argument that belongs to one queue.
    pub depends_on_queue: bool,
    /// The LDS that HIP adds by itself.
    pub fixed_lds: u32,
    /// Whether HIP sizes this kernel's scratch by the device's stack limit.
    pub dynamic_stack: bool,
}

impl HipKernel {
    #[inline]
    pub fn argument_bytes(&self, dispatch: &Dispatch) -> usize {
        if self.takes_arguments {
            dispatch.kernarg.len()
        } else {
            0
        }
    }
}

/// A launch's arguments as HIP takes them in `extra`. The result points to both.
#[inline]
pub(super) fn extra(dispatch: &Dispatch, size: &mut usize) -> [*mut c_void; 5] {
    [
        without_provenance_mut(ffi::HIP_LAUNCH_PARAM_BUFFER_POINTER),
        dispatch.kernarg.as_ptr().cast_mut().cast(),
        without_provenance_mut(ffi::HIP_LAUNCH_PARAM_BUFFER_SIZE),
        std::ptr::from_mut(size).cast(),
        without_provenance_mut(ffi::HIP_LAUNCH_PARAM_END),
    ]
}

impl HipModule {
    pub fn load(device: &HipDevice, object: &CodeObject<'_>) -> Result<Self> {
        let image =
            AlignedElf::new(&object.for_own_launcher(|kernel, arg| is_ours(object, kernel, arg))?);
        let _current = device.enter()?;
        let mut handle = NULL;
        // SAFETY: the image is a whole ELF file, kept until the module is unloaded.
        unsafe { call!(device.hip, hipModuleLoadData(&mut handle, image.as_ptr()))? };
        Ok(Self {
            device: *device,
            handle,
            _image: image,
        })
    }
}

impl RawModule for HipModule {
    fn kernel(
        &self,
        object: &CodeObject<'_>,
        kernel: &KernelMetadata,
        _signature: &Signature,
    ) -> Result<RawKernel> {
        let name = c_name(&kernel.name)?;
        let mut handle = NULL;
        let _current = self.device.enter()?;
        // SAFETY: the module is loaded, on the current device.
        unsafe {
            call!(
                self.device.hip,
                hipModuleGetFunction(&mut handle, self.handle, name.as_ptr())
            )?
        };
        Ok(RawKernel::new(HipKernel {
            handle,
            takes_arguments: kernel.args.iter().any(|arg| is_ours(object, kernel, arg)),
            depends_on_queue: kernel.args.iter().any(|arg| !is_ours(object, kernel, arg)),
            fixed_lds: kernel.group_segment_fixed_size,
            dynamic_stack: kernel.needs_stack(object.version()),
        }))
    }

    fn variable(&self, name: &str) -> Result<u64> {
        let name = c_name(name)?;
        let mut address = null_mut();
        let mut size = 0;
        let _current = self.device.enter()?;
        // SAFETY: the module is loaded, on the current device.
        unsafe {
            call!(
                self.device.hip,
                hipModuleGetGlobal(&mut address, &mut size, self.handle, name.as_ptr())
            )?;
        }
        Ok(address.expose_provenance() as u64)
    }
}

impl Drop for HipModule {
    fn drop(&mut self) {
        let _current = self.device.enter();
        // SAFETY: none of its code is in flight.
        let _ = unsafe { call!(self.device.hip, hipModuleUnload(self.handle)) };
    }
}
