// Planted bugs in the use of memory, each on a line that ends with its name, and correct kernels
// that look like them. `x` counts from 0, and `y` starts as zeros.

#define GROUP memory_scope_work_group
#define DEVICE memory_scope_device
#define LOAD(place, order, scope) __opencl_atomic_load(place, memory_order_##order, scope)
#define STORE(place, value, order, scope) __opencl_atomic_store(place, value, memory_order_##order, scope)

kernel void writes_next_half(global int *low, global int *high, int shift) {
    size_t i = get_global_id(0);
    high[i] = 1;
    low[i + shift] = 2; // writes_next_half
}

kernel void reads_previous_half(global int *low, global int *high, int shift) {
    int i = get_global_id(0);
    if (i < 1000)
        low[i] = high[i - shift]; // reads_previous_half
}

kernel void strides_into_next_half(global int *low, global int *high, int shift) {
    for (int i = get_local_id(0); i < 256 + shift; i += get_local_size(0))
        low[i] += high[i % 256]; // strides_into_next_half
}

kernel void uniform_next_half(global const int *restrict low, global int *restrict high, int shift) {
    high[get_global_id(0)] = low[255 + shift]; // uniform_next_half
}

kernel void picks_a_half(global int *low, global int *high, int shift) {
    size_t i = get_global_id(0);
    global int *chosen = low;
    if (i % 2) {
        chosen = high;
        low[i] = 5;
    }
    chosen[i] += 1;
}

kernel void swaps_halves(global int *low, global int *high, int shift) {
    size_t i = get_global_id(0);
    for (int round = 0; round < i % 3 + shift; round++) {
        high[i] = low[i] + 1;
        global int *other = low;
        low = high, high = other;
    }
}

kernel void adds_the_distance(global int *low, global int *high, int shift) {
    volatile long distance = high - low;
    low[get_global_id(0) + distance] = 1;
}

kernel void groups_write_one_word(global const int *x, global int *y) {
    if (get_local_id(0) == 0)
        y[3] = get_group_id(0) + 1; // groups_write_one_word
}

kernel void sums_without_atomics(global const int *x, global int *y) {
    y[get_local_id(0)] += x[get_local_id(0)] + 1; // sums_without_atomics
}

kernel void waves_share_globally(global const int *x, global int *y) {
    size_t i = get_global_id(0);
    y[i] = x[i] + 1; // waves_share_globally, earlier
    y[256 + i] = y[x[i] & 31]; // waves_share_globally
}

kernel void resets_the_sum_late(global const int *x, global int *y) {
    if (get_global_id(0) == 256)
        y[0] = 0; // resets_the_sum_late
    else if (get_group_id(0) == 0)
        atomic_add(y, 1); // resets_the_sum_late, earlier
}

kernel void writes_before_the_lock(global const int *x, global int *y) {
    if (get_local_id(0) == 0) {
        y[1] = get_group_id(0) + 1; // writes_before_the_lock
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        while (atomic_cmpxchg(y, 0, 1) != 0) {}
        atomic_xchg(y, 0);
    }
}

kernel void broadcasts_too_soon(global const int *x, global int *y) {
    local volatile int shared;
    if (get_local_id(0) == 200)
        shared = 5; // broadcasts_too_soon
    y[get_local_id(0)] = shared; // broadcasts_too_soon, earlier
}

kernel void overwrites_a_broadcast(global const int *x, global int *y) {
    local volatile int shared;
    if (get_local_id(0) == 200)
        shared = 5;
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_local_id(0)] = shared; // overwrites_a_broadcast, earlier
    if (get_local_id(0) == 200)
        shared = 6; // overwrites_a_broadcast
}

kernel void reads_a_list_too_soon(global const int *x, global int *y) {
    local int count, list[256];
    size_t i = get_local_id(0);
    count = list[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    int earlier = list[x[i] & 31]; // reads_a_list_too_soon
    list[atomic_inc(&count)] = earlier + 1; // reads_a_list_too_soon, earlier
    y[i] = list[x[i]];
}

kernel void reduces_without_barriers(global const int *x, global int *y) {
    local int sums[256];
    int i = get_local_id(0);
    sums[i] = x[i] + 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = x[128]; step > 0; step /= 2) {
        if (i < step)
            sums[i] += sums[i + step]; // reduces_without_barriers
        __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");
    }
    y[i] = sums[i];
}

kernel void counts_without_atomics(global const int *x, global int *y) {
    local int count;
    count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) % 64 == 0)
        count += x[1]; // counts_without_atomics
    barrier(CLK_LOCAL_MEM_FENCE);
    y[0] = count;
}

