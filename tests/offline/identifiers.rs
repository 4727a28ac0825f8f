//! Names that differ in a shim file, and would be one identifier in a host's language.

use crate::support::{Project, Run};

const CUDA: &str = "clang = '22'";
const RUST: &str = "rust = '1.85'";
const JULIA: &str = "julia = '1.10'";

fn shim(name: &str, keys: &str) -> String {
    format!(
        "[[shim]]\nname = '{name}'\ndoc = ''\neffects = ['memory']\nptx = 'membar.gl;'\nexpect = ['membar']\n{keys}\n"
    )
}

fn list(host: &str, shims: &str) -> Run {
    let matrix = format!("targets = [80]\nptxas = '12.9'\n[[toolchain]]\nname = 'one'\n{host}");
    Project::empty().file("matrix.toml", matrix).file("shims/own.toml", shims).run(&["list", "--family=own"])
}

#[test]
fn a_clash_is_refused_for_the_languages_that_have_it() {
    let choices = |names: &str| shim("pick", &format!("params = ['mode: u32']\nimmediate.mode.choices = [{names}]"));
    let spaces = shim("peek", "params = ['at: *u32']\nspaces = ['generic', 'shared']");
    let run_time = shim("wait", "params = ['n: u32']\nimmediate.n = { max = 1, saturate = true, run_time = true }");
    let clashes: [(String, &[(&str, &str)]); 6] = [
        (shim("delete", "") + &shim("delete_", ""), &[(CUDA, "delete_")]),
        (shim("type", "") + &shim("type_", ""), &[(RUST, "type_")]),
        (spaces + &shim("peek_shared", "params = ['at: *global u32']"), &[(CUDA, "peek_shared")]),
        (run_time + &shim("wait_dynamic", ""), &[(RUST, "wait_dynamic")]),
        (choices("'a.b', 'A_B'"), &[(CUDA, "Mode::a_b"), (RUST, "MODE_A_B")]),
        (shim("end", "params = ['new: u32', 'new_: u32']") + &shim("end_", ""), &[]),
    ];
    for (shims, refusals) in clashes {
        for host in [CUDA, RUST, JULIA] {
            match refusals.iter().find(|(refusing, _)| *refusing == host) {
                Some((_, name)) => list(host, &shims).exits(2).complains(&[&format!("both be `{name}`"), "own.toml:"]),
                None => list(host, &shims).passes(),
            };
        }
    }
    list(JULIA, &choices("'a', 'a'")).exits(2).complains(&["two choices are named `a`"]);
}
