//! The checks that keep state of their own or study the code. Bounds are checked where memory is
//! accessed, and barriers where waves are scheduled.

pub(crate) mod atomic_code;
mod order;
pub(crate) mod origins;
pub(crate) mod races;
pub(crate) mod roles;
mod shadow;
mod uses;
pub(crate) mod waits;
mod written;
