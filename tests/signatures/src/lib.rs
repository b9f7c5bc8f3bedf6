//! Tests of `kernel!` as users write it.

pub mod echo;
pub mod inference;
