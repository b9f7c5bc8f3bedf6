//! The rules for when a Rust type fits a device type.

use super::message::Difference;
use super::nodes::{Node, NodeKind};
use crate::signature::{FieldLayout, Layout, Scalar, Shape};

/// How many stored pointers to structs one parameter's type may have, nested ones included.
const MAX_LINKS: usize = 256;

/// How the Rust type `host` differs from `device`, a list from [`nodes`](super::nodes()), if it does.
pub const fn difference(host: &Layout, device: &[Node<'_>]) -> Option<Difference> {
    let mut walk = Walk {
        device,
        links: [None; MAX_LINKS],
        link_count: 0,
    };
    let mut found = walk.compare(host, 0);
    // Structs behind pointers wait their turn, so each is reached by the shortest path.
    let mut done = 0;
    while found.is_none() && done < walk.link_count {
        if let Some(link) = walk.links[done] {
            found = walk.compare(link.host, link.target);
        }
        done += 1;
    }
    found
}

/// A Rust struct that stands where the device has a struct behind a pointer.
#[derive(Clone, Copy)]
struct Link<'a> {
    host: &'a Layout,
    /// The index of the `Linked` node.
    at: usize,
    /// The index of the struct's own node.
    target: usize,
}

struct Walk<'a> {
    device: &'a [Node<'a>],
    links: [Option<Link<'a>>; MAX_LINKS],
    link_count: usize,
}

impl<'a> Walk<'a> {
    /// Compares `host` with the type whose node has the index `at`.
    const fn compare(&mut self, host: &'a Layout, at: usize) -> Option<Difference> {
        let node = &self.device[at];
        let same_size = host.size as u64 == node.size;
        let fits = match (host.shape, node.kind) {
            (_, NodeKind::Any) => true,
            _ if matches!(node.generated, Some(identity) if identity == host.identity) => true,
            (_, NodeKind::Opaque) => same_size,
            (_, NodeKind::Overlay(_)) if same_size => return self.overlay(host, 0, at),
            (Shape::Scalar(Scalar::U8), NodeKind::Scalar(Scalar::Bool)) => true,
            (Shape::Scalar(a) | Shape::Enum(_, a, _), NodeKind::Scalar(b)) => a as u8 == b as u8,
            (Shape::Vector(a, n), NodeKind::Vector(b, m)) => a as u8 == b as u8 && n == m,
            // Generic code has no other way to name a vector of `T`.
            (Shape::Array(element, _), NodeKind::Vector(b, _)) => {
                matches!(element.shape, Shape::Scalar(a) if a as u8 == b as u8) && same_size
            }
            (Shape::Scalar(Scalar::U64), NodeKind::Pointer) => {
                matches!(self.device[at + 1].kind, NodeKind::Any)
            }
            (Shape::Pointer(pointee), NodeKind::Pointer) => {
                return match self.compare(pointee, at + 1) {
                    Some(inner) => Some(
                        Difference::new()
                            .text("behind a pointer, ")
                            .text(inner.as_str()),
                    ),
                    None => None,
                };
            }
            // C leaves the sign of an enumeration to the compiler.
            (Shape::Scalar(scalar), NodeKind::Enum) => scalar.is_integer() && same_size,
            (Shape::Enum(name, _, values), NodeKind::Enum) if same_size => {
                return self.enumeration(name, values, at);
            }
            (Shape::Array(element, len), NodeKind::Array(wanted)) if len as u64 == wanted => {
                return self.compare(element, at + 1);
            }
            (Shape::Struct(name, fields), NodeKind::Struct(_)) => {
                return self.structure(name, host.size, fields, at);
            }
            (Shape::Struct(..), NodeKind::Linked(target)) if same_size => {
                return self.link(Link { host, at, target });
            }
            (Shape::Struct(..), NodeKind::Linked(target)) => return self.compare(host, target),
            _ => false,
        };
        if fits {
            return None;
        }
        let device = Difference::new()
            .text("the device has ")
            .device(self.device, at);
        Some(device.text(", Rust has ").host(host))
    }

