//! What checking a declaration finds.

use amdgpu_object::signature as device;
use syn::Error;

#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) errors: Vec<Error>,
    /// Checks of types that only the compiler can see into.
    pub(crate) deferred: Vec<Deferred>,
    /// The lines that end each message: the real signature, and a declaration to paste.
    pub(crate) help: String,
}

/// A check for a constant to make. Its message starts with `subject`.
pub(crate) enum Deferred {
    /// The type `host` is the device's.
    Type {
        host: Box<syn::Type>,
        device: device::Type,
        linked: device::LinkedStructs,
        subject: String,
    },
    /// Arguments that assembly takes in C's layout lie where its compiled twin has them.
    Offsets(Vec<u32>),
    /// The arguments fill the bytes that assembly takes.
    TotalSize { wanted: u32, subject: String },
}
