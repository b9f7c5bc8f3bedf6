//! Format 2: format 1, and what pointers point to, the members of unions, and more scalars.
//!
//! A struct is an array of its fields, and a variant goes by its name. There is room to grow with no
//! new number, as long as the guard file still opens: a scalar is stored as its C name, an enum may
//! gain variants, and a struct may gain last fields that have a `#[serde(default)]`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::bundle::fields::MAX_BUNDLE_ENTRIES;
use crate::signature as model;
use crate::target::TargetId;

#[derive(Serialize, Deserialize)]
pub(super) struct Signatures {
    /// The sets of targets that kernels have. Most kernels have the same one.
    target_sets: Vec<Vec<TargetId>>,
    kernels: Vec<Kernel>,
    /// Whether each variable is a constant.
    #[serde(default)]
    constness: BTreeMap<String, bool>,
}

/// One kernel's signature on some targets.
#[derive(Serialize, Deserialize)]
struct Kernel {
    target_set: usize,
    name: String,
    source_name: Option<String>,
    params: Vec<Param>,
    opaque: Option<u32>,
    uniform_workgroups: bool,
    linked: BTreeMap<String, Struct>,
}

#[derive(Serialize, Deserialize)]
struct Param {
    name: Option<String>,
    offset: u32,
    size: u32,
    kind: ParamKind,
    #[serde(default)]
    pointee_align: Option<u64>,
}

#[derive(Serialize, Deserialize)]
enum ParamKind {
    Value(Type),
    /// A global pointer that the kernel only reads through.
    Read(Type),
    /// A global pointer that the kernel may write through.
    Written(Type),
    /// A global pointer of which the object says neither.
    Global(Type),
    Local(Type),
    Unsupported(String),
}

#[derive(Serialize, Deserialize)]
enum Type {
    Void,
    Unknown,
    Scalar(Scalar),
    Vector(Scalar, u8),
    Array(Box<Type>, u64),
    Enum(String, Scalar, Vec<(String, i64)>),
    Struct(Struct),
    Overlay(Struct),
    Pointer(Box<Type>),
    Linked(String, u64),
    Opaque(String, u64),
}

#[derive(Serialize, Deserialize)]
struct Struct {
    name: String,
    size: u64,
    align: u64,
    fields: Vec<Field>,
}

#[derive(Serialize, Deserialize)]
struct Field {
    name: String,
    offset: u64,
    ty: Type,
}

struct Scalar(model::Scalar);

impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.c_name())
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = <&str>::deserialize(deserializer)?;
        match model::Scalar::from_c_name(name) {
            Some(scalar) => Ok(Self(scalar)),
            None => Err(serde::de::Error::custom(format!(
                "the type `{name}` needs newer amdgpu crates"
            ))),
        }
    }
}

impl From<&model::Signatures> for Signatures {
    fn from(signatures: &model::Signatures) -> Self {
        let mut target_sets = Vec::new();
        let mut kernels = Vec::new();
        for variant in signatures.kernels().flat_map(|(_, variants)| variants) {
            let known = target_sets.iter().position(|set| *set == variant.targets);
            let target_set = known.unwrap_or(target_sets.len());
            if known.is_none() {
                target_sets.push(variant.targets.clone());
            }
            let signature = &variant.signature;
            let linked = signature.linked.iter();
            kernels.push(Kernel {
                target_set,
                name: signature.name.clone(),
                source_name: signature.source_name.clone(),
                params: signature.params.iter().map(Param::from).collect(),
                opaque: signature.opaque,
                uniform_workgroups: signature.uniform_workgroups,
                linked: linked
                    .map(|(key, layout)| (key.clone(), layout.into()))
                    .collect(),
            });
        }
        Self {
            target_sets,
            kernels,
            constness: signatures.constness.clone(),
        }
    }
}

impl Signatures {
    pub(super) fn into_model(self) -> Result<model::Signatures, String> {
        let mut signatures = model::Signatures::default();
        signatures.constness = self.constness;
        for kernel in self.kernels {
            // Each kernel gets a copy of its set, so a set of any length could exhaust memory.
            let targets = match self.target_sets.get(kernel.target_set) {
                Some(set) if set.len() as u64 <= MAX_BUNDLE_ENTRIES => set.clone(),
                _ => return Err(format!("the targets of `{}` are damaged", kernel.name)),
            };
            let params = kernel.params.into_iter().map(Into::into).collect();
            let linked = kernel.linked.into_iter();
            let signature = model::Signature {
                source_name: kernel.source_name,
                opaque: kernel.opaque,
                uniform_workgroups: kernel.uniform_workgroups,
                linked: linked.map(|(key, layout)| (key, layout.into())).collect(),
                ..model::Signature::new(kernel.name, params)
            };
            signatures.insert_variant(targets, signature);
        }
        Ok(signatures)
    }
}

