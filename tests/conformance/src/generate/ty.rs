//! The arithmetic types of OpenCL C.

use std::fmt;

use amdgpu_object::signature::Scalar::{self, *};
use fastrand::Rng;

use super::pick;
use crate::values::is_signed;

/// A scalar or a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ty {
    pub scalar: Scalar,
    pub lanes: u8,
}

pub const UINT: Ty = Ty::scalar(U32);

impl Ty {
    pub const fn scalar(scalar: Scalar) -> Self {
        Self { scalar, lanes: 1 }
    }

    pub fn random(rng: &mut Rng) -> Self {
        Self {
            scalar: random_scalar(rng),
            lanes: pick(rng, &[1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 4, 4]),
        }
    }

    pub fn of(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    pub fn bits(self) -> u64 {
        self.scalar.size() * 8
    }

    pub fn is_float(self) -> bool {
        !self.scalar.is_integer()
    }

    pub fn is_signed(self) -> bool {
        is_signed(self.scalar)
    }

    /// The integer type with as many lanes, of `bits` each.
    pub fn integer(self, bits: u64, signed: bool) -> Self {
        let kinds = if signed {
            [I8, I16, I32, I64]
        } else {
            [U8, U16, U32, U64]
        };
        self.of(kinds[(bits / 8).ilog2() as usize])
    }

    pub fn unsigned(self) -> Self {
        self.integer(self.bits(), false)
    }

    /// A type in which arithmetic on this one wraps: C would promote narrow scalars to `int`.
    pub fn wrapping(self) -> Self {
        let least = if self.lanes == 1 { 32 } else { 8 };
        self.integer(self.bits().max(least), false)
    }
}

pub fn random_scalar(rng: &mut Rng) -> Scalar {
    let scalars = [
        I8, U8, I16, U16, I32, I32, U32, U32, I64, U64, F32, F32, F32, F64, F64,
    ];
    pick(rng, &scalars)
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.scalar.c_name())?;
        if self.lanes > 1 {
            write!(f, "{}", self.lanes)?;
        }
        Ok(())
    }
}
