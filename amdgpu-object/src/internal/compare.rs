//! Comparing a Rust type with a device type.
//!
//! The comparison is a `const fn`, so that one piece of code serves the macro, the constants that
//! it emits for types it cannot see into, and launches by name at run time.

use std::fmt;

use crate::signature::{FieldLayout, Layout, Scalar, Shape, Type};

/// A part of a device type. A list of them in prefix order is a type that constants can hold.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    /// The field's name, if this is a field.
    pub name: &'a str,
    /// The field's offset, if this is a field.
    pub offset: u64,
    /// The size in bytes.
    pub size: u64,
    /// How many nodes this type takes, itself included.
    pub span: usize,
    /// What it is.
    pub kind: NodeKind<'a>,
}

/// What a [`Node`] is.
#[derive(Clone, Copy, Debug)]
pub enum NodeKind<'a> {
    /// Anything fits.
    Any,
    /// Anything of the right size fits.
    Opaque,
    /// A number or a `bool`.
    Scalar(Scalar),
    /// A vector: the lane type and the number of lanes.
    Vector(Scalar, u8),
    /// An array of this length. The element's nodes follow.
    Array(u64),
    /// An enumeration. Its constants follow.
    Enum,
    /// A constant of an enumeration.
    Constant(i64),
    /// A struct of this name. The fields' nodes follow.
    Struct(&'a str),
    /// A device address.
    Pointer,
}

#[doc(hidden)]
impl Type {
    /// This type as the list that [`difference`] takes.
    pub fn nodes(&self) -> Vec<Node<'_>> {
        let mut nodes = Vec::new();
        self.push_nodes("", 0, &mut nodes);
        nodes
    }

    fn push_nodes<'a>(&'a self, name: &'a str, offset: u64, nodes: &mut Vec<Node<'a>>) {
        let index = nodes.len();
        nodes.push(Node {
            name,
            offset,
            size: self.size(),
            span: 1,
            kind: NodeKind::Any,
        });
        nodes[index].kind = match self {
            Self::Void | Self::Unknown => NodeKind::Any,
            Self::Opaque { .. } => NodeKind::Opaque,
            Self::Scalar(scalar) => NodeKind::Scalar(*scalar),
            Self::Vector { lane, lanes } => NodeKind::Vector(*lane, *lanes),
            Self::Pointer => NodeKind::Pointer,
            Self::Array { element, len } => {
                element.push_nodes("", 0, nodes);
                NodeKind::Array(*len)
            }
            Self::Enum { variants, .. } => {
                nodes.extend(variants.iter().map(|(name, value)| Node {
                    name,
                    offset: 0,
                    size: 0,
                    span: 1,
                    kind: NodeKind::Constant(*value),
                }));
                NodeKind::Enum
            }
            Self::Struct(layout) => {
                for field in &layout.fields {
                    field.ty.push_nodes(&field.name, field.offset, nodes);
                }
                NodeKind::Struct(&layout.name)
            }
        };
        nodes[index].span = nodes.len() - index;
    }

    /// How the Rust type `host` differs from this one, if it does.
    pub fn difference(&self, host: &Layout) -> Option<Difference> {
        difference(host, &self.nodes())
    }
}

