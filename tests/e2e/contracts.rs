//! A call that breaks a shim's contract names the shim, the argument, the calling function and the requirement.

use crate::support::{Run, lower_text};

/// Lowers a module with `body` in the function `helper`, whose argument `%sixteen` is 16 at its only call.
fn lower(body: &str) -> Run {
    let module = format!(
        "@tile = addrspace(3) global [64 x i32] undef, align 16
        @words = addrspace(3) global [64 x i32] undef, align 4
        @table = addrspace(4) global i16 7
        declare void @ptxshim_cp_async_shared_global(ptr addrspace(3), ptr addrspace(1), i32, i32)
        declare i16 @ptxshim_atomic_cas_u16(ptr, i16, i16)
        declare i16 @ptxshim_atomic_cas_u16_constant(ptr addrspace(4), i16, i16)
        declare void @ptxshim_nanosleep(i64)
        declare void @ptxshim_cluster_wiat()
        define internal void @helper(ptr addrspace(1) %from, i32 %sixteen, i32 %unknown) {{
          {body}
          ret void
        }}
        define ptx_kernel void @kernel(ptr addrspace(1) %from, i32 %unknown) {{
          call void @helper(ptr addrspace(1) %from, i32 16, i32 %unknown)
          ret void
        }}"
    );
    lower_text(&module, "llvm-16", "80")
}

fn copy(to: &str, bytes: &str, align: &str) -> Run {
    lower(&format!(
        "call void @ptxshim_cp_async_shared_global(ptr addrspace(3) {to}, ptr addrspace(1) %from, i32 {bytes}, i32 {align})"
    ))
}

#[test]
fn a_constant_may_arrive_through_inlining() {
    copy("@tile", "%sixteen", "16").passes().has(1, "cp.async.ca.shared.global").has(1, ", 16;").has(0, "bra");
}

#[test]
fn immediates_are_checked() {
    let bytes = "in function `helper`: argument `bytes` of shim `cp_async` must be";
    copy("@tile", "12", "16").refuses(&[bytes, "a power of two from 4 to 16", "it is 12"]);
    copy("@tile", "32", "32").refuses(&[bytes, "it is 32"]);
    copy("@tile", "-4", "16").refuses(&[bytes, "it is -4"]);
    copy("@tile", "%unknown", "16").refuses(&[bytes, "known only at run time"]);
    copy("@tile", "16", "8").refuses(&["argument `align`", "at least `bytes`", "it is 8"]);
}

#[test]
fn a_promised_alignment_is_checked_against_the_variable() {
    copy("@words", "16", "16").refuses(&["`to` is aligned to only 4"]);
    let element = |index| format!("getelementptr ([64 x i32], ptr addrspace(3) @tile, i32 0, i32 {index})");
    copy(&element(2), "16", "16").refuses(&["`to` is aligned to only 8"]);
    copy(&element(4), "16", "16").passes();
}

#[test]
fn address_spaces_are_checked_through_generic_pointers_too() {
    let on_constant = "call i16 @ptxshim_atomic_cas_u16_constant(ptr addrspace(4) @table, i16 0, i16 1)";
    lower(on_constant).refuses(&["argument `address` of shim `atomic_cas_u16`", "constant memory"]);
    let behind_a_variable = "%cell = alloca i16
        %variable = alloca ptr
        store ptr %cell, ptr %variable
        %address = load ptr, ptr %variable
        call i16 @ptxshim_atomic_cas_u16(ptr %address, i16 0, i16 1)";
    lower(behind_a_variable).refuses(&["in function `helper`", "local memory"]);
}

#[test]
fn a_wrong_name_or_type_is_named() {
    lower("call void @ptxshim_cluster_wiat()").refuses(&["did you mean `ptxshim_cluster_wait`?"]);
    lower("call void @ptxshim_nanosleep(i64 1)")
        .refuses(&["is `void @ptxshim_nanosleep(i32)`", "called as `void @ptxshim_nanosleep(i64)`"]);
}
