//! For each word or byte of a memory, the last accesses to it.

use std::collections::BTreeMap;

use super::order::Time;

const PAGE_BYTES: usize = 1024;
/// Beyond either, all is forgotten, which keeps a launch's shadow under 700 MB.
const MAX_CELLS: usize = 16 << 20;
const MAX_EVENTS: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Read,
    Write,
    /// An atomic that returns nothing, and so learns nothing.
    Update,
    /// Any access that looks meant to meet other waves': to a flag, a lock or a ticket counter.
    Sync,
}

/// What an instruction does, whatever it is meant for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Load,
    Store,
    Atomic,
}

/// One access by the lanes of a row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Event {
    pub(super) time: Time,
    pub(super) site: i32,
    pub(super) wave: u8,
    pub(super) kind: Kind,
    /// Whether all its lanes had one address, and an atomic could have its size.
    pub(super) is_variable: bool,
    /// Whether it is narrow enough for an atomic, in a function that has atomic LDS loads or stores.
    pub(super) is_marked: bool,
    /// Whether it may be a load that the compiler took out of a condition.
    pub(super) may_be_speculative: bool,
    pub(super) modifies: bool,
    pub(super) action: Action,
    pub(super) size: u8,
}

/// An event's number. Those below [`Events::first`] are forgotten.
pub(super) type Id = u32;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cell {
    pub(super) write: Id,
    pub(super) sync: Id,
    /// The last, and one by another wave.
    pub(super) reads: [Id; 2],
    pub(super) updates: [Id; 2],
    /// Whether the write is the first since the memory was made.
    pub(super) is_first_write: bool,
    /// Whether other waves wrote the same value, so that any of them may read it.
    pub(super) is_shared_write: bool,
}

#[derive(Debug)]
pub(super) struct Shadow {
    pub(super) events: Events,
    /// A page's cells are words until an access needs them to be bytes.
    pages: Vec<Vec<Cell>>,
    page_indices: BTreeMap<u64, usize>,
    last_page: Option<(u64, usize)>,
    cells: usize,
}

#[derive(Debug)]
pub(super) struct Events {
    list: Vec<Event>,
    first: Id,
}

impl Events {
    pub(super) fn get(&self, id: Id) -> Option<&Event> {
        self.list.get(id.checked_sub(self.first)? as usize)
    }
}

impl Shadow {
    pub(super) fn new() -> Self {
        Self {
            events: Events {
                list: Vec::new(),
                first: 1,
            },
            pages: Vec::new(),
            page_indices: BTreeMap::new(),
            last_page: None,
            cells: 0,
        }
    }

    #[inline(always)]
    pub(super) fn forget(&mut self) {
        self.events.first += self.events.list.len() as Id;
        self.events.list.clear();
    }

    pub(super) fn add(&mut self, event: Event) -> Id {
        if self.cells > MAX_CELLS
            || self.events.list.len() == MAX_EVENTS
            || self.events.first > Id::MAX / 2
        {
            *self = Self::new();
        }
        self.events.list.push(event);
        self.events.first + self.events.list.len() as Id - 1
    }

    /// The cell at `address`, and its size: 4 only if that is `wanted`.
    #[inline(always)]
    pub(super) fn cell(&mut self, address: u64, wanted: usize) -> (&mut Cell, usize, &Events) {
        let (number, offset) = (address / PAGE_BYTES as u64, address as usize % PAGE_BYTES);
        let index = match self.last_page {
            Some((last, index)) if last == number => index,
            _ => self.find_page(number),
        };
        let page = &mut self.pages[index];
        if page.len() < PAGE_BYTES && wanted < 4 {
            self.cells += PAGE_BYTES - page.len();
            *page = page.iter().flat_map(|&cell| [cell; 4]).collect();
        }
        match page.len() {
            PAGE_BYTES => (&mut page[offset], 1, &self.events),
            _ => (&mut page[offset / 4], 4, &self.events),
        }
    }

    fn find_page(&mut self, number: u64) -> usize {
        let index = *self.page_indices.entry(number).or_insert(self.pages.len());
        if index == self.pages.len() {
            self.pages.push(vec![Cell::default(); PAGE_BYTES / 4]);
            self.cells += PAGE_BYTES / 4;
        }
        self.last_page = Some((number, index));
        index
    }
}
