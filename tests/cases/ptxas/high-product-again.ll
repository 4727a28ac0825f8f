; A high product that is added four times counts four times.
; sm: 90
; in: u32 0x40000000 28 100
; out: u32 128
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
entry:
  %a.at = getelementptr i32, ptr %in, i32 0
  %a = load i32, ptr %a.at
  %b.at = getelementptr i32, ptr %in, i32 1
  %b = load i32, ptr %b.at
  %c.at = getelementptr i32, ptr %in, i32 2
  %c = load i32, ptr %c.at
  %high = call i32 asm "mul.hi.s32 $0, $1, $2;", "=r,r,r"(i32 %a, i32 %b)
  %once = call i32 asm "add.s32 $0, $1, $2;", "=r,r,r"(i32 %c, i32 %high)
  %twice = call i32 asm "add.s32 $0, $1, $2;", "=r,r,r"(i32 %once, i32 %high)
  %thrice = call i32 asm "add.s32 $0, $1, $2;", "=r,r,r"(i32 %twice, i32 %high)
  %r = call i32 asm "add.s32 $0, $1, $2;", "=r,r,r"(i32 %thrice, i32 %high)
  store i32 %r, ptr %out
  ret void
}
