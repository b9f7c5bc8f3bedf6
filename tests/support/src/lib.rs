//! What the test crates share.
