// y[i] = y[i] * n + bias for groups of 64, on gfx8 to gfx11.
// Expects the arguments (y, n) at s[0:1], the group in s2 and the work-item in v0.
.macro scale generation, bias
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_load_dword s6, s[0:1], 8
    s_lshl_b32 s2, s2, 6
    v_or_b32 v0, s2, v0
    v_lshlrev_b32 v0, 2, v0
    s_waitcnt lgkmcnt(0)
  .if \generation == 8
    v_mov_b32 v1, s5
    v_add_u32 v0, vcc, s4, v0
    v_addc_u32 v1, vcc, 0, v1, vcc
    flat_load_dword v2, v[0:1]
  .else
    global_load_dword v2, v0, s[4:5]
  .endif
    s_waitcnt vmcnt(0) lgkmcnt(0)
    v_mad_u32_u24 v2, v2, s6, \bias
  .if \generation == 8
    flat_store_dword v[0:1], v2
  .else
    global_store_dword v0, v2, s[4:5]
  .endif
    s_endpgm
.endm
