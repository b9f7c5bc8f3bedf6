//! Seeded kernels that reach a pointer in roundabout ways.
//!
//! Each runs on the simulator with read-only memory for every parameter that the build says is
//! never written. The simulator refuses any store to such memory, also of the value that is there.

use amdgpu_build::{Source, Toolchain};
use amdgpu_launch::sim::Simulator;
use amdgpu_launch::{Arg, Device, Kernel};
use build_tests::in_parallel;
use fastrand::Rng;

use super::written;
use crate::project::{Project, every_clang};

const KERNELS_FOR_A_SEED: usize = 40;
const POINTERS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

const PRELUDE: &str = "
    #define APART __attribute__((noinline))
    #if __has_builtin(__builtin_amdgcn_wavefrontsize)
    #define WAVE __builtin_amdgcn_wavefrontsize()
    #else
    #define WAVE __AMDGCN_WAVEFRONT_SIZE
    #endif
    #ifdef __gfx90c__
    #define BY_TARGET(x, y) (x)
    #else
    #define BY_TARGET(x, y) (y)
    #endif
    #ifdef __OPTIMIZE__
    #define BY_LEVEL(x, y) (x)
    #else
    #define BY_LEVEL(x, y) (y)
    #endif
    typedef global int *P;
    typedef struct { P x, y; } Pair;
    typedef struct { int words[20]; P x; } Large;
    typedef union { P p; ulong n; uint halves[2]; uchar bytes[8]; } Pun;
    static P same(P x) { return x; }
    APART P second(P x, P y) { return y; }
    APART Pair paired(P x, P y) { return (Pair){x, y}; }
    static P inner(Large large) { return large.x; }
    APART void give(P *to, P x) { *to = x; }
    APART P deep(P x, P y, int n) { return n ? deep(y, x, n - 1) : x; }
    APART ulong down(ulong x, ulong by) { return x - x % by; }
    APART long distance(P from, P to) { return to - from; }
    static ulong search(ulong x) {
        ulong guess = 0;
        for (ulong bit = 1ul << 63; bit; bit >>= 1) if (guess + bit <= x) guess += bit;
        return guess;
    }
    APART void put(int *to, int n) { *to = n; }
    static void put_second(Pair *pair) { *pair->y = *pair->x; }
    APART int sum(P from, P to) { int total = 0; while (from < to) total += *from++; return total; }
";

/// Expressions that give a pointer into a buffer. `@` is any such pointer, and `#` its address.
const POINTER_FORMS: &[&str] = &[
    "(@ + 1)",
    "(@ + n)",
    "(P)(int *)@",
    "(P)((global char *)@ + 4)",
    "to_global((int *)@)",
    "(P)#",
    "(P)#",
    "(P)#",
    "(n & 1 ? @ : @)",
    "(WAVE == 32 ? @ : @)",
    "({ P q = @; if (WAVE == 32) q = @; q; })",
    "BY_TARGET(@, @)",
    "BY_LEVEL(@, @)",
    "same(@)",
    "second(@, @)",
    "deep(@, @, n)",
    "paired(@, @).x",
    "inner((Large){ .x = @ })",
    "({ P q = @; sink += *q; q = @; q; })",
    "({ P q; give(&q, @); q; })",
    "({ P both[2] = {@, @}; both[n & 1]; })",
    "({ Pair from = {@, @}, to = from; to.y; })",
    "({ P q = @, r = @; for (int i = 0; i < n; i++) { P t = q; q = r; r = t; } q; })",
    "({ P q = @; q + distance(q, @); })",
    "({ P q = @, r = @; (P)((ulong)q + ((ulong)r - (ulong)q)); })",
    "({ shared[0] = @; shared[n & 0]; })",
    "({ Pun pun = { .n = # }; pun.p; })",
];

const ADDRESS_FORMS: &[&str] = &[
    "(ulong)@",
    "(ulong)@",
    "(ulong)@",
    "(# + 4)",
    "(# & ~3ul)",
    "(# >> 2 << 2)",
    "(# / 4 * 4)",
    "down(#, 4)",
    "(n - (n - #))",
    "(# ^ n ^ n)",
    "~~#",
    "max(#, 1ul)",
    "(ulong)(double)#",
    "search(#)",
    "({ ulong x = #; 2 * x - x; })",
    "({ ulong x = #; x - (x & 3); })",
    "({ ulong x = #; upsample((uint)(x >> 32), (uint)x); })",
    "({ ulong x = #, y = 0; for (int i = 0; i < 64; i += 8) y |= (x >> i & 255) << i; y; })",
    "({ Pun from = {@}, to; for (int i = 0; i < 8; i++) to.bytes[i] = from.bytes[i]; to.n; })",
    "((ulong2)(#, #))[n & 1]",
];

const WRITES: &[&str] = &[
    "*@ = n;",
    "{ P q = @; *q = *q; }",
    "{ P q = @; int old = *q; *q = 1; *q = old; }",
    "atomic_add(@, 0);",
    "vstore2((int2)n, 0, @);",
    "put(@, n);",
    "{ Pair pair = {@, @}; put_second(&pair); }",
    "__builtin_memcpy(@, &n, 4);",
    "if (n == 2) *@ = 1;",
];

const READS: &[&str] = &[
    "sink += *@;",
    "sink += vload2(0, @).y;",
    "{ P q = @; sink += sum(q, q + n); }",
    "sink += # % 4;",
];

