//! What the build finds out about kernels' parameters. Layouts are those of the OpenCL C
//! specification, worked out from the sources.

use amdgpu_build::{Output, Source};
use amdgpu_object::signature::{Access, ParamKind, Scalar, Signature, Type};

use crate::project::{Project, clangs_and_levels, signature};

/// The names of the pointers that a kernel may write.
fn written(signature: &Signature) -> String {
    let is_written = |kind: &ParamKind| matches!(kind, ParamKind::Global { access, .. } if *access != Access::ReadOnly);
    let names = signature
        .params
        .iter()
        .filter(|param| is_written(&param.kind));
    names.map(|param| param.name.as_deref().unwrap()).collect()
}

fn describe(ty: &Type) -> String {
    match ty {
        Type::Struct(layout) => {
            let fields: Vec<_> = layout
                .fields
                .iter()
                .map(|field| format!("{}@{}: {}", field.name, field.offset, describe(&field.ty)))
                .collect();
            format!(
                "{}/{}/{} {{{}}}",
                layout.name,
                layout.size,
                layout.align,
                fields.join(", ")
            )
        }
        Type::Overlay(layout) => format!("{} bytes", layout.size),
        _ => ty.to_string(),
    }
}

fn types(signature: &Signature) -> Vec<String> {
    let each = signature.params.iter().map(|param| match &param.kind {
        ParamKind::Value(ty) => describe(ty),
        ParamKind::Global { pointee, .. } => format!("global {}", describe(pointee)),
        ParamKind::Local { pointee } => format!("local {}", describe(pointee)),
        ParamKind::Unsupported(kind) => kind.clone(),
        other => panic!("no description for {other:?}"),
    });
    each.collect()
}

fn with_each_clang(name: &str, text: &str, check: impl Fn(&Output)) {
    let project = Project::new();
    for (toolchain, level) in clangs_and_levels() {
        println!("{toolchain} at -O{level}");
        check(
            &project
                .build("gfx90c")
                .toolchain(toolchain)
                .opt_level(level)
                .file(project.file(name, text))
                .try_compile("kernels")
                .unwrap(),
        );
    }
}

#[test]
fn types_are_resolved_down_to_fields() {
    let text = r"
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        typedef float real;
        typedef enum { LOW = -1, HIGH = 7 } Level;
        typedef struct __attribute__((packed)) { char tag; int value; } Packed;
        struct __attribute__((packed)) Snug { int a, b; };
        typedef struct { short id; Packed parts[2][3]; float3 place; Level level; } FLOAT3;
        typedef union { int i; double d; } Either;
        struct __attribute__((aligned(32))) Wide { uchar byte; };
        kernel void k(real a, FLOAT3 in, global const FLOAT3 *many, constant real (*rows)[4], local half *n,
                      global void *y, Level level, Either either, global struct Wide *wide, global struct Snug *snug, uchar16 bytes,
                      global atomic_uint *count, read_only image2d_t image, sampler_t sampler) {}";
    with_each_clang("types.cl", text, |output| {
        let signature = signature(output, "k", "gfx90c");
        let nested = "FLOAT3/64/16 {id@0: short, parts@2: struct Packed[2][3], place@32: float3, level@48: enum Level}";
        let expected = [
            "float",
            nested,
            &format!("global {nested}"),
            "global float[4]",
            "local half",
            "global void",
            "enum Level",
            "8 bytes",
            "global Wide/32/32 {byte@0: uchar}",
            "global Snug/8/1 {a@0: int, b@4: int}",
            "uchar16",
            "global uint",
            "image",
            "sampler",
        ];
        assert_eq!(types(&signature), expected);
        let names: Vec<_> = signature
            .params
            .iter()
            .map(|param| param.name.as_deref().unwrap())
            .collect();
        assert_eq!(names[..6], ["a", "in", "many", "rows", "n", "y"]);

        let ParamKind::Value(Type::Struct(outer)) = &signature.params[1].kind else {
            panic!()
        };
        let Type::Array { element: row, .. } = &outer.fields[1].ty else {
            panic!()
        };
        let Type::Array { element, .. } = &**row else {
            panic!()
        };
        assert_eq!(describe(element), "Packed/5/1 {tag@0: char, value@1: int}");
        let variants = vec![("LOW".into(), -1), ("HIGH".into(), 7)];
        assert_eq!(
            outer.fields[3].ty,
            Type::Enum {
                name: "Level".into(),
                repr: Scalar::I32,
                variants
            }
        );
    });
}

