//! How many instructions a second the PTX machine executes in a launch, and how much memory it takes.

use crate::stopwatch::seconds;
use ptxshim::execution::machine::{Byte, Fill, Geometry, Object, PtxProgram, Settings};

pub const THREADS: u32 = 256;
const INPUT: u64 = 1 << 36;
const OUTPUT: u64 = 2 << 36;

/// Named bodies with their numbers of blocks. Each computes `%x` from the thread's input, which it starts as.
const KERNELS: [(&str, u32, &str); 5] = [
    (
        "Integer arithmetic",
        64,
        "mov.u32 %n, 1000;
         again: shl.b32 %y, %x, 13; xor.b32 %y, %y, %n; shr.u32 %x, %y, 17; add.u32 %x, %x, %y;
         sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra again;",
    ),
    (
        "A reduction in shared memory",
        1024,
        "st.shared.u32 [%own], %x; mov.u32 %n, 128;
         again: bar.sync 0; setp.ge.u32 %p, %t, %n; @%p bra idle;
         mad.lo.u32 %at, %n, 4, %own; ld.shared.u32 %y, [%at]; add.u32 %x, %x, %y; st.shared.u32 [%own], %x;
         idle: shr.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra again;",
    ),
    (
        "Every thread reads a whole tile",
        128,
        "st.shared.u32 [%own], %x; bar.sync 0; mov.u32 %at, tile; mov.u32 %n, 256;
         again: ld.shared.u32 %y, [%at]; mad.lo.u32 %x, %y, %n, %x; add.u32 %at, %at, 4;
         sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra again;",
    ),
    ("A million threads that each add", 4096, "add.u32 %x, %x, %t;"),
    (
        "A million threads that count in a histogram",
        4096,
        "mov.u64 %a, bins; mad.wide.u32 %a, %t, 4, %a; atom.global.add.u32 %y, [%a], 1;",
    ),
];

pub fn parameter(value: u64) -> Vec<Byte> {
    value.to_le_bytes().map(|bits| Byte { bits, ..Byte::default() }).into()
}

pub fn on_one_core<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread starts").install(work)
}

/// Launches a body, and returns the millions of instructions that it executes in a second.
fn rate(body: &str, blocks: u32, sanitizes: bool) -> f64 {
    let ptx = format!(
        ".shared .align 4 .b32 tile[{THREADS}]; .global .align 4 .b32 bins[{THREADS}];
         .entry k(.param .u64 input, .param .u64 output) {{
         .reg .pred %p; .reg .b32 %t, %i, %n, %x, %y, %at, %own; .reg .b64 %a;
         mov.u32 %t, %tid.x; mov.u32 %i, %ctaid.x; mad.lo.u32 %i, %i, {THREADS}, %t;
         mov.u32 %own, tile; mad.lo.u32 %own, %t, 4, %own;
         ld.param.u64 %a, [input]; mad.wide.u32 %a, %i, 4, %a; ld.global.u32 %x, [%a];
         {body}
         ld.param.u64 %a, [output]; mad.wide.u32 %a, %i, 4, %a; st.global.u32 [%a], %x; ret; }}"
    );
    let program = PtxProgram::load(&ptx, |_| None);
    let (mut memory, size) = (program.device_memory(), u64::from(4 * THREADS * blocks));
    let arguments = [INPUT, OUTPUT].map(|start| {
        memory.allocate(Object { start, size, fill: Fill::Data([].into()), is_read_only: false });
        parameter(start)
    });
    let geometry = Geometry { threads: [THREADS, 1, 1], blocks: [blocks, 1, 1], cluster: None, dynamic_shared: 0 };
    let (settings, mut steps) = (Settings { sanitizes, ..Settings::default() }, 0);
    let seconds = seconds(|| {
        let outcome = program.launch_with("k", &geometry, &arguments, &mut memory, &settings);
        assert!(outcome.end.is_ok() && outcome.reports.is_empty(), "{outcome:?}");
        steps = outcome.steps;
    });
    steps as f64 / 1e6 / seconds
}

pub fn launch() {
    println!(
        "| Kernel | Million instructions a second on one core | Without races checked | On all cores, with races checked |"
    );
    println!("|---|---|---|---|");
    for (name, blocks, body) in KERNELS {
        let [checked, unchecked] = [true, false].map(|sanitizes| on_one_core(|| rate(body, blocks, sanitizes)));
        println!("| {name} | {checked:.0} | {unchecked:.0} | {:.0} |", rate(body, blocks, true));
    }
    let status = std::fs::read_to_string("/proc/self/status").expect("Linux has this file");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("it has the peak");
    println!("\nThe peak resident memory of this process was {}.\n", peak.trim());
    crate::simulator::compare();
}
