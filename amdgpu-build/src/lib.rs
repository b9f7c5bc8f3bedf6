//! Compile AMD GPU kernels into fat bundles from build.rs.
