//! Which kernels may reach a writable variable.

use amdgpu_object::{CodeObject, MetadataValue};

use crate::link;

/// Each kernel's name says whether it touches a variable.
const KERNELS: &str = "
#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable
#define CALLED __attribute__((noinline)) static
global int counter;
static global int counts[4];
global int *constant pointer = &counter;
CALLED int square(int x) { return x * x; }
CALLED int fourth(int x) { return square(square(x)); }
CALLED int count(int x) { return counter += x; }
CALLED int count_twice(int x) { return count(count(x)); }

kernel void no_plain(global int *out) { *out = 1; }
kernel void no_calls(global int *out) { *out = fourth(*out); }
kernel void yes_reads(global int *out) { *out = counter; }
kernel void yes_calls(global int *out) { *out = count_twice(fourth(*out)); }
kernel void yes_pointer(global int *out) { *out = *pointer; }
kernel void yes_indirect(global int *out, ulong to) { *out = ((int (*)(int))to)(1); }
";

fn users(bytes: &[u8]) -> Vec<(String, bool)> {
    let object = CodeObject::parse(bytes).unwrap();
    let kernels = object.metadata().unwrap().kernels;
    let uses = |kernel| object.uses_variables(kernel).unwrap();
    let kernels = kernels.iter();
    kernels
        .map(|each| (each.name.clone(), uses(each)))
        .collect()
}

#[test]
fn only_kernels_that_reach_a_variable_use_one() {
    let mut source = KERNELS.to_owned();
    // These form addresses all over the image, its code and constants included.
    for first in (0..8000).step_by(500) {
        source += &format!("kernel void yes_from_{first}(long id) {{ counts[id - {first}]++; }}\n");
    }
    for (target, version) in [
        ("gfx900", 4),
        ("gfx1030", 5),
        ("gfx1100", 4),
        ("gfx1201", 6),
    ] {
        let users = users(&link(&[&source], target, version));
        assert_eq!(users.len(), 22);
        for (name, uses) in users {
            assert_eq!(uses, name.starts_with("yes"), "{name} on {target}");
        }
    }
}

#[test]
fn constants_and_the_launchers_pointers_are_not_variables() {
    let source = "
        constant int table[3] = {7, 8, 9};
        constant int *constant middle = &table[1];
        global ulong2 __amdgpu_assert_report = (ulong2)(0, 1);
        global char __hip_cuid_1234;
        kernel void look_up(global ulong *out) { *out = middle[*out] + __amdgpu_assert_report.x; }";
    assert!(!users(&link(&[source], "gfx900", 4))[0].1);

    let unnamed = "__asm__(\".data\\n.long 0\");";
    assert!(users(&link(&[source, unnamed], "gfx900", 4))[0].1);
}

#[test]
fn a_kernel_that_no_compiler_claims_may_use_any_variable() {
    let bytes = link(&["global int counter; kernel void idle() {}"], "gfx900", 4);
    assert!(!users(&bytes)[0].1);

    let object = CodeObject::parse(&bytes).unwrap();
    let document = object.metadata_document().unwrap();
    let mut kernel = document["amdhsa.kernels"][0].as_map().unwrap().clone();
    kernel.retain(|(key, _)| key.as_str() != Some(".language"));
    let kernels = MetadataValue::Array(vec![MetadataValue::Map(kernel)]);
    let document = MetadataValue::Map(vec![("amdhsa.kernels".into(), kernels)]);
    assert!(users(&object.with_metadata_document(&document).unwrap())[0].1);
}
