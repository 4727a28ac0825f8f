; Only the members that are needed count, although archives need each other, are thin, or are given twice.
; RUN: d=$(mktemp -d) && ar rcS $d/a.a tests/files/linking/inputs/third.ll tests/files/linking/inputs/first.ll && ar rcS $d/b.a tests/files/linking/inputs/second.ll tests/files/linking/inputs/unneeded.ll && ptxshim lower %s --toolchain local --sm 80 --link $d/a.a --link $d/b.a --link $d/b.a; rm -r $d
; STDOUT-NOT: spare
; STDOUT: .entry k(
; STDOUT: 4321;
; STDERR: the kernel `spare` is left out, since nothing needs
; STDERR: b.a(unneeded.ll)
; STDERR-NOT: spare

; RUN: d=$(mktemp -d) && cp -r tests/files/linking/inputs $d/in && (cd $d && ar rcS inner.a in/second.ll in/unneeded.ll && ar rcST thin.a in/third.ll in/first.ll inner.a) && ptxshim lower %s --toolchain local --sm 80 --link $d/thin.a; rm -r $d
; STDOUT: .entry k(
; STDOUT: 4321;

; RUN: d=$(mktemp -d) && cp tests/files/linking/inputs/first.ll $d && ar rcST $d/thin.a $d/first.ll && rm $d/first.ll && ptxshim lower %s --toolchain local --sm 80 --link $d/thin.a; s=$?; rm -r $d; exit $s
; EXIT: 2
; STDERR: first.ll

; RUN: ptxshim lower %s --toolchain local --sm 80 --link tests/files/linking/inputs/first.ll --link tests/files/linking/inputs/second.ll
; EXIT: 1
; STDERR: in function `k`: `third` is used but defined nowhere
; STDERR: [undefined-variable]

declare i32 @first()

define ptx_kernel void @k(ptr addrspace(1) %out) {
  %value = call i32 @first()
  store i32 %value, ptr addrspace(1) %out
  ret void
}
