//! Loading and unloading, and modules' variables.

use amdgpu_launch::ErrorKind::{InvalidArgument, InvalidObject, NotFound, Unsupported};
use amdgpu_launch::{Arg, Backend, Device, DevicePtr, Kernel, Result, bundle};

use crate::kernels::*;
use crate::refused;

checks![
    variables_are_shared_with_kernels,
    constants_are_read_and_never_written,
    hip_constant_memory_is_written,
    kernels_that_need_a_special_launch_are_refused,
    a_kernel_is_prepared_once,
    each_load_has_its_own_variables,
    init_and_fini_kernels_run_once,
    a_module_outlives_its_launches,
    bad_names_and_bytes_are_refused,
    managed_variables_need_hip,
];

fn variables_are_shared_with_kernels(gpu: &Device) -> Result<()> {
    let module = gpu.module(bundle!("kernels"))?;
    let (counter, weights) = (
        module.global::<u32>("counter")?,
        module.global::<f32>("weights")?,
    );
    let (stream, mut out) = (gpu.stream()?, gpu.zeros::<f32>(8)?);
    counter.set(100)?;
    for (out, values) in out.chunks_mut(4).zip([[5.0, 6.0, 7.0, 8.0], [9.0; 4]]) {
        weights.write(&values)?;
        // SAFETY: work-item i touches element i of 4.
        unsafe { count_and_weigh(stream.grid(4), out)? };
    }
    assert_eq!(counter.get()?, 108);
    assert_eq!(out.to_vec()?, [5.0, 6.0, 7.0, 8.0, 9.0, 9.0, 9.0, 9.0]);
    refused(
        weights.set(1.0),
        InvalidArgument,
        &["`weights`", "4 elements"],
    );
    refused(weights.get(), InvalidArgument, &["4 elements"]);
    refused(
        module.global::<f64>("counter"),
        InvalidArgument,
        &["4 bytes", "f64"],
    );
    Ok(())
}

/// What a kernel writes for an index, given that and a pointer.
fn result_for(index: u32, kernel: &Kernel, gpu: &Device) -> Result<u32> {
    let mut out = 0u32;
    let args = &mut [Arg::value(&index), Arg::reference_mut::<u32>(&mut out)];
    // SAFETY: one work-item writes one element, and callers give an index below 4.
    unsafe { kernel.launch(gpu.grid(1), args)? };
    Ok(out)
}

fn constants_are_read_and_never_written(gpu: &Device) -> Result<()> {
    let module = gpu.load(bundle!("constants").bytes())?;
    for name in ["folded", "folded_global", "table", "pointer"] {
        let constant = module.global::<u32>(name)?;
        let zeros = vec![0; constant.len()];
        refused(
            constant.write(&zeros),
            InvalidArgument,
            &[name, "is a constant"],
        );
    }
    assert_eq!(module.global::<u32>("folded")?.get()?, 4);
    module.global::<u32>("variable")?.set(100)?;
    assert_eq!(
        result_for(2, &module.kernel("sum_constants")?, gpu)?,
        4 + 5 + 10 + 30 + 100
    );
    Ok(())
}

fn hip_constant_memory_is_written(gpu: &Device) -> Result<()> {
    let module = gpu.load(bundle!("hip_constants").bytes())?;
    refused(
        module.global::<u32>("folded")?.set(1),
        InvalidArgument,
        &["`folded`", "is a constant"],
    );
    module
        .global::<u32>("weights")?
        .write(&[100, 200, 300, 400])?;
    module.global::<u32>("scale")?.set(3)?;
    module.global::<u32>("unused")?.set(3)?;
    let pair = module.global::<u32>("pair")?;
    refused(pair.write(&[0, 0]), InvalidArgument, &["is a constant"]);
    assert_eq!(
        result_for(2, &module.kernel("sum_hip_constants")?, gpu)?,
        4 + 3 * 200
    );
    Ok(())
}

fn kernels_that_need_a_special_launch_are_refused(gpu: &Device) -> Result<()> {
    let runs = |kernel: Kernel| {
        let mut out = 0u32;
        // SAFETY: one work-item writes one element.
        unsafe { kernel.launch(gpu.grid(1), &mut [Arg::reference_mut::<u32>(&mut out)])? };
        assert_eq!(out, 41);
        Result::<()>::Ok(())
    };
    for bundle in [bundle!("cooperative"), bundle!("cooperative_unoptimised")] {
        let module = gpu.load(bundle.bytes())?;
        for name in ["sync_grid", "sync_grid_in_a_call"] {
            refused(
                module.kernel(name),
                Unsupported,
                &[name, "this_grid().sync()"],
            );
        }
        runs(module.kernel("sync_block")?)?;
    }
    for bundle in [bundle!("enqueue"), bundle!("enqueue_unoptimised")] {
        let module = gpu.load(bundle.bytes())?;
        refused(
            module.kernel("parent"),
            Unsupported,
            &["`parent`", "enqueue_kernel"],
        );
        runs(module.kernel("bystander")?)?;
    }
    Ok(())
}

