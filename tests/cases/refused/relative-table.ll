; A table of pointers that the optimiser has turned into offsets from the table.
; sm: 80
; in: u64 1
; out: u32 7
target triple = "nvptx64-nvidia-cuda"

@first = internal constant i32 5
@second = internal constant [2 x i32] [i32 6, i32 7]
@table = internal unnamed_addr constant [2 x i32] [
  i32 trunc (i64 sub (i64 ptrtoint (ptr @first to i64), i64 ptrtoint (ptr @table to i64)) to i32),
  i32 trunc (i64 sub (i64 ptrtoint (ptr getelementptr (i8, ptr @second, i64 4) to i64), i64 ptrtoint (ptr @table to i64)) to i32)
]

declare ptr @llvm.load.relative.i64(ptr, i64)

define ptx_kernel void @k(ptr %out, ptr %in) {
  %index = load i64, ptr %in
  %offset = shl i64 %index, 2
  %entry = call ptr @llvm.load.relative.i64(ptr @table, i64 %offset)
  %value = load i32, ptr %entry
  store i32 %value, ptr %out
  ret void
}
