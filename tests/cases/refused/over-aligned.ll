; Passes a record that is aligned to 256 bytes, and a vector of that size.
; Right outcome: parameters that are aligned to at most 128, and a record that is still aligned in the callee.
; sm: 80
; in: u32 1 5
; out: u32 5 10
target triple = "nvptx64-nvidia-cuda"

define i32 @field(ptr byval([64 x i32]) align 256 %record, i32 %index) noinline {
  %at = getelementptr i32, ptr %record, i32 %index
  %value = load i32, ptr %at
  %hidden = call i64 asm "mov.b64 $0, $1;", "=l,l"(ptr %record)
  %address = trunc i64 %hidden to i32
  %excess = and i32 %address, 255
  %r = add i32 %value, %excess
  ret i32 %r
}

define <64 x i32> @twice(<64 x i32> %v) noinline {
  %r = add <64 x i32> %v, %v
  ret <64 x i32> %r
}

define ptx_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %record = alloca [64 x i32], align 256
  %both = load <2 x i32>, ptr addrspace(1) %in
  store <2 x i32> %both, ptr %record
  %index = extractelement <2 x i32> %both, i32 0
  %a = call i32 @field(ptr byval([64 x i32]) align 256 %record, i32 %index)
  store i32 %a, ptr addrspace(1) %out
  %v = insertelement <64 x i32> zeroinitializer, i32 %a, i32 63
  %w = call <64 x i32> @twice(<64 x i32> %v)
  %b = extractelement <64 x i32> %w, i32 63
  %second = getelementptr i32, ptr addrspace(1) %out, i64 1
  store i32 %b, ptr addrspace(1) %second
  ret void
}