// The exponential has selections too, but the maximum steers them.
kernel void reuses_the_maximum(global const int *x, global int *y) {
    local float values[256];
    size_t i = get_local_id(0);
    values[i] = x[255 - i];
    barrier(CLK_LOCAL_MEM_FENCE);
    values[i] = exp(i - values[0]); // reuses_the_maximum
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = values[255 - i];
}

kernel void tests_before_an_atomic(global const int *x, global int *y) {
    local int highest[16];
    size_t i = get_local_id(0);
    highest[i % 16] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (LOAD((local atomic_int *)&highest[i % 16], relaxed, GROUP) < x[i])
        atomic_max(&highest[i % 16], x[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = highest[i % 16];
}

// The atomic becomes a load and a swap of the whole word.
kernel void narrow_atomic_beside_a_store(global const int *x, global int *y) {
    local struct { short count, own; } pairs[256] __attribute__((aligned(4)));
    size_t i = get_local_id(0);
    pairs[i].count = pairs[i].own = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    __atomic_fetch_add(&pairs[x[255 - i]].count, 1, __ATOMIC_RELAXED);
    pairs[i].own = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = pairs[i].count + pairs[i].own;
}

// The compiler has every wave load the word.
kernel void first_wave_shares_a_word(global const int *x, global int *y) {
    local int words[32];
    size_t i = get_local_id(0);
    if (i < 32)
        words[i] = x[i];
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");
    y[i] = i < 32 ? words[3] : 5;
}

// The compiler loads all four bytes.
kernel void writes_the_fourth_byte(global const int *x, global int *y) {
    local uchar bytes[1024] __attribute__((aligned(4)));
    uint i = get_local_id(0), other = 4 * (i ^ 128);
    ((local int *)bytes)[i] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    bytes[4 * i + 3] = bytes[other] + bytes[other + 1] + bytes[other + 2];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = bytes[4 * x[i] + 3];
}

// Lane 0 of `writer`'s wave hands a table to all the others.
#define HAND_OVER(name, writer, pause)                                                             \
    kernel void name(global const int *x, global int *y) {                                         \
        local atomic_int ready;                                                                    \
        local int table[4];                                                                        \
        size_t i = get_local_id(0);                                                                \
        if (i == 0)                                                                                \
            STORE(&ready, 0, relaxed, GROUP);                                                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        if (i == writer) {                                                                         \
            for (int k = 0; k < 4; k++)                                                            \
                table[k] = x[k];                                                                   \
            STORE(&ready, 1, release, GROUP);                                                      \
        }                                                                                          \
        __builtin_amdgcn_wave_barrier();                                                           \
        while (!LOAD(&ready, acquire, GROUP))                                                      \
            pause;                                                                                 \
        y[i] = table[i % 4];                                                                       \
    }
HAND_OVER(flag_from_first_wave, 0, {})
HAND_OVER(flag_from_last_wave, 255, {})
HAND_OVER(flag_with_sleep, 0, __builtin_amdgcn_s_sleep(1))

#define LOCKED(name, scope, setup, unlock, result)                                                 \
    kernel void name(global const int *x, global int *y) {                                         \
        setup;                                                                                     \
        if (get_local_id(0) % 64 == 0) {                                                           \
            while (atomic_cmpxchg(&words[0], 0, 1) != 0) {}                                        \
            atomic_work_item_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, memory_order_acquire, scope); \
            words[1 + x[0]] += 1;                                                                  \
            atomic_work_item_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, memory_order_release, scope); \
            unlock;                                                                                \
        }                                                                                          \
        result;                                                                                    \
    }
#define IN_LDS local int words[2]; words[get_local_id(0) % 2] = 0; barrier(CLK_LOCAL_MEM_FENCE)
#define FROM_LDS barrier(CLK_LOCAL_MEM_FENCE); y[get_global_id(0)] = words[1]
LOCKED(lds_lock, GROUP, IN_LDS, atomic_xchg(&words[0], 0), FROM_LDS)
LOCKED(lds_lock_with_store, GROUP, IN_LDS, STORE((local atomic_int *)words, 0, relaxed, GROUP), FROM_LDS)
LOCKED(global_lock, DEVICE, global int *words = y, STORE((global atomic_int *)words, 0, relaxed, DEVICE), )

kernel void relaxed_lds_variable(global const int *x, global int *y) {
    local atomic_int found;
    size_t i = get_local_id(0);
    if (i == 0)
        STORE(&found, 0, relaxed, GROUP);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!LOAD(&found, relaxed, GROUP) && x[i] == 100)
        STORE(&found, 100, relaxed, GROUP);
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = LOAD(&found, relaxed, GROUP);
}

kernel void relaxed_global_variable(global const int *x, global int *y) {
    global atomic_int *best = (global atomic_int *)y;
    if (get_local_id(0) == 0 && LOAD(best, relaxed, DEVICE) < 1000)
        STORE(best, get_group_id(0) + 1, relaxed, DEVICE);
}

