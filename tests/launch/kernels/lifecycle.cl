// Volatile, or the compiler would run the constructor itself.
volatile global uint constructions;
global uint *global last_words;

__attribute__((constructor)) static void construct(void) {
    constructions += 1;
}

__attribute__((destructor)) static void destroy(void) {
    if (last_words)
        *last_words += 100;
}

kernel void read_constructions(global uint *out) {
    *out = constructions;
}
