// For the targets that have no assembly. Its types also check the calls to the assembly.
kernel void scale(global float *data, float factor) {
    data[get_global_id(0)] *= factor;
}
