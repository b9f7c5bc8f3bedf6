// Stand-ins for saxpy. The plain one subtracts, so that a test can tell it from the original.
#ifdef RETYPED
kernel void saxpy(int a, global float *x, global float *y) {
#else
kernel void saxpy(float a, global float *x, global float *y) {
#endif
    size_t i = get_global_id(0);
    y[i] -= a * x[i];
#ifdef OVERWRITING
    x[i] = 0;
#endif
}
