; With debug information, a finding names the source line.
; RUN: ptxshim check %s --toolchain local --sm 80 --format json
; EXIT: 1
; STDOUT: "code": "atomic-impossible"
; STDOUT: "source": "count.cu:12"

define ptx_kernel void @count(ptr addrspace(4) %counter) !dbg !3 {
  %old = atomicrmw add ptr addrspace(4) %counter, i32 1 monotonic, !dbg !4
  ret void
}

!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "count.cu", directory: "")
!3 = distinct !DISubprogram(name: "count", file: !2, unit: !1, type: !5, spFlags: DISPFlagDefinition)
!4 = !DILocation(line: 12, scope: !3)
!5 = !DISubroutineType(types: !{})
