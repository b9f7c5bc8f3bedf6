//! Choosing operations that are valid, with sizes near those at which a transfer changes its way.

use super::operation::{Operation, Origin, Region, Source};

const SHORT_EDGES: [usize; 6] = [4, 16, 48, 256, 1008, 4096];
const LONG_EDGES: [usize; 6] = [64 << 10, 64 << 10, 64 << 10, 128 << 10, 1 << 20, 4 << 20];
/// The most bytes for a launch of the tests' kernels, which only cost time beyond that.
const MOST_LAUNCHED: usize = 4200;

#[derive(Clone, Copy)]
struct Known {
    id: usize,
    len: usize,
    is_writable: bool,
    is_pinned: bool,
    is_owned: bool,
}

pub struct Generator {
    pub random: fastrand::Rng,
    live: Vec<Known>,
    next_id: usize,
    /// In a graph, the first ID of its temporaries.
    first_temporary: Option<usize>,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            live: Vec::new(),
            next_id: 0,
            first_temporary: None,
        }
    }

    /// Gives an ID to device memory that someone else owns.
    pub fn adopt(&mut self, len: usize, is_writable: bool) -> usize {
        self.enter(len, is_writable, false, false)
    }

    fn enter(&mut self, len: usize, is_writable: bool, is_pinned: bool, is_owned: bool) -> usize {
        let id = self.next_id;
        self.next_id += 1;
        self.live.push(Known {
            id,
            len,
            is_writable,
            is_pinned,
            is_owned,
        });
        id
    }

    pub fn all(&self) -> Vec<Region> {
        let whole = |&Known { id, len, .. }| Region { id, bytes: 0..len };
        self.live.iter().map(whole).collect()
    }

    fn near(&mut self, edges: &[usize]) -> usize {
        let edge = self.random.choice(edges).unwrap();
        edge + self.random.choice([0, 3, 4, 4, 5, 8, 11]).unwrap() - 4
    }

    fn bytes(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.random.fill(&mut bytes);
        bytes
    }

    fn choose(&mut self, accepts: impl Fn(&Known) -> bool) -> Option<Known> {
        let takes_pinned = self.first_temporary.is_none();
        let suits = |known: &&Known| accepts(known) && (takes_pinned || !known.is_pinned);
        let candidates: Vec<_> = self.live.iter().filter(suits).collect();
        self.random.choice(candidates).copied()
    }

    /// A multiple of `unit`, up to `most`.
    fn length(&mut self, most: usize, unit: usize) -> usize {
        let len = match self.random.u32(..4) {
            0 => most,
            1 => self.random.usize(..=most),
            2 if most > LONG_EDGES[0] => self.near(&LONG_EDGES),
            _ => self.near(&SHORT_EDGES),
        };
        len.min(most) / unit * unit
    }

    /// `len` bytes between two offsets, of which the first is aligned.
    fn place(&mut self, id: usize, [from, to]: [usize; 2], len: usize, align: usize) -> Region {
        let offset = match self.random.bool() {
            true => 0,
            false => self.random.usize(..=to - from - len) / align * align,
        };
        let bytes = from + offset..from + offset + len;
        Region { id, bytes }
    }

    pub fn readable(&mut self) -> Region {
        let Known { id, len: all, .. } = self.choose(|_| true).unwrap();
        let len = self.length(all, 1);
        self.place(id, [0, all], len, 1)
    }

    fn writable(&mut self, most: usize, unit: usize, align: usize) -> Region {
        let Known { id, len: all, .. } = self.choose(|known| known.is_writable).unwrap();
        let len = self.length(all.min(most), unit);
        self.place(id, [0, all], len, align)
    }

    fn source(&mut self, to: &Region, align: usize) -> Source {
        let len = to.bytes.len();
        let has_room = |known: &Known| match known.id == to.id {
            true => to.bytes.start >= len || known.len - to.bytes.end >= len,
            false => known.len >= len,
        };
        let from = match self.choose(has_room) {
            Some(from) if self.random.u32(..4) != 0 => from,
            _ => return Source::Host(self.bytes(len)),
        };
        let room = if from.id != to.id {
            [0, from.len]
        } else if to.bytes.start >= len {
            [0, to.bytes.start]
        } else {
            [to.bytes.end, from.len]
        };
        Source::Memory(self.place(from.id, room, len, align))
    }

    fn allocation(&mut self) -> Operation {
        let is_in_graph = self.first_temporary.is_some();
        let len = match self.random.u32(..10) {
            0 if !is_in_graph => self.near(&LONG_EDGES),
            _ => self.near(&SHORT_EDGES[2..]),
        };
        let origin = match self.random.u32(..4) {
            0 => Origin::Zeros,
            1 => Origin::Upload(self.bytes(len)),
            // Two of these make a graph's temporaries share memory.
            _ if is_in_graph => Origin::Oversized(17 << 20),
            2 => Origin::Oversized(self.random.usize(..40_000)),
            _ => Origin::Pinned,
        };
        let id = self.enter(len, true, matches!(origin, Origin::Pinned), true);
        Operation::New(Region { id, bytes: 0..len }, origin)
    }

    pub fn operation(&mut self) -> Operation {
        let first = self.first_temporary.unwrap_or(0);
        match self.random.u32(..20) {
            0..4 => self.allocation(),
            4..7 => match self.choose(|known| known.is_owned && known.id >= first) {
                Some(Known { id, .. }) => {
                    self.live.retain(|known| known.id != id);
                    Operation::Drop(id)
                }
                None => self.allocation(),
            },
            7..9 => {
                let to = self.writable(MOST_LAUNCHED, 4, 4);
                let count = to.bytes.len() / 4;
                Operation::Add(to, count, self.random.u32(..))
            }
            9..11 => {
                let Known { id, len, .. } = self.choose(|known| known.is_writable).unwrap();
                Operation::MixIn(self.place(id, [0, len], 4, 4), self.random.u32(..))
            }
            11..15 => {
                let to = self.writable(MOST_LAUNCHED, 4, 4);
                let from = self.source(&to, 4);
                Operation::Accumulate(to, from)
            }
            15..19 => {
                let to = self.writable(usize::MAX, 1, 1);
                let from = self.source(&to, 1);
                Operation::Copy(to, from)
            }
            _ => {
                let size = self.random.choice([1, 3, 4, 16, 32]).unwrap();
                Operation::Fill(self.writable(usize::MAX, size, 1), self.bytes(size))
            }
        }
    }

    /// Operations for a graph, which drop all that they allocate.
    pub fn part(&mut self) -> Vec<Operation> {
        let first = *self.first_temporary.insert(self.next_id);
        let len = self.random.usize(..12);
        let mut operations: Vec<_> = (0..len).map(|_| self.operation()).collect();
        let temporaries = self.live.extract_if(.., |known| known.id >= first);
        operations.extend(temporaries.map(|known| Operation::Drop(known.id)));
        self.first_temporary = None;
        operations
    }

    /// The same operations with other scalars and grids, if their memory is still there, or else others.
    pub fn vary(&mut self, part: &[Operation]) -> Vec<Operation> {
        let is_there = |id| {
            let drops_it = |operation: &_| matches!(operation, Operation::Drop(it) if *it == id);
            self.live.iter().any(|known| known.id == id) || part.iter().any(drops_it)
        };
        if !part.iter().flat_map(Operation::ids).all(is_there) || self.random.u32(..6) == 0 {
            return self.part();
        }
        let mut part = part.to_vec();
        for operation in &mut part {
            match operation {
                Operation::Add(to, count, amount) => {
                    *count = self.random.usize(..=to.bytes.len() / 4);
                    *amount = self.random.u32(..);
                }
                Operation::MixIn(_, value) => *value = self.random.u32(..),
                Operation::Fill(_, pattern) => self.random.fill(pattern),
                _ => {}
            }
        }
        part
    }
}
