# Prints what `check_layout` says of each type, one line each.
using Core: LLVMPtr
using PTXShims

struct Record
    tag::Int64
    total::Int128
end
struct Tail
    total::UInt128
    tag::Int64
end
struct Padded
    tag::Int64
    padding::Int64
    total::Int128
end
struct Outer
    padded::Padded
    pair::Tuple{Padded,Record}
end
struct Boxed
    total::Int128
end
struct DeviceArray{T,N}
    pointer::LLVMPtr{T,1}
    dims::NTuple{N,Int}
end
struct Erased{T}
    address::UInt
end
mutable struct Node{T}
    next::Union{Node{T},Nothing}
    name::String
    payload::T
end
struct Linked
    next::Ptr{Linked}
    value::Int128
end
struct Optional
    value::Union{Nothing,Record}
end
struct Ghost
    tag::Int8
    nothing::NTuple{0,Int128}
    flag::Int8
end
primitive type Wide 128 end

for (name, subject) in [
    "bare" => Int128, "array" => Vector{Int128}, "device array" => DeviceArray{UInt128,2}, "tuple" => NTuple{3,Int128},
    "padded" => Padded, "ghost" => Ghost, "string" => String, "any" => Any, "bottom" => Union{}, "abstract" => Vector,
    "dict" => Dict{Symbol,Any}, "module" => Module, "vararg" => Tuple{Vararg{Int128}}, "values" => Val{(1, :a)},
    "recursive" => Node{Int}, "vector" => Tuple{Int8,NTuple{4,VecElement{Float32}}},
    "record" => Record, "value" => Record(1, 2), "tail" => Tail, "nested" => Outer, "wrapped" => Tuple{Int8,Boxed},
    "named" => NamedTuple{(:a, :b),Tuple{Int32,Int128}}, "primitive" => Tuple{Int64,Wide},
    "pointee" => Ptr{Record}, "element" => DeviceArray{Record,1}, "host element" => Vector{Record},
    "parameter" => Erased{Record}, "node" => Node{Record}, "linked" => Linked, "union" => Optional,
    "closure" => let tag = 1, total = Int128(2); () -> tag + total end,
]
    try
        check_layout(subject)
        println(name, ": fine")
    catch error
        error isa LayoutError || rethrow()
        println(name, ": ", error.path, " ", error.quantity, " ", error.host, " ", error.device)
        name == "element" && println(sprint(showerror, error))
    end
end
