//! A review with more rows and toolchains than fit a window, which several tests share.

use crate::chromium::Browser;
use crate::support::Project;
use std::sync::LazyLock;

pub const FILLERS: usize = 150;

/// `deep` changes its last line of many, `mixed` changes in another way on each target, and `last` comes or goes.
fn shims(instruction: &str, on_sm_90: &str, last: &str) -> String {
    let shim = |name: &str, body: &str| {
        format!("[[shim]]\nname = '{name}'\ndoc = ''\nparams = ['x: u32']\nreturns = 'u32'\n{body}\n")
    };
    let ptx = |text: &str| format!("ptx = '''{text}''', expect = ['add | shl']");
    let lowerings = |list: &[String]| format!("lowering = [{{ {} }}]", list.join(" }, { "));
    let preamble: String = (0..40).map(|n| format!("add.s32 t, $x, {n};\n")).collect();
    [
        shim(
            "a_filler_with_a_rather_long_name_{n}",
            &format!("refuse = 'no'\neach.n = {:?}", Vec::from_iter((0..FILLERS).map(|n| n.to_string()))),
        ),
        shim(
            "deep",
            &lowerings(&[ptx(&format!("{{\n.reg .b32 t;\n{preamble}{}\n}}", instruction.replace("$x", "t")))]),
        ),
        shim("mixed", &lowerings(&[format!("when = {{ sm = '<90' }}, {}", ptx(instruction)), on_sm_90.to_owned()])),
        shim(last, &lowerings(&[ptx(instruction)])),
    ]
    .concat()
}

static PAGE: LazyLock<String> = LazyLock::new(|| {
    let project = Project::with_llvm(&[22], &["sm_80", "sm_90"]);
    let copies: String = (1..20).map(|n| format!("[[toolchain]]\nname = 'copy-{n}'\nllvm = '22'\n")).collect();
    project.write("matrix.toml", project.read("matrix.toml") + &copies);
    let record = |shims: String| {
        project.write("shims/own.toml", shims);
        project.run(&["test", "--update", "--family=own"]).passes();
    };
    record(shims("add.s32 $result, $x, $x;", "ptx = 'not.b32 $result, $x;', expect = ['not']", "goes"));
    project.commit();
    project.git(&["rm", "*/goes.snap"]);
    record(shims("shl.b32 $result, $x, 1;", "refuse = 'no longer'", "comes"));
    project.run(&["diff", "HEAD", "--format=html"]).passes().stdout
});

/// Opens the page at an address, in a window of the given width.
pub fn open(width: u32, address: &str) -> (Browser, Project) {
    let folder = Project::empty().file("page.html", &*PAGE);
    (Browser::open_in_window(&folder.path(&format!("page.html#{address}")), width, 700), folder)
}
