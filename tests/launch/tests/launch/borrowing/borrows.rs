#![allow(unused)]
use amdgpu_launch::{Arg, Buffer, Device, Pinned, Result, Stream};

fn read_and_written_by_one_launch(mut a: Buffer<u32>) {
    [Arg::slice(&a), Arg::slice_mut(&mut a)];
    //~ &mut a | cannot borrow `a` as mutable
}

fn copied_over_itself(gpu: &Device, mut a: Buffer<u32>) {
    gpu.copy(a.slice_mut(..2), a.slice(1..3));
    //~ a | cannot borrow `a` as immutable
}

fn two_overlapping_ranges(mut a: Buffer<u32>) {
    [a.slice_mut(..2), a.slice_mut(1..)];
    //~ a | more than once
}

fn used_while_split(gpu: &Device, mut a: Buffer<u32>) {
    let (left, _) = a.split_at_mut(1);
    a.to_vec();
    //~ a | cannot borrow `a` as immutable
    gpu.fill(left, 0);
}

fn a_range_to_write_used_twice(gpu: &Device, mut a: Buffer<u32>) {
    let range = a.slice_mut(..);
    let first = Arg::slice_mut(range);
    let second = Arg::slice_mut(range);
    //~ range | use of moved value
}

fn freed_under_a_range(a: Buffer<u32>) {
    let range = a.slice(..);
    drop(a);
    //~ a | cannot move out of `a`
    range.to_vec();
}

fn freed_under_an_argument(a: Buffer<u32>) {
    let arg = Arg::slice(a.slice(..));
    drop(a);
    //~ a | cannot move out of `a`
    drop(arg);
}

fn a_host_slice_freed_under_an_argument(mut a: Vec<u32>) {
    let arg = Arg::slice_mut(&mut a);
    drop(a);
    //~ a | cannot move out of `a`
    drop(arg);
}

fn pinned_memory_written_by_a_stream_while_the_host_looks(stream: &Stream, mut p: Pinned<u32>, a: Buffer<u32>) {
    let seen = p.as_slice().unwrap();
    stream.copy(&mut p, &a);
    //~ &mut p | cannot borrow `p` as mutable
    seen[0];
}

fn pinned_memory_changed_while_a_stream_reads(stream: &Stream, mut p: Pinned<u32>, mut a: Buffer<u32>) {
    let open = p.as_mut_slice().unwrap();
    stream.copy(&mut a, &p);
    //~ &p | cannot borrow `p` as immutable
    open[0] = 1;
}

fn a_grid_outlives_its_stream(stream: Stream) {
    let grid = stream.grid(1);
    drop(stream);
    //~ stream | cannot move out of `stream`
    grid.len();
}

fn main() {}
