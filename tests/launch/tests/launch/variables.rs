//! Which kernels of our own builds count as users of their module's variables.

use amdgpu_launch::{EmbeddedBundle, bundle};
use amdgpu_object::CodeObject;

fn users(bundle: EmbeddedBundle, target: &str) -> Vec<String> {
    let bytes = bundle.code_object(target).unwrap();
    let object = CodeObject::parse(&bytes).unwrap();
    let mut kernels = object.metadata().unwrap().kernels;
    kernels.retain(|kernel| object.uses_variables(kernel).unwrap());
    kernels.into_iter().map(|kernel| kernel.name).collect()
}

#[test]
fn only_kernels_that_may_reach_a_variable_use_one() {
    for target in ["gfx90c", "gfx1100"] {
        assert_eq!(users(bundle!("variables"), target), ["add_to_total"]);
        assert_eq!(users(bundle!("kernels"), target), ["count_and_weigh"]);
        assert_eq!(users(bundle!("opaque"), target), ["store_sum"]);
        for bundle in [bundle!("reporting"), bundle!("hip_constants")] {
            assert_eq!(users(bundle, target), [""; 0], "{bundle:?}");
        }
    }
}
