//! Launch typed AMD GPU kernels through HIP, HSA or a simulator.
