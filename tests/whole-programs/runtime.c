// As much of a C library as most programs need. The CPU runs the same one.

#include <stddef.h>

// A program may define any of these itself.
#define LIBRARY __attribute__((weak))

// Tells a status of 0 from a kernel that has stored nothing.
#define FINISHED 0x10000

extern unsigned *whole_program_out;

#ifdef __NVPTX__
static void stop(void) { __asm__ volatile("exit;" ::: "memory"); }
#else
long write(int file, const void *bytes, size_t size);
void _exit(int status);
void k(unsigned *out, unsigned *in);

static void stop(void) { _exit(write(1, whole_program_out, 8) != 8); }

__attribute__((constructor)) static void launch(void) {
    static unsigned out[2];
    k(out, 0);
}
#endif

void whole_program_finish(unsigned status) {
    whole_program_out[0] = FINISHED | (status & 0xff);
    stop();
}

LIBRARY void exit(int status) { whole_program_finish(status); }
LIBRARY void abort(void) { whole_program_finish(134); }

// On a GPU clang turns `printf` into `vprintf`.
LIBRARY int printf(const char *format, ...) { return 0; }
LIBRARY int vprintf(const char *format, const char *values) { return 0; }
LIBRARY int puts(const char *text) { return 0; }

LIBRARY void *malloc(size_t size) {
    static _Alignas(16) char heap[1 << 20];
    static size_t used;
    if (size > sizeof heap - used) return 0;
    char *block = heap + used;
    used += (size + 15) & -16;
    return block;
}

LIBRARY void *calloc(size_t count, size_t size) { return malloc(count * size); }
LIBRARY void free(void *block) {}

LIBRARY int strncmp(const char *a, const char *b, size_t most) {
    for (; most > 0; a++, b++, most--)
        if (*a != *b || !*a) return (unsigned char)*a - (unsigned char)*b;
    return 0;
}

LIBRARY int strcmp(const char *a, const char *b) { return strncmp(a, b, -1); }

LIBRARY char *strcpy(char *to, const char *from) {
    for (size_t i = 0; (to[i] = from[i]); i++) {}
    return to;
}

LIBRARY char *strncpy(char *to, const char *from, size_t size) {
    for (size_t i = 0; i < size; i++) to[i] = *from ? *from++ : 0;
    return to;
}

LIBRARY char *strchr(const char *text, int wanted) {
    for (; *text != (char)wanted; text++)
        if (!*text) return 0;
    return (char *)text;
}
