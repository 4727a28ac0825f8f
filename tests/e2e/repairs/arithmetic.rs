//! Wide integers, `bfloat`, and minimum and maximum, against the host on edge values and random ones.

use super::float::{BFLOAT, Format};
use super::kernel::{Kernel, bits_of, compare, format_of, mangled, module, shape, signed, truncate};
use super::{assert_needs_no_repair, cells, front_end, lower};
use crate::support::lower_case;

fn check(kernels: impl Fn(u32) -> Vec<Kernel>, targets: &[u32], inputs: usize) {
    for (toolchain, sm) in cells(targets) {
        let kernels = kernels(front_end(toolchain));
        let ptx = lower(&module(&kernels), toolchain, sm, &[]).passes().stdout;
        compare(&kernels, &ptx, inputs, &format!("{toolchain} on sm_{sm}"));
    }
}

fn format(ty: &str) -> Format {
    format_of(shape(ty).1).unwrap()
}

fn division(verb: &'static str, ty: &str, constant: Option<u128>) -> Kernel {
    let bits = bits_of(shape(ty).1);
    let code = format!("%r = {verb} {ty} %a, {}", constant.map_or("%b".to_owned(), |divisor| divisor.to_string()));
    Kernel::new(code, &[ty, ty], ty, move |inputs| {
        let (a, b) = (inputs[0], constant.unwrap_or(inputs[1]));
        let quotient =
            || signed(a, bits).checked_div(signed(b, bits)).filter(|found| signed(*found as u128, bits) == *found);
        match verb {
            "udiv" => a.checked_div(b),
            "urem" => a.checked_rem(b),
            "sdiv" => quotient().map(|quotient| quotient as u128),
            _ => quotient().map(|_| (signed(a, bits) % signed(b, bits)) as u128),
        }
    })
}

fn from_integer(verb: &'static str, int: &str, float: &str) -> Kernel {
    let (bits, format) = (bits_of(shape(int).1), format(float));
    Kernel::new(format!("%r = {verb} {int} %a to {float}"), &[int], float, move |inputs| {
        let is_negative = verb == "sitofp" && signed(inputs[0], bits) < 0;
        Some(format.round(is_negative, if is_negative { signed(inputs[0], bits).unsigned_abs() } else { inputs[0] }, 0))
    })
}

fn to_integer(verb: &'static str, float: &str, int: &str, saturates: bool) -> Kernel {
    let (bits, format) = (bits_of(int), format(float));
    let reference = move |inputs: &[u128]| {
        let (value, largest) = (format.decode(inputs[0]), truncate(u128::MAX, bits));
        let (least, beyond, clamped) = match verb {
            "fptoui" => (0.0, 2f64.powi(bits as i32), (value as u128).min(largest)),
            _ => (
                -2f64.powi(bits as i32 - 1),
                2f64.powi(bits as i32 - 1),
                (value as i128).clamp(!(largest / 2) as i128, (largest / 2) as i128) as u128,
            ),
        };
        (saturates || (least..beyond).contains(&value.trunc())).then_some(clamped)
    };
    match saturates {
        true => Kernel::intrinsic(&format!("{verb}.sat.{int}.{}", mangled(float)), &[float], int, reference),
        false => Kernel::new(format!("%r = {verb} {float} %a to {int}"), &[float], int, reference),
    }
}

#[test]
fn wide_integers_divide_as_on_the_host() {
    let kernels = |_| {
        let mut kernels = Vec::from(["udiv", "sdiv", "urem", "srem"].map(|verb| division(verb, "i128", None)));
        kernels.extend([division("sdiv", "i96", None), division("urem", "<2 x i128>", None)]);
        kernels.extend([division("udiv", "i128", Some(10)), division("srem", "i128", Some(1_000_000_007))]);
        // a * 2^160 / (b * 2^100), which the host can do as a * 2^60 / b.
        let code = "%x = zext i64 %a to i256\n%y = zext i64 %b to i256\n%n = shl i256 %x, 160\n%d = shl i256 %y, 100\n\
                    %q = udiv i256 %n, %d\n%r = trunc i256 %q to i128";
        kernels.push(Kernel::new(code.to_owned(), &["i64", "i64"], "i128", |inputs| {
            (inputs[0] << 60).checked_div(inputs[1])
        }));
        kernels
    };
    check(kernels, &[60, 80], 40);
}

