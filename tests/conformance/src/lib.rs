//! Checks the simulator against sources of truth that are not ours: piglit's expected values,
//! PoCL's results and LLVM's disassembler. `docs/conformance.md` is the manual.

pub mod compare;
pub mod decoder;
pub mod generate;
mod guess;
pub mod launch;
mod oclgrind;
pub mod opencl;
pub mod piglit;
pub mod pocl;
pub mod program;
pub mod report;
pub mod values;
