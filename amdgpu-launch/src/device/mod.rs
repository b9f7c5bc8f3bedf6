//! Finding devices and opening them. Only this folder chooses among the back ends.

pub(crate) mod discovery;
pub(crate) mod open;
pub(crate) mod presence;
#[cfg(feature = "sim")]
pub(crate) mod simulator;
