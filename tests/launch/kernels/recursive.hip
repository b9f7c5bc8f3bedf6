// OpenCL C forbids recursion, so this is HIP.
#include <hip/hip_runtime.h>

__device__ __noinline__ static unsigned sum_to(unsigned n) {
    volatile unsigned kept[4];
    kept[n % 4] = n;
    unsigned rest = n ? sum_to(n - 1) : 0;
    return rest + kept[n % 4];
}

extern "C" __global__ void recurse(unsigned *data) {
    volatile unsigned fixed[1000];
    unsigned n = data[threadIdx.x];
    fixed[n % 1000] = n;
    data[threadIdx.x] = sum_to(n) + fixed[n % 1000] - n;
}
