cmake_minimum_required(VERSION 3.22)
set(CMAKE_CUDA_ARCHITECTURES "80;90a" CACHE STRING "The GPUs to compile for")
project(hopper CUDA)

include(../../cmake/Ptxshim.cmake)
ptxshim_add_header(shims)

add_executable(hopper hopper.cu)
target_link_libraries(hopper PRIVATE shims)

ptxshim_add_check(check OPTIONS --allow-repairs)
