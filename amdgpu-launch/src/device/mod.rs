//! Finding and opening devices.

pub(crate) mod discovery;
