//! Types as the device compiler sees them, with typedefs resolved.

use std::collections::BTreeMap;
use std::fmt;

use crate::msgpack::MAX_NESTING;

/// A number or a `bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    BF16,
    I128,
    U128,
    F8E4M3,
    F8E5M2,
    F8E4M3Fnuz,
    F8E5M2Fnuz,
}

/// In the enum's order: the scalar, its size, and its names in OpenCL C and Rust. Bundles store
/// the C name, so it never changes.
const SCALARS: [(Scalar, u64, &str, &str); 19] = [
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
    (Scalar::BF16, 2, "__bf16", "BFloat16"),
    (Scalar::I128, 16, "__int128", "i128"),
    (Scalar::U128, 16, "unsigned __int128", "u128"),
    (Scalar::F8E4M3, 1, "__hip_fp8_e4m3", "Fp8E4M3"),
    (Scalar::F8E5M2, 1, "__hip_fp8_e5m2", "Fp8E5M2"),
    (Scalar::F8E4M3Fnuz, 1, "__hip_fp8_e4m3_fnuz", "Fp8E4M3Fnuz"),
    (Scalar::F8E5M2Fnuz, 1, "__hip_fp8_e5m2_fnuz", "Fp8E5M2Fnuz"),
];

impl Scalar {
    /// Every scalar.
    pub fn all() -> impl Iterator<Item = Self> {
        SCALARS.iter().map(|row| row.0)
    }

    /// The scalar with this [`c_name`](Self::c_name).
    pub fn from_c_name(name: &str) -> Option<Self> {
        // The macro runs this unoptimised for every parameter in a bundle, so it is a bare loop.
        let mut rows = &SCALARS[..];
        while let [row, rest @ ..] = rows {
            if row.2.len() == name.len() && row.2 == name {
                return Some(row.0);
            }
            rows = rest;
        }
        None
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

    /// Whether Rust has it built in. `amdgpu-launch` defines the others.
    pub const fn is_primitive(self) -> bool {
        self.rust_name().as_bytes()[0].is_ascii_lowercase()
    }

    /// Whether this is a signed or unsigned integer.
    pub const fn is_integer(self) -> bool {
        matches!(self.rust_name().as_bytes()[0], b'i' | b'u')
    }

    /// Whether OpenCL C has vectors of it, which are named as `float4` is.
    pub(crate) const fn is_opencl_lane(self) -> bool {
        self as u8 > Self::Bool as u8 && self as u8 <= Self::F64 as u8
    }
}

/// A device type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// The target of a `void*`.
    Void,
    /// The target of a pointer that the object does not describe.
    Unknown,
    /// A number or a `bool`.
    Scalar(Scalar),
    /// An OpenCL vector, or small floats that HIP packs together. One of 3 lanes has the size and alignment of 4.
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
    /// Bytes that several members share: a union, or a struct with bit-fields. The fields are the
    /// members that are not bit-fields.
    Overlay(Struct),
    /// A 64-bit pointer that is stored in a struct or a buffer, and what it points to.
    Pointer(Box<Type>),
    /// A struct behind such a pointer. Structs can point to themselves, so its layout is not here
    /// but in the signature's [`linked`](super::Signature::linked).
    Linked {
        /// Its key there.
        key: String,
        /// Its size in bytes.
        size: u64,
    },
    /// A value that the object does not describe, of which only the size can be checked.
    Opaque {
        /// Its name in the source; empty if unknown.
        name: String,
        /// Its size in bytes.
        size: u64,
    },
}

/// The structs behind stored pointers, by the key of each [`Type::Linked`].
pub type LinkedStructs = BTreeMap<String, Struct>;

/// A struct's layout on the device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
    /// An array of `len` elements.
    pub fn array(element: Self, len: u64) -> Self {
        Self::Array {
            element: Box::new(element),
            len,
        }
    }

    /// A vector of `size` bytes. One that has no Rust type is an array, whose last lanes may be
    /// padding.
    #[doc(hidden)]
    pub fn vector(lane: Scalar, lanes: u64, size: u64) -> Self {
        let is_named = match lanes {
            2 | 3 | 4 | 8 | 16 if lane.is_opencl_lane() => true,
            2 if lane == Scalar::BF16 => true,
            2 | 4 => lane.size() == 1 && lane != Scalar::Bool,
            _ => false,
        };
        if is_named {
            let lanes = lanes as u8;
            Self::Vector { lane, lanes }
        } else {
            Self::array(Self::Scalar(lane), size / lane.size())
        }
    }

    /// A stored pointer to `pointee`.
    pub fn pointer(pointee: Self) -> Self {
        Self::Pointer(Box::new(pointee))
    }

    /// The built-in type with this OpenCL C name, such as `uint`, `float4` or `int*`.
    pub fn from_c_name(name: &str) -> Option<Self> {
        let name = name.trim();
        if name == "void" {
            return Some(Self::Void);
        }
        if let Some(scalar) = Scalar::from_c_name(name) {
            return Some(Self::Scalar(scalar));
        }
        if let Some(pointee) = name.strip_suffix('*') {
            // Pointers to these address spaces have 32 bits.
            let is_short = pointee.contains("local") || pointee.contains("private");
            if is_short || pointee.matches('*').count() >= MAX_NESTING {
                return None;
            }
            let pointee = pointee.trim_end().trim_end_matches("__global");
            return Some(Self::pointer(
                Self::from_c_name(pointee).unwrap_or(Self::Unknown),
            ));
        }
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let lane = Scalar::from_c_name(stem).filter(|lane| lane.is_opencl_lane())?;
        match &name[stem.len()..] {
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
            Self::Struct(layout) | Self::Overlay(layout) => layout.size,
            Self::Linked { size, .. } | Self::Opaque { size, .. } => *size,
            Self::Pointer(_) => 8,
        }
    }

    /// The alignment in bytes. That of opaque bytes is a guess from their count.
    pub fn align(&self) -> u64 {
        match self {
            Self::Array { element, .. } => element.align(),
            Self::Struct(layout) | Self::Overlay(layout) => layout.align.clamp(1, 1 << 16),
            Self::Linked { size, .. } | Self::Opaque { size, .. } => {
                1 << size.trailing_zeros().min(3)
            }
            _ => self.size().max(1),
        }
    }
}

/// Shows the type by its OpenCL C name.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void | Self::Unknown => f.write_str("void"),
            Self::Scalar(scalar) => f.write_str(scalar.c_name()),
            Self::Vector { lane, lanes } if lane.is_opencl_lane() => {
                write!(f, "{}{lanes}", lane.c_name())
            }
            Self::Vector { lane, lanes } => write!(f, "{}x{lanes}", lane.c_name()),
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
            Self::Pointer(pointee) => write!(f, "{pointee}*"),
            Self::Linked { key, .. } => f.write_str(format!("struct {key}").trim_end()),
            Self::Opaque { name, size } | Self::Overlay(Struct { name, size, .. }) => {
                match name.as_str() {
                    "" => write!(f, "<{size} bytes>"),
                    name => f.write_str(name),
                }
            }
        }
    }
}
