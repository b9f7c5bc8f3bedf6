//! Run and check AMD GPU machine code on the CPU.
