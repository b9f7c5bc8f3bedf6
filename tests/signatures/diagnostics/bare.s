.text
.globl bare
.p2align 8
.type bare,@function
bare:
    s_endpgm

.rodata
.p2align 6
.amdhsa_kernel bare
    .amdhsa_kernarg_size 16
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr 1
    .amdhsa_next_free_sgpr 2
.end_amdhsa_kernel
