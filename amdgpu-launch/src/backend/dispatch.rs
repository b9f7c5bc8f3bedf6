//! What a back end is given for one launch.

/// The most bytes of arguments that a kernel may have.
pub(crate) const MAX_KERNARG_BYTES: usize = 64 << 10;
/// The most alignment that they may need. No GPU has a longer cache line, so launches share none.
pub(crate) const KERNARG_ALIGN: usize = 256;

/// The checked and packed values of one launch.
#[derive(Default, PartialEq)]
pub(crate) struct Dispatch {
    pub geometry: Geometry,
    /// Bytes of LDS for each group, fixed and dynamic.
    pub lds: u32,
    /// Bytes of scratch for each work-item, any dynamic stack included.
    pub scratch: u32,
    /// The whole argument segment, hidden arguments included; at most [`MAX_KERNARG_BYTES`].
    pub kernarg: Vec<u8>,
    /// Whether an argument is in pinned memory, which the host may just have written.
    pub uses_pinned: bool,
    /// The memory that the arguments name, if the back end [checks bounds].
    ///
    /// [checks bounds]: super::capabilities::Capabilities::checks_bounds
    pub regions: Vec<Region>,
}

/// A checked grid, in work-items. Unused axes are 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Geometry {
    pub grid: [u32; 3],
    /// At most 1024 in all.
    pub workgroup: [u32; 3],
    pub dimensions: u8,
}

/// Memory that a kernel may touch.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Region {
    pub address: u64,
    pub len: usize,
    pub writable: bool,
    /// The position of the argument that names it, or `None` for the `printf` buffer.
    pub argument: Option<usize>,
}

/// The hidden arguments that depend on a stream's hardware queue.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct QueueArguments {
    pub address: u64,
    pub shared_base: u32,
    pub private_base: u32,
}
