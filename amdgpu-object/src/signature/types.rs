//! Types as the device compiler sees them, with typedefs resolved.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A number or a `bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is the Rust type of the same name")]
#[non_exhaustive]
pub enum Scalar {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
}

/// In the enum's order: the scalar, its size, and its names in OpenCL C and Rust.
const SCALARS: [(Scalar, u64, &str, &str); 12] = [
    (Scalar::Bool, 1, "bool", "bool"),
    (Scalar::I8, 1, "char", "i8"),
    (Scalar::U8, 1, "uchar", "u8"),
    (Scalar::I16, 2, "short", "i16"),
    (Scalar::U16, 2, "ushort", "u16"),
    (Scalar::I32, 4, "int", "i32"),
    (Scalar::U32, 4, "uint", "u32"),
    (Scalar::I64, 8, "long", "i64"),
    (Scalar::U64, 8, "ulong", "u64"),
    (Scalar::F16, 2, "half", "Half"),
    (Scalar::F32, 4, "float", "f32"),
    (Scalar::F64, 8, "double", "f64"),
];

impl Scalar {
    /// Every scalar.
    pub fn all() -> impl Iterator<Item = Self> {
        SCALARS.iter().map(|row| row.0)
    }

    /// The size and alignment in bytes.
    pub const fn size(self) -> u64 {
        SCALARS[self as usize].1
    }

    /// The name in OpenCL C.
    pub const fn c_name(self) -> &'static str {
        SCALARS[self as usize].2
    }

    /// The name in Rust.
    pub const fn rust_name(self) -> &'static str {
        SCALARS[self as usize].3
    }

    /// Whether this is a signed or unsigned integer.
    pub const fn is_integer(self) -> bool {
        !matches!(self, Self::Bool | Self::F16 | Self::F32 | Self::F64)
    }
}

/// A device type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Type {
    /// The target of a `void*`.
    Void,
    /// The target of a pointer that the object does not describe.
    Unknown,
    /// A number or a `bool`.
    Scalar(Scalar),
    /// An OpenCL vector. One of 3 lanes has the size and alignment of 4.
    Vector {
        /// The type of each lane.
        lane: Scalar,
        /// 2, 3, 4, 8 or 16.
        lanes: u8,
    },
    /// A fixed-size array.
    Array {
        /// The type of each element.
        element: Box<Type>,
        /// How many there are.
        len: u64,
    },
    /// An enumeration.
    Enum {
        /// Its tag or typedef name; empty if it has neither.
        name: String,
        /// The integer that holds it.
        repr: Scalar,
        /// Its constants.
        variants: Vec<(String, i64)>,
    },
    /// A struct or class, with base classes' fields flattened into it.
    Struct(Struct),
    /// A 64-bit pointer that is stored in a struct or a buffer.
    Pointer,
    /// Bytes of which only the count can be checked: a union, a struct with bit-fields, or a
    /// value that the object does not describe.
    Opaque {
        /// Its name in the source; empty if unknown.
        name: String,
        /// Its size in bytes.
        size: u64,
    },
}

/// A struct's layout on the device.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Struct {
    /// Its tag or typedef name; empty if it has neither.
    pub name: String,
    /// Its size, padding included.
    pub size: u64,
    /// Its alignment.
    pub align: u64,
    /// Its fields, by rising offset.
    pub fields: Vec<Field>,
}

/// A field of a device struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Field {
    /// Its name; empty for an anonymous member.
    pub name: String,
    /// Bytes from the struct's start.
    pub offset: u64,
    /// Its type.
    pub ty: Type,
}

impl Struct {
    /// A struct with no fields yet.
    pub fn new(name: impl Into<String>, size: u64, align: u64) -> Self {
        Self {
            name: name.into(),
            size,
            align,
            fields: Vec::new(),
        }
    }
}

impl Field {
    /// The field that starts `offset` bytes into its struct.
    pub fn new(name: impl Into<String>, offset: u64, ty: Type) -> Self {
        Self {
            name: name.into(),
            offset,
            ty,
        }
    }
}

