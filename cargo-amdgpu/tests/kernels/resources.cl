typedef struct { float3 position; int id; } Body;

kernel void light(float a, global const float *x, global Body *bodies, local uint *scratch) {
    scratch[0] = 1;
    bodies[0].position.x = a * x[0];
}

__attribute__((reqd_work_group_size(64, 1, 1))) kernel void shared(global float *x) {
    local float tile[4096];
    tile[(int)x[0]] = x[1];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[2] = tile[(int)x[3]];
}

kernel void vector_heavy(void) {
    __asm volatile("" ::: "v99");
}

kernel void scalar_heavy(void) {
    __asm volatile("" ::: "s92");
}
