//! The crate's FFI declarations, turned into C++ assertions and compiled with the real headers.

use std::mem::offset_of;
use std::path::Path;
use std::process::Command;

use test_support::rocm::Rocm;
use test_support::succeeds;

/// Stands in for the crate's macro of this name.
macro_rules! constants {
    ($($name:ident: $ty:ty = $value:expr;)*) => {
        pub fn constants() -> String {
            [$(format!("static_assert((long)({}) == {});\n", stringify!($name), { let value: $ty = $value; value })),*].concat()
        }
    };
}

/// Likewise. The result and each parameter must have the real one's size, and point where it points.
macro_rules! functions {
    ($(fn $name:ident($($param:ident: $ty:ty),* $(,)?) -> $result:ty;)*) => {
        pub fn functions() -> String {
            use super::CShape;
            [$(super::signature(stringify!($name), &[<$result>::SHAPE, $(<$ty>::SHAPE),*])),*].concat()
        }
    };
}
macro_rules! linkable_functions {
    ($($declarations:tt)*) => { functions! { $($declarations)* } };
}

#[allow(dead_code)]
#[path = "../../../../amdgpu-launch/src/backend/hip/ffi.rs"]
mod hip;
#[allow(dead_code)]
#[path = "../../../../amdgpu-launch/src/backend/hsa/ffi.rs"]
mod hsa;

/// A type's size, plus 100 times the size of what it points to where both sides must agree on that.
trait CShape {
    const SHAPE: usize;
}

macro_rules! shapes {
    (plain: $($plain:ty),*; pointed to: $($target:ty),*) => {
        $(impl CShape for $plain { const SHAPE: usize = size_of::<Self>(); })*
        $(
            impl CShape for *mut $target { const SHAPE: usize = 8 + 100 * size_of::<$target>(); }
            impl CShape for *const $target { const SHAPE: usize = 8 + 100 * size_of::<$target>(); }
        )*
    };
}

shapes! {
    plain: (), u8, i32, u32, i64, u64, usize, hip::Status, hip::Handle, hsa::Status, hsa::Handle, hsa::Visit,
        hsa::OnEvent, hsa::OnQueueError, *mut std::ffi::c_void, *const std::ffi::c_void,
        *mut hsa::amd_queue_t, *const hsa::amd_queue_t, *const hip::hipKernelNodeParams,
        *mut hsa::hsa_amd_pointer_info_t;
    pointed to: std::ffi::c_char, i32, u32, f32, usize, hip::Handle, hsa::Handle, *mut std::ffi::c_void,
        *const std::ffi::c_char, *mut hsa::amd_queue_t, *mut hsa::Handle, hsa::hsa_amd_profiling_dispatch_time_t
}

/// `CShape` in C++.
const PRELUDE: &str = r"
#include <cstddef>
#include <type_traits>
template <class T, class = void> constexpr long pointee = 0;
template <class T> constexpr long pointee<T*, std::void_t<decltype(sizeof(T))>> = sizeof(T) <= 16 ? sizeof(T) : 0;
template <class T> constexpr long shape = sizeof(T) + 100 * pointee<T>;
template <> constexpr long shape<void> = 0;
template <long... S> struct Shapes {};
template <class R, class... A> Shapes<shape<R>, shape<A>...> shapes_of(R (*)(A...));
";

fn signature(name: &str, shapes: &[usize]) -> String {
    let shapes = format!("{shapes:?}").replace(['[', ']'], "");
    format!(
        "static_assert(std::is_same_v<decltype(shapes_of({name})), Shapes<{shapes}>>, \"{name}\");\n"
    )
}

/// Assertions that each `Rust field => C field` has the same offset.
macro_rules! offsets {
    ($runtime:ident::$ty:ident: $($field:ident $(=> $c:literal)?),*) => {
        [$({
            let [.., field] = [stringify!($field) $(, $c)?];
            format!("static_assert(offsetof({}, {field}) == {});\n", stringify!($ty), offset_of!($runtime::$ty, $field))
        }),*].concat()
    };
}