#[test]
fn writes_are_found_whatever_const_says() {
    // Each kernel takes x, y and z; the pointers that it writes follow its body.
    let cases = [
        ("y[0] = x[0];", "y"),
        ("((global int *)z)[1] = x[0];", "z"),
        ("put(y, get(x) + get(z));", "y"),
        ("put((global int *)z, 1);", "z"),
        ("atomic_inc(x);", "x"),
        ("atomic_cmpxchg(y, x[0], 2);", "y"),
        (
            "atomic_store((global atomic_int *)y, atomic_load((global atomic_int *)x));",
            "y",
        ),
        ("vstore4(vload4(0, x), 0, y);", "y"),
        ("y[0] = sincos(1.0f * z[0], (global float *)x);", "xy"),
        ("*at(y, 1) = *at(x, 2);", "y"),
        ("global int *p = x; int sum = *p; p = y; *p = sum;", "y"),
        ("*(z[0] ? x : y) = 1;", "xy"),
        ("global int *both[2] = {x, y}; *both[1] = *both[0];", "y"),
        ("global int *both[2] = {x, y}; *both[z[0]] = 1;", "xy"),
        ("Pair pair = {x, y}; copy(&pair);", "y"),
        ("*(global int *)((ulong)x + 4) = z[0];", "x"),
        (
            "union { ulong n; global int *p; } u; u.n = (ulong)x; *u.p = 1;",
            "x",
        ),
        ("y[0] = ((ulong)x & 15) + ((x + z[0]) - x);", "y"),
        ("for (global int *p = x; p < x + 9; p++) *y++ = *p;", "y"),
        (
            "local int t[4]; event_t e = async_work_group_copy(t, x, 4, 0); e = async_work_group_copy(y, t, 4, e); wait_group_events(1, &e);",
            "y",
        ),
        (
            "*(global Block *)y = *(global Block *)x; prefetch(x, 4);",
            "y",
        ),
        ("__asm volatile(\"; %0\" :: \"v\"(x) : \"memory\");", "x"),
        ("add(x, y);", "y"),
        ("", ""),
    ];
    let mut text = "
        typedef struct { global int *from, *to; } Pair;
        typedef struct { int words[40]; } Block;
        __attribute__((noinline)) void put(global int *p, int v) { *p = v; }
        __attribute__((noinline)) int get(const global int *p) { return *p; }
        static global int *at(global int *p, int i) { return p + i; }
        static void copy(Pair *pair) { *pair->to = *pair->from; }
        void add(global int *a, global int *b) { *b += *a; }"
        .to_owned();
    for (number, (body, _)) in cases.iter().enumerate() {
        text += &format!(
            "\nkernel void k{number}(global int *x, global int *y, const global int *z) {{ {body} }}"
        );
    }
    with_each_clang("writes.cl", &text, |output| {
        for (number, (body, expected)) in cases.iter().enumerate() {
            assert_eq!(
                written(&signature(output, &format!("k{number}"), "gfx90c")),
                *expected,
                "{body}"
            );
        }
    });
}

#[test]
fn writes_are_followed_into_other_files_and_edited_ir() {
    let project = Project::new();
    let caller = "void move(global int *, global int *); kernel void k(global int *x, global int *y) { move(x, y); }";
    let callee = |body| {
        Source::string(
            "callee.cl",
            format!("void move(global int *from, global int *to) {{ {body} }}"),
        )
    };
    for (body, expected) in [("*to = *from;", "y"), ("*from = *to;", "x")] {
        let output = project
            .build("gfx90c")
            .file(project.file("caller.cl", caller))
            .source(callee(body))
            .try_compile("kernels");
        assert_eq!(
            written(&signature(&output.unwrap(), "k", "gfx90c")),
            expected
        );
    }
    let mut source = Source::string("k.cl", "kernel void k(global int *x, global int *y) {}");
    source.map_ir(|ir| {
        ir.text = ir.text.replace(
            "  ret void",
            "  store i32 1, ptr addrspace(1) %x\n  ret void",
        )
    });
    assert_eq!(
        written(&signature(
            &project.build("gfx90c").source(source).compile("kernels"),
            "k",
            "gfx90c"
        )),
        "x"
    );
}

