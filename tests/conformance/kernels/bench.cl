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

#if defined __GFX11__ || defined __GFX12__
#define WAVE 32
#elif defined __gfx908__ || defined __gfx90a__ || defined __gfx942__ || defined __gfx950__
#define WAVE 64
#endif

// A times the transpose of B, in half precision. A group of 64 fills 16 rows of 32 columns.
#ifdef WAVE
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel void matrix_product(int n, global const half *a, global const half *b, global float *c) {
    int lane = get_local_id(0) % WAVE, own = lane % 16, part = lane / 16, top = get_group_id(1) * 16;
    for (int tile = get_local_id(0) / WAVE; tile < 2; tile += 64 / WAVE) {
        int left = get_group_id(0) * 32 + tile * 16;
        global const half *row = a + (top + own) * n, *column = b + (left + own) * n;
        global float *out = c + top * n + left + own;
#if defined __GFX11__
        float8 sums = 0;
        for (int k = 0; k < n / 16; k++)
            sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(vload16(k, row), vload16(k, column), sums);
        for (int i = 0; i < 8; i++)
            out[(2 * i + part) * n] = sums[i];
#elif defined __GFX12__
        float8 sums = 0;
        for (int k = part; k < n / 8; k += 2)
            sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(vload8(k, row), vload8(k, column), sums);
        for (int i = 0; i < 8; i++)
            out[(8 * part + i) * n] = sums[i];
#else
        float4 sums = 0;
        for (int k = part; k < n / 4; k += 4)
            sums = __builtin_amdgcn_mfma_f32_16x16x16f16(vload4(k, row), vload4(k, column), sums, 0, 0, 0);
        for (int i = 0; i < 4; i++)
            out[(4 * part + i) * n] = sums[i];
#endif
    }
}
#elif !defined __AMDGCN__
kernel void matrix_product(int n, global const half *a, global const half *b, global float *c) {
    int column = get_group_id(0) * 32 + get_local_id(0) % 32;
    for (int i = get_local_id(0) / 32; i < 16; i += 2) {
        int row = get_group_id(1) * 16 + i;
        float8 sums = 0;
        for (int k = 0; k < n / 8; k++)
            sums += vload_half8(k, a + row * n) * vload_half8(k, b + column * n);
        c[row * n + column] = dot(sums.lo + sums.hi, (float4)1);
    }
}
#endif

// A matrix of 4-bit weights, with a scale for each 32, times a vector. A group of 64 does one row.
kernel void quantised(int n, global const uint *weights, global const float *scales,
                      global const float *x, global float *y) {
    local float partial[64];
    int lane = get_local_id(0), first = get_group_id(1) * n / 8;
    float sum = 0;
    for (int word = lane; word < n / 8; word += 64) {
        uint packed = weights[first + word];
        float part = 0;
        for (int i = 0; i < 8; i++)
            part += ((int)(packed >> 4 * i & 15) - 8) * x[8 * word + i];
        sum += part * scales[(first + word) / 4];
    }
    partial[lane] = sum;
    for (int step = 32; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < step)
            partial[lane] += partial[lane + step];
    }
    if (lane == 0)
        y[get_group_id(1)] = partial[0];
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
