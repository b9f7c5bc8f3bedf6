//! The calls that change memory: how each is made, and what it means.

use std::collections::BTreeMap;
use std::ops::Range;

use amdgpu_launch::{Buffer, Pinned, Result, Slice, SliceMut, Stream};
use launch_tests::kernels::{accumulate, add, mix_in};

/// The bytes of each memory. Dropped ones stay, since graphs may still use them.
pub type Model = BTreeMap<usize, Vec<u8>>;
pub type Memories<'a> = BTreeMap<usize, Memory<'a>>;

pub enum Memory<'a> {
    Device(Buffer<u8>),
    Pinned(Pinned<u8>),
    Share(SliceMut<'a, u8>),
    Constant(&'a Buffer<u8>),
}

#[derive(Clone)]
pub struct Region {
    pub id: usize,
    pub bytes: Range<usize>,
}

#[derive(Clone)]
pub enum Source {
    Host(Vec<u8>),
    Memory(Region),
}

#[derive(Clone)]
pub enum Origin {
    Zeros,
    Upload(Vec<u8>),
    /// A buffer that is longer by this much, whose start is filled.
    Oversized(usize),
    Pinned,
}

#[derive(Clone)]
pub enum Operation {
    New(Region, Origin),
    Drop(usize),
    /// Adds to this many words at the start.
    Add(Region, usize, u32),
    MixIn(Region, u32),
    Accumulate(Region, Source),
    Copy(Region, Source),
    Fill(Region, Vec<u8>),
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    let words = bytes.as_chunks().0.iter();
    words.map(|&word| u32::from_le_bytes(word)).collect()
}

impl Memory<'_> {
    fn slice(&self, bytes: Range<usize>) -> Slice<'_, u8> {
        match self {
            Self::Device(buffer) => buffer.slice(bytes),
            Self::Pinned(pinned) => pinned.slice(bytes),
            Self::Share(share) => share.slice(bytes),
            Self::Constant(buffer) => buffer.slice(bytes),
        }
    }

    fn slice_mut(&mut self, bytes: Range<usize>) -> SliceMut<'_, u8> {
        match self {
            Self::Device(buffer) => buffer.slice_mut(bytes),
            Self::Pinned(pinned) => pinned.slice_mut(bytes),
            Self::Share(share) => share.slice_mut(bytes),
            Self::Constant(_) => unreachable!("it is never chosen to be written"),
        }
    }
}

impl Region {
    pub fn of<'a>(&self, memories: &'a Memories<'_>) -> Slice<'a, u8> {
        memories[&self.id].slice(self.bytes.clone())
    }

    fn of_mut<'a>(&self, memories: &'a mut Memories<'_>) -> SliceMut<'a, u8> {
        let memory = memories.get_mut(&self.id).unwrap();
        memory.slice_mut(self.bytes.clone())
    }

    /// Lends this region, and another of the same length that may be in the same memory.
    fn with(
        &self,
        from: &Self,
        memories: &mut Memories<'_>,
        work: impl FnOnce(SliceMut<'_, u8>, Slice<'_, u8>) -> Result<()>,
    ) -> Result<()> {
        let mut memory = memories.remove(&self.id).unwrap();
        let (to, len) = (self.bytes.clone(), self.bytes.len());
        let result = if from.id != self.id {
            work(memory.slice_mut(to), from.of(memories))
        } else if to.start < from.bytes.start {
            let both = memory.slice_mut(to.start..from.bytes.end);
            let (to, rest) = both.split_at_mut(len);
            work(to, rest.slice(rest.len() - len..))
        } else {
            let both = memory.slice_mut(from.bytes.start..to.end);
            let (rest, to) = both.split_at_mut(to.start - from.bytes.start);
            work(to, rest.slice(..len))
        };
        memories.insert(self.id, memory);
        result
    }

    pub fn in_model<'a>(&self, model: &'a Model) -> &'a [u8] {
        &model[&self.id][self.bytes.clone()]
    }

    fn set(&self, model: &mut Model, bytes: &[u8]) {
        model.get_mut(&self.id).unwrap()[self.bytes.clone()].copy_from_slice(bytes);
    }

    fn map_words(&self, model: &mut Model, change: impl Fn(usize, u32) -> u32) {
        let words = words(self.in_model(model)).into_iter().enumerate();
        let bytes = words.flat_map(|(at, word)| change(at, word).to_le_bytes());
        self.set(model, &bytes.collect::<Vec<_>>());
    }
}

