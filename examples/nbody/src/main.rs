//! An n-body step: structs that are checked field by field, and two streams.

use amdgpu_launch::vector::Float3;
use amdgpu_launch::{Device, DeviceData, Result, kernel};

#[derive(Clone, Copy, DeviceData)]
#[repr(C)]
struct Body {
    position: Float3,
    velocity: Float3,
    mass: f32,
}

kernel! {
    // This one is generated from the kernel's.
    struct Step;
    advance(step: Step, n: u32 = before.len(), before: &[Body], after: &mut [Body]);
}

const BODIES: usize = 200;
const STEP: Step = Step {
    dt: 0.01,
    softening: 0.1,
};

fn on_a_spiral(i: usize) -> Body {
    let (radius, (sin, cos)) = (1.0 + i as f32 / 20.0, (i as f32).sin_cos());
    Body {
        position: Float3::new(radius * cos, radius * sin, 0.1 * sin),
        velocity: Float3::new(-sin, cos, 0.0),
        mass: 1.0 + (i % 3) as f32,
    }
}

fn advance_on_host(before: &[Body]) -> Vec<Body> {
    let advance = |body: &Body| {
        let (mut position, mut velocity) = (body.position.to_array(), body.velocity.to_array());
        for other in before {
            let towards = [0, 1, 2].map(|axis| other.position.to_array()[axis] - position[axis]);
            let squared = towards.iter().map(|d| d * d).sum::<f32>() + STEP.softening;
            let pull = STEP.dt * other.mass * squared.powf(-1.5);
            velocity = [0, 1, 2].map(|axis| velocity[axis] + pull * towards[axis]);
        }
        position = [0, 1, 2].map(|axis| position[axis] + STEP.dt * velocity[axis]);
        Body {
            position: position.into(),
            velocity: velocity.into(),
            ..*body
        }
    };
    before.iter().map(advance).collect()
}

fn run(gpu: &Device) -> Result<()> {
    let mut expected: Vec<_> = (0..BODIES).map(on_a_spiral).collect();
    let (compute, transfer) = (gpu.stream()?, gpu.stream()?);
    let (mut before, mut after) = (compute.upload(&expected)?, compute.alloc(BODIES)?);

    // Each frame is copied out while the next is computed. The buffers order the two streams.
    let mut frames = Vec::new();
    for _ in 0..4 {
        // SAFETY: work-item i reads all of `before`, and writes after[i] only.
        unsafe { advance(compute.grid(BODIES), STEP, &before, &mut after)? };
        let mut frame = transfer.pinned(BODIES)?;
        transfer.copy(&mut frame, &after)?;
        frames.push(frame);
        (before, after) = (after, before);
    }

    for frame in &frames {
        expected = advance_on_host(&expected);
        for (found, expected) in frame.as_slice()?.iter().zip(&expected) {
            let pairs = found
                .position
                .to_array()
                .into_iter()
                .zip(expected.position.to_array());
            assert!(pairs.map(|(a, b)| (a - b).abs()).all(|error| error < 1e-4));
        }
    }
    println!("{gpu}: {} steps of {BODIES} bodies, verified", frames.len());
    Ok(())
}

fn main() -> Result<()> {
    run(&Device::open()?)
}

#[test]
fn is_right_on_every_target() {
    amdgpu_launch::sim::each_target(run);
}
