#include <hip/hip_runtime.h>

#include <hip/hip_cooperative_groups.h>

namespace cg = cooperative_groups;

extern "C" __global__ void sync_grid(unsigned *out) {
    cg::this_grid().sync();
    *out = 1;
}

static __device__ __attribute__((noinline)) void meet() {
    cg::this_grid().sync();
}

extern "C" __global__ void sync_grid_in_a_call(unsigned *out) {
    meet();
    *out = 1;
}

// These use nothing that an ordinary launch lacks.
extern "C" __global__ void sync_block(unsigned *out) {
    cg::this_thread_block().sync();
    __builtin_amdgcn_s_sleep(1);
    *out = cg::this_grid().size() + 40;
}
