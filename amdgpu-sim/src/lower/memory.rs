//! Loads, stores and atomics.

use super::Lowering;
use super::vector::{Place, Rest};
use crate::alu::{Operation, Type};
use crate::check::waits::{Counter, Effect, Part};
use crate::isa::operand::{M0, NULL, VGPR};
use crate::isa::{Buffer, Flag, Flat, Lds, Opcode, ScalarMemory, Segment};
use crate::op::{
    BufferAddress, Formatted, MemoryOp, Op, RareOp, Register, ScalarLoad, Slot, Space, Transfer,
    Value, register, slot,
};

/// Where an access goes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub(super) space: Space,
    address: Register,
    base: Value,
    offset: i32,
    pub(super) lanes: Slot,
}

impl Target {
    fn new(space: Space, address: Register, offset: i32) -> Self {
        Self {
            space,
            address,
            base: Value::ZERO,
            offset,
            lanes: slot::EXEC,
        }
    }
}

/// The register operands of an access.
#[derive(Clone, Copy, Debug)]
struct Data {
    sources: [u16; 2],
    destination: u16,
    returns: bool,
    counter: Counter,
}

impl Data {
    /// For vector memory, where a second operand follows the first.
    fn adjacent(opcode: &Opcode, data: u16, destination: u16, returns: bool) -> Self {
        Self {
            sources: [data, data + registers(opcode)],
            destination,
            returns,
            counter: Counter::Vector,
        }
    }
}

fn size(opcode: &Opcode) -> u8 {
    opcode
        .operation
        .map_or(opcode.size, |operation| operation.result.bits() as u8 / 8)
}

fn registers(opcode: &Opcode) -> u16 {
    size(opcode).div_ceil(4).into()
}

