//! What a generic function calls to choose among its kernels.

use std::fmt::Debug;

use crate::error::{Error, error};

/// Where the type with this identity is among `members`.
pub const fn position(identity: u64, members: &[u64]) -> Option<usize> {
    let mut index = 0;
    while index < members.len() {
        if members[index] == identity {
            return Some(index);
        }
        index += 1;
    }
    None
}

/// Whether two members have one identity.
pub const fn has_repeats(mut members: &[u64]) -> bool {
    while let [first, rest @ ..] = members {
        if position(*first, rest).is_some() {
            return true;
        }
        members = rest;
    }
    false
}

/// The error for an argument that picks no kernel.
#[cold]
pub fn no_member(wanted: &str, found: &dyn Debug) -> Error {
    error!(InvalidArgument, "{wanted}, and it is {found:?}")
}

/// The error for an `#[optional]` kernel that was not built for this choice of members.
#[cold]
pub fn no_instance(kernel: &str, generics: &[(&str, &[&str])], choice: &[usize]) -> Error {
    let mut settings = Vec::new();
    for ((name, members), &index) in generics.iter().zip(choice) {
        settings.push(format!("`{name} = {}`", members[index]));
    }
    error!(
        NotFound,
        "kernel `{kernel}` is not built for {} on any target; add that instance to its source",
        settings.join(", ")
    )
}
