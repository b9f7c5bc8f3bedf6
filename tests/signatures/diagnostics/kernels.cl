kernel void saxpy(float a, global float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}

kernel void casts_const_away(global const int *p) { *(global int *)p = 1; }
kernel void counts(global int *total) { atomic_inc(total); }
kernel void reduce(global float4 *data, local float *tmp) { data[0].x = tmp[0]; }
kernel void blur(read_only image2d_t source) {}
kernel void samples(sampler_t how) {}
kernel void twice(int n) {}

typedef enum { OFF, ON } Switch;
typedef struct { float x, y; } Point;
typedef struct { char tag; Point at; int ids[2]; } Body;
typedef struct __attribute__((packed)) { char tag; int value; } Tight;
typedef struct __attribute__((aligned(16))) { int value; } Wide;
kernel void step(global Body *bodies) { bodies->tag = 0; }
kernel void tight(Tight value) {}
kernel void wide(Wide value) {}
kernel void toggle(Switch to, global Switch *from) { *from = to; }

#ifdef __gfx1100__
kernel void varies(float value) {}
#else
kernel void varies(int value) {}
#endif

kernel void both(Wide wide, Tight tight, int blur) {}

typedef struct { uint n, N; } Cased;
kernel void cased(uint N, uint n, Cased value) {}