impl Type {
    /// The built-in type with this OpenCL C name, such as `uint` or `float4`.
    pub fn from_c_name(name: &str) -> Option<Self> {
        let name = name.trim();
        if name == "void" {
            return Some(Self::Void);
        }
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let lane = Scalar::all().find(|scalar| scalar.c_name() == stem)?;
        match &name[stem.len()..] {
            "" => Some(Self::Scalar(lane)),
            lanes @ ("2" | "3" | "4" | "8" | "16") => Some(Self::Vector {
                lane,
                lanes: lanes.parse().ok()?,
            }),
            _ => None,
        }
    }

    /// The size in bytes; 0 for [`Void`](Self::Void) and [`Unknown`](Self::Unknown).
    pub fn size(&self) -> u64 {
        match self {
            Self::Void | Self::Unknown => 0,
            Self::Scalar(scalar) | Self::Enum { repr: scalar, .. } => scalar.size(),
            Self::Vector { lane, lanes } => lane.size() * u64::from(*lanes).next_power_of_two(),
            Self::Array { element, len } => element.size().saturating_mul(*len),
            Self::Struct(Struct { size, .. }) | Self::Opaque { size, .. } => *size,
            Self::Pointer => 8,
        }
    }

    /// The alignment in bytes. That of opaque bytes is a guess from their count.
    pub fn align(&self) -> u64 {
        match self {
            Self::Array { element, .. } => element.align(),
            Self::Struct(layout) => layout.align.clamp(1, 1 << 16),
            Self::Opaque { size, .. } => 1 << size.trailing_zeros().min(3),
            _ => self.size().max(1),
        }
    }

    /// The more telling of two types that describe the same bytes.
    pub(super) fn merged(&self, other: &Self) -> Option<Self> {
        let fits = |vague: &Self, exact: &Self| match vague {
            Self::Unknown | Self::Void => true,
            Self::Opaque { size, .. } => *size == exact.size(),
            _ => false,
        };
        match (self, other) {
            _ if self.same_layout(other) || fits(other, self) => Some(self.clone()),
            _ => fits(self, other).then(|| other.clone()),
        }
    }

    /// Equality that ignores what structs and enums are called.
    fn same_layout(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Array { element: a, len: n }, Self::Array { element: b, len: m }) => {
                n == m && a.same_layout(b)
            }
            (
                Self::Enum {
                    repr: a,
                    variants: x,
                    ..
                },
                Self::Enum {
                    repr: b,
                    variants: y,
                    ..
                },
            ) => a.size() == b.size() && x == y,
            (Self::Struct(a), Self::Struct(b)) => {
                let same = |(a, b): (&Field, &Field)| {
                    a.name == b.name && a.offset == b.offset && a.ty.same_layout(&b.ty)
                };
                a.size == b.size
                    && a.fields.len() == b.fields.len()
                    && a.fields.iter().zip(&b.fields).all(same)
            }
            _ => self == other,
        }
    }
}

/// Shows the type by its OpenCL C name.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void | Self::Unknown => f.write_str("void"),
            Self::Scalar(scalar) => f.write_str(scalar.c_name()),
            Self::Vector { lane, lanes } => write!(f, "{}{lanes}", lane.c_name()),
            Self::Array { .. } => {
                let mut inner = self;
                let mut lens = String::new();
                while let Self::Array { element, len } = inner {
                    lens += &format!("[{len}]");
                    inner = element;
                }
                write!(f, "{inner}{lens}")
            }
            Self::Enum { name, .. } => f.write_str(format!("enum {name}").trim_end()),
            Self::Struct(layout) => f.write_str(format!("struct {}", layout.name).trim_end()),
            Self::Pointer => f.write_str("void*"),
            Self::Opaque { name, size } if name.is_empty() => write!(f, "<{size} bytes>"),
            Self::Opaque { name, .. } => f.write_str(name),
        }
    }
}
