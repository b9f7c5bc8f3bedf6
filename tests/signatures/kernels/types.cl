#pragma OPENCL EXTENSION cl_khr_fp16 : enable

typedef float real;
typedef enum { ADD, SCALE = 5 } Mode;
typedef struct { char tag; float3 at; } Point;
typedef struct { Point from, to; short weights[2]; } Segment;
typedef struct { char a; double b; short c; } Padded;

kernel void apply(Mode mode, real by, constant real *in, global real *out) {
    size_t i = get_global_id(0);
    out[i] = mode == ADD ? in[i] + by : in[i] * by;
}

kernel void total(uint n, global float (*rows)[2], global float *sum) {
    for (uint i = 0; i < n; i++) *sum += rows[i][0] * rows[i][1];
}

kernel void maybe(global const int *extra, global int *copy, global int *out) {
    *out = extra ? *extra : -1;
    if (copy) *copy = *out;
}

kernel void bytes(global void *to, global const void *from) {
    ((global char *)to)[get_global_id(0)] = ((global const char *)from)[get_global_id(0)];
}

kernel void reverse(global half *data, local half *tmp) {
    size_t i = get_local_id(0);
    tmp[i] = data[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[i] = tmp[get_local_size(0) - 1 - i];
}

kernel void span(Segment segment, global Point *out) {
    out->tag = segment.weights[1];
    out->at = segment.to.at - segment.from.at;
}

// The compiler drops the padding of `value`, so this reads the argument bytes themselves.
kernel void expose(Padded value, global uchar *out) {
    for (size_t i = 0; i < sizeof(Padded); i++)
        out[i] = ((constant uchar *)__builtin_amdgcn_kernarg_segment_ptr())[i];
}

kernel void expose_stored(global const Padded *stored, global uchar *out) {
    for (size_t i = 0; i < sizeof(Padded); i++)
        out[i] = ((global const uchar *)stored)[i];
}

kernel void paint(uint width, uint height, uchar count, global uint *pixels) {
    pixels[get_global_id(1) * width + get_global_id(0)] = height + count;
}

kernel void sample(read_only image2d_t image, global float4 *out) {
    *out = read_imagef(image, (int2)(0, 0));
}

kernel void which(global int *out) { *out = 1; }

#ifdef __gfx1100__
kernel void rdna_only(global int *out) { *out = 11; }
#endif
