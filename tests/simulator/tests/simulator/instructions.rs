//! Instructions and modes that compilers seldom emit. The expected values follow the ISA manuals.

use crate::assembly::{Kernels, input};

/// The processors that have the code, the code, and each lane's result.
type Case = (&'static str, &'static str, fn(u32) -> u32);

const ALL: &str = "803 90c 942 1030 1100 1201";
const GCN: &str = "803 90c 942";
const SDWA: &str = "803 90c 942 1030";
const FROM_GFX9: &str = "90c 942 1030 1100 1201";
const RDNA: &str = "1030 1100 1201";
const ECC: &str = "942 950 906:sramecc+";
const NO_ECC: &str = "90c 1030 1100 1201 906:sramecc- 942:sramecc-";
const FROM_GFX11: &str = "1100 1201";

/// `value` where `valid`, and otherwise the 64 that these cases first put in v1.
fn or_old(valid: bool, value: u32) -> u32 {
    if valid { value } else { 64 }
}

#[rustfmt::skip]
const LANES: &[Case] = &[
    (ALL, "v_mov_b32 v1, v0 quad_perm:[3,2,1,0]", |i| i ^ 3),
    (ALL, "v_mov_b32 v1, 64 | v_mov_b32 v1, v0 row_shl:3", |i| or_old(i % 16 < 13, i + 3)),
    (ALL, "v_mov_b32 v1, 64 | v_or_b32 v1, v0, v1 row_shr:1 bound_ctrl:1", |i| 64 + if i % 16 == 0 { 0 } else { i - 1 }),
    (ALL, "v_mov_b32 v1, v0 row_ror:2", |i| i / 16 * 16 + (i + 14) % 16),
    (ALL, "v_mov_b32 v1, 64 | v_mov_b32 v1, v0 row_mirror row_mask:5 bank_mask:3", |i| or_old(i % 32 < 8, i ^ 15)),
    (GCN, "v_mov_b32 v1, v0 wave_rol:1", |i| (i + 1) % 64),
    (GCN, "v_mov_b32 v1, 64 | v_mov_b32 v1, v0 row_bcast:15 row_mask:10", |i| or_old(i & 16 != 0, i / 32 * 32 + 15)),
    (GCN, "v_mov_b32 v1, 64 | v_mov_b32 v1, v0 row_bcast:31 row_mask:12", |i| or_old(i >= 32, 31)),
    (RDNA, "v_mov_b32 v1, v0 row_share:5", |i| i / 16 * 16 + 5),
    (RDNA, "v_mov_b32 v1, v0 row_xmask:9", |i| i ^ 9),
    (RDNA, "v_mov_b32 v1, v0 dpp8:[7,6,5,4,3,2,1,0]", |i| i ^ 7),
    (FROM_GFX11, "v_add3_u32_e64_dpp v1, v0, v0, v0 row_half_mirror", |i| (i ^ 7) + 2 * i),
    (RDNA, "s_mov_b32 s4, 0x89abcdef | s_mov_b32 s5, 0x01234567 | v_permlanex16_b32 v1, v0, s4, s5", |i| i ^ 31),
    (FROM_GFX11, ".amdhsa_wavefront_size32 0 | v_permlane64_b32 v1, v0", |i| i ^ 32),
    (ALL, "ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,4) | s_waitcnt 0", |i| i ^ 4),
    (ALL, "ds_swizzle_b32 v1, v0 offset:swizzle(QUAD_PERM,1,1,2,2) | s_waitcnt 0", |i| i / 4 * 4 + 1 + i / 2 % 2),
    ("803 90c 942 1201", "ds_bpermute_b32 v1, v27, v0 offset:20 | s_waitcnt 0", |i| (i + 5) % 64),
    ("1030 1100", "ds_bpermute_b32 v1, v27, v0 offset:20 | s_waitcnt 0", |i| i / 32 * 32 + (i + 5) % 32),
    (GCN, "ds_permute_b32 v1, v27, v0 offset:20 | s_waitcnt 0", |i| (i + 59) % 64),
    (GCN, "v_readlane_b32 s4, v27, 40 | v_mov_b32 v1, 64 | v_writelane_b32 v1, s4, 33", |i| or_old(i == 33, 160)),
    (GCN, "v_cmpx_lt_u32 vcc, 36, v0 | v_readfirstlane_b32 s4, v0 | s_mov_b64 exec, -1 | v_mov_b32 v1, s4", |_| 37),
    (GCN, "v_mbcnt_lo_u32_b32 v1, -2, 0 | v_mbcnt_hi_u32_b32 v1, 1, v1", |i| i.clamp(1, 33) - 1),
    ("803 1030 1100 1201", "v_mov_b32 v7, v0 | s_mov_b32 m0, 3 | v_movrels_b32 v2, v4 | v_movreld_b32 v5, v2 | v_mov_b32 v1, v8", |i| i),
    ("90c 942", "v_mov_b32 v7, v0 | s_set_gpr_idx_on 3, gpr_idx(SRC0,DST) | v_not_b32 v2, v4 | s_set_gpr_idx_off | v_mov_b32 v1, v5", |i| !i),
    (FROM_GFX9, "v_mov_b32 v2, v0 | v_mov_b32 v1, 1 | v_swap_b32 v1, v2 | v_lshlrev_b32 v1, v2, v1", |i| 2 * i),
    (FROM_GFX11, ".amdhsa_wavefront_size32 1 | v_mov_b32 v2, 3 | v_mov_b32 v1, v0 | v_dual_mov_b32 v2, v1 :: v_dual_add_nc_u32 v1, 4, v2 | v_lshlrev_b32 v1, v1, v2", |i| i << 7),
    ("942", "v_accvgpr_write_b32 a3, v0 | v_accvgpr_mov_b32 a1, a3 | v_accvgpr_read_b32 v1, a1", |i| i),
    ("950", "v_mov_b32 v1, v0 | v_mov_b32 v2, v27 | v_permlane32_swap_b32 v1, v2", |i| if i < 32 { i } else { 4 * (i - 32) }),
];

