#!/usr/bin/env bash
# compile.sh OUT: compiles each kernel here with every toolchain of the built-in matrix that takes its language.
# run.py then runs OUT's files on a GPU.
set -euo pipefail
here=$(dirname "$0")
out=$1
mkdir -p "$out"

lower() { # SOURCE TOOLCHAIN...
    for toolchain in "${@:2}"; do
        ptxshim lower "$here/$1" --toolchain "$toolchain" --sm 80 -o "$out/$1-$toolchain.ptx"
    done
}

lower reduce.ll llvm-{15..23}
lower reduce.jl julia-1.{7,10,12} julia-1.{10,12}-own
ptxshim generate --language cuda --out "$out"
for kernel in reduce matmul; do
    lower $kernel.rs rust-1.{85,90,96}
    lower $kernel.cu clang-{18,22}
    for nvcc in nvcc-12.{0,9}; do
        prefix=$(ptxshim toolchain install $nvcc | sed -n "s/^$nvcc  *//p")
        "$prefix/bin/nvcc" -ccbin "$prefix/ptxshim/g++" -std=c++17 -arch=sm_80 --ptx -I "$out/cuda" "$here/$kernel.cu" \
            -o "$out/$kernel.cu-$nvcc.ptx"
    done
done
