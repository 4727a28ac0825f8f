use super::*;

fn read(line: &str) -> Result<Call> {
    parse(&Vec::from_iter(line.split(' ').map(OsString::from)))
}

fn compilation(line: &str) -> Compilation {
    match read(line).unwrap() {
        Call::Compile(compilation) => compilation,
        Call::Version => panic!("`{line}` asks for no version"),
    }
}

#[test]
fn a_value_may_be_spelt_in_each_of_llvms_ways() {
    let expected = compilation("-mcpu=sm_80 -mattr=+ptx78 -O3 k.bc -o out");
    assert_eq!((expected.back_end.level, expected.back_end.ptx), (3, "7.8".parse().ok()));
    for line in [
        "k.bc --mcpu sm_80 --mattr=+ptx78 -O=3 -o=out",
        "--o out -mattr +ptx78,+sm_70,+ptx63 -mattr= -mcpu=sm_60 --mcpu=sm_80 -O3 k.bc",
    ] {
        assert_eq!(compilation(line), expected, "{line}");
    }
}

#[test]
fn the_output_is_named_as_llc_names_it() {
    for (input, output) in [("a/k.ll", "a/k.s"), ("k.1.bc", "k.1.s"), ("k.o", "k.o.s"), ("-", "-")] {
        assert_eq!(compilation(&format!("-mcpu=sm_80 {input}")).output, Path::new(output));
    }
}

#[test]
fn a_flag_that_cannot_be_honoured_is_named() {
    for flag in [
        "-O4",
        "-march=nvptx",
        "-mtriple=nvptx64-nvidia-nvcl",
        "-mtriple x86_64-linux-gnu",
        "-filetype=obj",
        "-fp-contract=off",
        "-nvptx-fma-level=3",
        "-nvptx-prec-divf32=0",
        "-nvptx-short-ptr=maybe",
        "--nvvm-reflect-add=__CUDA_FTZ",
        "-mattr=-ptx78",
        "-mattr=+avx2",
        "-mattr=+sm_90",
        "-o",
    ] {
        let message = read(&format!("-mcpu=sm_80 k.ll {flag}")).unwrap_err().to_string();
        assert!(message.contains(&format!("cannot honour `{flag}`")), "{message}");
    }
}
