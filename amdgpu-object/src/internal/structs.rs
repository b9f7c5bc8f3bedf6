//! The distinct structs of a bundle, and a Rust name for each.
//!
//! A struct has its own name unless a different one has it too. Then neither gets it, and each is
//! named with a hash of its layout. Structs that are only pointed to yield to those that kernels take.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;
use std::sync::Arc;

use super::names::{sanitized, stable_hash, with_hash};
use crate::signature::{LinkedStructs, Scalar, Signature, Signatures, Struct, Type};

/// A struct, with the table that gives its pointers a meaning.
#[derive(Clone, Copy, Debug)]
pub struct Definition<'a> {
    pub(super) layout: &'a Struct,
    pub(super) linked: &'a LinkedStructs,
}

/// Which of the structs in a type to list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Those that lie in its own bytes.
    Held,
    /// Also those behind its pointers.
    All,
}

impl<'a> Definition<'a> {
    /// The structs that a signature uses, at any depth. Some may be listed twice.
    pub fn used_by(signature: &'a Signature, reach: Reach) -> Vec<Self> {
        let types = signature
            .params
            .iter()
            .filter_map(|param| param.kind.element());
        reachable(types.collect(), &signature.linked, reach)
    }

    /// The structs that this one has, at any depth.
    pub fn inner(self, reach: Reach) -> Vec<Self> {
        let types = self.layout.fields.iter().map(|field| &field.ty);
        reachable(types.collect(), self.linked, reach)
    }

    /// A hash of all that the Rust definition depends on, but for alignment. Debug information
    /// does not give that exactly, so one struct can appear with two.
    pub fn id(self) -> u64 {
        let mut text = String::new();
        let mut keys = Vec::new();
        describe_struct(self.layout, &mut keys, &mut text);
        let mut done = 0;
        while let Some(&key) = keys.get(done) {
            if let Some(layout) = self.linked.get(key) {
                describe_struct(layout, &mut keys, &mut text);
            }
            done += 1;
        }
        stable_hash(&text)
    }

    fn short_name(self) -> String {
        match self.layout.name.as_str() {
            "" => "Anonymous".to_owned(),
            name => sanitized(name),
        }
    }
}

fn reachable<'a>(
    mut pending: Vec<&'a Type>,
    linked: &'a LinkedStructs,
    reach: Reach,
) -> Vec<Definition<'a>> {
    let mut found = Vec::new();
    let mut followed = HashSet::new();
    while let Some(ty) = pending.pop() {
        let layout = match ty {
            Type::Pointer(_) if reach == Reach::Held => None,
            Type::Array { element: inner, .. } | Type::Pointer(inner) => {
                pending.push(inner);
                None
            }
            Type::Struct(layout) => Some(layout),
            Type::Linked { key, .. } if followed.insert(key) => linked.get(key),
            _ => None,
        };
        if let Some(layout) = layout {
            found.push(Definition { layout, linked });
            pending.extend(layout.fields.iter().map(|field| &field.ty));
        }
    }
    found
}

/// Appends a struct's description. A linked struct goes by its position in `keys`, because a key
/// itself depends on what else the kernel takes.
fn describe_struct<'a>(layout: &'a Struct, keys: &mut Vec<&'a str>, text: &mut String) {
    _ = write!(text, "{} {} {{", layout.name, layout.size);
    for field in &layout.fields {
        _ = write!(text, "{} {} ", field.name, field.offset);
        describe(&field.ty, keys, text);
        text.push(';');
    }
    text.push('}');
}

fn describe<'a>(ty: &'a Type, keys: &mut Vec<&'a str>, text: &mut String) {
    match ty {
        Type::Array { element, len } => {
            _ = write!(text, "[{len}]");
            describe(element, keys, text);
        }
        Type::Pointer(pointee) => {
            text.push('*');
            describe(pointee, keys, text);
        }
        Type::Linked { key, .. } => {
            let known = keys.iter().position(|known| known == key);
            _ = write!(text, "#{}", known.unwrap_or(keys.len()));
            if known.is_none() {
                keys.push(key);
            }
        }
        Type::Struct(layout) => describe_struct(layout, keys, text),
        Type::Enum { repr, .. } => text.push_str(repr.c_name()),
        _ => _ = write!(text, "{ty} {}", ty.size()),
    }
}

/// Every struct in a bundle.
#[derive(Debug, Default)]
pub struct StructNames {
    by_id: HashMap<u64, (Struct, Arc<LinkedStructs>)>,
    /// The IDs of the structs that want each name.
    by_name: BTreeMap<String, Vec<u64>>,
    /// The IDs of the structs that some kernel reaches through no stored pointer.
    held: HashSet<u64>,
}

impl StructNames {
    /// Finds each struct that the signatures use.
    pub fn new(signatures: &Signatures) -> Self {
        let mut table = Self::default();
        for variant in signatures.kernels().flat_map(|(_, variants)| variants) {
            let linked = Arc::new(variant.signature.linked.clone());
            let held = Definition::used_by(&variant.signature, Reach::Held);
            table.held.extend(held.into_iter().map(Definition::id));
            for definition in Definition::used_by(&variant.signature, Reach::All) {
                let id = definition.id();
                let (known, _) = table.by_id.entry(id).or_insert_with(|| {
                    table
                        .by_name
                        .entry(definition.short_name())
                        .or_default()
                        .push(id);
                    (definition.layout.clone(), linked.clone())
                });
                known.align = known.align.max(definition.layout.align);
            }
        }
        table
    }

    fn get(&self, id: u64) -> Option<Definition<'_>> {
        let (layout, linked) = self.by_id.get(&id)?;
        Some(Definition { layout, linked })
    }

    /// The structs, in the order of their names.
    pub fn all(&self) -> impl Iterator<Item = Definition<'_>> {
        self.by_name
            .values()
            .flatten()
            .filter_map(|&id| self.get(id))
    }

    /// The struct with this Rust name or, if several want it, all of those.
    pub fn called(&self, name: &str) -> Vec<Definition<'_>> {
        let wanting = |name| {
            self.by_name
                .get(name)
                .into_iter()
                .flatten()
                .filter_map(|&id| self.get(id))
        };
        if let Some(owner) = wanting(name).find(|found| self.name(*found) == name) {
            return vec![owner];
        }
        let (stem, _hash) = name.rsplit_once('_').unwrap_or_default();
        let hashed = wanting(stem).filter(|found| self.name(*found) == name);
        wanting(name).chain(hashed).collect()
    }

    /// A struct's name in Rust.
    pub fn name(&self, definition: Definition<'_>) -> String {
        let name = definition.short_name();
        let id = definition.id();
        // A struct called `u8` would take the place of the number in its neighbours' fields.
        let hides_primitive =
            Scalar::all().any(|scalar| scalar.is_primitive() && scalar.rust_name() == name);
        if self.owner(&name) == Some(id) && !hides_primitive {
            name
        } else {
            with_hash(&name, id)
        }
    }

    /// The only struct that wants `name`, or else the only one of them that is held.
    fn owner(&self, name: &str) -> Option<u64> {
        let ids = self.by_name.get(name)?;
        if let [only] = ids[..] {
            return Some(only);
        }
        let mut held = ids.iter().filter(|id| self.held.contains(id));
        match (held.next(), held.next()) {
            (Some(&only), None) => Some(only),
            _ => None,
        }
    }

    /// The alignment of a struct in Rust, where it must divide the size.
    pub fn align(&self, definition: Definition<'_>) -> u64 {
        let layout = self.get(definition.id()).unwrap_or(definition).layout;
        1 << (layout.align.max(1) | layout.size).trailing_zeros()
    }
}