#[rustfmt::skip]
const HALVES: &[Case] = &[
    (SDWA, "v_mov_b32 v2, 0x8180ff00 | v_mov_b32_sdwa v1, sext(v2) src0_sel:BYTE_2", |_| -128i32 as u32),
    (SDWA, "v_mov_b32 v1, -1 | v_mov_b32_sdwa v1, v0 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE", |i| 0xffff_00ff | i << 8),
    (SDWA, "v_mov_b32_sdwa v1, v27 dst_sel:BYTE_2 dst_unused:UNUSED_SEXT", |i| (i32::from((4 * i) as i8) << 16) as u32),
    (SDWA, "v_not_b32_sdwa v1, v0 dst_sel:WORD_0 dst_unused:UNUSED_PAD", |i| 0xffff - i),
    (GCN, "v_mov_b32 v1, -1 | v_add_u16 v1, 1, v0", |i| i + 1),
    (RDNA, "v_mov_b32 v1, -1 | v_add_nc_u16 v1, 1, v0", |i| 0xffff_0001 + i),
    ("90c 942", "v_mov_b32 v1, 7 | v_mad_u16 v1, v0, 2, 1 op_sel:[0,0,0,1]", |i| (2 * i + 1) << 16 | 7),
    // v_mov_b16 v1.h, v0.l
    (FROM_GFX11, "v_mov_b32 v1, 7 | .long 0x7f023900", |i| i << 16 | 7),
    (FROM_GFX9, "v_mov_b32 v2, 0xfff00001 | v_pk_add_u16 v1, v2, v0 op_sel_hi:[1,0] clamp", |i| (0xfff0 + i).min(0xffff) << 16 | (1 + i)),
    // (1, 2) times (-2, 1)
    (FROM_GFX9, "v_mov_b32 v2, 0x40003c00 | v_pk_mul_f16 v1, v2, v2 op_sel:[0,1] op_sel_hi:[1,0] neg_lo:[0,1]", |_| 0x4000_c000),
    ("942 1030 1100 1201", "v_mov_b32 v2, 0x40003c00 | v_fma_mix_f32 v1, v2, 4.0, -v2 op_sel:[1,0,0] op_sel_hi:[1,0,1]", |_| 7f32.to_bits()),
    ("942 1030 1100 1201", "v_mov_b32 v2, 0x40003c00 | v_dot2_f32_f16 v1, v2, v2, 0.5 neg_hi:[1,0,0]", |_| (-2.5f32).to_bits()),
    ("942 1030", "v_mov_b32 v2, 0xff02ff02 | v_dot4_i32_i8 v1, v2, v2, v0", |i| 10 + i),
    (FROM_GFX11, "v_mov_b32 v2, 0xff | v_dot4_i32_iu8 v1, v0, v2, 0 neg_lo:[0,1,0]", u32::wrapping_neg),
    ("942", "v_mov_b32 v2, 1.0 | v_mov_b32 v3, 4.0 | v_pk_add_f32 v[0:1], v[2:3], v[2:3] op_sel_hi:[1,0] neg_hi:[0,1]", |_| 3f32.to_bits()),
    ("950", "v_lshlrev_b32 v1, 26, v0 | v_prng_b32 v1, v1", |i| (i << 27) ^ (i / 32 * 197)),
    ("942", ".amdhsa_fp16_overflow 1 | v_mov_b32 v2, 1e9 | v_mov_b32 v1, 0 | v_cvt_pk_fp8_f32 v1, v2, -v2", |_| 0xff7f),
    ("950", "v_bitop3_b32 v1, v0, v27, 12 bitop3:0xca", |i| i & (4 * i) | !i & 12),
];

