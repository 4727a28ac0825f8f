//! Kernel crates built by real Cargo, which compiles the light library with that same Rust.

use crate::rust_support::{BRANCH_KERNELS, DEVICE, PRELUDE, VERSIONS, cargo, project};
use crate::support::{Project, Run, is_exhaustive, repository};
use std::process::Command;

const OLDEST: &str = "1.85";
const NEWEST: &str = "1.96";
const NO_THREADING: &str = "-Zmir-enable-passes=-JumpThreading";

/// Builds the crate, and puts its PTX in place of the run's standard output.
fn build_ptx(cargo: &mut Command) -> Run {
    let output = Project::empty();
    let emit = format!("--emit=asm={}", output.path("out.ptx").display());
    let mut run = Run::of(cargo.args(["rustc", "--release", "--crate-type=lib", "--", &emit]));
    run.stdout = std::fs::read_to_string(output.path("out.ptx")).unwrap_or_default();
    run
}

/// Adds a crate in `folder`, which resolves to the example's dependencies.
fn add_crate(project: &Project, folder: &str, manifest_tail: &str, code: &str) {
    // Crates that share a target folder and a name would share their outputs.
    let name = std::thread::current().name().unwrap().replace(':', "_");
    let dependency = format!("ptxshim = {{ path = {:?}, default-features = false }}", repository(""));
    let manifest = format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n\n[build-dependencies]\n{dependency}\n");
    let example = |file| std::fs::read(repository("examples/rust-kernel").join(file)).unwrap();
    project.write(&format!("{folder}/Cargo.toml"), manifest + manifest_tail);
    project.write(&format!("{folder}/build.rs"), example("build.rs"));
    project.write("Cargo.lock", example("Cargo.lock"));
    let include = r#"include!(concat!(env!("OUT_DIR"), "/ptxshim.rs"));"#;
    project.write(&format!("{folder}/src/lib.rs"), format!("{PRELUDE}{include}\n{code}"));
}

fn for_gpu(project: &Project, version: &str, flags: &str) -> Command {
    let mut command = cargo(version, &project.path(""));
    command.env("CARGO_BUILD_TARGET", DEVICE).env("RUSTFLAGS", flags);
    command
}

fn kernel(body: &str) -> String {
    format!("#[unsafe(no_mangle)] pub unsafe extern \"ptx-kernel\" fn kernel() {{ unsafe {{ {body} }} }}")
}

#[test]
fn the_example_builds_without_the_wrapper_on_each_version() {
    let unwrapped = |version: &str, flags: &str| {
        let mut cargo = cargo(version, &repository("examples/rust-kernel"));
        cargo.env("RUSTC_WRAPPER", "").env("RUSTFLAGS", format!("{flags} {NO_THREADING}"));
        build_ptx(cargo.arg("--locked")).passes()
    };
    // Each version compiles the library's dependencies anew.
    for version in if is_exhaustive() { &VERSIONS[..] } else { &[OLDEST, NEWEST] } {
        let built =
            unwrapped(version, "-Ctarget-cpu=sm_80 -Ctarget-feature=+ptx78 -Cllvm-args=-force-attribute=convergent");
        assert!(!built.stderr.contains("warning: rust-kernel@"), "{}", built.stderr);
        built
            .prints(&[".version 7.8", ".target sm_80"])
            .has(1, "redux.sync.add")
            .has(1, "atom.add.u32")
            .has(0, ".extern");
    }
    let built = unwrapped(NEWEST, "-Ctarget-cpu=sm_60 -Ctarget-feature=+ptx63");
    built.prints(&[".target sm_60", "shfl.sync"]).has(0, "redux");
}