#[test]
fn wide_integers_convert_and_multiply_as_on_the_host() {
    let kernels = |_| {
        let mut kernels =
            vec![from_integer("sitofp", "i96", "float"), from_integer("uitofp", "<2 x i128>", "<2 x half>")];
        kernels.extend(
            ["float", "double", "bfloat"]
                .into_iter()
                .flat_map(|float| ["sitofp", "uitofp"].map(|verb| from_integer(verb, "i128", float))),
        );
        kernels.extend([to_integer("fptosi", "double", "i128", false), to_integer("fptoui", "float", "i96", false)]);
        kernels.extend([to_integer("fptosi", "float", "i128", true), to_integer("fptoui", "double", "i128", true)]);
        let code = "%pair = call { i128, i1 } @llvm.smul.with.overflow.i128(i128 %a, i128 %b)\n\
                    %product = extractvalue { i128, i1 } %pair, 0\n%overflow = extractvalue { i128, i1 } %pair, 1\n\
                    %flag = zext i1 %overflow to i128\n%r = xor i128 %product, %flag";
        let product = Kernel::new(code.to_owned(), &["i128", "i128"], "i128", |inputs| {
            let (product, overflow) = (inputs[0] as i128).overflowing_mul(inputs[1] as i128);
            Some(product as u128 ^ u128::from(overflow))
        });
        kernels.push(product.declaring("declare { i128, i1 } @llvm.smul.with.overflow.i128(i128, i128)".to_owned()));
        kernels
    };
    check(kernels, &[70, 90], 100);
}

fn extreme(verb: &str, a: f64, b: f64) -> f64 {
    match (a.is_nan() || b.is_nan(), verb.starts_with("min")) {
        (true, _) => {
            if verb.ends_with("num") {
                a.min(b)
            } else {
                f64::NAN
            }
        }
        (_, true) => std::cmp::min_by(a, b, f64::total_cmp),
        (_, false) => std::cmp::max_by(a, b, f64::total_cmp),
    }
}

#[test]
fn minimum_and_maximum_keep_nan_and_order_the_zeros() {
    let kernel = |verb: &'static str, ty: &str| {
        let format = format(ty);
        let reference = move |inputs: &[u128]| {
            Some(format.encode(extreme(verb, format.decode(inputs[0]), format.decode(inputs[1]))))
        };
        Kernel::intrinsic(&format!("{verb}.{}", mangled(ty)), &[ty, ty], ty, reference)
    };
    // The second operand is the first with or without its sign, which chance alone would seldom give.
    let mirrored = |verb: &'static str| {
        let code = format!(
            "%minus = fneg double %a\n%other = select i1 %b, double %minus, double %a\n%r = call double @llvm.{verb}.f64(double %a, double %other)"
        );
        Kernel::new(code, &["double", "i1"], "double", move |inputs| {
            let a = f64::from_bits(inputs[0] as u64);
            Some(extreme(verb, a, if inputs[1] == 1 { -a } else { a }).to_bits().into())
        })
    };
    let reduction = || {
        let code = "%pair = bitcast i128 %a to <2 x double>\n%r = call double @llvm.vector.reduce.fmaximum.v2f64(<2 x double> %pair)";
        let halves = |inputs: &[u128]| {
            Some(
                extreme("maximum", f64::from_bits(inputs[0] as u64), f64::from_bits((inputs[0] >> 64) as u64))
                    .to_bits()
                    .into(),
            )
        };
        Kernel::new(code.to_owned(), &["i128"], "double", halves)
            .declaring("declare double @llvm.vector.reduce.fmaximum.v2f64(<2 x double>)".to_owned())
    };
    let kernels = |_| {
        let types = ["half", "bfloat", "float", "double", "<2 x half>", "<3 x float>", "<2 x double>"];
        let mut kernels: Vec<Kernel> =
            types.into_iter().flat_map(|ty| [kernel("minimum", ty), kernel("maximum", ty)]).collect();
        kernels.extend([
            kernel("minimumnum", "float"),
            kernel("maximumnum", "double"),
            mirrored("minimum"),
            mirrored("maximum"),
            reduction(),
        ]);
        kernels
    };
    check(kernels, &[75, 60, 80], 200);
}

