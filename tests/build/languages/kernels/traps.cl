// Plain clang 15 and 19 get each of these wrong.
kernel void divide(char small, global ulong *out) {
    uint i = get_local_id(0);
    out[3 * i] = (i - 2) % (uint)get_local_size(0);
    out[3 * i + 1] = (uint)small / (uchar)(i + 7);
    out[3 * i + 1] += ((uint)get_global_id(0) | 0xffffff00) % (uchar)(i + 7);
    out[3 * i + 2] = (get_local_id(0) - 1) % get_local_size(0);
}

__attribute__((noinline)) static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

kernel void recurse(int n, global int *out) { *out = fibonacci(n); }