#[rustfmt::skip]
const MODES: &[Case] = &[
    (ALL, ".amdhsa_float_denorm_mode_32 3 | v_mul_f32 v1, 2.0, v0", |i| 2 * i),
    (ALL, ".amdhsa_float_denorm_mode_32 0 | v_mul_f32 v1, -2.0, v0", |_| 0x8000_0000),
    (ALL, ".amdhsa_float_denorm_mode_16_64 0 | v_mov_b32 v1, 0 | v_add_f16 v1, v0, v0", |_| 0),
    (ALL, "s_setreg_imm32_b32 hwreg(1, 4, 2), 3 | v_add_f32 v1, v0, v0", |i| 2 * i),
    (ALL, ".amdhsa_float_round_mode_32 1 | v_mov_b32 v2, 1.0 | v_add_f32 v1, 1e-30, v2", |_| 1f32.next_up().to_bits()),
    (ALL, ".amdhsa_float_round_mode_32 2 | v_sub_f32 v1, 1.0, 1.0", |_| 0x8000_0000),
    (ALL, ".amdhsa_float_round_mode_32 3 | v_cvt_f32_u32 v1, -1", |_| 0x4f7f_ffff),
    (RDNA, "s_round_mode 3 | v_mov_b32 v2, 3e38 | v_mul_f32 v1, v2, v2", |_| f32::MAX.to_bits()),
    (ALL, ".amdhsa_float_round_mode_16_64 2 | v_mov_b32 v2, 1 | v_mov_b32 v3, 0 | v_add_f64 v[0:1], 1.0, -v[2:3]", |_| 0x3fef_ffff),
    (SDWA, ".amdhsa_ieee_mode 0 | v_cvt_f32_u32 v2, v0 | v_add_f32 v1, v2, v2 div:2", |i| (i as f32).to_bits()),
    (SDWA, ".amdhsa_ieee_mode 1 | v_mov_b32 v2, 0x7f800001 | v_max_f32 v1, 1.0, v2", |_| 0x7fc0_0001),
    (SDWA, ".amdhsa_ieee_mode 0 | v_mov_b32 v2, 0x7f800001 | v_max_f32 v1, 1.0, v2", |_| 1f32.to_bits()),
    (ALL, "v_cvt_f32_u32 v2, v0 | v_fma_f32 v1, v2, 0.5, -4.0 clamp", |i| (i as f32 / 2.0 - 4.0).clamp(0.0, 1.0).to_bits()),
    (ALL, "v_mov_b32 v2, -1 | v_add_f32 v1, v2, v2 clamp", |_| 0),
    // Registers that the descriptor does not ask for.
    (ALL, "v_and_b32 v1, s12, v9", |_| 0x7fba_dbad),
];

