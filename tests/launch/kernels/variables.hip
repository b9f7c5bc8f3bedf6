#include <hip/hip_runtime.h>

__device__ unsigned total;

extern "C" __global__ void add_to_total(unsigned *data) { atomicAdd(&total, data[threadIdx.x]); }

extern "C" __global__ void double_each(unsigned *data) { data[threadIdx.x] *= 2; }
