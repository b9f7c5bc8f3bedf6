//! Format 1, which is only read. A struct is an array of its fields, and a variant goes by its name.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::signature as model;
use crate::target::TargetId;

#[derive(Deserialize)]
pub(super) struct Signatures(BTreeMap<String, Vec<Variant>>);

#[derive(Deserialize)]
struct Variant {
    targets: Vec<TargetId>,
    signature: Signature,
}

#[derive(Deserialize)]
struct Signature {
    name: String,
    source_name: Option<String>,
    params: Vec<Param>,
    opaque: Option<u32>,
    uniform_workgroups: bool,
}

#[derive(Deserialize)]
struct Param {
    name: Option<String>,
    offset: u32,
    size: u32,
    kind: ParamKind,
}

#[derive(Deserialize)]
enum ParamKind {
    Value(Type),
    Global { pointee: Type, access: Access },
    Local { pointee: Type },
    Unsupported(String),
}

#[derive(Deserialize)]
enum Access {
    ReadOnly,
    Unknown,
    Written,
}

#[derive(Deserialize)]
enum Type {
    Void,
    Unknown,
    Scalar(Scalar),
    Vector {
        lane: Scalar,
        lanes: u8,
    },
    Array {
        element: Box<Type>,
        len: u64,
    },
    Enum {
        name: String,
        repr: Scalar,
        variants: Vec<(String, i64)>,
    },
    Struct(Struct),
    Pointer,
    Opaque {
        name: String,
        size: u64,
    },
}

#[derive(Deserialize)]
struct Struct {
    name: String,
    size: u64,
    align: u64,
    fields: Vec<Field>,
}

#[derive(Deserialize)]
struct Field {
    name: String,
    offset: u64,
    ty: Type,
}

#[derive(Deserialize)]
enum Scalar {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
}

impl From<Signatures> for model::Signatures {
    fn from(stored: Signatures) -> Self {
        let mut signatures = Self::default();
        for variant in stored.0.into_values().flatten() {
            signatures.insert_variant(variant.targets, variant.signature.into());
        }
        signatures
    }
}

impl From<Signature> for model::Signature {
    fn from(stored: Signature) -> Self {
        let params = stored.params.into_iter().map(Into::into).collect();
        Self {
            source_name: stored.source_name,
            opaque: stored.opaque,
            uniform_workgroups: stored.uniform_workgroups,
            ..Self::new(stored.name, params)
        }
    }
}

impl From<Param> for model::Param {
    fn from(stored: Param) -> Self {
        let kind = match stored.kind {
            ParamKind::Value(ty) => model::ParamKind::Value(ty.into()),
            ParamKind::Global { pointee, access } => model::ParamKind::Global {
                pointee: pointee.into(),
                access: match access {
                    Access::ReadOnly => model::Access::ReadOnly,
                    Access::Unknown => model::Access::Unknown,
                    Access::Written => model::Access::Written,
                },
            },
            ParamKind::Local { pointee } => model::ParamKind::Local {
                pointee: pointee.into(),
            },
            ParamKind::Unsupported(kind) => model::ParamKind::Unsupported(kind),
        };
        Self::new(stored.name, stored.offset, stored.size, kind)
    }
}

impl From<Type> for model::Type {
    fn from(stored: Type) -> Self {
        match stored {
            Type::Void => Self::Void,
            Type::Unknown => Self::Unknown,
            Type::Scalar(scalar) => Self::Scalar(scalar.into()),
            Type::Vector { lane, lanes } => Self::Vector {
                lane: lane.into(),
                lanes,
            },
            Type::Array { element, len } => Self::array((*element).into(), len),
            Type::Enum {
                name,
                repr,
                variants,
            } => Self::Enum {
                name,
                repr: repr.into(),
                variants,
            },
            Type::Struct(stored) => {
                let mut layout = model::Struct::new(stored.name, stored.size, stored.align);
                for Field { name, offset, ty } in stored.fields {
                    layout
                        .fields
                        .push(model::Field::new(name, offset, ty.into()));
                }
                Self::Struct(layout)
            }
            Type::Pointer => Self::pointer(Self::Unknown),
            Type::Opaque { name, size } => Self::Opaque { name, size },
        }
    }
}

impl From<Scalar> for model::Scalar {
    fn from(stored: Scalar) -> Self {
        match stored {
            Scalar::Bool => Self::Bool,
            Scalar::I8 => Self::I8,
            Scalar::U8 => Self::U8,
            Scalar::I16 => Self::I16,
            Scalar::U16 => Self::U16,
            Scalar::I32 => Self::I32,
            Scalar::U32 => Self::U32,
            Scalar::I64 => Self::I64,
            Scalar::U64 => Self::U64,
            Scalar::F16 => Self::F16,
            Scalar::F32 => Self::F32,
            Scalar::F64 => Self::F64,
        }
    }
}
