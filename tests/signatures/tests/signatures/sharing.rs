//! One Rust type for a struct that several bundles have.

use amdgpu_launch::{Device, kernel};
use test_support::rocm::{self, Machine};

#[test]
fn the_modules_of_a_block_share_their_structs() {
    // Inside a function, where a module cannot name its siblings.
    kernel! {
        #[cfg(any())]
        #[bundle = "exact"]
        mod unbuilt;
        mod exact;
        mod generic;
    }
    rocm::on_each(Machine::all().into_iter().take(1), |_| {
        let gpu = Device::open().unwrap();
        let numbers = gpu.upload(&[1.5f32, 2.5]).unwrap();
        let view = exact::View {
            data: numbers.as_ptr(),
        };
        let mut out = [[0.0]; 2];
        // SAFETY: each kernel reads one of the numbers, and writes one value.
        unsafe {
            exact::first(gpu.grid(1), view, &mut out[0]).unwrap();
            generic::second(gpu.grid(1), view, &mut out[1]).unwrap();
        }
        assert_eq!(out, [[1.5], [2.5]]);
    });
}

mod with_a_declared_struct {
    use std::cmp::Eq as Total;

    amdgpu_launch::kernel! {
        #[derive(Total)]
        pub struct View;
        pub mod exact;
        pub second;
    }
}

mod inferred {
    amdgpu_launch::kernel! { pub first; pub second; }
}

#[test]
fn declared_and_inferred_structs_are_shared_too() {
    use std::any::TypeId;

    use with_a_declared_struct::{View, exact};
    assert_eq!(TypeId::of::<View>(), TypeId::of::<exact::View>());
    assert_eq!(
        TypeId::of::<inferred::first::View>(),
        TypeId::of::<inferred::second::View>()
    );
}
