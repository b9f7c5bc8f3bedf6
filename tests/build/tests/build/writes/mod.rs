//! Which pointers a kernel may write. Each expected answer is read off the kernel's source.

mod generated;

use amdgpu_build::{Output, Source};
use amdgpu_object::signature::{Access, ParamKind};

use crate::project::{Project, clangs_and_levels, every_clang, signature};

const HELPERS: &str = "
    #define APART __attribute__((noinline))
    typedef struct { global int *p; int n; } Span;
    APART ulong down(ulong x, ulong a) { return x - x % a; }
    APART long distance(global int *from, global int *to) { return to - from; }
    static long length(global int *from, global int *to) { return to - from; }
    APART int sum(global int *p, global int *end) { int s = 0; while (p != end) s += *p++; return s; }
    APART int or_zero(global int *p) { return p ? *p : 0; }
    APART void set(Span span) { span.p[span.n] = 1; }
    static int get(Span span) { return span.p[span.n]; }
    APART void prefetch_and_clear(global int *p) { *p = 0; }
    global int *global kept;
";

/// The names of the pointers that a kernel may write.
fn written(output: &Output, kernel: &str, target: &str) -> String {
    let mut names = String::new();
    for param in &signature(output, kernel, target).params {
        if matches!(param.kind, ParamKind::Global { access, .. } if access != Access::ReadOnly) {
            names += param.name.as_deref().unwrap();
        }
    }
    names
}

