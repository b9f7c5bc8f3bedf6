//! The traits for what can be sent to a device and read back, on numbers and arrays.

use amdgpu_object::signature::{Layout, Scalar, Shape};

use super::half::Half;

/// A type with a layout that can be checked against a kernel's, and that can be sent to a device.
///
/// Numbers, `bool`, [vectors](crate::vector) and arrays implement it. Derive it for a
/// `#[repr(C)]` struct, or for an enum with no fields and an integer `repr`:
///
/// ```
/// use amdgpu_launch::{DeviceData, vector::Float3};
///
/// #[derive(Clone, Copy, DeviceData)]
/// #[repr(C)]
/// struct Body {
///     position: Float3,
///     mass: f32,
/// }
/// ```
///
/// # Safety
///
/// `LAYOUT` must describe the type, and `PADDED` must be true if any of its bytes can be
/// uninitialised.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent to a GPU",
    label = "this type has no device layout",
    note = "for a struct or an enum, add `#[derive(Clone, Copy, DeviceData)]` and `#[repr(C)]`",
    note = "for `half::f16`, turn on the `half` feature of amdgpu-launch"
)]
pub unsafe trait DeviceData: Copy + Send + Sync + 'static {
    /// How the type lies in memory.
    const LAYOUT: Layout;

    /// Whether some of its bytes belong to no field.
    const PADDED: bool;

    /// Writes each field at its offset in `out`, which is `size_of::<Self>()` zeroed bytes.
    fn store(&self, out: &mut [u8]);
}

/// A [`DeviceData`] type for which any bytes are a valid value, so that it can come back from a
/// device. `#[derive(DeviceData)]` implements it for a struct whose fields all do.
///
/// # Safety
///
/// Every bit pattern must be a valid value.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read back from a GPU",
    label = "a kernel could write bytes that are not a valid `{Self}`",
    note = "use an integer in place of a `bool` or an enum, and convert it on the host"
)]
pub unsafe trait ReadBack: DeviceData {}

macro_rules! numbers {
    ($($ty:ty => $scalar:ident),*) => {$(
        // SAFETY: a number has the layout of its scalar, and no padding.
        unsafe impl DeviceData for $ty {
            const LAYOUT: Layout = Layout::scalar(Scalar::$scalar);
            const PADDED: bool = false;

            #[inline]
            fn store(&self, out: &mut [u8]) {
                out.copy_from_slice(&self.to_le_bytes());
            }
        }
        // SAFETY: all bit patterns are numbers or NaNs.
        unsafe impl ReadBack for $ty {}
    )*};
}

numbers!(i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, u32 => U32, i64 => I64, u64 => U64);
numbers!(Half => F16, f32 => F32, f64 => F64);
#[cfg(feature = "half")]
numbers!(half::f16 => F16);
#[cfg(target_pointer_width = "64")]
numbers!(isize => I64, usize => U64);

// SAFETY: `bool` is one byte, 0 or 1, on both sides.
unsafe impl DeviceData for bool {
    const LAYOUT: Layout = Layout::scalar(Scalar::Bool);
    const PADDED: bool = false;

    #[inline]
    fn store(&self, out: &mut [u8]) {
        u8::from(*self).store(out);
    }
}

// SAFETY: an array is its elements, with nothing between them.
unsafe impl<T: DeviceData, const N: usize> DeviceData for [T; N] {
    const LAYOUT: Layout = Layout::of::<Self>(Shape::Array(&T::LAYOUT, N));
    const PADDED: bool = T::PADDED;

    #[inline]
    fn store(&self, out: &mut [u8]) {
        for (index, element) in self.iter().enumerate() {
            store_at(element, out, index * size_of::<T>());
        }
    }
}

// SAFETY: an array is valid when its elements are.
unsafe impl<T: ReadBack, const N: usize> ReadBack for [T; N] {}

/// Stores a part of a larger value.
#[inline]
pub fn store_at<T: DeviceData>(part: &T, out: &mut [u8], offset: usize) {
    part.store(&mut out[offset..][..size_of::<T>()]);
}

/// A value of which every byte is zero.
pub fn zeroed<T: ReadBack>() -> T {
    // SAFETY: every bit pattern is a valid `T`.
    unsafe { std::mem::zeroed() }
}

/// A `T` at any offset, for a field of a packed struct.
///
/// Rust does not let `#[repr(packed)]` hold a vector or another type with `#[repr(align)]`.
/// Wrapped in this, it can. Generated structs use it for each field that is out of alignment.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, packed)]
pub struct Unaligned<T: Copy>(pub T);

impl<T: Copy> Unaligned<T> {
    /// The value.
    pub const fn get(self) -> T {
        self.0
    }
}

impl<T: Copy> From<T> for Unaligned<T> {
    fn from(value: T) -> Self {
        Self(value)
    }
}

// SAFETY: it has exactly the bytes of a `T`.
unsafe impl<T: DeviceData> DeviceData for Unaligned<T> {
    const LAYOUT: Layout = Layout::of::<Self>(T::LAYOUT.shape);
    const PADDED: bool = T::PADDED;

    #[inline]
    fn store(&self, out: &mut [u8]) {
        self.get().store(out);
    }
}

// SAFETY: it has exactly the bytes of a `T`.
unsafe impl<T: ReadBack> ReadBack for Unaligned<T> {}
