//! Matrix and shim files as people type them, and the errors for those that are wrong.

use crate::support::{Project, Run};

const MATRIX: &str =
    "format = 1\ntargets = [\"sm_80\"]\nptxas = \"12.9\"\n\n[[toolchain]]\nname = \"one\"\nllvm = \"17\"\n";
const SHIM: &str = "[[shim]]\nname = \"mine\"\ndoc = \"Mine.\"\nparams = [\"x: u32\"]\nptx = \"\"\"\nnanosleep.u32 $x;\n\"\"\"\nexpect = [\"nanosleep\"]\n";

fn explain(matrix: &str, shim: &str) -> Run {
    Project::empty().file("matrix.toml", matrix).file("shims/mine.toml", shim).run(&[
        "explain",
        "mine",
        "--format",
        "json",
        "--offline",
    ])
}

#[test]
fn other_spellings_give_the_clean_result() {
    let clean = explain(MATRIX, SHIM).passes().stdout;
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(explain(&windows(MATRIX), &windows(SHIM)).passes().stdout, clean);
    let spellings = [
        ("\"sm_80\"", "80"),
        ("\"sm_80\"", "8.0"),
        ("\"sm_80\"", "\"8.0\""),
        ("sm_80", "SM_80"),
        ("\"17\"", "17"),
        ("\"12.9\"", "12.9"),
        ("\"12.9\"", "['12.9']"),
    ];
    for (usual, other) in spellings {
        assert_eq!(explain(&MATRIX.replace(usual, other), SHIM).passes().stdout, clean, "{other}");
    }
}

#[test]
fn a_list_of_ptxas_versions_gives_each_toolchain_its_copies() {
    let matrix = "targets = [80]\nptxas = ['12.9', '13.3']\ntoolchain = [{ name = 'a', llvm = 17 }, \
                  { name = 'b', llvm = 18, ptxas = '12.0' }, { name = 'c', llvm = 19, ptxas = ['12.0', '12.4'] }]";
    let listed =
        Project::empty().file("matrix.toml", matrix).run(&["toolchain", "list", "--format=json"]).passes().json();
    let row = |it: &serde_json::Value| format!("{} {}", it["name"], it["nvdisasm"]["tool"]).replace('"', "");
    let expected = [
        "a nvdisasm-12.9",
        "a+ptxas-13.3 nvdisasm-13.3",
        "b nvdisasm-12.0",
        "c nvdisasm-12.0",
        "c+ptxas-12.4 nvdisasm-12.4",
    ];
    assert_eq!(Vec::from_iter(listed.as_array().unwrap().iter().map(row)), expected);
}

#[test]
fn a_wrong_matrix_is_pointed_at() {
    let mistakes = [
        ("llvm = ", "lvm = ", "matrix.toml:7", "unknown key `lvm`; did you mean `llvm`?"),
        ("targets", "target", "matrix.toml:2", "did you mean `targets`?"),
        ("sm_80", "ampere", "matrix.toml:2", "unknown target `ampere`"),
        ("llvm = \"17\"", "julia = 1.10", "matrix.toml:7", "TOML reads it as the number 1.1; write \"1.10\""),
        ("\"17\"", "{ pth = \"/opt\" }", "matrix.toml:7", "did you mean `path`?"),
        ("\"one\"", "\"../one\"", "matrix.toml:6", "a toolchain's name is"),
        ("format = 1", "format = 2\nnew_key = true", "matrix.toml:1", "needs a later ptxshim"),
        ("\"12.9\"", "[]", "matrix.toml:3", "name at least one ptxas"),
        ("\"12.9\"", "[12.9, 13.10]", "matrix.toml:3", "in quotes"),
        ("\"12.9\"", "['12.9', '12.9']", "matrix.toml:3", "ptxas-12.9 is listed twice"),
        ("sm_80", "sm_81", "sm_81", "unknown target"),
    ];
    for (right, wrong, place, message) in mistakes {
        explain(&MATRIX.replace(right, wrong), SHIM).exits(2).complains(&[place, message]);
    }
}