/// Checks kernels that take `x`, `y`, the constant pointer `c` and the number `n`.
fn check(cases: &[(&str, &str)]) {
    let mut text = HELPERS.to_owned();
    for (number, (body, _)) in cases.iter().enumerate() {
        let params = "global int *x, global int *y, constant int *c, int n";
        text += &format!("kernel void k{number}({params}) {{ {body} }}\n");
    }
    let project = Project::new();
    let mut wrong = Vec::new();
    for (toolchain, level) in clangs_and_levels() {
        let label = format!("{toolchain} at -O{level}");
        let mut build = project.build("gfx90c");
        build.toolchain(toolchain).opt_level(level);
        let output = build.file(project.file("k.cl", &text)).compile("kernels");
        for (number, (body, expected)) in cases.iter().enumerate() {
            let found = written(&output, &format!("k{number}"), "gfx90c");
            if found != *expected {
                wrong.push(format!("{label}: `{found}`, not `{expected}`: {body}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn writes_through_arithmetic_on_addresses_are_found() {
    check(&[
        ("*(global int *)down((ulong)x, 16) = 1;", "x"),
        ("*(global int *)((ulong)x - ((ulong)x & 15)) = 1;", "x"),
        ("*(global int *)(2 * (ulong)x - (ulong)x) = 1;", "x"),
        ("*(global int *)(n - (n - (ulong)x)) = 1;", "x"),
        ("y[x - y] = 1;", "xy"),
        ("y[distance(y, x)] = 1;", "xy"),
        ("global int *q = n ? x : y; y[x - q] = 1;", "xy"),
        ("global int *q = x + (y - x); y[x - q] = 1;", "xy"),
        ("((global char *)0)[(ulong)x] = 1;", "x"),
        ("*(global int *)(ulong)(double)(ulong)x = 1;", "x"),
        ("*(global int *)as_ulong(as_uint2((ulong)x).xy) = 1;", "x"),
        ("*(global int *)max((ulong)x, 1ul) = 1;", "x"),
        ("*(global int *)(ulong)c = 1;", "c"),
    ]);
}

#[test]
fn writes_through_rebuilt_addresses_are_found() {
    check(&[
        (
            "ulong a = 0;
             for (int i = 0; i < n; i += 8) a |= ((ulong)x >> i & 255) << i;
             *(global int *)a = 1;",
            "x",
        ),
        (
            "ulong a = 0;
             for (int i = 0; i < n; i++) if ((ulong)x >> i & 1) a += 1ul << i;
             *(global int *)a = 1;",
            "x",
        ),
        (
            "global char *q = 0;
             for (int i = n; i--;) if (q + (1ul << i) <= (global char *)x) q += 1ul << i;
             *q = 1;",
            "x",
        ),
        ("global int *q = y; while (q < x) q += n; *q = 1;", "xy"),
    ]);
}

#[test]
fn pointers_that_cannot_be_followed_count_as_written() {
    check(&[
        ("kept = x;", "x"),
        ("*(global ulong *)y = (ulong)x;", "xy"),
        (
            "global int *local p; p = x; barrier(CLK_LOCAL_MEM_FENCE); *p = 1;",
            "x",
        ),
        ("Span span = {x, n}; set(span);", "x"),
        ("prefetch_and_clear(x);", "x"),
        (
            "atomic_store_explicit((global atomic_int *)x, 1, memory_order_relaxed);",
            "x",
        ),
        ("__atomic_store_n(x, 1, __ATOMIC_RELAXED);", "x"),
        ("*x = *x;", "x"),
    ]);
    check(&[(
        "**(global int *constant *)__builtin_amdgcn_kernarg_segment_ptr() = 1;",
        "xyc",
    )]);
    check(&[(
        "**((global int *constant *constant *)__builtin_amdgcn_dispatch_ptr())[5] = 1;",
        "xyc",
    )]);
}

#[test]
fn ordinary_reads_stay_reads() {
    check(&[
        ("y[x[0]] = c[x[1]];", "y"),
        ("y[0] = x ? x[0] : 0;", "y"),
        ("if (y) *y = or_zero(x);", "y"),
        ("if (x != y) *y = *x;", "y"),
        ("*y = sum(x, x + n);", "y"),
        ("global int *p = x; while (*p) p++; y[p - x] = p - x;", "y"),
        ("y[length(x, x + n)] = 1;", "y"),
        (
            "if (((ulong)x | (ulong)y) % 16 == 0) *(global int4 *)y = *(global int4 *)x;",
            "y",
        ),
        ("int head = -(ulong)x & 15; y[head] = x[head];", "y"),
        ("Span span = {x, n}; *y = get(span);", "y"),
        ("*y = __atomic_load_n(x, __ATOMIC_RELAXED);", "y"),
        (
            "*y = vload_half(0, (global half *)x) + vload4(0, c).x;",
            "y",
        ),
        ("*y = __builtin_nontemporal_load(x);", "y"),
        (
            "prefetch(x, 4); *y = atomic_load((global atomic_int *)x) + get_fence((int *)x);",
            "y",
        ),
        (
            "local int t[4]; event_t e = async_work_group_strided_copy(t, x, 4, n, 0);
             wait_group_events(1, &e); *y = t[n];",
            "y",
        ),
        (
            "Span span = {x, get_local_size(0)}; y[get_global_id(0)] = get(span);",
            "y",
        ),
    ]);
}

#[test]
fn a_weak_function_may_be_replaced() {
    let caller = "
        __attribute__((weak)) int touch(global int *p) { return *p; }
        kernel void k(global int *x, global int *y) { *y = touch(x); }";
    let callee = "int touch(global int *p) { return *p = 1; }";
    let project = Project::new();
    let output = project
        .build("gfx90c")
        .source(Source::string("caller.cl", caller))
        .source(Source::string("callee.cl", callee))
        .compile("kernels");
    assert_eq!(written(&output, "k", "gfx90c"), "xy");
}

#[test]
fn a_kernel_has_the_signature_of_the_definition_that_wins() {
    let kernel = |kind: &str, name: &str| {
        let text = format!("{kind} kernel void k(global int *{name}) {{ *{name} = 1; }}");
        Source::string(&format!("{name}.cl"), text)
    };
    let weak = "__attribute__((weak))";
    let project = Project::new();
    for (kinds, winner) in [(["", weak], "a"), ([weak, ""], "b"), ([weak, weak], "a")] {
        let mut build = project.build("gfx90c");
        build.source(kernel(kinds[0], "a"));
        let output = build.source(kernel(kinds[1], "b")).compile("kernels");
        assert_eq!(written(&output, "k", "gfx90c"), winner, "{kinds:?}");
    }
}

#[test]
fn assembly_with_the_name_of_a_built_in_may_write() {
    let caller = r#"
        void touch(global int *p) __asm__("prefetch");
        kernel void k(global int *x) { touch(x); }"#;
    let callee = "
        .text
        .globl prefetch
        .type prefetch, @function
        prefetch:
            global_store_dword v[0:1], v0, off
            s_setpc_b64 s[30:31]";
    let project = Project::new();
    let output = project
        .build("gfx90c")
        .source(Source::string("caller.cl", caller))
        .source(Source::string("callee.s", callee))
        .compile("kernels");
    assert_eq!(written(&output, "k", "gfx90c"), "x");
}

#[test]
fn variable_arguments_and_function_pointers_count_as_written() {
    let text = r#"
        target triple = "amdgcn-amd-amdhsa"
        define internal void @clear(i32 %n, ...) noinline {
            %slot = alloca ptr, addrspace(5)
            %list = addrspacecast ptr addrspace(5) %slot to ptr
            call void @llvm.va_start.p0(ptr %list)
            %next = load ptr, ptr %list
            %p = load ptr addrspace(1), ptr %next, align 4
            store i32 0, ptr addrspace(1) %p
            ret void
        }
        define amdgpu_kernel void @k(ptr addrspace(1) %x, ptr addrspace(1) %y, ptr addrspace(1) %z)
                !kernel_arg_name !{!"x", !"y", !"z"} {
            call void (i32, ...) @clear(i32 1, ptr addrspace(1) %x)
            %function = load ptr, ptr addrspace(1) %z
            call void %function(ptr addrspace(1) %y)
            ret void
        }"#;
    let project = Project::new();
    let output = project.compile("gfx90c", "k.ll", text).unwrap();
    assert_eq!(written(&output, "k", "gfx90c"), "xy");
}

#[test]
fn unoptimised_code_keeps_the_writes_that_the_optimiser_would_drop() {
    let text = r#"
        struct View {
            int *p;
            __attribute__((device)) View(int *p) : p(p) {}
        };
        extern "C" __attribute__((global)) void k(int *x, int *y, int *z) {
            View from(x), undone(z);
            [&] { *y = *from.p; }();
            int old = *undone.p;
            *undone.p = 1;
            *undone.p = old;
        }"#;
    let project = Project::new();
    for toolchain in every_clang() {
        let label = toolchain.to_string();
        let mut build = project.build("gfx90c");
        build.toolchain(toolchain).opt_level(0);
        let output = build.file(project.file("k.hip", text)).compile("kernels");
        assert_eq!(written(&output, "k", "gfx90c"), "yz", "{label}");
    }
}

#[test]
fn a_long_chain_of_offsets_is_followed_to_its_end() {
    let steps = "s += *p++; y++;".repeat(8000);
    let text =
        format!("kernel void k(global int *p, global int *y) {{ int s = 0; {steps} *y = 1; }}");
    let project = Project::new();
    let output = project.compile("gfx90c", "k.cl", &text).unwrap();
    assert_eq!(written(&output, "k", "gfx90c"), "y");
}
