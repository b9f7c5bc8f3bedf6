//! What generated functions are made of when there is no kernel to launch.

/// Stops code generation, but not `cargo doc` or `cargo check`, for a kernel that was not built.
pub fn stand_in<T>() -> T {
    const {
        assert!(
            align_of::<T>() == 0,
            "this kernel was not compiled, because DOCS_RS is set and no compiler was found; \
             unset DOCS_RS to build a program"
        );
    }
    unreachable!("no type has an alignment of 0")
}

/// The parameter of a whole-bundle module's function that launches nothing. Nobody can make one.
#[derive(Debug)]
pub enum KernelNotSupported {}
