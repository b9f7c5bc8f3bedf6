//! The Rust spelling of device types and signatures: for inference, and for messages.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use super::names::{Unique, spelled};
use crate::signature::{Access, Param, ParamKind, Scalar, Signature, Signatures, Struct, Type};

/// Stands for the path of `amdgpu-launch` in generated text, since `$crate` has no spelling.
pub const CRATE: &str = "__launch";

/// A Rust name for each struct in a bundle.
#[derive(Debug)]
pub struct StructNames {
    names: HashMap<Struct, String>,
    /// The structs, by their Rust names.
    pub by_name: BTreeMap<String, Struct>,
}

impl StructNames {
    /// Names each struct that the signatures use.
    pub fn new(signatures: &Signatures) -> Self {
        let mut table = Self {
            names: HashMap::new(),
            by_name: BTreeMap::new(),
        };
        let mut unique = Unique::default();
        for scalar in Scalar::all() {
            unique.claim(scalar.rust_name(), "");
        }
        for variant in signatures.kernels().flat_map(|(_, variants)| variants) {
            for layout in structs_of(&variant.signature) {
                if !table.names.contains_key(layout) {
                    let name = unique.claim(&layout.name, "Anonymous");
                    table.names.insert(layout.clone(), name.clone());
                    table.by_name.insert(name, layout.clone());
                }
            }
        }
        table
    }

    /// The name of one of those structs.
    pub fn name(&self, layout: &Struct) -> &str {
        &self.names[layout]
    }
}

/// The structs that a signature uses, at any depth.
pub fn structs_of(signature: &Signature) -> Vec<&Struct> {
    let mut found = Vec::new();
    for param in &signature.params {
        if let ParamKind::Value(ty)
        | ParamKind::Global { pointee: ty, .. }
        | ParamKind::Local { pointee: ty } = &param.kind
        {
            collect_structs(ty, &mut found);
        }
    }
    found
}

/// Adds the structs in a type, at any depth, to `found`.
pub fn collect_structs<'a>(ty: &'a Type, found: &mut Vec<&'a Struct>) {
    match ty {
        Type::Array { element, .. } => collect_structs(element, found),
        Type::Struct(layout) => {
            found.push(layout);
            layout
                .fields
                .iter()
                .for_each(|field| collect_structs(&field.ty, found));
        }
        _ => {}
    }
}

/// Writes types as Rust source.
#[derive(Debug)]
pub struct Speller<'a> {
    structs: &'a StructNames,
    /// Whether to give full paths, for code, or the bare names that a user would import.
    qualified: bool,
    /// The path of the module that holds the structs, with its `::`.
    module: String,
}

impl<'a> Speller<'a> {
    /// Spells types by the names that a user would import.
    pub fn for_message(structs: &'a StructNames) -> Self {
        Self {
            structs,
            qualified: false,
            module: String::new(),
        }
    }

    /// Spells types by full paths from [`CRATE`], and structs inside `module`.
    pub fn for_code(structs: &'a StructNames, module: Option<&str>) -> Self {
        Self {
            structs,
            qualified: true,
            module: module.map(|name| format!("{name}::")).unwrap_or_default(),
        }
    }

    fn ours(&self, module: &str, name: &str) -> String {
        if self.qualified {
            format!("{CRATE}::{module}{name}")
        } else {
            name.to_owned()
        }
    }

    /// A type for which any bytes are valid, so that it can be read back.
    fn data(&self, ty: &Type) -> String {
        match ty {
            Type::Void | Type::Unknown => "_".to_owned(),
            Type::Scalar(Scalar::Bool) => "u8".to_owned(),
            Type::Scalar(Scalar::F16) => self.ours("", "Half"),
            Type::Scalar(scalar) | Type::Enum { repr: scalar, .. } => scalar.rust_name().to_owned(),
            Type::Vector { lane, lanes } => {
                let (first, rest) = lane.c_name().split_at(1);
                self.ours(
                    "vector::",
                    &format!("{}{rest}{lanes}", first.to_uppercase()),
                )
            }
            Type::Array { element, len } => format!("[{}; {len}]", self.data(element)),
            Type::Struct(layout) => {
                format!("{}{}", self.module, spelled(self.structs.name(layout)))
            }
            Type::Pointer => self.ours("", "DevicePtr<u8>"),
            Type::Opaque { size, .. } => format!("[u8; {size}]"),
        }
    }

