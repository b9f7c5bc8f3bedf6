//! The priority of a stream.

/// Whose work the GPU starts first, among streams that have some ready. Work that has started is
/// not interrupted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// After all others.
    Low,
    /// That of the default stream.
    #[default]
    Normal,
    /// Before all others.
    High,
}
