//! A bundle that is part of the program.

use std::fmt;

use amdgpu_object::{Bundle, TargetId};

use super::choose::choose;
use crate::error::{Result, error};

/// A bundle that `build.rs` compiled, as [`bundle!`](crate::bundle) gives it.
#[derive(Clone, Copy)]
pub struct EmbeddedBundle {
    pub(crate) name: &'static str,
    /// The package that built it. Another's bundle of the same bytes has its own variables.
    pub(crate) package: &'static str,
    pub(crate) hash: u128,
    /// The outer reference is to a pointer that the linker chooses, which no constant can read.
    bytes: &'static &'static &'static [u8],
}

impl EmbeddedBundle {
    /// For `kernel!` and `bundle!`.
    ///
    /// # Safety
    /// The program's own build made the bytes, and no others have this hash. Safe code can run
    /// their init kernels, and launches trust their signatures.
    #[doc(hidden)]
    pub const unsafe fn from_build(
        name: &'static str,
        package: &'static str,
        hash: u128,
        bytes: &'static &'static &'static [u8],
    ) -> Self {
        Self {
            name,
            package,
            hash,
            bytes,
        }
    }

    /// The name that it was compiled under.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The clang offload bundle.
    pub fn bytes(&self) -> &'static [u8] {
        self.bytes
    }

    /// The targets that it has code for.
    pub fn targets(&self) -> Result<Vec<TargetId>> {
        Ok(Bundle::parse(self.bytes)?.targets().collect())
    }

    /// The code object for a device, exactly as it was compiled. This bare ELF file is what AMD's
    /// OpenCL runtime takes in `clCreateProgramWithBinary`, and `device` is its `CL_DEVICE_NAME`,
    /// such as `gfx90a:sramecc+:xnack-`.
    pub fn code_object(&self, device: &str) -> Result<Vec<u8>> {
        let device =
            TargetId::parse_reported(device).map_err(|cause| error!(InvalidArgument, "{cause}"))?;
        Ok(choose(&Bundle::parse(self.bytes)?, &self.label(), device)?
            .1
            .to_vec())
    }

    pub(crate) fn label(&self) -> String {
        format!("bundle `{}`", self.name)
    }
}

impl fmt::Debug for EmbeddedBundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "EmbeddedBundle({}, {} bytes)",
            self.name,
            self.bytes.len()
        )
    }
}
