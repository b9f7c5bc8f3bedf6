//! Atomic loads and stores in an LDS array are no races, though they have the code of plain ones.

use amdgpu_build::{Build, Source};
use amdgpu_launch::sim::{Check, FaultKind, Simulator};

use crate::checks::run;

const OPENCL: &str = "
#define KERNEL(name) kernel void name(global const int *x, global int *y)
#define SHARED local
#define ID get_local_id(0)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define APART __attribute__((noinline))
#define GROUP memory_scope_work_group
#define RELAXED memory_order_relaxed
#define ACQUIRE memory_order_acquire
#define RELEASE memory_order_release
#define LOAD(place, order) atomic_load_explicit((atomic_int *)(place), order, GROUP)
#define STORE(place, value, order) atomic_store_explicit((atomic_int *)(place), value, order, GROUP)
#define ADD(place, value, order) atomic_fetch_add_explicit((atomic_int *)(place), value, order, GROUP)
";

const HIP: &str = r#"
#include <hip/hip_runtime.h>
#define KERNEL(name) extern "C" __global__ void name(const int *x, int *y)
#define SHARED __shared__
#define ID threadIdx.x
#define BARRIER __syncthreads()
#define APART __device__ __attribute__((noinline))
#define GROUP __HIP_MEMORY_SCOPE_WORKGROUP
#define RELAXED __ATOMIC_RELAXED
#define ACQUIRE __ATOMIC_ACQUIRE
#define RELEASE __ATOMIC_RELEASE
#define LOAD(place, order) __hip_atomic_load(place, order, GROUP)
#define STORE(place, value, order) __hip_atomic_store(place, value, order, GROUP)
#define ADD(place, value, order) __hip_atomic_fetch_add(place, value, order, GROUP)
"#;

const KERNELS: &str = "
#define START SHARED int words[256]; int i = ID; words[i] = 0; BARRIER
#define END BARRIER; y[i] = words[i]
APART void put(int *place, int value) { STORE(place, value, RELEASE); }
APART int get(int *place) { return LOAD(place, ACQUIRE); }

KERNEL(stores) { START; STORE(&words[i % 16], i + 1, RELAXED); END; }
KERNEL(loads) { START; ADD(&words[i], 1, RELAXED); y[256 + i] = LOAD(&words[255 - i], RELAXED); END; }
KERNEL(adds_zero) { START; ADD(&words[i], 1, RELAXED); y[256 + i] = ADD(&words[255 - i], 0, RELAXED); END; }
KERNEL(updates) { START; STORE(&words[i % 16], LOAD(&words[i % 16], RELAXED) + 1, RELAXED); END; }
KERNEL(generic_pointers) { START; put(&words[i], 1); y[256 + i] = get(&words[255 - i]); END; }

#define HAND_OVER(name, signal) KERNEL(name) { \\
    SHARED int data[256]; START; \\
    if (i < 128) { data[i] = i; signal; } \\
    else if (LOAD(&words[255 - i], ACQUIRE)) y[256 + i] = data[255 - i]; \\
    END; }
HAND_OVER(flags_by_store, STORE(&words[i], 1, RELEASE))
HAND_OVER(flags_by_ticket, y[i] = ADD(&words[i], 1, RELEASE))

KERNEL(plain_race) { START; words[i % 16] = i + 1; END; }
KERNEL(race_in_a_caller) { START; put(&words[i], 0); BARRIER; words[i % 16] = i + 1; END; }
KERNEL(race_with_junk) { SHARED int words[256]; int i = ID; STORE(&words[i], 1, RELAXED); y[i] = words[255 - i]; }
";

fn check(source: Source) {
    let targets = ["gfx90c", "gfx1201"];
    let bundle = crate::bundle(Build::new().targets(targets).source(source));
    for target in targets {
        let launch = |kernel, checks| {
            let gpu = Simulator::new(target).checks(checks).open().unwrap();
            run(&gpu, &gpu.load(&bundle).unwrap(), kernel, 256)
        };
        for kernel in [
            "stores",
            "loads",
            "adds_zero",
            "updates",
            "generic_pointers",
            "flags_by_store",
            "flags_by_ticket",
        ] {
            let y = launch(kernel, Check::DEFAULT).unwrap_or_else(|error| panic!("{error}"));
            assert!(y[..16].iter().all(|&word| word > 0), "{kernel}: {y:?}");
        }
        for (kernel, checks) in [
            ("plain_race", Check::DEFAULT),
            ("race_in_a_caller", Check::DEFAULT),
            ("race_with_junk", Check::DEFAULT),
            ("stores", &[Check::VariableRaces]),
        ] {
            let error = launch(kernel, checks).expect_err(&format!("{kernel} on {target}"));
            let kind = error.fault().map(|fault| fault.kind());
            assert_eq!(kind, Some(FaultKind::LdsRace), "{error}");
        }
    }
}

#[test]
fn in_opencl() {
    check(Source::string("atomics.cl", [OPENCL, KERNELS].concat()));
}

#[test]
fn in_hip() {
    check(Source::string("atomics.hip", [HIP, KERNELS].concat()));
}
