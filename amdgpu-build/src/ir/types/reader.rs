//! From type nodes to [`Type`]s.

use std::collections::HashMap;

use amdgpu_object::MAX_NESTING;
use amdgpu_object::internal::cpp::float_class;
use amdgpu_object::signature::{Field, LinkedStructs, Scalar, Struct, Type};

use super::debug_info::{Node, Nodes, Resolved};

/// How many fields one parameter may have, nested ones included, and how many all the structs
/// behind a kernel's stored pointers may have together.
const MAX_FIELDS: usize = 1 << 14;
/// How many structs a kernel may reach through stored pointers.
const MAX_LINKED: usize = 256;

/// Reads the types of one kernel. A type that is past a limit, or that no Rust type can mirror,
/// becomes an array of bytes, so that nothing else is taken for it.
pub(super) struct Reader<'a> {
    nodes: Nodes<'a>,
    /// Whether a struct's stated alignment is its true one, and not only the least that it asks for.
    is_stated_align_exact: bool,
    fields_left: usize,
    /// The key of each struct that a stored pointer points to, by its node's number.
    keys: HashMap<&'a str, String>,
    /// Those of them that are yet to be read.
    pending: Vec<Resolved<'a>>,
}

impl<'a> Reader<'a> {
    pub fn new(nodes: Nodes<'a>, is_stated_align_exact: bool) -> Self {
        Self {
            nodes,
            is_stated_align_exact,
            fields_left: 0,
            keys: HashMap::new(),
            pending: Vec::new(),
        }
    }

    /// The type of a parameter.
    pub fn parameter(&mut self, reference: Option<&'a str>) -> Type {
        self.fields_left = MAX_FIELDS;
        self.read(reference, 0).0
    }

    /// The type that a parameter points to, and its alignment if a typedef has raised that. A launch
    /// checks the address against both.
    pub fn pointee(&mut self, reference: Option<&'a str>) -> (Type, Option<u64>) {
        self.fields_left = MAX_FIELDS;
        let (ty, align) = self.read(reference, 0);
        // Bytes that stand for another type would lose its alignment.
        if align > 1 && ty == bytes(ty.size()) {
            let name = self.nodes.resolve(reference).map(|resolved| resolved.name);
            let layout = Struct::new(name.unwrap_or_default(), ty.size(), align);
            return (Type::Overlay(layout), None);
        }
        let raised = (align > ty.align()).then_some(align);
        (ty, raised)
    }

    /// The structs that the parameters reach through stored pointers.
    pub fn linked(mut self) -> LinkedStructs {
        self.fields_left = MAX_FIELDS;
        let mut linked = LinkedStructs::new();
        while let Some(resolved) = self.pending.pop() {
            let (ty, _) = self.composite(&resolved, 0);
            let layout = match ty {
                Some(Type::Struct(layout)) => layout,
                _ => {
                    let size = resolved.node.bytes("size");
                    let mut layout = Struct::new(&resolved.name, size, 1);
                    layout.fields.push(Field::new("bytes", 0, bytes(size)));
                    layout
                }
            };
            linked.insert(self.keys[resolved.reference].clone(), layout);
        }
        linked
    }

    /// A type and its alignment, which may be too high for a packed one, but is never too low.
    fn read(&mut self, reference: Option<&'a str>, depth: usize) -> (Type, u64) {
        self.read_at(reference, depth, false)
    }

    fn read_at(
        &mut self,
        reference: Option<&'a str>,
        depth: usize,
        behind_pointer: bool,
    ) -> (Type, u64) {
        let Some(resolved) = self.nodes.resolve(reference) else {
            return (Type::Void, 1);
        };
        let Resolved {
            node, name, align, ..
        } = &resolved;
        let mut stated_align = node.bytes("align").max(*align);
        let size = match node.bytes("size") {
            // Clang pads an atomic type to the size of an instruction's operand.
            size @ 1..8 if resolved.is_atomic => size.next_power_of_two(),
            size => size,
        };
        if resolved.is_atomic && size <= 8 {
            stated_align = stated_align.max(size);
        }
        let mut natural_align = None;
        let known = match (node.tag(), float_class(name)) {
            _ if node.has_flag("DIFlagFwdDecl") => Some(Type::Unknown),
            _ if depth >= MAX_NESTING - 2 => None,
            // A pointer to local or private memory is an offset there.
            _ if node.is_pointer() && size == 4 => Some(Type::Scalar(Scalar::U32)),
            _ if node.is_pointer() => Some(Type::pointer(
                self.read_at(node.get("baseType"), depth + 1, true).0,
            )),
            ("unspecified_type", _) if name == "decltype(nullptr)" => {
                natural_align = Some(8);
                Some(Type::Void)
            }
            // Functions have no size, and a pointer to one is only an address.
            ("" | "unspecified_type", _) if size == 0 => Some(Type::Void),
            ("", _) => basic(node),
            ("enumeration_type", _) => self.enumeration(node, name, depth),
            ("array_type", _) => {
                let (element, element_align) =
                    self.read_at(node.get("baseType"), depth + 1, behind_pointer);
                natural_align = Some(if node.has_flag("DIFlagVector") {
                    size
                } else {
                    element_align
                });
                self.array(node, element, depth)
            }
            (_, Some((lane, 1))) if size == lane.size() => Some(Type::Scalar(lane)),
            (_, Some((lane, lanes))) if size == u64::from(lanes) * lane.size() => {
                Some(Type::Vector { lane, lanes })
            }
            _ if name.starts_with("HIP_vector_type<") => self.vector_class(node, 32, depth),
            _ if name.starts_with("CUDA_vector_type<") => self.vector_class(node, 16, depth),
            ("structure_type" | "class_type", _)
                if behind_pointer && !self.has_bit_fields(node, depth) =>
            {
                self.link(resolved)
            }
            ("structure_type" | "class_type" | "union_type", _) => {
                let (ty, align) = self.composite(&resolved, depth);
                natural_align = ty.as_ref().map(|_| align);
                ty
            }
            _ => None,
        };
        let known = known.filter(|ty| size == 0 || ty.size() == size);
        let align = natural_align.or(known.as_ref().map(Type::align));
        let align = align.unwrap_or(most_align(size.max(1))).max(stated_align);
        (known.unwrap_or_else(|| bytes(size)), align)
    }

