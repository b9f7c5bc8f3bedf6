#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

template <typename T> __global__ void widen(T value, const T *more, float *out) {
    out[0] = float(value);
    out[1] = float(more[1]);
}
#define WIDEN(T) template __global__ void widen<T>(T, const T *, float *);
WIDEN(__half)
WIDEN(__nv_bfloat16)
WIDEN(__nv_fp8_e4m3)
WIDEN(__nv_fp8_e5m2)
WIDEN(__hip_fp8_e4m3_fnuz)
WIDEN(__hip_fp8_e5m2_fnuz)

struct Packed {
    char tag;
    __nv_fp8x2_e5m2 two;
    __nv_fp8x4_e4m3 four;
    __nv_bfloat162 pair;
    __half2 halves;
    int2 counts;
};

extern "C" __global__ void last_lanes(Packed packed, const float4 *quad, dim3 size, float *out) {
    out[0] = float2(packed.two).y;
    out[1] = float4(packed.four).w;
    out[2] = __high2float(packed.pair);
    out[3] = __high2float(packed.halves);
    out[4] = packed.counts.y;
    out[5] = quad->w;
    out[6] = size.z;
}
