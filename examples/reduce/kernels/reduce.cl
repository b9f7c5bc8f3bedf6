// Each work-group adds its elements in local memory. Its size must be a power of two.
kernel void sum(uint n, global const uint *values, local uint *partial, global uint *total) {
    size_t i = get_global_id(0), lane = get_local_id(0);
    partial[lane] = i < n ? values[i] : 0;
    for (size_t step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < step) partial[lane] += partial[lane + step];
    }
    if (lane == 0) atomic_add(total, partial[0]);
}
