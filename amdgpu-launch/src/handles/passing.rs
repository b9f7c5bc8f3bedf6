//! Buffers and their ranges as arguments.

use super::buffer::{Buffer, Pinned};
use super::slice::{InPlace, Slice, SliceMut};
use crate::data::device_data::DeviceData;
use crate::launch::arg::Arg;
use crate::launch::passing::{
    Borrow, PointerArg, PointerMutArg, RefArg, RefMutArg, Referent, Sealed, SliceArg, borrows, pass,
};

macro_rules! readable_memory {
    ($($form:ty: $ty:ty),*) => {$(
        pass!([T: DeviceData] PointerArg<T, $form>, $ty, |&memory| memory.arg(), memory.len());
        pass!([T: DeviceData] RefArg<T, $form>, $ty, |&memory| memory.arg());
    )*};
}

macro_rules! writable_memory {
    ($($form:ty: $ty:ty),*) => {$(
        readable_memory!($form: $ty);
        pass!([T: DeviceData] PointerMutArg<T, $form>, $ty, |&mut memory| memory.arg_mut());
        pass!([T: DeviceData] RefMutArg<T, $form>, $ty, |&mut memory| memory.arg_mut());
    )*};
}

readable_memory!(Referent: Slice<'_, T>, Borrow: Slice<'_, T>);
writable_memory!(Referent: Buffer<T>, Referent: Pinned<T>, Referent: SliceMut<'_, T>, Borrow: SliceMut<'_, T>);
borrows!([T: DeviceData] Slice<'_, T>);
borrows!([T: DeviceData] SliceMut<'_, T>);

pass!([T: DeviceData] PointerArg<T>, InPlace<'_, T>, |&memory| memory.arg(), memory.len());
pass!([T: DeviceData] PointerMutArg<T>, InPlace<'_, T>, |&mut memory| memory.arg());
