float length_of(global float *point);

kernel void lengths(global float *points, global float *out) {
    size_t i = get_global_id(0);
    out[i] = sqrt(length_of(points + 2 * i) * length_of(points + 2 * i));
}

kernel void greet(int n) { printf("hello %d\n", n); }
