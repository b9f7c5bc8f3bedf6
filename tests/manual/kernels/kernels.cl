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
