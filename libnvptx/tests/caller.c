/* Calls the library as a JIT would. */

#include <assert.h>
#include <libnvptx.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 8

static const NVPTXCompileOptions USUAL = {.CPU = "sm_80", .PTXMajor = 7, .PTXMinor = 5, .Is64Bit = 1, .OptLevel = 2};

static const char MULTIPLY_ADD[] = "define float @f(float %a, float %b, float %c) {\n"
                                   "  %product = fmul float %a, %b\n"
                                   "  %sum = fadd float %product, %c\n"
                                   "  ret float %sum\n"
                                   "}\n";

/* The back end aborts on another architecture's intrinsic. */
static const char ABORTS[] = "declare void @llvm.x86.sse2.pause()\n"
                             "define void @f() {\n  call void @llvm.x86.sse2.pause()\n  ret void\n}\n";

static void count(NVPTXDiagnosticSeverity severity, const char *message, void *counts) {
    assert(*message);
    ((int *)counts)[severity]++;
}

/* Requires that the call has this status, and that its PTX or its message holds the phrase. */
static void expect(const char *module, NVPTXCompileOptions options, int status, const char *phrase) {
    NVPTXMemoryBufferRef ptx;
    char *message;
    int counts[4] = {0};
    int failed = NVPTXCompile(module, strlen(module), &options, count, counts, &ptx, &message);
    const char *text = failed ? message : NVPTXGetBufferStart(ptx);
    if (failed != status || !strstr(text, phrase)) {
        fprintf(stderr, "expected status %d and `%s`, but got %d and:\n%s\n", status, phrase, failed, text);
        exit(1);
    }
    assert(counts[NVPTXDSError] == failed);
    assert(failed ? !ptx : !message && NVPTXGetBufferSize(ptx) == strlen(text));
    NVPTXDisposeMemoryBuffer(ptx);
    NVPTXDisposeMessage(message);
}

static int has(const char **(*query)(size_t *), const char *name) {
    size_t count;
    const char **names = query(&count);
    while (count--)
        if (!strcmp(names[count], name)) return 1;
    return 0;
}

static void *compile_around_a_crash(void *number) {
    char module[200], name[20];
    for (int round = 0; round < 2; round++) {
        snprintf(name, sizeof name, "kernel_%d_%d", (int)(size_t)number, round);
        snprintf(module, sizeof module, "define ptx_kernel void @%s(ptr %%p) {\n store i32 1, ptr %%p\n ret void\n}", name);
        expect(module, USUAL, 0, name);
        if (round == 0 && (size_t)number % 4 == 0) expect(ABORTS, USUAL, 1, "[compiler-failure]");
    }
    return NULL;
}

static void threads_start_together(void) {
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) assert(!pthread_create(&threads[i], NULL, compile_around_a_crash, (void *)i));
    for (size_t i = 0; i < THREADS; i++) assert(!pthread_join(threads[i], NULL));
}

static void queries_describe_the_toolchain(void) {
    unsigned major = 0;
    NVPTXGetLLVMVersion(&major, NULL, NULL);
    assert(major >= 15);
    assert(has(NVPTXGetProcessors, "sm_90a") && !has(NVPTXGetProcessors, "sm_35"));
    assert(has(NVPTXGetPTXVersions, "ptx75"));
    assert(strstr(NVPTXGetDataLayout(1), "n16:32:64") && !NVPTXGetDataLayout(0));
}

static void options_are_honoured(void) {
    NVPTXCompileOptions options = USUAL;
    expect(MULTIPLY_ADD, options, 0, ".version 7.5\n.target sm_80\n");
    expect(MULTIPLY_ADD, options, 0, "mul.rn.f32");
    options.FMAContraction = 1;
    expect(MULTIPLY_ADD, options, 0, "fma.rn.f32");
    options.PTXMajor = options.PTXMinor = 0;
    expect(MULTIPLY_ADD, options, 0, ".version 7.0\n");
}

static void wrong_calls_fail(void) {
    expect("", USUAL, 1, "empty");
    expect("nonsense", USUAL, 1, "unreadable-ir");
    expect(MULTIPLY_ADD, (NVPTXCompileOptions){.Is64Bit = 1}, 1, "no target");
    expect(MULTIPLY_ADD, (NVPTXCompileOptions){.CPU = "sm_80"}, 1, "nvptx64");
    expect(MULTIPLY_ADD, (NVPTXCompileOptions){.CPU = "gfx900", .Is64Bit = 1}, 1, "unknown target");
    expect(MULTIPLY_ADD, (NVPTXCompileOptions){.CPU = "sm_80", .Is64Bit = 1, .OptLevel = 4}, 1, "level");
    expect(MULTIPLY_ADD, (NVPTXCompileOptions){.CPU = "sm_90", .Is64Bit = 1, .PTXMajor = 7}, 1, "needs PTX 7.8");
    assert(NVPTXCompile(NULL, 0, NULL, NULL, NULL, NULL, NULL) == 1);
    assert(NVPTXCompile(MULTIPLY_ADD, strlen(MULTIPLY_ADD), &USUAL, NULL, NULL, NULL, NULL) == 0);
}

static void a_fork_can_compile(void) {
    int status;
    pid_t child = fork();
    if (!child) {
        alarm(300);
        expect(MULTIPLY_ADD, USUAL, 0, "mul.rn.f32");
        _exit(0);
    }
    assert(waitpid(child, &status, 0) == child && status == 0);
}

/* The handler of each standard signal, and whether this thread blocks it. */
typedef struct {
    void (*handlers[32])(int);
    int is_blocked[32];
} Signals;

static Signals signals(void) {
    Signals found = {0};
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        assert(!sigaction(number, NULL, &action));
        found.handlers[number] = action.sa_handler;
        found.is_blocked[number] = sigismember(&mask, number);
    }
    return found;
}

static int has_mapped(const char *name) {
    char line[4096];
    int is_found = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) is_found |= strstr(line, name) != NULL;
    fclose(maps);
    return is_found;
}

int main(void) {
    Signals before = signals();
    threads_start_together();
    queries_describe_the_toolchain();
    options_are_honoured();
    wrong_calls_fail();
    a_fork_can_compile();
    Signals after = signals();
    assert(!memcmp(&before, &after, sizeof before));
    assert(has_mapped("libnvptx.so") && !has_mapped("libLLVM"));
    puts("done");
}
