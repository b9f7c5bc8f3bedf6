//! The one error type, and the parts that messages share.

use std::fmt;

/// Why some input was refused. The message says what was wanted and what was found.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(String);

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: String) -> Self {
        Self(message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

// `?` in `main` prints this form.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<object::Error> for Error {
    fn from(cause: object::Error) -> Self {
        error!("the code object is damaged or cut short ({cause}); build it again")
    }
}

macro_rules! error {
    ($($format:tt)*) => { $crate::Error::new(format!($($format)*)) };
}
macro_rules! bail {
    ($($format:tt)*) => { return Err($crate::error::error!($($format)*)) };
}
pub(crate) use {bail, error};

/// Items for a message, with commas between them, or `none`.
pub fn list(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() {
        "none".to_owned()
    } else {
        items.join(", ")
    }
}

/// The candidate that `typed` is most likely a misspelling of, if any is near enough.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let allowed = typed.len().div_ceil(3).min(8);
    candidates
        .into_iter()
        .filter(|name| name.len().abs_diff(typed.len()) <= allowed)
        .map(|name| {
            let lower = name.to_lowercase();
            let shared = lower.bytes().zip(typed.bytes()).take_while(|(a, b)| a == b);
            let distance = strsim::osa_distance(&typed, &lower);
            (distance, std::cmp::Reverse(shared.count()), name)
        })
        .min()
        .filter(|&(distance, ..)| distance <= allowed)
        .map(|(.., name)| name)
}
