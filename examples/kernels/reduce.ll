target triple = "nvptx64-nvidia-cuda"

; Adds %count values to %total, with one atomic for each block. A block is a whole number of warps.
define ptx_kernel void @reduce(ptr addrspace(1) %values, i32 %count, ptr addrspace(1) %total) {
entry:
  %partial = call ptr addrspace(3) @ptxshim_shared_memory(i32 128)
  %thread = call i32 @ptxshim_thread_idx_x()
  %threads = call i32 @ptxshim_block_dim_x()
  %block = call i32 @ptxshim_block_idx_x()
  %first = mul i32 %block, %threads
  %index = add i32 %first, %thread
  %is_inside = icmp ult i32 %index, %count
  br i1 %is_inside, label %read, label %sum_warp
read:
  %at = getelementptr i32, ptr addrspace(1) %values, i32 %index
  %value = load i32, ptr addrspace(1) %at
  br label %sum_warp
sum_warp:
  %own = phi i32 [ 0, %entry ], [ %value, %read ]
  %of_warp = call i32 @ptxshim_redux_add_u32(i32 -1, i32 %own)
  %lane = and i32 %thread, 31
  %leads = icmp eq i32 %lane, 0
  br i1 %leads, label %publish, label %meet
publish:
  %warp = lshr i32 %thread, 5
  %slot = getelementptr i32, ptr addrspace(3) %partial, i32 %warp
  store i32 %of_warp, ptr addrspace(3) %slot
  br label %meet
meet:
  call void @ptxshim_sync_threads()
  %is_first_warp = icmp ult i32 %thread, 32
  br i1 %is_first_warp, label %first_warp, label %done
first_warp:
  %warps = lshr i32 %threads, 5
  %has_slot = icmp ult i32 %thread, %warps
  br i1 %has_slot, label %gather, label %sum_block
gather:
  %own_slot = getelementptr i32, ptr addrspace(3) %partial, i32 %thread
  %published = load i32, ptr addrspace(3) %own_slot
  br label %sum_block
sum_block:
  %share = phi i32 [ 0, %first_warp ], [ %published, %gather ]
  %of_block = call i32 @ptxshim_redux_add_u32(i32 -1, i32 %share)
  br i1 %leads, label %add, label %done
add:
  %old = call i32 @ptxshim_atomic_add_u32_global(ptr addrspace(1) %total, i32 %of_block)
  br label %done
done:
  ret void
}

declare ptr addrspace(3) @ptxshim_shared_memory(i32)
declare i32 @ptxshim_thread_idx_x()
declare i32 @ptxshim_block_dim_x()
declare i32 @ptxshim_block_idx_x()
declare i32 @ptxshim_redux_add_u32(i32, i32)
declare void @ptxshim_sync_threads()
declare i32 @ptxshim_atomic_add_u32_global(ptr addrspace(1), i32)
