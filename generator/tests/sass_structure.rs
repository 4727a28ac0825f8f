//! Kernels with calls, divergence, barriers and copies give the same results as machine code and as PTX.

use crate::driving::toolchain::{self, Toolbox};
use crate::execution::machine::{Byte, Fill, Geometry, Object, PtxProgram, Settings, Stop};
use crate::execution::machine::{Swizzle, TensorAxis, TensorElement, TensorMap};
use crate::execution::sass::MachineCode;
use crate::languages::Sm;
use crate::shims::spec::{Project, Tool, ToolKind};
use itertools::Itertools;
use std::process::Command;

const BUFFER: u64 = 1 << 36;
const BUFFER_SIZE: usize = 4096;
/// The place of a tensor map in the buffer.
const MAP_OFFSET: usize = 3072;

const DECLARATIONS: &str = "
.extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);
.extern .func (.param .b64 r) malloc(.param .b64 a);
.extern .func free(.param .b64 a);
.global .b8 format[4] = {37, 100, 10, 0};
.const .u32 primes[4] = {2, 3, 5, 7};
.global .u32 words[4] = {11, 13, 17, 19};
.shared .align 128 .b8 tile[2048];
.shared .align 8 .b8 arrivals[8];
.func (.param .b32 r) factorial(.param .b32 a) {
  .reg .b32 n, m; .reg .pred p;
  ld.param.b32 n, [a]; mov.b32 m, 1; setp.lt.u32 p, n, 2; @p bra done; sub.u32 m, n, 1;
  { .param .b32 x, y; st.param.b32 [x], m; call (y), factorial, (x); ld.param.b32 m, [y]; }
  mul.lo.u32 m, m, n;
  done: st.param.b32 [r], m; ret;
}
.func (.param .b32 r) next(.param .b32 a) { .reg .b32 n; ld.param.b32 n, [a]; add.u32 n, n, 1; st.param.b32 [r], n; ret; }
.global .u64 functions[2] = {factorial, next};
.const .u64 pointers[2] = {generic(primes)+4, generic(words)+8};
.global .align 8 .u8 packed[9] = {1, 0xff(generic(words)+4), 0xff00(generic(words)+4), 0xff0000(generic(words)+4),
  0xff000000(generic(words)+4), 0xff00000000(generic(words)+4), 0xff0000000000(generic(words)+4),
  0xff000000000000(generic(words)+4), 0xff00000000000000(generic(words)+4)};
";

/// Each thread has its index in `t`, its word of `tile` at `s` and its word of the buffer at `own`. It stores `r` there.
const PROLOGUE: &str =
    "(.param .u64 buffer, .param .align 4 .b8 list[16]) {
  .reg .b32 t, r, s, a, b, c, e; .reg .b64 base, own, x, y; .reg .pred p, q;
  ld.param.u64 base, [buffer]; cvta.to.global.u64 base, base; mov.u32 t, %tid.x; mov.u32 a, %ctaid.x;
  mad.lo.u32 a, a, 128, t; mad.wide.u32 own, a, 4, base; ld.global.u32 r, [own]; mov.u32 s, tile; mad.lo.u32 s, t, 4, s;";

const WAIT: &str = "wait: mbarrier.test_wait.parity.shared.b64 p, [arrivals], 0; @!p bra wait;";

