//! Finds waves that touch the same LDS between two barriers.
//!
//! Most accesses only go into a log. It is replayed into an exact map of who touched what only when
//! the span of an access overlaps one that it could conflict with.

use crate::ErrorKind;
use crate::alu::Row;
use crate::error::{Fault, Step};
use crate::exec::set_bits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Read,
    Write,
    Atomic,
    /// An exchange or a compare-and-swap, whose loops start with a plain read.
    Exchange,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub(crate) addresses: Row,
    pub(crate) lanes: u32,
    /// The lanes of a write that store what is there already. Any order gives the same result.
    pub(crate) idle_lanes: u32,
    pub(crate) size: u8,
    pub(crate) kind: Kind,
    pub(crate) wave: u8,
    pub(crate) site: i32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    const EMPTY: Self = Self {
        start: u32::MAX,
        end: 0,
    };

    #[inline(always)]
    fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    #[inline(always)]
    fn include(&mut self, other: Self) {
        *self = Self {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
        };
    }
}

/// Which waves have done something: none, one (its number plus one) or several.
type Waves = u8;
const NONE: Waves = 0;
const SEVERAL: Waves = u8::MAX;

#[derive(Clone, Copy, Debug, Default)]
struct Cell {
    epoch: u64,
    /// For each [`Kind`].
    waves: [Waves; 4],
    sites: [i32; 4],
}

const MAX_LOG: usize = 2048;

#[derive(Debug)]
pub(crate) struct Races {
    log: Vec<Access>,
    /// The spans of each kind of access: so far, and before the running wave's time slice.
    spans: [Span; 4],
    earlier: [Span; 4],
    cells: Vec<Cell>,
    /// Cells are words until an access needs them to be bytes.
    cell_shift: u32,
    bytes: usize,
    /// Cells of other epochs count as untouched.
    epoch: u64,
}

impl Kind {
    #[inline(always)]
    fn conflicts(self) -> &'static [Self] {
        match self {
            Self::Read => &[Self::Write, Self::Atomic],
            Self::Write => &[Self::Write, Self::Read, Self::Atomic, Self::Exchange],
            Self::Atomic => &[Self::Write, Self::Read],
            Self::Exchange => &[Self::Write],
        }
    }

    fn verbs(self) -> [&'static str; 2] {
        match self {
            Self::Read => ["reads", "read"],
            Self::Write => ["writes", "wrote"],
            _ => ["atomically updates", "atomically updated"],
        }
    }
}

impl Races {
    pub(crate) fn new() -> Self {
        let spans = [Span::EMPTY; 4];
        Self {
            log: Vec::new(),
            spans,
            earlier: spans,
            cells: Vec::new(),
            cell_shift: 2,
            bytes: 0,
            epoch: 0,
        }
    }

    pub(crate) fn start_group(&mut self, lds_bytes: usize) {
        (self.bytes, self.cell_shift) = (lds_bytes, 2);
        self.pass_barrier();
    }

    pub(crate) fn pass_barrier(&mut self) {
        self.log.clear();
        (self.spans, self.earlier) = ([Span::EMPTY; 4], [Span::EMPTY; 4]);
        self.epoch += 1;
    }

    pub(crate) fn switch_wave(&mut self) {
        self.earlier = self.spans;
    }

    /// Notes an access that lies within `span`, which lies within the LDS.
    #[inline(always)]
    pub(crate) fn note(&mut self, access: &Access, span: Span) -> Step {
        self.spans[access.kind as usize].include(span);
        let suspect = access
            .kind
            .conflicts()
            .iter()
            .any(|&kind| self.earlier[kind as usize].overlaps(span));
        self.log.push(*access);
        if suspect || self.log.len() == MAX_LOG {
            self.replay()
        } else {
            Ok(())
        }
    }

    #[inline(never)]
    fn replay(&mut self) -> Step {
        let mut log = std::mem::take(&mut self.log);
        let outcome = log.iter().try_for_each(|access| self.mark(access));
        log.clear();
        self.log = log;
        outcome
    }

    fn make_cells(&mut self, shift: u32) {
        let count = self.bytes.div_ceil(1 << shift);
        if self.cells.len() < count {
            self.cells.resize(count, Cell::default());
        }
        if shift < self.cell_shift {
            (0..count)
                .rev()
                .for_each(|byte| self.cells[byte] = self.cells[byte / 4]);
            self.cell_shift = shift;
        }
    }

    fn mark(&mut self, access: &Access) -> Step {
        let low_bits = access
            .addresses
            .iter()
            .fold(access.size.into(), |bits: u32, address| bits | address);
        self.make_cells(if low_bits % 4 == 0 {
            self.cell_shift
        } else {
            0
        });
        let (me, count) = (access.wave + 1, usize::from(access.size) >> self.cell_shift);
        for lane in set_bits(access.lanes) {
            let first = (access.addresses[lane] >> self.cell_shift) as usize;
            for (index, cell) in (first..).zip(self.cells[first..].iter_mut().take(count)) {
                if cell.epoch != self.epoch {
                    *cell = Cell {
                        epoch: self.epoch,
                        ..Cell::default()
                    };
                }
                let idle = access.idle_lanes >> lane & 1 != 0;
                // An idle write joins the writers of that value, or else depends on it like a read.
                let kind = if idle && cell.waves[Kind::Write as usize] == NONE {
                    Kind::Read
                } else {
                    access.kind
                };
                let clashes = |&other: &Kind| match cell.waves[other as usize] {
                    // Several writers all wrote one value.
                    SEVERAL => other != Kind::Write || kind == Kind::Write,
                    waves => waves != NONE && waves != me,
                };
                if !idle && let Some(other) = kind.conflicts().iter().copied().find(clashes) {
                    return Err(report(access, lane, index << self.cell_shift, cell, other));
                }
                let waves = &mut cell.waves[kind as usize];
                if *waves != me {
                    *waves = if *waves == NONE { me } else { SEVERAL };
                    cell.sites[kind as usize] = access.site;
                }
            }
        }
        Ok(())
    }
}

#[cold]
fn report(access: &Access, lane: usize, offset: usize, cell: &Cell, other: Kind) -> Box<Fault> {
    let who = match cell.waves[other as usize] {
        SEVERAL => "other waves".into(),
        wave => format!("wave {}", wave - 1),
    };
    let ([does, _], [_, did]) = (access.kind.verbs(), other.verbs());
    let text = format!("{does} LDS offset {offset}, which {who} {did} with no barrier between");
    let mut fault = Fault::new(ErrorKind::LdsRace, text);
    (fault.lane, fault.other_site) = (Some(lane), Some(cell.sites[other as usize]));
    fault
}
