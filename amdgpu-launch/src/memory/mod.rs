//! Allocations and transfers.

pub(crate) mod allocation;
pub(crate) mod retired;
pub(crate) mod transfer;
