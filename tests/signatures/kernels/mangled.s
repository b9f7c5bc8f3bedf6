// template <typename T, unsigned N> __global__ void math::idle(T *), for float and 2.
.text
.globl _ZN4math4idleIfLj2EEEvPT_
.p2align 8
.type _ZN4math4idleIfLj2EEEvPT_,@function
_ZN4math4idleIfLj2EEEvPT_:
    s_endpgm

.rodata
.p2align 6
.amdhsa_kernel _ZN4math4idleIfLj2EEEvPT_
    .amdhsa_kernarg_size 8
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr 1
    .amdhsa_next_free_sgpr 2
.end_amdhsa_kernel
