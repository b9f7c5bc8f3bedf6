// One kernel for each kind of work that the benchmark times.

kernel void streaming(float a, global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] = a * x[i] + y[i];
}

kernel void naive_product(int n, global const float *a, global const float *b, global float *c) {
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

#define TILE 16

kernel void tiled_product(int n, global const float *a, global const float *b, global float *c) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

kernel void reduction(global const float *x, global float *sums, local float *partial) {
    uint lane = get_local_id(0);
    partial[lane] = x[get_global_id(0)];
    for (uint step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < step)
            partial[lane] += partial[lane + step];
    }
    if (lane == 0)
        sums[get_group_id(0)] = partial[0];
}

// The length of each work-item's Collatz sequence.
kernel void divergent_loop(global uint *lengths) {
    uint value = get_global_id(0) + 1, steps = 0;
    for (; value != 1; steps++)
        value = value % 2 ? 3 * value + 1 : value / 2;
    lengths[get_global_id(0)] = steps;
}

kernel void transcendental(global const float *x, global float *y) {
    size_t i = get_global_id(0);
    float value = x[i];
    y[i] = sin(value) * exp(-value) + log(value + 1) * sqrt(value);
}

// A histogram, gathered in LDS and then added to the global one.
kernel void atomics(global const float *x, global uint *bins) {
    local uint counts[256];
    uint lane = get_local_id(0);
    counts[lane] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&counts[(uint)(x[get_global_id(0)] * 256) % 256]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[lane], counts[lane]);
}

// Touches one word, however large the grid.
kernel void last_writes(global uint *count) {
    if (get_global_id(0) == get_global_size(0) - 1)
        *count += 1;
}