    /// Queues a struct behind a pointer, unless that pointer has been followed with it before.
    const fn link(&mut self, link: Link<'a>) -> Option<Difference> {
        let mut index = 0;
        while index < self.link_count {
            if let Some(known) = self.links[index]
                && known.at == link.at
                && known.host.identity == link.host.identity
            {
                return None;
            }
            index += 1;
        }
        if self.link_count == MAX_LINKS {
            let start = Difference::new()
                .text("the type has over ")
                .number(MAX_LINKS as u64);
            return Some(start.text(" pointers to structs, which is too many to check"));
        }
        self.links[self.link_count] = Some(link);
        self.link_count += 1;
        None
    }

    const fn enumeration(
        &self,
        name: &str,
        variants: &[(&str, i64)],
        at: usize,
    ) -> Option<Difference> {
        let mut left = variants;
        while let [(variant, value), rest @ ..] = left {
            left = rest;
            let Some(constant) = self.constant(at, variant, *value) else {
                let sign = if *value < 0 { "-" } else { "" };
                let start = Difference::new()
                    .quoted(name)
                    .text(" has a variant of value ");
                let start = start.text(sign).number(value.unsigned_abs());
                return Some(start.text(", and the device's enum has none"));
            };
            // One name alone proves nothing: `MUL_ADD` may be `Fused`, beside an `Add`.
            if !ends_with_name(constant, variant)
                && self.has_namesake(at, variant, constant, is_named_as_one(constant, variants))
            {
                let start = Difference::new()
                    .quoted(variant)
                    .text(" has the value of the device's ");
                let start = start.quoted(constant);
                return Some(start.text("; give each variant its own constant's value"));
            }
        }
        None
    }

