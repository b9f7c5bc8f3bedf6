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
    /// A hash that tells types apart, even those that differ only past [`Shape::TooDeep`].
    #[doc(hidden)]
    pub identity: u64,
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
    /// An enum with no fields: its name, its integer, and each variant's name and discriminant.
    Enum(&'static str, Scalar, &'static [(&'static str, i64)]),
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
        let identity = Identity::NEW.number(size_of::<T>() as u64).shape(shape);
        Self::identified::<T>(shape, identity.0)
    }

    /// The layout of `T`, which has this shape and an identity of its own.
    #[doc(hidden)]
    pub const fn identified<T>(shape: Shape, identity: u64) -> Self {
        Self {
            size: size_of::<T>(),
            align: align_of::<T>(),
            shape,
            identity,
        }
    }

    /// The layout of a scalar.
    pub const fn scalar(scalar: Scalar) -> Self {
        let size = scalar.size() as usize;
        Self {
            size,
            align: size,
            shape: Shape::Scalar(scalar),
            identity: Identity::NEW.shape(Shape::Scalar(scalar)).0,
        }
    }
}

/// A [`Layout`]'s identity in the making. Constants cannot compare `TypeId`s.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Identity(pub u64);

impl Identity {
    /// The hash of nothing.
    pub const NEW: Self = Self(1);

    /// Adds a number.
    #[must_use]
    pub const fn number(self, number: u64) -> Self {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = self.0.wrapping_mul(ODD).wrapping_add(number);
        Self((mixed ^ (mixed >> 32)).wrapping_mul(ODD).rotate_left(29))
    }

    /// Adds a text.
    #[must_use]
    pub const fn text(mut self, text: &str) -> Self {
        let mut rest = text.as_bytes();
        while let [byte, tail @ ..] = rest {
            self = self.number(*byte as u64);
            rest = tail;
        }
        self.number(text.len() as u64)
    }

    const fn shape(mut self, shape: Shape) -> Self {
        match shape {
            Shape::Scalar(scalar) => self.number(0).number(scalar as u64),
            Shape::Vector(lane, lanes) => self.number(1).number(lane as u64).number(lanes as u64),
            Shape::Array(element, len) => {
                self.number(2).number(element.identity).number(len as u64)
            }
            Shape::Enum(_, scalar, mut values) => {
                while let [(name, value), rest @ ..] = values {
                    self = self.text(name).number(*value as u64);
                    values = rest;
                }
                self.number(3).number(scalar as u64)
            }
            Shape::Struct(_, mut fields) => {
                while let [field, rest @ ..] = fields {
                    self = self.text(field.name).number(field.offset as u64);
                    self = self.number(field.layout.identity);
                    fields = rest;
                }
                self.number(4)
            }
            Shape::Pointer(pointee) => self.number(5).number(pointee.identity),
            Shape::Void => self.number(6),
            Shape::TooDeep => self.number(7),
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
