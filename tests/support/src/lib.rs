//! What the test crates share.

pub mod rocm;
