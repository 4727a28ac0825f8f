; Inline PTX with 128-bit operands: one that is read, one that is written and one that is both.
; Right outcome: each is a `.b128` register.
; sm: 80
; in: u64 1 2 3 4
; out: u64 2 1 3 5 4
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %a = load i128, ptr addrspace(1) %in
  %b.at = getelementptr i128, ptr addrspace(1) %in, i64 1
  %b = load i128, ptr addrspace(1) %b.at
  %swapped = call i128 asm "{ .reg .b64 lo, hi; mov.b128 {lo, hi}, $1; mov.b128 $0, {hi, lo}; }", "=q,q"(i128 %a)
  store i128 %swapped, ptr addrspace(1) %out
  %pair = call { i128, i64 } asm "{ .reg .b64 lo, hi; mov.b128 {lo, $1}, $0; add.u64 hi, $1, ${2}; mov.b128 $0, {lo, hi}; }", "=q,=&l,l,0"(i64 1, i128 %b)
  %raised = extractvalue { i128, i64 } %pair, 0
  %high = extractvalue { i128, i64 } %pair, 1
  %second = getelementptr i128, ptr addrspace(1) %out, i64 1
  store i128 %raised, ptr addrspace(1) %second
  %third = getelementptr i128, ptr addrspace(1) %out, i64 2
  store i64 %high, ptr addrspace(1) %third
  ret void
}