impl Source {
    fn in_model(&self, model: &Model) -> Vec<u8> {
        match self {
            Self::Host(bytes) => bytes.clone(),
            Self::Memory(region) => region.in_model(model).to_vec(),
        }
    }
}

fn fill<const N: usize>(stream: &Stream, to: SliceMut<'_, u8>, pattern: &[u8]) -> Result<()> {
    stream.fill(to.cast_mut::<[u8; N]>()?, pattern.try_into().unwrap())
}

impl Operation {
    pub fn run(&self, stream: &Stream, memories: &mut Memories<'_>) -> Result<()> {
        match self {
            Self::New(all, origin) => {
                let len = all.bytes.len();
                let memory = match origin {
                    Origin::Zeros => Memory::Device(stream.zeros(len)?),
                    Origin::Upload(bytes) => Memory::Device(stream.upload(bytes)?),
                    Origin::Pinned => Memory::Pinned(stream.pinned(len)?),
                    Origin::Oversized(excess) => {
                        let mut buffer = stream.alloc(len + excess)?;
                        stream.fill(buffer.slice_mut(..len), 0)?;
                        Memory::Device(buffer)
                    }
                };
                memories.insert(all.id, memory);
                Ok(())
            }
            Self::Drop(id) => {
                memories.remove(id);
                Ok(())
            }
            Self::Add(to, count, amount) => {
                let to = to.of_mut(memories).cast_mut::<u32>()?;
                add(stream.grid(*count), *amount, to)
            }
            Self::MixIn(to, value) => {
                let mut to = to.of_mut(memories).cast_mut::<u32>()?;
                mix_in(stream.grid(1), *value, &mut to)
            }
            Self::Accumulate(to, Source::Host(from)) => {
                let to = to.of_mut(memories).cast_mut::<u32>()?;
                accumulate(stream.grid(to.len()), &words(from), to)
            }
            Self::Accumulate(to, Source::Memory(from)) => to.with(from, memories, |to, from| {
                let (from, to) = (from.cast::<u32>()?, to.cast_mut::<u32>()?);
                accumulate(stream.grid(to.len()), from, to)
            }),
            Self::Copy(to, Source::Host(from)) => stream.copy(to.of_mut(memories), from),
            Self::Copy(to, Source::Memory(from)) => {
                to.with(from, memories, |to, from| stream.copy(to, from))
            }
            Self::Fill(to, pattern) => {
                let fill = match pattern.len() {
                    1 => fill::<1>,
                    3 => fill::<3>,
                    4 => fill::<4>,
                    16 => fill::<16>,
                    _ => fill::<32>,
                };
                fill(stream, to.of_mut(memories), pattern)
            }
        }
    }

    pub fn apply(&self, model: &mut Model) {
        match self {
            Self::New(all, Origin::Upload(bytes)) => drop(model.insert(all.id, bytes.clone())),
            Self::New(all, _) => drop(model.insert(all.id, vec![0; all.bytes.len()])),
            Self::Drop(_) => {}
            Self::Add(to, count, amount) => to.map_words(model, |at, word| {
                word.wrapping_add(if at < *count { *amount } else { 0 })
            }),
            Self::MixIn(to, value) => {
                to.map_words(model, |_, word| word.wrapping_mul(31).wrapping_add(*value));
            }
            Self::Accumulate(to, from) => {
                let terms = words(&from.in_model(model));
                to.map_words(model, |at, word| word.wrapping_add(terms[at]));
            }
            Self::Copy(to, from) => to.set(model, &from.in_model(model)),
            Self::Fill(to, pattern) => {
                to.set(model, &pattern.repeat(to.bytes.len() / pattern.len()));
            }
        }
    }

    /// The memories that it names.
    pub fn ids(&self) -> [usize; 2] {
        match self {
            Self::Accumulate(to, Source::Memory(from)) | Self::Copy(to, Source::Memory(from)) => {
                [to.id, from.id]
            }
            Self::New(to, _)
            | Self::Add(to, ..)
            | Self::MixIn(to, _)
            | Self::Accumulate(to, _)
            | Self::Copy(to, _)
            | Self::Fill(to, _) => [to.id; 2],
            Self::Drop(id) => [*id; 2],
        }
    }
}
