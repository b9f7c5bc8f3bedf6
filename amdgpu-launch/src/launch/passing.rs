//! What can be passed for a kernel's pointer parameters, and to copies.
//!
//! Each trait has two forms. The default one is for borrows, so that a copy of an array is never
//! written and lost. The other is for what they borrow, so that `Option<&dyn _>` can be a
//! parameter to which a bare `None` is passed.

use std::slice::{from_mut, from_ref};

use crate::data::host_values::Host;
use crate::{Arg, Buffer, DeviceData, Pinned, ReadBack, Slice, SliceMut};

/// The form of a trait that references, [`Slice`] and [`SliceMut`] implement.
#[derive(Debug)]
pub enum Borrow {}

/// The form of a trait that the target of a reference implements.
#[derive(Debug)]
pub enum Referent {}

/// Other crates cannot name this, so they cannot implement the traits.
#[derive(Debug)]
pub struct Sealed;

/// Elements to read: `&Buffer<T>`, `&Pinned<T>`, a [`Slice`], or a borrowed host slice, array or
/// vector, which is copied to the device.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed as `&[{T}]`",
    note = "pass `&` of a buffer, pinned memory, a slice, an array or a vector of `{T}`, or `buffer.slice(range)`"
)]
pub trait SliceArg<T, Form = Borrow> {
    /// The number of elements.
    fn len(&self) -> usize;

    /// Whether there are no elements.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[doc(hidden)]
    fn erase(&self, _: Sealed) -> Arg<'_>;
}

/// Elements to write: `&mut Buffer<T>`, `&mut Pinned<T>`, a [`SliceMut`], or a mutably borrowed
/// host slice, array or vector, which is copied to the device and back before the call returns.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed as `&mut [{T}]`",
    note = "pass `&mut` of a buffer, pinned memory, a slice, an array or a vector of `{T}`, or `buffer.slice_mut(range)`",
    note = "if this is host data, it must also be `ReadBack`, which `bool` and enums are not"
)]
pub trait SliceMutArg<T, Form = Borrow>: SliceArg<T, Form> {
    #[doc(hidden)]
    fn erase_mut(&mut self, _: Sealed) -> Arg<'_>;
}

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

macro_rules! readable_memory {
    ($($form:ty: $ty:ty),*) => {$(
        pass!([T: DeviceData] SliceArg<T, $form>, $ty, |&memory| memory.arg(), memory.len());
        pass!([T: DeviceData] RefArg<T, $form>, $ty, |&memory| memory.arg());
    )*};
}

macro_rules! writable_memory {
    ($($form:ty: $ty:ty),*) => {$(
        readable_memory!($form: $ty);
        pass!([T: DeviceData] SliceMutArg<T, $form>, $ty, |&mut memory| memory.arg_mut());
        pass!([T: DeviceData] RefMutArg<T, $form>, $ty, |&mut memory| memory.arg_mut());
    )*};
}

readable_memory!(Referent: Slice<'_, T>, Borrow: Slice<'_, T>);
writable_memory!(Referent: Buffer<T>, Referent: Pinned<T>, Referent: SliceMut<'_, T>, Borrow: SliceMut<'_, T>);

macro_rules! host_slices {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        pass!([T: DeviceData, $($generics)*] SliceArg<T, Referent>, $ty,
            |&values| Arg::host::<T>(Host::new(&values[..])), <[T]>::len(values));
        pass!([T: ReadBack, $($generics)*] SliceMutArg<T, Referent>, $ty,
            |&mut values| Arg::host::<T>(Host::new_mut(&mut values[..])));
    )*};
}

host_slices!([] [T], [const N: usize] [T; N], [] Vec<T>, [] Box<[T]>, [] &mut [T]);
pass!([T: DeviceData] SliceArg<T, Referent>, &[T], |&values| Arg::host::<T>(Host::new(values)), <[T]>::len(values));
pass!([T: DeviceData] RefArg<T, Referent>, T, |&value| Arg::host::<T>(Host::new(from_ref(value))));
pass!([T: ReadBack] RefMutArg<T, Referent>, T, |&mut value| Arg::host::<T>(Host::new_mut(from_mut(value))));

pass!([T, R: SliceArg<T, Referent> + ?Sized] SliceArg<T>, &R, |&this| R::erase(this, Sealed), R::len(this));
pass!([T, R: SliceArg<T, Referent> + ?Sized] SliceArg<T>, &mut R, |&this| R::erase(this, Sealed), R::len(this));
pass!([T, R: SliceMutArg<T, Referent> + ?Sized] SliceMutArg<T>, &mut R, |&mut this| R::erase_mut(this, Sealed));
pass!([T, R: RefArg<T, Referent> + ?Sized] RefArg<T>, &R, |&this| R::erase(this, Sealed));
pass!([T, R: RefArg<T, Referent> + ?Sized] RefArg<T>, &mut R, |&this| R::erase(this, Sealed));
pass!([T, R: RefMutArg<T, Referent> + ?Sized] RefMutArg<T>, &mut R, |&mut this| R::erase_mut(this, Sealed));
