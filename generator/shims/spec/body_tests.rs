//! Tests which bodies in shim files load, and where their errors point.

use crate::base::error::Result;
use crate::shims::spec::{Body, Project, ShimFiles};

fn read(lowering: &str) -> Result<Body> {
    let file = format!(
        "[[shim]]\nname = 'own_{{type}}'\ndoc = ''\neach.type = ['u32']\nparams = ['x: u32', 'x_bits: f16', 'p: *u32']\n\
         returns = 'u32'\nexpect = ['ret']\n{lowering}"
    );
    Ok(ShimFiles::alone("own.toml", &file).catalogue()?.shims()[0].variants[0].lowerings[0].cases[0].body.clone())
}

/// Loads a faulty lowering, and returns the error message and the text that it underlines.
fn mistake(lowering: &str) -> (String, String) {
    let error = read(lowering).unwrap_err().to_string();
    let lines: Vec<&str> = error.lines().collect();
    let carets = lines.iter().position(|line| line.ends_with('^')).unwrap_or_else(|| panic!("{error}"));
    (lines[0].to_owned(), lines[carets - 1][lines[carets].find('^').unwrap()..lines[carets].len()].to_owned())
}

#[test]
fn a_mistake_is_pointed_at_in_the_shim_file() {
    let cases = [
        ("%r = frobnicate i32 %x, banana", "unknown instruction `frobnicate`", "frobnicate"),
        ("%r = add {type.ir} %x, banana", "expected a value of type `i32`, found `banana`", "banana"),
        ("%sum = add i32 %x, 1\n%r = add i32 %sum, %smu", "`%smu` is not defined; did you mean `%sum`?", "%smu"),
        ("%r = add i32 %x, %x_bits", "`%x_bits` is `half`, but is used as `i32`", "%x_bits"),
        ("%r = add nsw nsw i32 %x, 1", "expected a type, found `nsw`", "nsw"),
        ("%r = fadd i32 %x, 1", "this is `i32`, but must be a float", "%x"),
        ("%r = zext {type.ir} %x to i32", "`zext` cannot turn `i32` into `i32`", "%r = zext {type.ir} %x to i32"),
        ("%r = add i32 %r, 1", "`%r` is not defined on every path", "%r"),
        ("%x = add i32 1, 1", "`%x` is already defined", "%x"),
        ("br label %nowhere\nnext:\n%r = freeze i32 0", "the block `%nowhere` is not defined", "%nowhere"),
        ("%r = freeze i32 0\nnext:", "the block `entry` must end in", "%r = freeze i32 0"),
        ("br label %b\nb:\n%r = phi i32 [ 7, %b ]", "`b` does not branch to this block", "7"),
        ("start:\n%r = freeze i32 0", "the first block is `entry`", "start:"),
        ("%r = load i32, ptr @table", "no global", "@table"),
        ("%r = load i32, ptr %p, !range !0", "nothing numbered", "!0"),
        ("%r = call i32 @printf()", "can call only intrinsics", "@printf"),
        ("%r = call i32 asm \"\", \"=r,r\"()", "one constraint for each operand", "asm \"\", \"=r,r\""),
        ("%r = load atomic i32, ptr %p syncscope(\"\\5C\") acquire, align 4", "no escapes", "\"\\5C\""),
    ];
    for (body, message, place) in cases {
        let found = mistake(&format!("ir = '''\n{body}\nret i32 %r\n'''"));
        assert!(found.0.contains(message) && found.1 == place, "{body}: {found:?}");
    }
    assert_eq!(mistake(r#"ir = "%r = zext i32 %x to i64\nret i64 %y""#).1, "%y");
}

#[test]
fn a_valid_body_is_kept_as_written() {
    let body = [
        "%slot = alloca [2 x { i8, i200 }], align 16",
        "%old = cmpxchg weak i32* %p, i32 u0x10, i32 4294967295 syncscope(\"block\") acq_rel monotonic",
        "%r = load i32, ptr getelementptr (i8, ptr null, i64 8), !range !{i32 0, i32 4}",
        "%half = fadd reassoc <2 x float> <float 0x3FF0000000000000, float 2.500000e-01>, undef",
        "add nuw i32 %r, 1",
        "switch i32 %0, label %my-exit [",
        "i32 1, label %my-exit ]\nmy-exit:",
        "ret i32 %0",
    ];
    let written = format!("  {}", body.join("\n  "));
    assert_eq!(read(&format!("ir = '''{written}'''")).unwrap().to_string(), written);
}

#[test]
fn a_float_that_only_a_new_llvm_reads_is_respelt() {
    let body = read("ir = '''%y = fadd float 0.1, -inf ; rounded\nret i32 0'''").unwrap();
    assert_eq!(body.to_string(), "  %y = fadd float 0x3FB99999A0000000, 0xFFF0000000000000\n  ret i32 0");
}

#[test]
fn a_written_body_takes_no_name_of_a_parameter() {
    let file = "[[shim]]\nname = 'own'\ndoc = ''\nparams = ['x: f16', 'x_bits: u32']\nptx = 'st $x;'\nexpect = ['st']";
    let catalogue = ShimFiles::alone("own.toml", file).catalogue().unwrap();
    let body = &catalogue.shims()[0].variants[0].lowerings[0].cases[0].body;
    assert!(body.to_string().starts_with("  %x_bits2 = bitcast half %x to i16"), "{body}");
}

#[test]
fn every_built_in_body_verifies() {
    let project = Project::open(None, crate::shims::test_hosts()).unwrap();
    for (_, variant) in project.catalogue().unwrap().variants() {
        // Reading verifies only what was written as IR, not what `intrinsic` and `ptx` stand for.
        for case in variant.lowerings.iter().flat_map(|lowering| &lowering.cases) {
            assert_eq!(case.body.code().verify(&variant.returns()), Ok(()), "{}", case.body);
        }
    }
}
