//! The 16-bit floats. The `half` crate is optional because it adds a sixth to a clean build.

macro_rules! bare_float {
    ($(#[$docs:meta])* $name:ident, $full:ident) => {
        $(#[$docs])*
        ///
        /// Equality compares bits. With the `half` feature, this converts to and from
        #[doc = concat!("`half::", stringify!($full), "`, which can also be declared in its place.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(pub u16);

        impl $name {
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
        impl From<half::$full> for $name {
            fn from(value: half::$full) -> Self {
                Self(value.to_bits())
            }
        }

        #[cfg(feature = "half")]
        impl From<$name> for half::$full {
            fn from(value: $name) -> Self {
                Self::from_bits(value.0)
            }
        }
    };
}

bare_float! {
    /// The bits of an IEEE 754 binary16 number, which is a kernel's `half`.
    Half, f16
}

bare_float! {
    /// The bits of a bfloat16 number, which is a kernel's `__bf16` or `__hip_bfloat16`.
    BFloat16, bf16
}
