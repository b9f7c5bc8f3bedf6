//! A library that exports a safe kernel function. Its users need no build script, and no `unsafe`.

amdgpu_launch::kernel! {
    /// Adds to `bins[b]` the number of times that the byte `b` is in `data`.
    // SAFETY: work-item i reads data[i], and atomically adds to the bin that a byte names.
    #[unsafe(safe)]
    pub count_bytes(data: &[u8], bins: &mut [u32])
        where grid.size()[0] == data.len(), grid.len() == data.len(), bins.len() == 256;
}
