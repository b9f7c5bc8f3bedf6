//! Bytes for new memory of a type that holds a `bool` or an enum, which a kernel may trust.

use amdgpu_object::signature::{Layout, Scalar, Shape};

/// Whether any bytes are a value of the type.
pub(crate) const fn takes_any_bytes(layout: &Layout) -> bool {
    match layout.shape {
        Shape::Scalar(Scalar::Bool) | Shape::Enum(..) => false,
        Shape::Array(element, _) => takes_any_bytes(element),
        Shape::Struct(_, mut fields) => {
            while let [field, rest @ ..] = fields {
                if !takes_any_bytes(field.layout) {
                    return false;
                }
                fields = rest;
            }
            true
        }
        _ => true,
    }
}

/// Makes the zeros in `out` a value of the type: an enum that has no zero gets its first variant.
/// Gives the name of such an enum.
pub(crate) fn make_valid(layout: &Layout, out: &mut [u8]) -> Option<&'static str> {
    match layout.shape {
        Shape::Enum(name, scalar, variants) if variants.iter().all(|(_, value)| *value != 0) => {
            let size = scalar.size() as usize;
            out[..size].copy_from_slice(&i128::from(variants[0].1).to_le_bytes()[..size]);
            Some(name)
        }
        Shape::Array(element, len) => (0..len).fold(None, |found, index| {
            found.or(make_valid(element, &mut out[index * element.size..]))
        }),
        Shape::Struct(_, fields) => fields.iter().fold(None, |found, field| {
            found.or(make_valid(field.layout, &mut out[field.offset..]))
        }),
        _ => None,
    }
}
