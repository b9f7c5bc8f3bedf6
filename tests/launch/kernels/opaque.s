// store_sum(uchar a, uint *out, uint b) sets *out = a + b. Nothing here describes the arguments.
.text
.globl store_sum
.p2align 8
.type store_sum, @function
store_sum:
    s_load_dwordx4 s[4:7], s[0:1], 0
    s_load_dword s2, s[0:1], 16
    s_waitcnt lgkmcnt(0)
    s_add_u32 s2, s2, s4
    v_mov_b32 v0, s6
    v_mov_b32 v1, s7
    v_mov_b32 v2, s2
    flat_store_dword v[0:1], v2
    s_endpgm

.macro descriptor extra:vararg
.amdhsa_kernel store_sum
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 20
    .amdhsa_next_free_vgpr 8
    .amdhsa_next_free_sgpr 16
    \extra
.end_amdhsa_kernel
.endm

.rodata
.p2align 6
.if .amdgcn.gfx_generation_number == 9 && (.amdgcn.gfx_generation_minor > 0 || .amdgcn.gfx_generation_stepping == 10)
    descriptor .amdhsa_accum_offset 4
.else
    descriptor
.endif

// A variable that claims more than the object holds.
.data
.globl overstated
.type overstated, @object
overstated: .long 0
.size overstated, 0x100000
