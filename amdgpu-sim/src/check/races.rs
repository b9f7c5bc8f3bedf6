//! Finds waves that touch the same memory with nothing to order them.
//!
//! Most LDS accesses only go into a log. It is replayed into the shadow only when an access comes
//! near one that it could conflict with. Global accesses go there at once, on a single thread.

use super::atomic_code::AtomicCode;
use super::order::Order;
use super::roles::MAX_ATOMIC;
pub(crate) use super::shadow::{Action, Kind};
use super::shadow::{Cell, Event, Events, Id, Shadow};
use crate::ErrorKind;
use crate::error::{Fault, Step};
use crate::op::{Facts, Transfer};
use crate::settings::{Check, Checks};
use crate::simd::{LANES, Portable, Row, Simd, set_bits};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub(crate) offsets: Row,
    /// What is added to each offset.
    pub(crate) origin: u64,
    pub(crate) lanes: u32,
    /// The lanes of a write that store what is there already. Any order gives the same result.
    pub(crate) idle_lanes: u32,
    /// The lanes of a write to LDS that nothing has written before.
    pub(crate) first_lanes: u32,
    pub(crate) site: i32,
    pub(crate) action: Action,
    pub(crate) size: u8,
    pub(crate) kind: Kind,
    pub(crate) wave: u8,
    pub(crate) facts: Facts,
}

#[inline(always)]
pub(crate) fn classify(transfer: &Transfer, facts: Facts) -> (Kind, Action) {
    let (kind, action) = match transfer {
        Transfer::Load { .. } => (Kind::Read, Action::Load),
        Transfer::Store { .. } => (Kind::Write, Action::Store),
        Transfer::Atomic { .. } => (Kind::Update, Action::Atomic),
    };
    (if facts.synchronises { Kind::Sync } else { kind }, action)
}

/// What reports say that an access does, and did.
fn verbs(action: Action) -> [&'static str; 2] {
    match action {
        Action::Load => ["reads", "read"],
        Action::Store => ["writes", "wrote"],
        Action::Atomic => ["atomically updates", "atomically updated"],
    }
}

const MAX_LOG: usize = 2048;

#[derive(Debug)]
pub(crate) struct Races {
    order: Order,
    checks: Checks,
    atomic_code: AtomicCode,
    /// The address that sites count from.
    entry: u64,
    lds: Shadow,
    global: Shadow,
    log: Vec<(Access, u64)>,
    /// For each [`Kind`], a bit for each 64th of the LDS that it has touched since the barrier.
    touched: [u64; 4],
    /// For each, the parts where another wave has done something that it could conflict with.
    suspect: [u64; 4],
    part_shift: u32,
}

/// An earlier access that the present one races with.
struct Conflict {
    other: Event,
    lane: usize,
    address: u64,
}

impl Races {
    pub(crate) fn new() -> Self {
        Self {
            order: Order::default(),
            checks: Checks::NONE,
            atomic_code: AtomicCode::default(),
            entry: 0,
            lds: Shadow::new(),
            global: Shadow::new(),
            log: Vec::new(),
            touched: [0; 4],
            suspect: [0; 4],
            part_shift: 0,
        }
    }

    pub(crate) fn start_dispatch(
        &mut self,
        checks: Checks,
        lds_bytes: u32,
        atomic_code: AtomicCode,
        entry: u64,
    ) {
        self.checks = checks;
        self.atomic_code = atomic_code;
        self.entry = entry;
        self.part_shift = (lds_bytes + 16).next_power_of_two().ilog2().max(6) - 6;
    }

    pub(crate) fn end_dispatch(&mut self) {
        if self.checks.has(Check::GlobalRaces) {
            self.global = Shadow::new();
            self.order.forget_groups();
        }
    }

    pub(crate) fn start_group(&mut self, id: [u32; 3]) {
        self.order
            .start_group(id, self.checks.has(Check::GlobalRaces));
        self.pass_barrier();
    }

    pub(crate) fn pass_barrier(&mut self) {
        self.log.clear();
        self.lds.forget();
        self.order.pass_barrier();
        self.touched = [0; 4];
    }

    #[inline(always)]
    pub(crate) fn switch_wave(&mut self) {
        let [reads, writes, updates, syncs] = self.touched;
        self.suspect = [
            writes | updates,
            reads | writes | updates | syncs,
            reads | writes,
            writes,
        ];
    }

    /// Follows every access that may acquire or release.
    #[inline(always)]
    pub(crate) fn synchronise(&mut self, wave: u8, facts: Facts, has_been_noted: bool) {
        if !has_been_noted {
            self.order.tick();
        }
        if facts.acquires {
            self.order.acquire(wave);
        }
        if facts.releases {
            self.order.release(wave);
        }
    }

