//! Sharing streams and memory with other users of HIP, and code with OpenCL.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use amdgpu_launch::ErrorKind::Unsupported;
use amdgpu_launch::sim::Simulator;
use amdgpu_launch::{Arg, Buffer, Device, DevicePtr, Result, bundle};
use amdgpu_object::{Bundle, CodeObject};
use launch_tests::kernels::*;
use launch_tests::refused;
use libloading::Library;
use test_support::rocm::Machine;
use test_support::{Consumer, succeeds};

use crate::{HIP, OLD_HIP, machines, on_each};

pub type Raw = *mut c_void;

/// Calls HIP directly, as another library would, and expects success.
macro_rules! hip {
    ($library:expr, $name:ident($($arg:expr => $ty:ty),*)) => {{
        // SAFETY: the types are those of HIP's header, and the tests pass live objects.
        let status = unsafe {
            $library.get::<unsafe extern "C" fn($($ty),*) -> std::ffi::c_int>(stringify!($name)).unwrap()($($arg),*)
        };
        assert_eq!(status, 0, stringify!($name));
    }};
}

pub fn library_of(gpu: &Device) -> Library {
    // SAFETY: it is loaded already.
    unsafe { Library::new(&gpu.properties().runtime) }.unwrap()
}

#[test]
fn hip_loads_a_whole_bundle_by_itself() {
    on_each(machines([HIP, OLD_HIP], "gfx90c"), |gpu| {
        let hip = library_of(gpu);
        let (mut module, mut function): (Raw, Raw) = (null_mut(), null_mut());
        let bytes = bundle!("kernels").bytes();
        hip!(hip, hipModuleLoadData(&mut module => *mut Raw, bytes.as_ptr() => *const u8));
        hip!(hip, hipModuleGetFunction(&mut function => *mut Raw, module => Raw, c"saxpy".as_ptr() => *const std::ffi::c_char));

        let (x, mut y) = (gpu.upload(&[3.0f32; 4])?, gpu.upload(&[1.0f32; 4])?);
        gpu.with_hip([Arg::slice(&x), Arg::slice_mut(&mut y)], |stream, [x, y]| {
            let (mut a, mut x, mut y) = (2.0f32, x.address(), y.address());
            let mut args: [Raw; 3] = [(&raw mut a).cast(), (&raw mut x).cast(), (&raw mut y).cast()];
            hip!(hip, hipModuleLaunchKernel(
                function => Raw, 1 => u32, 1 => u32, 1 => u32, 4 => u32, 1 => u32, 1 => u32, 0 => u32,
                stream => Raw, args.as_mut_ptr() => *mut Raw, null_mut() => *mut Raw
            ));
        })?;
        assert_eq!(y.to_vec()?, [7.0; 4]);
        Ok(())
    });
}

#[test]
fn another_library_shares_streams_and_buffers() {
    let slow =
        machines([HIP, OLD_HIP], "gfx90c").map(|machine| machine.delay(Duration::from_millis(2)));
    on_each(slow, |gpu| {
        let hip = library_of(gpu);
        let (ours, mut data) = (gpu.stream()?, gpu.zeros::<u32>(4)?);
        // Its work is ordered with ours on other streams, before it and after.
        (0..5).try_for_each(|_| add(gpu.grid(4), 1, &mut data))?;
        ours.with_hip([Arg::slice_mut(data.slice_mut(2..))], |stream, [data]| {
            hip!(hip, hipMemsetD32Async(data.as_raw() => Raw, 70 => c_int, 2 => usize, stream => Raw));
        })?;
        add(gpu.grid(4), 1, &mut data)?;
        assert_eq!(data.to_vec()?, [6, 6, 71, 71]);

        let (mut stream, mut memory, mut result): (Raw, Raw, _) =
            (null_mut(), null_mut(), [0u32; 4]);
        hip!(hip, hipStreamCreate(&mut stream => *mut Raw));
        hip!(hip, hipMalloc(&mut memory => *mut Raw, 16 => usize));
        hip!(hip, hipMemsetD32Async(memory => Raw, 100 => c_int, 4 => usize, stream => Raw));
        {
            // SAFETY: both outlive this block, and are used only through one stream.
            let (theirs, mut buffer) = unsafe {
                (
                    gpu.stream_from_hip(stream)?,
                    Buffer::<u32>::from_raw_parts(gpu, DevicePtr::from_raw(memory.cast()), 4)?,
                )
            };
            assert_eq!(theirs.hip_stream(), Some(stream));
            accumulate(theirs.grid(4), &data, &mut buffer)?;
        }
        hip!(hip, hipMemcpyDtoH(result.as_mut_ptr().cast() => Raw, memory => Raw, 16 => usize));
        hip!(hip, hipFree(memory => Raw));
        hip!(hip, hipStreamDestroy(stream => Raw));
        assert_eq!(result, [106, 106, 171, 171]);
        gpu.synchronize()
    });
}

