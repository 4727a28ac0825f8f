; A gibibyte of zeros before the one byte of data would be three gigabytes of PTX.
; RUN: ptxshim lower %s --toolchain local --sm 80
; EXIT: 1
; STDERR: the initial value of `table` takes more than 64 MiB to write out
; STDERR: [initial-value-impossible]

@table = addrspace(1) global { [1073741824 x i8], i8 } { [1073741824 x i8] zeroinitializer, i8 1 }