/// Each kernel's name, oldest target and body.
const KERNELS: &[(&str, u16, &str)] = &[
    ("recursion", 75, "and.b32 a, t, 7; { .param .b32 u, v; st.param.b32 [u], a; call (v), factorial, (u); ld.param.b32 r, [v]; }"),
    (
        "indirect_call",
        75,
        "and.b32 a, t, 1; mov.u64 x, functions; mad.wide.u32 x, a, 8, x; ld.global.u64 x, [x]; and.b32 a, r, 7;
        { .param .b32 u, v; st.param.b32 [u], a; shape: .callprototype (.param .b32 _) _ (.param .b32 _);
        call (v), x, (u), shape; ld.param.b32 r, [v]; }",
    ),
    (
        "jump_table",
        75,
        "and.b32 a, t, 7; cases: .branchtargets one, two, three, one, three, two, two, one; brx.idx a, cases;
        one: add.u32 r, r, 5; two: mul.lo.u32 r, r, r; three: xor.b32 r, r, t;",
    ),
    (
        "alloca_and_printf",
        75,
        "setp.ne.u32 p, t, 3; @p bra skip; mul.wide.u32 x, t, 64; alloca.u64 x, x, 8; st.local.u32 [x], 42;
        cvta.local.u64 x, x; cvta.global.u64 y, format;
        { .param .b64 u, v; .param .b32 w; st.param.b64 [u], y; st.param.b64 [v], x; call (w), vprintf, (u, v);
        ld.param.b32 r, [w]; } skip:",
    ),
    (
        "heap",
        75,
        "{ .param .b64 u, v; st.param.b64 [u], 16; call (v), malloc, (u); ld.param.b64 x, [v]; }
        st.volatile.u32 [x+4], t; ld.volatile.u32 r, [x+4]; { .param .b64 u; st.param.b64 [u], x; call free, (u); }",
    ),
    (
        "pointers_in_variables",
        75,
        "and.b32 a, t, 1; mov.u64 x, pointers; mad.wide.u32 x, a, 8, x; ld.const.u64 x, [x]; ld.u32 r, [x];
        ld.global.u64 x, [packed]; ld.global.u8 y, [packed+8]; shr.u64 x, x, 8; shl.b64 y, y, 56; or.b64 x, x, y;
        ld.u32 a, [x]; mad.lo.u32 r, r, 100, a;",
    ),
    ("indexed_parameter", 75, "and.b32 a, t, 3; mov.u64 x, list; mad.wide.u32 x, a, 4, x; ld.param.u32 r, [x];"),
    (
        "exchange_in_warp",
        75,
        "and.b32 a, t, 31; slow: setp.eq.u32 p, a, 0; @p bra stored; mad.lo.u32 r, r, r, a; sub.u32 a, a, 1; bra slow;
        stored: st.shared.u32 [s], r; bar.warp.sync -1; xor.b32 a, s, 124; ld.shared.u32 r, [a];",
    ),
    (
        "divergent_shuffle",
        75,
        "and.b32 a, t, 1; setp.eq.u32 p, a, 0; @p bra even; shfl.sync.bfly.b32 r, r, 1, 31, -1; add.u32 r, r, 1; bra met;
        even: mul.lo.u32 r, r, 3; shfl.sync.bfly.b32 r, r, 3, 31, -1; met:",
    ),
    (
        "tiles_of_warp",
        75,
        "and.b32 a, t, 24; shl.b32 a, 255, a; shfl.sync.down.b32 b, r, 1, 0x181f, a; setp.gt.u32 p, b, r;
        vote.sync.ballot.b32 r, p, a; add.u32 r, r, b;",
    ),
    (
        "early_exit_from_loops",
        75,
        "mov.b32 a, 0; outer: mov.b32 b, 0; inner: mad.lo.u32 r, r, 5, b; ld.volatile.global.u32 e, [base+2048];
        rem.u32 c, r, 37; setp.eq.u32 p, c, 0; @p bra left; add.u32 b, b, 1; and.b32 c, t, 3; setp.le.u32 p, b, c;
        @p bra inner; add.u32 a, a, 1; setp.lt.u32 p, a, 4; @p bra outer; add.u32 r, r, e;
        left: shfl.sync.up.b32 r, r, 1, 0, -1;",
    ),
    (
        "aggregated_atomics",
        75,
        "st.shared.u32 [s], 0; bar.sync 0; and.b32 a, r, 4; setp.eq.u32 p, a, 0; @p bra counted;
        red.shared.add.u32 [tile], 1; red.shared.add.u32 [tile+4], t; red.global.max.u32 [base+2048], r;
        counted: bar.sync 0; ld.shared.v2.u32 {a, b}, [tile]; mad.lo.u32 r, a, 65536, b;",
    ),
    (
        "lock_in_warp",
        75,
        "st.shared.u32 [s], 0; bar.sync 0; setp.gt.u32 p, t, 2; @p bra unlocked;
        lock: atom.acquire.cta.shared.cas.b32 a, [tile], 0, 1; setp.ne.u32 p, a, 0; @p bra lock;
        ld.shared.u32 a, [tile+4]; add.u32 a, a, r; st.shared.u32 [tile+4], a; st.release.cta.shared.u32 [tile], 0;
        unlocked: bar.sync 0; ld.shared.u32 r, [tile+4];",
    ),
    (
        "computed_barrier",
        75,
        "shr.u32 a, t, 6; add.u32 a, a, 1; ld.param.u32 b, [list]; setp.lt.u32 p, t, 70; bar.red.popc.u32 r, a, b, p;",
    ),
    (
        "partial_copy",
        80,
        "rem.u32 a, t, 9; mul.wide.u32 x, t, 8; add.u64 x, x, base; mad.lo.u32 s, t, 4, s;
        cp.async.ca.shared.global [s], [x+2048], 8, a; cp.async.commit_group; cp.async.wait_group 0;
        ld.shared.v2.u32 {a, b}, [s]; xor.b32 r, a, b;",
    ),
    (
        "phases",
        80,
        "setp.eq.u32 p, t, 5; @p mbarrier.init.shared.b64 [arrivals], 128; bar.sync 0;
        cp.async.ca.shared.global [s], [own+2048], 4; cp.async.mbarrier.arrive.shared.b64 [arrivals];
        mbarrier.arrive.shared.b64 x, [arrivals]; WAIT xor.b32 a, s, 256; ld.shared.u32 r, [a];
        mbarrier.arrive.shared.b64 x, [arrivals]; again: mbarrier.test_wait.shared.b64 p, [arrivals], x; @!p bra again;",
    ),
    (
        "bulk_copies",
        90,
        "setp.eq.u32 q, t, 5; @q mbarrier.init.shared.b64 [arrivals], 1; fence.proxy.async; bar.sync 0;
        @q mbarrier.arrive.expect_tx.shared.b64 _, [arrivals], 512;
        @q cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [base+2048], 512, [arrivals];
        WAIT ld.shared.u32 r, [s]; and.b32 a, t, 3; setp.eq.u32 q, a, 0;
        @q cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [own+1024], [s], 16;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
    ),
    (
        "tensor_copies",
        90,
        "setp.eq.u32 q, t, 5; @q mbarrier.init.shared.b64 [arrivals], 1; fence.proxy.async; bar.sync 0;
        add.u64 x, base, 3072; mov.u32 a, %ctaid.x; mad.lo.u32 b, a, 9, 16; shl.b32 a, a, 3; mov.b32 c, 4; mov.b32 e, 0;
        @q mbarrier.arrive.expect_tx.shared.b64 _, [arrivals], 512;
        @q cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [x, {c, b}], [arrivals];
        WAIT ld.shared.u32 r, [s];
        @q cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [x, {e, a}], [tile];
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
        @q cp.reduce.async.bulk.tensor.2d.global.shared::cta.max.bulk_group [x, {c, a}], [tile];
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
    ),
    (
        "cluster_multicast",
        90,
        "setp.eq.u32 q, t, 5; @q mbarrier.init.shared.b64 [arrivals], 1; fence.proxy.async; mov.u32 a, %cluster_ctarank;
        mad.lo.u32 b, a, 512, 512; @q mbarrier.arrive.expect_tx.shared.b64 _, [arrivals], b; st.shared.u32 [s+512], 0;
        barrier.cluster.arrive; barrier.cluster.wait; add.u64 x, base, 3072; mov.b32 c, 4; mov.b32 e, 7;
        setp.eq.and.u32 p, a, 1, q; @p cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
        [tile], [x, {c, e}], [arrivals], 3;
        setp.eq.and.u32 p, a, 0, q; @p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
        [tile+512], [base+2048], 512, [arrivals], 2;
        WAIT ld.shared.u32 r, [s]; ld.shared.u32 a, [s+512]; add.u32 r, r, a; barrier.cluster.arrive; barrier.cluster.wait;",
    ),
    (
        "cluster",
        90,
        "st.shared.u32 [s], r; barrier.cluster.arrive; barrier.cluster.wait; mov.u32 a, %cluster_ctarank; xor.b32 a, a, 1;
        mapa.shared::cluster.u32 a, s, a; ld.shared::cluster.u32 r, [a]; barrier.cluster.arrive; barrier.cluster.wait;",
    ),
];