    /// The name of a constant of this value in the device's enum: the variant's own, if it has that.
    const fn constant(&self, at: usize, variant: &str, wanted: i64) -> Option<&'a str> {
        let unused_bits = 64u64.saturating_sub(8 * self.device[at].size);
        let end = self.end(at);
        let mut found = None;
        let mut part = at + 1;
        while part < end {
            let node = &self.device[part];
            if let NodeKind::Constant(value) = node.kind
                && (value ^ wanted) << unused_bits == 0
            {
                found = Some(node.name);
                if ends_with_name(node.name, variant) {
                    break;
                }
            }
            part += 1;
        }
        found
    }

    /// Whether a constant is named as `variant` is, after the prefix that `other` has, or after any.
    const fn has_namesake(&self, at: usize, variant: &str, other: &str, any_prefix: bool) -> bool {
        let mut part = at + 1;
        while part < self.end(at) {
            if let Some(prefix) = prefix_before(self.device[part].name, variant)
                && (any_prefix || starts_with(other.as_bytes(), prefix))
            {
                return true;
            }
            part += 1;
        }
        false
    }

    const fn structure(
        &mut self,
        name: &str,
        size: usize,
        fields: &[FieldLayout],
        at: usize,
    ) -> Option<Difference> {
        let end = self.end(at);
        let device_size = self.device[at].size;
        let mut part = at + 1;
        let mut index = 0;
        while index < fields.len() {
            let field = &fields[index];
            index += 1;
            let next = if part < end {
                self.device[part].offset
            } else {
                device_size
            };
            let in_gap = (field.offset + field.layout.size) as u64 <= next;
            let is_next = part < end && self.is_named(at, part, field.name);
            let is_padding = matches!(field.name.as_bytes(), [b'_', ..]) && in_gap && !is_next;
            if is_padding {
                continue;
            }
            let problem = if part == end {
                Some(Difference::new().text("the device's struct has no such field"))
            } else if !is_next && self.find_field(at, field.name).is_some() {
                let start = Difference::new()
                    .text("the device has ")
                    .quoted(self.device[part].name);
                Some(start.text(" in this place; put the fields in the device's order"))
            } else {
                self.field(field, part)
            };
            if let Some(problem) = problem {
                return Some(Difference::field(name, field.name).text(problem.as_str()));
            }
            part = self.end(part);
        }
        if part < end {
            let start = Difference::new()
                .quoted(name)
                .text(" lacks the device's field ");
            let start = start.quoted(self.device[part].name).text(" of type ");
            return Some(start.device(self.device, part));
        }
        if size as u64 != device_size {
            let start = Difference::new()
                .quoted(name)
                .text(" takes ")
                .number(device_size);
            let start = start.text(" bytes on the device, and ").number(size as u64);
            return Some(start.text(" in Rust; match the device's packing and alignment"));
        }
        None
    }

    const fn field(&mut self, field: &FieldLayout, at: usize) -> Option<Difference> {
        let inner = self.compare(field.layout, at);
        let wanted = self.device[at].offset;
        if inner.is_some() || field.offset as u64 == wanted {
            return inner;
        }
        let start = Difference::new()
            .text("the device has it at offset ")
            .number(wanted);
        let start = start.text(", Rust at ").number(field.offset as u64);
        Some(start.text("; match the device's packing and alignment"))
    }

    /// Whether `name` is that of the field `part`, and no other field of its struct has a better claim.
    const fn is_named(&self, at: usize, part: usize, name: &str) -> bool {
        let own = self.device[part].name;
        is_equal(own, name)
            || same_name(own, name)
                && !matches!(self.find_field(at, name), Some(other) if is_equal(self.device[other].name, name))
    }

    /// The field of this name, or else the first that differs only in case and underscores.
    const fn find_field(&self, at: usize, name: &str) -> Option<usize> {
        let mut found = None;
        let mut part = at + 1;
        while part < self.end(at) {
            if is_equal(self.device[part].name, name) {
                return Some(part);
            }
            if found.is_none() && same_name(self.device[part].name, name) {
                found = Some(part);
            }
            part = self.end(part);
        }
        found
    }

    /// Compares `host`, which starts `offset` bytes into a union, with the union's members.
    /// Integers are taken as raw bits. Any other part must lie on a member of its own type.
    const fn overlay(&mut self, host: &'a Layout, offset: u64, at: usize) -> Option<Difference> {
        if is_raw_bits(host) || self.holds(at, offset, host) {
            return None;
        }
        let mut index = 0;
        let mut found = None;
        match host.shape {
            Shape::Struct(_, fields) => {
                let is_outermost = host.size as u64 == self.device[at].size;
                while found.is_none() && index < fields.len() {
                    let field = &fields[index];
                    let offset = offset + field.offset as u64;
                    // A field with a member's name and place is that member, even if it is an integer.
                    found = match self.find_field(at, field.name) {
                        Some(part)
                            if self.device[part].offset == offset && is_raw_bits(field.layout) =>
                        {
                            self.compare(field.layout, part)
                        }
                        Some(part) if self.device[part].offset != offset && is_outermost => {
                            let start = Difference::new()
                                .text("the device has ")
                                .quoted(self.device[part].name);
                            let start = start.text(" at offset ").number(self.device[part].offset);
                            Some(start.text("; put the fields in the device's order"))
                        }
                        _ => self.overlay(field.layout, offset, at),
                    };
                    index += 1;
                }
            }
            Shape::Array(element, len) => {
                while found.is_none() && index < len {
                    found = self.overlay(element, offset + (index * element.size) as u64, at);
                    index += 1;
                }
            }
            _ => {
                let start = Difference::new()
                    .text("Rust has ")
                    .host(host)
                    .text(" at offset ");
                let start = start
                    .number(offset)
                    .text(", and no member has that type there");
                found = Some(start.text("; use a member's type, or integers"));
            }
        }
        found
    }

    /// Whether the type at `at` has a part that starts `offset` bytes into it, and that `host` fits.
    const fn holds(&mut self, at: usize, offset: u64, host: &'a Layout) -> bool {
        let node = &self.device[at];
        match (node.kind, host.shape) {
            _ if offset >= node.size => false,
            (NodeKind::Struct(_) | NodeKind::Overlay(_), _) => {
                let mut part = at + 1;
                while part < self.end(at) {
                    if let Some(within) = offset.checked_sub(self.device[part].offset)
                        && self.holds(part, within, host)
                    {
                        return true;
                    }
                    part = self.end(part);
                }
                false
            }
            (NodeKind::Vector(a, _), Shape::Scalar(b)) => {
                a as u8 == b as u8 && offset.is_multiple_of(a.size())
            }
            _ if offset == 0 && self.attempt(host, at) => true,
            (NodeKind::Array(_), _) => self.holds(at + 1, offset % self.device[at + 1].size, host),
            _ => false,
        }
    }

    /// Whether `host` fits. If not, nothing that was queued on the way stays.
    const fn attempt(&mut self, host: &'a Layout, at: usize) -> bool {
        let before = self.link_count;
        let mut fits = self.compare(host, at).is_none();
        // Members may point to different structs, so the first of those is compared at once.
        if fits
            && self.link_count > before
            && let Some(link) = self.links[before]
        {
            fits = self.compare(link.host, link.target).is_none();
        }
        if !fits {
            self.link_count = before;
        }
        fits
    }

    /// The index after the last node of the type at `at`.
    const fn end(&self, at: usize) -> usize {
        at + self.device[at].span
    }
}

