//! Vector ALU instructions and their modifiers.

use super::Lowering;
use super::scalar::arrange;
use crate::alu::{Operation, Type};
use crate::isa::operand::{AGPR, EXEC, LITERAL, VCC, VGPR};
use crate::isa::{Encoding, Extension, Flag, Opcode, Vector};
use crate::op::{Op, RareOp, Register, Slot, Value, VectorOp, register, slot};

/// A source with its modifiers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Source {
    pub(super) code: u16,
    /// Its place in the encoding: 0 to 2, or [`DESTINATION`].
    pub(super) place: usize,
    pub(super) abs: bool,
    pub(super) neg: bool,
    pub(super) high: bool,
}

pub(super) const DESTINATION: usize = 3;

impl Source {
    pub(super) fn at(fields: &Vector, place: usize) -> Self {
        let has = |modifier: u8| modifier >> place & 1 != 0;
        let code = fields
            .sources
            .get(place)
            .copied()
            .unwrap_or(fields.destination);
        Self {
            code,
            place,
            abs: has(fields.abs),
            neg: has(fields.neg),
            high: has(fields.op_sel),
        }
    }

    /// In the order that the operation takes them.
    pub(super) fn all(opcode: &Opcode, fields: &Vector) -> [Self; 3] {
        let mut sources = [0, 1, 2].map(|place| Self::at(fields, place));
        let literal = Self {
            code: LITERAL,
            place: 2,
            ..Self::default()
        };
        arrange(opcode, &mut sources, Self::at(fields, DESTINATION), literal);
        sources
    }

    pub(super) fn without_signs(self) -> Self {
        Self {
            abs: false,
            neg: false,
            ..self
        }
    }
}

/// The bits of a register that a result goes to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub(super) register: Register,
    pub(super) low: u32,
    pub(super) width: u32,
    pub(super) rest: Rest,
    pub(super) lanes: Slot,
}

/// What happens to the other bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rest {
    Cleared,
    SignExtended,
    Kept,
}

impl Place {
    pub(super) fn whole(register: Register) -> Self {
        Self {
            register,
            low: 0,
            width: 32,
            rest: Rest::Kept,
            lanes: slot::EXEC,
        }
    }

    pub(super) fn half(register: Register, high: bool) -> Self {
        Self {
            low: 16 * u32::from(high),
            width: 16,
            ..Self::whole(register)
        }
    }

    fn field(&self) -> u32 {
        (u32::MAX >> (32 - self.width)) << self.low
    }
}

/// The first bit and the width of an SDWA selection.
fn selection(select: u8) -> Option<(u32, u32)> {
    match u32::from(select) {
        byte @ ..4 => Some((8 * byte, 8)),
        word @ 4..6 => Some((16 * (word - 4), 16)),
        6 => Some((0, 32)),
        _ => None,
    }
}

