// Planted bugs, each on a line that ends with its name, and correct kernels that look like them.

kernel void overrun(global const int *x, global int *y) {
    size_t i = get_global_id(0);
    y[i] = x[i]; // overrun
}

kernel void underrun(global const int *x, global int *y) {
    int i = get_global_id(0);
    y[i] = x[i - 1]; // underrun
}

kernel void uniform_overrun(global const int *restrict x, global int *restrict y) {
    y[get_global_id(0)] = x[get_group_id(0) * 256]; // uniform_overrun
}

kernel void wild_store(global const int *x, global int *y) {
    size_t i = get_global_id(0);
    *(global int *)(size_t)x[i] = 1; // wild_store
}

kernel void lds_overrun(global const int *x, global int *y) {
    local int tile[256];
    size_t i = get_local_id(0);
    tile[x[i] + 56] = i; // lds_overrun
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = tile[i];
}

kernel void local_argument_overrun(local volatile int *words) {
    local volatile int fixed[32];
    fixed[0] = 1;
    words[get_local_id(0)] = 1;
}

kernel void private_overrun(global const int *x, global int *y) {
    volatile int table[8];
    size_t i = get_global_id(0);
    table[x[i] / 70 * 1000] = 1; // private_overrun
    y[i] = table[0];
}

kernel void read_races(global const int *x, global int *y) {
    local int tile[256];
    size_t i = get_local_id(0);
    tile[i] = x[i]; // read_races, earlier
    y[i] = tile[x[i] & 63]; // read_races
}

kernel void write_races(global const int *x, global int *y) {
    local volatile int tile[256];
    size_t i = get_local_id(0);
    tile[i] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    int next = tile[(i + 128) % 256]; // write_races, earlier
    tile[i] = next; // write_races
    y[i] = next;
}

kernel void atomic_races(global const int *x, global int *y) {
    local int sum;
    size_t i = get_local_id(0);
    if (i == 0)
        sum = 0; // atomic_races, earlier
    y[i] = atomic_xchg(&sum, x[i]); // atomic_races
}

kernel void skips_barrier(global const int *x, global int *y) {
    size_t i = get_local_id(0);
    if (x[i] >= 128)
        barrier(CLK_LOCAL_MEM_FENCE); // skips_barrier
    y[i] = 1;
}

kernel void endless(global const volatile int *x, global int *y) {
    size_t i = get_global_id(0);
    while (x[i] == 70) {} // endless
    y[i] = 1;
}

kernel void traps(global const int *x, global int *y) {
    if (x[get_global_id(0)] == 70)
        __builtin_trap(); // traps
    y[get_global_id(0)] = 1;
}

kernel void all_write_one_value(global const int *x, global int *y) {
    local volatile int shared;
    shared = x[7];
    y[get_global_id(0)] = shared;
}

kernel void returns_early(global const int *x, global int *y) {
    size_t i = get_local_id(0);
    if (x[i] >= 128)
        return;
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = 1;
}

kernel void neighbouring_bytes(global const int *x, global int *y) {
    local volatile uchar bytes[256];
    size_t i = get_local_id(0), place = i % 64 * 4 + i / 64;
    bytes[place] = x[i];
    y[i] = bytes[place];
}

kernel void compare_and_swap_loop(global const int *x, global int *y) {
    local volatile int sum;
    size_t i = get_local_id(0);
    if (i == 0)
        sum = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int old = sum, seen; (seen = atomic_cmpxchg(&sum, old, old + x[i])) != old;)
        old = seen;
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = sum;
}

// The first wave cannot finish before the last one has run.
kernel void waits_for_last_wave(global const int *x, global volatile int *y) {
    size_t i = get_local_id(0);
    if (i == 255)
        y[0] = 9;
    while (y[0] == 0) {}
    y[i] = 9;
}

__attribute__((noinline)) int square(int n) {
    volatile int squares[8];
    for (int i = 0; i < 8; i++)
        squares[i] = i * i;
    return squares[n % 8];
}

__attribute__((noinline)) int two_squares(int n) { return square(n) + square(n + 1); }

kernel void nested_calls(global const int *x, global int *y) {
    y[get_global_id(0)] = two_squares(x[get_global_id(0)]);
}

__attribute__((noinline)) void increment(int *anywhere) { *anywhere += 1; }

kernel void generic_pointers(global const int *x, global int *y) {
    local int shared[256];
    size_t i = get_local_id(0);
    int own = 10;
    shared[i] = 100;
    y[i] = 1000;
    increment(x[i] % 3 == 0 ? (int *)&own : x[i] % 3 == 1 ? (int *)&shared[i] : (int *)&y[i]);
    y[i] = own + 2 * shared[i] + 4 * y[i];
}

kernel void tickets(global int *counter, global int *y) {
    int work = get_global_id(0);
    for (int i = 0; i < (get_group_id(0) * 37 & 255); i++)
        work = work * work + i;
    y[get_global_id(0)] = atomic_add(counter, work | 1);
}
