; Each spelling of an address plus a constant is kept as an initial value.
; sm: 80
; out: u8 4 5 6 2 3
target triple = "nvptx64-nvidia-cuda"

@data = global [8 x i8] c"\00\01\02\03\04\05\06\07"
@alone = global ptr getelementptr (i8, ptr @data, i64 4)
@integer = global i64 add (i64 ptrtoint (ptr @data to i64), i64 5)
@subtracted = global [2 x i64] [i64 1, i64 sub (i64 ptrtoint (ptr @data to i64), i64 -6)]
@before = global { i64, ptr } { i64 1, ptr getelementptr (i8, ptr @data, i64 -3) }
@cast = global { i64, ptr addrspace(1) } { i64 1, ptr addrspace(1) addrspacecast (ptr getelementptr (i8, ptr @data, i64 3) to ptr addrspace(1)) }

define void @copy(ptr %out, i64 %slot, ptr %holder, i64 %field, i64 %offset) alwaysinline {
  %held = getelementptr ptr, ptr %holder, i64 %field
  %address = load volatile ptr, ptr %held
  %from = getelementptr i8, ptr %address, i64 %offset
  %byte = load i8, ptr %from
  %to = getelementptr i8, ptr %out, i64 %slot
  store i8 %byte, ptr %to
  ret void
}

define ptx_kernel void @k(ptr %out, ptr %in) {
  call void @copy(ptr %out, i64 0, ptr @alone, i64 0, i64 0)
  call void @copy(ptr %out, i64 1, ptr @integer, i64 0, i64 0)
  call void @copy(ptr %out, i64 2, ptr @subtracted, i64 1, i64 0)
  call void @copy(ptr %out, i64 3, ptr @before, i64 1, i64 5)
  %global = load volatile ptr addrspace(1), ptr getelementptr (i64, ptr @cast, i64 1)
  %byte = load i8, ptr addrspace(1) %global
  %to = getelementptr i8, ptr %out, i64 4
  store i8 %byte, ptr %to
  ret void
}
