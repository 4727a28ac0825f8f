// Supplies what nvcc gives every file, and clang's headers lack.
#pragma once

#include <assert.h>
#include <math.h>
#include <new>
#include <stdio.h>
#include <time.h>
#include <type_traits>

// Host code may call `min` and `max` on any two numbers. A function of the user's takes precedence over a template.
template <class __A, class __B>
using __ptxshim_common = typename std::enable_if<std::is_arithmetic<__A>::value && std::is_arithmetic<__B>::value,
                                                 decltype(__A() + __B())>::type;
template <class __A, class __B, class __C = __ptxshim_common<__A, __B>> __host__ inline __C min(__A __a, __B __b) {
  return __C(__b) < __C(__a) ? __b : __a;
}
template <class __A, class __B, class __C = __ptxshim_common<__A, __B>> __host__ inline __C max(__A __a, __B __b) {
  return __C(__a) < __C(__b) ? __b : __a;
}

// The loads and stores with a cache hint. Each is one access of the value's size, and yields to an overload of clang's.
template <class __T> using __ptxshim_exactly = typename std::enable_if<true, __T>::type;
template <class __T, size_t __size>
using __ptxshim_if_sized = typename std::enable_if<sizeof(__T) == __size && alignof(__T) == __size, int>::type;

#define __PTXSHIM_LOAD(hint, size, Word, suffix, operands, ...)                                                        \
  template <class __T, __ptxshim_if_sized<__T, size> = 0>                                                              \
  static __device__ __forceinline__ __T __ld##hint(const __T *__at) {                                                  \
    Word __word;                                                                                                       \
    asm volatile("ld.global." #hint suffix " " operands ";" : __VA_ARGS__ : "l"(__at) : "memory");                     \
    __T __value;                                                                                                       \
    __builtin_memcpy(&__value, &__word, size);                                                                         \
    return __value;                                                                                                    \
  }
#define __PTXSHIM_STORE(hint, size, Word, suffix, operands, ...)                                                       \
  template <class __T, __ptxshim_if_sized<__T, size> = 0>                                                              \
  static __device__ __forceinline__ void __st##hint(__T *__at, __ptxshim_exactly<__T> __value) {                       \
    Word __word = {};                                                                                                  \
    __builtin_memcpy(&__word, &__value, size);                                                                         \
    asm volatile("st.global." #hint suffix " [%0], " operands ";" : : "l"(__at), __VA_ARGS__ : "memory");              \
  }
#define __PTXSHIM_LOADS(hint)                                                                                          \
  __PTXSHIM_LOAD(hint, 1, unsigned, ".u8", "%0, [%1]", "=r"(__word))                                                   \
  __PTXSHIM_LOAD(hint, 2, unsigned short, ".u16", "%0, [%1]", "=h"(__word))                                            \
  __PTXSHIM_LOAD(hint, 4, unsigned, ".u32", "%0, [%1]", "=r"(__word))                                                  \
  __PTXSHIM_LOAD(hint, 8, uint2, ".v2.u32", "{%0, %1}, [%2]", "=r"(__word.x), "=r"(__word.y))                          \
  __PTXSHIM_LOAD(hint, 16, uint4, ".v4.u32", "{%0, %1, %2, %3}, [%4]", "=r"(__word.x), "=r"(__word.y), "=r"(__word.z), \
                 "=r"(__word.w))
#define __PTXSHIM_STORES(hint)                                                                                         \
  __PTXSHIM_STORE(hint, 1, unsigned, ".u8", "%1", "r"(__word))                                                         \
  __PTXSHIM_STORE(hint, 2, unsigned short, ".u16", "%1", "h"(__word))                                                  \
  __PTXSHIM_STORE(hint, 4, unsigned, ".u32", "%1", "r"(__word))                                                        \
  __PTXSHIM_STORE(hint, 8, uint2, ".v2.u32", "{%1, %2}", "r"(__word.x), "r"(__word.y))                                 \
  __PTXSHIM_STORE(hint, 16, uint4, ".v4.u32", "{%1, %2, %3, %4}", "r"(__word.x), "r"(__word.y), "r"(__word.z),         \
                  "r"(__word.w))

__PTXSHIM_LOADS(ca)
__PTXSHIM_LOADS(cg)
__PTXSHIM_LOADS(cs)
__PTXSHIM_LOADS(lu)
__PTXSHIM_LOADS(cv)
__PTXSHIM_STORES(wb)
__PTXSHIM_STORES(cg)
__PTXSHIM_STORES(cs)
__PTXSHIM_STORES(wt)

#undef __PTXSHIM_LOAD
#undef __PTXSHIM_STORE
#undef __PTXSHIM_LOADS
#undef __PTXSHIM_STORES
