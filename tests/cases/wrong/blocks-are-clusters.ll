; Right: "nvvm.blocksareclusters" makes the launch's grid count clusters, so the PTX needs .blocksareclusters (PTX 9.0), or a refusal.
; sm: 90
target triple = "nvptx64-nvidia-cuda"
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
define ptx_kernel void @k(ptr addrspace(1) %p) "nvvm.blocksareclusters" "nvvm.reqntid"="32,1,1" "nvvm.cluster_dim"="2,1,1" {
  %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %b
  store i32 %b, ptr addrspace(1) %q
  ret void
}
