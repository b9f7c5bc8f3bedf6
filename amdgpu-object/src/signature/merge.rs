//! What two descriptions of one kernel tell together, as on two targets.

use super::c_layout::CLayout;
use super::kernel::{Access, Param, ParamKind, Signature};
use super::types::{Struct, Type};

impl Signature {
    /// Whether one set of arguments suits both signatures. Names and access may differ, and what
    /// one side does not know, the other may.
    pub fn is_compatible(&self, other: &Self) -> bool {
        self.merged(other).is_some()
    }

    /// What both signatures tell together, or `None` if they contradict each other.
    pub fn merged(&self, other: &Self) -> Option<Self> {
        match (self.opaque, other.opaque) {
            (Some(a), Some(b)) => return (a == b).then(|| self.clone()),
            (Some(_), None) => return other.merged(self),
            (None, Some(size)) => return self.is_c_struct_of(size).then(|| self.clone()),
            (None, None) => {}
        }
        if self.params.len() != other.params.len() {
            return None;
        }
        let mut merged = self.clone();
        for (param, other) in merged.params.iter_mut().zip(&other.params) {
            merge_param(param, other)?;
        }
        for (key, other) in &other.linked {
            let layout = merged
                .linked
                .entry(key.clone())
                .or_insert_with(|| other.clone());
            merge_struct(layout, other)?;
        }
        Some(merged)
    }

    /// Whether the parameters lie as the fields of a C struct of `size` bytes do.
    fn is_c_struct_of(&self, size: u32) -> bool {
        let mut layout = CLayout::new();
        for param in &self.params {
            let align = match &param.kind {
                ParamKind::Value(ty) => ty.align(),
                _ => param.size.into(),
            };
            if layout.place(param.size.into(), align) != u64::from(param.offset) {
                return false;
            }
        }
        layout.fills(size)
    }
}

// Each of these adds what `other` tells to its first argument, or gives `None` for a contradiction.

fn merge_param(param: &mut Param, other: &Param) -> Option<()> {
    use ParamKind::{Global, Local, Unsupported, Value};
    if param.size != other.size {
        return None;
    }
    if param.name.is_none() {
        param.name.clone_from(&other.name);
    }
    param.pointee_align = param.pointee_align.max(other.pointee_align);
    match (&mut param.kind, &other.kind) {
        (Value(a), Value(b)) | (Local { pointee: a }, Local { pointee: b }) => merge_type(a, b),
        (
            Global { pointee, access },
            Global {
                pointee: b,
                access: theirs,
            },
        ) => {
            // Assembly that does not say is taken to do as its compiled twin does.
            *access = match (*access, *theirs) {
                (Access::Unknown, known) | (known, Access::Unknown) => known,
                (ours, theirs) => ours.max(theirs),
            };
            merge_type(pointee, b)
        }
        // Metadata alone cannot tell a struct of one pointer from that pointer.
        (
            Value(Type::Struct(_)),
            Global {
                pointee: Type::Unknown,
                ..
            },
        ) => Some(()),
        (
            Global {
                pointee: Type::Unknown,
                ..
            },
            Value(Type::Struct(_)),
        ) => {
            param.kind.clone_from(&other.kind);
            Some(())
        }
        (Unsupported(a), Unsupported(b)) if a == b => Some(()),
        _ => None,
    }
}

/// The names of structs and enums play no part, but those of fields and constants do.
fn merge_type(ty: &mut Type, other: &Type) -> Option<()> {
    if says_no_more(other, ty) {
        return Some(());
    }
    if says_no_more(ty, other) {
        ty.clone_from(other);
        return Some(());
    }
    match (ty, other) {
        (Type::Array { element, len }, Type::Array { element: b, len: n }) if len == n => {
            merge_type(element, b)
        }
        (Type::Pointer(a), Type::Pointer(b)) => merge_type(a, b),
        (Type::Struct(a), Type::Struct(b)) | (Type::Overlay(a), Type::Overlay(b)) => {
            merge_struct(a, b)
        }
        (
            Type::Enum { repr, variants, .. },
            Type::Enum {
                repr: b,
                variants: theirs,
                ..
            },
        ) => (repr.size() == b.size() && variants == theirs).then_some(()),
        (ty, other) => (ty == other).then_some(()),
    }
}

fn says_no_more(vague: &Type, exact: &Type) -> bool {
    match vague {
        Type::Unknown | Type::Void => true,
        Type::Opaque { size, .. } => *size == exact.size(),
        _ => false,
    }
}

fn merge_struct(layout: &mut Struct, other: &Struct) -> Option<()> {
    if layout.size != other.size || layout.fields.len() != other.fields.len() {
        return None;
    }
    for (field, other) in layout.fields.iter_mut().zip(&other.fields) {
        if field.name != other.name || field.offset != other.offset {
            return None;
        }
        merge_type(&mut field.ty, &other.ty)?;
    }
    Some(())
}
