//! Code objects under ROCr.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use amdgpu_object::signature::Signature;
use amdgpu_object::{CodeObject, KernelMetadata};

use super::device::HsaDevice;
use super::ffi::{self, Handle};
use crate::backend::library::{AlignedElf, c_name};
use crate::backend::raw::{RawKernel, RawModule};
use crate::error::Result;

/// The address of a loaded kernel descriptor.
pub(super) struct HsaKernel(pub u64);

pub(super) struct HsaModule {
    device: Arc<HsaDevice>,
    reader: Handle,
    executable: Handle,
    image: AlignedElf,
}

impl HsaModule {
    pub fn new(device: &Arc<HsaDevice>, elf: &[u8]) -> Result<Self> {
        let hsa = device.hsa;
        let mut loaded = Self {
            device: device.clone(),
            reader: Handle::default(),
            executable: Handle::default(),
            image: AlignedElf::new(elf),
        };
        let Self {
            reader,
            executable,
            image,
            ..
        } = &mut loaded;
        let rounding = ffi::HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT;
        // SAFETY: the image outlives the reader, and the reader the executable.
        unsafe {
            call!(
                hsa,
                hsa_code_object_reader_create_from_memory(image.as_ptr(), elf.len(), reader)
            )?;
            call!(
                hsa,
                hsa_executable_create_alt(ffi::HSA_PROFILE_FULL, rounding, null(), executable)
            )?;
            call!(
                hsa,
                hsa_executable_load_agent_code_object(
                    *executable,
                    device.agents.gpu,
                    *reader,
                    null(),
                    null_mut()
                )
            )?;
            call!(hsa, hsa_executable_freeze(*executable, null()))?;
        }
        Ok(loaded)
    }

    fn address(&self, name: &str, attribute: u32) -> Result<u64> {
        let hsa = self.device.hsa;
        let name = c_name(name)?;
        let mut symbol = Handle::default();
        let agent = &self.device.agents.gpu;
        // SAFETY: the executable is frozen, and both attributes are a `uint64_t`.
        unsafe {
            call!(
                hsa,
                hsa_executable_get_symbol_by_name(
                    self.executable,
                    name.as_ptr(),
                    agent,
                    &mut symbol
                )
            )?;
            info!(
                hsa,
                hsa_executable_symbol_get_info(symbol, attribute) as u64
            )
        }
    }
}

impl RawModule for HsaModule {
    fn kernel(
        &self,
        _object: &CodeObject<'_>,
        kernel: &KernelMetadata,
        _signature: &Signature,
    ) -> Result<RawKernel> {
        let address = self.address(
            &kernel.symbol,
            ffi::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
        )?;
        Ok(RawKernel::new(HsaKernel(address)))
    }

    fn variable(&self, name: &str) -> Result<u64> {
        self.address(name, ffi::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)
    }
}

impl Drop for HsaModule {
    fn drop(&mut self) {
        // SAFETY: none of its code is in flight, and a handle is 0 if loading failed before it.
        unsafe {
            if self.executable.0 != 0 {
                let _ = call!(self.device.hsa, hsa_executable_destroy(self.executable));
            }
            if self.reader.0 != 0 {
                let _ = call!(self.device.hsa, hsa_code_object_reader_destroy(self.reader));
            }
        }
    }
}
