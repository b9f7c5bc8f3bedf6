//! Graphs: operations that are recorded once, ordered by their memory, and replayed often.
//!
//! [`record`] turns a stream's calls into [`node`]s. [`order`] finds which may run side by side, and
//! [`replay`] submits them together.

pub(crate) mod node;
mod order;
pub(crate) mod record;
pub(crate) mod replay;
