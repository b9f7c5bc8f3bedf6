//! Overflow checks for the parts of a condition that keep Rust's own types.
//!
//! Generated code asks here before each operator and after each cast. The operation itself stays
//! as it was written, so types are inferred as they would be without the check.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::conditions::{Cast, shift_left};

/// An operand, apart from its type.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// An integer.
    Integer {
        /// The value, or `None` for a `u128` above `i128::MAX`.
        value: Option<i128>,
        /// The width of its type.
        bits: u32,
        /// Whether its type holds a value.
        holds: fn(i128) -> bool,
    },
    /// A float.
    Float(f64),
    /// A value of any other type, whose operators are functions like any other.
    Other,
}

/// An operator that can overflow.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each is the operator of the same name")]
pub enum Operator {
    Add,
    Sub,
    Mul,
    /// Also `%`, which fails for the same operands.
    Div,
    Shl,
    Shr,
}

impl Number {
    /// Whether the type holds the exact result of `self operator other`.
    #[inline]
    pub fn allows(self, operator: Operator, other: Self) -> bool {
        let (Self::Integer { value, bits, holds }, Self::Integer { value: other, .. }) =
            (self, other)
        else {
            return true;
        };
        let (Some(a), Some(b)) = (value, other) else {
            return false;
        };
        let result = match operator {
            Operator::Add => a.checked_add(b),
            Operator::Sub => a.checked_sub(b),
            Operator::Mul => a.checked_mul(b),
            Operator::Div => a.checked_div(b),
            Operator::Shl | Operator::Shr if !(0..bits.into()).contains(&b) => None,
            Operator::Shl => shift_left(a, b),
            Operator::Shr => Some(a >> b),
        };
        result.is_some_and(holds)
    }

    /// Whether the type holds `-self`.
    #[inline]
    pub fn allows_negation(self) -> bool {
        match self {
            Self::Integer { value, holds, .. } => {
                value.and_then(i128::checked_neg).is_some_and(holds)
            }
            _ => true,
        }
    }

    /// Whether a cast to the type of `result` keeps this value, but for a fraction.
    #[inline]
    pub fn fits(self, result: Self) -> bool {
        let Self::Integer { holds, .. } = result else {
            return true;
        };
        match self {
            Self::Integer { value, .. } => value.is_some_and(holds),
            Self::Float(value) => Cast::<i128>::cast(value).is_some_and(holds),
            Self::Other => true,
        }
    }
}

/// A built-in number, or a reference to one.
pub trait Primitive {
    /// The value and its type's limits.
    fn number(&self) -> Number;
}

macro_rules! primitives {
    ($($integer:ty)*; $($float:ty)*) => {
        $(impl Primitive for $integer {
            #[inline]
            fn number(&self) -> Number {
                Number::Integer {
                    value: (*self).try_into().ok(),
                    bits: Self::BITS,
                    holds: |value| Self::try_from(value).is_ok(),
                }
            }
        })*
        $(impl Primitive for $float {
            #[inline]
            fn number(&self) -> Number {
                Number::Float((*self).into())
            }
        })*
    };
}

primitives!(i8 u8 i16 u16 i32 u32 i64 u64 isize usize i128 u128; f32 f64);

impl<T: Primitive> Primitive for &T {
    #[inline]
    fn number(&self) -> Number {
        T::number(self)
    }
}

/// Gives a value of any type a method `number`: its own for a [`Primitive`], and else that of
/// [`NotPrimitive`], through `Deref`.
#[derive(Debug)]
pub struct Probe<'a, T>(pub &'a T);

impl<T: Primitive> Probe<'_, T> {
    /// The value and its type's limits.
    #[inline]
    pub fn number(&self) -> Number {
        self.0.number()
    }
}

impl<T> Deref for Probe<'_, T> {
    type Target = NotPrimitive;

    fn deref(&self) -> &NotPrimitive {
        &NotPrimitive
    }
}

/// What a [`Probe`] of any other type falls back to.
#[derive(Debug)]
pub struct NotPrimitive;

impl NotPrimitive {
    /// [`Number::Other`].
    #[inline]
    pub fn number(&self) -> Number {
        Number::Other
    }
}

struct Overflow;

/// Leaves for [`catch_overflow`] from inside the user's closure, where `return` cannot.
#[cold]
pub fn raise_overflow() -> ! {
    resume_unwind(Box::new(Overflow))
}

/// The result of `compute`, or `None` if it calls [`raise_overflow`].
#[inline]
pub fn catch_overflow<T>(compute: impl FnOnce() -> Option<T>) -> Option<T> {
    match catch_unwind(AssertUnwindSafe(compute)) {
        Ok(value) => value,
        Err(payload) if payload.is::<Overflow>() => None,
        Err(payload) => resume_unwind(payload),
    }
}
