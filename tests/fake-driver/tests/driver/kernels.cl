// Both take (global uint *out, uint value).

kernel void store(global uint *out, uint value) { *out = value; }

kernel void sum_on_stack(global uint *out, uint value) {
    volatile uint stack[200];
    for (uint i = 0; i < 200; i++) stack[i] = i;
    uint sum = 0;
    for (uint i = 0; i < value; i++) sum += stack[i];
    *out = sum;
}
