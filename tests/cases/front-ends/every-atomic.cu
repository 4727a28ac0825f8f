// CUDA's atomic functions are relaxed, and GCC's builtins have the ordering that they state.

template <class T> __device__ void update(T* p) {
    atomicAdd(p, p[20]);
    atomicExch(p + 1, p[20]);
    atomicCAS(p + 2, p[20], p[21]);
    atomicMin(p + 3, p[20]);
    atomicMax(p + 4, p[20]);
    atomicAnd(p + 5, p[20]);
    atomicOr(p + 6, p[20]);
    atomicXor(p + 7, p[20]);
}

extern "C" __global__ void device_wide(int* i, unsigned* u, unsigned long long* w, long long* l, float* f, double* d) {
    update(i);
    update(u);
    update(w);
    atomicSub(i + 8, i[20]);
    atomicSub(u + 8, u[20]);
    atomicInc(u + 9, u[20]);
    atomicDec(u + 10, u[20]);
    atomicMin(l, l[20]);
    atomicMax(l + 1, l[20]);
    atomicAnd(l + 2, l[20]);
    atomicOr(l + 3, l[20]);
    atomicXor(l + 4, l[20]);
    atomicAdd(f, f[20]);
    atomicExch(f + 1, f[20]);
    atomicAdd(d, d[20]);
    __nvvm_atom_add_gen_i(i + 9, 1);
    __nvvm_atom_sub_gen_ll(l + 5, l[20]);
    __nvvm_atom_max_gen_ul((unsigned long*)w + 9, 1);
    __nvvm_atom_xchg_gen_l((long*)l + 6, l[20]);
}

extern "C" __global__ void scoped(int* i, unsigned* u, unsigned long long* w, float* f) {
    atomicMax_block(u, u[20]);
    atomicMax_block(i, i[20]);
    atomicAdd_block(f, f[20]);
    atomicMin_system(w, w[20]);
    atomicAdd_system(i + 1, i[20]);
    atomicCAS_system(i + 2, i[20], 1);
}

extern "C" __global__ void sequential(int* i) {
    atomicAdd(i, __atomic_fetch_add(i + 1, 1, __ATOMIC_SEQ_CST));
    __sync_fetch_and_or(i + 2, 1);
    __sync_val_compare_and_swap(i + 3, 0, 1);
    __scoped_atomic_exchange_n(i + 4, 1, __ATOMIC_SEQ_CST, __MEMORY_SCOPE_SYSTEM);
}
