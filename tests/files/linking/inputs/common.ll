target triple = "nvptx64-nvidia-cuda"
@buffer = common addrspace(1) global [8 x i32] zeroinitializer
@tally = common addrspace(1) global i32 0
@idle = common addrspace(1) global i32 0
@level = common addrspace(1) global i32 0