impl Lowering<'_> {
    /// Registers that are not ready until a wait for `counter`.
    pub(super) fn loaded_registers(
        &mut self,
        first: u16,
        count: u16,
        counter: Counter,
    ) -> Register {
        self.effects.push(Effect::Load {
            first,
            count,
            part: Part::Whole,
            counter,
        });
        (first - VGPR).into()
    }

    pub(super) fn access(&mut self, target: Target, transfer: Transfer, size: u8) {
        let Target {
            space,
            address,
            base,
            offset,
            lanes,
        } = target;
        let site = self.address.wrapping_sub(self.context.entry) as i32;
        let base = base.slots;
        self.ops.push(Op::Memory(MemoryOp {
            space,
            transfer,
            size,
            address,
            base,
            offset,
            lanes,
            site,
            facts: Default::default(),
        }));
    }

    /// Resolves the operands of a load, store or atomic. A load into half a register goes to a
    /// temporary, and comes with the place to merge that into.
    fn transfer(&mut self, opcode: &Opcode, data: Data) -> Option<(Transfer, Option<Place>)> {
        let count = registers(opcode);
        let own_half = if opcode.has(Flag::High) {
            Part::High
        } else {
            Part::Low
        };
        let transfer = match (opcode.name, opcode.operation) {
            ("load", _) => {
                let to = self.loaded_registers(data.destination, count, data.counter);
                if opcode.has(Flag::Half)
                    && !self.context.isa.sramecc
                    && let Some(Effect::Load { part, .. }) = self.effects.last_mut()
                {
                    *part = own_half;
                }
                let half = opcode
                    .has(Flag::Half)
                    .then(|| self.loaded_half(to, opcode.has(Flag::High)));
                let to = if half.is_some() { self.temporary() } else { to };
                return Some((
                    Transfer::Load {
                        to,
                        signed: opcode.has(Flag::Signed),
                    },
                    half,
                ));
            }
            ("store", _) => {
                let mut from = self.vector_registers(data.sources[0], count)?;
                if size(opcode) <= 2 {
                    *self.effects.last_mut()? = Effect::StoreHalf {
                        register: data.sources[0],
                        part: own_half,
                        counter: data.counter,
                    };
                }
                if opcode.has(Flag::High) {
                    from = self.compute_with("lshr_b32", from, &[16])?;
                }
                Transfer::Store { from }
            }
            (_, Some(operation)) if opcode.has(Flag::Atomic) => {
                let mut operands = [0; 2];
                for (operand, code) in operands
                    .iter_mut()
                    .zip(data.sources)
                    .take(operation.sources.len() - 1)
                {
                    *operand = self.vector_registers(code, count)?;
                }
                if opcode.has(Flag::Reversed) {
                    operands.reverse();
                }
                let to = data
                    .returns
                    .then(|| self.loaded_registers(data.destination, count, data.counter));
                Transfer::atomic(operation, operands, to)
            }
            _ => return None,
        };
        Some((transfer, None))
    }

    /// Where a 16-bit load goes. ECC covers whole registers, so with it the other half is cleared.
    fn loaded_half(&self, register: Register, high: bool) -> Place {
        let mut place = Place::half(register, high);
        if self.context.isa.sramecc {
            place.rest = Rest::Cleared;
        }
        place
    }

    fn merge(&mut self, transfer: Transfer, place: Option<Place>) -> Option<()> {
        match (transfer, place) {
            (Transfer::Load { to, .. }, Some(place)) => self.write(to, place),
            _ => Some(()),
        }
    }

    /// Counts the instruction as outstanding. Stores have a counter of their own from gfx10 on.
    fn issue_vector(&mut self, loads: bool) {
        if loads || self.generation() < 10 {
            self.effects.push(Effect::Issue(Counter::Vector));
        }
    }

    /// The transfer for a load whose data goes on to LDS.
    fn load_for_lds(&mut self, opcode: &Opcode) -> Option<Transfer> {
        let [to, _] = [self.temporary(), self.temporary()];
        (opcode.name == "load").then_some(Transfer::Load {
            to,
            signed: opcode.has(Flag::Signed),
        })
    }

    /// Each lane's own slot of LDS, from M0 up.
    fn lane_slots(&mut self, stride: u64, offset: i32) -> Option<Target> {
        let m0 = self.scalar_source(M0, Type::U32)?;
        let base = self.scalar_bits(m0, 0, 18)?;
        let address = self.compute_with("mul_lo_u32", register::LANE, &[stride])?;
        Some(Target {
            base,
            ..Target::new(Space::Lds, address, offset)
        })
    }

    fn forward_to_lds(&mut self, loaded: Transfer, size: u8, offset: i32) -> Option<()> {
        let Transfer::Load { to: from, .. } = loaded else {
            return None;
        };
        let size = size.max(4);
        let target = self.lane_slots(size.next_power_of_two().into(), offset)?;
        self.access(target, Transfer::Store { from }, size);
        Some(())
    }

    pub(super) fn flat(&mut self, opcode: &Opcode, fields: &Flat) -> Option<()> {
        if opcode.name == "cache" {
            // Memory is coherent here, but an invalidation is counted like a load.
            self.issue_vector(opcode.mnemonic.contains("inv"));
            return Some(());
        }
        let (space, scalar_type, address_registers) = match (fields.segment, fields.scalar_address)
        {
            (Segment::Flat, _) => (Space::Flat, Type::U64, 2),
            (Segment::Scratch, _) => (Space::Scratch, Type::U32, 1),
            (Segment::Global, None) if !opcode.has(Flag::Lane) => (Space::Global, Type::U64, 2),
            (Segment::Global, _) => (Space::GlobalOffset, Type::U64, 1),
        };
        let address = match fields.vector_address {
            _ if opcode.has(Flag::Lane) => self.compute_with("lshl_b32", register::LANE, &[2])?,
            Some(code) => self.vector_registers(code, address_registers)?,
            None => self.constant(0),
        };
        let base = self.scalar_source(fields.scalar_address.unwrap_or(NULL), scalar_type)?;
        let target = Target {
            base,
            ..Target::new(space, address, fields.offset)
        };
        if opcode.name == "transpose" {
            self.issue_vector(true);
            return self.transposing_load(opcode, target, fields.destination);
        }
        self.issue_vector(opcode.name == "load" || (opcode.has(Flag::Atomic) && fields.returns));
        if space == Space::Flat {
            self.effects.push(Effect::Issue(Counter::Lds));
        }
        if fields.to_lds {
            let transfer = self.load_for_lds(opcode)?;
            self.access(target, transfer, size(opcode));
            return self.forward_to_lds(transfer, size(opcode), fields.offset);
        }
        let data = Data::adjacent(opcode, fields.data, fields.destination, fields.returns);
        let (transfer, place) = self.transfer(opcode, data)?;
        self.access(target, transfer, size(opcode));
        self.merge(transfer, place)
    }

    pub(super) fn buffer(&mut self, opcode: &Opcode, fields: &Buffer) -> Option<()> {
        self.issue_vector(
            opcode.name.starts_with("load") || (opcode.has(Flag::Atomic) && fields.returns),
        );
        if opcode.name == "cache" {
            return Some(());
        }
        let resource = self
            .scalar_registers(fields.resource, 4)
            .filter(|_| !fields.returns_status)?;
        let scalar_offset = self.scalar_source(fields.scalar_offset, Type::U32)?;
        // Copies, as a load may overwrite its own address.
        let mut copy = |code| {
            self.vector_registers(code, 1)
                .and_then(|from| self.compute("mov_b32", &[from]))
        };
        let index = if fields.has_index {
            Some(copy(fields.address)?)
        } else {
            None
        };
        let vector_offset = match fields.has_offset {
            true => copy(fields.address + u16::from(fields.has_index))?,
            false => self.constant(0),
        };
        let (to, lanes_to, offset) = (self.temporary(), self.temporary_slot(), fields.offset);
        let address = BufferAddress {
            resource,
            index,
            vector_offset,
            scalar_offset,
            offset,
            size: 0,
            to,
            lanes_to,
        };
        if opcode.name.ends_with("_format") && !fields.to_lds {
            return self.formatted(opcode, fields, address);
        }
        let (transfer, place) = match fields.to_lds {
            true => (self.load_for_lds(opcode)?, None),
            false => self.transfer(
                opcode,
                Data::adjacent(opcode, fields.data, fields.data, fields.returns),
            )?,
        };
        // Each word of a load or store has its own range check, and its own place when swizzled.
        let whole = opcode.has(Flag::Atomic);
        let (parts, size) = if whole {
            (1, size(opcode))
        } else {
            (registers(opcode), size(opcode).min(4))
        };
        let zero = self.constant(0);
        for part in 0..u32::from(parts) {
            self.rare(RareOp::BufferAddress(BufferAddress {
                offset: offset + 4 * part,
                size,
                ..address
            }));
            let transfer = match transfer {
                Transfer::Load { to, signed } => {
                    self.copy(zero, to + part, !0, slot::EXEC)?;
                    Transfer::Load {
                        to: to + part,
                        signed,
                    }
                }
                Transfer::Store { from } => Transfer::Store { from: from + part },
                atomic => atomic,
            };
            self.access(
                Target {
                    lanes: lanes_to,
                    ..Target::new(Space::Flat, to, 0)
                },
                transfer,
                size,
            );
        }
        if fields.to_lds {
            return self.forward_to_lds(transfer, opcode.size, fields.offset as i32);
        }
        self.merge(transfer, place)
    }

    fn formatted(
        &mut self,
        opcode: &Opcode,
        fields: &Buffer,
        address: BufferAddress,
    ) -> Option<()> {
        let (stores, halves) = (opcode.name == "store_format", opcode.has(Flag::Half));
        // gfx8.0 gives each 16-bit component a register of its own.
        let packs = halves && self.context.isa.processor.version() >= [8, 1, 0];
        let components = u32::from(opcode.size);
        let count = u16::from(opcode.size).div_ceil(1 + u16::from(packs));
        let first = match stores {
            true => self.vector_registers(fields.data, count)?,
            false => self.loaded_registers(fields.data, count, Counter::Vector),
        };
        let place = |i: u32| match packs {
            true => Place::half(first + i / 2, i % 2 == 1 || opcode.has(Flag::High)),
            false => Place::whole(first + i),
        };
        let [data, _] = [self.temporary(), self.temporary()];
        for i in (0..4).filter(|_| stores) {
            // Components that the instruction lacks are zero, or from gfx12 on repeat the first.
            let from = place(if i < components { i } else { 0 });
            let given = i < components || self.generation() >= 12;
            let value = if given {
                self.compute_with("lshr_b32", from.register, &[from.low.into()])?
            } else {
                self.constant(0)
            };
            self.copy(value, data + i, !0, slot::EXEC)?;
        }
        self.rare(RareOp::Formatted(Formatted {
            address,
            format: fields.format,
            data,
            stores,
            halves,
        }));
        for i in (0..components).filter(|_| !stores) {
            let mut place = place(i);
            if packs && i % 2 == 0 {
                place = self.loaded_half(place.register, place.low > 0);
            }
            self.write(data + i, place)?;
        }
        Some(())
    }

    pub(super) fn lds(&mut self, opcode: &Opcode, fields: &Lds) -> Option<()> {
        if fields.global_data_share {
            return None;
        }
        self.effects.push(Effect::Issue(Counter::Lds));
        let offset = fields.offset.into();
        let target = match opcode.name {
            "nop" => return Some(()),
            "swizzle" | "permute" | "bpermute" | "bpermute_fi" => {
                return self.lds_crossbar(opcode.name, fields);
            }
            "append" | "consume" => return self.append(opcode.name, fields),
            _ if opcode.has(Flag::Lane) => self.lane_slots(4, offset)?,
            _ => Target::new(
                Space::Lds,
                self.vector_registers(fields.address, 1)?,
                offset,
            ),
        };
        if opcode.name == "transpose" {
            return self.transposing_load(opcode, target, fields.destination);
        }
        let data = Data {
            sources: fields.data,
            destination: fields.destination,
            returns: opcode.has(Flag::Returns),
            counter: Counter::Lds,
        };
        if opcode.has(Flag::Pair) {
            return self.lds_pair(opcode, target, data);
        }
        let (transfer, place) = self.transfer(opcode, data)?;
        self.access(target, transfer, size(opcode));
        self.merge(transfer, place)
    }

    fn lds_pair(&mut self, opcode: &Opcode, mut target: Target, data: Data) -> Option<()> {
        let (count, unit) = (registers(opcode), i32::from(size(opcode)));
        let unit = if opcode.has(Flag::Stride64) {
            64 * unit
        } else {
            unit
        };
        let second = Data {
            sources: [data.sources[1]; 2],
            destination: data.destination + count,
            ..data
        };
        let earlier_effects = self.effects.len();
        let mut transfers = [
            self.transfer(opcode, data)?.0,
            self.transfer(opcode, second)?.0,
        ];
        // The first result must not replace, or hold up, an operand of the second access.
        self.effects[earlier_effects..].sort_by_key(|effect| matches!(effect, Effect::Load { .. }));
        let first_result = Register::from(data.destination - VGPR);
        if opcode.name != "store"
            && (first_result..first_result + u32::from(count)).contains(&target.address)
        {
            target.address = self.compute("mov_b32", &[target.address])?;
        }
        if let Transfer::Atomic {
            data: [operand, _], ..
        } = &mut transfers[1]
        {
            *operand = self.compute("mov_b64", &[*operand])?;
        }
        for (transfer, offset) in transfers
            .into_iter()
            .zip([target.offset & 0xff, target.offset >> 8])
        {
            self.access(
                Target {
                    offset: offset * unit,
                    ..target
                },
                transfer,
                size(opcode),
            );
        }
        Some(())
    }

    /// Adds the number of active lanes to a counter, or takes it off, once for the wave.
    fn append(&mut self, name: &str, fields: &Lds) -> Option<()> {
        let count = self.compute_scalar("bcnt1_b64", [self.mask(slot::EXEC), Value::ZERO])?;
        let operation = Operation::find(if name == "append" {
            "add_u32"
        } else {
            "sub_u32"
        })?;
        let (data, old, slot) = (
            [self.splat(count); 2],
            self.temporary(),
            self.temporary_slot(),
        );
        let target = Target {
            lanes: slot::FIRST_LANE,
            ..self.lane_slots(0, fields.offset.into())?
        };
        self.access(target, Transfer::atomic(operation, data, Some(old)), 4);
        self.rare(RareOp::ReadLane {
            from: old,
            lane: Some(Value::ZERO),
            to: slot,
        });
        let value = self.splat(Value::slot(slot));
        let to = self.loaded_registers(fields.destination, 1, Counter::Lds);
        self.copy(value, to, !0, slot::EXEC)
    }

    fn loaded_scalars(&mut self, first: u16, count: u16) -> Option<Slot> {
        let slot = self.scalar_registers(first, count)?;
        *self.effects.last_mut()? = Effect::Load {
            first,
            count,
            part: Part::Whole,
            counter: Counter::Scalar,
        };
        Some(slot)
    }

    pub(super) fn scalar_memory(&mut self, opcode: &Opcode, fields: &ScalarMemory) -> Option<()> {
        match opcode.name {
            "nop" => return Some(()),
            "clock" => {
                let to = self.loaded_scalars(fields.data, 2)?;
                self.rare(RareOp::Clock { to: [to, to + 1] });
                return Some(());
            }
            _ => {}
        }
        let buffer = opcode.has(Flag::Buffer);
        let base = self.scalar_registers(fields.base, if buffer { 4 } else { 2 })?;
        let [scalar_offset, _] = self.scalar_source(fields.scalar_offset, Type::U32)?.slots;
        let (count, size, offset) = (registers(opcode), size(opcode), fields.offset);
        if opcode.name == "load" {
            let (to, signed) = (
                self.loaded_scalars(fields.data, count)?,
                opcode.has(Flag::Signed),
            );
            self.ops.push(Op::ScalarLoad(ScalarLoad {
                base,
                buffer,
                scalar_offset,
                offset,
                size,
                signed,
                to,
                facts: Default::default(),
            }));
            return Some(());
        }
        // Stores and atomics go the way of one lane's.
        let mut base = Value::slots(base, base + 1);
        if buffer {
            base = self.compute_scalar("and_b64", [base, Value::constant((1 << 48) - 1)])?;
        }
        let address = self.splat(Value::slot(scalar_offset));
        let target = Target {
            base,
            lanes: slot::FIRST_LANE,
            ..Target::new(Space::GlobalOffset, address, offset)
        };
        let operands = opcode
            .operation
            .map_or(1, |operation| operation.sources.len() as u16 - 1);
        let first = self.scalar_registers(fields.data, operands * count)?;
        let from = self.next_register;
        for pair in (first..first + (operands * count) as Slot).step_by(2) {
            self.splat(Value::slots(pair, pair + 1));
        }
        let transfer = match opcode.operation {
            Some(operation) => {
                Transfer::atomic(operation, [from, from + u32::from(count)], Some(from))
            }
            None if opcode.name == "store" => Transfer::Store { from },
            None => return None,
        };
        self.access(target, transfer, size);
        if opcode.has(Flag::Atomic) && fields.returns {
            let to = self.loaded_scalars(fields.data, count)?;
            for i in 0..count as Slot {
                self.rare(RareOp::ReadLane {
                    from: from + u32::from(i),
                    lane: Some(Value::ZERO),
                    to: to + i,
                });
            }
        }
        Some(())
    }
}
