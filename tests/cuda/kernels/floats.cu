#include <cuda/std/limits>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define MODES(function, x) function##_rn(x), function##_rz(x), function##_rd(x), function##_ru(x)

template <class T, int N, class... Values> __device__ void put(T (&out)[N], Values... values) {
  static_assert(sizeof...(values) == N);
  T *next = out;
  ((*next++ = values), ...);
}

#define NARROW(T, Pair, name, suffix)                                                               \
  extern "C" __global__ void to_integers_##suffix(const T *in, long long (*out)[12]) {              \
    T x = in[INDEX];                                                                                \
    put(out[INDEX], MODES(__##name##2int, x), MODES(__##name##2ushort, x), MODES(__##name##2ll, x)); \
  }                                                                                                 \
  extern "C" __global__ void from_integers_##suffix(const long long *in, T (*out)[4]) {             \
    put(out[INDEX], MODES(__ll2##name, in[INDEX]));                                                 \
  }                                                                                                 \
  extern "C" __global__ void from_double_##suffix(const double *in, T *out) {                       \
    out[INDEX] = __double2##name(in[INDEX]);                                                        \
  }                                                                                                 \
  extern "C" __global__ void compare_##suffix(const T (*in)[4], float (*out)[16]) {                 \
    Pair a(in[INDEX][0], in[INDEX][1]), b(in[INDEX][2], in[INDEX][3]);                              \
    put(out[INDEX], __hne(a.x, b.x), a.x != b.x, a.x <= b.x, a >= b, a < b, __hbltu2(a, b),         \
        __high2float(__hgt2(a, b)), __low2float(__hequ2(a, b)), __high2float(__hisnan2(a)),         \
        __hle2_mask(a, b) >> 15, __hisinf(a.x), __high2float(__hmax2(a, b)),                        \
        float(__hmin_nan(a.x, b.x)), float(__hadd_sat(a.x, b.x)), float(__hfma_relu(a.x, b.x, a.y)), \
        float(__hmul_rn(a.x, b.x)));                                                                \
  }                                                                                                 \
  extern "C" __global__ void limits_##suffix(T (*out)[5]) {                                         \
    using limits = cuda::std::numeric_limits<const T>;                                              \
    put(*out, limits::min(), limits::max(), limits::lowest(), limits::epsilon(), limits::infinity()); \
  }

NARROW(half, half2, half, f16)
NARROW(nv_bfloat16, nv_bfloat162, bfloat16, bf16)

extern "C" __global__ void to_fp8(const float *in, unsigned char (*out)[4]) {
  float x = in[INDEX];
  put(out[INDEX], __nv_fp8_e4m3(x).__x, __nv_fp8_e5m2(x).__x, __nv_cvt_float_to_fp8(x, __NV_NOSAT, __NV_E4M3),
      __nv_fp8x2_e5m2(make_float2(1, x)).__x >> 8);
}

extern "C" __global__ void from_fp8(float (*out)[3]) {
  __nv_fp8_e4m3 narrow;
  __nv_fp8_e5m2 wide;
  narrow.__x = wide.__x = INDEX;
  put(out[INDEX], float(narrow), float(wide), __half2float(__nv_cvt_fp8_to_halfraw(INDEX, __NV_E4M3)));
}

extern "C" __global__ void singles(const float (*in)[3], double (*out)[6]) {
  auto [a, b, c] = in[INDEX];
  put(out[INDEX], __fadd_rn(__fmul_rn(a, b), c), __fmul_rn(a, c) + b, __fsqrt_rn(a), __saturatef(a), __float2int_rn(a),
      __float2uint_rd(a));
}

extern "C" __global__ void casts(const float (*in)[4], double (*out)[12]) {
  auto [large, negative, near_one, tiny] = *in;
  half2 low(1, 2), high(4, 8);
  put(*out, (unsigned char)half(large), (signed char)half(large), (unsigned char)half(negative),
      (short)nv_bfloat16(large * 1e4f), float(nv_bfloat16(1.00390625 + 1e10 * tiny)),
      float(nv_bfloat16(int(large) + 16842453)), float(__hfma(nv_bfloat16(near_one), nv_bfloat16(near_one), nv_bfloat16(tiny))),
      float(static_cast<half>(nv_bfloat16(negative))), low != half2(1, 3), low != high,
      __nv_fp8x4_e4m3(low, high).__x, __nv_fp8x4_e5m2(low, high).__x);
}

extern "C" __global__ void raw_bits(__half_raw one, __half2_raw pair, double (*out)[10]) {
  half h = one, assigned;
  half2 both = pair;
  assigned = __half_raw{0x4200};
  __half2_raw bits = both, widened = __nv_cvt_fp8x2_to_halfraw2(0x4038, __NV_E4M3);
  put(*out, float(h), float(assigned), __high2float(half2(__half2_raw{0x3c00, 0x4000})), bits.y,
      static_cast<__half_raw>(h).x, float(nv_bfloat16(__nv_bfloat16_raw{0x3f80})),
      __high2float(nv_bfloat162(__nv_bfloat162_raw{0x3f80, 0x4000})), widened.y,
      __nv_cvt_halfraw_to_fp8(one, __NV_SATFINITE, __NV_E4M3), __nv_cvt_halfraw2_to_fp8x2(pair, __NV_SATFINITE, __NV_E4M3));
}

extern "C" __global__ void fp8_to_integers(long long (*out)[5]) {
  __nv_fp8_e5m2 x;
  x.__x = INDEX;
  put(out[INDEX], (long long)x, (unsigned long long)x, int(x), (unsigned short)x, (signed char)x);
}

extern "C" __global__ void bessel(double x, double (*out)[4]) {
  put(*out, jn(20, x), jnf(-1, x), yn(-2, x), cyl_bessel_i1(-60 * x));
}
