//! The versions of the code object ABI.

use std::fmt;

/// The version of the code object ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum CodeObjectVersion {
    /// Loads on ROCm 4.1 and later.
    V4 = 4,
    /// Loads on ROCr 5.2 and later, but not on HIP 5.2.
    V5 = 5,
    /// Loads on ROCm 6.2 and later. Generic targets need it.
    V6 = 6,
}

impl CodeObjectVersion {
    /// The number that `-mcode-object-version` takes.
    pub fn number(self) -> u32 {
        self as u32
    }

    /// The version with this number, if it is supported.
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::V4, Self::V5, Self::V6]
            .into_iter()
            .find(|version| version.number() == number)
    }
}

impl fmt::Display for CodeObjectVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.number())
    }
}
