//! Tests dispatch on seeded inputs against a simple model.

use super::{Context, Dispatcher, check_coverage};
use crate::shims::spec::{Project, ShimFiles};
use fastrand::Rng;

const SMS: [u16; 4] = [61, 70, 80, 90];
const LLVMS: [u64; 3] = [16, 19, 22];

/// The half-open ranges in which a guard holds.
#[derive(Clone, Copy)]
struct Window {
    sm: (u16, u16),
    llvm: (u64, u64),
}

impl Window {
    fn random(rng: &mut Rng) -> Self {
        let (sm, llvm) = (rng.usize(..SMS.len()), rng.usize(..LLVMS.len()));
        let open = rng.bool();
        Self {
            sm: (if open { 60 } else { SMS[sm] }, *SMS.get(sm + rng.usize(1..4)).unwrap_or(&999)),
            llvm: (if rng.bool() { 0 } else { LLVMS[llvm] }, *LLVMS.get(llvm + rng.usize(1..3)).unwrap_or(&999)),
        }
    }

    fn holds(self, context: &Context) -> bool {
        (self.sm.0..self.sm.1).contains(&context.target.sm.number)
            && (self.llvm.0..self.llvm.1).contains(&context.llvm.major)
    }
}

#[test]
fn the_first_lowering_that_holds_wins_and_the_checker_finds_exactly_the_dead_and_the_uncovered() {
    let project = Project::built_in();
    let lock = project.read_lock().unwrap();
    let toolchains =
        project.matrix.toolchains.iter().filter(|toolchain| toolchain.is_pinned() && toolchain.host.links_ir());
    let pairs = toolchains.flat_map(|toolchain| project.matrix.targets.iter().map(move |sm| (toolchain, *sm)));
    let contexts: Vec<Context> =
        pairs.map(|(toolchain, sm)| Context::new(toolchain, sm, None, &lock).unwrap()).collect();

    let windows = |seed| {
        let mut rng = Rng::with_seed(seed);
        Vec::from_iter((0..rng.usize(1..6)).map(|_| Window::random(&mut rng)))
    };
    let entry = |seed| {
        let lowering = |Window { sm, llvm }| {
            format!(
                "[[shim.lowering]]\nwhen = {{ sm = '>={}, <{}', llvm = '>={}, <{}' }}\nptx = 'ret;'\n",
                sm.0, sm.1, llvm.0, llvm.1
            )
        };
        format!("[[shim]]\nname = 'seed{seed}'\ndoc = ''\nexpect = ['ret']\n")
            + &String::from_iter(windows(seed).into_iter().map(lowering))
    };
    let file = String::from_iter((0..100).map(entry));
    let catalogue = ShimFiles::alone("seeded.toml", &file).catalogue().unwrap();
    let dispatcher = Dispatcher { catalogue: &catalogue, lock: &lock };

    for seed in 0..100 {
        let (shim, windows) = (catalogue.shim(&format!("seed{seed}")).unwrap(), windows(seed));
        let winners: Vec<Option<usize>> =
            contexts.iter().map(|context| windows.iter().position(|window| window.holds(context))).collect();
        for (context, winner) in contexts.iter().zip(&winners) {
            let decision = dispatcher.decide(shim, &shim.variants[0], context).unwrap();
            assert_eq!(decision.outcome.choice().map(|choice| choice.lowering), *winner, "seed {seed}, {context}");
            assert_eq!(decision.lost.len(), winner.unwrap_or(windows.len()), "seed {seed}, {context}");
        }
        let report = check_coverage(dispatcher, project.matrix.hosts, [shim], &contexts)
            .err()
            .map(|error| error.to_string())
            .unwrap_or_default();
        assert_eq!(report.contains("neither a lowering"), winners.contains(&None), "seed {seed}");
        for index in 0..windows.len() {
            let is_reported = report.contains(&format!("lowering {} of `seed{seed}` can never win", index + 1));
            assert_eq!(is_reported, !winners.contains(&Some(index)), "seed {seed}, lowering {}", index + 1);
        }
    }
}
