//! OpenCL's and HIP's vector types, with the device's size and alignment.
//!
//! A vector is aligned to its size, and one of 3 lanes is as large as one of 4.
//!
//! ```
//! use amdgpu_launch::vector::Float3;
//!
//! let up = Float3::new(0.0, 1.0, 0.0);
//! assert_eq!(up, Float3::from([0.0, up.y, 0.0]));
//! assert_eq!(size_of::<Float3>(), 16);
//! ```

use amdgpu_object::signature::{Layout, Scalar, Shape};

use super::device_data::{DeviceData, ReadBack, store_at};
use super::floats::{BFloat16, Fp8E4M3, Fp8E4M3Fnuz, Fp8E5M2, Fp8E5M2Fnuz, Half};

/// What vectors of every length have, given `from_array` and `to_array`.
macro_rules! common {
    ($name:ident, $lane:ident, $scalar:ident, $lanes:literal) => {
        impl $name {
            /// A vector with `value` in every lane.
            #[inline]
            pub const fn splat(value: $lane) -> Self {
                Self::from_array([value; $lanes])
            }
        }

        impl From<[$lane; $lanes]> for $name {
            #[inline]
            fn from(lanes: [$lane; $lanes]) -> Self {
                Self::from_array(lanes)
            }
        }

        impl From<$name> for [$lane; $lanes] {
            #[inline]
            fn from(vector: $name) -> Self {
                vector.to_array()
            }
        }

        // SAFETY: the lanes come first, in order; only a vector of 3 has bytes after them.
        unsafe impl DeviceData for $name {
            const LAYOUT: Layout = Layout::of::<Self>(Shape::Vector(Scalar::$scalar, $lanes));
            const PADDED: bool = $lanes == 3;

            #[inline]
            fn store(&self, out: &mut [u8]) {
                store_at(&self.to_array(), out, 0);
            }
        }

        // SAFETY: the lanes are numbers.
        unsafe impl ReadBack for $name {}
    };
}

macro_rules! short {
    ($name:ident, $lane:ident, $scalar:ident, $lanes:literal, $align:literal, $($field:ident)*) => {
        #[doc = concat!("A vector of ", $lanes, " `", stringify!($lane), "` lanes.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[repr(C, align($align))]
        pub struct $name {
            $(
                #[doc = concat!("Lane `", stringify!($field), "`.")]
                pub $field: $lane,
            )*
        }

        impl $name {
            /// A vector of these lanes.
            #[inline]
            pub const fn new($($field: $lane),*) -> Self {
                Self { $($field),* }
            }

            /// A vector of these lanes.
            #[inline]
            pub const fn from_array([$($field),*]: [$lane; $lanes]) -> Self {
                Self { $($field),* }
            }

            /// The lanes.
            #[inline]
            pub const fn to_array(self) -> [$lane; $lanes] {
                [$(self.$field),*]
            }
        }

        common!($name, $lane, $scalar, $lanes);
    };
}

macro_rules! long {
    ($name:ident, $lane:ident, $scalar:ident, $lanes:literal, $align:literal) => {
        #[doc = concat!("A vector of ", $lanes, " `", stringify!($lane), "` lanes.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[repr(C, align($align))]
        pub struct $name(pub [$lane; $lanes]);

        impl $name {
            /// A vector of these lanes.
            #[inline]
            pub const fn from_array(lanes: [$lane; $lanes]) -> Self {
                Self(lanes)
            }

            /// The lanes.
            #[inline]
            pub const fn to_array(self) -> [$lane; $lanes] {
                self.0
            }
        }

        common!($name, $lane, $scalar, $lanes);
    };
}

/// The five vectors of one lane type, each with its alignment.
macro_rules! vectors {
    ($lane:ident $scalar:ident: $v2:ident $a2:literal, $v3:ident $a3:literal, $v4:ident $a4:literal,
     $v8:ident $a8:literal, $v16:ident $a16:literal) => {
        short!($v2, $lane, $scalar, 2, $a2, x y);
        short!($v3, $lane, $scalar, 3, $a3, x y z);
        short!($v4, $lane, $scalar, 4, $a4, x y z w);
        long!($v8, $lane, $scalar, 8, $a8);
        long!($v16, $lane, $scalar, 16, $a16);
    };
}

vectors!(i8 I8: Char2 2, Char3 4, Char4 4, Char8 8, Char16 16);
vectors!(u8 U8: Uchar2 2, Uchar3 4, Uchar4 4, Uchar8 8, Uchar16 16);
vectors!(i16 I16: Short2 4, Short3 8, Short4 8, Short8 16, Short16 32);
vectors!(u16 U16: Ushort2 4, Ushort3 8, Ushort4 8, Ushort8 16, Ushort16 32);
vectors!(i32 I32: Int2 8, Int3 16, Int4 16, Int8 32, Int16 64);
vectors!(u32 U32: Uint2 8, Uint3 16, Uint4 16, Uint8 32, Uint16 64);
vectors!(i64 I64: Long2 16, Long3 32, Long4 32, Long8 64, Long16 128);
vectors!(u64 U64: Ulong2 16, Ulong3 32, Ulong4 32, Ulong8 64, Ulong16 128);
vectors!(Half F16: Half2 4, Half3 8, Half4 8, Half8 16, Half16 32);
vectors!(f32 F32: Float2 8, Float3 16, Float4 16, Float8 32, Float16 64);
vectors!(f64 F64: Double2 16, Double3 32, Double4 32, Double8 64, Double16 128);

short!(BFloat16x2, BFloat16, BF16, 2, 4, x y);
short!(Fp8E4M3x2, Fp8E4M3, F8E4M3, 2, 2, x y);
short!(Fp8E4M3x4, Fp8E4M3, F8E4M3, 4, 4, x y z w);
short!(Fp8E5M2x2, Fp8E5M2, F8E5M2, 2, 2, x y);
short!(Fp8E5M2x4, Fp8E5M2, F8E5M2, 4, 4, x y z w);
short!(Fp8E4M3Fnuzx2, Fp8E4M3Fnuz, F8E4M3Fnuz, 2, 2, x y);
short!(Fp8E4M3Fnuzx4, Fp8E4M3Fnuz, F8E4M3Fnuz, 4, 4, x y z w);
short!(Fp8E5M2Fnuzx2, Fp8E5M2Fnuz, F8E5M2Fnuz, 2, 2, x y);
short!(Fp8E5M2Fnuzx4, Fp8E5M2Fnuz, F8E5M2Fnuz, 4, 4, x y z w);
