// The kernels that the manual's snippets declare.

kernel void saxpy(float a, global float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}

typedef struct { float3 position; float mass; } Body;

kernel void drift(global Body *bodies, float3 by) {
    bodies[get_global_id(0)].position += by;
}

kernel void iota(uint n, global uint *data) {
    size_t i = get_global_id(0);
    if (i < n) data[i] = i;
}

#define FOR_TYPE(T, name) \
    kernel void scale_##name(T by, global T *data) { data[get_global_id(0)] *= by; } \
    kernel void repeat_##name##_2(global T *data) { data[1] = data[0]; } \
    kernel void repeat_##name##_4(global T *data) { data[3] = data[2] = data[1] = data[0]; }
FOR_TYPE(float, f32)
FOR_TYPE(double, f64)

kernel void add(global const float *a, global const float *b, global float *sum) {
    size_t i = get_global_id(0);
    sum[i] = a[i] + (b ? b[i] : 1);
}
