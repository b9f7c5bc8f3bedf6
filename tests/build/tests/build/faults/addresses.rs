//! The addresses of parameters, which clang 21 and 22 give the wrong address space. `n` is one.

use amdgpu_build::{Source, Toolchain};
use amdgpu_launch::Arg;

use super::known::{Case, check};
use super::{Program, for_each_setting};
use crate::project::{Project, assert_mentions, every_clang};

#[test]
fn a_parameter_has_a_private_address() {
    let c: [Case<'_>; 5] = [
        (
            "private uint *a[2]; a[1] = &n; a[0] = &n; p[0] = *a[p[1]] + 1;",
            &[5, 1],
            &[6],
        ),
        (
            "uint m = 7; private uint *q = p[1] ? &n : &m; p[0] = *q + (q == &n);",
            &[5, 1],
            &[6],
        ),
        (
            "private uint *q = p[1] ? &n : 0; p[0] = q ? *q + (q - &n) : 9;",
            &[5, 1],
            &[5],
        ),
        (
            "struct { private uint *q; uint m; } s; s.m = 1; s.q = &n; p[0] = *s.q + s.m;",
            &[5],
            &[6],
        ),
        (
            "private uint *a[2] = {0, 0}, **q = a + p[1]; *q = &n; p[0] = *a[0] + !a[1];",
            &[5, 0],
            &[6],
        ),
    ];
    let cpp: [Case<'_>; 2] = [
        (
            "auto add = [&](uint m) { p[i] = n + m; }; add(1);",
            &[5],
            &[6],
        ),
        (
            "auto outer = [&] { [&] { n += p[1]; }(); }; outer(); p[0] = n;",
            &[5, 2],
            &[7],
        ),
    ];
    for_each_setting(&["gfx1100"], |setting| {
        [
            check(setting, "k.cl", 1, &c),
            check(setting, "k.clcpp", 1, &cpp),
        ]
        .concat()
    });
}

#[test]
fn a_parameters_address_can_be_cast_returned_and_given_to_assembly() {
    let text = r#"
        uint first(const uint words[4]) { return words[0]; }
        uint opaque(private const void *p) { return *(private const uint *)p; }
        private uint *unused(uint n) { return &n; }
        uint lane(uint4 v, uint i) { private uint *q = (private uint *)&v; return q[i]; }
        uint passed(uint4 v) { return first((private uint *)&v) + opaque(&v); }
        uint chosen(uint n, float f, uint i) {
            uint m = 0;
            return *(i ? (private uint *)&f : &m) + *(i ? &n : (private uint *)&f);
        }
        uint in_union(uint n) {
            union { ulong wide; private uchar *q; } u;
            u.q = (private uchar *)&n;
            return *u.q;
        }
        uint in_register(uint n) {
            uint address;
            __asm("v_mov_b32 %0, %1" : "=v"(address) : "v"(&n));
            return *(private uint *)(size_t)address;
        }
        uint loaded_flat(uint n) {
            uint m;
            __asm("flat_load_dword %0, %1\ns_waitcnt 0" : "=v"(m) : "v"((uint *)&n) : "memory");
            return m;
        }
        uint tied(uint n) {
            uint *g, *h;
            private uint *q;
            __asm("" : "=v"(g) : "0"((uint *)&n));
            __asm("" : "=v"(h), "=v"(q) : "1"(&n), "0"((uint *)&n));
            return *g + *h + *q;
        }
        kernel void k(global uint *p) {
            uint4 v = vload4(0, p);
            p[0] = lane(v, v.x);
            p[1] = passed(v);
            p[2] = chosen(v.y, as_float(v.z), v.x);
            p[3] = in_union(v.w);
            p[4] = in_register(v.y);
            p[5] = loaded_flat(v.z);
            p[6] = tied(v.y);
        }"#;
    for_each_setting(&["gfx90c"], |setting| {
        let mut data = [1u32, 20, 300, 0x405, 0, 0, 0];
        let result = Program::new(setting, "k.cl", text).run("k", [1; 2], &mut data);
        if result.is_ok() && data == [20, 2, 320, 5, 20, 300, 60] {
            return Vec::new();
        }
        vec![format!("{result:?} {data:?}")]
    });
}

#[test]
fn a_stored_pointer_keeps_the_kind_of_its_place() {
    let text = "
        #pragma pack(push, 4)
        typedef struct { uint *first; uint tag; uint *g; } Packed;
        #pragma pack(pop)
        typedef union { private uint *q; uint *g; } Either;
        typedef struct { ulong wide; private uint *q; uint after; } Narrow;
        global Packed everywhere;
        uint in_packed(uint n, Packed *w) { w->g = &n; return *w->g; }
        uint in_globals(uint n, global uint *p) {
            everywhere.g = p;
            everywhere.first = &n;
            uint sum = *everywhere.g + *everywhere.first;
            everywhere.g = &n;
            return sum + *everywhere.g;
        }
        uint in_union(uint n, global uint *p) {
            Either a, b, c;
            a.g = p;
            b.g = &n;
            c.q = &n;
            return (a.g == p) + *b.g + *c.q;
        }
        kernel void k(global uint *p) {
            local Packed w;
            w.g = p + 1;
            *w.g = 7;
            Packed own;
            p[2] = in_packed(p[0], &own);
            p[3] = in_globals(20, p);
            p[4] = in_union(30, p);
        }
        kernel void scalar(global uint *p, uint n) {
            local Narrow narrow;
            narrow.after = 9;
            narrow.q = &n;
            p[0] = narrow.after + *narrow.q;
        }";
    for_each_setting(&["gfx90c"], |setting| {
        let program = Program::new(setting, "k.cl", text);
        let mut data = [5u32, 0, 0, 0, 0];
        let result = program.run("k", [1; 2], &mut data);
        let mut sum = [0u32];
        let scalar = program.module.kernel("scalar").unwrap();
        let args = &mut [Arg::slice_mut(&mut sum), Arg::value(&4u32)];
        // SAFETY: the simulator checks every access.
        let result = (result, unsafe { scalar.launch(program.gpu.grid(1), args) });
        if matches!(result, (Ok(()), Ok(()))) && data == [5, 7, 5, 45, 61] && sum == [13] {
            return Vec::new();
        }
        vec![format!("{result:?} {data:?} {sum:?}")]
    });
}

