//! A launch's stream and shape, as the user states them.

use super::stream::Stream;
use crate::launch::shape::{Extent, Shape};

/// Where and how widely to launch a kernel. [`Stream::grid`] and [`Stream::blocks`] make one.
///
/// The size is exact: the last work-group along an axis is smaller if need be, so a kernel needs no
/// bounds check. A grid with no work-items launches nothing.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Grid<'a> {
    pub(crate) stream: &'a Stream,
    pub(crate) shape: Shape,
}

impl Grid<'_> {
    /// Sets the size of a work-group. By default it is the one that the kernel requires or hints
    /// at, or else up to 256 work-items.
    #[inline]
    pub fn workgroup(mut self, size: impl Extent) -> Self {
        self.shape.workgroup = Some(size.axes(1).0);
        self
    }

    /// Sets the global ID of the first work-item, as OpenCL's `global_work_offset` does.
    #[inline]
    pub fn offset(mut self, offset: impl Extent) -> Self {
        let (offset, _) = offset.axes(0);
        self.shape.offset = (offset != [0; 3]).then_some(offset);
        self
    }

    /// Gives each work-group this many bytes for an `extern __shared__` array.
    #[inline]
    pub fn dynamic_lds(mut self, bytes: usize) -> Self {
        self.shape.dynamic_lds = bytes;
        self
    }

    /// Gives each work-item of a recursive kernel this many bytes of stack, in place of 16 KiB.
    /// Other kernels, and those in code object v4, get what the compiler reserved.
    #[inline]
    pub fn stack(mut self, bytes: u32) -> Self {
        self.shape.stack = Some(bytes);
        self
    }

    /// The work-items along each axis. Unused axes have 1.
    #[inline]
    pub fn size(&self) -> [u64; 3] {
        self.shape.size.map(|size| size.max(0) as u64)
    }

    /// How many axes the size was given with. In a condition, those of a required work-group count too.
    #[inline]
    pub fn dimensions(&self) -> u8 {
        self.shape.dimensions
    }

    /// The global ID of the first work-item, as [`offset`](Self::offset) set it.
    #[inline]
    pub fn global_offset(&self) -> [i64; 3] {
        self.shape.offset.unwrap_or_default()
    }

    /// The size of a full work-group. In a declaration's conditions it is the one that the launch
    /// will have. Elsewhere it is zeros until [`workgroup`](Self::workgroup) sets it.
    #[inline]
    pub fn workgroup_size(&self) -> [u64; 3] {
        let size = self.shape.workgroup.unwrap_or_default();
        size.map(|size| size.max(0) as u64)
    }

    /// The bytes that [`dynamic_lds`](Self::dynamic_lds) set.
    #[inline]
    pub fn dynamic_lds_bytes(&self) -> usize {
        self.shape.dynamic_lds
    }

    /// The bytes of stack. In a declaration's conditions that includes the default. Elsewhere it is
    /// zero until [`stack`](Self::stack) sets it.
    #[inline]
    pub fn stack_bytes(&self) -> u32 {
        self.shape.stack.unwrap_or(0)
    }

    /// The number of work-items, or `u64::MAX` if there are more.
    #[inline]
    pub fn len(&self) -> u64 {
        self.size().into_iter().fold(1, u64::saturating_mul)
    }

    /// Whether there are no work-items.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
