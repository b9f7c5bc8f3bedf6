//! The hardware modes that a target ID can set.

/// A hardware mode that code may depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Feature {
    /// Error correction in on-chip memory.
    Sramecc,
    /// Replay of memory accesses after a page fault.
    Xnack,
}

impl Feature {
    /// Both features, in the order that target IDs list them.
    pub const ALL: [Self; 2] = [Self::Sramecc, Self::Xnack];

    /// The spelling in a target ID.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sramecc => "sramecc",
            Self::Xnack => "xnack",
        }
    }
}
