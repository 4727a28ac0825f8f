# Loads the whole generated file with the standard library alone, and prints what a user sees of it on the CPU.
using Core: LLVMPtr
using PTXShims

println("toolchain: ", PTXShims.TOOLCHAIN)
try
    cluster_wait()
catch error
    println("call: ", sprint(showerror, error))
end
println("methods: ", length(methods(atomic_cas_u16)), " ", hasmethod(atomic_cas_u16, Tuple{LLVMPtr{UInt16,3},UInt16,UInt16}))
println("doc: ", join(only(values(Docs.meta(PTXShims)[Docs.Binding(PTXShims, :nanosleep)].docs)).text))
println("getindex: ", which(getindex, Tuple{CartesianIndices{2,NTuple{2,Base.OneTo{Int}}},Int,Int}).module)
include("layout_guard.jl")
