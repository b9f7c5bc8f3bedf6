//! The Rust spelling of device types and signatures: for inference, and for messages.

use std::collections::HashMap;
use std::fmt::Write;

use super::names::{Unique, spelled};
use super::structs::{Definition, StructNames};
use crate::signature::{Access, LinkedStructs, Param, ParamKind, Scalar, Signature, Type};

/// Stands for the path of `amdgpu-launch` in generated text. No name from a kernel can hold it.
pub const CRATE: char = '$';

/// Writes types as Rust source.
#[derive(Debug)]
pub struct Speller<'a> {
    structs: &'a StructNames,
    /// Whether to give full paths, for code, or the bare names that a user would import.
    qualified: bool,
    /// The path of the module that holds the structs, with its `::`.
    module: String,
    /// Names that stand in for those in `structs`, by ID.
    renamed: Option<&'a HashMap<u64, String>>,
}

impl<'a> Speller<'a> {
    /// Spells types by the names that a user would import.
    pub fn for_message(structs: &'a StructNames) -> Self {
        Self {
            structs,
            qualified: false,
            module: String::new(),
            renamed: None,
        }
    }

    /// Spells types by full paths from [`CRATE`], and structs inside `module`.
    pub fn for_code(structs: &'a StructNames, module: Option<&str>) -> Self {
        Self {
            structs,
            qualified: true,
            module: module.map(|name| format!("{name}::")).unwrap_or_default(),
            renamed: None,
        }
    }

    /// Spells the structs with these IDs by other names.
    #[must_use]
    pub fn renaming(mut self, renamed: &'a HashMap<u64, String>) -> Self {
        self.renamed = Some(renamed);
        self
    }

    fn ours(&self, module: &str, name: &str) -> String {
        if self.qualified {
            format!("{CRATE}::{module}{name}")
        } else {
            name.to_owned()
        }
    }

    /// A type for which any bytes are valid, so that it can be read back.
    fn data(&self, ty: &Type, linked: &LinkedStructs) -> String {
        let name_of = |layout| {
            let definition = Definition { layout, linked };
            let name = match self.renamed.and_then(|names| names.get(&definition.id())) {
                Some(name) => name.clone(),
                None => self.structs.name(definition),
            };
            format!("{}{}", self.module, spelled(&name))
        };
        match ty {
            Type::Void | Type::Unknown => "u8".to_owned(),
            Type::Scalar(scalar) | Type::Enum { repr: scalar, .. } => {
                if *scalar == Scalar::Bool {
                    "u8".to_owned()
                } else if scalar.is_primitive() {
                    scalar.rust_name().to_owned()
                } else {
                    self.ours("", scalar.rust_name())
                }
            }
            Type::Vector { lane, lanes } if !lane.is_opencl_lane() => {
                self.ours("vector::", &format!("{}x{lanes}", lane.rust_name()))
            }
            Type::Vector { lane, lanes } => {
                let (first, rest) = lane.c_name().split_at(1);
                self.ours(
                    "vector::",
                    &format!("{}{rest}{lanes}", first.to_uppercase()),
                )
            }
            Type::Array { element, len } => format!("[{}; {len}]", self.data(element, linked)),
            Type::Pointer(pointee) => {
                self.ours("", &format!("DevicePtr<{}>", self.data(pointee, linked)))
            }
            Type::Struct(layout) => name_of(layout),
            Type::Linked { key, .. } if linked.contains_key(key) => name_of(&linked[key]),
            Type::Linked { .. } | Type::Overlay(_) | Type::Opaque { .. } => {
                format!("[u8; {}]", ty.size())
            }
        }
    }

    /// The type to declare one of `signature`'s parameters with.
    pub fn param_type(&self, signature: &Signature, param: &Param) -> String {
        let element = match param.kind.element() {
            None | Some(Type::Void | Type::Unknown) => "_".to_owned(),
            Some(ty) => self.data(ty, &signature.linked),
        };
        match &param.kind {
            ParamKind::Value(Type::Scalar(Scalar::Bool)) => "bool".to_owned(),
            ParamKind::Value(ty @ (Type::Overlay(_) | Type::Opaque { .. }))
                if matches!(ty.size(), 1 | 2 | 4 | 8) =>
            {
                format!("u{}", ty.size() * 8)
            }
            ParamKind::Value(_) | ParamKind::Unsupported(_) => element,
            ParamKind::Global {
                access: Access::ReadOnly,
                ..
            } => format!("&[{element}]"),
            ParamKind::Global { .. } => format!("&mut [{element}]"),
            ParamKind::Local { .. } => self.ours("", &format!("Local<{element}>")),
        }
    }

    /// The parameter list, with its brackets.
    pub fn params(&self, signature: &Signature) -> String {
        if let Some(size) = signature.opaque {
            return format!("(bytes: [u8; {size}])");
        }
        let mut unique = Unique::default();
        let mut params = Vec::new();
        for (index, param) in signature.params.iter().enumerate() {
            let mut name = param.name.clone().unwrap_or_default();
            if self.qualified {
                // A parameter `N` would be read as a pattern if the user has a constant `N`.
                name.make_ascii_lowercase();
            }
            let name = unique.claim(&name, &format!("arg{index}"));
            params.push(format!("{name}: {}", self.param_type(signature, param)));
        }
        format!("({})", params.join(", "))
    }

    /// A struct's `repr` and its body, laid out as the device has it.
    pub fn definition(&self, definition: Definition<'_>) -> (String, String) {
        let Definition { layout, linked } = definition;
        let align = self.structs.align(definition);
        let mut unique = Unique::default();
        let names = layout
            .fields
            .iter()
            .map(|field| unique.claim(&field.name, "anonymous"));
        let names: Vec<_> = names.collect();
        let mut pad = |body: &mut String, end: u64, align: u64, offset: u64| {
            if end
                .checked_next_multiple_of(align)
                .is_some_and(|next| next < offset)
            {
                let name = unique.claim("_padding", "");
                let len = offset - end;
                _ = write!(body, "#[doc = \"Unused bytes.\"] pub {name}: [u8; {len}],");
            }
        };
        let mut body = String::new();
        let mut end = 0;
        let mut natural_align = 1;
        for (field, name) in layout.fields.iter().zip(names) {
            let mut ty = self.data(&field.ty, linked);
            let mut field_align = self.align(&field.ty, linked);
            if field_align > align || field.offset % field_align != 0 {
                ty = self.ours("", &format!("Unaligned<{ty}>"));
                field_align = 1;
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

    /// The alignment of the Rust type that `ty` is spelled as.
    fn align(&self, ty: &Type, linked: &LinkedStructs) -> u64 {
        match ty {
            Type::Array { element, .. } => self.align(element, linked),
            Type::Struct(layout) => self.structs.align(Definition { layout, linked }),
            Type::Overlay(_) | Type::Opaque { .. } => 1,
            _ => ty.align(),
        }
    }
}
