//! What can be passed for a kernel's pointer parameters, and to copies.
//!
//! A trait with a `Form` has two. The default one is for borrows, so that a copy of an array is never
//! written and lost. The other is for what they borrow, so that `Option<&dyn _>` can be a
//! parameter to which a bare `None` is passed.

use std::slice::{from_mut, from_ref};

use super::arg::{Arg, ArgKind};
use crate::data::device_data::{DeviceData, ReadBack};
use crate::data::host_values::HostValues;

/// The form of a trait that references, `Slice` and `SliceMut` implement.
#[derive(Debug)]
pub enum Borrow {}

/// The form of a trait that the target of a reference implements.
#[derive(Debug)]
pub enum Referent {}

/// Other crates cannot name this, so they cannot implement the traits.
#[derive(Debug)]
pub struct Sealed;

/// Elements to read: `&Buffer<T>`, `&Pinned<T>`, a [`Slice`](crate::Slice), or a borrowed host
/// slice, array or vector, which is copied to the device.
///
/// Copies and safe functions take this. While it lives, nothing writes the elements.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed as `&[{T}]`",
    note = "pass `&` of a buffer, pinned memory, a slice, an array or a vector of `{T}`, or `buffer.slice(range)`",
    note = "only an unsafe launch takes `Null`, an `Option` or `buffer.in_place()`"
)]
pub trait SliceArg<T>: PointerArg<T> {
    #[doc(hidden)]
    fn seal(&self, _: Sealed);
}

/// Elements to write: `&mut Buffer<T>`, `&mut Pinned<T>`, a [`SliceMut`](crate::SliceMut), or a
/// mutably borrowed host slice, array or vector, which is copied to the device and back before the
/// call returns.
///
/// Copies and safe functions take this. While it lives, nothing else uses the elements.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed as `&mut [{T}]`",
    note = "pass `&mut` of a buffer, pinned memory, a slice, an array or a vector of `{T}`, or `buffer.slice_mut(range)`",
    note = "if this is host data, it must also be `ReadBack`, which `bool` and enums are not"
)]
pub trait SliceMutArg<T>: SliceArg<T> + PointerMutArg<T> {}

/// What an unsafe launch takes for `&[T]`: a [`SliceArg`], an [`InPlace`](crate::InPlace), [`Null`],
/// or an `Option` of those, whose `None` is null.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed as `&[{T}]`",
    note = "pass `&` of a buffer, pinned memory, a slice, an array or a vector of `{T}`, or `buffer.slice(range)`, or `Null`"
)]
pub trait PointerArg<T, Form = Borrow> {
    /// The number of elements, which for null is 0.
    fn len(&self) -> usize;

    /// Whether there are no elements.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[doc(hidden)]
    fn erase(&self, _: Sealed) -> Arg<'_>;
}

/// What an unsafe launch takes for `&mut [T]`: a [`SliceMutArg`], an [`InPlace`](crate::InPlace),
/// [`Null`], or an `Option` of those, whose `None` is null.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed as `&mut [{T}]`",
    note = "pass `&mut` of a buffer, pinned memory, a slice, an array or a vector of `{T}`, or `buffer.slice_mut(range)`, or `Null`",
    note = "if this is host data, it must also be `ReadBack`, which `bool` and enums are not"
)]
pub trait PointerMutArg<T, Form = Borrow>: PointerArg<T, Form> {
    #[doc(hidden)]
    fn erase_mut(&mut self, _: Sealed) -> Arg<'_>;
}

/// A null pointer, for any slice parameter of an unsafe launch.
#[derive(Clone, Copy, Debug)]
pub struct Null;

/// One element to read: `&T`, or borrowed device or pinned memory that is not empty.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed as `&{T}`",
    note = "pass `&` of a `{T}`, or of a buffer or pinned memory of `{T}`"
)]
pub trait RefArg<T, Form = Borrow> {
    #[doc(hidden)]
    fn erase(&self, _: Sealed) -> Arg<'_>;
}

/// One element to write: `&mut T`, or mutably borrowed device or pinned memory that is not empty.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed as `&mut {T}`",
    note = "pass `&mut` of a `{T}`, or of a buffer or pinned memory of `{T}`",
    note = "if this is host data, it must also be `ReadBack`, which `bool` and enums are not"
)]
pub trait RefMutArg<T, Form = Borrow> {
    #[doc(hidden)]
    fn erase_mut(&mut self, _: Sealed) -> Arg<'_>;
}

