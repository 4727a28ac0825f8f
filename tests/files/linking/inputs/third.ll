target triple = "nvptx64-nvidia-cuda"
@third = addrspace(1) constant i32 4321