impl From<&model::Param> for Param {
    fn from(param: &model::Param) -> Self {
        let kind = match &param.kind {
            model::ParamKind::Value(ty) => ParamKind::Value(ty.into()),
            model::ParamKind::Global { pointee, access } => match access {
                model::Access::ReadOnly => ParamKind::Read(pointee.into()),
                model::Access::Written => ParamKind::Written(pointee.into()),
                model::Access::Unknown => ParamKind::Global(pointee.into()),
            },
            model::ParamKind::Local { pointee } => ParamKind::Local(pointee.into()),
            model::ParamKind::Unsupported(kind) => ParamKind::Unsupported(kind.clone()),
        };
        Self {
            name: param.name.clone(),
            offset: param.offset,
            size: param.size,
            kind,
            pointee_align: param.pointee_align,
        }
    }
}

impl From<Param> for model::Param {
    fn from(stored: Param) -> Self {
        let global = |pointee: Type, access| model::ParamKind::Global {
            pointee: pointee.into(),
            access,
        };
        let kind = match stored.kind {
            ParamKind::Value(ty) => model::ParamKind::Value(ty.into()),
            ParamKind::Read(pointee) => global(pointee, model::Access::ReadOnly),
            ParamKind::Written(pointee) => global(pointee, model::Access::Written),
            ParamKind::Global(pointee) => global(pointee, model::Access::Unknown),
            ParamKind::Local(pointee) => model::ParamKind::Local {
                pointee: pointee.into(),
            },
            ParamKind::Unsupported(kind) => model::ParamKind::Unsupported(kind),
        };
        Self {
            pointee_align: stored.pointee_align,
            ..Self::new(stored.name, stored.offset, stored.size, kind)
        }
    }
}

impl From<&model::Type> for Type {
    fn from(ty: &model::Type) -> Self {
        let boxed = |inner: &model::Type| Box::new(inner.into());
        match ty {
            model::Type::Void => Self::Void,
            model::Type::Unknown => Self::Unknown,
            model::Type::Scalar(scalar) => Self::Scalar(Scalar(*scalar)),
            model::Type::Vector { lane, lanes } => Self::Vector(Scalar(*lane), *lanes),
            model::Type::Array { element, len } => Self::Array(boxed(element), *len),
            model::Type::Enum {
                name,
                repr,
                variants,
            } => Self::Enum(name.clone(), Scalar(*repr), variants.clone()),
            model::Type::Struct(layout) => Self::Struct(layout.into()),
            model::Type::Overlay(layout) => Self::Overlay(layout.into()),
            model::Type::Pointer(pointee) => Self::Pointer(boxed(pointee)),
            model::Type::Linked { key, size } => Self::Linked(key.clone(), *size),
            model::Type::Opaque { name, size } => Self::Opaque(name.clone(), *size),
        }
    }
}

impl From<Type> for model::Type {
    fn from(stored: Type) -> Self {
        match stored {
            Type::Void => Self::Void,
            Type::Unknown => Self::Unknown,
            Type::Scalar(Scalar(scalar)) => Self::Scalar(scalar),
            Type::Vector(Scalar(lane), lanes) => Self::Vector { lane, lanes },
            Type::Array(element, len) => Self::array((*element).into(), len),
            Type::Enum(name, Scalar(repr), variants) => Self::Enum {
                name,
                repr,
                variants,
            },
            Type::Struct(layout) => Self::Struct(layout.into()),
            Type::Overlay(layout) => Self::Overlay(layout.into()),
            Type::Pointer(pointee) => Self::pointer((*pointee).into()),
            Type::Linked(key, size) => Self::Linked { key, size },
            Type::Opaque(name, size) => Self::Opaque { name, size },
        }
    }
}

impl From<&model::Struct> for Struct {
    fn from(layout: &model::Struct) -> Self {
        let fields = layout.fields.iter().map(|field| Field {
            name: field.name.clone(),
            offset: field.offset,
            ty: (&field.ty).into(),
        });
        Self {
            name: layout.name.clone(),
            size: layout.size,
            align: layout.align,
            fields: fields.collect(),
        }
    }
}

impl From<Struct> for model::Struct {
    fn from(stored: Struct) -> Self {
        let mut layout = Self::new(stored.name, stored.size, stored.align);
        for Field { name, offset, ty } in stored.fields {
            layout
                .fields
                .push(model::Field::new(name, offset, ty.into()));
        }
        layout
    }
}

/// Lets the build's cache hold a public type, as its wire type.
macro_rules! through_wire_type {
    ($($name:ident),*) => {$(
        #[doc(hidden)]
        impl Serialize for model::$name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $name::from(self).serialize(serializer)
            }
        }

        #[doc(hidden)]
        impl<'de> Deserialize<'de> for model::$name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $name::deserialize(deserializer).map(Self::from)
            }
        }
    )*};
}

through_wire_type!(Type, Struct);