/// One of `forms`, with its holes filled.
fn expand(rng: &mut Rng, forms: &[&str], depth: u32) -> String {
    // Each level has names of its own, so that a hole cannot see the variable that it initialises.
    let form = forms[rng.usize(..forms.len())];
    let mut text = String::new();
    for piece in form.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let is_field = text.ends_with('.');
        text += word;
        if LOCALS.contains(&word) && !is_field {
            text += &depth.to_string();
        }
        text += &match &piece[word.len()..] {
            "@" if depth == 0 || rng.u8(..4) == 0 => match POINTERS[rng.usize(..POINTERS.len())] {
                "f" => "((P)(ulong)f)".to_owned(),
                name => name.to_owned(),
            },
            "@" => format!("({})", expand(rng, POINTER_FORMS, depth - 1)),
            "#" if depth == 0 => expand(rng, &["(ulong)@"], 0),
            "#" => format!("({})", expand(rng, ADDRESS_FORMS, depth - 1)),
            other => other.to_owned(),
        };
    }
    text
}

const LOCALS: [&str; 10] = ["q", "r", "t", "x", "y", "i", "both", "from", "to", "pun"];

fn kernel(rng: &mut Rng, name: &str) -> String {
    let read = expand(rng, READS, 1);
    let write = expand(rng, WRITES, 3);
    format!(
        "kernel void {name}(P a, P b, P c, P d, P e, constant int *f, P out, int n) {{
            P local shared[1];
            int sink = 0;
            {read}
            {write}
            *out = sink;
        }}\n"
    )
}

/// Runs a kernel with memory that is writable only for the parameters named in `writable`.
fn run(gpu: &Device, kernel: &Kernel, writable: &str, n: i32) -> amdgpu_launch::Result<()> {
    let mut buffers = [[0i32; 64]; POINTERS.len()];
    let mut out = [0i32];
    let mut args = Vec::new();
    for (name, buffer) in POINTERS.iter().zip(&mut buffers) {
        args.push(if writable.contains(name) {
            Arg::slice_mut(buffer)
        } else {
            Arg::slice(&*buffer)
        });
    }
    args.extend([Arg::slice_mut(&mut out), Arg::value(&n)]);
    // SAFETY: the simulator checks every access.
    unsafe { kernel.launch(gpu.grid(1), &mut args) }
}

/// Gives the number of pointers that kept `&`.
fn check_seed(toolchain: &Toolchain, level: u32, seed: u64) -> usize {
    let rng = &mut Rng::with_seed(seed);
    let names = Vec::from_iter((0..KERNELS_FOR_A_SEED).map(|number| format!("k{number}")));
    let kernels = Vec::from_iter(names.iter().map(|name| kernel(rng, name)));
    let targets = ["gfx90c", "gfx1030"];
    let project = Project::new();
    let output = project
        .build(&targets.join(" "))
        .toolchain(toolchain.clone())
        .opt_level(level)
        .source(Source::string(
            "k.cl",
            PRELUDE.to_owned() + &kernels.concat(),
        ))
        .try_compile("kernels");
    let output = output.unwrap_or_else(|error| panic!("seed {seed}, {toolchain}: {error}"));
    let mut kept = 0;
    for target in targets {
        let gpu = Simulator::new(target).open().unwrap();
        let module = gpu.load_file(output.path()).unwrap();
        for (name, source) in names.iter().zip(&kernels) {
            let writable = written(&output, name, target).replace("out", "");
            kept += POINTERS.len() - writable.len();
            for n in 0..4 {
                if let Err(error) = run(&gpu, &module.kernel(name).unwrap(), &writable, n) {
                    panic!("seed {seed}, {toolchain}, -O{level}, n = {n}: {error}\n{source}");
                }
            }
        }
    }
    kept
}

fn check_seeds(seeds_for_a_setting: u64) {
    let mut jobs = Vec::new();
    for toolchain in every_clang() {
        for level in [0, 3] {
            for _ in 0..seeds_for_a_setting {
                jobs.push((toolchain.clone(), level, jobs.len() as u64));
            }
        }
    }
    let kept = in_parallel(&jobs, |(toolchain, level, seed)| {
        check_seed(toolchain, *level, *seed)
    });
    // An analysis that called everything written would pass the runs.
    let all = jobs.len() * KERNELS_FOR_A_SEED * POINTERS.len() * 2;
    let kept: usize = kept.into_iter().sum();
    assert!(kept * 2 > all, "only {kept} of {all} pointers kept `&`");
}

#[test]
fn a_sample_writes_no_shared_slice() {
    check_seeds(1);
}

#[test]
#[ignore = "slow; `./dev sweep` runs it"]
fn all_seeds_write_no_shared_slice() {
    check_seeds(20);
}

#[test]
fn the_simulator_sees_a_write_of_an_equal_value() {
    let text = "kernel void k(global int *a, global int *b, global int *c, global int *d, global int *e,
                              global int *f, global int *out, int n) { *(volatile global int *)b = 0; }";
    let project = Project::new();
    let output = project.compile("gfx90c", "k.cl", text).unwrap();
    // The bare object has no signature, so nothing but the simulator stands in the way.
    let gpu = Simulator::new("gfx90c").open().unwrap();
    let object = crate::project::object(&output, "gfx90c");
    let kernel = gpu.load(&object).unwrap().kernel("k").unwrap();
    run(&gpu, &kernel, "b", 0).unwrap();
    let error = run(&gpu, &kernel, "a", 0).unwrap_err();
    crate::project::assert_mentions(error, &["read-only"]);
}
