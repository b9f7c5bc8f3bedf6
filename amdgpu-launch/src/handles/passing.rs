//! Buffers and their ranges as arguments.

use super::buffer::{Buffer, Pinned};
use super::slice::{Slice, SliceMut};
use crate::data::device_data::DeviceData;
use crate::launch::arg::Arg;
use crate::launch::passing::{
    Borrow, RefArg, RefMutArg, Referent, Sealed, SliceArg, SliceMutArg, pass,
};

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
