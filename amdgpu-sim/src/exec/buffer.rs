//! Addressing through buffer resources.

use super::wave::{Scalars, Wave};
use crate::alu::{LANES, Pair};
use crate::bits::bits;
use crate::lower::Context;
use crate::op::{BufferAddress, Slot, slot};

/// The base of the resource for private memory. No host memory has such an address.
const SCRATCH_BASE: u64 = 0xf000_0000_0000;
const SWIZZLE: u32 = 1 << 31;
const ADD_LANE: u32 = 1 << 23;

/// The four registers that describe a buffer.
pub(super) struct Resource {
    pub(super) base: u64,
    words: [u32; 4],
}

impl Resource {
    /// The resource that kernels without architected scratch get for it.
    pub(super) const SCRATCH: [u32; 4] =
        [0, (SCRATCH_BASE >> 32) as u32 | SWIZZLE, u32::MAX, ADD_LANE];

    pub(super) fn read(scalars: &Scalars, first: Slot) -> Self {
        let words = [0, 1, 2, 3].map(|i| scalars.get(first + i));
        Self {
            base: u64::from(words[1] & 0xffff) << 32 | u64::from(words[0]),
            words,
        }
    }

    /// The word with the format and the order of components.
    pub(super) fn last_word(&self) -> u32 {
        self.words[3]
    }

    fn stride(&self) -> u32 {
        bits(self.words[1], 16, 14)
    }

    fn records(&self) -> u64 {
        self.words[2].into()
    }

    fn adds_lane(&self) -> bool {
        self.words[3] & ADD_LANE != 0
    }

    /// The size that scalar loads are checked against.
    pub(super) fn bytes(&self) -> u64 {
        self.records() * u64::from(self.stride().max(1))
    }

    /// The size of a swizzled element, if the buffer is swizzled.
    fn element_size(&self, generation: u8) -> Option<u32> {
        match generation {
            11.. => [None, Some(4), Some(8), Some(16)][bits(self.words[1], 30, 2) as usize],
            _ if self.words[1] & SWIZZLE == 0 => None,
            8 => Some(2 << bits(self.words[3], 19, 2)),
            _ => Some(4),
        }
    }

    fn is_scratch(&self) -> bool {
        self.base >> 32 == SCRATCH_BASE >> 32 && self.words[1] & SWIZZLE != 0
    }

    fn contains(
        &self,
        generation: u8,
        op: &BufferAddress,
        index: u32,
        offset: u32,
        scalar_offset: u64,
    ) -> bool {
        let end = u64::from(offset) + u64::from(op.size);
        let has_record = u64::from(index) < self.records();
        let in_record = has_record && end <= self.stride().into();
        let swizzled = self.element_size(generation).is_some() && self.stride() != 0;
        match (generation, bits(self.words[3], 28, 2)) {
            (10.., 0) => in_record,
            (10.., 1) => has_record,
            (10.., 2) => self.records() != 0,
            (10.., _) if swizzled => in_record,
            (10.., _) => end + scalar_offset <= self.records(),
            _ if self.adds_lane() && op.index.is_none() => true,
            (8, _) if !swizzled => self.distance(generation, index, offset) < self.records(),
            _ if op.index.is_some() && self.stride() != 0 => has_record,
            _ => u64::from(offset) < self.records(),
        }
    }

    fn distance(&self, generation: u8, index: u32, offset: u32) -> u64 {
        let [index, offset, stride] = [index, offset, self.stride()].map(u64::from);
        let Some(element) = self.element_size(generation).map(u64::from) else {
            return index * stride + offset;
        };
        let run = 8 << bits(self.words[3], 21, 2);
        (index / run * stride + offset / element * element) * run
            + index % run * element
            + offset % element
    }
}

pub(super) fn address(wave: &mut Wave, op: &BufferAddress, constants: &[Pair], context: &Context) {
    let resource = Resource::read(&wave.scalars, op.resource);
    let scalar_offset = wave.scalars.value(&op.scalar_offset);
    let generation = context.isa.generation;
    for (half, file) in wave.files[..context.halves].iter_mut().enumerate() {
        let mut lanes = wave.scalars.half(slot::EXEC, half);
        let offsets = file.source(op.vector_offset, constants)[0]
            .map(|offset| offset.wrapping_add(op.offset));
        let mut addresses = [offsets, [wave.scalars.get(slot::PRIVATE_APERTURE); LANES]];
        if resource.is_scratch() {
            // Scalar offsets into scratch count the bytes of all lanes.
            let frame = (resource.base as u32).wrapping_add(scalar_offset as u32)
                / (context.halves * LANES) as u32;
            addresses[0] = offsets.map(|offset| offset.wrapping_add(frame));
        } else {
            let indices = op.index.map_or([0; LANES], |index| *file.row(index));
            for (lane, (index, offset)) in indices.into_iter().zip(offsets).enumerate() {
                let index = index.wrapping_add(if resource.adds_lane() {
                    half * LANES + lane
                } else {
                    0
                } as u32);
                lanes &=
                    !(u32::from(!resource.contains(generation, op, index, offset, scalar_offset))
                        << lane);
                let address =
                    resource.base + scalar_offset + resource.distance(generation, index, offset);
                (addresses[0][lane], addresses[1][lane]) = (address as u32, (address >> 32) as u32);
            }
        }
        *file.row(op.to) = addresses[0];
        *file.row(op.to + 1) = addresses[1];
        wave.scalars.set_half(op.lanes_to, half, lanes);
    }
}
