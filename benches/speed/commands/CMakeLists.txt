cmake_minimum_required(VERSION 3.22)
set(CMAKE_CUDA_ARCHITECTURES 80)
project(reduce CUDA)

include($ENV{REPOSITORY}/cmake/Ptxshim.cmake)
ptxshim_add_header(few_shims SHIMS atomic_add_u32 block_dim_x block_idx_x redux_add_u32 shared_memory sync_threads thread_idx_x)
ptxshim_add_header(all_shims)

foreach(size few all)
  add_library(with_${size} OBJECT reduce.cu)
  target_link_libraries(with_${size} PRIVATE ${size}_shims)
endforeach()
