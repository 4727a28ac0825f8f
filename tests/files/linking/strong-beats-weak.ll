; A strong definition beats a weak or linkonce one, wherever it stands, and among weak ones the first wins.
; RUN: ptxshim lower %s --toolchain local --sm 80 --link tests/files/linking/inputs/strong.ll
; STDOUT: .entry k(
; STDOUT: 2220;

; RUN: ptxshim lower %s --toolchain local --sm 80 --link tests/files/linking/inputs/weak.ll --link tests/files/linking/inputs/strong.ll
; STDOUT: .entry k(
; STDOUT: 2220;

; RUN: ptxshim lower %s --toolchain local --sm 80 --link tests/files/linking/inputs/weak.ll --emit ll
; STDOUT: define weak i32 @hook
; STDOUT: ret i32 100

; A weak definition makes no linker search an archive.
; RUN: d=$(mktemp -d) && ar rcS $d/a.a tests/files/linking/inputs/strong.ll && ptxshim lower %s --toolchain local --sm 80 --link $d/a.a --emit ll; rm -r $d
; STDOUT: define weak i32 @hook
; STDOUT: ret i32 100

; RUN: ptxshim lower tests/files/linking/inputs/strong.ll --toolchain local --sm 80 --link tests/files/linking/inputs/strong.ll
; EXIT: 1
; STDERR: multiply defined
; STDERR: [unlinkable-library]

@level = weak addrspace(1) constant i32 1000

define weak i32 @hook() {
  ret i32 100
}

define linkonce i32 @inline() {
  ret i32 10
}

define ptx_kernel void @k(ptr addrspace(1) %out) {
  %a = call i32 @hook()
  %b = call i32 @inline()
  %c = load i32, ptr addrspace(1) @level
  %ab = add i32 %a, %b
  %sum = add i32 %ab, %c
  store i32 %sum, ptr addrspace(1) %out
  ret void
}
