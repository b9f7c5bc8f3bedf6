#include "wide.h"

// Copies out its own argument bytes.
kernel void echo(char c, double d, Wide wide, short s, global uchar *out) {
    constant uchar *arguments = (constant uchar *)__builtin_amdgcn_kernarg_segment_ptr();
    out[get_global_id(0)] = arguments[get_global_id(0)];
}
