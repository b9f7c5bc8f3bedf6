//! Owned device memory, and owned pinned host memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::device::Device;
use super::slice::{InPlace, Slice, SliceMut};
use crate::backend::location::{Location, Place};
use crate::data::device_data::{DeviceData, ReadBack};
use crate::data::pointer::DevicePtr;
use crate::error::Result;
use crate::launch::arg::Arg;
use crate::memory::allocation::Allocation;
use crate::memory::allocator::size_of_slice;
use crate::memory::owned::Owned;

/// An array in a device's memory. [`Stream::upload`](crate::Stream::upload) and
/// [`Stream::zeros`](crate::Stream::zeros) make one.
///
/// It may be used on any of the device's streams, and dropped at any time: work that uses it runs
/// in the order in which it was borrowed, and the memory serves again after the last.
pub struct Buffer<T> {
    memory: Owned<Device>,
    element: PhantomData<T>,
}

/// An array in host memory that the device can reach. [`Stream::pinned`](crate::Stream::pinned)
/// makes one.
///
/// Copies from and to it do not block, and kernels can take it as an argument. Looking at it from
/// the host waits for the work that would conflict.
pub struct Pinned<T> {
    memory: Owned<Device>,
    element: PhantomData<T>,
}

macro_rules! owned_memory {
    ($name:ident) => {
        impl<T: DeviceData> $name<T> {
            pub(super) fn new(memory: Owned<Device>) -> Self {
                Self {
                    memory,
                    element: PhantomData,
                }
            }

            #[inline]
            fn all(&self) -> Slice<'_, T> {
                Slice::new(self.memory.span(), &self.memory.keeper)
            }

            /// The number of elements.
            #[inline]
            pub fn len(&self) -> usize {
                self.all().len()
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.all().is_empty()
            }

            /// The device that can use it.
            pub fn device(&self) -> &Device {
                &self.memory.keeper
            }

            /// A range to read. Panics if it is out of bounds, as indexing a slice does.
            #[inline]
            #[track_caller]
            pub fn slice(&self, range: impl RangeBounds<usize>) -> Slice<'_, T> {
                self.all().slice(range)
            }

            /// A range to write. Panics if it is out of bounds, as indexing a slice does.
            #[inline]
            #[track_caller]
            pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> SliceMut<'_, T> {
                SliceMut::new(self.slice(range))
            }

            /// The same bytes as elements of another type, to read. Fails as [`Slice::cast`] does.
            pub fn cast<U: ReadBack>(&self) -> Result<Slice<'_, U>> {
                self.all().cast()
            }

            /// The same bytes as elements of another type, to write. Fails as [`Slice::cast`] does.
            pub fn cast_mut<U: ReadBack>(&mut self) -> Result<SliceMut<'_, U>>
            where
                T: ReadBack,
            {
                SliceMut::new(self.all()).cast_mut()
            }

            /// The elements as both input and output of a launch.
            #[inline]
            pub fn in_place(&mut self) -> InPlace<'_, T> {
                SliceMut::new(self.all()).in_place()
            }

            /// The elements before `mid`, and the rest. Panics if `mid` is greater than the length.
            #[track_caller]
            pub fn split_at_mut(&mut self, mid: usize) -> (SliceMut<'_, T>, SliceMut<'_, T>) {
                self.slice_mut(..).split_at_mut(mid)
            }

            /// Disjoint ranges of `len` elements each; the last may have fewer. Panics if `len` is 0.
            #[track_caller]
            pub fn chunks_mut(
                &mut self,
                len: usize,
            ) -> impl ExactSizeIterator<Item = SliceMut<'_, T>> {
                self.slice_mut(..).chunks_mut(len)
            }

            /// Copies the elements into a vector, after all work that writes them.
            pub fn to_vec(&self) -> Result<Vec<T>>
            where
                T: ReadBack,
            {
                self.all().to_vec()
            }

            /// The address of the first element. See [`DevicePtr`] for what its user must take care of.
            pub fn as_ptr(&self) -> DevicePtr<T> {
                self.all().as_ptr()
            }

            #[inline]
            pub(crate) fn arg(&self) -> Arg<'_> {
                self.all().arg()
            }

            #[inline]
            pub(crate) fn arg_mut(&mut self) -> Arg<'_> {
                Arg::memory::<T>(self.memory.span().write())
            }
        }

        impl<T: DeviceData> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.all()).finish()
            }
        }
    };
}

owned_memory!(Buffer);
owned_memory!(Pinned);

impl<T: DeviceData> Buffer<T> {
    /// Borrows device memory that another library allocated. Dropping the buffer waits for the
    /// work that uses it, and frees nothing.
    ///
    /// # Safety
    /// `start` must point to `len` elements in `device`'s memory that stay allocated until the
    /// buffer is dropped, and every graph that uses it. The caller must order all other use of them
    /// with this buffer's, and keep each `bool` and enum in them valid.
    pub unsafe fn from_raw_parts(device: &Device, start: DevicePtr<T>, len: usize) -> Result<Self> {
        let start = Location {
            address: start.address(),
            place: Place::Device,
        };
        let len = size_of_slice::<T>(len)?;
        let block = Arc::new(Allocation::borrowed(&device.home().timeline, start, len));
        device
            .context()
            .has_raw_pointers
            .store(true, Ordering::Relaxed);
        Ok(Self::new(Owned::of_block(device.clone(), block, len)))
    }
}

impl<T: ReadBack> Pinned<T> {
    fn elements(&self) -> NonNull<[T]> {
        let start = NonNull::new(self.memory.span().start().as_ptr().cast());
        NonNull::slice_from_raw_parts(start.unwrap_or(NonNull::dangling()), self.len())
    }

    /// The elements, once all work that writes them is done.
    pub fn as_slice(&self) -> Result<&[T]> {
        self.memory.span().read().wait()?;
        // SAFETY: any bytes are a `T`, no write is in flight, and a new one needs `&mut self`.
        Ok(unsafe { self.elements().as_ref() })
    }

    /// The elements, once all work that uses them is done.
    ///
    /// For a `T` with padding this does not compile, because assigning one leaves bytes that a
    /// kernel must not see. Write those with [`Stream::copy`](crate::Stream::copy).
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        const {
            assert!(
                !T::PADDED,
                "this type has padding; write pinned memory of it with `Stream::copy`"
            )
        };
        self.memory.span().write().wait()?;
        // SAFETY: any bytes are a `T`, no use is in flight, and a new one needs a borrow.
        Ok(unsafe { self.elements().as_mut() })
    }
}
