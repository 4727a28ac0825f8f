; A value that is either the bits of 1.0 or -1 is not a constant.
; sm: 90
; in: u32 7
; out: s32 -1
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
entry:
  %a.at = getelementptr i32, ptr %in, i32 0
  %a = load i32, ptr %a.at
  %skip = icmp eq i32 %a, 42
  br i1 %skip, label %join, label %mark
mark:
  store volatile i32 0, ptr %out
  br label %join
join:
  %r = phi i32 [ 1065353216, %entry ], [ -1, %mark ]
  store i32 %r, ptr %out
  ret void
}
