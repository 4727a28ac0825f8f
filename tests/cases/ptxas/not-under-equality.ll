; Under a branch on one lane being 4, that lane's complement is still a complement.
; sm: 90
; in: u32 1 4 255 255
; out: u32 254 251
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
entry:
  %v.at = getelementptr <2 x i32>, ptr %in, i32 0
  %v = load <2 x i32>, ptr %v.at
  %lane = extractelement <2 x i32> %v, i32 1
  %four = icmp eq i32 %lane, 4
  br i1 %four, label %clear, label %done
clear:
  %y.at = getelementptr <2 x i32>, ptr %in, i32 1
  %y = load <2 x i32>, ptr %y.at
  %not = xor <2 x i32> %v, <i32 -1, i32 -1>
  %r = and <2 x i32> %not, %y
  %to1 = getelementptr <2 x i32>, ptr %out, i32 0
  store <2 x i32> %r, ptr %to1
  br label %done
done:
  ret void
}
