#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define HELPER static __attribute__((overloadable, unused))
#define EACH_WIDTH(DEFINE, T) DEFINE(T) DEFINE(T##2) DEFINE(T##3) DEFINE(T##4)

// Each of these removes one thing that OpenCL leaves to the implementation.
#define FLOAT_HELPERS(T)                                                              \
    HELPER T number(T x) { return isnan(x) ? (T)(1.5f) : x; }                         \
    HELPER T quiet(T x) { return isnan(x) ? (T)(NAN) : x; }                           \
    HELPER T positive_zero(T x) { return x == (T)(0) ? (T)(0) : x; }                  \
    HELPER T flush(T x) { return fabs(x) < (T)(0x1p-120f) ? (T)(0) : x; }             \
    HELPER T moderate(T x) { return fabs(x) < (T)(30) && fabs(x) > (T)(0x1p-20f) ? x : (T)(0.75f); }
EACH_WIDTH(FLOAT_HELPERS, float)
EACH_WIDTH(FLOAT_HELPERS, double)

#define DIVISOR(T) HELPER T divisor(T x) { return x == (T)(0) || x == (T)(-1) ? (T)(7) : x; }
EACH_WIDTH(DIVISOR, char)
EACH_WIDTH(DIVISOR, uchar)
EACH_WIDTH(DIVISOR, short)
EACH_WIDTH(DIVISOR, ushort)
EACH_WIDTH(DIVISOR, int)
EACH_WIDTH(DIVISOR, uint)
EACH_WIDTH(DIVISOR, long)
EACH_WIDTH(DIVISOR, ulong)

#if FLUSH
#define TIDY(x) flush(x)
#else
#define TIDY(x) (x)
#endif

HELPER float from_half(ushort bits) { return vload_half(0, (const half *)&bits); }
#define TO_HALF(mode) \
    HELPER ushort to_half##mode(float x) { ushort bits; vstore_half##mode(x, 0, (half *)&bits); return bits; }
TO_HALF(_rte) TO_HALF(_rtz) TO_HALF(_rtp) TO_HALF(_rtn)

