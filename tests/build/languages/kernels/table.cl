constant uint primes[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31};

kernel void look_up(global uint *index, global uint *out) {
    size_t i = get_global_id(0);
    out[i] = primes[index[i]];
}
