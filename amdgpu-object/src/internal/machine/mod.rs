//! What this machine has: ROCm's installations, and a driver for an AMD GPU. The build, the run time
//! and the command line all ask here, so that they agree.

mod driver;
mod installations;
mod patterns;

pub use driver::Driver;
pub use installations::{Environment, Root, data_dir, roots, user_dir};
pub use patterns::{entries, expand, numbers};
