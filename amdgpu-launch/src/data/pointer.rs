//! Arguments that stand for memory without borrowing any.

use std::fmt;
use std::marker::PhantomData;

use amdgpu_object::signature::{Identity, Layout, Shape};

use super::device_data::{Deepest, Depth, DeviceData, LayoutAt, ReadBack, layout_named};

/// An address in device memory: for pointers inside structs, and for other libraries.
///
/// `T` is compared with what the kernel's pointer points to. For `void*`, any `T` or `c_void` fits.
///
/// Work that reaches memory through one is not tracked. Whoever launches it must keep the memory
/// alive until the launch, and order it with uses on other streams and on the host. Dropping a
/// buffer whose address was taken frees it only after all work so far on every stream.
#[repr(transparent)]
pub struct DevicePtr<T> {
    address: u64,
    element: PhantomData<fn() -> T>,
}

impl<T> DevicePtr<T> {
    /// The null pointer.
    pub const fn null() -> Self {
        Self::from_address(0)
    }

    /// The pointer with this address.
    pub const fn from_address(address: u64) -> Self {
        Self {
            address,
            element: PhantomData,
        }
    }

    /// A pointer from HIP, or from a library on top of it.
    pub fn from_raw(pointer: *mut T) -> Self {
        Self::from_address(pointer.expose_provenance() as u64)
    }

    /// The address.
    pub const fn address(self) -> u64 {
        self.address
    }

    /// The pointer as HIP and rocBLAS take it. The host must not dereference it.
    pub fn as_raw(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.address as usize)
    }

    /// The same address, as a pointer to another type.
    pub const fn cast<U>(self) -> DevicePtr<U> {
        DevicePtr::from_address(self.address)
    }

    /// The pointer `count` elements further on.
    #[must_use]
    pub const fn wrapping_add(self, count: usize) -> Self {
        Self::from_address(
            self.address
                .wrapping_add((count as u64).wrapping_mul(size_of::<T>() as u64)),
        )
    }
}

impl<T> Clone for DevicePtr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DevicePtr<T> {}

impl<T> PartialEq for DevicePtr<T> {
    fn eq(&self, other: &Self) -> bool {
        self.address == other.address
    }
}

impl<T> Eq for DevicePtr<T> {}

impl<T> Default for DevicePtr<T> {
    fn default() -> Self {
        Self::null()
    }
}

impl<T> fmt::Debug for DevicePtr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DevicePtr({:#x})", self.address)
    }
}

// SAFETY: it is one `u64`.
unsafe impl<T: DeviceData> DeviceData for DevicePtr<T> {
    const LAYOUT: Layout = <Self as LayoutAt<Deepest>>::AT;
    const IDENTITY: u64 = Identity(T::IDENTITY).text("*").0;
    const PADDED: bool = false;

    fn layouts<D: Depth>() -> PhantomData<impl LayoutAt<D>> {
        PhantomData::<Self>
    }

    #[inline]
    fn store(&self, out: &mut [u8]) {
        self.address.store(out);
    }
}

impl<T: DeviceData, D: Depth> LayoutAt<D> for DevicePtr<T> {
    const AT: Layout = Layout::of::<Self>(Shape::Pointer(layout_named(D::target::<T>)));
}

// SAFETY: any address is a value; only using it is unsafe.
unsafe impl<T: DeviceData> ReadBack for DevicePtr<T> {}

/// Lets pointers to these types be a kernel's `void*`.
macro_rules! void_pointers {
    ($($void:ty),*) => {$(
        // SAFETY: it is one `u64`.
        unsafe impl DeviceData for DevicePtr<$void> {
            const LAYOUT: Layout =
                Layout::of::<Self>(Shape::Pointer(&Layout::of::<()>(Shape::Void)));
            const PADDED: bool = false;

            #[inline]
            fn store(&self, out: &mut [u8]) {
                self.address.store(out);
            }
        }

        // SAFETY: any address is a value; only using it is unsafe.
        unsafe impl ReadBack for DevicePtr<$void> {}
    )*};
}

void_pointers!(std::ffi::c_void, ());

/// A `local` pointer argument: room for some elements in each work-group's LDS, uninitialised.
#[derive(Clone, Copy, Debug)]
pub struct Local<T> {
    len: usize,
    element: PhantomData<T>,
}

impl<T> Local<T> {
    /// Room for `len` elements.
    pub const fn new(len: usize) -> Self {
        Self {
            len,
            element: PhantomData,
        }
    }

    /// The number of elements.
    pub const fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub const fn is_empty(&self) -> bool {
        self.len == 0
    }
}
