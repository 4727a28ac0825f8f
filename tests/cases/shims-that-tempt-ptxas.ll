; ptxas would get each of these calls wrong if the shim were the plain instructions. Nothing repairs the PTX that a host's
; own compiler writes, so the shims must be right by themselves.
target triple = "nvptx64-nvidia-cuda"

declare i32 @ptxshim_max3_i32(i32, i32, i32)
declare i32 @ptxshim_min3_relu_i32(i32, i32, i32)
declare i32 @ptxshim_add_max_i16x2(i32, i32, i32)
declare { i32, i1, i1 } @ptxshim_max_with_predicates_i16x2(i32, i32)
declare i32 @ptxshim_e2m1x2_to_f16x2(i16)
declare { float, float } @ptxshim_mul_rn_f32x2(float, float, float, float, i32)
declare { float, float } @ptxshim_add_rn_f32x2(float, float, float, float, i32)

define ptx_kernel void @negated_operands(ptr %out, ptr %in) {
  %values = load <4 x i32>, ptr %in
  %a = extractelement <4 x i32> %values, i32 0
  %b = extractelement <4 x i32> %values, i32 1
  %c = extractelement <4 x i32> %values, i32 2
  %d = extractelement <4 x i32> %values, i32 3
  %minus_b = sub i32 0, %b
  %minus_d = sub i32 0, %d
  %largest = call i32 @ptxshim_max3_i32(i32 %a, i32 %minus_b, i32 %c)
  %smallest = call i32 @ptxshim_min3_relu_i32(i32 %a, i32 %minus_d, i32 %c)
  %both = xor i32 %largest, %smallest
  store i32 %both, ptr %out
  ret void
}

define ptx_kernel void @half_of_a_sum(ptr %out, ptr %in) {
  %a = load i32, ptr %in
  %c = load i32, ptr %out
  %pair = call i32 @ptxshim_add_max_i16x2(i32 %a, i32 327683, i32 %c)
  %low = trunc i32 %pair to i16
  store i16 %low, ptr %out
  ret void
}

define ptx_kernel void @one_predicate_of_a_constant(ptr %out, ptr %in) {
  %b = load i32, ptr %in
  %all = call { i32, i1, i1 } @ptxshim_max_with_predicates_i16x2(i32 327683, i32 %b)
  %pair = extractvalue { i32, i1, i1 } %all, 0
  %is_low = extractvalue { i32, i1, i1 } %all, 1
  %chosen = select i1 %is_low, i32 %pair, i32 7
  store i32 %chosen, ptr %out
  ret void
}

define ptx_kernel void @product_and_sum(ptr %out, float %a, float %b, float %c, float %d) {
  %product = call { float, float } @ptxshim_mul_rn_f32x2(float %a, float %b, float %c, float %d, i32 0)
  %low = extractvalue { float, float } %product, 0
  %high = extractvalue { float, float } %product, 1
  %sum = call { float, float } @ptxshim_add_rn_f32x2(float %low, float %high, float %b, float %c, i32 0)
  store { float, float } %sum, ptr %out
  ret void
}

define ptx_kernel void @bytes_of_a_word(ptr %out, ptr %in) {
  %bytes = load <4 x i8>, ptr %in
  %byte1 = extractelement <4 x i8> %bytes, i32 1
  %pair1 = zext i8 %byte1 to i16
  %halves1 = call i32 @ptxshim_e2m1x2_to_f16x2(i16 %pair1)
  %to1 = getelementptr i32, ptr %out, i32 1
  store i32 %halves1, ptr %to1
  %byte2 = extractelement <4 x i8> %bytes, i32 2
  %pair2 = zext i8 %byte2 to i16
  %halves2 = call i32 @ptxshim_e2m1x2_to_f16x2(i16 %pair2)
  %to2 = getelementptr i32, ptr %out, i32 2
  store i32 %halves2, ptr %to2
  %byte3 = extractelement <4 x i8> %bytes, i32 3
  %pair3 = zext i8 %byte3 to i16
  %halves3 = call i32 @ptxshim_e2m1x2_to_f16x2(i16 %pair3)
  %to3 = getelementptr i32, ptr %out, i32 3
  store i32 %halves3, ptr %to3
  %word = bitcast <4 x i8> %bytes to <2 x i16>
  %high = extractelement <2 x i16> %word, i32 1
  %halves = call i32 @ptxshim_e2m1x2_to_f16x2(i16 %high)
  store i32 %halves, ptr %out
  ret void
}
