//! Tests the parser on whole modules, both valid and invalid.

use super::EVERY_INSTRUCTION;
use crate::base::mutate::try_mutations;
use crate::languages::ir::{
    Argument, Linkage, Metadata, Module, Type, Value, global_names, lex, line_and_column, replace_tokens, structure,
};
use itertools::Itertools;

const MODULE: &str = r#"
target datalayout = "e-i64:64-i128:128"
%"a b" = type <{ %later, i8 }>
%later = type { i16, %"a b"* }
$table = comdat any
@table = linkonce_odr dso_local local_unnamed_addr addrspace(4) externally_initialized constant [2 x ptr]
    [ptr @"k\C3\A9", ptr getelementptr inbounds (i8, ptr @other, i64 4)], comdat, align 16, !dbg !2
@other = external global %"a b"
@broken = global i32 banana
@same = internal alias i32, ptr @other

; define void @commented() {
define weak_odr cc 71 void @"k\C3\A9"(ptr noundef byval(%later) align 8 %0, i32 range(i32 0, -1) %1) #0 !dbg !1 {
    #dbg_value(i32 %1, !1, !DIExpression(DW_OP_plus_uconst, 4), !3)
  %3 = call nofpclass(nan inf) float @f(metadata i32 %1) #0, !dbg !3
  ret void
}
define void @unknown() {
  %r = frobnicate i32 1
  ret void
}
declare !dbg !1 float @f(metadata, ...) nounwind

attributes #0 = { convergent memory(argmem: read) alignstack=8 "target-cpu"="sm_80" "bare" }
!nvvm.annotations = !{!0}
!0 = !{ptr @"k\C3\A9", !"kernel", i32 1}
!1 = distinct !DISubprogram(name: "k", file: !2, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: null)
!2 = !DIFile(filename: "k.cu", directory: "@nowhere")
!3 = !DILocation(line: 7, column: 2, scope: !1)
"#;

#[test]
fn a_module_keeps_its_globals_attributes_and_metadata() {
    let module = Module::parse(&format!("\u{feff}{}", MODULE.replace('\n', "\r\n"))).unwrap();
    assert_eq!(module.data_layout.as_deref(), Some("e-i64:64-i128:128"));
    let table = &module.variables["table"];
    assert_eq!((table.linkage, table.address_space, table.align), (Linkage::LinkonceOdr, 4, Some(16)));
    assert!(table.constant && table.externally_initialized);
    let initializer = r#"[2 x ptr] [ptr @"k\C3\A9", ptr getelementptr inbounds (i8, ptr @other, i64 4)]"#;
    assert_eq!(table.initializer.as_ref().unwrap().to_string(), initializer);
    assert_eq!(module.variables["other"].ty.member(0).unwrap().member(1), Some(&Type::Pointer(0)));
    assert_eq!(module.aliases["same"].value, Value::Global("other".into()));

    let kernel = &module.functions["ké"];
    assert_eq!(kernel.convention.as_deref(), Some("ptx_kernel"));
    let attributes = r#"convergent memory(argmem: read) alignstack(8) "target-cpu"="sm_80" "bare""#;
    assert_eq!(kernel.attributes.iter().join(" "), attributes);
    assert_eq!(kernel.parameters[0].attributes.iter().join(" "), "noundef byval(%later) align 8");
    let Some(Argument::Range(range)) = kernel.parameters[1].attributes.get("range") else { panic!() };
    assert_eq!(range[1].unsigned(), Some(u32::MAX.into()));
    let body = kernel.body.clone().unwrap().unwrap();
    assert_eq!(&*body.blocks[0].name, "2");
    assert_eq!(module.metadata.source_line(&body.blocks[0].instructions[0].metadata), Some(("k.cu", 7)));
    assert_eq!(module.metadata.rows("nvvm.annotations").next().unwrap()[1], Metadata::String("kernel".into()));
    assert!(module.functions["f"].variadic && module.functions["f"].body.is_none());
}

#[test]
fn what_cannot_be_read_fails_alone() {
    let module = Module::parse(MODULE).unwrap();
    assert_eq!(module.unreadable.keys().join(" "), "broken");
    let error = module.functions["unknown"].body.clone().unwrap().unwrap_err();
    assert_eq!(error.message, "unknown instruction `frobnicate`");
    assert_eq!(line_and_column(MODULE, error.span.range().start), (19, 8));
}

#[test]
fn comments_and_strings_hold_no_tokens() {
    assert_eq!(global_names(MODULE).unique().join(" "), "table ké other broken same f unknown");
    let text = "call void asm \"@f fast\", \"\"() ; fast\n%fast = fadd fast float %x, -1.0e+00";
    let replaced = replace_tokens(text, |token| (token.text == "fast").then(|| "nnan".to_owned()));
    assert_eq!(replaced, text.replace("fadd fast", "fadd nnan"));
    assert_eq!(lex(text).last().unwrap().text, "-1.0e+00");
}

#[test]
fn deep_nesting_is_an_error() {
    let deep = |open: &str, close: &str| open.repeat(50_000) + &close.repeat(50_000);
    let chain = |at: usize| format!("%t{at} = type {{ %t{} }}\n@g{at} = external global %t{at}\n", at + 1);
    let texts = [
        format!("@g0 = external global {}", deep("{", "}")),
        format!("@g0 = external global {}", deep("void (", ")")),
        format!("@g0 = global i32 {}", deep("add (i32 ", ", i32 1)")),
        format!("@g0 = external global i32, !kind {}", deep("!{", "}")),
        (0..5000).map(chain).join("") + "%t5000 = type i8",
        (0..5000).rev().map(chain).join("") + "%t5000 = type i8",
    ];
    for text in texts {
        assert!(Module::parse(&text).unwrap().unreadable["g0"].message.contains("nested more than"), "{text:.60}");
    }
}

#[test]
fn any_text_is_read_or_refused() {
    try_mutations(&[MODULE, EVERY_INSTRUCTION], 2000, |text| {
        let Ok(module) = Module::parse(text).inspect_err(|error| assert!(text.get(error.span.range()).is_some()))
        else {
            return false;
        };
        for function in module.functions.values() {
            let Some(Ok(body)) = &function.body else { continue };
            assert!(body.to_string().lines().count() > body.instructions().count());
            if let Err(error) = body.verify(&function.result).and_then(|()| structure(body)) {
                assert!(text.get(error.span.range()).is_some());
            }
        }
        true
    });
}
