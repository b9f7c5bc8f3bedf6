//! A kernel argument with its type erased.

use std::fmt;

use amdgpu_object::signature::Layout;

use crate::data::device_data::DeviceData;
use crate::data::host_values::HostValues;
use crate::data::pointer::{DevicePtr, Local};
use crate::memory::allocation::Access;

/// One argument for [`Kernel::launch`](crate::Kernel::launch). It keeps the borrow that it was
/// made from.
pub struct Arg<'a> {
    pub(crate) kind: ArgKind<'a>,
    /// The type of the value or of the elements, if it is to be checked.
    pub(crate) layout: Option<&'static Layout>,
}

#[derive(Clone, Copy)]
pub(crate) enum ArgKind<'a> {
    Value(HostValues<'a>),
    Memory(Access<'a>),
    /// Host values behind a pointer, which need a copy on the device.
    Host(HostValues<'a>),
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
    pub(crate) fn host<T: DeviceData>(values: HostValues<'a>) -> Self {
        Self::typed::<T>(ArgKind::Host(values))
    }

    /// A number, vector, enum or struct, by value.
    #[inline]
    pub fn value<T: DeviceData>(value: &'a T) -> Self {
        Self::typed::<T>(ArgKind::Value(HostValues::new(std::slice::from_ref(value))))
    }

    /// A value of any type of this size, as it lies in the device's memory.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self {
            kind: ArgKind::Value(HostValues::new(bytes)),
            layout: None,
        }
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

    /// Whether it is memory that was borrowed immutably.
    pub(crate) fn is_read_only(&self) -> bool {
        match self.kind {
            ArgKind::Memory(access) => !access.writes,
            ArgKind::Host(values) => values.destination().is_none(),
            _ => false,
        }
    }

    /// The host values that it points to, if any.
    #[inline]
    pub(crate) fn host_values(&self) -> Option<HostValues<'a>> {
        match self.kind {
            ArgKind::Host(values) => Some(values),
            _ => None,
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
