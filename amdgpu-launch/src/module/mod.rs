//! Bundles loaded on a device.

pub(crate) mod bundle;
pub(crate) mod declared;
pub(crate) mod embedded;
pub(crate) mod loaded;
pub(crate) mod substitute;
