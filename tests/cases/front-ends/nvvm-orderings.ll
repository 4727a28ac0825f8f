; NVVM IR with stated orderings and scopes. LLVM 23 parses each scoped intrinsic as a plain update.
; Right outcome: only the last update is device-wide without saying so.
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.atomic.add.gen.i.sys.i32.p0i32(i32*, i32)
declare float @llvm.nvvm.atomic.add.gen.f.sys.f32.p0f32(float*, float)
declare float @llvm.nvvm.atomic.add.gen.f.cta.f32.p0f32(float*, float)

define void @k(i32* %a, float* %b, float %x) {
  %1 = atomicrmw add i32* %a, i32 1 acq_rel
  %2 = atomicrmw add i32* %a, i32 2 seq_cst
  %3 = cmpxchg i32* %a, i32 0, i32 4 acquire acquire
  %4 = atomicrmw add i32* %a, i32 5 syncscope("device") release
  %5 = call i32 @llvm.nvvm.atomic.add.gen.i.sys.i32.p0i32(i32* %a, i32 1)
  %6 = call float @llvm.nvvm.atomic.add.gen.f.sys.f32.p0f32(float* %b, float %x)
  %7 = call float @llvm.nvvm.atomic.add.gen.f.cta.f32.p0f32(float* %b, float %x)
  %8 = atomicrmw add i32* %a, i32 3 monotonic
  ret void
}

!nvvm.annotations = !{!0}
!nvvmir.version = !{!1}
!0 = !{void (i32*, float*, float)* @k, !"kernel", i32 1}
!1 = !{i32 2, i32 0, i32 3, i32 1}
