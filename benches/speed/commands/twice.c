// Compiles the module on standard input twice, and prints the seconds of each call.
#include <libnvptx.h>
#include <stdio.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(void) {
    char *ir = NULL, *message;
    size_t capacity = 0;
    ssize_t length = getdelim(&ir, &capacity, 0, stdin);
    if (length < 0) return 1;
    NVPTXCompileOptions options = {.CPU = "sm_80", .Is64Bit = 1, .OptLevel = 2};
    for (int call = 0; call < 2; call++) {
        NVPTXMemoryBufferRef ptx;
        double start = now();
        if (NVPTXCompile(ir, length, &options, NULL, NULL, &ptx, &message)) {
            fprintf(stderr, "%s\n", message);
            return 1;
        }
        printf("%f\n", now() - start);
        NVPTXDisposeMemoryBuffer(ptx);
    }
}
