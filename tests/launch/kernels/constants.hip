#include <hip/hip_runtime.h>

__constant__ unsigned weights[4] = {10, 20, 30, 40};
__constant__ unsigned scale = 1;
extern __device__ const unsigned folded;
__device__ const unsigned folded = 4;
__constant__ unsigned unused;
extern __constant__ const unsigned pair[2];
__constant__ const unsigned pair[2] = {1, 2};

extern "C" __global__ void sum_hip_constants(unsigned index, unsigned *out) {
    // The code forms an address before the array, and none inside it.
    *out = folded + scale * weights[(int)index - 1];
}