#[test]
fn a_wrong_shim_file_is_pointed_at() {
    let mistakes = [
        ("expect", "expects", "mine.toml:8", "did you mean `expect`?"),
        ("x: u32", "x: u33", "mine.toml:4", "did you mean `u32`?"),
        ("$x", "$y", "mine.toml:5", "unknown operand `y`"),
        ("u32 $x", "{typ} $x", "mine.toml:5", "unknown placeholder `typ`"),
        ("expect = [\"nanosleep\"]", "", "mine.toml:5", "needs an `expect`"),
        ("doc =", "requires = { smm = \"70\" }\ndoc =", "mine.toml:3", "did you mean `sm`?"),
        ("doc =", "effects = [\"convergant\"]\ndoc =", "mine.toml:3", "did you mean `convergent`?"),
        ("doc =", "immediate.x = { max = 4000000000 }\ndoc =", "mine.toml:2", "1 to 64 combinations"),
        ("x: u32", "case: u32", "mine.toml:4", "name of its own"),
        (
            "ptx = \"\"\"\nnanosleep.u32 $x;\n\"\"\"",
            "ir = '''%y = add i32 %x, 1 \"\"\", exit(3), \"\"\"\nret void'''",
            "mine.toml:5",
            "expected one instruction",
        ),
        ("\"mine\"", "\"../mine\"", "mine.toml:2", "a shim's name is"),
    ];
    for (right, wrong, place, message) in mistakes {
        explain(MATRIX, &SHIM.replace(right, wrong)).exits(2).complains(&[place, message]);
    }
}

#[test]
fn an_expansion_past_the_limit_is_refused() {
    let axes: String = ('a'..='h')
        .map(|axis| format!("each.{axis} = {:?}\n", ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"]))
        .collect();
    explain(MATRIX, &(SHIM.to_owned() + &axes)).exits(2).complains(&["limit of 1024 shims"]);
}

#[test]
fn unknown_names_on_the_command_line_get_a_suggestion() {
    let project = Project::empty();
    project.run(&["explain", "cluster_wiat"]).exits(2).complains(&["did you mean `cluster_wait`?"]);
    project.run(&["test", "--toolchain", "llvm16"]).exits(2).complains(&["did you mean `llvm-16`?"]);
}

#[test]
fn a_lock_with_conflict_markers_says_how_to_recover() {
    let project = Project::with_llvm(&[22], &["sm_80"]);
    project.write("ptxshim.lock", "format = 1\n<<<<<<< HEAD\n=======\n>>>>>>> other\n");
    project.run(&["generate"]).exits(2).complains(&["ptxshim.lock:2", "git checkout --theirs ptxshim.lock"]);
}

#[test]
fn too_many_shims_are_refused_before_they_are_expanded() {
    let values = Vec::from_iter((0..1000).map(|value| format!("v{value}")));
    // Expanding any of these would be an error of its own.
    let entries = "[[shim]]\nname = 'X'\ndoc = ''\neach.value = 'many'\n".repeat(51);
    let project =
        Project::with_llvm(&[22], &["sm_80"]).file("shims/own.toml", format!("list.many = {values:?}\n{entries}"));
    project.run(&["list"]).exits(2).complains(&["shims/own.toml: the project has more than the limit of 50000"]);
}

#[test]
fn a_guard_takes_a_number_as_it_is_typed() {
    let matrix = "targets = [70, 80]\nptxas = '12.9'\ntoolchain = [{ name = 'j', julia = '1.10' }]";
    let explain = |when: &str| {
        let lowerings = format!("[{{ when = {{ {when} }}, ptx = 'ret;' }}, {{ refuse = 'no' }}]");
        let shim = format!("[[shim]]\nname = 'own'\ndoc = ''\nexpect = ['ret']\nlowering = {lowerings}");
        let project = Project::empty().file("matrix.toml", matrix).file("shims/own.toml", shim);
        project.run(&["explain", "own"]).passes().stdout
    };
    for typed in ["sm = 70, julia = 1.10", "sm = [7.0], julia = [1.10]"] {
        assert_eq!(explain(typed), explain("sm = '70', julia = '1.10'"), "{typed}");
    }
}
