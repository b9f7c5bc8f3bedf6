//! A kernel argument with its type erased.

use std::fmt;

use amdgpu_object::signature::Layout;

use crate::data::host_values::Host;
use crate::launch::passing::Sealed;
use crate::memory::allocation::Access;
use crate::{DeviceData, DevicePtr, Local, RefArg, RefMutArg, SliceArg, SliceMutArg};

/// One argument for [`Kernel::launch`](crate::Kernel::launch). It keeps the borrow that it was
/// made from.
pub struct Arg<'a> {
    pub(crate) kind: ArgKind<'a>,
    /// The type of the value or of the elements, if it is to be checked.
    pub(crate) layout: Option<&'static Layout>,
}

#[derive(Clone, Copy)]
pub(crate) enum ArgKind<'a> {
    Value(Host<'a>),
    Memory(Access<'a>),
    /// Host values behind a pointer, which need a copy on the device.
    Host(Host<'a>),
    Address(u64),
    /// This many bytes of LDS.
    Local(usize),
    /// A reference to the first element of memory that has none.
    Missing,
}

impl<'a> Arg<'a> {
    #[inline]
    fn typed<T: DeviceData>(kind: ArgKind<'a>) -> Self {
        Self {
            kind,
            layout: Some(const { &T::LAYOUT }),
        }
    }

    #[inline]
    pub(crate) fn memory<T: DeviceData>(access: Access<'a>) -> Self {
        Self::typed::<T>(ArgKind::Memory(access))
    }

    #[inline]
    pub(crate) fn host<T: DeviceData>(values: Host<'a>) -> Self {
        Self::typed::<T>(ArgKind::Host(values))
    }

    /// A number, vector, enum or struct, by value.
    #[inline]
    pub fn value<T: DeviceData>(value: &'a T) -> Self {
        Self::typed::<T>(ArgKind::Value(Host::new(std::slice::from_ref(value))))
    }

    /// A value of any type of this size, as it lies in the device's memory.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self {
            kind: ArgKind::Value(Host::new(bytes)),
            layout: None,
        }
    }

    /// A pointer to elements that the kernel only reads.
    #[inline]
    pub fn slice<T: DeviceData>(elements: impl SliceArg<T> + 'a) -> Self {
        // SAFETY: `elements` is a borrow for `'a`.
        unsafe { elements.erase(Sealed).outliving_its_borrow() }
    }

    /// A pointer to elements that the kernel may write.
    #[inline]
    pub fn slice_mut<T: DeviceData>(mut elements: impl SliceMutArg<T> + 'a) -> Self {
        // SAFETY: `elements` is a mutable borrow for `'a`, which this call uses up.
        unsafe { elements.erase_mut(Sealed).outliving_its_borrow() }
    }

    /// A pointer to at least one element, which the kernel only reads.
    #[inline]
    pub fn reference<T: DeviceData>(element: impl RefArg<T> + 'a) -> Self {
        // SAFETY: as for `slice`.
        unsafe { element.erase(Sealed).outliving_its_borrow() }.not_empty()
    }

    /// A pointer to at least one element, which the kernel may write.
    #[inline]
    pub fn reference_mut<T: DeviceData>(mut element: impl RefMutArg<T> + 'a) -> Self {
        // SAFETY: as for `slice_mut`.
        unsafe { element.erase_mut(Sealed).outliving_its_borrow() }.not_empty()
    }

    /// A null pointer.
    #[inline]
    pub fn null() -> Self {
        Self {
            kind: ArgKind::Address(0),
            layout: None,
        }
    }

    /// A raw device pointer.
    #[inline]
    pub fn pointer<T: DeviceData>(pointer: DevicePtr<T>) -> Self {
        Self::typed::<T>(ArgKind::Address(pointer.address()))
    }

    /// A `local` pointer.
    #[inline]
    pub fn local<T: DeviceData>(local: Local<T>) -> Self {
        Self::typed::<T>(ArgKind::Local(local.len().saturating_mul(size_of::<T>())))
    }

    /// The same argument with its type left unchecked, so that bytes can go to any pointer.
    #[must_use]
    pub fn untyped(self) -> Self {
        Self {
            layout: None,
            ..self
        }
    }

    /// # Safety
    /// This came from a reference, `Slice` or `SliceMut` that is valid for `'b`. It points to what
    /// that borrows, and never into the borrow itself.
    #[inline]
    unsafe fn outliving_its_borrow<'b>(self) -> Arg<'b> {
        // SAFETY: only the lifetime changes.
        unsafe { std::mem::transmute(self) }
    }

    #[inline]
    fn not_empty(self) -> Self {
        match self.access() {
            Some(access) if access.span.len == 0 => Self {
                kind: ArgKind::Missing,
                ..self
            },
            _ => self,
        }
    }

    #[inline]
    pub(crate) fn access(&self) -> Option<Access<'a>> {
        match self.kind {
            ArgKind::Memory(access) => Some(access),
            _ => None,
        }
    }
}

impl fmt::Debug for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let access = |writes| if writes { "&mut " } else { "&" };
        match self.kind {
            ArgKind::Value(value) => {
                // Most significant byte first, as a number is written.
                let bytes = value.bytes().unwrap_or_default();
                f.write_str("0x")?;
                bytes
                    .iter()
                    .rev()
                    .try_for_each(|byte| write!(f, "{byte:02x}"))
            }
            ArgKind::Memory(Access { span, writes }) => {
                write!(
                    f,
                    "{}[{} bytes at {:#x}]",
                    access(writes),
                    span.len,
                    span.start().address
                )
            }
            ArgKind::Host(values) => write!(
                f,
                "{}[{} host bytes]",
                access(values.destination().is_some()),
                values.len
            ),
            ArgKind::Address(address) => write!(f, "pointer {address:#x}"),
            ArgKind::Local(bytes) => write!(f, "local [{bytes} bytes]"),
            ArgKind::Missing => f.write_str("empty memory"),
        }
    }
}
