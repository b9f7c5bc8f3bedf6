// Built in several ways, because each code object version passes a launch's shape differently.

// For each work-item and axis: its global, group and local IDs, and its group's size and count.
kernel void describe(global uint *out) {
    size_t x = get_global_id(0) - get_global_offset(0);
    size_t y = get_global_id(1) - get_global_offset(1);
    size_t z = get_global_id(2) - get_global_offset(2);
    out += 15 * ((z * get_global_size(1) + y) * get_global_size(0) + x);
    for (uint axis = 0; axis < 3; axis++) {
        *out++ += get_global_id(axis);
        *out++ += get_group_id(axis);
        *out++ += get_local_id(axis);
        *out++ += get_local_size(axis);
        *out++ += get_num_groups(axis);
    }
}

kernel void dimensions(global uint *out) {
    *out = get_work_dim();
}

// The work-items that each axis was enqueued with, and a fourth that there is not; then the waves.
kernel void enqueued(global uint *out) {
    for (uint axis = 0; axis < 4; axis++)
        out[axis] = get_enqueued_local_size(axis);
    out[4] = get_enqueued_num_sub_groups();
}

// Each work-item reads its mirror image's element of four arrays, which must not overlap.
kernel void mirror(local uchar *bytes, local ulong *longs, global ulong *out, local uint4 *quads) {
    local uint fixed[64];
    uint i = get_local_id(0), j = get_local_size(0) - 1 - i;
    bytes[i] = i;
    longs[i] = (ulong)i << 32;
    quads[i] = (uint4)(i << 8, 0, 0, i << 16);
    fixed[i] = i << 24;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = bytes[j] + longs[j] + quads[j].x + quads[j].w + fixed[j];
}

// The array is indexed by data, so it lives in scratch.
kernel void permute(global uint *data) {
    volatile uint table[300];
    uint i = get_global_id(0);
    for (uint k = 0; k < 300; k++)
        table[k] = k * k + i;
    data[i] = table[data[i] % 300];
}