    /// Stands for a struct behind a pointer, which [`linked`](Self::linked) reads later.
    fn link(&mut self, resolved: Resolved<'a>) -> Option<Type> {
        let size = resolved.node.bytes("size");
        let reference = resolved.reference;
        if !self.keys.contains_key(reference) {
            if self.keys.len() == MAX_LINKED {
                return None;
            }
            let mut key = resolved.name.clone();
            if self.keys.values().any(|known| *known == key) {
                key += &format!(" ({})", self.keys.len());
            }
            self.keys.insert(reference, key);
            self.pending.push(resolved);
        }
        Some(Type::Linked {
            key: self.keys[reference].clone(),
            size,
        })
    }

    /// Whether a struct, or a base class of it, has a bit-field.
    fn has_bit_fields(&mut self, node: &Node<'_>, depth: usize) -> bool {
        for member in self.nodes.children(node, "elements") {
            if member.has_flag("DIFlagBitField") {
                return true;
            }
            if member.tag() == "inheritance"
                && self.take_field(depth)
                && let Some(base) = self.nodes.resolve(member.get("baseType"))
                && self.has_bit_fields(&base.node, depth + 1)
            {
                return true;
            }
        }
        false
    }

    /// Counts one field against the limits, unless they are reached.
    fn take_field(&mut self, depth: usize) -> bool {
        let is_allowed = self.fields_left > 0 && depth < MAX_NESTING;
        self.fields_left = self.fields_left.saturating_sub(1);
        is_allowed
    }

    /// A struct, class or union, and its alignment.
    fn composite(&mut self, resolved: &Resolved<'a>, depth: usize) -> (Option<Type>, u64) {
        let node = &resolved.node;
        let size = node.bytes("size");
        let mut layout = Struct::new(&resolved.name, size, 1);
        let mut is_overlay = node.tag() == "union_type" || self.has_bit_fields(node, depth);
        let is_complete = self.add_fields(node, 0, &mut layout, depth);
        layout.fields.sort_by_key(|field| field.offset);
        // `no_unique_address` lets members share bytes, which those of a Rust struct cannot.
        if !is_overlay && has_shared_bytes(&layout) {
            layout.fields.retain(|field| !is_empty(&field.ty));
            is_overlay = has_shared_bytes(&layout);
        }
        // Debug information does not say `packed`, so this is the most that the layout allows.
        let align = match node.bytes("align") {
            stated @ 1.. if self.is_stated_align_exact => stated,
            stated => layout.align.min(most_align(size)).max(stated),
        };
        let align = align.max(resolved.align);
        layout.align = align;
        let ty = if is_overlay {
            Type::Overlay(layout)
        } else {
            Type::Struct(layout)
        };
        (is_complete.then_some(ty), align)
    }

    /// Adds all fields but bit-fields and those of no known size. Returns whether each could be described.
    fn add_fields(
        &mut self,
        node: &Node<'_>,
        base: u64,
        layout: &mut Struct,
        depth: usize,
    ) -> bool {
        let mut is_complete = true;
        let mut inherited = layout.fields.len()..layout.fields.len();
        for member in self.nodes.children(node, "elements") {
            let is_field = member.tag() == "member" && !member.has_flag("DIFlagStaticMember");
            if !is_field && member.tag() != "inheritance" {
                continue;
            }
            if !self.take_field(depth) {
                return false;
            }
            let offset = base.saturating_add(member.bytes("offset"));
            if !is_field {
                is_complete &= match self.nodes.resolve(member.get("baseType")) {
                    Some(parent) if !member.has_flag("DIFlagVirtual") => {
                        let align = parent.node.bytes("align").min(most_align(offset));
                        layout.align = layout.align.max(align);
                        self.add_fields(&parent.node, offset, layout, depth + 1)
                    }
                    _ => false,
                };
                inherited.end = layout.fields.len();
                continue;
            }
            let (ty, align) = self.read(member.get("baseType"), depth + 1);
            let is_bit_field = member.has_flag("DIFlagBitField");
            let mut align = align.max(member.bytes("align"));
            if !is_bit_field {
                align = align.min(most_align(offset));
            }
            layout.align = layout.align.max(align);
            if !is_bit_field && is_sized(&ty) {
                let name = member.name();
                // A member hides one of a base class that has its name, so the name is its own.
                for hidden in &mut layout.fields[inherited.clone()] {
                    if hidden.name == name && !name.is_empty() {
                        hidden.name.insert_str(0, "base_");
                    }
                }
                layout.fields.push(Field::new(name, offset, ty));
            }
        }
        is_complete
    }

