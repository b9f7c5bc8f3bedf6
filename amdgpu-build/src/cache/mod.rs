//! The build cache: what decides a result, and where results are kept.
//!
//! A [`Key`] holds what is known before a job runs, and [`Inputs`] the files that the job turned
//! out to depend on. [`Memo`] joins the two over the [`Store`] on disk.

mod inputs;
mod key;
mod listing;
mod memo;
mod snapshot;
mod store;

pub(crate) use inputs::{Inputs, Trace, is_absent};
pub(crate) use key::{Digest, Key, digest, hex};
pub(crate) use memo::{Memo, Product};
pub(crate) use store::{Location, Store};
