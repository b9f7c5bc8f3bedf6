//! The runtimes, behind the traits of [`raw`].
//!
//! A back end only talks to its runtime, and states its [`capabilities`]. `hip`, `hsa` and `sim`
//! each implement the traits, and a [`context::Context`] holds the result for the layers above.

#[macro_use]
pub(crate) mod library;

pub(crate) mod assertions;
pub(crate) mod capabilities;
pub(crate) mod context;
pub(crate) mod dispatch;
mod exit;
pub(crate) mod hip;
pub(crate) mod hsa;
pub(crate) mod location;
pub(crate) mod priority;
pub(crate) mod properties;
pub(crate) mod raw;
pub(crate) mod roctx;
mod search;
#[cfg(feature = "sim")]
pub(crate) mod sim;
pub(crate) mod watch;
