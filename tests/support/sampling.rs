//! Which toolchains a test runs on: a sample by default, and all of them with `PTXSHIM_EVERY_CELL=1`.

const LLVM_TOOLCHAINS: [&str; 12] = [
    "local",
    "llvm-15",
    "llvm-16",
    "llvm-17",
    "llvm-18",
    "llvm-19",
    "llvm-20",
    "llvm-21",
    "llvm-22",
    "llvm-23",
    "llvm-15-on-22",
    "llvm-16-on-22",
];

/// The oldest and the newest LLVM, two between them, and a split toolchain, which has the back end of LLVM 22.
/// The test of the whole matrix still compiles every shim and proves every repair on all twelve.
const USUAL_LLVM_TOOLCHAINS: [&str; 5] = ["llvm-15", "llvm-18", "llvm-21", "llvm-23", "llvm-16-on-22"];

pub fn is_exhaustive() -> bool {
    std::env::var_os("PTXSHIM_EVERY_CELL").is_some()
}

/// The toolchains for a test whose outcome must be the same on every LLVM.
pub fn llvm_toolchains() -> Vec<&'static str> {
    if is_exhaustive() { LLVM_TOOLCHAINS.into() } else { USUAL_LLVM_TOOLCHAINS.into() }
}

/// The one item whose turn it is, or every item in an exhaustive run.
pub fn in_turn<T>(items: &[T], turn: usize) -> &[T] {
    if is_exhaustive() { items } else { &items[turn % items.len()..][..1] }
}
