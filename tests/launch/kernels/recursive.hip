// OpenCL C forbids recursion, so this is HIP.
#include <hip/hip_runtime.h>

__device__ __noinline__ static unsigned sum_to(unsigned n) {
    unsigned rest = n ? sum_to(n - 1) : 0;
    // Or the compiler would make it a loop.
    asm volatile("" : "+v"(rest));
    return rest + n;
}

extern "C" __global__ void recurse(unsigned *data) {
    volatile unsigned fixed[1000];
    unsigned n = data[threadIdx.x];
    fixed[n % 1000] = n;
    data[threadIdx.x] = sum_to(n) + fixed[n % 1000] - n;
}
