//! The numbers inside buffers: where they lie, and when two of them count as equal.

use std::fmt;

use amdgpu_object::signature::{Scalar, Type};
use anyhow::{Result, bail};
use half::f16;

/// A scalar of any type, held exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Any integer type.
    Integer(i128),
    /// Any floating-point type.
    Float(f64),
}

impl Number {
    /// The `scalar` that `bytes` start with.
    pub fn read(scalar: Scalar, bytes: &[u8]) -> Self {
        let size = scalar.size() as usize;
        let mut wide = [0; 8];
        wide[..size].copy_from_slice(&bytes[..size]);
        let bits = u64::from_le_bytes(wide);
        match scalar {
            Scalar::F16 => Self::Float(f16::from_bits(bits as u16).to_f64()),
            Scalar::F32 => Self::Float(f32::from_bits(bits as u32).into()),
            Scalar::F64 => Self::Float(f64::from_bits(bits)),
            _ if is_signed(scalar) => {
                let spare = 64 - 8 * size;
                Self::Integer(((bits << spare) as i64 >> spare).into())
            }
            _ => Self::Integer(bits.into()),
        }
    }

    /// Stores this at the start of `bytes`, converted to `scalar` as C would.
    pub fn write(self, scalar: Scalar, bytes: &mut [u8]) {
        let (integer, float) = match self {
            Self::Integer(value) => (value, value as f64),
            Self::Float(value) => (value as i128, value),
        };
        let bits = match scalar {
            Scalar::F16 => f16::from_f64(float).to_bits().into(),
            Scalar::F32 => (float as f32).to_bits().into(),
            Scalar::F64 => float.to_bits(),
            _ => integer as u64,
        };
        let size = scalar.size() as usize;
        bytes[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// Whether `scalar` is a signed integer.
pub fn is_signed(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64)
}

/// One scalar inside a larger type.
#[derive(Debug)]
pub struct Leaf {
    /// The way to it, such as `.position.s2`.
    pub path: String,
    /// Its offset in bytes.
    pub offset: usize,
    /// Its type.
    pub scalar: Scalar,
}

/// Every scalar in `ty`, without padding. What has no known structure counts as bytes.
pub fn leaves(ty: &Type) -> Vec<Leaf> {
    let inside = |step: String, offset: u64, ty: &Type| {
        leaves(ty).into_iter().map(move |leaf| Leaf {
            path: format!("{step}{}", leaf.path),
            offset: offset as usize + leaf.offset,
            ..leaf
        })
    };
    let repeated = |count: u64, ty: &Type, step: fn(u64) -> String| {
        (0..count)
            .flat_map(|index| inside(step(index), index * ty.size(), ty))
            .collect()
    };
    match ty {
        Type::Scalar(scalar) | Type::Enum { repr: scalar, .. } => vec![Leaf {
            path: String::new(),
            offset: 0,
            scalar: *scalar,
        }],
        Type::Vector { lane, lanes } => repeated((*lanes).into(), &Type::Scalar(*lane), |i| {
            format!(".s{i:x}")
        }),
        Type::Array { element, len } => repeated(*len, element, |i| format!("[{i}]")),
        Type::Struct(layout) => (layout.fields.iter())
            .flat_map(|field| inside(format!(".{}", field.name), field.offset, &field.ty))
            .collect(),
        _ => repeated(stride(ty) as u64, &Type::Scalar(Scalar::U8), |i| {
            format!("+{i}")
        }),
    }
}

/// The distance between the elements of an array of `ty`.
pub fn stride(ty: &Type) -> usize {
    ty.size().max(1) as usize
}

/// `count` values of `ty`, with each scalar taken from `next` and zeroed padding.
pub fn fill(ty: &Type, count: usize, mut next: impl FnMut(Scalar) -> Number) -> Vec<u8> {
    let leaves = leaves(ty);
    let mut bytes = vec![0; count * stride(ty)];
    for element in bytes.chunks_exact_mut(stride(ty)) {
        for leaf in &leaves {
            next(leaf.scalar).write(leaf.scalar, &mut element[leaf.offset..]);
        }
    }
    bytes
}

/// How far a result may lie from the expected one. Any NaN matches any other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    /// Equal, even in the sign of zero.
    Exact,
    /// This difference, for integers too.
    Absolute(f64),
    /// Floats: this many units in the last place of the expected value.
    Ulps(u64),
    /// Floats: this fraction of the expected value, or of one if that is larger.
    Relative(f64),
}

impl Tolerance {
    fn accepts(self, scalar: Scalar, expected: Number, found: Number) -> bool {
        let (expected, found) = match (expected, found, self) {
            (Number::Float(expected), Number::Float(found), _) => (expected, found),
            (Number::Integer(expected), Number::Integer(found), Self::Absolute(limit)) => {
                return expected.abs_diff(found) as f64 <= limit;
            }
            _ => return expected == found,
        };
        let (digits, smallest) = match scalar {
            Scalar::F16 => (f16::MANTISSA_DIGITS, f16::MIN_POSITIVE.to_f64()),
            Scalar::F32 => (f32::MANTISSA_DIGITS, f32::MIN_POSITIVE.into()),
            _ => (f64::MANTISSA_DIGITS, f64::MIN_POSITIVE),
        };
        if expected.to_bits() == found.to_bits() || (expected.is_nan() && found.is_nan()) {
            return true;
        }
        let limit = match self {
            Self::Exact => return false,
            Self::Absolute(limit) => limit,
            // piglit's way to say that any value will do.
            Self::Ulps(ulps) if ulps >> digits != 0 => return true,
            Self::Ulps(ulps) => {
                let binade = f64::from_bits(expected.to_bits() & f64::INFINITY.to_bits());
                binade.max(smallest) * (ulps as f64 / (1u64 << (digits - 1)) as f64)
            }
            Self::Relative(fraction) => fraction * expected.abs().max(1.0),
        };
        expected.is_finite() && (expected - found).abs() <= limit
    }
}

/// What one buffer must hold after a launch.
#[derive(Clone, Debug, PartialEq)]
pub struct Expected {
    /// The buffer's place among the arguments.
    pub argument: usize,
    /// The type of its elements.
    pub element: Type,
    /// Its contents, or the start of them.
    pub bytes: Vec<u8>,
    /// How closely they must match.
    pub tolerance: Tolerance,
}

impl Expected {
    /// Fails with the first wrong scalar, and the number of wrong ones.
    pub fn check(&self, buffers: &[Vec<u8>]) -> Result<()> {
        let argument = self.argument;
        let Some(found) = buffers
            .get(argument)
            .and_then(|b| b.get(..self.bytes.len()))
        else {
            bail!(
                "argument {argument} has fewer than {} bytes",
                self.bytes.len()
            );
        };
        let (leaves, stride) = (leaves(&self.element), stride(&self.element));
        let elements = self
            .bytes
            .chunks_exact(stride)
            .zip(found.chunks_exact(stride));
        let mut wrong = Vec::new();
        for (index, (expected, found)) in elements.enumerate().filter(|(_, (a, b))| a != b) {
            for (order, leaf) in leaves.iter().enumerate() {
                let [expected, found] =
                    [expected, found].map(|bytes| Number::read(leaf.scalar, &bytes[leaf.offset..]));
                if !self.tolerance.accepts(leaf.scalar, expected, found) {
                    wrong.push((order, index, expected, found));
                }
            }
        }
        // In a generated program, later fields are computed from earlier ones.
        match wrong.iter().min_by_key(|(order, index, ..)| (order, index)) {
            None => Ok(()),
            Some((order, index, expected, found)) => bail!(
                "argument {argument}[{index}]{} is {found}, not {expected} ({} wrong)",
                leaves[*order].path,
                wrong.len()
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tolerances_accept_up_to_their_limit_and_no_further() {
        let accepts = |tolerance: Tolerance, expected: f32, found: f32| {
            let [expected, found] = [expected, found].map(|x| Number::Float(x.into()));
            tolerance.accepts(Scalar::F32, expected, found)
        };
        let above = |x: f32, ulps: u32| f32::from_bits(x.to_bits() + ulps);
        for x in [0.0, 1.0, -1.5, 3e30, 1e-40] {
            assert!(accepts(Tolerance::Ulps(2), x, above(x, 2)), "{x}");
            assert!(!accepts(Tolerance::Ulps(2), x, above(x, 3)), "{x}");
            assert!(!accepts(Tolerance::Ulps(2), x, f32::NAN), "{x}");
        }
        assert!(!accepts(Tolerance::Ulps(2), f32::INFINITY, 1.0));
        assert!(!accepts(Tolerance::Relative(0.1), f32::NAN, 1.0));
        assert!(accepts(Tolerance::Ulps(0), 0.0, -0.0));
        assert!(!accepts(Tolerance::Exact, 0.0, -0.0));
        assert!(accepts(Tolerance::Exact, f32::NAN, -f32::NAN));
    }
}