impl<'a> Arg<'a> {
    /// A pointer to elements that the kernel only reads.
    #[inline]
    pub fn slice<T: DeviceData>(elements: impl PointerArg<T> + 'a) -> Self {
        // SAFETY: `elements` is a borrow for `'a`.
        unsafe { elements.erase(Sealed).outliving_its_borrow() }
    }

    /// A pointer to elements that the kernel may write.
    #[inline]
    pub fn slice_mut<T: DeviceData>(mut elements: impl PointerMutArg<T> + 'a) -> Self {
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

    /// # Safety
    /// This came from a reference, `Slice`, `SliceMut` or `InPlace` that is valid for `'b`. It points to what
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
}

/// Implements one of the traits for a type. `$arg` and `$len` see the value as `$this`.
macro_rules! pass {
    ([$($generics:tt)*] $trait:ty, $ty:ty, |&$this:ident| $arg:expr $(, $len:expr)?) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $trait for $ty {
            $(
                #[inline]
                fn len(&self) -> usize {
                    let $this = self;
                    $len
                }
            )?

            #[inline]
            fn erase(&self, _: Sealed) -> Arg<'_> {
                let $this = self;
                $arg
            }
        }
    };
    ([$($generics:tt)*] $trait:ty, $ty:ty, |&mut $this:ident| $arg:expr) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $trait for $ty {
            #[inline]
            fn erase_mut(&mut self, _: Sealed) -> Arg<'_> {
                let $this = self;
                $arg
            }
        }
    };
}

pub(crate) use pass;

macro_rules! host_slices {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        pass!([T: DeviceData, $($generics)*] PointerArg<T, Referent>, $ty,
            |&values| Arg::host::<T>(HostValues::new(&values[..])), <[T]>::len(values));
        pass!([T: ReadBack, $($generics)*] PointerMutArg<T, Referent>, $ty,
            |&mut values| Arg::host::<T>(HostValues::new_mut(&mut values[..])));
    )*};
}

host_slices!([] [T], [const N: usize] [T; N], [] Vec<T>, [] Box<[T]>, [] &mut [T]);
pass!([T: DeviceData] PointerArg<T, Referent>, &[T], |&values| Arg::host::<T>(HostValues::new(values)), <[T]>::len(values));
pass!([T: DeviceData] RefArg<T, Referent>, T, |&value| Arg::host::<T>(HostValues::new(from_ref(value))));
pass!([T: ReadBack] RefMutArg<T, Referent>, T, |&mut value| Arg::host::<T>(HostValues::new_mut(from_mut(value))));

pass!([T, R: PointerArg<T, Referent> + ?Sized] PointerArg<T>, &R, |&this| R::erase(this, Sealed), R::len(this));
pass!([T, R: PointerArg<T, Referent> + ?Sized] PointerArg<T>, &mut R, |&this| R::erase(this, Sealed), R::len(this));
pass!([T, R: PointerMutArg<T, Referent> + ?Sized] PointerMutArg<T>, &mut R, |&mut this| R::erase_mut(this, Sealed));
pass!([T, R: RefArg<T, Referent> + ?Sized] RefArg<T>, &R, |&this| R::erase(this, Sealed));
pass!([T, R: RefArg<T, Referent> + ?Sized] RefArg<T>, &mut R, |&this| R::erase(this, Sealed));
pass!([T, R: RefMutArg<T, Referent> + ?Sized] RefMutArg<T>, &mut R, |&mut this| R::erase_mut(this, Sealed));

pass!([T] PointerArg<T>, Null, |&_null| Arg::null(), 0);
pass!([T] PointerMutArg<T>, Null, |&mut _null| Arg::null());
pass!([T, A: PointerArg<T>] PointerArg<T>, Option<A>,
    |&this| this.as_ref().map_or_else(Arg::null, |some| some.erase(Sealed)), this.as_ref().map_or(0, A::len));
pass!([T, A: PointerMutArg<T>] PointerMutArg<T>, Option<A>,
    |&mut this| this.as_mut().map_or_else(Arg::null, |some| some.erase_mut(Sealed)));

/// Marks a type as one that keeps Rust's rules for borrows.
macro_rules! borrows {
    ([$($generics:tt)*] $ty:ty) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> SliceArg<T> for $ty {
            fn seal(&self, _: Sealed) {}
        }
    };
}

pub(crate) use borrows;

borrows!([T, R: PointerArg<T, Referent> + ?Sized] &R);
borrows!([T, R: PointerArg<T, Referent> + ?Sized] &mut R);

#[diagnostic::do_not_recommend]
impl<T, A: SliceArg<T> + PointerMutArg<T>> SliceMutArg<T> for A {}