/// How the Rust type `host` differs from `device`, a list from [`Type::nodes`], if it does.
pub const fn difference(host: &Layout, device: &[Node<'_>]) -> Option<Difference> {
    let node = &device[0];
    let same_size = host.size as u64 == node.size;
    let fits = match (host.shape, node.kind) {
        (_, NodeKind::Any) => true,
        (_, NodeKind::Opaque) => same_size,
        (Shape::Scalar(Scalar::U8), NodeKind::Scalar(Scalar::Bool)) => true,
        (Shape::Scalar(a) | Shape::Enum(_, a, _), NodeKind::Scalar(b)) => a as u8 == b as u8,
        (Shape::Vector(a, n), NodeKind::Vector(b, m)) => a as u8 == b as u8 && n == m,
        (Shape::Pointer | Shape::Scalar(Scalar::U64), NodeKind::Pointer) => true,
        // C leaves the sign of an enumeration to the compiler.
        (Shape::Scalar(scalar), NodeKind::Enum) => scalar.is_integer() && same_size,
        (Shape::Enum(name, _, values), NodeKind::Enum) if same_size => {
            return enum_difference(name, values, device);
        }
        (Shape::Array(element, len), NodeKind::Array(wanted)) if len as u64 == wanted => {
            return difference(element, device.split_at(1).1);
        }
        (Shape::Struct(name, fields), NodeKind::Struct(_)) => {
            return struct_difference(name, host.size, fields, device);
        }
        _ => false,
    };
    if fits {
        return None;
    }
    Some(
        Difference::new()
            .text("the device has ")
            .device(device)
            .text(", Rust has ")
            .host(host),
    )
}

const fn enum_difference(name: &str, values: &[i64], device: &[Node<'_>]) -> Option<Difference> {
    let unused_bits = 64 - 8 * device[0].size;
    let mut i = 0;
    while i < values.len() {
        let mut at = 1;
        while at < device[0].span {
            if let NodeKind::Constant(value) = device[at].kind
                && (value ^ values[i]) << unused_bits == 0
            {
                break;
            }
            at += 1;
        }
        if at == device[0].span {
            let sign = if values[i] < 0 { "-" } else { "" };
            let message = Difference::new()
                .quoted(name)
                .text(" has a variant of value ")
                .text(sign);
            return Some(
                message
                    .number(values[i].unsigned_abs())
                    .text(", and the device's enum has none"),
            );
        }
        i += 1;
    }
    None
}

const fn struct_difference(
    name: &str,
    size: usize,
    fields: &[FieldLayout],
    device: &[Node<'_>],
) -> Option<Difference> {
    let (mut i, mut at) = (0, 1);
    while i < fields.len() {
        let field = &fields[i];
        i += 1;
        let next = if at < device[0].span {
            device[at].offset
        } else {
            device[0].size
        };
        let in_gap = (field.offset + field.layout.size) as u64 <= next;
        let is_next = at < device[0].span && same_name(field.name, device[at].name);
        if matches!(field.name.as_bytes(), [b'_', ..]) && in_gap && !is_next {
            continue; // Explicit padding.
        }
        if at == device[0].span {
            return Some(
                Difference::field(name, field.name).text("the device's struct has no such field"),
            );
        }
        let node = &device[at];
        if !is_next && has_field(device, field.name) {
            let message = Difference::field(name, field.name)
                .text("the device has ")
                .quoted(node.name);
            return Some(message.text(" in this place; put the fields in the device's order"));
        }
        if let Some(inner) = difference(field.layout, device.split_at(at).1) {
            return Some(Difference::field(name, field.name).text(inner.as_str()));
        }
        if field.offset as u64 != node.offset {
            let message = Difference::field(name, field.name).text("the device has it at offset ");
            let message = message
                .number(node.offset)
                .text(", Rust at ")
                .number(field.offset as u64);
            return Some(message.text("; match the device's packing and alignment"));
        }
        at += node.span;
    }
    if at < device[0].span {
        let message = Difference::new()
            .quoted(name)
            .text(" lacks the device's field ");
        return Some(
            message
                .quoted(device[at].name)
                .text(" of type ")
                .device(device.split_at(at).1),
        );
    }
    if size as u64 != device[0].size {
        let message = Difference::new()
            .quoted(name)
            .text(" takes ")
            .number(device[0].size);
        let message = message
            .text(" bytes on the device, and ")
            .number(size as u64);
        return Some(message.text(" in Rust; match the device's packing and alignment"));
    }
    None
}

const fn has_field(device: &[Node<'_>], name: &str) -> bool {
    let mut at = 1;
    while at < device[0].span && !same_name(device[at].name, name) {
        at += device[at].span;
    }
    at < device[0].span
}

/// Whether two names are the same but for letter case and underscores, as `max_len` and `maxLen`.
pub const fn same_name(a: &str, b: &str) -> bool {
    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    loop {
        (a, b) = match (a, b) {
            ([b'_', rest @ ..], _) => (rest, b),
            (_, [b'_', rest @ ..]) => (a, rest),
            ([x, a @ ..], [y, b @ ..]) if x.eq_ignore_ascii_case(y) => (a, b),
            _ => return a.is_empty() && b.is_empty(),
        }
    }
}

/// A sentence on how two types differ, which constants can build.
#[derive(Clone, Copy)]
pub struct Difference<const CAPACITY: usize = 512> {
    bytes: [u8; CAPACITY],
    len: usize,
}

impl<const CAPACITY: usize> Difference<CAPACITY> {
    /// No text yet.
    #[allow(clippy::new_without_default, reason = "`Default` cannot be const")]
    pub const fn new() -> Self {
        Self {
            bytes: [0; CAPACITY],
            len: 0,
        }
    }

    /// The text.
    pub const fn as_str(&self) -> &str {
        match std::str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => "",
        }
    }

    /// Appends `text`, if it fits.
    #[must_use]
    pub const fn text(mut self, text: &str) -> Self {
        let free = self.bytes.split_at_mut(self.len).1;
        if let Some((place, _)) = free.split_at_mut_checked(text.len()) {
            place.copy_from_slice(text.as_bytes());
            self.len += text.len();
        }
        self
    }

    /// Appends `number` in decimal.
    #[must_use]
    pub const fn number(self, number: u64) -> Self {
        let start = if number >= 10 {
            self.number(number / 10)
        } else {
            self
        };
        start.text(
            "0123456789"
                .split_at((number % 10) as usize)
                .1
                .split_at(1)
                .0,
        )
    }

    const fn quoted(self, name: &str) -> Self {
        self.text("`").text(name).text("`")
    }

    const fn field(owner: &str, field: &str) -> Self {
        Self::new()
            .text("in `")
            .text(owner)
            .text(".")
            .text(field)
            .text("`, ")
    }

    const fn vector(self, lane: Scalar, lanes: u8) -> Self {
        self.text("`")
            .text(lane.c_name())
            .number(lanes as u64)
            .text("`")
    }

    const fn device(self, nodes: &[Node<'_>]) -> Self {
        match nodes[0].kind {
            NodeKind::Scalar(scalar) => self
                .quoted(scalar.c_name())
                .text(" (")
                .quoted(scalar.rust_name())
                .text(")"),
            NodeKind::Vector(lane, lanes) => self.vector(lane, lanes),
            NodeKind::Array(len) => self
                .text("an array of ")
                .number(len)
                .text(" ")
                .device(nodes.split_at(1).1),
            NodeKind::Enum => self
                .text("an enum of ")
                .number(nodes[0].size)
                .text(" bytes"),
            NodeKind::Struct(name) => self.text("the struct ").quoted(name),
            NodeKind::Pointer => self.text("a pointer (`DevicePtr`)"),
            NodeKind::Any | NodeKind::Opaque | NodeKind::Constant(_) => {
                self.number(nodes[0].size).text(" bytes")
            }
        }
    }

    const fn host(self, layout: &Layout) -> Self {
        match layout.shape {
            Shape::Scalar(scalar) => self.quoted(scalar.rust_name()),
            Shape::Vector(lane, lanes) => self.text("the vector ").vector(lane, lanes),
            Shape::Array(element, len) => self
                .text("an array of ")
                .number(len as u64)
                .text(" ")
                .host(element),
            Shape::Enum(name, ..) | Shape::Struct(name, _) => self
                .quoted(name)
                .text(" of ")
                .number(layout.size as u64)
                .text(" bytes"),
            Shape::Pointer => self.text("a `DevicePtr`"),
        }
    }
}

impl<const CAPACITY: usize> fmt::Display for Difference<CAPACITY> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl<const CAPACITY: usize> fmt::Debug for Difference<CAPACITY> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
