"What the kernels of `ptxshim test` do around a shim, so that they come out as the LLVM host's do."
module KernelParts

using Core: LLVMPtr
using PTXShims.Support: @ir_str

export from_register, store, work

const Out = LLVMPtr{UInt8,1}

@inline from_register(::Type{T}, register) where {T} = Core.bitcast(T, register)
@inline from_register(::Type{Bool}, register::UInt32) = register !== 0x00000000
@inline from_register(::Type{LLVMPtr{T,6}}, register::UInt32) where {T} = Core.bitcast(LLVMPtr{T,6}, register % UInt64)

# Without the `freeze`, the back end assumes that a kernel's pointer is global.
@inline from_register(::Type{LLVMPtr{T,0}}, register::UInt64) where {T} = Core.bitcast(LLVMPtr{T,0}, Base.llvmcall(ir"""
    define i64 @entry(i64 %register) alwaysinline {
      %opaque = freeze i64 %register
      ret i64 %opaque
    }
    """, UInt64, Tuple{UInt64}, register))

for (T, type) in (UInt16 => "i16", UInt32 => "i32", UInt64 => "i64", Float32 => "float", Float64 => "double")
    text = """
        define void @entry(ptr addrspace(1) %out, i64 %offset, $type %value) alwaysinline {
          %slot = getelementptr i8, ptr addrspace(1) %out, i64 %offset
          store $type %value, ptr addrspace(1) %slot, align $(sizeof(T))
          ret void
        }
        """
    @eval @inline store(out::Out, offset::Int, value::$T) =
        Base.llvmcall(@ir_str($text), Nothing, Tuple{Out,Int,$T}, out, offset, value)
end
@inline store(out::Out, offset::Int, value::Union{Int16,Float16}) = store(out, offset, Core.bitcast(UInt16, value))
@inline store(out::Out, offset::Int, value::Union{Int64,LLVMPtr}) = store(out, offset, Core.bitcast(UInt64, value))
@inline store(out::Out, offset::Int, value::Union{Int8,UInt8}) = store(out, offset, Core.bitcast(UInt8, value) % UInt16)
@inline store(out::Out, offset::Int, value::Union{Int32,Bool}) = store(out, offset, value % UInt32)

"Stores registers of 32 bits, eight bytes apart."
@generated function store(out::Out, offset::Int, values::NTuple{N,T}) where {N,T}
    type = T === Float32 ? "float" : "i32"
    stores = String["""
          %offset$index = add i64 %offset, $(8 * index)
          %slot$index = getelementptr i8, ptr addrspace(1) %out, i64 %offset$index
          %value$index = extractvalue [$N x $type] %values, $index
          store $type %value$index, ptr addrspace(1) %slot$index, align 4
        """ for index in 0:N-1]
    text = """
        define void @entry(ptr addrspace(1) %out, i64 %offset, [$N x $type] %values) alwaysinline {
        $(join(stores))  ret void
        }
        """
    call = :(Base.llvmcall(@ir_str($text), Nothing, Tuple{Out,Int,NTuple{N,T}}, out, offset, values))
    return Expr(:block, Expr(:meta, :inline), call)
end

# The stores have different widths, so that the optimiser cannot merge the arms of a branch.
for (T, type) in (UInt32 => "i32", UInt64 => "i64")
    text = """
        define void @entry(ptr addrspace(1) %out) alwaysinline {
          store volatile $type 1, ptr addrspace(1) %out, align 8
          ret void
        }
        """
    @eval @inline work(out::Out, ::Type{$T}) = Base.llvmcall(@ir_str($text), Nothing, Tuple{Out}, out)
end

end
