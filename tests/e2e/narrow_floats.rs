//! The conversions of narrow floats against CUDA's own software conversions, which run on the host. The shims run on the
//! PTX machine, so this checks both their emulations and the machine's model of the instructions.

use crate::support::{Project, Run, install, is_exhaustive, repository, shell};

#[test]
fn every_code_and_every_rounding_boundary_converts_as_in_cudas_software() {
    let (project, sources) = (Project::empty(), repository("tests/cuda/narrow-floats"));
    let script = r#""$0/ptxshim/g++" -I "$0"/targets/*/include "$1/expected.cpp" -o expected && ./expected $2"#;
    let mut host = shell(&project.path(""), script);
    host.arg(install("nvcc-12.9")).arg(&sources).arg(if is_exhaustive() { "every-half" } else { "" });
    let sizes = Run::of(&mut host).passes().stdout;
    let (blocks, results) = sizes.split_once(' ').unwrap();

    let kernel = sources.join("convert.cu");
    let arguments = format!(
        "--toolchain=nvcc-12.9 --sm=60,100a --grid={blocks} --block=64 groups.npy words.npy starts.npy \
         results=u32[{results}] --expect=results=expected.npy"
    );
    let line = ["launch", kernel.to_str().unwrap()].into_iter().chain(arguments.split(' '));
    project.run(&Vec::from_iter(line)).passes().prints(&["2 passed"]);
}
