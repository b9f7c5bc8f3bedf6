//! The nodes of debug information, as text.

use crate::ir::module::{Module, elements, split_list, unescape};

/// How many typedefs and qualifiers one type may be behind. Only a cycle has more.
const MAX_ALIASES: usize = 1 << 14;

/// A node such as `!DIBasicType(name: "int", size: 32)`.
pub(super) struct Node<'a>(Vec<&'a str>);

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        Some(Self(split_list(text.split_once('(')?.1).0))
    }

    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0
            .iter()
            .find_map(|field| field.strip_prefix(key)?.strip_prefix(": "))
    }

    pub fn name(&self) -> String {
        unescape(self.get("name").unwrap_or_default()).into_owned()
    }

    pub fn tag(&self) -> &'a str {
        self.get("tag")
            .unwrap_or_default()
            .trim_start_matches("DW_TAG_")
    }

    pub fn bytes(&self, key: &str) -> u64 {
        self.get(key)
            .and_then(|bits| bits.parse::<u64>().ok())
            .unwrap_or(0)
            / 8
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.get("flags").is_some_and(|flags| flags.contains(flag))
    }

    pub fn is_pointer(&self) -> bool {
        matches!(
            self.tag(),
            "pointer_type" | "reference_type" | "rvalue_reference_type"
        )
    }
}

/// A type after typedefs and qualifiers, with what those added.
pub(super) struct Resolved<'a> {
    pub node: Node<'a>,
    /// The node's number, such as `!12`.
    pub reference: &'a str,
    /// The type's name. An anonymous struct or enum goes by its innermost typedef's.
    pub name: String,
    pub align: u64,
    pub is_atomic: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Nodes<'a>(pub &'a Module<'a>);

impl<'a> Nodes<'a> {
    pub fn get(self, reference: Option<&str>) -> Option<Node<'a>> {
        Node::parse(self.0.node(reference?)?)
    }

    pub fn list(self, reference: Option<&str>) -> Vec<&'a str> {
        let list = reference.and_then(|reference| self.0.node(reference));
        list.map_or_else(Vec::new, elements)
    }

    pub fn children(self, node: &Node<'_>, key: &str) -> Vec<Node<'a>> {
        let children = self.list(node.get(key)).into_iter();
        children.filter_map(|child| self.get(Some(child))).collect()
    }

    /// Whether a type, or the element of an array, is `const`.
    pub fn is_const(self, reference: Option<&'a str>) -> bool {
        let inner = |node: &Node<'a>| match node.tag() {
            "typedef" | "template_alias" | "volatile_type" | "array_type" => {
                self.get(node.get("baseType"))
            }
            _ => None,
        };
        let mut layers = std::iter::successors(self.get(reference), inner).take(MAX_ALIASES);
        layers.any(|node| node.tag() == "const_type")
    }

    /// `None` for `void`.
    pub fn resolve(self, reference: Option<&'a str>) -> Option<Resolved<'a>> {
        let mut reference = reference?;
        let mut alias = String::new();
        let mut align = 0;
        let mut is_atomic = false;
        for _ in 0..MAX_ALIASES {
            let node = self.get(Some(reference))?;
            match node.tag() {
                "typedef" | "template_alias" => alias = node.name(),
                "const_type" | "volatile_type" | "restrict_type" => {}
                "atomic_type" => is_atomic = true,
                _ => {
                    let own = node.name();
                    let name = if own.is_empty() { alias } else { own };
                    return Some(Resolved {
                        node,
                        reference,
                        name,
                        align,
                        is_atomic,
                    });
                }
            }
            align = align.max(node.bytes("align"));
            reference = node.get("baseType")?;
        }
        None
    }
}

/// The node that a function's or a variable's line is attached to.
pub(super) fn attached(line: &str) -> Option<&str> {
    line.rsplit_once("!dbg ")?.1.split([' ', ',']).next()
}