fn a_kernel_is_prepared_once(gpu: &Device) -> Result<()> {
    let first = gpu.module(bundle!("kernels"))?.kernel("saxpy")?;
    let module = gpu.module(bundle!("kernels"))?;
    for name in ["saxpy", "::saxpy", "::saxpy"] {
        assert!(std::ptr::eq(module.kernel(name)?.info(), first.info()));
    }
    assert_eq!(module.kernel("add")?.info().name, "add");
    Ok(())
}

fn each_load_has_its_own_variables(gpu: &Device) -> Result<()> {
    let object = bundle!("kernels").code_object(&gpu.properties().target)?;
    let (whole, bare) = (gpu.load(bundle!("kernels").bytes())?, gpu.load(&object)?);
    drop(object);
    let mut out = [0.0f32; 4];
    // SAFETY: work-item i touches element i of 4.
    unsafe {
        bare.kernel("count_and_weigh")?
            .launch(gpu.grid(4), &mut [Arg::slice_mut(&mut out)])?
    };
    assert_eq!(out, [1.0, 2.0, 3.0, 4.0]);
    assert_eq!(bare.global::<u32>("counter")?.get()?, 11);
    assert_eq!(whole.global::<u32>("counter")?.get()?, 7);
    assert!(whole.target().runs_on(&gpu.target()) && whole.target() == bare.target());
    Ok(())
}

fn init_and_fini_kernels_run_once(gpu: &Device) -> Result<()> {
    let mut constructions = 0;
    // SAFETY: one work-item writes one element.
    unsafe { read_constructions(gpu.grid(1), &mut constructions)? };
    assert_eq!(constructions, 1);

    let bytes = bundle!("lifecycle").bytes();
    refused(gpu.load(bytes), Unsupported, &["load_and_init"]);
    let embedded = gpu.module(bundle!("lifecycle"))?;
    let address = embedded.global::<u64>("last_words")?;
    refused(address.set(8), Unsupported, &["destructors"]);
    let last_words = gpu.zeros::<u32>(1)?;
    // SAFETY: the destructor writes only `last_words`, which outlives the module.
    let module = unsafe { gpu.load_and_init(bytes)? };
    assert!(module.kernel_names().eq(["read_constructions"]));
    assert_eq!(module.global::<u32>("constructions")?.get()?, 1);
    module
        .global::<DevicePtr<u32>>("last_words")?
        .set(last_words.as_ptr())?;
    assert_eq!(last_words.to_vec()?, [0]);
    drop(module);
    assert_eq!(last_words.to_vec()?, [100]);
    Ok(())
}

fn a_module_outlives_its_launches(gpu: &Device) -> Result<()> {
    let (stream, mut data) = (gpu.stream()?, gpu.zeros::<u32>(1)?);
    let kernel = gpu.load(bundle!("kernels").bytes())?.kernel("add")?;
    for _ in 0..10 {
        // SAFETY: one work-item touches one element.
        unsafe {
            kernel.launch(
                stream.grid(1),
                &mut [Arg::value(&2u32), Arg::slice_mut(&mut data)],
            )?
        };
    }
    drop(kernel);
    assert_eq!(data.to_vec()?, [20]);
    Ok(())
}

fn bad_names_and_bytes_are_refused(gpu: &Device) -> Result<()> {
    let module = gpu.module(bundle!("kernels"))?;
    refused(
        module.kernel("saxpi"),
        NotFound,
        &["`saxpi`", "did you mean `saxpy`"],
    );
    refused(module.kernel("a\0b"), NotFound, &["accumulate"]);
    refused(
        module.global::<u32>("countr"),
        NotFound,
        &["did you mean `counter`"],
    );
    refused(module.global::<u32>("saxpy.kd"), NotFound, &["weights"]);
    refused(
        gpu.module(bundle!("opaque"))?.global::<u32>("overstated"),
        InvalidObject,
        &["1048576 bytes"],
    );
    refused(
        gpu.load(b"kernel void k() {}"),
        InvalidObject,
        &["expected an offload bundle"],
    );
    refused(
        gpu.load_file("no such file.hipfb"),
        InvalidObject,
        &["no such file.hipfb"],
    );
    let object = bundle!("kernels").code_object(&gpu.properties().target)?;
    for len in [0, 3, 64, object.len() / 2, object.len() - 1] {
        refused(gpu.load(&object[..len]), InvalidObject, &[]);
    }
    Ok(())
}

fn managed_variables_need_hip(gpu: &Device) -> Result<()> {
    let module = gpu.module(bundle!("managed"));
    if gpu.properties().backend == Backend::Hip {
        refused(
            module?.global::<u32>("total"),
            Unsupported,
            &["__managed__"],
        );
    } else {
        refused(module, Unsupported, &["`total`", "AMDGPU_BACKEND=hip"]);
    }
    Ok(())
}
