//! Target features that are turned off, because the back end uses their instructions wrongly.
//!
//! A module that asks for such an instruction itself keeps the feature. The values that the back
//! end would combine are hidden there instead.

use super::BackEnd;
use super::integer::{Emitter, Type, literals};
use crate::ir::body::Instruction;
use crate::ir::edits::Edits;
use crate::ir::has;
use crate::ir::module::Module;

/// Gives `v_dot4_u32_u8`, and lets `performAddCombine` make any `v_dot4` of a sum of products. It
/// takes any operation for an addition, and any factor whose second byte it cannot follow for a byte.
const BYTE_DOTS: &str = "dot7-insts";
/// Gives `v_dot2_f32_f16`, which replaces two multiply-adds although it flushes denormals.
const HALF_DOTS: &str = "dot10-insts";
/// Gives `v_bitop3`, whose truth table is wrong where two operands share a value.
const TRUTH_TABLES: &str = "bitop3-insts";
/// Packs two 16-bit values in a register. LLVM 21 uses one half while a load into the other is in
/// flight, which gfx11 gets wrong. 22 and 23 can drop a half, or join two wrongly.
const HALF_REGISTERS: &str = "real-true16";

/// How one module avoids the faulty features.
#[derive(Default)]
pub(super) struct Plan {
    pub turned_off: Vec<&'static str>,
    pub hides_factors: bool,
    pub hides_half_factors: bool,
    pub hides_logic: bool,
}

impl Plan {
    pub fn new(text: &str, back_end: BackEnd) -> Self {
        let BackEnd {
            version, processor, ..
        } = back_end;
        let mut plan = Self::default();
        // Assembly in another file may have any instruction.
        let has_assembly = has(text, " asm ");
        let mentions = |intrinsic: &str, instruction: &str| {
            let spellings = [instruction, &instruction.to_uppercase(), ".include"];
            has(text, intrinsic) || has_assembly && spellings.iter().any(|name| has(text, name))
        };
        let lacks_dots = matches!(
            processor.version(),
            [8, ..] | [9, 0, 0..=4 | 9 | 12] | [10, 1, 0 | 3]
        );
        if back_end.optimises && !lacks_dots {
            let has_byte_dots = mentions("@llvm.amdgcn.udot", "v_dot");
            let has_half_dots = mentions("@llvm.amdgcn.fdot2", "v_dot");
            // Before 17, one feature gives both.
            let shares_feature = version < 17;
            plan.hides_factors = has_byte_dots && !shares_feature;
            // LLVM 19 too makes a dot of halves wherever it has that of bytes.
            plan.hides_half_factors = has_half_dots || has_byte_dots;
            if !(has_byte_dots || has_half_dots && shares_feature) {
                plan.turned_off.push(BYTE_DOTS);
            }
            if !has_half_dots && !shares_feature {
                plan.turned_off.push(HALF_DOTS);
            }
        }
        if version >= 20 && matches!(processor.version(), [9, 5, _] | [12, 5, _]) {
            plan.hides_logic = mentions("@llvm.amdgcn.bitop3", "v_bitop3");
            if !plan.hides_logic {
                plan.turned_off.push(TRUTH_TABLES);
            }
        }
        if matches!(
            (version, processor.version()),
            (21..=23, [11, ..]) | (23, [12, 0, _])
        ) {
            plan.turned_off.push(HALF_REGISTERS);
        }
        plan
    }

    /// Turns the features off in each function, whose own list replaces the command line's.
    pub fn correct_attributes<'a>(&self, module: &Module<'a>, edits: &mut Edits<'a>) {
        for group in module.attributes.values() {
            let Some((_, rest)) = group.split_once("\"target-features\"=\"") else {
                continue;
            };
            let list = rest.split('"').next().unwrap_or_default();
            let mut added = String::new();
            for feature in &self.turned_off {
                // The last mention counts.
                let last = list.rsplit(',').find(|each| each.get(1..) == Some(feature));
                if !last.is_some_and(|last| last.starts_with('-')) {
                    added += &format!(",-{feature}");
                }
            }
            if !added.is_empty() {
                edits.replace(list, format!("{list}{added}").trim_matches(',').to_owned());
            }
        }
    }

    pub fn correct<'a>(&self, instruction: &Instruction<'a>, emitter: &mut Emitter<'a, '_>) {
        if self.hides_factors {
            hide_factors(instruction, emitter);
        }
        if self.hides_logic && matches!(instruction.opcode, "and" | "or" | "xor") {
            hide_logic(instruction, emitter);
        }
    }
}

/// Both factors are hidden, since a 64-bit product is a sum of products of their halves.
fn hide_factors<'a>(instruction: &Instruction<'a>, emitter: &mut Emitter<'a, '_>) -> Option<()> {
    let (ty, factors) = if instruction.opcode == "mul" {
        let (ty, first) = Type::split(instruction.operand(0))?;
        (ty, vec![first, instruction.operand(1)])
    } else if instruction.is_call() {
        let call = instruction.call()?;
        let name = call.callee.strip_prefix("llvm.")?;
        let mut words = name.split('.');
        words.find(|word| matches!(*word, "mul" | "smul" | "umul"))?;
        let factors: Vec<_> = call
            .args
            .iter()
            .take(2)
            .copied()
            .filter_map(Type::split)
            .collect();
        let values = factors.iter().map(|(_, value)| *value);
        (factors.first()?.0, values.collect())
    } else {
        return None;
    };
    let is_constant = |factor: &&str| literals(factor).iter().all(Option::is_some);
    if ty.bits > 32 || !factors.iter().any(is_constant) {
        for factor in factors.into_iter().filter(|factor| !is_constant(factor)) {
            emitter.hide("xor", ty, factor);
        }
    }
    Some(())
}

/// A truth table is made of logic that feeds logic, so a subtraction comes between.
fn hide_logic<'a>(instruction: &Instruction<'a>, emitter: &mut Emitter<'a, '_>) -> Option<()> {
    let (ty, first) = Type::split(instruction.operand(0))?;
    for operand in [first, instruction.operand(1)] {
        if ty.bits > 1 && operand.starts_with('%') {
            emitter.hide("sub", ty, operand);
        }
    }
    Some(())
}
