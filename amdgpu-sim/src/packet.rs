//! The parts of AQL packets and of `amd_queue_t` that a dispatch depends on.

use crate::exec::Shape;
use crate::memory::Memory;

/// A kernel dispatch packet.
pub(crate) struct Packet {
    pub(crate) shape: Shape,
    pub(crate) descriptor: u64,
    pub(crate) kernarg: u64,
}

/// A kernel dispatch with a barrier and system-scope fences.
const HEADER: u32 = 0x1502;
const QUEUE_APERTURES: usize = 64;

fn read_words<const N: usize>(memory: &Memory<'_>, address: u64) -> Option<[u32; N]> {
    let mut words = [[0; 4]; N];
    (memory.read_some(address, words.as_flattened_mut()) == 4 * N)
        .then(|| words.map(u32::from_le_bytes))
}

impl Packet {
    pub(crate) fn read(memory: &Memory<'_>, address: u64) -> Option<Self> {
        let words: [u32; 12] = read_words(memory, address)?;
        let pair = |at: usize| u64::from(words[at]) | u64::from(words[at + 1]) << 32;
        let shape = Shape {
            workgroup: [words[1] & 0xffff, words[1] >> 16, words[2] & 0xffff],
            grid: [words[3], words[4], words[5]],
            scratch_bytes: words[6],
            lds_bytes: words[7],
        };
        Some(Self {
            shape,
            descriptor: pair(8),
            kernarg: pair(10),
        })
    }

    pub(crate) fn to_bytes(&self, dimensions: u8) -> [u8; 64] {
        let Shape {
            grid,
            workgroup: [x, y, z],
            lds_bytes,
            scratch_bytes,
        } = self.shape;
        let mut bytes = [0; 64];
        let words = [
            HEADER | u32::from(dimensions) << 16,
            x | y << 16,
            z,
            grid[0],
            grid[1],
            grid[2],
            scratch_bytes,
            lds_bytes,
        ];
        bytes[..32].copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
        bytes[32..48].copy_from_slice(
            [self.descriptor, self.kernarg]
                .map(u64::to_le_bytes)
                .as_flattened(),
        );
        bytes
    }
}

/// An `amd_queue_t` with the apertures of LDS and scratch.
pub(crate) fn queue(apertures: [u32; 2]) -> [u8; 256] {
    let mut bytes = [0; 256];
    bytes[QUEUE_APERTURES..][..8].copy_from_slice(apertures.map(u32::to_le_bytes).as_flattened());
    bytes
}

pub(crate) fn read_apertures(memory: &Memory<'_>, queue: u64) -> Option<[u32; 2]> {
    read_words(memory, queue.wrapping_add(QUEUE_APERTURES as u64))
}
