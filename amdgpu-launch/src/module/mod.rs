//! Code on a device: choosing a bundle's object, loading it, and finding its kernels and variables.
//!
//! The program's own bundles load at first use, through [`embedded`].

pub(crate) mod bundle;
pub(crate) mod choose;
pub(crate) mod declared;
pub(crate) mod embedded;
pub(crate) mod loaded;
pub(crate) mod substitute;