/// The cubin that a version of ptxas makes, and its listing.
pub fn assemble(version: &str, ptx: &str, sm: Sm) -> (Vec<u8>, String) {
    let settings = toolchain::Settings::from_env(std::env::current_exe().unwrap()).unwrap();
    let toolbox = Toolbox::open(Project::built_in(), settings).unwrap();
    let ptxas = Tool::pinned(ToolKind::Ptxas, version).unwrap();
    let assembled = toolchain::assemble(&toolbox, &ptxas, ptx, sm, &[], toolchain::Keep::Cubin, None).unwrap();
    let cubin = assembled.unwrap_or_else(|rejection| panic!("{rejection}")).cubin;
    // The toolbox would start nvdisasm under a supervisor, which the program of the unit tests cannot be.
    let nvdisasm = toolbox.program(&toolchain::nvdisasm_for(&toolbox, &ptxas).unwrap(), "nvdisasm").unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &cubin).unwrap();
    let output = Command::new(nvdisasm).args(["--print-code", "--no-dataflow"]).arg(file.path()).output().unwrap();
    (cubin, String::from_utf8(output.stdout).unwrap())
}

fn header(sm: Sm) -> String {
    format!(".version {}\n.target {sm}\n.address_size 64\n", if sm.number < 100 { "8.0" } else { "8.8" })
}

