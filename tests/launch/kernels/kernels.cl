#include "wide.h"

kernel void saxpy(float a, global float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}

kernel void add(uint amount, global uint *data) {
    data[get_global_id(0)] += amount;
}

kernel void accumulate(global const uint *from, global uint *to) {
    to[get_global_id(0)] += from[get_global_id(0)];
}

// Repeats of this step do not commute, so the result shows their order.
kernel void mix_in(uint value, global uint *state) {
    *state = *state * 31 + value;
}

kernel void spin(uint rounds, global uint *state) {
    uint x = *state;
    for (uint i = 0; i < rounds; i++)
        x = x * 1664525 + (x >> 7) + 1;
    *state = x;
}

kernel void store_at(ulong index, uchar value, global uchar *data) {
    data[index] = value;
}

kernel void nothing(void) {}

kernel void trap(void) {
    __builtin_trap();
}

kernel void first_or(global const uint *maybe, uint fallback, global uint *out) {
    *out = maybe ? *maybe : fallback;
}

typedef struct {
    global const uint *target;
} Link;

kernel void follow(global const Link *link, global uint *out) {
    *out = *link->target;
}

kernel void follow_halves(uint low, uint high, global uint *out) {
    *out = *(global const uint *)upsample(high, low);
}

kernel void bytes_of(global const Wide *values, global uchar *out) {
    out[get_global_id(0)] = ((global const uchar *)values)[get_global_id(0)];
}

global uint counter = 7;
global float weights[4] = {1, 2, 3, 4};

kernel void count_and_weigh(global float *out) {
    atomic_inc(&counter);
    out[get_global_id(0)] = weights[get_global_id(0)];
}

__attribute__((reqd_work_group_size(8, 4, 1)))
kernel void fixed_group(global uint *out) {
    out[get_global_id(1) * get_global_size(0) + get_global_id(0)] =
        get_local_id(1) * 100 + get_local_id(0);
}

__attribute__((work_group_size_hint(32, 1, 1)))
kernel void hinted_group(global uint *out) {
    out[get_global_id(0)] = get_local_size(0);
}

__attribute__((amdgpu_flat_work_group_size(1, 1024)))
kernel void large_group(global uint *out) {
    out[get_global_id(0)] = get_local_size(0);
}

kernel void wave_size(global uint *out) {
    *out = __builtin_amdgcn_wavefrontsize();
}

typedef ushort Row[8] __attribute__((aligned(16)));

kernel void first_of_row(global const Row *row, global ushort *out) {
    *out = (*row)[0];
}

kernel void widen_quad(global const uchar4 *quad, global float4 *out) {
    *out = convert_float4(*quad);
}