#[test]
fn bfloat_is_rounded_once() {
    let binary = |verb: &str, ty: &str, compute: fn(f64, f64) -> f64| {
        let reference =
            move |inputs: &[u128]| Some(BFLOAT.encode(compute(BFLOAT.decode(inputs[0]), BFLOAT.decode(inputs[1]))));
        match verb.strip_prefix("llvm.") {
            Some(name) => Kernel::intrinsic(&format!("{name}.{}", mangled(ty)), &[ty, ty], ty, reference),
            None => Kernel::new(format!("%r = {verb} {ty} %a, %b"), &[ty, ty], ty, reference),
        }
    };
    let unary = |name: &str, compute: fn(f64) -> f64| {
        Kernel::intrinsic(&format!("{name}.bf16"), &["bfloat"], "bfloat", move |inputs| {
            Some(BFLOAT.encode(compute(BFLOAT.decode(inputs[0]))))
        })
    };
    let convert = |verb: &str, from: &str, to: &str| {
        let (source, target) = (format(from), format(to));
        Kernel::new(format!("%r = {verb} {from} %a to {to}"), &[from], to, move |inputs| {
            Some(target.encode(source.decode(inputs[0])))
        })
    };
    let kernels = |_| {
        let chosen = "%less = fcmp ult bfloat %a, %b\n%minus = fneg bfloat %a\n%r = select nsz i1 %less, bfloat %minus, bfloat 0xR4049";
        vec![
            binary("fadd", "bfloat", |a, b| a + b),
            binary("fsub", "<2 x bfloat>", |a, b| a - b),
            binary("fmul", "<3 x bfloat>", |a, b| a * b),
            binary("fdiv", "bfloat", |a, b| a / b),
            binary("llvm.copysign", "bfloat", f64::copysign),
            unary("sqrt", f64::sqrt),
            unary("fabs", f64::abs),
            unary("floor", f64::floor),
            Kernel::intrinsic("fma.bf16", &["bfloat"; 3], "bfloat", |inputs| {
                Some(BFLOAT.fused([inputs[0], inputs[1], inputs[2]]))
            }),
            Kernel::new(chosen.to_owned(), &["bfloat"; 2], "bfloat", |inputs| {
                Some(if BFLOAT.decode(inputs[0]) >= BFLOAT.decode(inputs[1]) { 0x4049 } else { inputs[0] ^ 0x8000 })
            }),
            convert("fptrunc", "float", "bfloat"),
            convert("fptrunc", "<4 x float>", "<4 x bfloat>"),
            convert("fptrunc", "double", "bfloat"),
            convert("fpext", "<2 x bfloat>", "<2 x float>"),
            convert("fpext", "bfloat", "double"),
            from_integer("uitofp", "i8", "bfloat"),
            from_integer("sitofp", "<2 x i16>", "<2 x bfloat>"),
            from_integer("sitofp", "i32", "bfloat"),
            from_integer("uitofp", "i32", "bfloat"),
            from_integer("sitofp", "i64", "bfloat"),
            to_integer("fptosi", "bfloat", "i32", false),
            to_integer("fptoui", "bfloat", "i16", true),
        ]
    };
    check(kernels, &[90, 70, 80], 300);
}

#[test]
fn bfloat_in_loops_calls_and_variables_assembles_where_floats_are_flushed() {
    let ir = r#"@table = addrspace(1) global [2 x bfloat] [bfloat 0xR3F80, bfloat 0xRC001]
        declare bfloat @llvm.vector.reduce.fadd.v4bf16(bfloat, <4 x bfloat>)
        define bfloat @total(bfloat %start, <4 x bfloat> %values) noinline {
          %sum = call bfloat @llvm.vector.reduce.fadd.v4bf16(bfloat %start, <4 x bfloat> %values)
          ret bfloat %sum
        }
        define ptx_kernel void @k(ptr %out, bfloat %scale, i32 %count, <4 x bfloat> %values) "nvptx-f32ftz"="true" {
        entry:
          br label %step
        step:
          %index = phi i32 [ 0, %entry ], [ %next, %step ]
          %so.far = phi fast bfloat [ 0xR3F80, %entry ], [ %sum, %step ]
          %at = getelementptr bfloat, ptr addrspace(1) @table, i32 %index
          %entry.value = load bfloat, ptr addrspace(1) %at
          %product = fmul fast bfloat %entry.value, %scale
          %sum = fadd fast bfloat %so.far, %product
          %next = add i32 %index, 1
          %more = icmp ult i32 %next, %count
          br i1 %more, label %step, label %done
        done:
          %negated = fneg <4 x bfloat> %values
          %total = call bfloat @total(bfloat %sum, <4 x bfloat> %negated)
          store bfloat %total, ptr %out
          ret void
        }"#;
    for (toolchain, sm) in [("llvm-15", 90), ("llvm-16", 70), ("llvm-17", 80), ("llvm-17", 90), ("llvm-19", 80)] {
        lower(ir, toolchain, sm, &[]).passes().has(1, "{128, 63, 1, 192}");
    }
}