impl Lowering<'_> {
    pub(super) fn vector(&mut self, opcode: &Opcode, fields: &Vector) -> Option<()> {
        match (opcode.operation, opcode.name) {
            (_, "nop") => Some(()),
            (None, "accvgpr_read" | "accvgpr_write" | "accvgpr_mov") => {
                self.move_accumulator(opcode, fields)
            }
            (None, "mfma" | "smfmac") => self.mfma(opcode, fields, None),
            (None, "wmma" | "swmmac") => self.wmma(opcode, fields),
            (None, "convert") => self.convert(opcode, fields),
            (None, "pk_mov") => self.move_packed(fields),
            (None, _) if opcode.has(Flag::TruthTable) => self.truth_table(opcode, fields),
            (None, _) => self.cross_lane(opcode, fields),
            (Some(operation), _) => {
                let operation = self.variant(opcode, operation, fields)?;
                if opcode.has(Flag::Packed) {
                    self.packed(opcode, operation, fields)
                } else if opcode.has(Flag::Mixed) {
                    self.mixed(opcode, operation, fields)
                } else if opcode.has(Flag::Exchanges) {
                    self.exchange(operation.result, fields)
                } else {
                    self.plain(opcode, operation, fields)
                }
            }
        }
    }

    /// Both sides read their sources before either writes.
    pub(super) fn dual(&mut self, opcodes: [&Opcode; 2], [x, y]: [&Vector; 2]) -> Option<()> {
        self.vector(opcodes[0], x)?;
        if !y.sources.contains(&x.destination) {
            return self.vector(opcodes[1], y);
        }
        let Some(Op::Vector(mut first)) = self.ops.pop() else {
            return None;
        };
        let to = std::mem::replace(&mut first.to, self.temporary());
        self.ops.push(Op::Vector(first));
        self.vector(opcodes[1], y)?;
        self.copy(first.to, to, !0, slot::EXEC)
    }

    fn variant(
        &self,
        opcode: &Opcode,
        operation: &'static Operation,
        fields: &Vector,
    ) -> Option<&'static Operation> {
        let mut name = self.in_mode(opcode, operation)?.name.to_owned();
        // In the dot products of either signedness, the neg bits tell which sources are signed.
        if name.contains("_iu") {
            match fields.neg & 3 {
                0 => {}
                3 => name = name.replace("_iu", "_i"),
                _ => name += "_first_signed",
            }
        }
        let has_float = operation
            .sources
            .iter()
            .chain([&operation.result])
            .any(|of| of.is_float());
        if fields.clamp && !has_float && operation.result != Type::Flag {
            name += "_clamp";
        }
        if name == "dot2_f32_f16" && self.context.isa.flushes_16_bit_products() {
            name += "_flushed";
        }
        let suffix = self.context.isa.approximations.suffix();
        Operation::find(&(name.clone() + suffix)).or_else(|| Operation::find(&name))
    }

    /// From gfx11 on, the short encodings name upper halves by the top bit of a register's number.
    fn true16(&self, source: Source, of: Type, fields: &Vector) -> Source {
        let applies =
            self.generation() >= 11 && fields.encoding == Encoding::Short && of.bits() == 16;
        match applies && source.code >= VGPR + 128 {
            true => Source {
                code: source.code - 128,
                high: true,
                ..source
            },
            false => source,
        }
    }

    /// The index that `s_set_gpr_idx_on` adds to an operand, if any.
    fn index_of(&mut self, source: Source) -> Option<Value> {
        let indexed = self.indexed >> source.place & 1 != 0 && source.code >= VGPR;
        indexed.then(|| self.scalar_bits(Value::slot(slot::M0), 0, 8))?
    }

    /// Reads a source and applies its modifiers. DPP may narrow `lanes`.
    pub(super) fn read(
        &mut self,
        source: Source,
        of: Type,
        fields: &Vector,
        lanes: &mut Slot,
    ) -> Option<Register> {
        let source = self.true16(source, of, fields);
        let mut value = self.vector_source(source.code, of)?;
        if let Some(index) = self.index_of(source) {
            let to = self.temporary();
            for i in 0..of.registers().into() {
                let (from, to) = ((value + i, index), (to + i, Value::ZERO));
                self.rare(RareOp::MoveVector {
                    from,
                    to,
                    lanes: slot::ALL_LANES,
                });
            }
            value = to;
        }
        match fields.extension {
            Extension::Sdwa(sdwa) if source.place < 2 => {
                let (low, width) = selection(sdwa.selects[source.place])?;
                if width < 32 {
                    let name = if sdwa.sign_extends[source.place] {
                        "bfe_i32"
                    } else {
                        "bfe_u32"
                    };
                    value = self.compute_with(name, value, &[low.into(), width.into()])?;
                }
            }
            Extension::Dpp(_) | Extension::Dpp8 { .. } if source.place == 0 => {
                (value, *lanes) = self.dpp(value, of, fields.extension)?;
            }
            _ => {}
        }
        if source.high && of.bits() == 16 {
            value = self.compute_with("lshr_b32", value, &[16])?;
        }
        if source.abs || source.neg {
            let sign = |wanted| u64::from(wanted) << (of.bits() - 1);
            let name = format!("sign_b{}", of.bits());
            value = self.compute_with(&name, value, &[sign(source.abs), sign(source.neg)])?;
        }
        Some(value)
    }

    fn place(&mut self, opcode: &Opcode, of: Type, fields: &Vector) -> Option<Place> {
        let destination = self.true16(Source::at(fields, DESTINATION), of, fields);
        let register = self.vector_registers(destination.code, of.registers())?;
        if let Extension::Sdwa(sdwa) = fields.extension {
            let (low, width) = selection(sdwa.destination_select)?;
            let rest = [Rest::Cleared, Rest::SignExtended, Rest::Kept];
            let rest = *rest.get(usize::from(sdwa.destination_unused))?;
            return Some(Place {
                low,
                width,
                rest,
                ..Place::whole(register)
            });
        }
        let keeps_other_half = match self.generation() {
            8 => false,
            9 => {
                destination.high
                    || fields.encoding == Encoding::Long
                    || opcode.has(Flag::Accumulates)
            }
            _ => true,
        };
        Some(
            match of.bits() == 16 && keeps_other_half && !opcode.has(Flag::ClearsHigh) {
                true => Place::half(register, destination.high),
                false => Place::whole(register),
            },
        )
    }

    pub(super) fn write(&mut self, mut value: Register, place: Place) -> Option<()> {
        if place.width < 32 && place.rest != Rest::Kept {
            let name = if place.rest == Rest::Cleared {
                "bfe_u32"
            } else {
                "bfe_i32"
            };
            value = self.compute_with(name, value, &[0, place.width.into()])?;
        }
        if place.low > 0 {
            value = self.compute_with("lshl_b32", value, &[place.low.into()])?;
        }
        let bits = if place.rest == Rest::Kept {
            place.field()
        } else {
            !0
        };
        self.copy(value, place.register, bits, place.lanes)
    }

    /// Applies the output modifier and the clamp.
    pub(super) fn finish_float(
        &mut self,
        mut value: Register,
        of: Type,
        fields: &Vector,
    ) -> Option<Register> {
        if !of.is_float() {
            return Some(value);
        }
        // The hardware ignores the output modifier in IEEE mode and where subnormals are kept.
        if fields.output_modifier != 0
            && !self.context.ieee
            && self.context.mode.flushes_results(of)
        {
            let [two, four, half] = [244, 246, 240];
            let factor = self.vector_source(
                [two, four, half][usize::from(fields.output_modifier - 1)],
                of,
            )?;
            value = self.compute(&format!("mul_f{}", of.bits()), &[value, factor])?;
        }
        if fields.clamp {
            let (operation, to) = (
                Operation::find(&format!("clamp_f{}", of.bits()))?,
                self.temporary(),
            );
            let flags_from = if self.context.dx10_clamp {
                slot::ALL_LANES
            } else {
                slot::ZERO
            };
            self.ops.push(Op::Vector(VectorOp {
                flags_from,
                ..Self::vector_op(operation, &[value], to)
            }));
            value = to;
        }
        Some(value)
    }

    fn plain(
        &mut self,
        opcode: &Opcode,
        operation: &'static Operation,
        fields: &Vector,
    ) -> Option<()> {
        let mut op = Self::vector_op(operation, &[], 0);
        op.lanes = slot::EXEC;
        op.negates = opcode.has(Flag::Negated);
        let mut sources = Source::all(opcode, fields);
        if operation.name.contains("_iu") && fields.neg & 3 == 2 {
            sources.swap(0, 1);
        }
        let dot = fields.encoding == Encoding::Packed;
        for (i, &of) in operation.sources.iter().enumerate() {
            if of == Type::Flag {
                op.flags_from =
                    self.mask_source(sources.get(i).map_or(VCC, |source| source.code))?;
                continue;
            }
            op.sources[i] = if i == 2 && opcode.has(Flag::Lane) {
                register::LANE
            } else if dot && i < 2 && operation.name.starts_with("dot2") {
                self.read_halves(sources[i], of, fields, &mut op.lanes)?
            } else if dot && !of.is_float() {
                self.read(sources[i].without_signs(), of, fields, &mut op.lanes)?
            } else {
                self.read(sources[i], of, fields, &mut op.lanes)?
            };
        }
        if operation.has_flag {
            op.flags_to = self.scalar_destination(fields.scalar_destination, self.mask_type())?[0];
        }
        self.absorb_splat(&mut op);
        if operation.result != Type::Flag {
            return self.deliver(opcode, op, fields);
        }
        self.ops.push(Op::Vector(op));
        if opcode.has(Flag::WritesExec) && op.flags_to != slot::EXEC {
            let exec = self.scalar_destination(EXEC, self.mask_type())?;
            self.copy_scalar(self.mask(op.flags_to), exec)?;
        }
        Some(())
    }

    /// Takes over the step before, if that spreads one scalar which `op` does not overwrite.
    fn absorb_splat(&mut self, op: &mut VectorOp) {
        if let Some(&Op::Splat {
            value:
                Value {
                    slots: [from, slot::ZERO],
                    ..
                },
            to,
        }) = self.ops.last()
            && op.sources.contains(&to)
            && op
                .operation
                .sources
                .iter()
                .zip(op.sources)
                .all(|(of, source)| source != to || of.bits() < 64)
            && from != op.flags_to
        {
            op.splat = Some((from, to));
            self.ops.pop();
        }
    }

    /// Runs `op` and takes its result to the instruction's destination.
    fn deliver(&mut self, opcode: &Opcode, op: VectorOp, fields: &Vector) -> Option<()> {
        let of = op.operation.result;
        if opcode.has(Flag::ScalarResult) {
            let value = self.temporary();
            self.ops.push(Op::Vector(VectorOp {
                to: value,
                lanes: slot::FIRST_LANE,
                ..op
            }));
            let from = self.finish_float(value, of, fields)?;
            let [to, _] = self.scalar_destination(fields.scalar_destination, of)?;
            self.rare(RareOp::ReadLane {
                from,
                lane: Some(Value::ZERO),
                to,
            });
            return Some(());
        }
        let place = Place {
            lanes: op.lanes,
            ..self.place(opcode, of, fields)?
        };
        let index = self.index_of(Source::at(fields, DESTINATION));
        let modified = of.is_float() && (fields.clamp || fields.output_modifier != 0);
        if !modified
            && index.is_none()
            && place.low == 0
            && (place.width == 32 || place.rest == Rest::Kept)
        {
            self.ops.push(Op::Vector(VectorOp {
                to: place.register,
                bits: place.field(),
                ..op
            }));
            return Some(());
        }
        let value = self.temporary();
        self.ops.push(Op::Vector(VectorOp { to: value, ..op }));
        let value = self.finish_float(value, of, fields)?;
        for i in 0..of.registers().into() {
            let to = place.register + i;
            match index {
                Some(index) => {
                    let (from, to) = ((value + i, Value::ZERO), (to, index));
                    self.rare(RareOp::MoveVector {
                        from,
                        to,
                        lanes: place.lanes,
                    });
                }
                None => self.write(
                    value + i,
                    Place {
                        register: to,
                        ..place
                    },
                )?,
            }
        }
        Some(())
    }

    fn exchange(&mut self, of: Type, fields: &Vector) -> Option<()> {
        let mut sides = Vec::new();
        for source in [0, DESTINATION].map(|place| Source::at(fields, place)) {
            let value = self.read(source, of, fields, &mut 0)?;
            let Source { code, high, .. } = self.true16(source, of, fields);
            let register = self.vector_registers(code, 1)?;
            let place = if of.bits() == 16 {
                Place::half(register, high)
            } else {
                Place::whole(register)
            };
            sides.push((self.compute("mov_b32", &[value])?, place));
        }
        self.write(sides[0].0, sides[1].1)?;
        self.write(sides[1].0, sides[0].1)
    }

    fn move_accumulator(&mut self, opcode: &Opcode, fields: &Vector) -> Option<()> {
        let mut fields = Vector {
            encoding: Encoding::Long,
            ..*fields
        };
        if opcode.name != "accvgpr_write" && fields.sources[0] >= VGPR {
            fields.sources[0] += AGPR - VGPR;
        }
        if opcode.name != "accvgpr_read" {
            fields.destination += AGPR - VGPR;
        }
        self.plain(opcode, Operation::find("mov_b32")?, &fields)
    }

    /// Any function of three bits, as a tree of selections between the table's entries.
    fn truth_table(&mut self, opcode: &Opcode, fields: &Vector) -> Option<()> {
        let of = if opcode.name.ends_with("16") {
            Type::U16
        } else {
            Type::U32
        };
        let table = fields.output_modifier << 6 | fields.abs << 3 | fields.neg;
        let mut level: Vec<_> = (0..8)
            .map(|i| self.constant(u64::from(table >> i & 1) * 0xffff_ffff))
            .collect();
        let mut lanes = slot::EXEC;
        for place in (0..3).rev() {
            let selector = self.read(
                Source::at(fields, place).without_signs(),
                of,
                fields,
                &mut lanes,
            )?;
            let choices = level
                .chunks(2)
                .map(|pair| self.compute("bfi_b32", &[selector, pair[1], pair[0]]));
            level = choices.collect::<Option<_>>()?;
        }
        let place = self.place(opcode, of, fields)?;
        self.write(level[0], Place { lanes, ..place })
    }
}
