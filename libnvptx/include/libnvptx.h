/* ptxshim as a JIT's NVPTX back end: optimised LLVM IR goes in, and validated PTX comes out.
 *
 * The names and layouts are those of the library through which CUDA.jl calls its back end, so either can stand in for
 * the other. LLVM runs in worker processes. This library loads no LLVM and installs no signal handler, and any number
 * of threads may call it at once.
 *
 * The first call reads the environment:
 *
 *   PTXSHIM_WORKER     The ptxshim program, of this library's version. By default it is the one beside this library.
 *   PTXSHIM_MATRIX     A matrix.toml. By default it is the nearest one, or else the built-in matrix.
 *   PTXSHIM_TOOLCHAIN  One of its toolchains. By default it is a project's first, or else the newest LLVM.
 *   PTXSHIM_VALIDATE   `sass`, which is the default, or `ptx`, which is quicker and trusts ptxas.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */

#ifndef LIBNVPTX_H
#define LIBNVPTX_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    /* The target, such as "sm_90a". */
    const char *CPU;
    /* The newest PTX version that the output may have. With 0.0, it has the oldest that suits the GPU and the code. */
    unsigned PTXMajor, PTXMinor;
    /* This must be nonzero, since only nvptx64 is supported. */
    int Is64Bit;
    /* The code generator's optimisation level, from 0 to 3. The usual one is 2. */
    int OptLevel;
    /* Whether any multiply and add may be fused, and not only those with the flag `contract`. */
    int FMAContraction;
    /* This asks for comments in the PTX, and is ignored. */
    int Verbose;
} NVPTXCompileOptions;

typedef enum { NVPTXDSError = 0, NVPTXDSWarning = 1, NVPTXDSRemark = 2, NVPTXDSNote = 3 } NVPTXDiagnosticSeverity;

/* Is given each diagnostic on the calling thread, before NVPTXCompile returns. An error is the reason for a failure, a
 * remark names a function that validation could not run, and a note says what was done about a miscompilation or what
 * could not be checked. The message lasts until the callback returns. The callback must not throw or jump out. */
typedef void (*NVPTXDiagnosticCallback)(NVPTXDiagnosticSeverity severity, const char *message, void *context);

typedef struct NVPTXOpaqueMemoryBuffer *NVPTXMemoryBufferRef;

/* Compiles a module of `length` bytes, as text or bitcode. No optimiser runs before the code generator.
 *
 * It returns 0 and sets *ptx, or returns 1 and sets *message, and sets the other to NULL. A module that cannot be
 * compiled right is such a failure, and so is a crash of LLVM, which affects no other call. `handler`, `ptx` and
 * `message` may each be NULL. Nothing is printed. */
int NVPTXCompile(const char *module, size_t length, const NVPTXCompileOptions *options, NVPTXDiagnosticCallback handler,
                 void *context, NVPTXMemoryBufferRef *ptx, char **message);

/* The PTX is followed by a NUL, which its size does not count. */
const char *NVPTXGetBufferStart(NVPTXMemoryBufferRef buffer);
size_t NVPTXGetBufferSize(NVPTXMemoryBufferRef buffer);

/* Both accept NULL. */
void NVPTXDisposeMemoryBuffer(NVPTXMemoryBufferRef buffer);
void NVPTXDisposeMessage(char *message);

/* The answers of these four last as long as the process. If the toolchain cannot be used, they print the reason to
 * standard error, and give NULL or zeros. A pointer for a result may be NULL. */

/* The targets, such as "sm_90a". */
const char **NVPTXGetProcessors(size_t *count);
/* The PTX versions, such as "ptx85" for 8.5. */
const char **NVPTXGetPTXVersions(size_t *count);
/* The data layout that modules should have. There is none for 32 bits. */
const char *NVPTXGetDataLayout(int is_64_bit);
/* The version of the LLVM that emits the PTX. */
void NVPTXGetLLVMVersion(unsigned *major, unsigned *minor, unsigned *patch);

#ifdef __cplusplus
}
#endif

#endif
