# Two kernels that compile on every Julia and GPU of the matrix, with no version in their source:
#
#     ptxshim lower examples/julia/sum.jl --toolchain julia-1.10 --sm 60
#
# `ptxshim lower` compiles the functions that a script exports. In a package, CUDA.jl launches them instead.

using Core: LLVMPtr
using PTXShims

export add_up!, claim!

const GlobalPtr{T} = LLVMPtr{T,1}
const ALL_LANES = typemax(UInt32)

"The address of the element at a zero-based `index`."
element(array::GlobalPtr{T}, index::UInt32) where {T} =
    reinterpret(GlobalPtr{T}, reinterpret(UInt, array) + UInt(index) * sizeof(T) % UInt)

"Adds the first `count` of `values` to `total`. Blocks are whole warps."
function add_up!(total::LLVMPtr{Float32,0}, values::GlobalPtr{Float32}, count::UInt32)::Nothing
    index = block_idx_x() * block_dim_x() + thread_idx_x()
    sum = index < count ? load_readonly_f32(element(values, index)) : 0.0f0
    for step in 0:4
        sum += shuffle_xor_f32(ALL_LANES, sum, UInt32(16) >> step)
    end
    lane_id() == 0 && atomic_add_f32_explicit(total, sum, Val(:release), Val(:device))
    return nothing
end

"Gives `slot` to the first thread that finds it free. Below sm_70 the 16-bit swap is a loop on a 32-bit one."
function claim!(slot::GlobalPtr{UInt16})::Nothing
    atomic_cas_u16(slot, 0x0000, thread_idx_x() % UInt16 + 0x0001)
    sync_threads()
    return nothing
end
