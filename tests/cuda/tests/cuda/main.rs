//! Kernels in CUDA, run on the simulator. The expected values are computed here, from the meanings
//! in NVIDIA's programming guide.

mod floats;
mod groups;
mod integers;
mod vectors;
mod warps;