#[test]
fn a_store_of_unknown_kind_is_refused() {
    let sources = [
        "#pragma pack(4)
        typedef union { uint *g; } U;
        void keep(uint n, U *u) { u->g = &n; }",
        "typedef union { uint *g; private uint *q; } U;
        void keep(uint n, U *u) { u->q = n ? &n : 0; }",
    ];
    let is_faulty = |toolchain: &Toolchain| matches!(toolchain.version(), 21 | 22);
    for toolchain in every_clang().into_iter().filter(is_faulty) {
        for text in sources {
            let project = Project::new();
            let mut build = project.build("gfx90c");
            build.toolchain(toolchain.clone());
            build.source(Source::string("k.cl", text));
            let error = build.try_compile("kernels").unwrap_err();
            assert_mentions(error, &["`keep`", "in a variable"]);
        }
    }
}

#[test]
fn a_parameters_address_survives_as_an_integer() {
    let cases: [Case<'_>; 6] = [
        (
            "private uint *q = &n; size_t a = (size_t)&n, b = (size_t)q; p[0] = a == b;",
            &[5],
            &[1],
        ),
        (
            "uint *q = &n; size_t a = (size_t)(uint *)&n, b = (size_t)q; p[0] = a == b;",
            &[5],
            &[1],
        ),
        (
            "private uint *q = &n + p[0]; p[0] = 7 + ((size_t)q - (size_t)&n);",
            &[1],
            &[11],
        ),
        (
            "size_t a = (size_t)&n; p[0] = *(private uint *)a + 1;",
            &[5],
            &[6],
        ),
        (
            "size_t a = (size_t)(uint *)&n; p[0] = *(uint *)a + 1;",
            &[5],
            &[6],
        ),
        (
            "private uint *q = p[0] ? 0 : &n; size_t a = (size_t)q; p[0] = !(private uint *)a;",
            &[5],
            &[1],
        ),
    ];
    for_each_setting(&["gfx1100"], |setting| check(setting, "k.cl", 1, &cases));
}

#[test]
fn an_address_can_be_assumed_to_be_aligned() {
    let cases: [Case<'_>; 2] = [
        (
            "p[0] = *(private uint *)__builtin_assume_aligned(&n, 4) + 1;",
            &[5],
            &[6],
        ),
        (
            "*(global uint *)__builtin_assume_aligned(p, 4) = n % p[1];",
            &[5, 3],
            &[2],
        ),
    ];
    for_each_setting(&["gfx1100"], |setting| match setting.toolchain.version() {
        // Clang 15 and 23 reject these casts.
        19..=22 => check(setting, "k.cl", 1, &cases),
        _ => Vec::new(),
    });
}

#[test]
fn a_pointer_to_the_first_object_or_to_none_converts_to_its_base_and_back() {
    let text = "
        struct A { uint x; };
        struct B { uint y; };
        struct C : A, B {};
        uint by_value(C s) { private B *q = &s; private B &r = s; return q->y * 10 + r.y; }
        #define CONVERSIONS(space) \\
            uint up(space C *c) { space B *b = c; return b ? b->y : 1; } \\
            uint down(space B *b) { space C *c = static_cast<space C *>(b); return c ? c->x : 2; }
        CONVERSIONS(private)
        CONVERSIONS(local)
        kernel void in_private(global uint *p) {
            C c[2];
            c[p[2]].x = p[0];
            c[p[2]].y = p[1];
            private C *first = p[2] ? nullptr : c, *none = p[2] ? c : nullptr;
            p[0] = up(first);
            p[1] = down(first);
            p[2] = up(none);
            p[3] = down(none);
            p[4] = by_value(*first);
        }
        kernel void in_local(global uint *p) {
            local C c;
            c.x = p[0];
            c.y = p[1];
            local C *none = p[2] ? &c : nullptr;
            local B *b = &c;
            p[0] = up(&c);
            p[1] = down(&c);
            p[2] = up(none);
            p[3] = down(none);
            p[4] = b->y * 11;
        }";
    for_each_setting(&["gfx1100"], |setting| {
        let program = Program::new(setting, "k.clcpp", text);
        let mut wrong = Vec::new();
        for kernel in ["in_private", "in_local"] {
            let mut data = [5u32, 7, 0, 0, 0];
            let result = program.run(kernel, [1; 2], &mut data);
            if result.is_err() || data != [7, 5, 1, 2, 77] {
                wrong.push(format!("{kernel}: {result:?} {data:?}"));
            }
        }
        wrong
    });
}
