kernel void which(global int *out) { *out = 2; }
