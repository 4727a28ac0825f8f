; RUN: ptxshim lower %s --toolchain local --sm 80
; EXIT: 1
; STDERR: its target triple is `nvptx-nvidia-cuda`
; STDERR: [wrong-triple]

target triple = "nvptx-nvidia-cuda"

define ptx_kernel void @narrow_pointers() {
  ret void
}
