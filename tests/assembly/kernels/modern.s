// One file for four generations. YAML reads both argument names as booleans, and the kernel's name
// is not its label.
.include "include/scale.inc"

.ifndef BIAS
.set BIAS, 1
.endif

.text
.globl entry
.p2align 8
.type entry,@function
entry:
    scale .amdgcn.gfx_generation_number, BIAS

.rodata
.amdhsa_kernel entry
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
    .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
.end_amdhsa_kernel

.macro describe wave
.amdgpu_metadata
amdhsa.version: [1, 1]
amdhsa.kernels:
  - .name: scale
    .symbol: entry.kd
    .kernarg_segment_size: 12
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: \wave
    .sgpr_count: 8
    .vgpr_count: 3
    .max_flat_workgroup_size: 64
    .reqd_workgroup_size: [64, 1, 1]
    .args:
      - { .name: y, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }
      - .name: n
        .offset: 8
        .size: 4
        .value_kind: by_value
.end_amdgpu_metadata
.endm

.if .amdgcn.gfx_generation_number >= 10
    describe 32
.else
    describe 64
.endif
