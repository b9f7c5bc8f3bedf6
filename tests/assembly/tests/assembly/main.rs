//! Modern and legacy assembly, from source to result.

mod accepted;
mod errors;
mod legacy;
mod modern;
mod project;
mod running;
