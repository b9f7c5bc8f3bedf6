//! Code objects under ROCr.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use amdgpu_object::{CodeObject, KernelMetadata};

use super::Gpu;
use super::ffi::{self, Handle};
use crate::Result;
use crate::backend::library::{AlignedElf, c_name};
use crate::backend::{Entry, Executable};

/// The address of a loaded kernel descriptor.
pub(super) struct KernelObject(pub u64);

pub(super) struct Loaded {
    gpu: Arc<Gpu>,
    reader: Handle,
    executable: Handle,
    image: AlignedElf,
}

impl Loaded {
    pub fn new(gpu: &Arc<Gpu>, elf: &[u8]) -> Result<Self> {
        let (hsa, none) = (gpu.hsa, Handle::default());
        let mut loaded = Self {
            gpu: gpu.clone(),
            reader: none,
            executable: none,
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
                    gpu.agents.gpu,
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
        let (hsa, name, mut symbol) = (self.gpu.hsa, c_name(name)?, Handle::default());
        let agent = &self.gpu.agents.gpu;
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

impl Executable for Loaded {
    fn kernel(&self, _object: &CodeObject<'_>, kernel: &KernelMetadata) -> Result<Entry> {
        let address = self.address(
            &kernel.symbol,
            ffi::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
        )?;
        Ok(Box::new(KernelObject(address)))
    }

    fn variable(&self, name: &str) -> Result<u64> {
        self.address(name, ffi::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: none of its code is in flight, and a handle is 0 if loading failed before it.
        unsafe {
            if self.executable.0 != 0 {
                let _ = call!(self.gpu.hsa, hsa_executable_destroy(self.executable));
            }
            if self.reader.0 != 0 {
                let _ = call!(self.gpu.hsa, hsa_code_object_reader_destroy(self.reader));
            }
        }
    }
}
