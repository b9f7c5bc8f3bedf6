// data[i] *= factor, in work-groups of 64. s[0:1] points to the arguments, and s2 is the group.
.text
.globl scale
.p2align 8
.type scale,@function
scale:
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_load_dword s6, s[0:1], 8
    v_lshl_add_u32 v0, s2, 6, v0
    v_lshlrev_b32 v0, 2, v0
    s_waitcnt lgkmcnt(0)
    global_load_dword v1, v0, s[4:5]
    s_waitcnt vmcnt(0)
    v_mul_f32 v1, s6, v1
    global_store_dword v0, v1, s[4:5]
    s_endpgm

.rodata
.p2align 6
.amdhsa_kernel scale
    .amdhsa_kernarg_size 12
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr 2
    .amdhsa_next_free_sgpr 7
.end_amdhsa_kernel
