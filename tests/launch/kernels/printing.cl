kernel void greet(int n, float f, double d) {
    printf("n: %d, %5.2f|%-8s|%c|%e|%#x|%lu 100%%\n", n, f, "text", 'q', d, 255, 1ul << 40);
    printf("%v3hld %v2hhd %.1v4hlf [%s]\n", (int3)(n, 2, 3), (char2)(n, 4), (float4)(f), "");
}

// Some compilers store no NUL after a string whose length is a multiple of 4.
kernel void quote(int n) {
    printf("%s %c %s %s %d %s|", "four", 'q', "seven..", "eight...", n, "last");
    printf("%s %v3hld|", "hello", (int3)(n));
    printf("%s %d %v3hld", "four", n - 65, (int3)(n));
}

kernel void roll_call(void) {
    printf("item %u\n", (uint)get_global_id(0));
}