#[test]
fn the_thread_keeps_its_current_device() {
    on_each(machines([HIP, OLD_HIP], "gfx90c,gfx1030"), |gpu| {
        let (hip, mut current, mut data) = (library_of(gpu), -1, [1]);
        hip!(hip, hipSetDevice(1 => c_int));
        add(gpu.grid(1), 1, &mut data)?;
        hip!(hip, hipGetDevice(&mut current => *mut c_int));
        assert_eq!((gpu.properties().index, current, data), (0, 1, [2]));
        gpu.with_hip(
            [],
            |_, []| hip!(hip, hipGetDevice(&mut current => *mut c_int)),
        )?;
        assert_eq!(current, 0);
        Ok(())
    });
}

#[test]
fn other_back_ends_have_no_hip_streams() -> Result<()> {
    let gpu = Simulator::new("gfx90c").open()?;
    assert_eq!(gpu.hip_stream(), None);
    refused(gpu.with_hip([], |_, []| ()), Unsupported, &["Backend::Hip"]);
    // SAFETY: the null stream is always valid.
    refused(
        unsafe { gpu.stream_from_hip(null_mut()) },
        Unsupported,
        &["Backend::Hip"],
    );
    Ok(())
}

#[test]
fn opencl_gets_the_object_as_it_was_compiled() {
    on_each([Machine::new(HIP, "gfx90c")], |gpu| {
        // Loading it for HIP rewrites this object's metadata.
        let bundle = bundle!("shapes_v4");
        gpu.module(bundle)?;
        let bytes = bundle.code_object("gfx90c:xnack-")?;
        assert_eq!(
            Some(&bytes[..]),
            Bundle::parse(bundle.bytes())?.object(&"gfx90c".parse()?)
        );
        let object = CodeObject::parse(&bytes)?;
        let locals = object
            .metadata()?
            .kernel("mirror")
            .unwrap()
            .args
            .iter()
            .filter(|arg| arg.value_kind == "dynamic_shared_pointer")
            .count();
        assert!(object.is_linked() && locals == 3);
        Ok(())
    });
}

#[test]
fn hip_can_be_linked() {
    let consumer = Consumer::with_dependencies(
        "linked-hip",
        r#"
        [dependencies]
        amdgpu-launch = { path = "$CHECKOUT/amdgpu-launch", features = ["link-hip"] }
        "#,
    );
    consumer.file(
        "src/main.rs",
        r#"
        use amdgpu_launch::{Arg, Device};
        fn main() -> amdgpu_launch::Result<()> {
            let gpu = Device::open()?;
            let add = gpu.load_file(std::env::args().nth(1).unwrap())?.kernel("add")?;
            let mut data = [1u32, 2];
            unsafe { add.launch(gpu.grid(2), &mut [Arg::value(&5u32), Arg::slice_mut(&mut data)])? };
            let code = gpu.zeros::<u8>(1 << 46).unwrap_err().code();
            println!("{data:?} {code:?} from {}", gpu.properties().runtime);
            Ok(())
        }
        "#,
    );
    succeeds(consumer.cargo("build").env("HIP_PATH", "/usr"));
    let mut program = std::process::Command::new(Consumer::target_dir().join("debug/linked-hip"));
    program.arg(concat!(env!("OUT_DIR"), "/kernels.hipfb"));
    let output = succeeds(Machine::new(OLD_HIP, "gfx90c").apply(&mut program));
    assert!(
        output.contains("[6, 7] Some(2) from libamdhip64.so.5"),
        "{output}"
    );
}
