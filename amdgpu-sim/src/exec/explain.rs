//! The words for accesses that may not happen.

use super::setup::Dispatch;
use super::windows::Wanted;
use crate::ErrorKind;
use crate::error::Fault;
use crate::memory::describe_access;
use crate::op::{MemoryOp, Transfer};

/// Why lanes could not go together.
pub(super) enum Miss {
    Scattered,
    Global(u64),
    Misaligned(u64),
    Lds(u32),
    Scratch(u32),
    /// A check's finding, which names its lane.
    Found(Box<Fault>),
}

/// What the one lane of `op` at `address` wants.
#[inline(always)]
pub(super) fn wanted_by(op: &MemoryOp, address: u64) -> Wanted {
    Wanted {
        address,
        len: op.size.into(),
        writes: !matches!(op.transfer, Transfer::Load { .. }),
        may_be_widened: !matches!(op.transfer, Transfer::Store { .. }),
        origin: op.facts.origin,
    }
}

#[cold]
pub(super) fn out_of_bounds(wanted: Wanted, dispatch: &Dispatch<'_>) -> Box<Fault> {
    let (memory, size) = (&dispatch.memory, wanted.len as u8);
    match wanted.argument_left(dispatch) {
        Some(own) => memory.fault_outside(own, wanted.address, size, wanted.writes),
        None => memory.fault(wanted.address, size, wanted.writes),
    }
}

#[cold]
pub(super) fn explain(miss: Miss, op: &MemoryOp, dispatch: &Dispatch<'_>) -> Box<Fault> {
    let writes = !matches!(op.transfer, Transfer::Load { .. });
    let access = describe_access(op.size, writes);
    match miss {
        Miss::Found(fault) => fault,
        Miss::Scattered => unreachable!("one lane has one address"),
        Miss::Global(address) => out_of_bounds(wanted_by(op, address), dispatch),
        Miss::Misaligned(address) => {
            let text = format!(
                "updates {address:#x}, which is not aligned to {} bytes",
                op.size
            );
            let mut fault = Fault::new(ErrorKind::Invalid, text);
            fault.address = Some(address);
            fault
        }
        Miss::Lds(offset) => {
            let (offset, size) = (offset as i32, dispatch.shape.lds_bytes);
            let mut text =
                format!("{access} at offset {offset} of the LDS, which has {size} bytes");
            let mut argument = None;
            if let Some((name, start)) = last_local_argument(dispatch)
                && offset >= start
            {
                let (offset, size) = (offset - start, size as i32 - start);
                let called = match &name {
                    Some(name) => format!("`{name}`"),
                    None => "the last `local` argument".into(),
                };
                text += &format!("; that is offset {offset} of {called}, which has {size} bytes");
                argument = name.map(|name| (name, offset.into()));
            }
            let mut fault = Fault::new(ErrorKind::LdsOutOfRange, text);
            fault.argument = argument;
            fault
        }
        Miss::Scratch(offset) => {
            let (offset, size) = (offset as i32, dispatch.shape.scratch_bytes);
            let text = format!(
                "{access} at offset {offset} of its private memory, which has {size} bytes"
            );
            Fault::new(ErrorKind::OutOfBounds, text)
        }
    }
}

/// The name of the argument that ends the LDS, and where it starts.
fn last_local_argument(dispatch: &Dispatch<'_>) -> Option<(Option<String>, i32)> {
    let (name, place) = dispatch.kernel?.last_local_argument()?;
    let mut start = [0xff; 4];
    dispatch
        .memory
        .read_some(dispatch.kernarg + u64::from(place), &mut start);
    Some((name, u32::from_le_bytes(start).try_into().ok()?))
}