    /// Notes an access to the LDS from `first` to `last`. `polls` is its routine's.
    #[inline(always)]
    pub(crate) fn note_lds(&mut self, access: Access, first: u32, last: u32, polls: bool) -> Step {
        let (first, last) = (first >> self.part_shift, last >> self.part_shift);
        let parts = u64::MAX.wrapping_shl(first) & u64::MAX.wrapping_shr(63 - last);
        let is_suspect = self.suspect[access.kind as usize] & parts != 0;
        self.touched[access.kind as usize] |= parts;
        self.log.push((access, self.order.tick()));
        if is_suspect || self.log.len() == MAX_LOG {
            self.replay(polls)
        } else {
            Ok(())
        }
    }

    /// Only the last access of the log can be in conflict.
    #[inline(never)]
    fn replay(&mut self, polls: bool) -> Step {
        let mut log = std::mem::take(&mut self.log);
        let mut outcome = Ok(());
        for (access, time) in &log {
            if let Some(conflict) = self.mark(access, *time, false, polls) {
                let place = format!("LDS offset {}", conflict.address);
                outcome = Err(self.report(ErrorKind::LdsRace, access, &conflict, &place));
            }
        }
        log.clear();
        self.log = log;
        outcome
    }

    /// Notes a global access. `describe` gives the words for an address.
    pub(crate) fn note_global(
        &mut self,
        access: &Access,
        polls: bool,
        describe: impl Fn(u64) -> String,
    ) -> Step {
        let time = self.order.tick();
        let Some(conflict) = self.mark(access, time, true, polls) else {
            return Ok(());
        };
        let place = describe(conflict.address);
        let mut fault = self.report(ErrorKind::GlobalRace, access, &conflict, &place);
        fault.address = Some(conflict.address);
        Err(fault)
    }

    /// Enters an access in the shadow of global memory, or of the LDS.
    fn mark(
        &mut self,
        access: &Access,
        time: u64,
        is_global: bool,
        polls: bool,
    ) -> Option<Conflict> {
        let shadow = match is_global {
            true => &mut self.global,
            false => &mut self.lds,
        };
        let first = access.offsets[access.lanes.trailing_zeros() as usize % LANES];
        let has_one_address = access.lanes & !Portable.equal(&access.offsets, &[first; LANES]) == 0;
        let code = self.entry.wrapping_add_signed(access.site.into());
        let event = Event {
            time,
            site: access.site,
            wave: access.wave,
            kind: access.kind,
            is_variable: has_one_address && access.size <= MAX_ATOMIC,
            is_marked: !is_global && access.size <= MAX_ATOMIC && self.atomic_code.contains(code),
            may_be_speculative: has_one_address && access.facts.may_be_discarded,
            modifies: access.facts.modifies,
            action: access.action,
            size: access.size,
        };
        let mut judge = Judge {
            id: shadow.add(event),
            event,
            order: &self.order,
            reports_variables: self.checks.has(Check::VariableRaces) && !polls,
            polls,
            has_read_a_flag: false,
        };
        let lanes = match has_one_address && access.kind != Kind::Write {
            true => access.lanes & access.lanes.wrapping_neg(),
            false => access.lanes,
        };
        for lane in set_bits(lanes) {
            let start = access.origin.wrapping_add(access.offsets[lane].into());
            let is_whole = (start | u64::from(access.size)).is_multiple_of(4);
            let [is_idle, is_first] =
                [access.idle_lanes, access.first_lanes].map(|mask| mask >> lane & 1 != 0);
            let mut done = 0;
            while done < usize::from(access.size) {
                let address = start.wrapping_add(done as u64);
                let (cell, size, events) = shadow.cell(address, if is_whole { 4 } else { 1 });
                if let Some(other) = judge.enter(address, cell, events, is_idle, is_first) {
                    return Some(Conflict {
                        other,
                        lane,
                        address,
                    });
                }
                done += size;
            }
        }
        if judge.has_read_a_flag {
            self.order.acquire(access.wave);
        }
        None
    }

    #[cold]
    fn report(
        &self,
        kind: ErrorKind,
        access: &Access,
        conflict: &Conflict,
        place: &str,
    ) -> Box<Fault> {
        let ([does, _], [_, did]) = (verbs(access.action), verbs(conflict.other.action));
        let wave = conflict.other.wave;
        let text = match self.order.other_group(conflict.other.time) {
            None => format!("{does} {place}, which wave {wave} {did} with no barrier between"),
            Some([x, y, z]) => format!(
                "{does} {place}, which work-group ({x}, {y}, {z}) {did}; work-groups run in any \
                 order, so use an atomic or a second launch"
            ),
        };
        let mut fault = Fault::new(kind, text);
        fault.lane = Some(conflict.lane);
        fault.other_site = Some(("the other access", conflict.other.site));
        fault
    }
}

