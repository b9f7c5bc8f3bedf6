kernel void mark(global uchar *out) {
    out[get_global_id(0) + get_global_id(1) + get_global_id(2)] = 1;
}