#[rustfmt::skip]
const SCALARS: &[Case] = &[
    (ALL, "s_bfe_i32 s4, 48, 0x20004 | v_mov_b32 v1, s4", |_| !0),
    (ALL, "s_wqm_b32 s4, 0x10200 | v_mov_b32 v1, s4", |_| 0xf0f00),
    (ALL, "s_mov_b32 s4, 0x7fffffff | s_addk_i32 s4, 1 | s_addc_u32 s4, s4, 4 | v_mov_b32 v1, s4", |_| 0x8000_0005),
    (ALL, "s_mov_b32 s8, 5 | s_mov_b32 m0, 4 | s_movrels_b32 s5, s4 | s_movreld_b32 s6, s5 | v_mov_b32 v1, s10", |_| 5),
    (ALL, "s_cmp_eq_u32 1, 1 | s_lshl_b32 s4, src_scc, 3 | v_mov_b32 v1, s4", |_| 8),
    (FROM_GFX9, "s_call_b64 s[4:5], 1f | s_branch 2f | 1: v_mov_b32 v1, v0 | s_setpc_b64 s[4:5] | 2:", |i| i),
    ("1201", "s_cvt_f32_u32 s4, 9 | v_s_sqrt_f32 s5, s4 | s_fmac_f32 s4, s5, 2.0 | v_mov_b32 v1, s4", |_| 15f32.to_bits()),
    ("90c 942", "s_mov_b32 s4, 5 | s_store_dword s4, s[20:21], 0 | s_atomic_add s4, s[20:21], 0 glc | s_load_dword s5, s[20:21], 0 | s_waitcnt 0 | v_mov_b32 v1, s5", |_| 10),
];

#[rustfmt::skip]
const MEMORY: &[Case] = &[
    (ALL, "RESOURCE | buffer_load_dwordx2 v[0:1], v27, s[4:7], s8 offen offset:4 | s_waitcnt 0", |i| if i < 30 { input(i + 2) } else { 0 }),
    (ALL, "RESOURCE | buffer_load_sbyte v1, v0, s[4:7], s8 offen | s_waitcnt 0", |i| (input(i / 4) >> (i % 4 * 8)) as i8 as u32),
    (FROM_GFX9, "RESOURCE | s_or_b32 s5, s5, 8 << 16 | s_mov_b32 s6, 10 | s_mov_b32 s7, 0x01027fac | buffer_load_dword v1, v0, s[4:7], s8 idxen | s_waitcnt 0", |i| if i < 10 { input(2 * i) } else { 0 }),
    (ALL, "RESOURCE | s_buffer_load_dwordx2 s[10:11], s[4:7], 124 | s_waitcnt 0 | s_xor_b32 s10, s10, s11 | v_mov_b32 v1, s10", |_| input(31)),
    ("90c 1030", "RESOURCE | s_mov_b32 m0, 16 | buffer_load_dword v27, s[4:7], s8 offen lds | s_waitcnt 0 | v_and_b32 v2, 124, v27 | ds_read_b32 v1, v2 offset:16 | s_waitcnt 0", |i| input(i % 32)),
    (ALL, "RESOURCE | s_mov_b32 s7, 0x30014fac + ((.amdgcn.gfx_generation_number < 10) & 0x10000) | buffer_load_format_x v1, v27, s[4:7], s8 offen | s_waitcnt 0", |i| if i < 32 { input(i) } else { 0 }),
    (GCN, "RESOURCE | tbuffer_load_format_xyzw v[0:3], off, s[4:7], s8 format:[BUF_DATA_FORMAT_8_8_8_8,BUF_NUM_FORMAT_SNORM] | s_waitcnt 0 | v_sub_f32 v1, v1, v2", |_| 2f32.to_bits()),
    (RDNA, "RESOURCE | tbuffer_load_format_xyzw v[0:3], off, s[4:7], s8 format:[BUF_FMT_8_8_8_8_SNORM] | s_waitcnt 0 | v_sub_f32 v1, v1, v2", |_| 2f32.to_bits()),
    (RDNA, "RESOURCE | tbuffer_load_format_d16_xy v1, off, s[4:7], s8 format:[BUF_FMT_8_8_SINT] offset:2 | s_waitcnt 0", |_| 0xff81_ff80),
    (RDNA, "RESOURCE | s_mov_b64 s[4:5], s[20:21] | s_mov_b32 s6, 256 | v_mov_b32 v2, 0.5 | v_mov_b32 v3, 4.0 | tbuffer_store_format_xy v[2:3], v27, s[4:7], s8 format:[BUF_FMT_16_16_UNORM] offen | s_endpgm", |_| 0xffff_8000),
    (NO_ECC, "v_mov_b32 v1, 7 | global_load_sbyte_d16_hi v1, v27, s[22:23] offset:2 | s_waitcnt 0", |_| 0xff80_0007),
    (ECC, "v_mov_b32 v1, 7 | global_load_sbyte_d16_hi v1, v27, s[22:23] offset:2 | s_waitcnt 0", |_| 0xff80_0000),
    (ECC, "v_mov_b32 v1, 7 | global_load_short_d16_hi v1, v27, s[22:23] | s_waitcnt 0", |i| input(i) << 16),
    (NO_ECC, "v_mov_b32 v1, -1 | ds_write_b32 v27, v0 | ds_read_u16_d16 v1, v27 | s_waitcnt 0", |i| 0xffff_0000 | i),
    (ECC, "v_mov_b32 v1, -1 | ds_write_b32 v27, v0 | ds_read_u16_d16 v1, v27 | s_waitcnt 0", |i| i),
    (ECC, "RESOURCE | v_mov_b32 v1, -1 | buffer_load_sbyte_d16 v1, off, s[4:7], s8 offset:2 | s_waitcnt 0", |_| 0xff80),
    (ECC, "RESOURCE | v_mov_b32 v1, -1 | tbuffer_load_format_d16_x v1, off, s[4:7], s8 format:[BUF_DATA_FORMAT_8,BUF_NUM_FORMAT_UINT] offset:2 | s_waitcnt 0", |_| 0x80),
    (FROM_GFX9, "v_mov_b32 v2, 8 | scratch_store_dword v2, v0, off offset:4 | s_mov_b32 s4, 12 | scratch_load_dword v1, off, s4 | s_waitcnt 0", |i| i),
    (ALL, "v_not_b32 v2, v0 | ds_write2st64_b32 v27, v0, v2 offset0:1 offset1:2 | v_mov_b32 v0, v27 | ds_read2_b32 v[0:1], v0 offset0:64 offset1:128 | s_waitcnt 0", |i| !i),
    (GCN, "v_mov_b32 v2, 0 | v_mov_b32 v3, 9 | ds_write_b32 v2, v2 | ds_inc_rtn_u32 v1, v2, v3 | s_waitcnt 0", |i| i % 10),
    (SDWA, "ds_write_b32 v27, v0 | v_mov_b32 v2, 5 | ds_cmpst_b32 v27, v2, v27 | ds_read_b32 v1, v27 | s_waitcnt 0", |i| if i == 5 { 20 } else { i }),
    (FROM_GFX11, "ds_write_b32 v27, v0 | v_mov_b32 v2, 5 | ds_cmpstore_b32 v27, v27, v2 | ds_read_b32 v1, v27 | s_waitcnt 0", |i| if i == 5 { 20 } else { i }),
    ("90c 942", "v_mov_b32 v2, 0 | ds_write_b32 v2, v2 | s_mov_b32 m0, 0 | ds_append v1 | ds_append v1 | s_waitcnt 0", |_| 64),
];

