; Reaches the block's own shared memory through pointers into the cluster's.
; Right outcome: `cvta` to and from `shared::cluster`, and no access that takes such an address for a generic one.
; sm: 90
; in: u32 1 6
; out: u32 6 6 7
target triple = "nvptx64-nvidia-cuda"

@tile = internal addrspace(3) global [4 x i32] undef

define ptx_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %index = load i32, ptr addrspace(1) %in
  %value.at = getelementptr i32, ptr addrspace(1) %in, i64 1
  %value = load i32, ptr addrspace(1) %value.at
  %known = getelementptr i32, ptr addrspace(7) addrspacecast (ptr addrspace(3) @tile to ptr addrspace(7)), i32 %index
  %at = call ptr addrspace(7) asm "mov.b64 $0, $1;", "=l,l"(ptr addrspace(7) %known)
  store volatile i32 %value, ptr addrspace(7) %at
  %generic = addrspacecast ptr addrspace(7) %at to ptr
  %hidden = call ptr asm "mov.b64 $0, $1;", "=l,l"(ptr %generic)
  %a = load volatile i32, ptr %hidden
  store i32 %a, ptr addrspace(1) %out
  %back = addrspacecast ptr %hidden to ptr addrspace(7)
  %b = atomicrmw add ptr addrspace(7) %back, i32 1 monotonic
  %second = getelementptr i32, ptr addrspace(1) %out, i64 1
  store i32 %b, ptr addrspace(1) %second
  %own = addrspacecast ptr addrspace(7) %back to ptr addrspace(3)
  %c = load volatile i32, ptr addrspace(3) %own
  %third = getelementptr i32, ptr addrspace(1) %out, i64 2
  store i32 %c, ptr addrspace(1) %third
  ret void
}
