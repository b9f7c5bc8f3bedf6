//! Where arguments go when assembly does not describe them.

/// The argument name that marks generated metadata, whose one argument covers all the bytes.
pub const OPAQUE_ARG_NAME: &str = "__kernarg_bytes";

/// Lays arguments out as C lays out a struct, for kernels with an [opaque](super::Signature::opaque)
/// signature.
#[derive(Clone, Copy, Debug, Default)]
pub struct CLayout {
    end: u64,
    align: u64,
}

impl CLayout {
    /// The size and alignment of a pointer to global memory.
    pub const GLOBAL_POINTER: (u64, u64) = (8, 8);
    /// The size and alignment of a pointer to local memory.
    pub const LOCAL_POINTER: (u64, u64) = (4, 4);

    /// A layout with no arguments.
    pub const fn new() -> Self {
        Self { end: 0, align: 0 }
    }

    /// Adds an argument and gives its offset.
    pub const fn place(&mut self, size: u64, align: u64) -> u64 {
        let offset = self
            .end
            .next_multiple_of(if align == 0 { 1 } else { align });
        self.end = offset + size;
        if align > self.align {
            self.align = align;
        }
        offset
    }

    /// Where the last argument ends.
    pub const fn end(&self) -> u64 {
        self.end
    }

    /// Whether the arguments take `size` bytes, but for padding at the end.
    pub const fn fills(&self, size: u32) -> bool {
        let padded = self
            .end
            .next_multiple_of(if self.align < 8 { 8 } else { self.align });
        self.end <= size as u64 && size as u64 <= padded
    }
}
