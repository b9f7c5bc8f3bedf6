//! A device type as a flat list, which a constant can hold.

use std::collections::HashMap;

use crate::internal::Definition;
use crate::signature::{LinkedStructs, Scalar, Struct, Type};

/// A part of a device type. A type's own node is followed by those of its parts.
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
    /// The identity of the Rust struct that is generated from this one. That fits however far its
    /// pointers lead, so it is not compared.
    pub generated: Option<u64>,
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
    /// A union, or a struct with bit-fields, of this name. The whole members' nodes follow.
    Overlay(&'a str),
    /// A device address. The nodes of what it points to follow.
    Pointer,
    /// The struct whose node has this index.
    Linked(usize),
}

/// The nodes of `ty`, followed by those of each struct in `linked` that it reaches.
pub fn nodes<'a>(ty: &'a Type, linked: &'a LinkedStructs) -> Vec<Node<'a>> {
    let mut list = List {
        nodes: Vec::new(),
        links: Vec::new(),
    };
    list.push(ty, "", 0);
    let mut placed = HashMap::new();
    while let Some((link, key)) = list.links.pop() {
        let Some(layout) = linked.get(key) else {
            continue;
        };
        let index = *placed.entry(key).or_insert_with(|| {
            let index = list.open("", 0, layout.size);
            list.push_fields(layout);
            list.close(index, NodeKind::Struct(&layout.name));
            index
        });
        list.nodes[link].kind = NodeKind::Linked(index);
    }
    if !placed.is_empty() {
        mark_outermost(&mut list.nodes, ty, linked);
    }
    list.nodes
}

/// Sets `generated` for the struct that `ty` is, or that it leads to through arrays and pointers.
fn mark_outermost(nodes: &mut [Node<'_>], mut ty: &Type, linked: &LinkedStructs) {
    let mut at = 0;
    while let Type::Array { element: inner, .. } | Type::Pointer(inner) = ty {
        ty = inner;
        at += 1;
    }
    let layout = match ty {
        Type::Struct(layout) => Some(layout),
        Type::Linked { key, .. } => linked.get(key),
        _ => None,
    };
    nodes[at].generated = layout.map(|layout| Definition { layout, linked }.id());
}

struct List<'a> {
    nodes: Vec<Node<'a>>,
    /// The nodes that are yet to be linked, each with the key of its struct.
    links: Vec<(usize, &'a str)>,
}

impl<'a> List<'a> {
    fn open(&mut self, name: &'a str, offset: u64, size: u64) -> usize {
        self.nodes.push(Node {
            name,
            offset,
            size,
            span: 1,
            generated: None,
            kind: NodeKind::Any,
        });
        self.nodes.len() - 1
    }

    fn close(&mut self, index: usize, kind: NodeKind<'a>) {
        self.nodes[index].kind = kind;
        self.nodes[index].span = self.nodes.len() - index;
    }

    fn push_fields(&mut self, layout: &'a Struct) {
        for field in &layout.fields {
            self.push(&field.ty, &field.name, field.offset);
        }
    }

    fn push(&mut self, ty: &'a Type, name: &'a str, offset: u64) {
        let index = self.open(name, offset, ty.size());
        let kind = match ty {
            Type::Void | Type::Unknown => NodeKind::Any,
            Type::Opaque { .. } => NodeKind::Opaque,
            Type::Scalar(scalar) => NodeKind::Scalar(*scalar),
            Type::Vector { lane, lanes } => NodeKind::Vector(*lane, *lanes),
            Type::Pointer(pointee) => {
                self.push(pointee, "", 0);
                NodeKind::Pointer
            }
            Type::Linked { key, .. } => {
                self.links.push((index, key));
                NodeKind::Opaque
            }
            Type::Array { element, len } => {
                self.push(element, "", 0);
                NodeKind::Array(*len)
            }
            Type::Enum { variants, .. } => {
                for (name, value) in variants {
                    let constant = self.open(name, 0, 0);
                    self.close(constant, NodeKind::Constant(*value));
                }
                NodeKind::Enum
            }
            Type::Struct(layout) => {
                self.push_fields(layout);
                NodeKind::Struct(&layout.name)
            }
            Type::Overlay(layout) => {
                self.push_fields(layout);
                NodeKind::Overlay(&layout.name)
            }
        };
        self.close(index, kind);
    }
}
