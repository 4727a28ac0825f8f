define i32 @scaled(i32 %x) {
  %y = mul i32 %x, 1234
  ret i32 %y
}

define i32 @unused() {
  ret i32 0
}
