//! OpenCL's `half`. The `half` crate is optional because it adds a sixth to a clean build.

/// The bits of an IEEE 754 binary16 number, which is a kernel's `half`. Equality compares bits.
///
/// With the `half` feature, this converts to and from `half::f16`, which can also be declared in
/// its place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Half(pub u16);

impl Half {
    /// The number with these bytes, least significant first.
    pub const fn from_le_bytes(bytes: [u8; 2]) -> Self {
        Self(u16::from_le_bytes(bytes))
    }

    /// Its bytes, least significant first.
    pub const fn to_le_bytes(self) -> [u8; 2] {
        self.0.to_le_bytes()
    }
}

#[cfg(feature = "half")]
impl From<half::f16> for Half {
    fn from(value: half::f16) -> Self {
        Self(value.to_bits())
    }
}

#[cfg(feature = "half")]
impl From<Half> for half::f16 {
    fn from(value: Half) -> Self {
        Self::from_bits(value.0)
    }
}
