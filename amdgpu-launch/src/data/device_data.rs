//! The traits for what can be sent to a device and read back, on numbers and arrays.

use std::marker::PhantomData;

use amdgpu_object::signature::{Identity, Layout, Scalar, Shape};

use super::floats::{BFloat16, Fp8E4M3, Fp8E4M3Fnuz, Fp8E5M2, Fp8E5M2Fnuz, Half};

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
    note = "for a `DevicePtr` to something that has no layout, write `DevicePtr<c_void>`",
    note = "for a type of the `half` or `float8` crate, turn on that feature of amdgpu-launch"
)]
pub unsafe trait DeviceData: Copy + Send + Sync + 'static {
    /// How the type lies in memory.
    const LAYOUT: Layout;

    /// Whether some of its bytes belong to no field.
    const PADDED: bool;

    /// A hash that tells this type from others. One that may hold pointers computes it without its
    /// layout, which may refer to it.
    #[doc(hidden)]
    const IDENTITY: u64 = Self::LAYOUT.identity;

    /// Writes each field at its offset in `out`, which is `size_of::<Self>()` zeroed bytes.
    fn store(&self, out: &mut [u8]);

    /// Names the type that has this one's layout at the depth `D`. It is never called. A type that
    /// holds no pointers has one layout for all depths.
    #[doc(hidden)]
    fn layouts<D: Depth>() -> PhantomData<impl LayoutAt<D>> {
        PhantomData::<AtAnyDepth<Self>>
    }
}

/// A type's layout, with pointers followed `D` deep.
///
/// A struct can point to itself, and a constant cannot refer to itself. So a type that may hold
/// pointers has a layout for each depth, and a pointer asks for its target's at one less.
pub trait LayoutAt<D> {
    /// The layout.
    const AT: Layout;
}

/// How many more pointers may be followed.
pub trait Depth {
    /// The depth at which a pointer's target is described.
    type Less;

    /// Names the type that describes the target of a pointer to `T`.
    fn target<T: DeviceData>() -> PhantomData<impl LayoutAt<Self::Less>>;
}

/// No more pointers.
#[derive(Debug)]
pub enum Zero {}

/// One more pointer than `D`.
#[derive(Debug)]
pub struct Next<D>(PhantomData<D>);

/// The depth of [`DeviceData::LAYOUT`]: eight pointers.
pub type Deepest = Next<Next<Next<Next<Next<Next<Next<Next<Zero>>>>>>>>;

impl Depth for Zero {
    type Less = Self;

    fn target<T: DeviceData>() -> PhantomData<impl LayoutAt<Self>> {
        PhantomData::<Self>
    }
}

impl LayoutAt<Self> for Zero {
    const AT: Layout = Layout::of::<()>(Shape::TooDeep);
}

impl<D: Depth> Depth for Next<D> {
    type Less = D;

    fn target<T: DeviceData>() -> PhantomData<impl LayoutAt<D>> {
        T::layouts::<D>()
    }
}

struct AtAnyDepth<T>(T);

impl<T: DeviceData, D> LayoutAt<D> for AtAnyDepth<T> {
    const AT: Layout = T::LAYOUT;
}

/// The layout that [`DeviceData::layouts`] or [`Depth::target`] names. A constant cannot call a
/// trait's function, but it can use the type of its result.
pub const fn layout_named<D, L: LayoutAt<D>>(_: fn() -> PhantomData<L>) -> &'static Layout {
    &L::AT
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
    ($($ty:ty $(as $bare:ty)? => $scalar:ident),*) => {$(
        // SAFETY: a number has the layout of its scalar, and no padding.
        unsafe impl DeviceData for $ty {
            const LAYOUT: Layout = Layout::scalar(Scalar::$scalar);
            const PADDED: bool = false;

            #[inline]
            fn store(&self, out: &mut [u8]) {
                let number = *self;
                $(let number = <$bare>::from(number);)?
                out.copy_from_slice(&number.to_le_bytes());
            }
        }
        // SAFETY: all bit patterns are numbers or NaNs.
        unsafe impl ReadBack for $ty {}
    )*};
}

numbers!(i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, u32 => U32, i64 => I64, u64 => U64);
numbers!(i128 => I128, u128 => U128);
numbers!(Half => F16, BFloat16 => BF16, f32 => F32, f64 => F64);
#[cfg(feature = "half")]
numbers!(half::f16 => F16, half::bf16 => BF16);
numbers!(Fp8E4M3 => F8E4M3, Fp8E5M2 => F8E5M2, Fp8E4M3Fnuz => F8E4M3Fnuz, Fp8E5M2Fnuz => F8E5M2Fnuz);
#[cfg(feature = "float8")]
numbers!(float8::F8E4M3 as Fp8E4M3 => F8E4M3, float8::F8E5M2 as Fp8E5M2 => F8E5M2);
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
    const LAYOUT: Layout = <Self as LayoutAt<Deepest>>::AT;
    const IDENTITY: u64 = Identity(T::IDENTITY).text("[]").number(N as u64).0;
    const PADDED: bool = T::PADDED;

    fn layouts<D: Depth>() -> PhantomData<impl LayoutAt<D>> {
        PhantomData::<Self>
    }

    #[inline]
    fn store(&self, out: &mut [u8]) {
        for (index, element) in self.iter().enumerate() {
            store_at(element, out, index * size_of::<T>());
        }
    }
}

impl<T: DeviceData, const N: usize, D: Depth> LayoutAt<D> for [T; N] {
    const AT: Layout = Layout::of::<Self>(Shape::Array(layout_named(T::layouts::<D>), N));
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
    const LAYOUT: Layout = <Self as LayoutAt<Deepest>>::AT;
    const IDENTITY: u64 = Identity(T::IDENTITY).text("Unaligned").0;
    const PADDED: bool = T::PADDED;

    fn layouts<D: Depth>() -> PhantomData<impl LayoutAt<D>> {
        PhantomData::<Self>
    }

    #[inline]
    fn store(&self, out: &mut [u8]) {
        self.get().store(out);
    }
}

impl<T: DeviceData, D: Depth> LayoutAt<D> for Unaligned<T> {
    const AT: Layout =
        Layout::identified::<Self>(layout_named(T::layouts::<D>).shape, Self::IDENTITY);
}

// SAFETY: it has exactly the bytes of a `T`.
unsafe impl<T: ReadBack> ReadBack for Unaligned<T> {}
