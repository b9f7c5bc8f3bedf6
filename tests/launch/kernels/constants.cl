constant uint folded = 4;
const global uint folded_global = 5;
constant uint table[4] = {10, 20, 30, 40};
global uint variable = 6;
// A constant that holds an address is in a writable segment, for the loader's sake.
global uint *const global pointer = &variable;

kernel void sum_constants(uint index, global uint *out) {
    *out = folded + folded_global + table[0] + table[index] + *pointer;
}
