//! A user of the library beside it.
#![forbid(unsafe_code)]

use amdgpu_launch::{Device, Result};
use histogram::count_bytes;

fn run(gpu: &Device) -> Result<()> {
    let (text, mut bins) = (b"abracadabra", [0; 256]);
    count_bytes(gpu.grid(text.len()), text, &mut bins)?;
    assert_eq!(
        b"abcdrz".map(|letter| bins[usize::from(letter)]),
        [5, 2, 1, 1, 2, 0]
    );
    println!("{gpu}: {} bytes counted, verified", text.len());

    let refusal = count_bytes(gpu.grid(text.len()), text, &mut bins[..100]).unwrap_err();
    println!("with too few bins: {refusal}");
    Ok(())
}

fn main() -> Result<()> {
    run(&Device::open()?)
}

#[test]
fn is_right_on_every_target() {
    amdgpu_launch::sim::each_target(run);
}
