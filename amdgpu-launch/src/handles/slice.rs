//! Borrowed ranges of device or pinned memory.

use std::any::type_name;
use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use super::device::Device;
use crate::data::device_data::{DeviceData, ReadBack};
use crate::data::pointer::DevicePtr;
use crate::error::{Result, bail};
use crate::launch::arg::Arg;
use crate::memory::allocation::Span;
use crate::memory::allocator::size_of_slice;

/// A range of a [`Buffer`](crate::Buffer) or of [`Pinned`](crate::Pinned) memory, to read.
#[derive(Clone, Copy)]
pub struct Slice<'a, T> {
    pub(crate) span: Span<'a>,
    device: &'a Device,
    element: PhantomData<&'a [T]>,
}

/// A range of a [`Buffer`](crate::Buffer) or of [`Pinned`](crate::Pinned) memory, to write.
///
/// Work on disjoint ranges of one buffer can run on different streams at once.
pub struct SliceMut<'a, T>(Slice<'a, T>, PhantomData<&'a mut [T]>);

/// A range that one launch may take for several parameters, to read and to write.
/// [`Buffer::in_place`](crate::Buffer::in_place) makes one.
///
/// Every use counts as a write. Only unsafe launches take it, and it stays on its thread, so its
/// copies are never in use at once.
#[derive(Clone, Copy)]
pub struct InPlace<'a, T>(Slice<'a, T>, PhantomData<&'a Cell<T>>);

impl<'a, T: DeviceData> Slice<'a, T> {
    #[inline]
    pub(crate) fn new(span: Span<'a>, device: &'a Device) -> Self {
        Self {
            span,
            device,
            element: PhantomData,
        }
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.span.len / size_of::<T>()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.span.len == 0
    }

    /// A part of this range.
    ///
    /// # Panics
    /// If `range` is out of bounds, as indexing a slice does.
    #[inline]
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&start) => Some(start),
            Bound::Excluded(&start) => start.checked_add(1),
            Bound::Unbounded => Some(0),
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.checked_add(1),
            Bound::Excluded(&end) => Some(end),
            Bound::Unbounded => Some(self.len()),
        };
        let [start, end] = [start, end].map(|bound| bound.unwrap_or(usize::MAX));
        // A slice of units takes no memory, and checks a range as every slice does.
        let _ = &[(); usize::MAX][..self.len()][start..end];
        Self {
            span: self.span.part(start * size_of::<T>()..end * size_of::<T>()),
            ..*self
        }
    }

    /// The same bytes as elements of another type.
    ///
    /// # Errors
    /// If they are no whole number of `U`, or do not start where a `U` may.
    pub fn cast<U: ReadBack>(self) -> Result<Slice<'a, U>> {
        let (from, to) = (type_name::<T>(), type_name::<U>());
        let size = size_of_slice::<U>(1)?;
        if !self.span.len.is_multiple_of(size) {
            bail!(
                InvalidArgument,
                "cannot cast {} `{from}` to `{to}`: their {} bytes are not a multiple of its \
                 {size}; take a range that is",
                self.len(),
                self.span.len
            );
        }
        let align = align_of::<U>() as u64;
        let excess = self.span.start().address % align;
        if excess != 0 {
            bail!(
                InvalidArgument,
                "cannot cast `{from}` to `{to}`, which is aligned to {align} bytes: the range \
                 starts {excess} past a multiple of that; start it at one"
            );
        }
        Ok(Slice::new(self.span, self.device))
    }

    /// Copies the elements to the host, after all work that writes them.
    pub fn to_vec(&self) -> Result<Vec<T>>
    where
        T: ReadBack,
    {
        self.device.home().read_to_vec(self.span)
    }

    /// The address of the first element. See [`DevicePtr`] for what its user must take care of.
    pub fn as_ptr(&self) -> DevicePtr<T> {
        DevicePtr::from_address(self.span.expose())
    }

    #[inline]
    pub(crate) fn arg(&self) -> Arg<'a> {
        Arg::memory::<T>(self.span.read())
    }
}

impl<'a, T: DeviceData> SliceMut<'a, T> {
    /// The caller has borrowed the range mutably for `'a`.
    #[inline]
    pub(crate) fn new(slice: Slice<'a, T>) -> Self {
        Self(slice, PhantomData)
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A part of this range, to read. Panics as [`Slice::slice`] does.
    #[inline]
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Slice<'_, T> {
        self.0.slice(range)
    }

    /// A part of this range, to write. Panics as [`Slice::slice`] does.
    #[inline]
    #[track_caller]
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> SliceMut<'_, T> {
        SliceMut::new(self.0.slice(range))
    }

    /// The same bytes as elements of another type, to read. Fails as [`Slice::cast`] does.
    pub fn cast<U: ReadBack>(&self) -> Result<Slice<'_, U>> {
        self.0.cast()
    }

    /// The same bytes as elements of another type, to write. Fails as [`Slice::cast`] does.
    pub fn cast_mut<U: ReadBack>(self) -> Result<SliceMut<'a, U>>
    where
        T: ReadBack,
    {
        self.0.cast().map(SliceMut::new)
    }

    /// This range as both input and output of a launch.
    #[inline]
    pub fn in_place(self) -> InPlace<'a, T> {
        InPlace(self.0, PhantomData)
    }

    /// The elements before `mid`, and the rest.
    ///
    /// # Panics
    /// If `mid` is greater than the length.
    #[track_caller]
    pub fn split_at_mut(self, mid: usize) -> (Self, Self) {
        (
            Self::new(self.0.slice(..mid)),
            Self::new(self.0.slice(mid..)),
        )
    }

    /// Disjoint parts of `len` elements each; the last may have fewer.
    ///
    /// # Panics
    /// If `len` is 0.
    #[track_caller]
    pub fn chunks_mut(self, len: usize) -> impl ExactSizeIterator<Item = Self> {
        let all = self.0;
        let total = self.len();
        (0..total)
            .step_by(len)
            .map(move |start| Self::new(all.slice(start..total.min(start.saturating_add(len)))))
    }

    #[inline]
    pub(crate) fn arg(&self) -> Arg<'_> {
        self.0.arg()
    }

    #[inline]
    pub(crate) fn arg_mut(&mut self) -> Arg<'_> {
        Arg::memory::<T>(self.0.span.write())
    }
}

impl<'a, T: DeviceData> InPlace<'a, T> {
    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A part of this range, which may overlap other parts. Panics as [`Slice::slice`] does.
    #[inline]
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Self {
        Self(self.0.slice(range), PhantomData)
    }

    /// The same bytes as elements of another type. Fails as [`Slice::cast`] does.
    pub fn cast<U: ReadBack>(self) -> Result<InPlace<'a, U>>
    where
        T: ReadBack,
    {
        Ok(InPlace(self.0.cast()?, PhantomData))
    }

    #[inline]
    pub(crate) fn arg(&self) -> Arg<'a> {
        Arg::memory::<T>(self.0.span.write())
    }
}

impl<T: DeviceData> fmt::Debug for Slice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let element = type_name::<T>();
        let address = self.span.start().address;
        write!(
            f,
            "[{element}; {}] at {address:#x} on {}",
            self.len(),
            self.device
        )
    }
}

impl<T: DeviceData> fmt::Debug for SliceMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: DeviceData> fmt::Debug for InPlace<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
