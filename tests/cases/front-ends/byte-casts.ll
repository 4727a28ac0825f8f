; LLVM 23 casts between bytes and pointers of any shape, and prints a comment before some immediates.
; Right outcome: every older LLVM lowers it, with a store of each constant.
target triple = "nvptx64-nvidia-cuda"

declare i1 @llvm.is.fpclass.f32(float, i32)

@target = addrspace(1) global i32 0
@address = addrspace(1) global b64 bitcast (ptr addrspace(1) @target to b64)

define ptx_kernel void @k(ptr addrspace(1) %in, ptr %out, float %x) {
  %bytes = load <8 x b8>, ptr addrspace(1) %in, align 8
  %one = bitcast <8 x b8> %bytes to ptr
  store volatile i32 1001, ptr %one
  %wide = load b128, ptr addrspace(1) %in, align 16
  %1 = bitcast b128 %wide to <2 x ptr addrspace(1)>
  %2 = extractelement <2 x ptr addrspace(1)> %1, i32 1
  store volatile i32 1002, ptr addrspace(1) %2
  %words = bitcast <2 x ptr addrspace(1)> %1 to <4 x b32>
  store <4 x b32> %words, ptr %out, align 16
  %back = bitcast ptr %out to <8 x b8>
  %lane = bitcast <8 x b8> %back to <1 x ptr>
  %same = extractelement <1 x ptr> %lane, i32 0
  store volatile i32 1003, ptr %same
  store volatile i32 1004, ptr bitcast (<2 x b32> <b32 4096, b32 0> to ptr)
  %is_normal = call i1 @llvm.is.fpclass.f32(float %x, i32 264)
  %chosen = select i1 %is_normal, i32 1005, i32 0
  store volatile i32 %chosen, ptr %one
  ret void
}