/// Describes 32 rows of 16 words from the buffer's byte 1,024 on, with boxes of 8 rows.
fn tensor_map() -> TensorMap {
    let axes = [(16, 16), (32, 8)].map(|(size, box_size)| TensorAxis { size, stride: 64, box_size, step: 1 }).into();
    TensorMap {
        address: BUFFER + 1024,
        element: TensorElement::U32,
        axes,
        swizzle: Swizzle::None,
        fills_with_nan: false,
        im2col: None,
    }
}

/// The buffer after a launch of two blocks, and what they print.
fn launch(program: &PtxProgram, kernel: &str) -> Result<(Vec<Byte>, String), Stop> {
    let mut random = fastrand::Rng::with_seed(0);
    let mut bytes = Vec::from_iter((0..BUFFER_SIZE).map(|_| Byte::exact(random.u8(..))));
    bytes[MAP_OFFSET..][..128].copy_from_slice(&tensor_map().encode().unwrap().map(Byte::exact));
    let mut memory = program.device_memory();
    let fill = Fill::Data(bytes.clone().into());
    memory.allocate(Object { start: BUFFER, size: BUFFER_SIZE as u64, fill, is_read_only: false });
    let list = [64u32, 7, 8, 9].into_iter().flat_map(u32::to_le_bytes).map(Byte::exact).collect();
    let geometry = Geometry {
        blocks: [2, 1, 1],
        threads: [128, 1, 1],
        cluster: kernel.starts_with("cluster").then_some([2, 1, 1]),
        dynamic_shared: 0,
    };
    let settings = Settings { steps: 20_000_000, sanitizes: false, ..Settings::default() };
    let arguments = [BUFFER.to_le_bytes().map(Byte::exact).into(), list];
    let outcome = program.launch_with(kernel, &geometry, &arguments, &mut memory, &settings);
    outcome.end?;
    memory.read(BUFFER, &mut bytes).unwrap();
    Ok((bytes, outcome.printed))
}

fn disagreements(kernels: &[(&str, u16, &str)], ptxas: &str, sm: &str) -> Vec<String> {
    let sm: Sm = sm.parse().unwrap();
    // For sm_120 a multicast is a call into the driver, which is not modelled.
    let calls_driver = |name: &str| sm.number == 120 && name.ends_with("multicast");
    let kernels = kernels.iter().filter(|(name, oldest, _)| sm.number >= *oldest && !calls_driver(name));
    let text = |(name, _, body): &(&str, u16, &str)| {
        format!(".visible .entry {name}{PROLOGUE}\n{}\nst.global.u32 [own], r; ret; }}\n", body.replace("WAIT", WAIT))
    };
    let ptx = header(sm) + DECLARATIONS + &kernels.clone().map(text).join("");
    let (cubin, listing) = assemble(ptxas, &ptx, sm);
    let code = MachineCode::read(&ptx, &cubin, &listing, sm).unwrap();
    let (source, restated) = (PtxProgram::load(&ptx, |_| None), code.load());
    let problems = kernels.filter_map(|(name, ..)| {
        let expected = launch(&source, name).unwrap_or_else(|stop| panic!("the PTX of {name}: {stop:?}"));
        match launch(&restated, name) {
            Ok(actual) => (actual != expected).then(|| format!("{name} differs")),
            Err(stop) => Some(format!("{name}: {stop:?}")),
        }
    });
    problems.map(|problem| format!("ptxas {ptxas}, {sm}: {problem}")).collect()
}

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn machine_code_agrees_with_its_ptx() {
    let some = [("12.9", "75"), ("12.0", "80"), ("12.9", "90"), ("12.9", "120")];
    let all = ["12.0", "12.9", "13"].into_iter().cartesian_product(["75", "80", "86", "89", "90", "100", "120"]);
    let is_wanted = |cell: &(&str, &str)| std::env::var_os("PTXSHIM_EVERY_CELL").is_some() || some.contains(cell);
    let is_known = |(ptxas, sm): &(&str, &str)| *ptxas != "12.0" || sm.len() == 2;
    let problems =
        all.filter(is_wanted).filter(is_known).flat_map(|(ptxas, sm)| disagreements(KERNELS, ptxas, sm)).join("\n");
    assert!(problems.is_empty(), "{problems}");
}