const fn is_raw_bits(host: &Layout) -> bool {
    match host.shape {
        Shape::Scalar(scalar) | Shape::Vector(scalar, _) | Shape::Enum(_, scalar, _) => {
            scalar.is_integer()
        }
        Shape::Array(element, _) => is_raw_bits(element),
        _ => false,
    }
}

/// Whether two names are the same but for letter case and underscores, as `max_len` and `maxLen`.
pub const fn same_name(a: &str, b: &str) -> bool {
    let mut a = a.as_bytes();
    let mut b = b.as_bytes();
    loop {
        (a, b) = match (a, b) {
            ([b'_', rest @ ..], _) => (rest, b),
            (_, [b'_', rest @ ..]) => (a, rest),
            ([x, a @ ..], [y, b @ ..]) if x.eq_ignore_ascii_case(y) => (a, b),
            _ => return a.is_empty() && b.is_empty(),
        }
    }
}

/// The prefix after which a constant is named as the variant is: `OP_MUL_ADD` or `kMulAdd` as `MulAdd`.
const fn prefix_before<'a>(constant: &'a str, variant: &str) -> Option<&'a [u8]> {
    let mut a = constant.as_bytes();
    let mut b = variant.as_bytes();
    loop {
        (a, b) = match (a, b) {
            ([] | [.., b'_'], []) => return Some(a),
            ([.., b'a'..=b'z'], [])
                if a.len() < constant.len()
                    && constant.as_bytes()[a.len()].is_ascii_uppercase() =>
            {
                return Some(a);
            }
            ([rest @ .., b'_'], _) => (rest, b),
            (_, [rest @ .., b'_']) => (a, rest),
            ([a @ .., x], [b @ .., y]) if x.eq_ignore_ascii_case(y) => (a, b),
            _ => return None,
        }
    }
}

const fn ends_with_name(constant: &str, variant: &str) -> bool {
    prefix_before(constant, variant).is_some()
}

const fn is_equal(a: &str, b: &str) -> bool {
    a.len() == b.len() && starts_with(a.as_bytes(), b.as_bytes())
}

const fn starts_with(text: &[u8], prefix: &[u8]) -> bool {
    let mut len = 0;
    while len < prefix.len() && len < text.len() && text[len] == prefix[len] {
        len += 1;
    }
    len == prefix.len()
}

const fn is_named_as_one(constant: &str, mut variants: &[(&str, i64)]) -> bool {
    while let [(variant, _), rest @ ..] = variants {
        if ends_with_name(constant, variant) {
            return true;
        }
        variants = rest;
    }
    false
}
