//! The types of operands, and their conversion from and to register bits.

use super::small_float::{f16_from_f32, f32_from_f16, round_to_odd};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    /// A bit of a lane mask, or SCC.
    Flag,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    F16x2,
    F32,
    F64,
}

impl Type {
    pub(crate) const fn bits(self) -> u32 {
        match self {
            Self::Flag => 0,
            Self::U16 | Self::I16 | Self::F16 => 16,
            Self::U32 | Self::I32 | Self::F16x2 | Self::F32 => 32,
            Self::U64 | Self::I64 | Self::F64 => 64,
        }
    }

    pub(crate) const fn registers(self) -> u16 {
        self.bits().div_ceil(32) as u16
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }
}

/// An operand type, and the Rust type that operations see it as.
pub(crate) trait Lane {
    type Value;
    const TYPE: Type;
    const HAS_FLAG: bool = false;

    fn get(bits: u64, flag: bool) -> Self::Value;
    fn put(value: Self::Value) -> (u64, bool);
}

/// Half precision, computed in single: that is exact enough for everything but a fused product.
pub(super) enum F16 {}
/// Half precision, computed in double.
pub(super) enum F16Fused {}
/// Two half-precision numbers.
pub(super) enum F16x2 {}

macro_rules! lanes {
    ($($lane:ty as $value:ty, $type:ident: |$bits:ident| $get:expr, |$it:ident| $put:expr;)*) => {$(
        impl Lane for $lane {
            type Value = $value;
            const TYPE: Type = Type::$type;

            #[inline(always)]
            fn get($bits: u64, _: bool) -> $value {
                $get
            }

            #[inline(always)]
            fn put($it: $value) -> (u64, bool) {
                ($put, false)
            }
        }
    )*};
}

lanes! {
    u16 as u16, U16: |bits| bits as u16, |it| it as u64;
    i16 as i16, I16: |bits| bits as i16, |it| it as u16 as u64;
    u32 as u32, U32: |bits| bits as u32, |it| it as u64;
    i32 as i32, I32: |bits| bits as i32, |it| it as u32 as u64;
    u64 as u64, U64: |bits| bits, |it| it;
    i64 as i64, I64: |bits| bits as i64, |it| it as u64;
    f32 as f32, F32: |bits| f32::from_bits(bits as u32), |it| it.to_bits() as u64;
    f64 as f64, F64: |bits| f64::from_bits(bits), |it| it.to_bits();
    F16 as f32, F16: |bits| f32_from_f16(bits as u32), |it| f16_from_f32(it) as u64;
    F16Fused as f64, F16:
        |bits| f32_from_f16(bits as u32) as f64, |it| f16_from_f32(round_to_odd(it)) as u64;
    F16x2 as [f32; 2], F16x2:
        |bits| [f32_from_f16(bits as u32), f32_from_f16(bits as u32 >> 16)],
        |it| (f16_from_f32(it[0]) | f16_from_f32(it[1]) << 16) as u64;
}

impl Lane for bool {
    type Value = bool;
    const TYPE: Type = Type::Flag;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn get(_: u64, flag: bool) -> bool {
        flag
    }

    #[inline(always)]
    fn put(flag: bool) -> (u64, bool) {
        (0, flag)
    }
}

impl<T: Lane> Lane for (T, bool) {
    type Value = (T::Value, bool);
    const TYPE: Type = T::TYPE;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn get(bits: u64, flag: bool) -> Self::Value {
        (T::get(bits, flag), flag)
    }

    #[inline(always)]
    fn put((value, flag): Self::Value) -> (u64, bool) {
        (T::put(value).0, flag)
    }
}