/// ptxas states a stack size that leaves recursion out.
#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn recursion_has_room_in_a_module_without_alloca() {
    assert_eq!(disagreements(&KERNELS[..2], "12.9", "90"), [""; 0]);
}

/// A kernel that stores the offset of each of its shared variables.
#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn shared_variables_are_where_ptxas_puts_them() {
    const NAMES: [&str; 7] = ["private", "public", "first", "second", "own", "callees", "exported"];
    let note = |name: &str| {
        let place = 4 * NAMES.iter().position(|known| *known == name).unwrap();
        format!("mov.u32 a, {name}; st.global.u32 [x+{place}], a;")
    };
    let start = ".reg .b32 a; .reg .b64 x; ld.param.u64 x, [buffer];";
    let body = format!(
        ".shared .align 2 .b8 private[10], unnamed[99];
        .extern .shared .align 64 .b8 first[];
        .extern .shared .align 4 .b8 second[];
        .func inner(.param .u64 buffer) {{ .shared .align 8 .b8 callees[12]; {start} {} ret; }}
        .visible .func outer(.param .u64 buffer) {{ .shared .b8 exported[3]; {start} {} ret; }}
        .visible .shared .align 16 .b8 public[20];
        .visible .entry k(.param .u64 buffer) {{ .shared .align 4 .b8 dropped[50], own[36]; {start} {}
          {{ .param .u64 u; st.param.u64 [u], x; call inner, (u); }} {{ .param .u64 u; st.param.u64 [u], x; call outer, (u); }}
          ret; }}",
        note("callees"),
        note("exported"),
        NAMES[..5].iter().copied().map(note).join(" "),
    );
    for sm in ["80", "90"].map(|sm| sm.parse().unwrap()) {
        let ptx = header(sm) + &body;
        let (cubin, listing) = assemble("12.9", &ptx, sm);
        let code = MachineCode::read(&ptx, &cubin, &listing, sm).unwrap();
        let (bytes, _) = launch(&code.load(), "k").unwrap();
        let stored = bytes.chunks(4).map(|word| u64::from(word[0].bits) | u64::from(word[1].bits) << 8);
        let stored = NAMES.map(str::to_owned).into_iter().zip(stored).sorted().collect_vec();
        assert_eq!(code.kernels[0].shared.iter().cloned().sorted().collect_vec(), stored);

        let other = MachineCode::read(&ptx.replace("own[36]", "own[136]"), &cubin, &listing, sm).unwrap();
        assert!(
            matches!(launch(&other.load(), "k"), Err(Stop::Unsupported(why)) if why.contains("UNKNOWN_SHARED_LAYOUT"))
        );
    }
}

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn only_a_kernel_that_builds_a_tensor_map_is_not_run() {
    let ptx = ".version 8.3\n.target sm_90a\n.address_size 64
        .func edit(.param .u64 a) {
          .reg .b64 x; ld.param.u64 x, [a]; tensormap.replace.tile.rank.global.b1024.b32 [x], 1; ret;
        }
        .visible .entry builder(.param .u64 buffer) {
          .reg .b64 x; .param .u64 u; ld.param.u64 x, [buffer]; st.param.u64 [u], x; call edit, (u); ret;
        }
        .visible .entry other(.param .u64 buffer) { ret; }";
    let sm = "90a".parse().unwrap();
    let (cubin, listing) = assemble("12.9", ptx, sm);
    let code = MachineCode::read(ptx, &cubin, &listing, sm).unwrap().load();
    assert!(matches!(launch(&code, "builder"), Err(Stop::Unsupported(why)) if why.contains("TENSOR_MAP_ENCODING")));
    launch(&code, "other").unwrap();
}
