#include <cuda_bf16.h>

const unsigned ALL = 0xffffffff;

extern "C" __global__ void shuffles(const int *in, unsigned by, int width, int (*out)[8]) {
  int x = in[threadIdx.x], *o = out[threadIdx.x];
  o[0] = __shfl_sync(ALL, x, by, width);
  o[1] = __shfl_up_sync(ALL, x, by, width);
  o[2] = __shfl_down_sync(ALL, x, by, width);
  o[3] = __shfl_xor_sync(ALL, x, by, width);
  o[4] = __shfl_sync(-1, double(x), by);
  o[5] = __shfl(x, by);
  o[6] = __shfl_down_sync(ALL, __floats2half2_rn(0, x), by).y;
  o[7] = __shfl_xor_sync(ALL, __floats2bfloat162_rn(0, x), by).y;
}

// Threads with a negative value leave first. The others split by `mask`, and by its complement.
extern "C" __global__ void votes(const int *in, unsigned mask, unsigned (*out)[10]) {
  int x = in[threadIdx.x], all_match;
  if (x < 0) return;
  unsigned *o = out[threadIdx.x];
  o[0] = __activemask();
  if (!(mask >> threadIdx.x % warpSize & 1)) mask = ~mask;
  o[1] = __ballot_sync(mask, x & 1);
  o[2] = __any_sync(mask, x == 3);
  o[3] = __all_sync(mask, x != 3);
  o[4] = __match_any_sync(mask, x);
  o[5] = __match_all_sync(mask, x > 0, &all_match);
  o[6] = __reduce_add_sync(mask, x);
  o[7] = __reduce_min_sync(mask, x + 1);
  o[8] = __reduce_xor_sync(mask, unsigned(x));
  o[9] = warpSize;
}

// The usual sum of a block: each warp's through shuffles, and then the first warp adds those.
extern "C" __global__ void block_sum(const float *in, float *out) {
  __shared__ float sums[32];
  float sum = in[threadIdx.x];
  for (int by = warpSize / 2; by; by /= 2) sum += __shfl_down_sync(ALL, sum, by);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  sum = threadIdx.x < blockDim.x / warpSize ? sums[threadIdx.x] : 0;
  __syncwarp();
  for (int by = 16; by; by /= 2) sum += __shfl_xor_sync(ALL, sum, by);
  if (threadIdx.x == 0) *out = sum;
}

extern "C" __global__ void atomics(half *halves, __nv_bfloat16 *brains, half2 *pair, unsigned *counts) {
  atomicAdd(halves + threadIdx.x % 3, __float2half(1));
  atomicAdd(brains + threadIdx.x % 3, __float2bfloat16(2));
  atomicAdd(pair, __floats2half2_rn(1, -2));
  atomicAdd_block(counts, 3u);
  atomicInc_system(counts + 1, 9);
}

static_assert(std::is_same_v<decltype(__shfl_sync(~0u, (unsigned char)0, 0)), int>);
static_assert(std::is_same_v<decltype(__shfl_xor(short(0), 1)), int>);
