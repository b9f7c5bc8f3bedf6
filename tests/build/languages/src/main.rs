use std::sync::{Arc, Mutex};

use amdgpu_launch::{Device, bundle, kernel};

kernel! {
    version_1_2(out: &mut [u32]);
    version_2_0(out: &mut [u32]);
    version_3_0(out: &mut [u32]);
    look_up(index: &[u32], out: &mut [u32]);
    lengths(points: &[f32], out: &mut [f32]);
    divide(small: i8, out: &mut [u64]);
    recurse(n: i32, out: &mut [i32]);
    greet(n: i32);
    farewell(x: f32);
    cube(input: &[i32], out: &mut [i32]);
    constructed(out: &mut [i32]);
    #[symbol = "math::scale<float>"]
    scale(factor: f32, data: &mut [f32]);
    negate_text(input: &[i32], out: &mut [i32]);
    negate_bitcode(input: &[i32], out: &mut [i32]);
    combine(a: i32, b: i32, out: &mut [i32]);
    mark(out: &mut [u32]);
    prebuilt(input: &[i32], out: &mut [i32]);
}

fn main() -> amdgpu_launch::Result<()> {
    let gpu = Device::open()?;
    let printed = Arc::new(Mutex::new(String::new()));
    let sink = printed.clone();
    gpu.on_printf(move |text| sink.lock().unwrap().push_str(text));
    let (mut unsigned, mut signed) = ([0u32; 3], [0i32; 3]);
    // SAFETY: work-item i touches only the i-th element, pair or triple of each argument.
    unsafe {
        // The last group is partial, and knows it.
        version_1_2(gpu.grid(3).workgroup(2), &mut unsigned)?;
        assert_eq!(unsigned, [122, 122, 121]);
        version_2_0(gpu.grid(3).workgroup(2), &mut unsigned)?;
        assert_eq!(unsigned, [202, 202, 201]);
        version_3_0(gpu.grid(3).workgroup(2), &mut unsigned)?;
        assert_eq!(unsigned, [302, 302, 301]);

        look_up(gpu.grid(3), &[10, 0, 4], &mut unsigned)?;
        assert_eq!(unsigned, [31, 2, 11]);

        let mut quotients = [[0u64; 3]; 3];
        divide(gpu.grid(3).workgroup(3), -5, quotients.as_flattened_mut())?;
        for (i, found) in (0u32..).zip(quotients) {
            let narrow = [
                i.wrapping_sub(2) % 3,
                -5i32 as u32 / (i + 7) + (i | 0xffffff00) % (i + 7),
            ]
            .map(u64::from);
            assert_eq!(
                found,
                [narrow[0], narrow[1], u64::from(i).wrapping_sub(1) % 3]
            );
        }
        recurse(gpu.grid(1), 10, &mut signed)?;
        assert_eq!(signed[0], 55);

        let mut floats = [0.0f32; 2];
        lengths(gpu.grid(2), &[3.0, 4.0, 5.0, 12.0], &mut floats)?;
        assert!(
            (floats[0] - 5.0).abs() < 1e-5 && (floats[1] - 13.0).abs() < 1e-5,
            "{floats:?}"
        );
        greet(gpu.grid(1), 7)?;
        farewell(gpu.grid(1), 2.5)?;
        gpu.synchronize()?;
        let expected = if env!("PRINTS") == "true" {
            "hello 7\nbye 2.5\n"
        } else {
            ""
        };
        assert_eq!(*printed.lock().unwrap(), expected);

        cube(gpu.grid(3), &[2, -3, 10], &mut signed)?;
        assert_eq!(signed, [8, -27, 1000]);
        constructed(gpu.grid(1), &mut signed)?;
        assert_eq!(signed[..2], [42, 7]);

        let mut data: Vec<f32> = (0..257).map(|i| i as f32 + 0.5).collect();
        scale(gpu.grid(257), 3.0, &mut data)?;
        assert_eq!(data, Vec::from_iter((0..257).map(|i| 3.0 * i as f32)));

        negate_text(gpu.grid(3), &[1, -2, 3], &mut signed)?;
        assert_eq!(signed, [-1, 2, -3]);
        negate_bitcode(gpu.grid(3), &[4, -5, 6], &mut signed)?;
        assert_eq!(signed, [-4, 5, -6]);
        combine(gpu.grid(1), 6, 7, &mut signed)?;
        assert_eq!(
            signed[0], 13,
            "the build script turns the product into a sum"
        );

        mark(gpu.grid(1), &mut unsigned)?;
        let is_gfx9 = gpu
            .module(bundle!("languages"))?
            .target()
            .processor()
            .name()
            == "gfx90c";
        assert_eq!(unsigned[0], if is_gfx9 { 912 } else { 1100 });

        prebuilt(gpu.grid(1), &[41], &mut signed)?;
        assert_eq!(signed[0], 42);
    }
    println!("all right");
    Ok(())
}
