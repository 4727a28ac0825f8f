; A shared array with no stated alignment is declared as aligned as the optimiser took it to be, so the paired load does not fault.
; sm: 80
; threads: 3
; out: f64 22 22 22
target triple = "nvptx64-nvidia-cuda"

@small = internal addrspace(3) global [3 x double] undef
@large = internal addrspace(3) global [3 x double] undef
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare void @llvm.nvvm.barrier0()

define ptx_kernel void @k(ptr %out, ptr %in) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %x = uitofp i32 %t to double
  %p = getelementptr [3 x double], ptr addrspace(3) @small, i32 0, i32 %t
  %q = getelementptr [3 x double], ptr addrspace(3) @large, i32 0, i32 %t
  store double %x, ptr addrspace(3) %p, align 8
  %y = fadd double %x, 10.0
  store double %y, ptr addrspace(3) %q, align 8
  call void @llvm.nvvm.barrier0()
  %a = load double, ptr addrspace(3) @small, align 8
  %b = load double, ptr addrspace(3) getelementptr (double, ptr addrspace(3) @small, i32 1), align 8
  %c = load double, ptr addrspace(3) @large, align 8
  %d = load double, ptr addrspace(3) getelementptr (double, ptr addrspace(3) @large, i32 1), align 8
  %e = fadd double %a, %b
  %f = fadd double %c, %d
  %r = fadd double %e, %f
  %to1 = getelementptr double, ptr %out, i32 %t
  store double %r, ptr %to1
  ret void
}
