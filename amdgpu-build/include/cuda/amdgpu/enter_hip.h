// The macros that HIP's headers need, until `leave_hip.h`. CUDA code must not see them, or it
// would take the paths that it has for HIP, whose warps may be 64 wide.
#define __HIP__ 1
#define __HIPCC__ 1
#define __HIP_DEVICE_COMPILE__ 1
#define __HIP_PLATFORM_AMD__
#pragma push_macro("__CUDACC__")
#pragma push_macro("__CUDA_ARCH__")
#undef __CUDACC__
#undef __CUDA_ARCH__

#ifdef __AMDGPU_VECTORS
#define float2 __amdgpu::float2
#define float4 __amdgpu::float4
#endif

// The names of which CUDA has its own version.
#define warpSize __hip_wave_size
#define __shfl __hip_shfl
#define __shfl_up __hip_shfl_up
#define __shfl_down __hip_shfl_down
#define __shfl_xor __hip_shfl_xor
#define __half_raw __hip_half_raw
#define __half2_raw __hip_half2_raw
#define threadIdx __hip_threadIdx
#define blockIdx __hip_blockIdx
#define blockDim __hip_blockDim
#define gridDim __hip_gridDim
