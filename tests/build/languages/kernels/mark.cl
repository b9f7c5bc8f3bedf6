kernel void mark(global uint *out) { *out = MARK; }
