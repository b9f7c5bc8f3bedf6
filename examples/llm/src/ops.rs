//! The kernels, and the grid of each.

use amdgpu_launch::{Buffer, Grid, Result, Slice, Stream};

pub use kernels::Float;

mod kernels {
    use amdgpu_launch::{ReadBack, kernel};
    use half::{bf16, f16};

    kernel! {
        /// A type that the kernels are built for.
        pub trait Float: ReadBack in [f32, f16, bf16];

        // A parameter with a value is not passed, and each `where` is checked before the launch.
        pub convert<T: Float, Out: Float>(n: usize = x.len(), x: &[T], out: &mut [Out])
            where out.len() == n;
        pub embed<T: Float>(
            n: usize = out.len(), table: &[T], vocabulary: u32 = table.len() / out.len(),
            token: &u32, out: &mut [T],
        );
        pub rms_norm<T: Float>(n: i32 = x.len(), x: &[T], weight: &[T], epsilon: f32, out: &mut [T])
            where weight.len() == n, out.len() == n;
        pub matvec<T: Float, Out: Float>(
            rows: i32 = out.len(), columns: i32 = x.len(), matrix: &[T], x: &[T], out: &mut [Out],
        ) where matrix.len() == rows * columns;
        pub rope<T: Float>(x: &mut [T], position: &u32, theta: f32);
        pub append<T: Float>(n: usize = x.len(), x: &[T], position: &u32, cache: &mut [T]);
        pub attend<T: Float, let head_size: usize in [64, 128]>(
            query: &[T], keys: &[T], values: &[T], position: &u32, out: &mut [T],
        );
        pub swiglu<T: Float>(n: usize = out.len(), gate: &[T], up: &[T], out: &mut [T])
            where gate.len() == n, up.len() == n;
        pub add<T: Float>(n: usize = out.len(), a: &[T], b: &[T], out: &mut [T])
            where a.len() == n, b.len() == n;
        pub argmax(n: u32 = x.len(), x: &[f32], out: &mut u32) where n > 0;
    }
}

const WARP: usize = 32;
const BLOCK: usize = 256;

fn thread_for_each(stream: &Stream, len: usize) -> Grid<'_> {
    stream.blocks(len.div_ceil(BLOCK), BLOCK)
}

pub fn convert<T: Float, Out: Float>(stream: &Stream, x: Slice<T>) -> Result<Buffer<Out>> {
    let mut out = stream.alloc(x.len())?;
    // SAFETY: thread i touches element i, and only if there is one.
    unsafe { kernels::convert(thread_for_each(stream, x.len()), x, &mut out)? };
    Ok(out)
}

pub fn embed<T: Float>(
    stream: &Stream,
    table: &Buffer<T>,
    width: usize,
    token: &Buffer<u32>,
) -> Result<Buffer<T>> {
    let mut out = stream.alloc(width)?;
    // SAFETY: the kernel asserts that the table has the token's row.
    unsafe { kernels::embed(thread_for_each(stream, width), table, token, &mut out)? };
    Ok(out)
}

pub fn rms_norm<T: Float>(
    stream: &Stream,
    x: &Buffer<T>,
    weight: &Buffer<T>,
    epsilon: f32,
) -> Result<Buffer<T>> {
    let mut out = stream.alloc(x.len())?;
    // SAFETY: the threads stop at the length that all three share.
    unsafe { kernels::rms_norm(stream.blocks(1, BLOCK), x, weight, epsilon, &mut out)? };
    Ok(out)
}

pub fn matvec<T: Float, Out: Float>(
    stream: &Stream,
    matrix: &Buffer<T>,
    x: &Buffer<T>,
) -> Result<Buffer<Out>> {
    let rows = matrix.len() / x.len();
    let grid = stream.blocks(rows.div_ceil(BLOCK / WARP), (WARP, BLOCK / WARP));
    let mut out = stream.alloc(rows)?;
    // SAFETY: warp i reads row i and writes out[i], and only if there is one.
    unsafe { kernels::matvec(grid, matrix, x, &mut out)? };
    Ok(out)
}

pub fn rope<T: Float>(
    stream: &Stream,
    x: &mut Buffer<T>,
    head_size: usize,
    position: &Buffer<u32>,
    theta: f32,
) -> Result<()> {
    let grid = stream.blocks(x.len() / head_size, head_size / 2);
    // SAFETY: each thread touches two elements of its own, in a head that x has.
    unsafe { kernels::rope(grid, x, position, theta) }
}

/// A layer's keys and values, with a row of each for every position.
pub struct History<T: Float> {
    pub keys: Buffer<T>,
    pub values: Buffer<T>,
}

/// Adds the key and the value to the history, and gives the query's attention over all of it.
///
/// # Safety
/// The history must have the row `position`. The key and the value are each one row, of whole heads.
pub unsafe fn attend<T: Float>(
    stream: &Stream,
    [query, key, value]: [&Buffer<T>; 3],
    head_size: usize,
    position: &Buffer<u32>,
    history: &mut History<T>,
) -> Result<Buffer<T>> {
    let row = thread_for_each(stream, key.len());
    let heads = stream.blocks((query.len() / key.len(), key.len() / head_size), WARP);
    let mut out = stream.alloc(query.len())?;
    // SAFETY: the kernels touch the rows up to `position`, and one warp writes each head.
    unsafe {
        kernels::append(row, key, position, &mut history.keys)?;
        kernels::append(row, value, position, &mut history.values)?;
        let History { keys, values } = &*history;
        kernels::attend(heads, head_size, query, keys, values, position, &mut out)?;
    }
    Ok(out)
}

pub fn swiglu<T: Float>(stream: &Stream, gate: &mut Buffer<T>, up: &Buffer<T>) -> Result<()> {
    let gate = gate.in_place();
    // SAFETY: thread i reads element i and then writes it, and only if there is one.
    unsafe { kernels::swiglu(thread_for_each(stream, up.len()), gate, up, gate) }
}

pub fn add<T: Float>(stream: &Stream, sum: &mut Buffer<T>, x: &Buffer<T>) -> Result<()> {
    let sum = sum.in_place();
    // SAFETY: thread i reads element i and then writes it, and only if there is one.
    unsafe { kernels::add(thread_for_each(stream, x.len()), sum, x, sum) }
}

pub fn argmax(stream: &Stream, x: &Buffer<f32>) -> Result<Buffer<u32>> {
    let mut out = stream.alloc(1)?;
    // SAFETY: every index is below the length, and one thread writes.
    unsafe { kernels::argmax(stream.blocks(1, WARP), x, &mut out)? };
    Ok(out)
}
