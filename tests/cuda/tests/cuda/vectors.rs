//! Vectors are plain structs.

use amdgpu_launch::{kernel, sim, vector::Float4};

kernel! {
    struct Sample;
    vectors(x: &mut [Float4], step: [f32; 3], sample: Sample, large: i64, out: &mut [f32; 12]);
}

#[test]
fn vectors_are_aggregates_that_the_narrow_floats_convert_to() {
    sim::each_target(|gpu| {
        let mut x = [[10.0, 20.0, 30.0, 40.0], [1.0, 1.1, -2.0, 1e6]].map(Float4::from);
        let sample = Sample {
            wide: [0.0, 0.0, 0.0, 7.0],
            ..Sample::default()
        };
        // One more than a tie, which a detour through `float` would lose.
        let large = (1 << 40) + (1 << 32) + 1;
        let rounded = ((1u64 << 40) + (1 << 33)) as f32;
        let mut out = [0.0; 12];
        // SAFETY: one thread touches these.
        unsafe {
            vectors(
                gpu.blocks(1, 1),
                &mut x,
                [1.0, 2.0, 3.0],
                sample,
                large,
                &mut out,
            )?
        };
        assert_eq!(
            x,
            [[13.0, 20.0, 30.0, 40.0], [1.0, 1.125, -2.0, 448.0]].map(Float4::from)
        );
        assert_eq!(
            out,
            [
                2.0, 9.0, 1.0, 0.0, 7.0, rounded, rounded, 1.5, 22.0, 4.0, 10.0, 16.0
            ]
        );
        Ok(())
    });
}
