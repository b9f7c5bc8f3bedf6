kernel void combine(int a, int b, global int *out) { *out = a * b; }
