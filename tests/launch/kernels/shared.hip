#include <hip/hip_runtime.h>

extern "C" __global__ void reverse(unsigned *data) {
    __shared__ unsigned char fixed[5];
    extern __shared__ unsigned dynamic[];
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x < 5)
        fixed[threadIdx.x] = threadIdx.x;
    dynamic[threadIdx.x] = data[i];
    __syncthreads();
    data[i] = dynamic[blockDim.x - 1 - threadIdx.x] * 10 + fixed[threadIdx.x % 5];
}

extern "C" __global__ void call_the_host(int value) {
    if (value)
        __ockl_fprintf_stderr_begin();
}
