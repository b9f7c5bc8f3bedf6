// No metadata, no alignment, no .globl and no .type.
.include "include/scale.inc"

bare:
    scale .amdgcn.gfx_generation_number, 2

.rodata
.amdhsa_kernel bare
    .amdhsa_kernarg_size 12
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr 3
    .amdhsa_next_free_sgpr 7
.end_amdhsa_kernel
