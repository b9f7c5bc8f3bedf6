//! What generated functions call to test their conditions.
//!
//! Conditions are computed in `i128`, with every step checked, so that `w * h <= x.len()` neither
//! needs casts nor holds by wrapping around. Floats keep their types, and so round as the kernel's do.

use crate::error::{Error, error};

/// A value that a launch condition can compute with.
#[diagnostic::on_unimplemented(
    message = "a launch condition cannot compute with `{Self}`",
    note = "use numbers and `bool`s; test anything else with a method call or `matches!`"
)]
pub trait Operand {
    /// The type that holds all values of this kind.
    type Wide: std::fmt::Debug;

    /// The same value in that type.
    fn widen(self) -> Self::Wide;
}

macro_rules! operands {
    ($wide:ty: $($ty:ty)*) => {$(
        impl Operand for $ty {
            type Wide = $wide;

            #[inline]
            fn widen(self) -> $wide {
                self as $wide
            }
        }
    )*};
}

operands!(i128: i8 u8 i16 u16 i32 u32 i64 u64 isize usize i128);
operands!(f32: f32);
operands!(f64: f64);
operands!(bool: bool);

/// Arithmetic that gives `None` where it has no exact result.
#[allow(missing_docs, reason = "each is the operator of the same name")]
pub trait Arithmetic: Sized {
    fn add(self, other: Self) -> Option<Self>;
    fn sub(self, other: Self) -> Option<Self>;
    fn mul(self, other: Self) -> Option<Self>;
    fn div(self, other: Self) -> Option<Self>;
    fn rem(self, other: Self) -> Option<Self>;
    fn neg(self) -> Option<Self>;
}

macro_rules! arithmetic {
    ($($name:ident $checked:ident $operator:tt),*) => {
        impl Arithmetic for i128 {
            #[inline]
            fn neg(self) -> Option<Self> {
                self.checked_neg()
            }

            $(
                #[inline]
                fn $name(self, other: Self) -> Option<Self> {
                    self.$checked(other)
                }
            )*
        }

        arithmetic!(@float f32: $($name $operator),*);
        arithmetic!(@float f64: $($name $operator),*);
    };
    (@float $float:ty: $($name:ident $operator:tt),*) => {
        impl Arithmetic for $float {
            #[inline]
            fn neg(self) -> Option<Self> {
                Some(-self)
            }

            $(
                #[inline]
                fn $name(self, other: Self) -> Option<Self> {
                    Some(self $operator other)
                }
            )*
        }
    };
}

arithmetic! {
    add checked_add +, sub checked_sub -, mul checked_mul *, div checked_div /, rem checked_rem %
}

/// `as`, from a wide type, with `None` for a value that does not fit.
#[diagnostic::on_unimplemented(
    message = "a launch condition cannot cast to `{T}`; use a number type"
)]
pub trait Cast<T> {
    /// The value as a `T`. A fraction is dropped.
    fn cast(self) -> Option<T>;
}

macro_rules! casts {
    ($($integer:ty)*; $($float:ty)*) => {
        $(
            impl Cast<$integer> for i128 {
                #[inline]
                fn cast(self) -> Option<$integer> {
                    self.try_into().ok()
                }
            }

            impl Cast<$integer> for f64 {
                #[inline]
                fn cast(self) -> Option<$integer> {
                    (self.abs() < i128::MAX as f64).then(|| (self as i128).cast())?
                }
            }

            impl Cast<$integer> for f32 {
                #[inline]
                fn cast(self) -> Option<$integer> {
                    f64::from(self).cast()
                }
            }

            impl Cast<$integer> for bool {
                #[inline]
                fn cast(self) -> Option<$integer> {
                    Some(self.into())
                }
            }
        )*
        $(casts!(@float $float: i128 f32 f64);)*
    };
    (@float $float:ty: $($wide:ty)*) => {$(
        impl Cast<$float> for $wide {
            #[inline]
            fn cast(self) -> Option<$float> {
                Some(self as $float)
            }
        }
    )*};
}

casts!(i8 u8 i16 u16 i32 u32 i64 u64 isize usize i128; f32 f64);

/// `value << bits`, if no bit is lost.
#[inline]
pub fn shift_left(value: i128, bits: i128) -> Option<i128> {
    value.checked_mul(2i128.checked_pow(bits.try_into().ok()?)?)
}

/// `value >> bits`.
#[inline]
pub fn shift_right(value: i128, bits: i128) -> Option<i128> {
    value.checked_shr(bits.try_into().ok()?)
}

/// The error of a safe kernel function whose launch condition does not hold.
pub fn condition_failed(kernel: &str, condition: &str, values: String) -> Error {
    error!(
        InvalidArgument,
        "kernel `{kernel}` requires `{condition}`, but {values}"
    )
}
