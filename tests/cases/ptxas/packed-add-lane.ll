; Under a branch on a packed pair being 19 as a word, a packed add of it leaves the high half alone.
; sm: 90
; in: u16 19 0 32 100
; out: u16 51 100
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
entry:
  %v.at = getelementptr <2 x i16>, ptr %in, i32 0
  %v = load <2 x i16>, ptr %v.at
  %word = bitcast <2 x i16> %v to i32
  %same = icmp eq i32 %word, 19
  br i1 %same, label %add, label %done
add:
  %y.at = getelementptr <2 x i16>, ptr %in, i32 1
  %y = load <2 x i16>, ptr %y.at
  %s = add <2 x i16> %v, %y
  %to1 = getelementptr <2 x i16>, ptr %out, i32 0
  store <2 x i16> %s, ptr %to1
  br label %done
done:
  ret void
}
