; The bytes of 1.5 are 0 and 62.
target triple = "nvptx64-nvidia-cuda"

@scale = addrspace(1) global half 1.5, align 2
