// The host's API. Host code is only parsed, for the kernels that it launches, so it needs
// declarations and nothing more.
#pragma once

// Each `hipName` that this release of HIP has, as `cudaName`.
#include <amdgpu/renamed_runtime.h>

#define CUDARTAPI
#define CUDART_CB
#undef cudaError
typedef hipError_t cudaError;
#define cudaDeviceProp hipDeviceProp_t
#define cudaDeviceAttr hipDeviceAttribute_t
#define cudaDataType_t hipDataType
#define cudaFuncCache hipFuncCache_t
#define cudaDevAttrMaxSharedMemoryPerBlockOptin hipDeviceAttributeSharedMemPerBlockOptin
#define cudaDevAttrMultiProcessorCount hipDeviceAttributeMultiprocessorCount
#define cudaHostAllocDefault hipHostMallocDefault
#define cudaHostAllocMapped hipHostMallocMapped
#define cudaHostAllocPortable hipHostMallocPortable
#define cudaHostAllocWriteCombined hipHostMallocWriteCombined
#define cudaThreadSynchronize hipDeviceSynchronize

// CUDA takes a kernel or any pointer's address where HIP wants a cast.
#undef cudaFuncSetAttribute
#undef cudaFuncGetAttributes
#undef cudaFuncSetCacheConfig
#undef cudaLaunchKernel
#undef cudaHostAlloc
#undef cudaHostGetDevicePointer
#undef cudaMallocHost
template <class T> hipError_t cudaFuncSetAttribute(T *, hipFuncAttribute, int);
template <class T> hipError_t cudaFuncGetAttributes(hipFuncAttributes *, T *);
template <class T> hipError_t cudaFuncSetCacheConfig(T *, hipFuncCache_t);
template <class T> hipError_t cudaLaunchKernel(T *, dim3, dim3, void **, size_t = 0, hipStream_t = 0);
template <class T> hipError_t cudaHostAlloc(T **, size_t, unsigned);
template <class T> hipError_t cudaHostGetDevicePointer(T **, void *, unsigned);
template <class T> hipError_t cudaMallocHost(T **, size_t, unsigned = 0);

// Launches with attributes, which HIP 6 lacks.
#undef cudaLaunchAttribute
#undef cudaLaunchConfig_t
#undef cudaLaunchKernelEx
#undef cudaLaunchAttributeProgrammaticStreamSerialization
constexpr int cudaLaunchAttributeProgrammaticStreamSerialization = 6;
struct cudaLaunchAttribute {
  int id;
  union { int cooperative, priority, programmaticStreamSerializationAllowed; } val;
};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  hipStream_t stream;
  cudaLaunchAttribute *attrs;
  unsigned numAttrs;
};
template <class T, class... Args> hipError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *, T *, Args &&...);

// The types of the driver's API, which appear beside the runtime's.
typedef hipError_t CUresult;
typedef hipDevice_t CUdevice;
typedef unsigned long long CUdeviceptr;
typedef hipCtx_t CUcontext;
typedef hipModule_t CUmodule;
typedef hipFunction_t CUfunction;
typedef hipStream_t CUstream;
typedef hipEvent_t CUevent;
#define CUstream_st ihipStream_t
#define CUevent_st ihipEvent_t
hipError_t cuGetErrorString(CUresult, const char **);
