//! What a crate sees of the generated Rust.

use crate::rust_support::{BRANCH_KERNELS, VERSIONS, compile, compiler, project};
use crate::support::{Project, Run};

fn generated(versions: &[&str], targets: &[&str]) -> Project {
    let project = project(versions, targets);
    let toolchains: Vec<String> = versions.iter().map(|version| format!("rust-{version}")).collect();
    project.run(&["generate", "--toolchain", &toolchains.join(",")]).passes();
    project
}

#[test]
fn is_documented_and_clean_under_clippy() {
    let project = generated(&["1.85", "1.96"], &["sm_60", "sm_90a"]);
    for (version, sm) in [("1.85", "sm_90a"), ("1.96", "sm_60"), ("1.96", "sm_90a")] {
        let flags = ["--emit=metadata", "-Dwarnings", "-Dmissing_docs", "-Dunsafe_op_in_unsafe_fn"];
        compile(&project, "clippy-driver", version, sm, "", &flags).passes();
    }
}

#[test]
fn a_refusal_or_a_wrong_immediate_is_an_error_only_where_it_is_used() {
    let project = generated(&VERSIONS, &["sm_80"]);
    for version in VERSIONS {
        let build = |call: &str, emit: &str| {
            let code =
                format!("#[no_mangle] pub unsafe extern \"ptx-kernel\" fn kernel(p: *mut u8) {{ ptxshim::{call}; }}");
            compile(&project, "rustc", version, "sm_80", &code, &[emit])
        };
        build("cp_async_wait_group::<20>()", "--emit=asm=-").passes().has(1, "cp.async.wait_group 8;");
        // As `cargo check` would run it.
        build("cluster_wait()", "--emit=metadata").exits(1).complains(&["`cluster_wait` needs sm_90 or newer"]);
        let misaligned = build("cp_async_shared_global::<16, 8>(p, p)", "--emit=asm=-");
        misaligned.exits(1).complains(&["`align` must be a power of two", "at least `bytes`"]);
    }
}

#[test]
fn a_barrier_is_not_duplicated_in_its_caller_nor_with_the_flags_anywhere() {
    let project = generated(&VERSIONS, &["sm_80"]);
    for version in VERSIONS {
        let header = project.read(&format!("generated/rust/rust-{version}/sm_80.rs"));
        let named = header.lines().find(|line| line.contains("-Ctarget-cpu")).unwrap().split_whitespace().skip(1);
        let barriers = |flags: &[&str]| {
            let run =
                compile(&project, "rustc", version, "sm_80", BRANCH_KERNELS, &[flags, &["--emit=asm=-"]].concat());
            let ptx = run.passes().stdout;
            let kernels = ptx.split(".entry ").skip(1);
            kernels.map(|kernel| kernel.matches("bar.sync").count()).collect::<Vec<_>>()
        };
        assert_eq!(barriers(&[]), [1, 2], "Rust {version}");
        assert_eq!(barriers(&named.collect::<Vec<_>>()), [1, 1], "Rust {version}");
    }
}

#[test]
fn convergent_cells_pass_only_because_they_are_protected() {
    let shim = "[[shim]]\nname = \"meet\"\ndoc = \"A barrier as inline PTX.\"\neffects = [\"convergent\", \"memory\"]\n\
                ptx = \"bar.sync 3;\"\nexpect = [\"bar.sync 3\"]\n";
    let project = project(&VERSIONS, &["sm_70"]).file("shims/own.toml", shim);
    let test = ["test", "--shim", "meet,sync_threads", "--toolchain", "rust-1.85,rust-1.90,rust-1.96"];
    project.run(&test).passes().prints(&["6 passed"]);
    project.run(&[&test[..], &["--sabotage", "no-nomerge"]].concat()).exits(1).prints(&["6 failed", "duplicated"]);
}

#[test]
fn the_layout_guard_stops_the_build_where_the_host_differs() {
    let project = generated(&["1.96"], &["sm_80"]);
    let check = |version: &str, code: &str| {
        project.write(
            "lib.rs",
            format!("include!(\"generated/rust/layout.rs\");\nuse ptxshim::assert_device_layout;\n{code}"),
        );
        Run::of(compiler(&project, version, "rustc").arg("--emit=metadata"))
    };
    let moved = "#[repr(C)] struct Record { count: u64, total: i128 } assert_device_layout!(Record { count, total });";
    let shorter = "#[repr(C)] struct Pair<T>(T, u64); assert_device_layout!(Pair<u128> { 0, 1 });";
    let nested = "#[repr(C)] struct Inner { wide: [i128; 2] } assert_device_layout!(Inner { wide });
                  #[repr(C)] struct Outer { tag: u8, inner: Inner } assert_device_layout!(Outer { tag, inner });";
    let fine = "#[repr(C, align(32))] struct Lanes([f32; 8]); assert_device_layout!(Lanes { 0 });
                #[repr(C)] struct Node { bare: i128, many: [i128; 3], next: *mut Node, lanes: Lanes }
                assert_device_layout!(Node { bare, many, next, lanes });";
    check("1.76", moved).exits(1).complains(&["`Record.total` is at another offset"]);
    check("1.76", shorter).exits(1).complains(&["`Pair<u128>` has another size"]);
    check("1.76", nested).exits(1).complains(&["`Outer.inner` is at another offset"]);
    check("1.76", fine).passes();
    check("1.85", &[moved, shorter, nested, fine].concat()).passes();

    let unchecked_pointee =
        "struct Hidden(u64, i128); #[repr(C)] struct View(*const Hidden); assert_device_layout!(View { 0 });";
    check("1.96", unchecked_pointee).exits(1).complains(&["Hidden: DeviceLayout"]);
    check("1.96", &moved.replace("{ count, total }", "{ count }")).exits(1).complains(&["missing field `total`"]);
}
