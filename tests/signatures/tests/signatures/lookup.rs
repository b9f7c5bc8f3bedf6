//! C++ kernels and variables, by their names in the source.

use amdgpu_launch::{Arg, Device, Module, Result, bundle, kernel};
use test_support::rocm::{self, Machine};

kernel! {
    #[symbol = "math::idle<float, 2U>"]
    in_full(data: &mut [f32]);
    idle<T in [f32], const N: u32 in [2]>(data: &mut [T]);
}

fn look_up(gpu: &Device, module: &Module) -> Result<()> {
    for (name, expected) in [
        ("math::add_up<float, 2U>", 3.0),
        ("math::add_up<float,4>", 15.0),
        ("add_up< float , 2 >", 3.0),
    ] {
        let mut total = [0.0f32];
        let values = [1.0f32, 2.0, 4.0, 8.0];
        let args = &mut [Arg::slice(&values), Arg::slice_mut(&mut total)];
        // SAFETY: the kernel reads at most four values, and writes one.
        unsafe { module.kernel(name)?.launch(gpu.grid(1), args)? };
        assert_eq!(total, [expected], "{name}");
    }
    module.kernel("width<long long, true>")?;
    module.kernel("add_up<__half, 4>")?;
    for (name, expected) in [("math::level", 7), ("other::level", 9)] {
        assert_eq!(module.global::<i32>(name)?.get()?, expected);
    }
    for (error, words) in [
        (module.kernel("add_up").err(), "names several kernels"),
        (module.global::<i32>("level").err(), "_ZN5other5levelE"),
        (module.global::<i32>("math::levl").err(), "`math::level`?"),
    ] {
        let message = error.unwrap().to_string();
        assert!(message.contains(words), "{message}");
    }
    Ok(())
}

#[test]
fn source_names_need_no_stored_signatures() {
    rocm::on_each(Machine::all(), |_| {
        let gpu = Device::open().unwrap();
        let bundle = bundle!("generic");
        let bare = bundle.code_object(&gpu.target().to_string()).unwrap();
        for module in [gpu.module(bundle), gpu.load(&bare)] {
            look_up(&gpu, &module.unwrap()).unwrap();
        }
        // SAFETY: the kernel does nothing.
        unsafe {
            in_full(gpu.grid(1), &mut [0.0]).unwrap();
            idle::<f32, 2>(gpu.grid(1), &mut [0.0]).unwrap();
        }
    });
}