fn compiles(source: &str, include: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("check.cpp");
    std::fs::write(&file, source).unwrap();
    let mut compiler = Command::new("clang++-19");
    compiler.args([
        "-std=c++17",
        "-fsyntax-only",
        "-D__HIP_PLATFORM_AMD__",
        "-ferror-limit=0",
        "-I",
    ]);
    succeeds(compiler.arg(include).arg(file));
}

#[test]
fn hsa_declarations_match_both_releases() {
    let source = [
        "#include <hsa/hsa_ext_amd.h>\n#include <hsa/amd_hsa_queue.h>\n",
        PRELUDE,
        &hsa::constants(),
        &hsa::functions(),
        &offsets!(hsa::amd_queue_t: base_address => "hsa_queue.base_address", doorbell_signal => "hsa_queue.doorbell_signal",
            size => "hsa_queue.size", group_segment_aperture_base_hi, private_segment_aperture_base_hi),
        &offsets!(hsa::hsa_kernel_dispatch_packet_t: header, setup, workgroup_size => "workgroup_size_x", grid_size => "grid_size_x",
            private_segment_size, group_segment_size, kernel_object, kernarg_address, completion_signal),
        &offsets!(hsa::hsa_barrier_and_packet_t: header, dep_signal, completion_signal),
        &offsets!(hsa::hsa_amd_event_t: event_type, virtual_address => "memory_fault.virtual_address",
            fault_reason_mask => "memory_fault.fault_reason_mask"),
        &offsets!(hsa::hsa_amd_memory_pool_link_info_t: link_type, numa_distance),
        &format!(
            "static_assert(sizeof(hsa_amd_memory_pool_link_info_t) == {});\n",
            size_of::<hsa::hsa_amd_memory_pool_link_info_t>()
        ),
        &offsets!(hsa::hsa_amd_profiling_dispatch_time_t: start, end),
        &offsets!(hsa::hsa_amd_pointer_info_t: size, kind => "type"),
    ];
    // These came after 5.2.
    let later = "enum { HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG = 4, HSA_AMD_GPU_HW_EXCEPTION_EVENT = 1, \
                 HSA_AMD_AGENT_INFO_MEMORY_AVAIL = 0xA015 };\n";
    compiles(
        &[later, &source.concat()].concat(),
        Path::new("/usr/include"),
    );
    compiles(
        &source.concat(),
        &Rocm::V6_3.libraries().unwrap().with_file_name("include"),
    );
}

#[test]
fn hip_declarations_match_the_headers() {
    let [_, (_, old_offset)] = hip::PROPERTY_LAYOUTS;
    let source = [
        // Without the C++ overloads of `hipMalloc` and `hipHostMalloc`.
        "#define __HIP_DISABLE_CPP_FUNCTIONS__\n#include <hip/hip_ext.h>\n",
        // It came with 5.3; this is its value in later headers.
        "constexpr int hipLimitStackSize = 0;\n",
        PRELUDE,
        // Some are pointers, which no constant expression turns into numbers.
        &hip::constants().replace("static_assert(", "CHECK("),
        &hip::functions(),
        &offsets!(hip::hipKernelNodeParams: blockDim, extra, func, gridDim, kernelParams, sharedMemBytes),
        &signature(
            "hipExtModuleLaunchKernel",
            &[4, 8, 4, 4, 4, 4, 4, 4, 8, 8, 808, 808, 8, 8, 4],
        ),
        &format!("static_assert(offsetof(hipDeviceProp_t, gcnArchName) == {old_offset});\n"),
        &format!(
            "static_assert(sizeof(hipDeviceProp_t) <= {});\n",
            hip::PROPERTY_BYTES
        ),
    ];
    let check = "#define CHECK(fact) static_assert(__builtin_constant_p(fact) ? (fact) : (fact))\n";
    compiles(
        &[check, &source.concat()].concat(),
        Path::new("/usr/include"),
    );
}
