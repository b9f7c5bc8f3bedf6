//! The Mandelbrot set, written as a PNG to the path given, or else to `mandelbrot.png`.

use amdgpu_launch::vector::Float2;
use amdgpu_launch::{Device, kernel};

kernel!(mandelbrot(corner: Float2, pitch: f32, steps: &mut [u8]));

const CORNER: Float2 = Float2::new(-2.5, -1.125);

fn steps_on_host(cx: f32, cy: f32) -> u8 {
    let (mut x, mut y, mut count) = (0.0f32, 0.0f32, 0);
    while count < 255 && x * x + y * y <= 4.0 {
        (x, y, count) = (x * x - y * y + cx, 2.0 * x * y + cy, count + 1);
    }
    count
}

fn render(gpu: &Device, width: usize, height: usize) -> amdgpu_launch::Result<Vec<u8>> {
    let (mut steps, pitch) = (vec![0; width * height], 4.0 / width as f32);
    // SAFETY: each work-item writes its own pixel.
    unsafe { mandelbrot(gpu.grid([width, height]), CORNER, pitch, &mut steps)? };
    for (i, &found) in steps.iter().enumerate() {
        let (x, y) = ((i % width) as f32, (i / width) as f32);
        assert_eq!(
            found,
            steps_on_host(CORNER.x + pitch * x, CORNER.y + pitch * y),
            "pixel {x}, {y}"
        );
    }
    Ok(steps)
}

fn colour(steps: u8) -> [u8; 3] {
    let glow = if steps == 255 {
        0.0
    } else {
        (f32::from(steps) / 48.0).min(1.0)
    };
    [0.6, 1.5, 4.0].map(|power| (255.0 * glow.powf(power)) as u8)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).unwrap_or("mandelbrot.png".into());
    let (gpu, width, height) = (Device::open()?, 640, 360);
    let steps = render(&gpu, width, height)?;

    let mut png = png::Encoder::new(std::fs::File::create(&path)?, width as u32, height as u32);
    png.set_color(png::ColorType::Indexed);
    png.set_palette((0..=255).flat_map(colour).collect::<Vec<_>>());
    let mut png = png.write_header()?;
    png.write_image_data(&steps)?;
    png.finish()?;
    println!("{gpu}: {width} × {height} pixels verified, and written to {path}");
    Ok(())
}

#[test]
fn is_right_on_every_target() {
    amdgpu_launch::sim::each_target(|gpu| render(gpu, 160, 90).map(drop));
}
