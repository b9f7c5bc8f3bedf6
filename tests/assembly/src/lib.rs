//! The tests are in `tests/assembly`, and their kernels in `kernels`.
