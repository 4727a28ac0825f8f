; Right: --emit ll is refused where only an edit of the PTX gives the cluster size or guards the packed addition.
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) "nvvm.cluster_dim"="2,1,1" "nvvm.maxntid"="128" {
  %x = load <2 x i16>, ptr addrspace(1) %in
  %y = add <2 x i16> %x, <i16 3, i16 5>
  %z = mul <2 x i16> %y, %x
  store <2 x i16> %y, ptr addrspace(1) %out
  ret void
}
