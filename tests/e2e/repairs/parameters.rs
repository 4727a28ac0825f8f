//! Every byte of a parameter arrives, through a launch and through calls, and the kernel declares what it did before.

use super::kernel::{bits_of, shape};
use super::launch::Machine;
use super::{assert_needs_no_repair, cells, function, lower};
use crate::support::lower_case;

/// A parameter's type, size and alignment, then the `extractvalue` indices, type and byte offset of one of its members.
type Parameter = (&'static str, usize, usize, &'static str, &'static str, usize);

const PARAMETERS: [Parameter; 15] = [
    ("[1 x i128]", 16, 16, "0", "i128", 0),
    ("{ i8, [2 x i128] }", 48, 16, "1, 1", "i128", 32),
    ("%outer", 64, 16, "1, 0, 1", "i128", 32),
    ("<2 x i8>", 2, 2, "", "<2 x i8>", 0),
    ("<3 x i8>", 4, 4, "", "<3 x i8>", 0),
    ("<6 x i8>", 8, 8, "", "<6 x i8>", 0),
    ("{ i8, <2 x i8>, i8 }", 6, 2, "1", "<2 x i8>", 2),
    ("[3 x <2 x i8>]", 6, 2, "2", "<2 x i8>", 4),
    ("<3 x i16>", 8, 8, "", "<3 x i16>", 0),
    ("<4 x bfloat>", 8, 8, "", "<4 x bfloat>", 0),
    ("<8 x i1>", 1, 1, "", "<8 x i1>", 0),
    ("<2 x i128>", 32, 32, "", "<2 x i128>", 0),
    ("i24", 4, 4, "", "i24", 0),
    ("i96", 16, 16, "", "i96", 0),
    ("<{ i8, i32 }>", 5, 1, "1", "i32", 1),
];

/// The kernel stores each lane of the part as it arrived, as a function returned it, and as a copy of it was read.
fn kernel(number: usize, (ty, _, _, path, part, _): Parameter) -> String {
    let (lanes, scalar) = shape(part);
    let (bits, mut stores) = (bits_of(scalar), String::new());
    for (turn, value) in ["%value", "%returned", "%copied"].into_iter().enumerate() {
        let whole = if path.is_empty() {
            format!("bitcast {ty} {value} to {ty}")
        } else {
            format!("extractvalue {ty} {value}, {path}")
        };
        stores += &format!("{value}.part = {whole}\n");
        for lane in 0..lanes {
            let taken = if lanes > 1 {
                format!("extractelement {part} {value}.part, i32 {lane}")
            } else {
                format!("freeze {part} {value}.part")
            };
            let (name, widen) = (format!("{value}.{lane}"), if bits < 128 { "zext" } else { "bitcast" });
            stores += &format!(
                "{name} = {taken}\n{name}.bits = bitcast {scalar} {name} to i{bits}\n{name}.wide = {widen} i{bits} {name}.bits to i128\n\
                 {name}.at = getelementptr i128, ptr %out, i32 {}\nstore volatile i128 {name}.wide, ptr {name}.at\n",
                turn * lanes + lane
            );
        }
    }
    format!(
        "define {ty} @same{number}({ty} %value) noinline {{\nret {ty} %value\n}}
        define {ty} @read{number}(ptr byval({ty}) %copy) noinline {{\n%value = load {ty}, ptr %copy\nret {ty} %value\n}}
        define ptx_kernel void @k{number}(ptr %out, {ty} %value) {{
          %returned = call {ty} @same{number}({ty} %value)
          store {ty} %value, ptr %out
          %copied = call {ty} @read{number}(ptr byval({ty}) %out)
          {stores}ret void
        }}\n"
    )
}

#[test]
fn every_lane_arrives_and_the_declaration_is_unchanged() {
    let kernels: String =
        PARAMETERS.into_iter().enumerate().map(|(number, parameter)| kernel(number, parameter)).collect();
    let ir = format!("%inner = type {{ i16, i128 }}\n%outer = type {{ i32, [1 x %inner], ptr }}\n{kernels}");
    let argument: Vec<u8> = (0..128u8).map(|index| index.wrapping_mul(37).wrapping_add(0x9b)).collect();
    for (toolchain, sm) in cells(&[70]) {
        // The optimiser would see through the calls.
        let ptx = lower(&ir, toolchain, sm, &["--passes", ""]).passes().stdout;
        let machine = Machine::new(&ptx);
        for (number, (ty, size, align, _, part, offset)) in PARAMETERS.into_iter().enumerate() {
            let name = format!("k{number}");
            let declaration = format!(".param .align {align} .b8 {name}_param_1[{size}]");
            assert!(function(&ptx, &name).contains(&declaration), "{toolchain}: {ty} is not `{declaration}`");
            let (lanes, bits) = (shape(part).0, bits_of(shape(part).1) as usize);
            let bit = |index: usize| u128::from(argument[offset + index / 8] >> (index % 8) & 1);
            let expected: Vec<u128> =
                (0..lanes).map(|lane| (0..bits).map(|n| bit(lane * bits + n) << n).sum()).collect();
            let mut out = vec![0; 512];
            machine.launch(&name, &mut out, &argument);
            let found: Vec<u128> = out.chunks(16).map(|bytes| u128::from_le_bytes(bytes.try_into().unwrap())).collect();
            assert_eq!(found[..3 * lanes], expected.repeat(3), "{toolchain}: {ty}");
        }
    }
}

#[test]
fn the_reproducer_reads_sixteen_bytes() {
    for (toolchain, sm) in cells(&[60, 90]) {
        let ptx = lower_case("i128-aggregate-param", toolchain, &sm.to_string())
            .passes()
            .has(0, "local")
            .has(1, ".align 16 .b8 fill_wide_param_1[16]")
            .stdout;
        let mut out = vec![0; 16];
        Machine::new(&ptx).launch("fill_wide", &mut out, b"sixteen bytes in");
        assert_eq!(out, b"sixteen bytes in", "{toolchain}");
    }
}

#[test]
fn a_rewritten_function_keeps_its_marks_and_its_indirect_callers() {
    let ir = r#"@table = global ptr @swap
        define <2 x i8> @swap(<2 x i8> %pair) {
          %swapped = shufflevector <2 x i8> %pair, <2 x i8> undef, <2 x i32> <i32 1, i32 0>
          ret <2 x i8> %swapped
        }
        define void @k(ptr noalias %out, <2 x i8> %pair) "nvvm.maxnreg"="40" {
          %callee = load volatile ptr, ptr @table
          %swapped = call <2 x i8> %callee(<2 x i8> %pair)
          store <2 x i8> %swapped, ptr %out
          ret void
        }
        !nvvm.annotations = !{!0}
        !0 = !{ptr @k, !"kernel", i32 1, !"maxntidx", i32 64}"#;
    let lowered = lower(ir, "llvm-19", 80, &["--explain"]).passes().complains(&["`<2 x i8>`", "[parameter-type]"]);
    lowered.prints(&[".entry k(", ".maxntid 64", ".maxnreg 40", "table = swap"]).has(1, "_ (.param .align 2 .b8 _[2])");
}

#[test]
fn types_that_are_passed_rightly_are_left_alone() {
    let ir = "define ptx_kernel void @k(<4 x float> %a, <2 x half> %b, <4 x i8> %c, { i8, i128 } %d, <3 x i32> %e, i128 %f) {\nret void\n}";
    for (toolchain, sm) in cells(&[80]) {
        assert_needs_no_repair(ir, toolchain, sm);
    }
}

#[test]
fn a_variable_of_an_odd_width_needs_no_initial_value() {
    let ir = "@tile = addrspace(3) global i13 undef
        @flag = external addrspace(1) global i1
        define ptx_kernel void @k() {
          %set = load i1, ptr addrspace(1) @flag
          %wide = zext i1 %set to i13
          store volatile i13 %wide, ptr addrspace(3) @tile
          ret void
        }";
    for (toolchain, sm) in cells(&[80]) {
        lower(ir, toolchain, sm, &["--relocatable"]).passes().has(0, ".u13");
    }
}
