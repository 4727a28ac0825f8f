# Indexes two axes with bounds checks.
# Right outcome: each axis has a check and a trap of its own, where Base has one for the whole index.
export locate

function locate(out::Ptr{Int}, rows::Int, columns::Int, row::Int, column::Int)::Nothing
    index = CartesianIndices((rows, columns))[row, column]
    unsafe_store!(out, index[1] + index[2])
    return nothing
end
