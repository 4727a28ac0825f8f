//! Linking libdevice and the user's own libraries.

use crate::support::{Project, Run, install, lower_text, shell};

fn kernel_calling(function: &str, operand: &str) -> String {
    format!(
        "declare float @{function}({operand})
        define ptx_kernel void @kernel(ptr addrspace(1) %out, {operand} %x) {{
          %y = call float @{function}({operand} %x)
          store float %y, ptr addrspace(1) %out
          ret void
        }}\n"
    )
}

#[test]
fn libdevice_is_linked_as_far_as_it_is_used() {
    for toolchain in ["llvm-15", "llvm-16-on-22", "llvm-23"] {
        lower_text(&kernel_calling("__nv_sqrtf", "float"), toolchain, "60")
            .passes()
            .has(1, "sqrt.rn.f32")
            .has(0, "__nv_");
    }
    lower_text(&kernel_calling("__nv_int2float_rz", "i32"), "llvm-15", "80").passes().has(1, "cvt.rz.f32.s32");
}

#[test]
fn module_flags_choose_libdevices_precision() {
    let flags = "!llvm.module.flags = !{!0, !1}
        !0 = !{i32 4, !\"nvvm-reflect-ftz\", i32 1}
        !1 = !{i32 4, !\"nvvm-reflect-prec-sqrt\", i32 0}";
    lower_text(&(kernel_calling("__nv_sqrtf", "float") + flags), "llvm-18", "80")
        .passes()
        .has(1, "sqrt.approx.ftz.f32");
}

#[test]
fn check_finds_in_libdevice_only_what_goes_wrong_there() {
    let project = Project::empty()
        .file("erf.ll", kernel_calling("__nv_erfinvf", "float"))
        .file("gamma.ll", kernel_calling("__nv_tgammaf", "float"));
    let check = |file: &str, toolchains: &str| project.run(&["check", file, "--toolchain", toolchains, "--sm=80"]);
    check("erf.ll", "llvm-15,llvm-22").passes();
    check("gamma.ll", "llvm-22").passes();
    // Its range reduction rounds ties to even.
    check("gamma.ll", "llvm-15").exits(1).has(1, "error [").prints(&["[ties-to-even-lost]"]);
}

#[test]
fn libraries_may_need_each_other_and_learn_the_true_target() {
    let architecture = "@question = private constant [12 x i8] c\"__CUDA_ARCH\\00\"
        declare i32 @__nvvm_reflect(ptr)
        define i32 @architecture() {
          %answer = call i32 @__nvvm_reflect(ptr @question)
          ret i32 %answer
        }
        define void @unused() { ret void }";
    let add = "declare i32 @architecture()
        define float @add(i32 %x) {
          %architecture = call i32 @architecture()
          %sum = add i32 %x, %architecture
          %bits = bitcast i32 %sum to float
          ret float %bits
        }";
    let project =
        Project::empty().file("k.ll", kernel_calling("add", "i32")).file("a.ll", architecture).file("b.ll", add);
    let lower = |links: &[&str]| project.run(&[&["lower", "k.ll", "--toolchain=llvm-15", "--sm=90"], links].concat());
    lower(&["--link=a.ll", "--link=b.ll"]).passes().has(1, ", 900;").has(0, ".func");
    lower(&["--link=b.ll"]).refuses(&["`architecture` is called but defined nowhere", "[undefined-function]"]);
    lower(&["--link=b.ll", "--link=b.ll"]).refuses(&["[unlinkable-library]"]);
}

#[test]
fn each_module_has_libdevice_in_its_own_precision() {
    let flag = |value| format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 4, !\"nvvm-reflect-ftz\", i32 {value}}}\n");
    let library = "declare float @__nv_sqrtf(float)
        define float @root(float %x) {
          %y = call float @__nv_sqrtf(float %x)
          ret float %y
        }\n";
    let main = kernel_calling("root", "float").replace("@kernel", "@other") + &kernel_calling("__nv_sqrtf", "float");
    let (exact, flushing) = ("sqrt.rn.f32", "sqrt.rn.ftz.f32");
    for (own, theirs, order) in [(String::new(), flag(1), [flushing, exact]), (flag(1), flag(0), [exact, flushing])] {
        let project = Project::empty().file("k.ll", main.clone() + &own).file("a.ll", library.to_owned() + &theirs);
        let lowered = project.run(&["lower", "k.ll", "--link=a.ll", "--toolchain=llvm-18", "--sm=80"]).passes();
        lowered.has(1, exact).has(1, flushing).prints_in_order(&order);
    }
}

#[test]
fn a_rust_library_gets_its_runtime_whatever_the_main_module_is() {
    let library = "#![no_std]
        #[panic_handler]
        fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
        #[no_mangle]
        pub extern \"C\" fn pick(index: u32) -> f32 { [1.0, 2.0, 4.0][index as usize] }";
    let project = Project::empty().file("k.ll", kernel_calling("pick", "i32")).file("pick.rs", library);
    let mut build =
        shell(&project.path(""), r#""$0/bin/rustc" --target=nvptx64-nvidia-cuda --crate-type=rlib -O pick.rs"#);
    Run::of(build.arg(install("rust-1.90"))).passes();
    let args = ["lower", "k.ll", "--link=libpick.rlib", "--link=libpick.rlib", "--toolchain=llvm-22", "--sm=80"];
    project.run(&args).passes().has(0, ".extern").has(1, ".visible");
}

#[test]
fn a_warning_of_ptxas_is_passed_on_also_from_the_cache() {
    let ir = r#"define ptx_kernel void @k() {
          call void asm sideeffect ".pragma \22no_such_thing\22;", ""()
          ret void
        }"#;
    let project = Project::empty().file("k.ll", ir);
    let run = |command| project.run(&[command, "k.ll", "--toolchain=llvm-22", "--sm=80"]).passes();
    run("lower").complains(&["ptxas warns", "no_such_thing"]);
    run("check").prints(&["[ptxas-warns]"]);
}
