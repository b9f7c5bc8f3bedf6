//! AQL packets, as in `hsa.h` and `hsa_ext_amd.h`, and the rules that they must keep.

use crate::queue::Halt;

const MAX_WORKGROUP: u64 = 1024;

pub const TYPE_INVALID: u8 = 1;
const TYPE_VENDOR: u8 = 0;
const TYPE_DISPATCH: u8 = 2;
const TYPE_BARRIER_AND: u8 = 3;
const TYPE_BARRIER_OR: u8 = 5;
const VENDOR_PM4: u64 = 1;
const VENDOR_BARRIER_VALUE: u64 = 2;
const SCOPE_SYSTEM: u64 = 2;

/// What the command processor writes to a queue's inactive signal, and ROCr's
/// `DynamicQueueEventsHandler` turns into a status.
#[derive(Clone, Copy, Debug)]
#[repr(u64)]
pub enum QueueError {
    Dimensions = 2,
    GroupSegment = 4,
    Code = 8,
    Format = 32,
    Workgroup = 64,
    VendorFormat = 256,
    IllegalInstruction = 0x4000_0000,
    Exception = 0x8000_0000,
}

impl QueueError {
    pub fn because(self, report: impl ToString) -> Halt {
        Halt::Error(self, report.to_string())
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Packet(pub [u8; 64]);

/// What a valid packet asks for.
pub enum Work {
    Dispatch,
    /// Wait until all, or one, of these signals are zero. Null handles are ignored.
    Barrier {
        signals: [u64; 5],
        all: bool,
    },
    /// Wait until a signal's masked value compares to another.
    BarrierValue {
        signal: u64,
        mask: i64,
        holds: fn(&i64, &i64) -> bool,
        value: i64,
    },
    /// Raw commands, which ROCr sends only to flush caches. The simulator has none.
    Pm4,
}

impl Packet {
    fn field(&self, offset: usize, size: usize) -> u64 {
        let mut bytes = [0; 8];
        bytes[..size].copy_from_slice(&self.0[offset..offset + size]);
        u64::from_le_bytes(bytes)
    }

    /// Whether all earlier packets must complete before this one starts.
    pub fn has_barrier_bit(&self) -> bool {
        self.field(0, 2) & 1 << 8 != 0
    }

    fn fence_scopes(&self) -> [u64; 2] {
        [9, 11].map(|shift| self.field(0, 2) >> shift & 3)
    }

    pub fn has_system_fence(&self) -> bool {
        self.fence_scopes().contains(&SCOPE_SYSTEM)
    }

    pub fn private_segment_size(&self) -> u64 {
        self.field(24, 4)
    }

    pub fn kernel_object(&self) -> u64 {
        self.field(32, 8)
    }

    pub fn kernarg_address(&self) -> u64 {
        self.field(40, 8)
    }

    pub fn completion_signal(&self) -> Option<u64> {
        Some(self.field(56, 8)).filter(|handle| *handle != 0)
    }

    pub fn work(&self, max_lds: u32) -> Result<Work, Halt> {
        let header = self.field(0, 2);
        let bad_header = || QueueError::Format.because(format!("bad packet header {header:#06x}"));
        if header >> 13 != 0 || self.fence_scopes().contains(&3) {
            return Err(bad_header());
        }
        match (self.0[0], self.field(2, 1)) {
            (TYPE_DISPATCH, _) => self.check_dispatch(max_lds).map(|()| Work::Dispatch),
            (kind @ (TYPE_BARRIER_AND | TYPE_BARRIER_OR), _) => Ok(Work::Barrier {
                signals: [8, 16, 24, 32, 40].map(|offset| self.field(offset, 8)),
                all: kind == TYPE_BARRIER_AND,
            }),
            (TYPE_VENDOR, VENDOR_PM4) => Ok(Work::Pm4),
            (TYPE_VENDOR, VENDOR_BARRIER_VALUE) => Ok(Work::BarrierValue {
                signal: self.field(8, 8),
                value: self.field(16, 8) as i64,
                mask: self.field(24, 8) as i64,
                holds: match self.field(32, 4) {
                    0 => i64::eq,
                    1 => i64::ne,
                    2 => i64::lt,
                    3 => i64::ge,
                    other => {
                        let report = format!("unknown signal condition {other}");
                        return Err(QueueError::VendorFormat.because(report));
                    }
                },
            }),
            (TYPE_VENDOR, other) => {
                Err(QueueError::VendorFormat.because(format!("unknown vendor packet {other}")))
            }
            _ => Err(bad_header()),
        }
    }

    fn check_dispatch(&self, max_lds: u32) -> Result<(), Halt> {
        let dimensions = self.field(2, 2);
        let workgroup = [4, 6, 8].map(|offset| self.field(offset, 2));
        let grid = [12, 16, 20].map(|offset| self.field(offset, 4));
        let (lds, kernarg) = (self.field(28, 4), self.kernarg_address());
        let unused_axes_are_one =
            (dimensions as usize..3).all(|axis| grid[axis] == 1 && workgroup[axis] == 1);

        if !(1..=3).contains(&dimensions) || grid.contains(&0) || !unused_axes_are_one {
            Err(QueueError::Dimensions.because(format!(
                "{dimensions} dimensions with grid {grid:?} and work-group {workgroup:?}"
            )))
        } else if !(1..=MAX_WORKGROUP).contains(&workgroup.iter().product()) {
            Err(QueueError::Workgroup.because(format!(
                "work-group {workgroup:?} must have 1 to {MAX_WORKGROUP} work-items"
            )))
        } else if lds > max_lds.into() {
            Err(QueueError::GroupSegment
                .because(format!("{lds} bytes of LDS wanted, of {max_lds}")))
        } else if self.kernel_object() == 0 {
            Err(QueueError::Code.because("the kernel object is null"))
        } else if kernarg % 16 != 0 {
            Err(QueueError::Format
                .because(format!("arguments at {kernarg:#x} are not 16-byte aligned")))
        } else {
            Ok(())
        }
    }
}
