//! The checks that keep state of their own. Bounds are checked where memory is accessed, and
//! barriers where waves are scheduled.

pub(crate) mod races;
pub(crate) mod waits;
