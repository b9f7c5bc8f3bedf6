//! HIP's `printf` and `assert`.

use std::ffi::CStr;
use std::sync::mpsc;

use amdgpu_launch::ErrorKind::Assertion;
use amdgpu_launch::{Buffer, Device, Result};

use crate::kernels::*;
use crate::refused;

checks![
    assertions_that_hold_change_nothing,
    hip_printf_prints_as_c_does,
    every_work_item_prints_whole_lines,
];

/// A function that takes what the device has printed so far.
pub fn listen(gpu: &Device) -> impl Fn() -> String + use<> {
    let (sender, printed) = mpsc::channel();
    gpu.on_printf(move |text| _ = sender.send(text.to_owned()));
    move || printed.try_iter().collect()
}

/// A C string as the kernels take it.
pub fn characters(text: &CStr) -> Vec<i8> {
    let bytes = text.to_bytes_with_nul().iter();
    bytes.map(|&byte| byte as i8).collect()
}

fn assertions_that_hold_change_nothing(gpu: &Device) -> Result<()> {
    let mut data = gpu.upload(&Vec::from_iter(100..356))?;
    // SAFETY: there is an element for each work-item.
    unsafe {
        add_below(gpu.grid(256), 356, &mut data)?;
        rotate_checked(gpu.grid([32, 8]).workgroup([32, 8]), &mut data)?;
        abort_at(gpu.grid(64), 64)?;
    }
    assert!(data.to_vec()?.into_iter().eq((102..357).chain([101])));
    Ok(())
}

fn hip_printf_prints_as_c_does(gpu: &Device) -> Result<()> {
    let printed = listen(gpu);
    let mut results = [-9; 2];
    // SAFETY: the text has two letters or more, and there are two results.
    unsafe { format(gpu.grid(1), &characters(c"hello"), 5, 2.25, &mut results)? };
    // The C library gives this for the same call.
    let first = "hello|eh    |he|-7   |  2.2|2.250000e+00|h|-1099511627776|0x200000000|5|100%\n";
    assert_eq!(printed(), [first, "wide\n"].concat());
    assert_eq!(results, [15, 0]);
    Ok(())
}

fn every_work_item_prints_whole_lines(gpu: &Device) -> Result<()> {
    let printed = listen(gpu);
    // SAFETY: it only prints.
    unsafe { count_aloud(gpu.stream()?.grid(300).workgroup(100))? };
    let mut lines: Vec<_> = printed().lines().map(String::from).collect();
    let line = |item: usize| format!("item {item} of {}", ["the even ones", "the odd"][item % 2]);
    let mut expected: Vec<_> = (0..300).map(line).collect();
    lines.sort();
    expected.sort();
    assert_eq!(lines, expected);
    Ok(())
}

/// Fails assertions in every way, each on the device opened afresh. That leaves `gpu` failed too.
pub fn failures(gpu: &Device) -> Result<()> {
    let open = || gpu.properties().backend.open(gpu.properties().index);
    for check in [
        every_way_of_waiting_gives_the_error,
        a_wave_fails_in_a_call_before_a_barrier,
        abort_is_a_failure,
        what_was_printed_before_is_kept,
    ] {
        check(&open)?;
    }
    assertions_that_hold_change_nothing(&open()?)
}

type Open<'a> = &'a dyn Fn() -> Result<Device>;

fn every_way_of_waiting_gives_the_error(open: Open<'_>) -> Result<()> {
    const MESSAGE: &str = "kernels/reporting.hip:7: the assertion `data[i] < limit` failed in \
        `void add_below(unsigned int, unsigned int *)`\n  in work-item (70, 0, 0) of work-group \
        (1, 0, 0)\n";
    type Wait = fn(&Device, &Buffer<u32>) -> Result<()>;
    let waits: [Wait; 6] = [
        |gpu, _| gpu.synchronize(),
        |gpu, _| (**gpu).synchronize(),
        |gpu, _| gpu.record()?.synchronize(),
        |_, data| data.to_vec().map(drop),
        |gpu, data| gpu.stream()?.copy(&mut [0; 256], data),
        |gpu, data| {
            let mut pinned = gpu.pinned::<u32>(256)?;
            gpu.copy(&mut pinned, data)?;
            pinned.as_slice().map(drop)
        },
    ];
    for wait in waits {
        let gpu = open()?;
        let mut values = [0; 256];
        values[128 + 70] = 9;
        let mut data = gpu.upload(&values)?;
        // SAFETY: there is an element for each work-item.
        let mut launch =
            |limit| unsafe { add_below(gpu.grid(256).workgroup(128), limit, &mut data) };
        let launched = launch(9);
        let error = refused(launched.and_then(|()| wait(&gpu, &data)), Assertion, &[]);
        assert!(error.to_string().starts_with(MESSAGE), "{error}");
        for again in waits {
            refused(again(&gpu, &data), Assertion, &[MESSAGE]);
        }
        refused(nothing(gpu.grid(1)), Assertion, &[MESSAGE]);
    }
    Ok(())
}

fn a_wave_fails_in_a_call_before_a_barrier(open: Open<'_>) -> Result<()> {
    let gpu = open()?;
    let mut data = [0; 512];
    data[256 + 5 * 32 + 3] = 13;
    let grid = gpu.grid([32, 8, 2]).workgroup([32, 8, 1]);
    let words = [
        "reporting.hip:12: the assertion `value != 13 && \"unlucky\"` failed",
        "checked(T) [T = unsigned int]",
        "work-item (3, 5, 0) of work-group (0, 0, 1)",
    ];
    // SAFETY: there is an element for each work-item.
    refused(
        unsafe { rotate_checked(grid, &mut data) },
        Assertion,
        &words,
    );
    Ok(())
}

fn abort_is_a_failure(open: Open<'_>) -> Result<()> {
    let gpu = open()?;
    // SAFETY: it touches no memory.
    let launched = unsafe { abort_at(gpu.grid(64).workgroup(64), 33) };
    let words = ["`abort` or a trap was reached in `abort_at`", "(33, 0, 0)"];
    refused(launched.and_then(|()| gpu.synchronize()), Assertion, &words);
    Ok(())
}

fn what_was_printed_before_is_kept(open: Open<'_>) -> Result<()> {
    let gpu = open()?;
    let printed = listen(&gpu);
    // SAFETY: it only prints.
    let launched = unsafe { complain(gpu.grid(1), -3) };
    refused(launched, Assertion, &["`value > 0`"]);
    assert_eq!(printed(), "value is -3\n");
    Ok(())
}
