// Each work-item moves 16 bytes, at any alignment. The last moves what is left, a byte at a time.

#define PIECE 16
#define GROUP 256
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected")))

typedef unsigned char __attribute__((address_space(1))) Global;
typedef const unsigned char __attribute__((address_space(4))) Argument;

static unsigned piece_start(void) {
    return (__builtin_amdgcn_workgroup_id_x() * GROUP + __builtin_amdgcn_workitem_id_x()) * PIECE;
}

#define MOVE_PIECE(to, len, from)                    \
    unsigned at = piece_start();                     \
    if (at + PIECE <= len)                           \
        __builtin_memcpy(to + at, from + at, PIECE); \
    else                                             \
        for (; at < len; at++)                       \
            to[at] = from[at];

KERNEL void copy(Global *to, unsigned len, const Global *from) {
    MOVE_PIECE(to, len, from)
}

KERNEL void fill(Global *to, unsigned len, unsigned __int128 pattern) {
    unsigned at = piece_start();
    if (at + PIECE <= len)
        __builtin_memcpy(to + at, &pattern, PIECE);
    else
        for (; at < len; at++, pattern >>= 8)
            to[at] = pattern;
}

// The bytes are among the arguments, after the first 16. A runtime copies all that a kernel
// declares, so short writes have a kernel of their own.
#define WRITE(name, bytes)                                                \
    struct name { unsigned long all[bytes / 8]; };                        \
    KERNEL void name(Global *to, unsigned len, struct name values) {      \
        Argument *from = (Argument *)__builtin_amdgcn_kernarg_segment_ptr() + 16; \
        MOVE_PIECE(to, len, from)                                         \
    }

WRITE(write_short, 48)
WRITE(write_long, 1008)