/// Whether `load` may meet `narrow` at `address` only because a compiler rounded three elements up to four.
fn may_be_widened_over(load: &Event, narrow: &Event, address: u64) -> bool {
    let (size, element) = (u64::from(load.size), u64::from(load.size / 4));
    load.action == Action::Load
        && size.is_power_of_two()
        && u64::from(narrow.size) <= element
        && address % size >= size - element
}

/// Compares one access with what the cells remember.
struct Judge<'a> {
    id: Id,
    event: Event,
    order: &'a Order,
    reports_variables: bool,
    polls: bool,
    /// Whether it read a variable that another wave may have set with an atomic store.
    has_read_a_flag: bool,
}

impl Judge<'_> {
    #[inline(always)]
    fn enter(
        &mut self,
        address: u64,
        cell: &mut Cell,
        events: &Events,
        is_idle: bool,
        is_first: bool,
    ) -> Option<Event> {
        let kind = self.event.kind;
        if is_idle && kind == Kind::Write {
            // An idle write joins the writers of that value, or else depends on it like a read.
            match events.get(cell.write) {
                Some(writer) => cell.is_shared_write |= !self.is_ordered(writer),
                None => self.remember(&mut cell.reads, events),
            }
            return None;
        }
        if self.event.is_marked && kind == Kind::Read {
            // These two ways of setting a flag never reach `is_race`.
            self.has_read_a_flag |= cell.is_shared_write || events.get(cell.sync).is_some();
        }
        let write = match cell.is_shared_write && kind != Kind::Write {
            true => 0,
            false => cell.write,
        };
        let others = match kind {
            Kind::Read => [write, cell.updates[0], cell.updates[1], 0, 0, 0],
            Kind::Update => [write, cell.reads[0], cell.reads[1], 0, 0, 0],
            Kind::Sync => [write, 0, 0, 0, 0, 0],
            Kind::Write => {
                let ([a, b], [c, d]) = (cell.reads, cell.updates);
                [write, a, b, c, d, cell.sync]
            }
        };
        for id in others {
            if let Some(other) = events.get(id)
                && !self.is_ordered(other)
                && !may_be_widened_over(&self.event, other, address)
                && !may_be_widened_over(other, &self.event, address)
                && self.is_race(other, cell, events, is_first)
            {
                return Some(*other);
            }
        }
        match kind {
            Kind::Read => self.remember(&mut cell.reads, events),
            Kind::Update => self.remember(&mut cell.updates, events),
            Kind::Sync => cell.sync = self.id,
            Kind::Write => {
                (cell.write, cell.is_first_write, cell.is_shared_write) = (self.id, is_first, false)
            }
        }
        None
    }

    #[inline(always)]
    fn is_ordered(&self, other: &Event) -> bool {
        self.order
            .may_precede(other.time, other.wave, self.event.wave)
    }

    /// Whether two accesses with no order are a bug, and not atomic loads and stores.
    #[cold]
    fn is_race(&mut self, other: &Event, cell: &Cell, events: &Events, is_first: bool) -> bool {
        let event = &self.event;
        let is_store = |event: &Event| event.action == Action::Store;
        // One side may see LDS that nothing has written, which no atomic makes right.
        let sees_junk = match (is_store(event), is_store(other)) {
            (true, false) => is_first,
            (false, true) => cell.is_first_write,
            _ => false,
        };
        let is_speculative = event.may_be_speculative || other.may_be_speculative;
        if sees_junk && !is_speculative {
            return true;
        }
        if event.kind == Kind::Sync || events.get(cell.sync).is_some() {
            return false;
        }
        let is_marked_or_atomic = |event: &Event| event.is_marked || event.action == Action::Atomic;
        let may_be_atomic = (is_marked_or_atomic(event) && is_marked_or_atomic(other))
            || (event.is_variable && other.is_variable && !(event.modifies && other.modifies));
        if !may_be_atomic && !is_speculative {
            return true;
        }
        if !self.order.is_in_group(other.time) {
            // An atomic load between groups has cache bits, where an atomic store may have none.
            return !self.polls || event.kind == Kind::Read || other.kind == Kind::Read;
        }
        self.has_read_a_flag |= event.kind == Kind::Read;
        self.reports_variables
    }

    /// Keeps this access, and the one before it that is likeliest to race with a later one.
    #[inline(always)]
    fn remember(&self, [last, other]: &mut [Id; 2], events: &Events) {
        let is_foreign = |id| (events.get(id)).is_some_and(|it| !self.order.is_in_group(it.time));
        if let Some(event) = events.get(*last)
            && (event.wave != self.event.wave || is_foreign(*last))
            && !is_foreign(*other)
        {
            *other = *last;
        }
        *last = self.id;
    }
}
