#include <hip/hip_runtime.h>

__attribute__((managed)) unsigned total;

extern "C" __global__ void count(unsigned *out) {
    *out = ++total;
}
