// Measures from the kernel's label, so the 256 bytes of the header are part of its meaning.
.hsa_code_object_version 2,1
.hsa_code_object_isa
.include "include/scale.inc"

.text
.p2align 8
.weak measuring
.amdgpu_hsa_kernel measuring
measuring:
    .amd_kernel_code_t
        enable_sgpr_kernarg_segment_ptr = 1
        user_sgpr_count = 2
        enable_sgpr_workgroup_id_x = 1
        granulated_wavefront_sgpr_count = 1
        kernarg_segment_byte_size = 12
    .end_amd_kernel_code_t
first:
    v_mov_b32 v3, first - measuring
    scale .option.machine_version_major, v3
