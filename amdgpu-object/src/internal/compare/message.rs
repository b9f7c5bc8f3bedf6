//! The words for a difference, built with no allocation.

use std::fmt;

use super::nodes::{Node, NodeKind};
use crate::signature::{Layout, Scalar, Shape};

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
        let digit = "0123456789".split_at((number % 10) as usize).1;
        start.text(digit.split_at(1).0)
    }

    pub(super) const fn quoted(self, name: &str) -> Self {
        self.text("`").text(name).text("`")
    }

    pub(super) const fn field(owner: &str, field: &str) -> Self {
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
            .text(if lane.is_opencl_lane() { "" } else { "x" })
            .number(lanes as u64)
            .text("`")
    }

    /// Appends the type whose node is `nodes[at]`.
    pub(super) const fn device(self, nodes: &[Node<'_>], at: usize) -> Self {
        let size = nodes[at].size;
        match nodes[at].kind {
            NodeKind::Scalar(scalar) => {
                let start = self.quoted(scalar.c_name()).text(" (");
                start.quoted(scalar.rust_name()).text(")")
            }
            NodeKind::Vector(lane, lanes) => self.vector(lane, lanes),
            NodeKind::Array(len) => self.array(len).device(nodes, at + 1),
            NodeKind::Enum => self.text("an enum of ").bytes(size),
            NodeKind::Struct(name) => self.text("the struct ").quoted(name),
            NodeKind::Overlay(name) => self.quoted(name).text(" of ").bytes(size),
            NodeKind::Pointer => self
                .text("a pointer (`DevicePtr`) to ")
                .device(nodes, at + 1),
            NodeKind::Linked(index) => self.device(nodes, index),
            NodeKind::Any => self.text("`void`"),
            NodeKind::Opaque | NodeKind::Constant(_) => self.bytes(size),
        }
    }

    pub(super) const fn host(self, layout: &Layout) -> Self {
        match layout.shape {
            Shape::Scalar(scalar) => self.quoted(scalar.rust_name()),
            Shape::Vector(lane, lanes) => self.text("the vector ").vector(lane, lanes),
            Shape::Array(element, len) => self.array(len as u64).host(element),
            Shape::Enum(name, ..) | Shape::Struct(name, _) => {
                self.quoted(name).text(" of ").bytes(layout.size as u64)
            }
            Shape::Pointer(pointee) => self.text("a `DevicePtr` to ").host(pointee),
            Shape::Void => self.text("`c_void`"),
            Shape::TooDeep => self.text("more pointers in a row than can be checked"),
        }
    }

    const fn array(self, len: u64) -> Self {
        self.text("an array of ").number(len).text(" ")
    }

    const fn bytes(self, count: u64) -> Self {
        self.number(count).text(" bytes")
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
