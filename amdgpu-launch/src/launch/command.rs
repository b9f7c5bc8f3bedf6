//! A launch as a value: checked and packed once, and then submitted any number of times.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;

use super::arg::Arg;
use super::kernel::LoadedKernel;
use super::shape::{Shape, Sizes};
use super::{check, pack};
use crate::backend::dispatch::Dispatch;
use crate::backend::raw::RawStream;
use crate::error::Result;
use crate::memory::allocation::Access;
use crate::sync::timeline::Timeline;
use crate::sync::uses::{Use, begin};

/// One launch, which borrows neither its arguments nor a stream.
///
/// `K` is its hold on the kernel: an `Arc` for a command that is kept, or a reference for one that
/// is submitted at once, which then needs no atomic operation. The memory that its arguments point
/// to is lent at each submission, for the same reason.
pub(crate) struct Command<K> {
    kernel: K,
    values: Box<Values>,
}

#[derive(Default)]
struct Values {
    dispatch: Dispatch,
    /// The arguments as text, if launches are traced.
    traced_args: String,
}

thread_local! {
    /// The storage of this thread's last recycled command, so that a warm launch allocates nothing.
    static SPARE: Cell<Option<Box<Values>>> = const { Cell::new(None) };
}

impl<K: Deref<Target = LoadedKernel>> Command<K> {
    /// Makes every check that can refuse the launch, and packs its arguments, none of which is host
    /// memory. Gives `None` for an empty grid.
    #[inline]
    pub fn new(kernel: K, shape: &Shape, args: &[Arg<'_>]) -> Result<Option<Self>> {
        Self::with_slices(kernel, shape, args, 0)
    }

    /// Likewise, with host slices that the caller writes where [`pack::dispatch`] says.
    #[inline(always)]
    pub fn with_slices(
        kernel: K,
        shape: &Shape,
        args: &[Arg<'_>],
        slices: u64,
    ) -> Result<Option<Self>> {
        check::memory(&kernel, args)?;
        // A thread that is ending may have dropped its spare.
        let mut values = SPARE
            .try_with(Cell::take)
            .ok()
            .flatten()
            .unwrap_or_default();
        let Some(geometry) = shape.resolve(&kernel.info)? else {
            return Ok(None);
        };
        // By element, because one wide load of what was just stored piecemeal stalls.
        for axis in 0..3 {
            values.dispatch.geometry.grid[axis] = geometry.grid[axis];
            values.dispatch.geometry.workgroup[axis] = geometry.workgroup[axis];
        }
        values.dispatch.geometry.dimensions = geometry.dimensions;
        pack::dispatch(&kernel, shape, args, slices, &mut values.dispatch)?;
        if kernel.context.trace {
            values.traced_args = format!("{args:?}");
        }
        Ok(Some(Self { kernel, values }))
    }

    pub fn kernel(&self) -> &LoadedKernel {
        &self.kernel
    }

    pub fn dispatch(&self) -> &Dispatch {
        &self.values.dispatch
    }

    /// Writes the arguments that depend on the stream, for a caller that submits it by itself.
    #[inline]
    pub fn aim_at(&mut self, stream: &dyn RawStream) {
        aim(&self.kernel, &mut self.values, stream);
    }

    /// Puts the launch on a timeline, after the work that conflicts with it.
    ///
    /// # Safety
    /// The timeline is of the kernel's device, the kernel's module is loaded, and `accesses` are
    /// those of the arguments that were packed. The kernel must be sound to run with them.
    #[inline]
    pub unsafe fn submit<'m>(
        &mut self,
        timeline: &Arc<Timeline>,
        accesses: impl Iterator<Item = Access<'m>> + Clone,
    ) -> Result<()> {
        let kernel = &*self.kernel;
        let values = &mut *self.values;
        let uses = accesses.map(Access::to_use);
        let Some(printing) = &kernel.printing else {
            // SAFETY: the caller's promise.
            return unsafe { dispatch(kernel, values, timeline, uses) };
        };
        let mut uses: Vec<_> = uses.collect();
        uses.push(printing.buffer().to_use());
        // SAFETY: as above, with the buffer that was packed for `printf`.
        printing.around(timeline, &mut || unsafe {
            dispatch(kernel, values, timeline, uses.iter().cloned())
        })
    }

    /// Leaves its storage to this thread's next command.
    #[inline]
    pub fn recycle(self) {
        let _ = SPARE.try_with(|spare| spare.set(Some(self.values)));
    }
}

/// # Safety
/// As for [`Command::submit`].
#[inline]
unsafe fn dispatch<'m>(
    kernel: &LoadedKernel,
    values: &mut Values,
    timeline: &Arc<Timeline>,
    uses: impl Iterator<Item = Use<'m>> + Clone,
) -> Result<()> {
    let mut state = begin(timeline, uses)?;
    aim(kernel, values, &*state.raw);
    if kernel.context.trace {
        trace(kernel, values, timeline);
    }
    // SAFETY: `begin` orders the launch and keeps its memory alive; the rest is the caller's promise.
    unsafe { state.raw.dispatch(&kernel.raw, &values.dispatch) }
}

#[inline]
fn aim(kernel: &LoadedKernel, values: &mut Values, stream: &dyn RawStream) {
    if !kernel.queue_slots.is_empty() {
        pack::queue_arguments(
            kernel,
            &stream.queue_arguments(),
            &mut values.dispatch.kernarg,
        );
    }
}

#[cold]
fn trace(kernel: &LoadedKernel, values: &Values, timeline: &Timeline) {
    let dispatch = &values.dispatch;
    timeline.context.note(format_args!(
        "launch {} grid {} workgroup {} lds {} scratch {} stream {timeline:p} args {}",
        kernel.info.name,
        Sizes(dispatch.geometry.grid),
        Sizes(dispatch.geometry.workgroup),
        dispatch.lds,
        dispatch.scratch,
        values.traced_args,
    ));
}
