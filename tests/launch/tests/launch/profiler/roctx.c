// A ROCTx library that keeps a log of its calls.
#include <stdint.h>
#include <stdio.h>

static char log[1000];
static int length;
static uint64_t last = 1ull << 40;

uint64_t roctxRangeStartA(const char *name) {
    length += sprintf(log + length, "+%s ", name);
    return ++last;
}

void roctxRangeStop(uint64_t range) {
    length += sprintf(log + length, "-%llx ", (unsigned long long)(range - (1ull << 40)));
}

const char *calls(void) { return log; }
