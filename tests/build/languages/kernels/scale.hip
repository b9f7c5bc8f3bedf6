#include <hip/hip_runtime.h>

namespace math {
template <typename T> __global__ void scale(T factor, T *data) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    __syncthreads();
    data[i] = floorf(data[i]) * factor;
}
template __global__ void scale<float>(float, float *);
}
