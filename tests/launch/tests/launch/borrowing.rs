//! What must not compile.

use test_support::{Consumer, fails};

#[test]
fn misuse_of_memory_does_not_compile() {
    let consumer = Consumer::new("borrowing");
    consumer.assert_diagnostics(include_str!("borrowing/borrows.rs"));
    consumer.assert_diagnostics(include_str!("borrowing/types.rs"));

    // These are found when code is generated.
    consumer.file(
        "src/main.rs",
        "#[derive(Clone, Copy, amdgpu_launch::DeviceData)] #[repr(C)] struct Padded { a: u8, b: u32 }
        fn main() {
            let gpu = amdgpu_launch::Device::open().unwrap();
            _ = gpu.pinned::<Padded>(1).unwrap().as_mut_slice();
            _ = gpu.zeros::<[u8; 0]>(1);
        }",
    );
    let errors = fails(&mut consumer.cargo("build"));
    assert!(
        errors.contains("this type has padding") && errors.contains("a type of size 0"),
        "{errors}"
    );
}
