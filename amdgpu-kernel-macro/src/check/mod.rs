//! The third pass: comparing each declaration with its kernel's signature.
//!
//! It reports all that tokens can show: counts, kinds, names and primitive types. An alias or a
//! struct becomes a deferred check, which a generated constant makes.

mod declaration;
mod findings;
mod form;
mod pairing;
mod params;

pub(crate) use declaration::{Body, Checked, check};
pub(crate) use findings::Deferred;