    fn array(&self, node: &Node<'_>, mut element: Type, depth: usize) -> Option<Type> {
        let mut lens = Vec::new();
        for range in self.nodes.children(node, "elements") {
            lens.push(
                range
                    .get("count")
                    .and_then(|count| count.parse().ok())
                    .unwrap_or(0),
            );
        }
        if node.has_flag("DIFlagVector") {
            return match (element, &lens[..]) {
                (Type::Scalar(lane), &[lanes]) => {
                    Some(Type::vector(lane, lanes, node.bytes("size")))
                }
                _ => None,
            };
        }
        if depth + lens.len() >= MAX_NESTING {
            return None;
        }
        for len in lens.into_iter().rev() {
            element = Type::array(element, len);
        }
        Some(element)
    }

    fn scalar(&mut self, reference: Option<&'a str>, depth: usize) -> Option<Scalar> {
        match self.read(reference, depth + 1).0 {
            Type::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    fn enumeration(&mut self, node: &Node<'a>, name: &str, depth: usize) -> Option<Type> {
        let repr = self.scalar(node.get("baseType"), depth)?;
        let mut variants = Vec::new();
        for variant in self.nodes.children(node, "elements") {
            let value: i128 = variant.get("value")?.parse().ok()?;
            variants.push((variant.name(), value as i64));
        }
        Some(Type::Enum {
            name: name.to_owned(),
            repr,
            variants,
        })
    }

    /// HIP's and CUDA's `float4` and its kin are classes. Those of 3 lanes have no padding, and
    /// none is aligned to more than `most_aligned`.
    fn vector_class(&mut self, node: &Node<'_>, most_aligned: u64, depth: usize) -> Option<Type> {
        let [lane, lanes] = &self.nodes.children(node, "templateParams")[..] else {
            return None;
        };
        let lane = self.scalar(lane.get("type"), depth)?;
        Some(
            match lanes.get("value")?.strip_prefix("i32 ")?.parse().ok()? {
                1 => Type::Scalar(lane),
                3 => Type::array(Type::Scalar(lane), 3),
                4 if node.bytes("size") > most_aligned => Type::array(Type::Scalar(lane), 4),
                lanes => Type::vector(lane, lanes, node.bytes("size")),
            },
        )
    }
}

/// The highest alignment of something that has this size, or lies at this offset.
fn most_align(bytes: u64) -> u64 {
    1 << bytes.trailing_zeros().min(16)
}

/// Whether a field reaches into the next one, or past the struct's end.
fn has_shared_bytes(layout: &Struct) -> bool {
    let mut end = 0;
    for field in &layout.fields {
        if field.offset < end {
            return true;
        }
        end = field.offset.saturating_add(field.ty.size());
    }
    end > layout.size
}

/// Whether a type's size is known. Debug information gives `nullptr_t` none.
fn is_sized(ty: &Type) -> bool {
    match ty {
        Type::Array { element, .. } => is_sized(element),
        _ => !matches!(ty, Type::Void | Type::Unknown),
    }
}

/// Whether a type is a class that holds no data.
fn is_empty(ty: &Type) -> bool {
    matches!(ty, Type::Struct(layout) if layout.fields.iter().all(|field| is_empty(&field.ty)))
}

fn bytes(size: u64) -> Type {
    Type::array(Type::Scalar(Scalar::U8), size)
}

/// A number, or a complex number as its two parts.
fn basic(node: &Node<'_>) -> Option<Type> {
    use Scalar::{BF16, Bool, F16, F32, F64, I8, I16, I32, I64, I128, U8, U16, U32, U64, U128};
    let encoding = node.get("encoding")?.trim_start_matches("DW_ATE_");
    let kinds: &[Scalar] = match encoding {
        "boolean" => &[Bool],
        "signed" | "signed_char" => &[I8, I16, I32, I64, I128],
        "unsigned" | "unsigned_char" | "UTF" => &[U8, U16, U32, U64, U128],
        "float" if node.name() == BF16.c_name() => &[BF16],
        "float" | "complex_float" => &[F16, F32, F64],
        _ => &[],
    };
    let parts = if encoding == "complex_float" { 2 } else { 1 };
    let kind = kinds
        .iter()
        .find(|kind| parts * kind.size() == node.bytes("size"))?;
    let part = Type::Scalar(*kind);
    Some(if parts == 1 {
        part
    } else {
        Type::array(part, parts)
    })
}
