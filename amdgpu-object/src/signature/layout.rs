//! Rust types, described so that they can be compared with the device's.

use super::types::Scalar;

/// How a Rust type lies in memory.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Layout {
    /// The size in bytes.
    pub size: usize,
    /// The alignment in bytes.
    pub align: usize,
    /// What the bytes are.
    pub shape: Shape,
}

/// What a Rust type is made of.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Shape {
    /// A number or a `bool`.
    Scalar(Scalar),
    /// A vector: the lane type and the number of lanes.
    Vector(Scalar, u8),
    /// An array: the element and the length.
    Array(&'static Layout, usize),
    /// An enum with no fields: its name, its integer and its discriminants.
    Enum(&'static str, Scalar, &'static [i64]),
    /// A struct: its name and its fields.
    Struct(&'static str, &'static [FieldLayout]),
    /// A device address, and what it points to.
    Pointer(&'static Layout),
    /// The target of a pointer that does not say what it points to.
    Void,
    /// The target of a pointer that is too many pointers away to be described.
    TooDeep,
}

/// A field of a Rust struct.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FieldLayout {
    /// Its name.
    pub name: &'static str,
    /// Bytes from the struct's start.
    pub offset: usize,
    /// Its type.
    pub layout: &'static Layout,
}

impl Layout {
    /// The layout of `T`, which has this shape.
    pub const fn of<T>(shape: Shape) -> Self {
        Self {
            size: size_of::<T>(),
            align: align_of::<T>(),
            shape,
        }
    }

    /// The layout of a scalar.
    pub const fn scalar(scalar: Scalar) -> Self {
        let size = scalar.size() as usize;
        Self {
            size,
            align: size,
            shape: Shape::Scalar(scalar),
        }
    }
}

impl FieldLayout {
    /// The field that starts `offset` bytes into its struct.
    pub const fn new(name: &'static str, offset: usize, layout: &'static Layout) -> Self {
        Self {
            name,
            offset,
            layout,
        }
    }
}
