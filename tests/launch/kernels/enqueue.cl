kernel void parent(global uint *out) {
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{ *out = 1; });
}

kernel void bystander(global uint *out) {
    *out = 41;
}