#[test]
fn a_barrier_that_rustc_may_duplicate_is_refused() {
    let project = Project::empty();
    add_crate(&project, ".", "[package.metadata.ptxshim]\nshims = [\"sync_threads\"]\n", BRANCH_KERNELS);
    for version in [OLDEST, NEWEST] {
        let build = |flags: &str, opt_level: &str| {
            let mut cargo = for_gpu(&project, version, &format!("-Ctarget-cpu=sm_80 {flags}"));
            build_ptx(cargo.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", opt_level))
        };
        let refused = build("", "3").exits(101).complains(&[NO_THREADING]);
        let named = refused.stderr.split("`sync_threads` needs `").nth(1).unwrap().split('`').next().unwrap();
        build("", "1").exits(101).complains(&[&format!("`sync_threads` needs `{named}` in rustflags")]);
        for opt_level in ["1", "3"] {
            let built = build(named, opt_level).passes().has(2, "bar.sync");
            assert!(!built.stderr.contains("rustflags"), "{}", built.stderr);
        }
    }
}

#[test]
fn a_workspace_names_a_project_whose_shims_are_watched() {
    let shim = |id: u32| {
        format!(
            "[[shim]]\nname = \"event\"\ndoc = \"Counts.\"\neffects = [\"memory\"]\nptx = \"pmevent {id};\"\nexpect = [\"pmevent\"]\n"
        )
    };
    let workspace = Project::empty().file("gpu/matrix.toml", project(&[NEWEST], &["sm_80"]).read("matrix.toml"));
    workspace.write("gpu/shims/own.toml", shim(1));
    let settings = "[workspace.metadata.ptxshim]\nmatrix = \"gpu/matrix.toml\"\nshims = [\"nanosleep\"]\n";
    workspace.write("Cargo.toml", format!("[workspace]\nresolver = \"3\"\nmembers = [\"kernels\"]\n\n{settings}"));
    let code = kernel(r#"ptxshim::event(); #[cfg(ptxshim_has = "cluster_wait")] ptxshim::cluster_wait();"#);
    add_crate(&workspace, "kernels", "[package.metadata.ptxshim]\nshims = [\"event\", \"cluster_wait\"]\n", &code);

    let cargo = |sm: &str| {
        let mut cargo = for_gpu(&workspace, NEWEST, &format!("-Ctarget-cpu={sm} {NO_THREADING}"));
        cargo.current_dir(workspace.path("kernels"));
        cargo
    };
    build_ptx(&mut cargo("sm_80")).passes().has(1, "pmevent 1;").has(0, "barrier.cluster");
    let again = Run::of(cargo("sm_80").args(["build", "--release", "--verbose"])).passes();
    assert!(!again.stderr.contains("build-script-build"), "{}", again.stderr);
    workspace.write("gpu/shims/own.toml", shim(2));
    build_ptx(&mut cargo("sm_80")).passes().has(1, "pmevent 2;");
    let outside = build_ptx(&mut cargo("sm_120")).passes().complains(&["sm_120 is not in the matrix"]);
    outside.has(1, "barrier.cluster.wait");
}

#[test]
fn a_rustc_newer_than_the_lock_gets_inline_ptx_and_a_warning() {
    let project = Project::empty();
    add_crate(
        &project,
        ".",
        "[package.metadata.ptxshim]\nshims = [\"cluster_wait\"]\n",
        &kernel("ptxshim::cluster_wait()"),
    );
    let build = || build_ptx(&mut for_gpu(&project, NEWEST, &format!("-Ctarget-cpu=sm_90 {NO_THREADING}"))).passes();
    build().has(1, "barrier.cluster.wait").has(0, "asm barrier.cluster.wait");
    // rustc itself reads this variable, for testing version checks.
    let rename =
        r#"unsafe { std::env::set_var("RUSTC_OVERRIDE_VERSION_STRING", "1.200.0-nightly") }; ptxshim::build()"#;
    project.write("build.rs", project.read("build.rs").replace("ptxshim::build()", rename));
    build()
        .complains(&["Rust 1.200 is newer than any in ptxshim.lock"])
        .has(1, "begin inline asm barrier.cluster.wait");
}

#[test]
fn wrong_settings_and_flags_name_their_cause() {
    let project = Project::empty();
    let cases: [(&str, &str, &str); 7] = [
        ("", "-Copt-level=3", "put `-Ctarget-cpu=sm_NN` in rustflags"),
        ("", "-Ctarget-cpu=sm_99 -Ctarget-feature=+ptx80", "does not know sm_99"),
        ("", "-Ctarget-cpu=sm_80 -Ctarget-feature=+ptx79", "does not know PTX 7.9"),
        ("", "-Ctarget-cpu=sm_90 -Ctarget-feature=+ptx70", "sm_90 needs `-Ctarget-feature=+ptx78`"),
        ("shims = [\"nanoslep\"]", "-Ctarget-cpu=sm_80", "did you mean `nanosleep`?"),
        ("shim = []", "-Ctarget-cpu=sm_80", "unknown field `shim`"),
        ("shims = [\"nanosleep\"]", "-Ctarget-cpu=sm_70", "`nanosleep` needs PTX 6.3 or newer"),
    ];
    for (settings, flags, cause) in cases {
        add_crate(
            &project,
            ".",
            &format!("[package.metadata.ptxshim]\n{settings}\n"),
            &kernel("ptxshim::nanosleep(1)"),
        );
        build_ptx(&mut for_gpu(&project, NEWEST, flags)).exits(101).complains(&[cause]);
    }
}

#[test]
fn a_build_for_the_host_gets_the_layout_guard() {
    let project = Project::empty();
    let code = "pub struct Reordered(u8, u64, u8); ptxshim::assert_device_layout!(Reordered { 0, 1, 2 });";
    add_crate(&project, ".", "", code);
    let checked = Run::of(cargo(NEWEST, &project.path("")).args(["check", "--release"]));
    checked.exits(101).complains(&["`Reordered.0` is at another offset", "#[repr(C)]"]);
}

#[test]
fn a_crate_builds_where_cargo_vendor_puts_it() {
    let project = Project::empty();
    add_crate(&project, "vendor/kernels", "[package.metadata.ptxshim]\nshims = [\"nanosleep\"]\n", "");
    // A vendored manifest has no paths.
    let (manifest, path) = ("vendor/kernels/Cargo.toml", format!("path = {:?}", repository("")));
    project.write(manifest, project.read(manifest).replace(&path, "version = '*'"));
    project.write("vendor/kernels/.cargo-checksum.json", r#"{"files":{}}"#);
    // A source that stands in for a registry keeps the crate out of the workspace, as vendoring does.
    let name = std::thread::current().name().unwrap().replace(':', "_");
    let source = "[source.absent]\nregistry = 'sparse+https://absent.invalid/'\nreplace-with = 'vendored'\n\
        [source.vendored]\ndirectory = 'vendor'\n[registries.absent]\nindex = 'sparse+https://absent.invalid/'";
    project.write(".cargo/config.toml", source);
    let dependency = format!("kernels = {{ package = '{name}', version = '0.0.0', registry = 'absent' }}");
    let package = "[workspace]\n[package]\nname = 'user'\nedition = '2024'";
    let patch = format!("[patch.crates-io]\nptxshim = {{ {path} }}");
    project.write("Cargo.toml", format!("{package}\n[dependencies]\n{dependency}\n{patch}"));
    project.write("src/lib.rs", "#![no_std]\npub use kernels::ptxshim::nanosleep;");
    Run::of(for_gpu(&project, NEWEST, "-Ctarget-cpu=sm_80").args(["check", "--release"])).passes();
}
