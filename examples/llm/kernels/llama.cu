// A Llama model's operations on one token. Values are stored as T, and computed as floats.
// Warps have 32 threads, even on a GPU whose waves have 64.

#include <assert.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

__device__ size_t thread_index() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

__device__ float warp_sum(float x) {
  for (int offset = WARP / 2; offset > 0; offset /= 2) x += __shfl_xor_sync(ALL_LANES, x, offset);
  return x;
}

template <typename T, typename Out> __global__ void convert(size_t n, const T *x, Out *out) {
  size_t i = thread_index();
  if (i < n) out[i] = Out(float(x[i]));
}

template <typename T>
__global__ void embed(size_t n, const T *table, unsigned vocabulary, const unsigned *token, T *out) {
  assert(*token < vocabulary);
  size_t i = thread_index();
  if (i < n) out[i] = table[*token * n + i];
}

// One block, of whole warps.
template <typename T> __global__ void rms_norm(int n, const T *x, const T *weight, float epsilon, T *out) {
  __shared__ float warp_sums[WARP];
  int lane = threadIdx.x % WARP;

  float squares = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) squares += float(x[i]) * float(x[i]);
  squares = warp_sum(squares);
  if (lane == 0) warp_sums[threadIdx.x / WARP] = squares;
  __syncthreads();
  squares = warp_sum(lane < blockDim.x / WARP ? warp_sums[lane] : 0);

  float scale = rsqrtf(squares / n + epsilon);
  for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = T(float(x[i]) * scale * float(weight[i]));
}

// One warp for each row.
template <typename T, typename Out>
__global__ void matvec(int rows, int columns, const T *__restrict__ matrix, const T *__restrict__ x, Out *out) {
  size_t row = size_t(blockIdx.x) * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  matrix += row * columns;

  float sum = 0;
  for (int i = threadIdx.x; i < columns; i += WARP) sum += float(matrix[i]) * float(x[i]);
  sum = warp_sum(sum);
  if (threadIdx.x == 0) out[row] = Out(sum);
}

// One block for each head. A thread rotates one pair: an element from each half of the head.
template <typename T> __global__ void rope(T *x, const unsigned *position, float theta) {
  T *first = x + blockIdx.x * 2 * blockDim.x + threadIdx.x, *second = first + blockDim.x;
  float sine, cosine;
  sincosf(*position * powf(theta, -float(threadIdx.x) / blockDim.x), &sine, &cosine);
  float a = *first, b = *second;
  *first = T(a * cosine - b * sine);
  *second = T(a * sine + b * cosine);
}

template <typename T> __global__ void append(size_t n, const T *x, const unsigned *position, T *cache) {
  size_t i = thread_index();
  if (i < n) cache[*position * n + i] = x[i];
}

// One warp for each head. Its softmax is rescaled as the maximum grows, so no score is stored.
// The heads along x share the key and value head y.
template <typename T, int HEAD_SIZE>
__global__ void attend(const T *query, const T *keys, const T *values, const unsigned *position, T *out) {
  constexpr int PER_LANE = HEAD_SIZE / WARP;
  int head = (blockIdx.y * gridDim.x + blockIdx.x) * HEAD_SIZE + threadIdx.x * PER_LANE;

  float highest = -INFINITY, total = 0, mix[PER_LANE] = {};
  for (size_t past = 0; past <= *position; past++) {
    size_t cached = (past * gridDim.y + blockIdx.y) * HEAD_SIZE + threadIdx.x * PER_LANE;
    float score = 0;
    for (int i = 0; i < PER_LANE; i++) score += float(query[head + i]) * float(keys[cached + i]);
    score = warp_sum(score) * rsqrtf(HEAD_SIZE);

    float raised = fmaxf(highest, score);
    float shrink = expf(highest - raised), weight = expf(score - raised);
    highest = raised;
    total = total * shrink + weight;
    for (int i = 0; i < PER_LANE; i++) mix[i] = mix[i] * shrink + weight * float(values[cached + i]);
  }
  for (int i = 0; i < PER_LANE; i++) out[head + i] = T(mix[i] / total);
}

template <typename T> __global__ void swiglu(size_t n, const T *gate, const T *up, T *out) {
  size_t i = thread_index();
  if (i >= n) return;
  float x = gate[i];
  out[i] = T(x / (1 + expf(-x)) * float(up[i]));
}

template <typename T> __global__ void add(size_t n, const T *a, const T *b, T *out) {
  size_t i = thread_index();
  if (i < n) out[i] = a[i] + b[i];
}

// One warp. The first of equal values wins.
extern "C" __global__ void argmax(unsigned n, const float *x, unsigned *out) {
  unsigned best = 0;
  for (unsigned i = threadIdx.x; i < n; i += WARP) {
    if (x[i] > x[best]) best = i;
  }
  for (int offset = WARP / 2; offset > 0; offset /= 2) {
    unsigned other = __shfl_xor_sync(ALL_LANES, best, offset);
    if (x[other] > x[best] || (x[other] == x[best] && other < best)) best = other;
  }
  if (threadIdx.x == 0) *out = best;
}
