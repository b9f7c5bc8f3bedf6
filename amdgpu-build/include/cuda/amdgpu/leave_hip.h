// Undoes `enter_hip.h`.
#undef __HIP__
#undef __HIPCC__
#undef __HIP_DEVICE_COMPILE__
#undef __HIP_PLATFORM_AMD__
#undef __HIP_PLATFORM_HCC__
#pragma pop_macro("__CUDACC__")
#pragma pop_macro("__CUDA_ARCH__")

#undef warpSize
#undef __shfl
#undef __shfl_up
#undef __shfl_down
#undef __shfl_xor
#undef __half_raw
#undef __half2_raw
#undef threadIdx
#undef blockIdx
#undef blockDim
#undef gridDim
#undef float2
#undef float4
