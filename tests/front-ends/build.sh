#!/usr/bin/env bash
# build.sh OUT VENV: has the real front ends compile the sources here for sm_80. Needs `ptxshim` on the path, and no GPU.
#
# Each module is OUT/NAME.ll or NAME.bc. NAME.ptx is its front end's own PTX, if that has any, NAME.options the options
# that it needs, and NAME.toolchain the toolchain with its own LLVM. VENV is kept for the next run.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1" "$2"
venv=$(cd "$2" && pwd)
cd "$1"

prefix() { ptxshim toolchain install "$1" | sed -n "s/^$1  *//p"; }

describe() { # NAME TOOLCHAIN OPTION...
    echo "$2" > "$1.toolchain"
    echo "${*:3}" > "$1.options"
}

with_clang() { # VERSION SOURCE EXTENSION FLAG...
    local version=$1 source=$2 extension=$3 clang name form=-S
    shift 3
    clang=$(prefix "clang-$version")
    name=clang-$version-$source$(printf %s "$@")
    mkdir -p "cuda-$version"
    ln -sf "$clang"/ptxshim/cuda/{include,lib} "$ptxas"/{bin,nvvm} "cuda-$version"
    local command=("$clang/bin/clang-$version" -x cuda -std=c++17 --cuda-device-only --cuda-gpu-arch=sm_80 -O3 -w
        --cuda-path="cuda-$version" --sysroot="$clang/ptxshim/sysroot"
        -nostdinc++ -isystem "$clang/ptxshim/c++" -isystem "$clang/ptxshim/c++-target" "$@" "$here/cuda/$source.cu")
    [ "$extension" = ll ] || form=-c
    "${command[@]}" -emit-llvm "$form" -o "$name.$extension"
    "${command[@]}" -S -o "$name.ptx"
    describe "$name" "llvm-$version" --dialect cuda
}

with_rustc() { # VERSION SOURCE
    local name=rust-$1-$2
    local command=(env RUSTC_BOOTSTRAP=1 "$(prefix "rust-$1")/bin/rustc" --edition=2021 --target=nvptx64-nvidia-cuda
        --crate-type=cdylib -Ctarget-cpu=sm_80 -Copt-level=3 -Ccodegen-units=1 --cap-lints=allow "$here/rust/$2.rs")
    "${command[@]}" --emit=llvm-ir="$name.ll"
    # Its own back end aborts on the division of a `u128`, and a newer rustc leaves `core` to a linker.
    [ "$2" = wide ] || [ "$1" != 1.85 ] || "${command[@]}" -Clto --emit=asm="$name.ptx"
    describe "$name" "rust-$1"
}

cuda_modules() {
    for source in "$here"/cuda/*.cu; do
        with_clang 18 "$(basename "$source" .cu)" ll
    done
    with_clang 18 math ll -ffast-math
    with_clang 18 diagnostics ll -g
    with_clang 18 atomics ll -O0
    for source in atomics groups tensor_cores; do
        with_clang 22 "$source" ll
    done
    with_clang 22 cub_sort bc
    with_clang 22 math ll -ffast-math -gline-tables-only
    with_clang 22 diagnostics bc -g
}

other_modules() {
    for source in "$here"/rust/*.rs; do
        with_rustc 1.85 "$(basename "$source" .rs)"
        with_rustc 1.96 "$(basename "$source" .rs)"
    done
    "$here/venv.sh" "$venv"
    TRITON_CACHE_DIR=$PWD/triton-cache "$venv/bin/python" -B "$here/triton_kernels.py" .
    "$venv/bin/python" -B "$here/numba_kernels.py" .
    for module in triton-*.ll; do
        describe "${module%.ll}" llvm-23
    done
    # libNVVM is no LLVM of the matrix.
    for module in numba-*.ll; do
        describe "${module%.ll}" llvm-22 $(find . -name "${module%.ll}.*.link" -printf '--link %f ')
    done
}

ptxas=$(prefix ptxas-12.9)
cuda_modules &
other_modules
wait $!
