use std::mem::offset_of;

use amdgpu_object::internal::CLayout;
use amdgpu_object::signature::{
    Access, Field, Param, ParamKind, Scalar, Signature, Signatures, Struct, Type,
};
use amdgpu_object::{Bundle, BundleWriter};

fn signature_of_every_kind() -> Signature {
    let types = [
        Type::Vector {
            lane: Scalar::F16,
            lanes: 3,
        },
        Type::pointer(Type::Unknown),
        Type::Opaque {
            name: "union U".into(),
            size: 8,
        },
        Type::Array {
            element: Box::new(Type::Scalar(Scalar::Bool)),
            len: 8,
        },
        Type::Enum {
            name: "E".into(),
            repr: Scalar::I64,
            variants: vec![("A".into(), -1)],
        },
    ];
    let mut all = Struct::new("S", 40, 8);
    for (ty, i) in types.into_iter().zip(0..) {
        all.fields.push(Field::new(format!("f{i}"), 8 * i, ty));
    }
    let kinds = [
        ParamKind::Global {
            pointee: Type::Struct(all),
            access: Access::Written,
        },
        ParamKind::Global {
            pointee: Type::Void,
            access: Access::ReadOnly,
        },
        ParamKind::Global {
            pointee: Type::Unknown,
            access: Access::Unknown,
        },
        ParamKind::Local {
            pointee: Type::Scalar(Scalar::U8),
        },
        ParamKind::Unsupported("image".into()),
    ];
    let kinds = kinds.into_iter().chain(
        Scalar::all()
            .take(12)
            .map(|scalar| ParamKind::Value(Type::Scalar(scalar))),
    );
    let params = kinds
        .zip(0..)
        .map(|(kind, i)| Param::new(Some(format!("p{i}")), 8 * i, 8, kind));
    let mut signature = Signature::new("_Z3all", params.collect());
    signature.source_name = Some("all".into());
    signature.uniform_workgroups = true;
    signature
}

/// Stored bundles must open in every later release, so this file never changes.
#[test]
fn signature_format_1_is_read() {
    let signatures = Bundle::parse(include_bytes!("format-1.hipfb"))
        .unwrap()
        .signatures()
        .unwrap();
    let signature = signatures.get("_Z3all", &"gfx90a:xnack-".parse().unwrap());
    assert_eq!(signature, Some(&signature_of_every_kind()));
}

/// All of format 1, and what format 2 adds.
fn signatures_of_format_2() -> Signatures {
    let linked = Type::Linked {
        key: "Node".into(),
        size: 8,
    };
    let mut node = Struct::new("Node", 8, 8);
    node.fields
        .push(Field::new("next", 0, Type::pointer(linked)));
    let types = [Scalar::BF16, Scalar::I128, Scalar::U128].map(Type::Scalar);
    let mut signature = signature_of_every_kind();
    for ty in types.into_iter().chain([Type::Overlay(node.clone())]) {
        let offset = 16 * signature.params.len() as u32;
        let param = Param::new(None, offset, ty.size() as u32, ParamKind::Value(ty));
        signature.params.push(param);
    }
    signature.linked.insert("Node".into(), node);
    let mut bare = Signature::new("bare", Vec::new());
    bare.opaque = Some(24);

    let mut signatures = Signatures::default();
    signatures.insert("gfx90a:xnack-".parse().unwrap(), signature.clone());
    signatures.insert("gfx1100".parse().unwrap(), signature);
    signatures.insert("gfx1100".parse().unwrap(), bare);
    signatures
}

/// This file never changes either.
#[test]
fn signature_format_2_is_read_and_written() {
    let expected = signatures_of_format_2();
    let written = BundleWriter::new().signatures(&expected).finish().unwrap();
    for bytes in [&include_bytes!("format-2.hipfb")[..], &written] {
        assert_eq!(
            Bundle::parse(bytes).unwrap().signatures().unwrap(),
            expected
        );
    }
}

#[test]
fn a_scalar_from_a_later_release_is_named() {
    let mut bytes = include_bytes!("format-2.hipfb").to_vec();
    let at = bytes.windows(6).position(|name| name == b"__bf16").unwrap();
    bytes[at..][..6].copy_from_slice(b"__fp99");
    let message = Bundle::parse(&bytes)
        .unwrap()
        .signatures()
        .unwrap_err()
        .to_string();
    assert!(
        message.contains("`__fp99` needs newer amdgpu crates"),
        "{message}"
    );
}

fn pointer_to(pointee: Type, access: Access) -> Signature {
    let kind = ParamKind::Global { pointee, access };
    Signature::new("k", vec![Param::new(None, 0, 8, kind)])
}

#[test]
fn what_assembly_does_not_say_comes_from_the_compiled_twin() {
    let compiled = pointer_to(Type::Scalar(Scalar::F32), Access::ReadOnly);
    let written = pointer_to(Type::Scalar(Scalar::F32), Access::Written);
    let opaque = |size| {
        let mut signature = Signature::new("k", Vec::new());
        signature.opaque = Some(size);
        signature
    };
    assert_eq!(
        pointer_to(Type::Unknown, Access::Unknown)
            .merged(&compiled)
            .as_ref(),
        Some(&compiled)
    );
    assert_eq!(opaque(8).merged(&compiled).as_ref(), Some(&compiled));
    assert_eq!(compiled.merged(&written).as_ref(), Some(&written));
    assert_eq!(opaque(16).merged(&compiled), None);
    assert_eq!(
        pointer_to(Type::Scalar(Scalar::I32), Access::ReadOnly).merged(&compiled),
        None
    );
}

#[test]
fn pointers_merge_by_what_they_point_to() {
    let rows = |pointee| pointer_to(Type::pointer(pointee), Access::Written);
    let floats = rows(Type::Scalar(Scalar::F32));
    assert_eq!(rows(Type::Unknown).merged(&floats).as_ref(), Some(&floats));
    assert_eq!(floats.merged(&rows(Type::Unknown)).as_ref(), Some(&floats));
    assert_eq!(floats.merged(&rows(Type::Scalar(Scalar::I32))), None);
}

#[test]
fn opaque_arguments_lie_as_in_a_c_struct() {
    #[repr(C)]
    struct C(u8, f64, u16, u32, u32);
    let mut layout = CLayout::new();
    let offsets = [1, 8, 2, 4, 4].map(|size| layout.place(size, size) as usize);
    assert_eq!(
        offsets,
        [
            0,
            offset_of!(C, 1),
            offset_of!(C, 2),
            offset_of!(C, 3),
            offset_of!(C, 4)
        ]
    );
    assert_eq!(
        [24, 28, 32, 36].map(|size| layout.fills(size)),
        [false, true, true, false]
    );
}