/// A raw buffer in s[4:7] over the first 128 bytes of the input, and a zero in s8.
const RESOURCE: &str =
    "s_mov_b64 s[4:5], s[22:23] | s_mov_b32 s6, 128 | s_mov_b32 s7, 0x31027fac | s_mov_b32 s8, 0";

#[test]
fn lanes_get_what_the_manuals_say() {
    let mut failures = Vec::new();
    for processor in ALL
        .split(' ')
        .chain(["950", "906:sramecc+", "906:sramecc-", "942:sramecc-"])
    {
        let cases = [LANES, HALVES, MODES, SCALARS, MEMORY].concat();
        let cases = Vec::from_iter(
            cases
                .into_iter()
                .filter(|case| case.0.split(' ').any(|it| it == processor)),
        );
        let bodies = Vec::from_iter(cases.iter().map(|&(_, code, _)| {
            let wide = processor.len() == 4 && !code.contains("wavefront_size32");
            code.replace("RESOURCE", RESOURCE)
                + if wide {
                    "| .amdhsa_wavefront_size32 0"
                } else {
                    ""
                }
        }));
        let kernels = Kernels::new(
            &format!("gfx{processor}"),
            &Vec::from_iter(bodies.iter().map(String::as_str)),
        );
        for (index, (_, code, expected)) in cases.into_iter().enumerate() {
            let expected: [u32; 64] = std::array::from_fn(|lane| expected(lane as u32));
            match kernels.run(index) {
                Ok(results) if results == expected => {}
                Ok(results) => failures.push(format!(
                    "gfx{processor}: {code}\n got {results:x?}\n not {expected:x?}"
                )),
                Err(error) => failures.push(format!("{code}\n{error}")),
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
