#include <hip/hip_runtime.h>

namespace math {
template <typename T> __global__ void scale(T by, T *data) { *data *= by; }
template __global__ void scale<float>(float, float *);
template __global__ void scale<int>(int, int *);
}

namespace old { struct Range { int end; }; __global__ void count(Range range) {} }
namespace now { struct Range { long end; }; __global__ void count(Range range) {} }

struct Flagged { float weight; unsigned low : 3, high : 9; };
__global__ void weigh(Flagged flagged) {}

namespace math { __global__ void shift(int *data) {} }
__global__ void shift(int *data) {}

struct Sized { unsigned rows, cols; unsigned flag : 1; };
extern "C" __attribute__((global)) void sized(Sized value) {}
