// A header that does not know which kernel it belongs to.
.macro header vgprs, sgprs, lds=0
    .amd_kernel_code_t
        enable_sgpr_kernarg_segment_ptr = 1
        user_sgpr_count = 2
        enable_sgpr_workgroup_id_x = 1
        /* Registers, in granules. */
        granulated_workitem_vgpr_count = (\vgprs - 1) / 4
        granulated_wavefront_sgpr_count = (\sgprs - 1) / 8
        workitem_vgpr_count = \vgprs
        wavefront_sgpr_count = \sgprs
        float_mode = FLOAT_MODE
        workgroup_group_segment_byte_size = \lds
        kernarg_segment_byte_size = 16
        priority = 1
    .end_amd_kernel_code_t
.endm
