//! Kernels' names and parameter types, from the debug information in a module.

use std::cell::OnceCell;
use std::collections::HashMap;

use amdgpu_object::MAX_NESTING;
use amdgpu_object::signature::{Field, Scalar, Struct, Type};

use super::module::{Function, Module, elements, split_list, unescape};

/// A kernel as its source declares it.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Kernel {
    pub(super) source_name: String,
    pub(super) params: Vec<Param>,
}

#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Param {
    pub name: Option<String>,
    pub ty: Type,
    pub pointee: Option<Type>,
}

/// How many fields one parameter may have, nested ones included. Beyond that, or beyond
/// `MAX_NESTING`, a struct is checked by size alone.
const MAX_FIELDS: usize = 1 << 14;

/// A node such as `!DIBasicType(name: "int", size: 32)`.
struct Node<'a>(Vec<&'a str>);

impl<'a> Node<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        Some(Self(split_list(text.split_once('(')?.1).0))
    }

    fn get(&self, key: &str) -> Option<&'a str> {
        self.0
            .iter()
            .find_map(|field| field.strip_prefix(key)?.strip_prefix(": "))
    }

    fn name(&self) -> String {
        unescape(self.get("name").unwrap_or_default()).into_owned()
    }

    fn tag(&self) -> &'a str {
        self.get("tag")
            .unwrap_or_default()
            .trim_start_matches("DW_TAG_")
    }

    fn bytes(&self, key: &str) -> u64 {
        self.get(key)
            .and_then(|bits| bits.parse::<u64>().ok())
            .unwrap_or(0)
            / 8
    }

    fn has_flag(&self, flag: &str) -> bool {
        self.get("flags").is_some_and(|flags| flags.contains(flag))
    }

    fn is_pointer(&self) -> bool {
        matches!(
            self.tag(),
            "pointer_type" | "reference_type" | "rvalue_reference_type"
        )
    }
}

/// A type after typedefs and qualifiers, with what those added.
struct Resolved<'a> {
    node: Node<'a>,
    /// The innermost typedef's name, which an anonymous struct or enum goes by.
    alias: String,
    align: u64,
}

pub(super) struct DebugInfo<'a> {
    module: &'a Module<'a>,
    /// Parameters' names, by their function's node and their number.
    names: OnceCell<HashMap<(&'a str, usize), String>>,
}

impl<'a> DebugInfo<'a> {
    pub fn new(module: &'a Module<'a>) -> Self {
        Self {
            module,
            names: OnceCell::new(),
        }
    }