#[test]
fn each_target_has_its_own_signature() {
    let project = Project::new();
    project.file(
        "real.h",
        "#if defined(__gfx90c__)\ntypedef int real;\n#else\ntypedef float real;\n#endif\n",
    );
    let text = "#include \"real.h\"\nkernel void k(global real *x, global real *y) {\n#if __AMDGCN_WAVEFRONT_SIZE__ == 32 || __clang_major__ >= 22 && __GFX11__\n*x = sin(*y);\n#endif\n}";
    let output = project
        .compile("gfx803 gfx90c gfx1100", "k.cl", text)
        .unwrap();
    for (target, ty, writes) in [
        ("gfx803", "global float", ""),
        ("gfx90c", "global int", ""),
        ("gfx1100", "global float", "x"),
    ] {
        let signature = signature(&output, "k", target);
        assert_eq!(
            (&*types(&signature)[0], &*written(&signature)),
            (ty, writes),
            "{target}"
        );
    }
}

#[test]
fn hip_kernels_have_source_names_and_vector_types() {
    let text = "
        #include <hip/hip_runtime.h>
        #include <hip/hip_fp16.h>
        struct Base { int id; };
        struct Derived : Base { __half h; bool on; float4 v; float *link; static int count; };
        struct Bits { unsigned low : 3, high : 5; };
        enum class Mode : unsigned char { Off, On = 200 };
        namespace a::b {
        template <typename T, int N> __global__ void k(T *out, const T *in, Derived d, float3 f, Bits bits, Mode mode) {
            auto copy = [&](int i) { out[i] = in[i]; };
            copy(threadIdx.x);
        }
        template __global__ void k<short, 2>(short *, const short *, Derived, float3, Bits, Mode);
        }";
    let project = Project::new();
    let output = project.compile("gfx90c", "k.hip", text).unwrap();
    assert_eq!(output.kernels()[0].name, "a::b::k<short, 2>");
    let signature = signature(
        &output,
        "_ZN1a1b1kIsLi2EEEvPT_PKS2_7Derived15HIP_vector_typeIfLj3EE4Bits4Mode",
        "gfx90c",
    );
    let derived = "Derived/48/16 {id@0: int, h@4: half, on@6: bool, v@16: float4, link@32: float*}";
    assert_eq!(
        types(&signature),
        [
            "global short",
            "global short",
            derived,
            "float[3]",
            "4 bytes",
            "enum Mode"
        ]
    );
    assert_eq!(written(&signature), "out");
    assert!(signature.uniform_workgroups);
}

#[test]
fn huge_types_keep_their_size() {
    let mut text = "typedef struct { char c; } Deep0; typedef Deep0 Wide0;".to_owned();
    text.extend((1..=100).map(|n| format!("typedef struct {{ Deep{} inner; }} Deep{n};", n - 1)));
    text.extend((1..=24).map(|n| format!("typedef struct {{ Wide{} a, b; }} Wide{n};", n - 1)));
    text += "kernel void k(global Deep100 *deep, global Wide24 *wide) {}";
    let project = Project::new();
    let signature = signature(
        &project.compile("gfx90c", "k.cl", &text).unwrap(),
        "k",
        "gfx90c",
    );
    let size = |kind: &ParamKind| {
        if let ParamKind::Global { pointee, .. } = kind {
            pointee.size()
        } else {
            0
        }
    };
    assert_eq!(
        Vec::from_iter(signature.params.iter().map(|param| size(&param.kind))),
        [1, 1 << 24]
    );
}
