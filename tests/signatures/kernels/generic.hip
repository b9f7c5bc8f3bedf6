#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <hip/hip_bfloat16.h>

template <typename T> __device__ T *mine(T *data) { return data + blockIdx.x * blockDim.x + threadIdx.x; }

#define EACH_FLOAT(F, ...) F(float, f32, __VA_ARGS__) F(__half, f16, __VA_ARGS__) F(hip_bfloat16, bf16, __VA_ARGS__)

#define SCALE(T, name, _) \
    extern "C" __global__ void scale_##name(T by, const T *from, T *to, const float *bias) { \
        *mine(to) = T(float(by) * float(*mine(from)) + (bias ? *bias : 0)); \
    }
EACH_FLOAT(SCALE)

// No kernel casts to `bf16`.
#define CAST(S, source, D, destination) \
    extern "C" __global__ void cast_##source##_##destination(const S *from, D *to) { *mine(to) = D(float(*mine(from))); }
EACH_FLOAT(CAST, float, f32)
EACH_FLOAT(CAST, __half, f16)

namespace math {
template <typename T, unsigned N> __global__ void add_up(const T *values, float *total) {
    for (unsigned i = 0; i < N; i++) *total += float(values[i]);
}
#define SUM(T, _, N) template __global__ void add_up<T, N>(const T *, float *);
EACH_FLOAT(SUM, 2)
EACH_FLOAT(SUM, 4)
}

template <typename T> struct Span { T first, last; };
template <typename T, bool Backwards> __global__ void width(Span<T> span, T *out) {
    *out = Backwards ? span.first - span.last : span.last - span.first;
}
template __global__ void width<int, false>(Span<int>, int *);
template __global__ void width<int, true>(Span<int>, int *);
template __global__ void width<long long, false>(Span<long long>, long long *);
template __global__ void width<long long, true>(Span<long long>, long long *);

template <typename T> __global__ void twice(T *x) {}
template __global__ void twice<long>(long *);
template __global__ void twice<long long>(long long *);

enum Format { Q4 = 2, Q8 = 8 };
template <Format F, short Step> __global__ void format(int *out) { *out = F * Step; }
template __global__ void format<Q4, -1>(int *);
template __global__ void format<Q8, -1>(int *);

extern "C" {
__global__ void uneg_u32(unsigned *x) { *x = -*x; }
__global__ void ushift_left_u32(unsigned *x) { *x <<= 1; }

__global__ void swap_f32(float2 *pair) { *pair = make_float2(pair->y, pair->x); }
__global__ void swap_f16(__half2 *pair) { *pair = __lowhigh2highlow(*pair); }

__global__ void shape(unsigned *out) {
    extern __shared__ unsigned shared[];
    if (threadIdx.x + threadIdx.y + threadIdx.z + blockIdx.x + blockIdx.y + blockIdx.z) return;
    shared[3] = blockDim.z;
    unsigned sizes[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, shared[3]};
    for (int i = 0; i < 6; i++) out[i] = sizes[i];
}
}

// Another bundle has this struct too.
struct View { float *data; };
extern "C" __global__ void second(View view, float *out) { *out = view.data[1]; }

namespace math { __device__ int level = 7; }
namespace other { __device__ int level = 9; }
