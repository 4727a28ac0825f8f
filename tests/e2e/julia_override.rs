//! The revert that replaces `getindex` on `CartesianIndices`, on Julia 1.7 below sm_70 alone.

use crate::support::Project;

/// `nested` reaches the method through Base's own `getindex`, and `outside` is always out of bounds.
const SCRIPT: &str = "export direct, nested, outside, unchecked
    put(out, index) = (unsafe_store!(out, index[1] + index[2]); nothing)
    direct(out::Ptr{Int}, m::Int, n::Int, i::Int, j::Int) = put(out, CartesianIndices((m, n))[i, j])
    nested(out::Ptr{Int}, m::Int, n::Int, i::Int, j::Int) = put(out, CartesianIndices((m, n))[CartesianIndex(i, j)])
    outside(out::Ptr{Int}) = put(out, CartesianIndices((2, 2))[1, 3])
    unchecked(out::Ptr{Int}, m::Int, n::Int, i::Int, j::Int) = put(out, @inbounds CartesianIndices((m, n))[i, j])";

/// The traps and the stores of each kernel, in the order of their names.
fn traps_and_stores(julia: &str, sm: &str, options: &[&str]) -> Vec<(usize, bool)> {
    let args = [&["lower", "script.jl", "--toolchain", julia, "--sm", sm], options].concat();
    let ptx = Project::empty().file("script.jl", SCRIPT).run(&args).passes().stdout;
    let mut kernels: Vec<&str> = ptx.split(".entry ").skip(1).collect();
    kernels.sort();
    kernels.into_iter().map(|kernel| (kernel.matches("trap;").count(), kernel.contains("st."))).collect()
}

#[test]
fn each_axis_has_its_own_check_on_julia_1_7_below_sm_70() {
    // As before Julia 1.7, `@inbounds` does not reach through the broadcast.
    assert_eq!(traps_and_stores("julia-1.7", "sm_60", &[]), [(2, true), (2, true), (1, false), (2, true)]);
}

#[test]
fn everything_else_keeps_the_method_of_base() {
    let base = traps_and_stores("julia-1.7", "sm_60", &["--without", "cartesian-getindex"]);
    assert_eq!(base, [(1, true), (1, true), (1, false), (0, true)]);
    assert_eq!(traps_and_stores("julia-1.7", "sm_70", &[]), base);
    assert_eq!(traps_and_stores("julia-1.10", "sm_60", &[]), base);
}
