kernel void count_bytes(global const uchar *data, global uint *bins) {
    atomic_inc(&bins[data[get_global_id(0)]]);
}

kernel void mark_lanes(global uint *lanes) { lanes[get_local_id(0)] = get_local_size(0); }

__attribute__((reqd_work_group_size(4, 1, 1))) kernel void fixed(global uint *out) {
    out[get_global_id(0)] = 4;
}

kernel void enqueued(global uint *out) { *out = get_enqueued_local_size(0); }

__attribute__((reqd_work_group_size(1, 2, 1))) kernel void count_axes(global uint *out) {
    *out = get_work_dim();
}
