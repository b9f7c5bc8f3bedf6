kernel void saxpy(float a, global float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}
