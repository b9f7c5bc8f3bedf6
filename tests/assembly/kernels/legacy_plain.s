// The least that a v2 kernel says, with the old names of the fields and no metadata.
.hsa_code_object_version 2,0
.hsa_code_object_isa
.include "include/scale.inc"

.text
.p2align 8
.amdgpu_hsa_kernel plain
plain:
    .amd_kernel_code_t
        enable_sgpr_kernarg_segment_ptr = 1
        is_ptr64 = 1
        compute_pgm_rsrc1_vgprs = 0     ; four registers
        compute_pgm_rsrc1_sgprs = 1
        compute_pgm_rsrc2_user_sgpr = 2
        compute_pgm_rsrc2_tgid_x_en = 1
        kernarg_segment_byte_size = 12
    .end_amd_kernel_code_t
    scale .option.machine_version_major, 3
