//! What the decoder makes of an instruction, for comparing it with a disassembler.

use crate::alu::FloatMode;
use crate::check::waits::Effect;
use crate::isa::Fields;
use crate::isa::operand::register_name;
use crate::lower::{Context, Lowering};
use crate::routine::undecodable;
use crate::{Error, Gpu, Result};

/// A decoded instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decoded {
    /// Its size in bytes.
    pub size: usize,
    /// LLVM's name for it, without a suffix for the encoding (`_e32`, `_e64`, `_sdwa`, `_dpp`).
    /// A dual instruction has two names, with ` :: ` between.
    pub mnemonic: String,
    /// Whether the simulator can run it.
    pub implemented: bool,
    /// The registers that it reads or writes, one by one and in order: `s4`, `vcc_lo`, `v0`, `a3`.
    /// Empty unless it is implemented.
    pub registers: Vec<String>,
}

impl Gpu {
    /// Decodes the instruction that `code` starts with, for a kernel with `wave_size` lanes.
    pub fn decode(&self, code: &[u8], wave_size: u32) -> Result<Decoded> {
        let isa = self.isa;
        let instruction = isa
            .decode(code)
            .ok_or_else(|| Error::invalid(format!("the code {}", undecodable(&isa, code).text)))?;
        let halves = if wave_size == 32 { 1 } else { 2 };
        let context = Context {
            isa,
            entry: 0,
            halves,
            vgprs: 256,
            mode: FloatMode(0),
            ieee: true,
            dx10_clamp: true,
            fp16_overflow: false,
        };
        let mut lowering = Lowering::new(&context);
        let implemented = lowering.instruction(&instruction, 0).is_ok();
        let ranges = lowering.effects.iter().filter_map(Effect::registers);
        let codes: std::collections::BTreeSet<_> = ranges
            .flat_map(|(first, count)| first..first + count)
            .collect();
        let mnemonic = match instruction.fields {
            Fields::Dual(.., second) => {
                format!("{} :: {}", instruction.opcode.mnemonic, second.mnemonic)
            }
            Fields::Scaled(..) => instruction.opcode.mnemonic.replace("mfma", "mfma_scale"),
            _ => instruction.opcode.mnemonic.into(),
        };
        Ok(Decoded {
            size: instruction.size.into(),
            mnemonic,
            implemented,
            registers: codes.into_iter().map(register_name).collect(),
        })
    }
}
