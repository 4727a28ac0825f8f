using Core: LLVMPtr
using PTXShims

export reduce

const ALL_LANES = typemax(UInt32)

"The address of the `UInt32` at a zero-based `index`."
element(array::LLVMPtr{T,space}, index::UInt32) where {T,space} =
    reinterpret(LLVMPtr{UInt32,space}, reinterpret(UInt, array) + UInt(index) << 2)

"Adds `count` values to `total`, with one atomic for each block. A block is a whole number of warps."
function reduce(values::LLVMPtr{UInt32,1}, count::UInt32, total::LLVMPtr{UInt32,1})::Nothing
    partial, thread = shared_memory(Val(128)), thread_idx_x()
    index = block_idx_x() * block_dim_x() + thread
    of_warp = redux_add_u32(ALL_LANES, index < count ? load_readonly_u32(element(values, index)) : UInt32(0))
    thread & 0x1f == 0 && store_relaxed_u32(element(partial, thread >> 5), of_warp, Val(:block))
    sync_threads()
    thread < 32 || return nothing
    own = thread < block_dim_x() >> 5 ? load_relaxed_u32(element(partial, thread), Val(:block)) : UInt32(0)
    of_block = redux_add_u32(ALL_LANES, own)
    thread == 0 && atomic_add_u32(total, of_block)
    return nothing
end
