// Built once for each version of OpenCL C, under the name that NAME gives.
kernel void NAME(global uint *out) {
    out[get_global_id(0)] = __OPENCL_C_VERSION__ + (uint)get_local_size(0);
}
