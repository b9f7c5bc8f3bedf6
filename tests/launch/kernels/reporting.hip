#include <hip/hip_runtime.h>
#include <assert.h>

// The tests know the line of each assertion.
extern "C" __global__ void add_below(unsigned limit, unsigned *data) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    assert(data[i] < limit);
    data[i] += 1;
}

template <typename T> __device__ __noinline__ T checked(T value) {
    assert(value != 13 && "unlucky");
    return value;
}

// The other waves meet at barriers that the failed one never reaches.
extern "C" __global__ void rotate_checked(unsigned *data) {
    __shared__ unsigned shared[256];
    unsigned i = threadIdx.y * blockDim.x + threadIdx.x;
    data += blockIdx.z * 256;
    shared[i] = checked(data[i]);
    __syncthreads();
    unsigned next = shared[(i + 1) % 256];
    __syncthreads();
    data[i] = next;
}

extern "C" __global__ void abort_at(unsigned item) {
    if (threadIdx.x == item)
        abort();
}

extern "C" __global__ void complain(int value) {
    printf("value is %d\n", value);
    assert(value > 0);
    printf("and that is fine\n");
}

extern "C" __global__ void format(const char *text, int width, double number, int *results) {
    char own[] = {text[1], text[0], 0};
    results[0] = printf("%s|%-6s|%.*s|%*d|%*.*f|%.*e|%c|%lld|%#zx|%hhu|100%%\n", text, own, 2, text,
                        -width, -7, width, 1, number, -1, (float)number, text[0], -(1ll << 40),
                        (size_t)1 << 33, width + 256);
    results[1] = printf(width > 0 ? "wide\n" : "narrow\n");
}

__device__ __noinline__ static void say(unsigned item) {
    printf("item %u of %s\n", item, item % 2 ? "the odd" : "the even ones");
}

extern "C" __global__ void count_aloud() {
    say(blockIdx.x * blockDim.x + threadIdx.x);
}

extern "C" __global__ void repeat(const char *text, int *results) {
    results[threadIdx.x] = printf("%s\n", text);
}
