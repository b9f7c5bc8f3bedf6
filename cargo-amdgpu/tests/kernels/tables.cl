// Every way in which code and data refer to each other.
constant uint primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
constant uint *constant halves[2] = {primes, primes + 4};
global uint offset = 1000;
global uint zeroed[3];

__attribute__((noinline)) uint from_half(uint i) {
    return halves[i & 1][i >> 1 & 3];
}

kernel void lookup(global uint *out, uint rounds) {
    uint i = get_global_id(0), sum = offset + zeroed[i % 3];
    for (uint round = 0; round < rounds; round++)
        sum += primes[(i + round) & 7];
    out[i] = sum + 100 * from_half(i);
}

// Its name reads as a register, and its arguments' as booleans.
kernel void v0(global uint *y, uint n) {
    y[get_global_id(0)] = primes[n & 7];
}
