//! Types behind pointers and in unions, and numbers that only their size once told apart.

use std::ffi::c_void;

use amdgpu_launch::{Arg, BFloat16, Device, DeviceData, DevicePtr, Result, bundle, kernel};
use half::{bf16, f16};
use test_support::rocm::{self, Machine};

macro_rules! data {
    ($($item:item)*) => { $(#[derive(Clone, Copy, DeviceData)] #[repr(C)] $item)* };
}

data! {
    struct View<T> { data: DevicePtr<T> }
    struct List<T> { head: DevicePtr<Item<T>>, owner: DevicePtr<c_void> }
    struct Item<T> { value: T, next: DevicePtr<Self>, list: DevicePtr<List<T>> }
    struct Tagged<T> { tag: i32, _gap: u32, value: T }
    struct Number(f32, u32);
    struct Value<T> { x: T }
    struct Holder<T> { value: DevicePtr<Value<T>> }
    struct Both<A, B> { a: DevicePtr<Holder<A>>, b: DevicePtr<Holder<B>> }
    // The first item is right, and the second is not.
    struct Head { head: DevicePtr<First>, owner: u64 }
    struct First { value: i32, next: DevicePtr<Item<f32>>, list: DevicePtr<Head> }
}

kernel! {
    square(value: &mut bf16);
    gather(rows: &mut [DevicePtr<f32>], out: &mut f32);
    first(view: View<f32>, out: &mut f32);
    sum(list: List<i32>, out: &mut i32);
    number(tagged: Tagged<Number>, out: &mut f32);
    #[allow(dead_code, reason = "the check at compile time is the test")]
    #[symbol = "number"]
    number_by_list(tagged: Tagged<DevicePtr<List<i32>>>, out: &mut f32);
    high_half(wide: i128, out: &mut i64);
    odd_names(
        grid: i32, launch_grid: i32, __launch: i32, KERNEL: i32, kernel: i32, gen: i32, self: i32,
        Self: i32, type: i32, left: i32, None: i32, _: i32, out: &mut i32,
    ) where launch_launch_grid.len() == 1, left < grid;
    #[allow(dead_code, reason = "the check at compile time is the test")]
    two_holders(both: Both<f32, f32>);
    ten_links(link: exact::Link0, out: &mut i32);
    mod exact;
}

/// Structs that are only pointed to leave their names free.
mod blocks {
    amdgpu_launch::kernel!(
        #[bundle = "exact"]
        pub struct Holder;
    );
    amdgpu_launch::kernel!(
        #[bundle = "exact"]
        pub struct Value;
    );
    amdgpu_launch::kernel! {
        #[bundle = "exact"]
        pub struct Params;
        #[bundle = "exact"]
        pub take_params;
    }
}

fn declared(gpu: &Device) -> Result<()> {
    let one = gpu.grid(1);
    let numbers = gpu.upload(&[1.5f32, 2.0, 40.0])?;
    let mut items = gpu.zeros::<Item<i32>>(2)?;
    let item = |value, next| Item {
        value,
        next,
        list: DevicePtr::null(),
    };
    let head = items.as_ptr();
    gpu.copy(
        &mut items,
        &[item(30, head.wrapping_add(1)), item(12, DevicePtr::null())],
    )?;
    let mut value = bf16::from_f32(3.0);
    let mut floats = [0.0; 3];
    let mut totals = [0; 2];
    let mut high = 0;
    // SAFETY: each kernel reads what its pointers point to, and writes one value.
    unsafe {
        square(one, &mut value)?;
        let mut rows = [numbers.as_ptr(), numbers.as_ptr().wrapping_add(2)];
        gather(one, &mut rows, &mut floats[0])?;
        first(
            one,
            View {
                data: numbers.as_ptr(),
            },
            &mut floats[1],
        )?;
        number(
            one,
            Tagged {
                tag: 0,
                _gap: 0,
                value: Number(7.0, 0),
            },
            &mut floats[2],
        )?;
        sum(
            one,
            List {
                head,
                owner: DevicePtr::null(),
            },
            &mut totals[0],
        )?;
        high_half(one, -5 << 64, &mut high)?;
        odd_names(
            one,
            1000,
            2,
            3,
            4,
            5,
            6,
            7,
            8,
            9,
            10,
            11,
            12,
            &mut totals[1],
        )?;
    }
    assert_eq!(value.to_f32(), 9.0);
    assert_eq!((floats, totals, high), ([42.0, 1.5, 7.0], [42, 1077], -5));
    Ok(())
}

fn inferred(gpu: &Device) -> Result<()> {
    let one = gpu.grid(1);
    let items = gpu.upload(&[exact::Item {
        value: 42,
        ..Default::default()
    }])?;
    let numbers = gpu.upload(&[1.5f32])?;
    let mut value = [BFloat16::from(bf16::from_f32(3.0))];
    let mut total = [0];
    let mut names = [0];
    let mut float = [0.0];
    // SAFETY: as above.
    unsafe {
        exact::square(one, &mut value)?;
        exact::sum(
            one,
            exact::List {
                head: items.as_ptr(),
                ..Default::default()
            },
            &mut total,
        )?;
        exact::first(
            one,
            exact::View {
                data: numbers.as_ptr(),
            },
            &mut float,
        )?;
        exact::odd_names(one, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, &mut names)?;
    }
    let mut end = 0;
    // SAFETY: it follows no pointer, and writes one value.
    unsafe { ten_links(one, exact::Link0::default(), &mut end)? };
    assert_eq!(end, 2);
    let _: DevicePtr<blocks::Holder_Value> = blocks::Holder::default().value;
    assert_eq!(blocks::Value::default().x, 0.0);
    let mut taken = [0];
    // SAFETY: as above.
    unsafe { blocks::take_params(one, blocks::Params { a: 5 }, Default::default(), &mut taken)? };
    assert_eq!(taken, [5]);
    assert_eq!(bf16::from(value[0]).to_f32(), 9.0);
    assert_eq!((total, names, float), ([42], [78], [1.5]));
    Ok(())
}

#[test]
fn exact_types_pass_the_right_values() {
    rocm::on_each(Machine::all(), |_| {
        let gpu = Device::open().unwrap();
        declared(&gpu).unwrap();
        inferred(&gpu).unwrap();
    });
}

/// The offsets are those of the Itanium C++ ABI.
#[test]
fn members_that_share_bytes_or_names_keep_the_devices_layout() {
    assert_eq!(align_of::<exact::Derived>(), 16);
    rocm::on_each(Machine::all().into_iter().take(1), |_| {
        let gpu = Device::open().unwrap();
        let compact = [exact::Compact { a: 1, b: 2 }; 2];
        let reused = [[0, 0, 0, 0, 0, 3, 0, 0]; 2];
        let derived = [exact::Derived {
            base_value: 5,
            value: 4,
            ..Default::default()
        }];
        let mut out = [0];
        // SAFETY: it reads one element of each array, and writes one value.
        unsafe { exact::shared_bytes(gpu.grid(1), &compact, &reused, &derived, &mut out).unwrap() };
        assert_eq!(out, [54123]);
    });
}

#[test]
fn sizes_that_debug_information_leaves_out_are_the_devices() {
    rocm::on_each(Machine::all().into_iter().take(1), |_| {
        let gpu = Device::open().unwrap();
        let optional = [exact::Optional {
            a: 1,
            b: 1u8,
            ..Default::default()
        }; 2];
        let three = [[0; 4], [3, 0, 0, 0]];
        let mut out = [0];
        // SAFETY: it reads the second element of each array, and writes one value.
        unsafe { exact::unstated_sizes(gpu.grid(1), &optional, &three, &mut out).unwrap() };
        assert_eq!(out, [113]);
    });
}

#[test]
fn a_packed_struct_has_the_compilers_alignment() {
    rocm::on_each(Machine::all().into_iter().take(1), |_| {
        let gpu = Device::open().unwrap();
        let module = gpu.module(bundle!("exact")).unwrap();
        let kernel = module.kernel("packed_alignments").unwrap();
        let mut wanted = [0i64; 9];
        let mut args = vec![Arg::slice_mut(&mut wanted)];
        args.resize_with(10, Arg::null);
        // SAFETY: it writes nine values, and reads through no pointer.
        unsafe { kernel.launch(gpu.grid(1), &mut args).unwrap() };
        drop(args);
        let params = kernel.signature().params[1..].iter();
        let found = params.map(|param| param.kind.element().unwrap().align() as i64);
        assert_eq!(found.collect::<Vec<_>>(), wanted);

        let bytes = gpu.upload(&[0u8; 17]).unwrap();
        let object = bytes.slice(1..).cast::<[u8; 16]>().unwrap();
        // SAFETY: it would read one object, and write one value.
        let outcome = unsafe { exact::virtual_base(gpu.grid(1), object, &mut [0]) };
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains("type is aligned to"), "{message}");
    });
}

fn zeroed<T: amdgpu_launch::ReadBack>() -> T {
    amdgpu_launch::__private::zeroed()
}

#[test]
fn a_launch_by_name_refuses_other_types_of_the_same_size() {
    rocm::on_each(Machine::all().into_iter().take(1), |_| {
        let gpu = Device::open().unwrap();
        let module = gpu.module(bundle!("exact")).unwrap();
        let refuses = |name: &str, first: Arg<'_>, words: &str| {
            let kernel = module.kernel(name).unwrap();
            let mut args = vec![first, Arg::null()];
            args.truncate(kernel.signature().params.len());
            // SAFETY: the grid is empty.
            let outcome = unsafe { kernel.launch(gpu.grid(0), &mut args) };
            let message = outcome.unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
        };
        refuses(
            "square",
            Arg::slice_mut(&mut [f16::ONE]),
            "`__bf16` (`BFloat16`), Rust has `Half`",
        );
        refuses("square", Arg::slice_mut(&mut [0u16]), "Rust has `u16`");
        refuses(
            "gather",
            Arg::slice_mut(&mut [DevicePtr::<f64>::null()]),
            "behind a pointer",
        );
        refuses(
            "gather",
            Arg::slice_mut(&mut [DevicePtr::<c_void>::null()]),
            "Rust has `c_void`",
        );
        refuses("gather", Arg::slice_mut(&mut [0u64]), "Rust has `u64`");
        refuses("first", Arg::slice_mut(&mut [0u8]), "expected `Arg::value`");
        refuses(
            "first",
            Arg::value(&zeroed::<View<i32>>()),
            "in `View.data`, behind a pointer",
        );
        refuses("sum", Arg::value(&zeroed::<List<u32>>()), "in `Item.value`");
        refuses("sum", Arg::value(&zeroed::<Head>()), "in `Item.value`");
        refuses("number", Arg::value(&zeroed::<Tagged<f64>>()), "no member");
        refuses(
            "number",
            Arg::value(&zeroed::<Tagged<DevicePtr<List<f32>>>>()),
            "`Item.value`",
        );
        refuses(
            "two_holders",
            Arg::value(&zeroed::<Both<f32, i32>>()),
            "`Value.x`",
        );
        refuses(
            "two_holders",
            Arg::value(&zeroed::<Both<i32, f32>>()),
            "`Value.x`",
        );
        refuses("high_half", Arg::value(&[0.0f64; 2]), "`__int128`");
    });
}
