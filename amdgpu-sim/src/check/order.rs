//! Whether one access may have been ordered before another.
//!
//! Barriers are known exactly. Flags and locks are judged cautiously: an access may precede another
//! if its wave has since made what could be a release, and the other's wave what could be an acquire.

/// Counts the accesses that the checks have seen.
pub(super) type Time = u64;

const MAX_WAVES: usize = 32;

#[derive(Clone, Copy, Debug, Default)]
struct Group {
    id: [u32; 3],
    start: Time,
    /// The last release by any of its waves.
    released: Time,
}

#[derive(Debug, Default)]
pub(super) struct Order {
    now: Time,
    group: Group,
    /// The launch's earlier groups, if they are wanted.
    earlier: Vec<Group>,
    /// The group's last barrier, its last acquire, and its last acquire before that barrier.
    barrier: Time,
    last_acquire: Time,
    shared_acquire: Time,
    /// Each wave's last. Those before the group's start are left over from other groups.
    acquired: [Time; MAX_WAVES],
    released: [Time; MAX_WAVES],
}

impl Order {
    #[inline(always)]
    pub(super) fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    pub(super) fn forget_groups(&mut self) {
        self.earlier = Vec::new();
    }

    pub(super) fn start_group(&mut self, id: [u32; 3], keeps_last: bool) {
        if keeps_last {
            self.earlier.push(self.group);
        }
        self.group = Group {
            id,
            start: self.tick(),
            released: 0,
        };
    }

    #[inline(always)]
    pub(super) fn pass_barrier(&mut self) {
        (self.barrier, self.shared_acquire) = (self.tick(), self.last_acquire);
    }

    #[inline(always)]
    pub(super) fn acquire(&mut self, wave: u8) {
        self.acquired[usize::from(wave) % MAX_WAVES] = self.now;
        self.last_acquire = self.now;
    }

    #[inline(always)]
    pub(super) fn release(&mut self, wave: u8) {
        self.released[usize::from(wave) % MAX_WAVES] = self.now;
        self.group.released = self.now;
    }

    pub(super) fn is_in_group(&self, time: Time) -> bool {
        time > self.group.start
    }

    fn earlier_group(&self, time: Time) -> Option<&Group> {
        let after = self.earlier.partition_point(|group| group.start < time);
        self.earlier[..after].last()
    }

    /// The ID of the group that made the access at `time`, unless that is the running one.
    pub(super) fn other_group(&self, time: Time) -> Option<[u32; 3]> {
        let group = self.earlier_group(time)?;
        (!self.is_in_group(time)).then_some(group.id)
    }

    /// Whether the access by `other` at `time` may precede what `wave` does now.
    pub(super) fn may_precede(&self, time: Time, other: u8, wave: u8) -> bool {
        let acquired = self.acquired[usize::from(wave)].max(self.shared_acquire);
        let has_acquired = self.is_in_group(acquired) && time < acquired;
        if self.is_in_group(time) {
            let has_released = time < self.released[usize::from(other)];
            other == wave || time < self.barrier || has_acquired && has_released
        } else {
            has_acquired && (self.earlier_group(time)).is_none_or(|group| time < group.released)
        }
    }
}
