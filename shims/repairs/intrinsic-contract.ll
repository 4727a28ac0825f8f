; Stores an error code and traps. Only the threads that go on overwrite it.
target triple = "nvptx64-nvidia-cuda"

declare void @llvm.trap()

define ptx_kernel void @k(ptr addrspace(1) %status, i32 %bad) {
  store i32 1, ptr addrspace(1) %status
  %fails = icmp ne i32 %bad, 0
  br i1 %fails, label %stop, label %go
stop:
  call void @llvm.trap()
  unreachable
go:
  store i32 0, ptr addrspace(1) %status
  ret void
}
