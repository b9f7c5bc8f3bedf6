#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp8.h>

// Programs define these, as CUDA has none.
__device__ void operator+=(float4 &a, float4 b) { a = {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
__device__ float2 operator*(float2 a, float2 b) { return {a.x * b.x, a.y * b.y}; }

struct Sample { char tag; double4 wide; };

extern "C" __global__ void vectors(float4 *x, float3 step, Sample sample, long long large, float (*out)[12]) {
  float4 first_only = {1};
  first_only += float4{2};
  x[0] += first_only;
  x[1] = static_cast<float4>(__nv_fp8x4_e4m3(x[1]));

  uint3 thread = threadIdx;
  dim3 size = blockDim, same = thread;
  auto [low, high] = __half22float2(__float22half2_rn({.x = step.x, .y = step.z})) * float2{2, 3};
  cuComplex quotient = cuCdivf(make_cuComplex(5e30f, 10e30f), make_cuComplex(3e30f, 4e30f));
  nv_bfloat16 assigned;
  assigned = large;
  float results[] = {low, high, float(size.y), float(same.z), float(sample.wide.w), assigned,
                     nv_bfloat16(size_t(large)), nv_bfloat16(half(1.5)), rintf(quotient.x * 10),
                     rintf(quotient.y * 10), cuCabsf(cuCmulf({3, 4}, {0, 2})), alignof(double4)};
  memcpy(*out, results, sizeof results);
}
