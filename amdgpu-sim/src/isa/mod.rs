//! The instruction sets: which bits mean which instruction on which processor.

mod coherence;
mod decode;
mod decode_vector;
mod matrix;
mod table;

use amdgpu_object::{Feature, Processor, TargetId};

pub(crate) use decode::{Buffer, Fields, Flat, Instruction, Lds, Scalar, ScalarMemory, Segment};
pub(crate) use decode_vector::{Dpp, Encoding, Extension, Vector};
pub(crate) use matrix::{Layout, Matrix, Shape};
pub(crate) use table::{Flag, Opcode};

use crate::alu::Approximations;
use crate::{Error, ErrorKind, Result};

/// Operand codes, numbered as on gfx10. The decoder maps other generations to them.
pub(crate) mod operand {
    pub(crate) const VCC: u16 = 106;
    pub(crate) const TTMP: u16 = 108;
    pub(crate) const M0: u16 = 124;
    pub(crate) const NULL: u16 = 125;
    pub(crate) const EXEC: u16 = 126;
    pub(crate) const SHARED_BASE: u16 = 235;
    pub(crate) const SHARED_LIMIT: u16 = 236;
    pub(crate) const PRIVATE_BASE: u16 = 237;
    pub(crate) const PRIVATE_LIMIT: u16 = 238;
    pub(crate) const VCCZ: u16 = 251;
    pub(crate) const EXECZ: u16 = 252;
    pub(crate) const SCC: u16 = 253;
    pub(crate) const LITERAL: u16 = 255;
    pub(crate) const VGPR: u16 = 256;
    pub(crate) const AGPR: u16 = 512;

    pub(crate) fn register_name(code: u16) -> String {
        match code {
            ..VCC => format!("s{code}"),
            VCC..TTMP => ["vcc_lo", "vcc_hi"][usize::from(code - VCC)].into(),
            TTMP..M0 => format!("ttmp{}", code - TTMP),
            M0..EXEC => "m0".into(),
            EXEC => "exec_lo".into(),
            VGPR..AGPR => format!("v{}", code - VGPR),
            AGPR.. => format!("a{}", code - AGPR),
            _ => "exec_hi".into(),
        }
    }
}

/// One processor's instruction set, and what else decides its results.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Isa {
    pub(crate) processor: Processor,
    /// 8 to 12.
    pub(crate) generation: u8,
    /// Whether registers are protected by ECC, so that a load always writes all of one.
    pub(crate) sramecc: bool,
    pub(crate) approximations: Approximations,
    opcodes: &'static table::Opcodes,
}

impl Isa {
    pub(crate) fn new(target: &TargetId, approximations: Approximations) -> Result<Self> {
        let processor = target.processor();
        let column = match processor.version() {
            [8, ..] => 0x803,
            [9, 0, 4 | 6] => 0x906,
            [9, 0, 8] => 0x908,
            [9, 0, 10] => 0x90a,
            [9, 0, _] => 0x900,
            [9, 4, _] => 0x942,
            [9, 5, _] => 0x950,
            [10, 1, _] => 0x1012,
            [10, 3, _] => 0x1030,
            [11, 0, _] => 0x1100,
            [11, 5, _] => 0x1150,
            [12, 0, _] => 0x1200,
            _ => {
                let name = processor.name();
                let message = format!("the simulator plays gfx8 to gfx12.0, not {name}");
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        };
        Ok(Self {
            processor,
            generation: processor.version()[0],
            sramecc: processor.supports(Feature::Sramecc)
                && target.feature(Feature::Sramecc) != Some(false),
            approximations,
            opcodes: table::Opcodes::of_column(column),
        })
    }

    /// Whether dot and matrix products of 16-bit floats flush all subnormals, whatever the mode.
    pub(crate) fn flushes_16_bit_products(&self) -> bool {
        self.processor.version() == [9, 0, 10]
    }

    /// Whether the three work-item IDs share `v0`.
    pub(crate) fn packs_work_item_ids(&self) -> bool {
        self.processor.has_unified_vgprs() || self.generation >= 11
    }
}
