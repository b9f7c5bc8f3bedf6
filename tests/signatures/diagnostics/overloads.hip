#include <hip/hip_runtime.h>

namespace math {
template <typename T> __global__ void scale(T by, T *data) { *data *= by; }
template __global__ void scale<float>(float, float *);
template __global__ void scale<int>(int, int *);
}
