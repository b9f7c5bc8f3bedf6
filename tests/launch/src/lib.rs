//! The checks that every back end of `amdgpu-launch` must pass, and the kernels that they launch.

pub mod kernels;
pub mod suite;

use amdgpu_launch::{Error, ErrorKind, Result};

/// The error of a call that must fail with this kind, and say each of `words`.
#[track_caller]
pub fn refused<T>(result: Result<T>, kind: ErrorKind, words: &[&str]) -> Error {
    let Err(error) = result else {
        panic!("expected a {kind:?} error that says {words:?}, and the call succeeded");
    };
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(
            error.to_string().contains(word),
            "`{word}` is not in: {error}"
        );
    }
    error
}
