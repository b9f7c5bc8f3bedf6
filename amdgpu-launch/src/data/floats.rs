//! The floats of 16 and 8 bits. The crates that compute with them are optional, because `half` adds
//! a sixth to a clean build.

macro_rules! bare_float {
    ($(#[$docs:meta])* $name:ident($bits:ty) $(, $feature:literal: $full:ty)?) => {
        $(#[$docs])*
        ///
        /// Equality compares bits.
        $(#[doc = concat!(
            "With the `", $feature, "` feature, this converts to and from `", stringify!($full),
            "`, which can also be declared in its place."
        )])?
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(pub $bits);

        impl $name {
            /// The number with these bytes, least significant first.
            pub const fn from_le_bytes(bytes: [u8; size_of::<$bits>()]) -> Self {
                Self(<$bits>::from_le_bytes(bytes))
            }

            /// Its bytes, least significant first.
            pub const fn to_le_bytes(self) -> [u8; size_of::<$bits>()] {
                self.0.to_le_bytes()
            }
        }

        $(
            #[cfg(feature = $feature)]
            impl From<$full> for $name {
                fn from(value: $full) -> Self {
                    Self(value.to_bits())
                }
            }

            #[cfg(feature = $feature)]
            impl From<$name> for $full {
                fn from(value: $name) -> Self {
                    Self::from_bits(value.0)
                }
            }
        )?
    };
}

bare_float! {
    /// The bits of an IEEE 754 binary16 number, which is a kernel's `half`.
    Half(u16), "half": half::f16
}

bare_float! {
    /// The bits of a bfloat16 number, which is a kernel's `__bf16` or `__hip_bfloat16`.
    BFloat16(u16), "half": half::bf16
}

bare_float! {
    /// The bits of an OCP E4M3 number, which is a kernel's `__hip_fp8_e4m3` or `__nv_fp8_e4m3`.
    Fp8E4M3(u8), "float8": float8::F8E4M3
}

bare_float! {
    /// The bits of an OCP E5M2 number, which is a kernel's `__hip_fp8_e5m2` or `__nv_fp8_e5m2`.
    Fp8E5M2(u8), "float8": float8::F8E5M2
}

bare_float! {
    /// The bits of a kernel's `__hip_fp8_e4m3_fnuz`, whose bias differs from [`Fp8E4M3`]'s.
    Fp8E4M3Fnuz(u8)
}

bare_float! {
    /// The bits of a kernel's `__hip_fp8_e5m2_fnuz`, whose bias differs from [`Fp8E5M2`]'s.
    Fp8E5M2Fnuz(u8)
}
