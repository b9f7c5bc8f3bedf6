//! The 64-byte kernel descriptor that the command processor reads.

/// What a kernel's name is followed by in the symbol of its descriptor.
pub const DESCRIPTOR_SUFFIX: &str = ".kd";

/// How the hardware sets up a kernel's waves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelDescriptor {
    /// Bytes of statically allocated LDS.
    pub group_segment_fixed_size: u32,
    /// Bytes of scratch for each work-item.
    pub private_segment_fixed_size: u32,
    /// Bytes of arguments, or 0 if not stated.
    pub kernarg_size: u32,
    /// From the descriptor's address to the first instruction.
    pub kernel_code_entry_byte_offset: i64,
    /// `COMPUTE_PGM_RSRC3`.
    pub compute_pgm_rsrc3: u32,
    /// `COMPUTE_PGM_RSRC1`: register counts and float modes.
    pub compute_pgm_rsrc1: u32,
    /// `COMPUTE_PGM_RSRC2`: system registers and exceptions.
    pub compute_pgm_rsrc2: u32,
    /// Which user SGPRs are set up, the wave size and the dynamic stack flag.
    pub kernel_code_properties: u16,
    /// How many argument words are preloaded (bits 0 to 6), and from which (bits 7 to 15).
    pub kernarg_preload: u16,
}

impl KernelDescriptor {
    /// The size and alignment of a descriptor.
    pub const SIZE: usize = 64;
    /// Where in it `kernel_code_entry_byte_offset` is.
    pub const ENTRY_OFFSET_AT: usize = 16;

    /// Reads a descriptor.
    pub fn parse(bytes: &[u8; Self::SIZE]) -> Self {
        fn at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
            std::array::from_fn(|i| bytes[offset + i])
        }
        Self {
            group_segment_fixed_size: u32::from_le_bytes(at(bytes, 0)),
            private_segment_fixed_size: u32::from_le_bytes(at(bytes, 4)),
            kernarg_size: u32::from_le_bytes(at(bytes, 8)),
            kernel_code_entry_byte_offset: i64::from_le_bytes(at(bytes, Self::ENTRY_OFFSET_AT)),
            compute_pgm_rsrc3: u32::from_le_bytes(at(bytes, 44)),
            compute_pgm_rsrc1: u32::from_le_bytes(at(bytes, 48)),
            compute_pgm_rsrc2: u32::from_le_bytes(at(bytes, 52)),
            kernel_code_properties: u16::from_le_bytes(at(bytes, 56)),
            kernarg_preload: u16::from_le_bytes(at(bytes, 58)),
        }
    }

    /// The descriptor's bytes. Reserved ones are zero.
    pub fn to_bytes(&self) -> [u8; Self::SIZE] {
        let mut bytes = [0; Self::SIZE];
        let mut put = |at: usize, value: &[u8]| bytes[at..][..value.len()].copy_from_slice(value);
        put(0, &self.group_segment_fixed_size.to_le_bytes());
        put(4, &self.private_segment_fixed_size.to_le_bytes());
        put(8, &self.kernarg_size.to_le_bytes());
        put(
            Self::ENTRY_OFFSET_AT,
            &self.kernel_code_entry_byte_offset.to_le_bytes(),
        );
        put(44, &self.compute_pgm_rsrc3.to_le_bytes());
        put(48, &self.compute_pgm_rsrc1.to_le_bytes());
        put(52, &self.compute_pgm_rsrc2.to_le_bytes());
        put(56, &self.kernel_code_properties.to_le_bytes());
        put(58, &self.kernarg_preload.to_le_bytes());
        bytes
    }

    /// Lanes in a wave.
    pub fn wave_size(&self) -> u32 {
        if self.kernel_code_properties & (1 << 10) != 0 {
            32
        } else {
            64
        }
    }

    /// Whether the stack can outgrow the fixed scratch size.
    pub fn uses_dynamic_stack(&self) -> bool {
        self.kernel_code_properties & (1 << 11) != 0
    }
}