    /// The type to declare a parameter with.
    pub fn param_type(&self, param: &Param) -> String {
        match &param.kind {
            ParamKind::Value(Type::Scalar(Scalar::Bool)) => "bool".to_owned(),
            ParamKind::Value(Type::Opaque {
                size: size @ (1 | 2 | 4 | 8),
                ..
            }) => format!("u{}", size * 8),
            ParamKind::Value(ty) => self.data(ty),
            ParamKind::Global {
                pointee,
                access: Access::ReadOnly,
            } => format!("&[{}]", self.data(pointee)),
            ParamKind::Global { pointee, .. } => format!("&mut [{}]", self.data(pointee)),
            ParamKind::Local { pointee } => {
                self.ours("", &format!("Local<{}>", self.data(pointee)))
            }
            ParamKind::Unsupported(_) => "_".to_owned(),
        }
    }

    /// The parameter list, with its brackets.
    pub fn params(&self, signature: &Signature) -> String {
        if let Some(size) = signature.opaque {
            return format!("(bytes: [u8; {size}])");
        }
        let mut unique = Unique::default();
        let params = signature.params.iter().enumerate().map(|(index, param)| {
            let mut name = param.name.clone().unwrap_or_default();
            if self.qualified {
                // A parameter `N` would be read as a pattern if the user has a constant `N`.
                name.make_ascii_lowercase();
            }
            let name = unique.claim(&name, &format!("arg{index}"));
            format!("{name}: {}", self.param_type(param))
        });
        format!("({})", params.collect::<Vec<_>>().join(", "))
    }

    /// A struct's `repr` and its body, laid out as the device has it.
    pub fn definition(&self, layout: &Struct) -> (String, String) {
        let align = host_align(layout);
        let (mut body, mut end, mut natural_align) = (String::new(), 0, 1);
        let mut unique = Unique::default();
        let names: Vec<_> = layout
            .fields
            .iter()
            .map(|field| unique.claim(&field.name, "anonymous"))
            .collect();
        let mut pad = |body: &mut String, end: u64, align: u64, offset: u64| {
            if end.next_multiple_of(align) < offset {
                let name = unique.claim("_padding", "");
                _ = write!(
                    body,
                    "#[doc = \"Unused bytes.\"] pub {name}: [u8; {}],",
                    offset - end
                );
            }
        };
        for (field, name) in layout.fields.iter().zip(names) {
            let (mut ty, mut field_align) = (self.data(&field.ty), field_align(&field.ty));
            if field_align > align || field.offset % field_align != 0 {
                (ty, field_align) = (self.ours("", &format!("Unaligned<{ty}>")), 1);
            }
            pad(&mut body, end, field_align, field.offset);
            let doc = format!("The device's `{}`, at offset {}.", field.ty, field.offset);
            _ = write!(body, "#[doc = {doc:?}] pub {}: {ty},", spelled(&name));
            end = field.offset.saturating_add(field.ty.size());
            natural_align = natural_align.max(field_align);
        }
        pad(&mut body, end, align, layout.size);
        let repr = if align > natural_align {
            format!("C, align({align})")
        } else {
            "C".to_owned()
        };
        (repr, body)
    }
}

/// The alignment of a generated struct. In Rust it must divide the size.
fn host_align(layout: &Struct) -> u64 {
    1 << (layout.align.max(1) | layout.size).trailing_zeros()
}

fn field_align(ty: &Type) -> u64 {
    match ty {
        Type::Array { element, .. } => field_align(element),
        Type::Struct(layout) => host_align(layout),
        Type::Opaque { .. } => 1,
        _ => ty.align(),
    }
}
