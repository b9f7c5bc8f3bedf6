//! A safe function sees each of the grid's settings, or refuses it.

use amdgpu_launch::{Device, ErrorKind, Grid, Result, kernel};
use test_support::rocm::{self, Machine};

fn has_a_lane_each(grid: &Grid<'_>, len: usize) -> bool {
    grid.workgroup_size()[0] <= len as u64
}

kernel! {
    // SAFETY: work-item i reads data[i], and adds to one of 256 bins.
    #[unsafe(safe)]
    count_bytes(data: &[u8], bins: &mut [u32])
        where grid.size()[0] == data.len(), grid.len() == data.len(), bins.len() == 256;
    // SAFETY: as above. It does not use dynamic LDS.
    #[unsafe(safe)]
    #[symbol = "count_bytes"]
    count_part(data: &[u8], bins: &mut [u32])
        where grid.global_offset()[0] + grid.len() <= data.len(), grid.dimensions() == 1,
            bins.len() == 256, grid.dynamic_lds_bytes() <= 64;

    // SAFETY: each lane of one group writes its own element.
    #[unsafe(safe)]
    mark_lanes(lanes: &mut [u32])
        where grid.workgroup_size()[0] == grid.len(), grid.len() <= lanes.len();
    #[symbol = "mark_lanes"]
    mark_lanes_unsafely(lanes: &mut [u32]) where has_a_lane_each(&grid, lanes.len());

    // SAFETY: work-item i writes out[i].
    #[unsafe(safe)]
    fixed(out: &mut [u32]) where grid.size()[0] == grid.len(), grid.len() <= out.len();

    // SAFETY: one work-item writes one value.
    #[unsafe(safe)]
    enqueued(out: &mut u32) where grid.len() == 1;
    // SAFETY: as above.
    #[unsafe(safe)]
    #[symbol = "enqueued"]
    enqueued_in_64(out: &mut u32) where grid.len() == 1, grid.workgroup_size()[0] == 64;
    // SAFETY: as above.
    #[unsafe(safe)]
    count_axes(out: &mut u32) where grid.len() == 1, grid.dimensions() == 2;

    // SAFETY: 10 small frames fit any default stack.
    #[unsafe(safe)]
    descend(n: u32, out: &mut u32) where grid.len() == 1, n <= 10;
    // SAFETY: a frame is under 100 bytes.
    #[unsafe(safe)]
    #[symbol = "descend"]
    descend_with_room(n: u32, out: &mut u32) where grid.len() == 1, 100 * n <= grid.stack_bytes();
}

#[track_caller]
fn assert_refused(outcome: Result<()>, words: &str) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert!(error.to_string().contains(words), "{error}");
}

#[test]
fn a_setting_that_no_condition_reads_is_refused() {
    rocm::on_each(Machine::all(), |_| {
        let gpu = Device::open().unwrap();
        let data = [7; 64];
        let mut bins = [0; 256];
        let mut count = |grid| count_bytes(grid, &data, &mut bins);
        assert_refused(
            count(gpu.grid(64).offset(1 << 20)),
            "`grid.global_offset()`",
        );
        assert_refused(count(gpu.grid(64).workgroup(8)), "`grid.workgroup_size()`");
        assert_refused(
            count(gpu.grid(64).dynamic_lds(4)),
            "`grid.dynamic_lds_bytes()`",
        );
        // None of these changes the launch.
        count(
            gpu.grid(64)
                .offset(0)
                .workgroup(256)
                .dynamic_lds(0)
                .stack(0),
        )
        .unwrap();
        assert_eq!(bins[7], 64);

        let mut out = [0; 8];
        fixed(gpu.grid(8).workgroup(4), &mut out).unwrap();
        assert_eq!(out, [4; 8]);

        let mut size = 0;
        enqueued(gpu.grid(1).workgroup(256), &mut size).unwrap();
        assert_eq!(size, 1);
    });
}

#[test]
fn a_condition_sees_the_setting_that_the_launch_gets() {
    rocm::on_each(Machine::all(), |_| {
        let gpu = Device::open().unwrap();
        let data = [0, 1, 2, 3, 4];
        let mut bins = [0; 256];
        count_part(gpu.grid(2).offset(3).dynamic_lds(64), &data, &mut bins).unwrap();
        assert_eq!(bins[..5], [0, 0, 0, 1, 1]);
        assert_refused(
            count_part(gpu.grid(2).offset(4), &data, &mut bins),
            "left side is 6",
        );
        assert_refused(
            count_part(gpu.grid(2).dynamic_lds(65), &data, &mut bins),
            "is 65",
        );

        let mut axes = 0;
        count_axes(gpu.grid(1), &mut axes).unwrap();
        assert_eq!(axes, 2);

        let mut size = 0;
        enqueued_in_64(gpu.grid(1).workgroup(64), &mut size).unwrap();
        assert_eq!(size, 64);

        let mut lanes = [0; 512];
        mark_lanes(gpu.grid(100), &mut lanes).unwrap();
        assert_eq!((lanes[99], lanes[100]), (100, 0));
        assert_refused(mark_lanes(gpu.grid(512), &mut lanes), "left side is 256");
        assert_refused(
            mark_lanes(gpu.grid(100).workgroup(50), &mut lanes),
            "left side is 50",
        );
        // SAFETY: the condition refuses it.
        let outcome = unsafe { mark_lanes_unsafely(gpu.grid(100), &mut lanes[..99]) };
        assert_refused(outcome, "has_a_lane_each");
    });
}

#[test]
fn a_small_stack_is_seen_or_refused() {
    // HIP 5.2 loads no code object v5, and only that has a dynamic stack.
    rocm::on_each(Machine::all().into_iter().take(1), |_| {
        let gpu = Device::open().unwrap();
        let mut out = 0;
        assert_refused(
            descend(gpu.grid(1).stack(16), 10, &mut out),
            "`grid.stack_bytes()`",
        );
        descend(gpu.grid(1).stack(20_000), 10, &mut out).unwrap();
        assert_eq!(out, 55);
        assert_refused(
            descend_with_room(gpu.grid(1).stack(16), 5, &mut out),
            "right side is 16",
        );
        descend_with_room(gpu.grid(1), 100, &mut out).unwrap();
        assert_eq!(out, 5050);
    });
}