    fn node(&self, reference: Option<&str>) -> Option<Node<'a>> {
        Node::parse(self.module.node(reference?)?)
    }

    fn list(&self, reference: Option<&str>) -> Vec<&'a str> {
        reference
            .and_then(|reference| self.module.node(reference))
            .map_or_else(Vec::new, elements)
    }

    fn children(&self, node: &Node<'_>, key: &str) -> Vec<Node<'a>> {
        self.list(node.get(key))
            .into_iter()
            .filter_map(|child| self.node(Some(child)))
            .collect()
    }

    pub fn kernel(&self, kernel: &Function<'a>) -> Option<Kernel> {
        let reference = kernel.suffix.split_once("!dbg ")?.1.split(' ').next()?;
        let function = self.node(Some(reference))?;
        let types = self.list(self.node(function.get("type"))?.get("types"));
        let params = types.iter().enumerate().skip(1).map(|(number, ty)| {
            let pointer = self
                .resolve(Some(ty))
                .filter(|resolved| resolved.node.is_pointer());
            let read = |reference| self.read(reference, 0, &mut MAX_FIELDS.clone()).0;
            let mut param = Param {
                name: self.param_name(&function, reference, number),
                ty: read(Some(ty)),
                pointee: pointer.map(|pointer| read(pointer.node.get("baseType"))),
            };
            // A struct's alignment is inferred from its fields, unless the IR states it.
            let stated = kernel.params.get(number - 1).and_then(|param| {
                param
                    .split_once(" align ")?
                    .1
                    .split(' ')
                    .next()?
                    .parse()
                    .ok()
            });
            if let (Type::Struct(layout), Some(align)) =
                (param.pointee.as_mut().unwrap_or(&mut param.ty), stated)
            {
                layout.align = align;
            }
            param
        });
        let scopes = std::iter::successors(self.node(function.get("scope")), |scope| {
            self.node(scope.get("scope"))
        });
        let scopes = scopes
            .take(MAX_NESTING)
            .map(|scope| scope.name())
            .filter(|name| !name.is_empty());
        let source_name = scopes.fold(function.name(), |name, scope| format!("{scope}::{name}"));
        Some(Kernel {
            source_name,
            params: params.collect(),
        })
    }

    fn param_name(&self, function: &Node<'_>, reference: &'a str, number: usize) -> Option<String> {
        // An optimised function lists its variables, parameters first.
        let listed = self.node(
            self.list(function.get("retainedNodes"))
                .get(number - 1)
                .copied(),
        );
        let name = match listed.filter(|variable| variable.get("arg") == Some(&number.to_string()))
        {
            Some(variable) => variable.name(),
            None => {
                let entry = |node: Node<'a>| {
                    Some((
                        (node.get("scope")?, node.get("arg")?.parse().ok()?),
                        node.name(),
                    ))
                };
                let variables = || {
                    self.module
                        .nodes_with("!DILocalVariable(")
                        .filter_map(Node::parse)
                };
                self.names
                    .get_or_init(|| variables().filter_map(entry).collect())
                    .get(&(reference, number))?
                    .clone()
            }
        };
        (!name.is_empty()).then_some(name)
    }

    /// `None` for `void`.
    fn resolve(&self, reference: Option<&str>) -> Option<Resolved<'a>> {
        let mut resolved = Resolved {
            node: self.node(reference)?,
            alias: String::new(),
            align: 0,
        };
        for _ in 0..MAX_FIELDS {
            match resolved.node.tag() {
                "typedef" | "template_alias" => resolved.alias = resolved.node.name(),
                "const_type" | "volatile_type" | "restrict_type" | "atomic_type" => {}
                _ => return Some(resolved),
            }
            resolved.align = resolved.align.max(resolved.node.bytes("align"));
            resolved.node = self.node(resolved.node.get("baseType"))?;
        }
        None
    }

    /// A type and its alignment.
    fn read(&self, reference: Option<&str>, depth: usize, budget: &mut usize) -> (Type, u64) {
        let Some(Resolved { node, alias, align }) = self.resolve(reference) else {
            return (Type::Void, 1);
        };
        let name = Some(node.name())
            .filter(|name| !name.is_empty())
            .unwrap_or(alias);
        let size = node.bytes("size");
        let mut natural = None;
        let known = match node.tag() {
            _ if node.has_flag("DIFlagFwdDecl") => Some(Type::Unknown),
            _ if depth >= MAX_NESTING - 2 => None,
            _ if node.is_pointer() => (size == 8).then_some(Type::Pointer),
            "" => scalar(&node).map(Type::Scalar),
            "enumeration_type" => self.enumeration(&node, &name, depth),
            "array_type" => {
                let (element, element_align) = self.read(node.get("baseType"), depth + 1, budget);
                natural = (!node.has_flag("DIFlagVector")).then_some(element_align);
                self.array(&node, element, depth)
            }
            _ if name == "__half" && size == 2 => Some(Type::Scalar(Scalar::F16)),
            _ if name.starts_with("HIP_vector_type<") => self.hip_vector(&node, depth),
            _ => {
                let mut layout = Struct::new(&name, size, 1);
                let is_plain = self.add_fields(&node, 0, &mut layout, depth, budget)
                    && node.tag() != "union_type";
                // Debug information does not say `packed`, but a misaligned field or size does.
                layout.align = layout
                    .align
                    .min(1 << size.trailing_zeros().min(16))
                    .max(node.bytes("align"))
                    .max(align);
                natural = Some(layout.align);
                is_plain.then_some(Type::Struct(layout))
            }
        };
        let ty = known
            .filter(|ty| size == 0 || ty.size() == size)
            .unwrap_or(Type::Opaque { name, size });
        let align = natural.unwrap_or_else(|| ty.align()).max(align);
        (ty, align)
    }

    /// Returns whether every field could be described.
    fn add_fields(
        &self,
        node: &Node<'_>,
        base: u64,
        layout: &mut Struct,
        depth: usize,
        budget: &mut usize,
    ) -> bool {
        let (mut is_plain, mut is_packed, mut widest) = (depth < MAX_NESTING, false, 1);
        for member in self.children(node, "elements") {
            let offset = base.saturating_add(member.bytes("offset"));
            match member.tag() {
                "inheritance" | "member" if *budget == 0 || depth >= MAX_NESTING => return false,
                "inheritance" => {
                    *budget -= 1;
                    let parent = self
                        .resolve(member.get("baseType"))
                        .filter(|_| !member.has_flag("DIFlagVirtual"));
                    is_plain &= parent.is_some_and(|parent| {
                        self.add_fields(&parent.node, offset, layout, depth + 1, budget)
                    });
                }
                "member" if !member.has_flag("DIFlagStaticMember") => {
                    *budget -= 1;
                    let (ty, align) = self.read(member.get("baseType"), depth + 1, budget);
                    let align = align.max(member.bytes("align")).max(1);
                    is_plain &= !member.has_flag("DIFlagBitField");
                    is_packed |=
                        !member.has_flag("DIFlagBitField") && !offset.is_multiple_of(align);
                    widest = widest.max(align);
                    layout.fields.push(Field::new(member.name(), offset, ty));
                }
                _ => {}
            }
        }
        layout.align = layout.align.max(if is_packed { 1 } else { widest });
        layout.fields.sort_by_key(|field| field.offset);
        is_plain
    }

    fn array(&self, node: &Node<'_>, element: Type, depth: usize) -> Option<Type> {
        let len = |range: &Node<'_>| {
            range
                .get("count")
                .and_then(|count| count.parse().ok())
                .unwrap_or(0)
        };
        let lens: Vec<u64> = self.children(node, "elements").iter().map(len).collect();
        match (node.has_flag("DIFlagVector"), element, &lens[..]) {
            (true, Type::Scalar(lane), &[lanes @ (2 | 3 | 4 | 8 | 16)]) => Some(Type::Vector {
                lane,
                lanes: lanes as u8,
            }),
            (false, element, _) if depth + lens.len() < MAX_NESTING => Some(
                lens.iter()
                    .rev()
                    .fold(element, |element, &len| Type::Array {
                        element: element.into(),
                        len,
                    }),
            ),
            _ => None,
        }
    }

    fn enumeration(&self, node: &Node<'_>, name: &str, depth: usize) -> Option<Type> {
        let Type::Scalar(repr) = self.read(node.get("baseType"), depth + 1, &mut 0).0 else {
            return None;
        };
        let variant = |variant: &Node<'_>| {
            Some((
                variant.name(),
                variant.get("value")?.parse::<i128>().ok()? as i64,
            ))
        };
        let variants = self
            .children(node, "elements")
            .iter()
            .map(variant)
            .collect::<Option<_>>()?;
        Some(Type::Enum {
            name: name.to_owned(),
            repr,
            variants,
        })
    }

    /// HIP's `float4` and its kin are classes around a union. Those of 3 lanes have no padding.
    fn hip_vector(&self, node: &Node<'_>, depth: usize) -> Option<Type> {
        let [lane, lanes] = &self.children(node, "templateParams")[..] else {
            return None;
        };
        let Type::Scalar(lane) = self.read(lane.get("type"), depth + 1, &mut 0).0 else {
            return None;
        };
        Some(
            match lanes.get("value")?.strip_prefix("i32 ")?.parse().ok()? {
                1 => Type::Scalar(lane),
                lanes @ (2 | 4) => Type::Vector { lane, lanes },
                len => Type::Array {
                    element: Type::Scalar(lane).into(),
                    len: len.into(),
                },
            },
        )
    }
}

fn scalar(node: &Node<'_>) -> Option<Scalar> {
    use Scalar::{Bool, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    let kinds: &[Scalar] = match node.get("encoding")?.trim_start_matches("DW_ATE_") {
        "boolean" => &[Bool],
        "signed" | "signed_char" => &[I8, I16, I32, I64],
        "unsigned" | "unsigned_char" | "UTF" => &[U8, U16, U32, U64],
        "float" if node.name() != "__bf16" => &[F16, F32, F64],
        _ => &[],
    };
    kinds
        .iter()
        .copied()
        .find(|kind| kind.size() == node.bytes("size"))
}
