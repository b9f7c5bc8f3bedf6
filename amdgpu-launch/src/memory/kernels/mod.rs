//! This crate's own kernels, which copy and fill.
//!
//! A runtime's copy costs many launches, leaves the queue, and cannot be part of a graph. These are
//! ordinary launches. A test builds the folder `objects` from `transfer.c`.

mod objects;

use std::cell::Cell;

use amdgpu_object::signature::Signature;
use amdgpu_object::{CodeObject, Processor};

use crate::backend::context::Context;
use crate::backend::dispatch::{Dispatch, Geometry};
use crate::backend::location::{Location, Place};
use crate::backend::raw::{RawKernel, RawModule};
use crate::error::Result;

/// The bytes that one work-item moves. A pattern is as long.
pub(crate) const PIECE: usize = 16;
const GROUP: u32 = 256;
/// The most bytes for one launch, which counts them in 32 bits.
pub(crate) const MOST_BYTES: usize = 1 << 30;
/// The most bytes that a launch's arguments carry, and the most for the cheaper kernel.
pub(crate) const MOST_WRITTEN: usize = 1008;
const SHORT_WRITE: usize = 48;

/// The kernels, in the order of [`NAMES`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Which {
    Copy,
    Fill,
    WriteShort,
    WriteLong,
}

const NAMES: [&str; 4] = ["copy", "fill", "write_short", "write_long"];

pub(crate) struct Kernels {
    all: Vec<RawKernel>,
    _module: Box<dyn RawModule>,
}

fn object_for(processor: Processor) -> Option<&'static [u8]> {
    let mut objects = objects::ALL.iter();
    Some(
        objects
            .find(|(names, _)| names.contains(&processor.name()))?
            .1,
    )
}

impl Kernels {
    /// Whether a device uses them. One that runs work at once copies faster itself, and one that is
    /// newer than the objects is left to its runtime.
    pub fn serve(context: &Context) -> bool {
        !context.capabilities.is_immediate && object_for(context.target.processor()).is_some()
    }

    /// Loads them on a device that they [`serve`](Self::serve).
    pub fn load(context: &Context) -> Result<Self> {
        let processor = context.target.processor();
        let shared = object_for(processor).unwrap_or_default();
        let elf = CodeObject::parse(shared)?.with_processor(processor);
        let object = CodeObject::parse(&elf)?;
        let metadata = object.metadata()?;
        let module = context.raw.load(&object)?;
        let mut all = Vec::new();
        for name in NAMES {
            let kernel = metadata.kernel(name).expect("each object has every kernel");
            all.push(module.kernel(&object, kernel, &Signature::from_metadata(kernel))?);
        }
        Ok(Self {
            all,
            _module: module,
        })
    }

    #[inline]
    pub fn get(&self, which: Which) -> &RawKernel {
        &self.all[which as usize]
    }
}

/// Packs what all the kernels share, and gives the `rest` bytes of their last argument, as zeros.
#[inline]
fn pack(dispatch: &mut Dispatch, to: Location, len: usize, rest: usize) -> &mut [u8] {
    assert!((1..=MOST_BYTES).contains(&len));
    let items = len.div_ceil(PIECE) as u32;
    let group = items.min(GROUP);
    dispatch.geometry = Geometry {
        grid: [
            if items > GROUP {
                items.next_multiple_of(GROUP)
            } else {
                items
            },
            1,
            1,
        ],
        workgroup: [group, 1, 1],
        dimensions: 1,
    };
    dispatch.uses_pinned = false;
    dispatch.kernarg.clear();
    dispatch.kernarg.resize(16 + rest, 0);
    dispatch.kernarg[..8].copy_from_slice(&to.address.to_le_bytes());
    dispatch.kernarg[8..12].copy_from_slice(&(len as u32).to_le_bytes());
    &mut dispatch.kernarg[16..]
}

pub(crate) fn pack_copy(
    dispatch: &mut Dispatch,
    to: Location,
    from: Location,
    len: usize,
) -> Which {
    pack(dispatch, to, len, 8).copy_from_slice(&from.address.to_le_bytes());
    dispatch.uses_pinned = to.place == Place::Pinned || from.place == Place::Pinned;
    Which::Copy
}

pub(crate) fn pack_fill(
    dispatch: &mut Dispatch,
    to: Location,
    len: usize,
    pattern: &[u8; PIECE],
) -> Which {
    pack(dispatch, to, len, PIECE).copy_from_slice(pattern);
    Which::Fill
}

/// Packs a write of at most [`MOST_WRITTEN`] bytes, which `store` puts into that many zeros.
#[inline]
pub(crate) fn pack_write(
    dispatch: &mut Dispatch,
    to: Location,
    len: usize,
    store: impl FnOnce(&mut [u8]),
) -> Which {
    let (which, bytes) = match len {
        ..=SHORT_WRITE => (Which::WriteShort, pack(dispatch, to, len, SHORT_WRITE)),
        _ => (Which::WriteLong, pack(dispatch, to, len, MOST_WRITTEN)),
    };
    store(&mut bytes[..len]);
    which
}

/// Lends this thread's storage for one of these launches, so that a warm one allocates nothing.
#[inline]
pub(crate) fn with_spare<R>(work: impl FnOnce(&mut Dispatch) -> R) -> R {
    thread_local!(static SPARE: Cell<Option<Box<Dispatch>>> = const { Cell::new(None) });
    // A thread that is ending may have dropped its spare.
    let mut spare = SPARE
        .try_with(Cell::take)
        .ok()
        .flatten()
        .unwrap_or_default();
    let result = work(&mut spare);
    let _ = SPARE.try_with(|cell| cell.set(Some(spare)));
    result
}