#[test]
fn the_reproducers_get_the_instructions_that_each_gpu_has() {
    for (toolchain, sm) in cells(&[80, 90, 60]) {
        let converted = lower_case("bf16-from-int", toolchain, &sm.to_string()).passes();
        match sm {
            90 => converted.has(1, "cvt.rn.bf16.s16"),
            80 => converted.has(1, "cvt.rn.f32.s16").has(1, "cvt.rn.bf16.f32"),
            _ => converted.has(0, ".bf16"),
        };
        lower_case("maximum-f64", toolchain, &sm.to_string())
            .passes()
            .has(1, "max.f64")
            .has(0, ".NaN")
            .prints(&["setp.nan.f64", "selp"]);
        lower_case("i128-divide", toolchain, &sm.to_string()).passes().has(0, "call").prints(&["sub", "shl"]);
    }
}

#[test]
fn a_floating_point_remainder_is_exact() {
    let remainder = |ty: &str| {
        let format = format(ty);
        let reference = move |inputs: &[u128]| Some(format.encode(format.decode(inputs[0]) % format.decode(inputs[1])));
        Kernel::new(format!("%r = frem {ty} %a, %b"), &[ty, ty], ty, reference)
    };
    check(|_| Vec::from(["half", "bfloat", "float", "double", "<2 x float>"].map(remainder)), &[60, 80, 90], 300);
}

#[test]
fn a_funnel_shift_takes_its_amount_modulo_the_width() {
    let shift = |verb: &'static str, ty: &str| {
        let bits = bits_of(shape(ty).1);
        let reference = move |inputs: &[u128]| {
            let amount = (inputs[2] % u128::from(bits)) as u32;
            let up = if verb == "fshl" { amount } else { bits - amount };
            Some(inputs[0].checked_shl(up).unwrap_or(0) | inputs[1].checked_shr(bits - up).unwrap_or(0))
        };
        Kernel::intrinsic(&format!("{verb}.{}", mangled(ty)), &[ty; 3], ty, reference)
    };
    let types = ["i8", "i32", "i64", "i96", "i128", "<2 x i32>"];
    check(|_| types.iter().flat_map(|ty| [shift("fshl", ty), shift("fshr", ty)]).collect(), &[60, 90], 100);
}

#[test]
fn a_back_end_that_is_right_is_left_alone() {
    let kernels = [division("sdiv", "i128", None), from_integer("sitofp", "i32", "bfloat")];
    assert_needs_no_repair(&module(&kernels), "llvm-22", 90);
    lower(&module(&kernels), "llvm-18", 80, &["--explain"]).passes().complains(&["[wide-integer]", "[bfloat]"]);
    lower(&module(&kernels), "llvm-18", 80, &["--without", "wide-integer"]).refuses(&["__divti3"]);
}

#[test]
fn a_function_that_the_gpu_lacks_comes_from_libdevice() {
    let ir = "declare double @llvm.pow.f64(double, double)
        define internal double @power(double %x, double %y) {
          %r = call double @llvm.pow.f64(double %x, double %y)
          ret double %r
        }
        define ptx_kernel void @k(ptr %out, double %x, double %y) {
          %r = call double @power(double %x, double %y)
          store double %r, ptr %out
          ret void
        }";
    for toolchain in ["llvm-15", "llvm-23"] {
        let lowered = lower(ir, toolchain, 80, &["--explain"]).passes().has(0, ".extern");
        lowered.complains(&["`power`", "`llvm.pow.f64`", "[missing-math]"]);
    }
}

#[test]
fn a_fence_does_not_convert_a_bfloat_which_would_change_a_nan() {
    let ir = r#"target triple = "nvptx64-nvidia-cuda"
        declare bfloat @llvm.arithmetic.fence.bf16(bfloat)
        define ptx_kernel void @k(ptr %value) {
          %a = load bfloat, ptr %value
          %same = call bfloat @llvm.arithmetic.fence.bf16(bfloat %a)
          store volatile bfloat %same, ptr %value
          ret void
        }"#;
    for (toolchain, sm) in cells(&[90]) {
        lower(ir, toolchain, sm, &[]).passes().has(0, "cvt.rn");
    }
}
