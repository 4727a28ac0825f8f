target triple = "nvptx64-nvidia-cuda"
@errors = addrspace(1) externally_initialized global i32 0
@plain = addrspace(1) global i32 5
@local = internal addrspace(1) externally_initialized global i32 0
@secret = hidden addrspace(1) global i32 0
@llvm.compiler.used = appending global [2 x ptr] [ptr addrspacecast (ptr addrspace(1) @local to ptr), ptr @unused], section "llvm.metadata"
define void @report() {
  store i32 1, ptr addrspace(1) @errors
  store i32 1, ptr addrspace(1) @local
  store i32 1, ptr addrspace(1) @secret
  ret void
}
define void @unused() {
  ret void
}
define linkonce_odr ptx_kernel void @library_template() {
  ret void
}
define internal ptx_kernel void @library_static() {
  ret void
}