kernel void last_group_sums(global const int *x, global int *y) {
    local int is_last;
    size_t i = get_local_id(0);
    if (i % 64 == 0)
        y[2 + get_global_id(0) / 64] = x[i] + 1;
    work_group_barrier(CLK_GLOBAL_MEM_FENCE, DEVICE);
    if (i == 0)
        is_last = atomic_inc(&y[1]) == get_num_groups(0) - 1;
    work_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, DEVICE);
    if (is_last && i >= 128 && i < 128 + get_global_size(0) / 64) {
        atomic_add(y, y[2 + i - 128]);
        y[1] = 0;
    }
}

// Each group waits for the running total of the one before.
kernel void chained_groups(global const int *x, global int *y) {
    global atomic_int *done = (global atomic_int *)y + 256;
    int group = get_group_id(0);
    if (get_local_id(0) == 0) {
        while (group > 0 && !LOAD(done + group - 1, acquire, DEVICE)) {}
        y[0] += 10;
        STORE(done + group, 1, release, DEVICE);
    }
}

// The same, with the flag and the total in one wide access.
kernel void chained_by_wide_words(global const int *x, global int *y) {
    global volatile int4 *totals = (global volatile int4 *)y;
    int group = get_group_id(0);
    if (get_local_id(0) == 0) {
        int4 before = 0;
        while (group > 0 && !(before = totals[group - 1]).x) {}
        totals[group] = before + (int4)(1, 10, 0, 0);
    }
}

kernel void barrier_orders_global_memory(global const int *x, global int *y) {
    size_t i = get_global_id(0);
    y[i] = i;
    barrier(CLK_GLOBAL_MEM_FENCE);
    int other = y[i ^ 255];
    barrier(CLK_GLOBAL_MEM_FENCE);
    y[i] = other;
}

kernel void groups_write_neighbouring_bytes(global const int *x, global int *y) {
    if (get_local_id(0) == 0)
        ((global uchar *)y)[get_group_id(0)] = 1;
    y[1] = 7;
}

// From here on, only the first 100 elements of `fresh` have been written.

kernel void copies_unwritten(global int *fresh, global int *y) {
    y[get_global_id(0)] = fresh[get_global_id(0)]; // copies_unwritten
}

kernel void accumulates_into_unwritten(global float *fresh, global int *y) {
    fresh[get_global_id(0)] += 1; // accumulates_into_unwritten
}

kernel void counts_in_unwritten(global int *fresh, global int *y) {
    atomic_inc(&fresh[get_global_id(0)]); // counts_in_unwritten
}

kernel void indexes_by_unwritten(global uchar *fresh, global int *y) {
    y[fresh[4 * get_global_id(0)]] = 0; // indexes_by_unwritten
}

kernel void passes_unwritten_through_lds(global int *fresh, global int *y) {
    local int tile[256];
    size_t i = get_local_id(0);
    tile[i] = fresh[i] * 3;
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = tile[i ^ 1]; // passes_unwritten_through_lds
}

kernel void reads_unwritten_lds(global int *fresh, global int *y) {
    local int tile[256];
    size_t i = get_local_id(0);
    if (i < 100)
        tile[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = tile[i ^ 1] + 1; // reads_unwritten_lds
}

kernel void reads_unwritten_private(global int *fresh, global int *y) {
    volatile int table[2];
    size_t i = get_local_id(0);
    table[fresh[0]] = 1;
    y[i] = table[i >= 100]; // reads_unwritten_private
}

kernel void loops_over_unwritten(global const int *restrict fresh, global int *restrict y) {
    for (int k = 0; k < fresh[100]; k++)
        atomic_inc(y);
}

kernel void discards_unwritten(global volatile int *fresh, global int *y) {
    size_t i = get_global_id(0);
    int value = fresh[i] * 3 + 1;
    y[i] = i < 100 ? value : 1;
}

kernel void copies_padding(global int *fresh, global int *y) {
    if (get_global_id(0) == 0)
        *(global int4 *)y = vload4(0, fresh + 97);
}

// The first byte of the junk, in a word whose other bytes stay unwritten.
kernel void writes_a_byte_like_junk(global volatile uchar *fresh, global int *y) {
    local volatile uchar bytes[1024];
    size_t i = get_global_id(0);
    bytes[4 * i] = fresh[4 * i] = 0xad;
    y[i] = bytes[4 * i] + fresh[4 * i];
}

kernel void carried_atomics(global int *y) {
    int old = atomic_add(&y[get_global_id(0)], 2);
    atomic_cmpxchg(&y[get_global_id(0)], 2, atomic_xchg(&y[64], old) + 3);
}

kernel void pinned_maximum(global int *y) {
    atomic_max(&y[get_global_id(0) + 2], 5); // pinned_maximum
}
