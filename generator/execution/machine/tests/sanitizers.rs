//! Tests each kind of report on a faulty kernel, and checks that a corrected twin of that kernel has no report.

use super::*;
use crate::base::mutate::try_mutations;
use ReportKind::*;
use itertools::Itertools;

const OUT: u64 = 1 << 32;

/// The number of threads in a block, of blocks in the grid, and of blocks in a cluster.
type Shape = [u32; 3];

const LANES: Shape = [2, 1, 1];
const WARPS: Shape = [64, 1, 1];
const BLOCKS: Shape = [1, 2, 1];
const CLUSTER: Shape = [1, 2, 2];

/// A kernel in which `%r1` is the thread's index in the grid, `%p0` holds for the first thread and `%p1` for the
/// last, and `%d0` points to a buffer.
fn kernel(body: &str, [threads, blocks, _]: Shape) -> String {
    format!(
        ".file 1 \"k.cu\"\n.shared .align 128 .b32 tile[64]; .shared .align 8 .b64 bar; .shared .align 4 .b32 odd[5];
        .global .align 16 .b32 data[4]; .global .b32 flag; .global .align 128 .b8 map[128];
        .extern .func fail() .noreturn;
        .entry k(.param .u64 out) {{ {REGISTERS} ld.param.u64 %d0, [out]; mov.u32 %r1, %tid.x; mov.u32 %r2, %ctaid.x;
        mad.lo.u32 %r1, %r2, {threads}, %r1; setp.eq.u32 %p0, %r1, 0; setp.eq.u32 %p1, %r1, {};\n{};\nret; }}",
        threads * blocks - 1,
        body.replace("; ", ";\n")
    )
}

fn launch(body: &str, shape: Shape, seed: u64) -> Outcome {
    launch_module(&kernel(body, shape), shape, seed, 20_000_000)
}

fn launch_module(ptx: &str, [threads, blocks, cluster]: Shape, seed: u64, steps: u64) -> Outcome {
    let program = PtxProgram::load(ptx, |_| None);
    let mut memory = program.device_memory();
    memory.allocate(Object { start: OUT, size: 64, fill: Fill::Data([].into()), is_read_only: false });
    let (threads, blocks, cluster) = ([threads, 1, 1], [blocks, 1, 1], Some([cluster, 1, 1]));
    let geometry = Geometry { threads, blocks, cluster, dynamic_shared: 0 };
    let settings = Settings { seed, steps, buffers: vec![("out".into(), OUT)], ..Settings::default() };
    program.launch_with("k", &geometry, &[OUT.to_le_bytes().map(Byte::exact).into()], &mut memory, &settings)
}

/// Asserts under several schedules that each wrong filling of the `?` gives one kind of report, and each right one none.
#[track_caller]
fn twins(kind: ReportKind, shape: Shape, body: &str, wrong: &[&str], right: &[&str]) {
    for (filling, seed) in wrong.iter().chain(right).cartesian_product(0..4) {
        let body = filling.split('|').fold(body.to_owned(), |body, part| body.replacen('?', part, 1));
        let Outcome { end, reports, .. } = launch(&body.replace("; ;", ";").replace("; ;", ";"), shape, seed);
        let is_wrong = wrong.contains(filling);
        let kinds = reports.iter().map(|report| report.kind).unique().collect_vec();
        assert_eq!(kinds, Vec::from_iter(is_wrong.then_some(kind)), "{filling}, seed {seed}: {end:?} {reports:#?}");
        assert!(is_wrong || end.is_ok(), "{filling}, seed {seed}: {end:?}");
    }
}

#[test]
fn barriers_order_those_who_take_part() {
    let body = "@%p0 st.shared.u32 [tile], 1; ?; @%p1 ld.shared.u32 %r3, [tile]";
    let unordered =
        ["", "membar.gl", "shfl.sync.idx.b32 %r4, %r1, 0, 31, -1", "shl.b32 %r4, 1, %r1; bar.warp.sync %r4"];
    twins(DataRace, LANES, body, &unordered, &["bar.warp.sync -1", "bar.sync 0"]);
    let halves = |first, second| format!("setp.lt.u32 %p2, %r1, 32; @%p2 bar.{first} 1, 64; @!%p2 bar.{second} 1, 64");
    let without_first = "setp.lt.u32 %p2, %r1, 32; @%p2 ret; bar.sync 1, 32";
    let apart = "shr.u32 %r4, %r1, 5; bar.sync %r4, 32";
    let wrong = ["bar.warp.sync -1", apart, without_first, &halves("sync", "arrive")];
    twins(DataRace, WARPS, body, &wrong, &["bar.sync 0", &halves("arrive", "sync")]);

    let body = "@%p0 ld.global.u32 %r3, [data]; ?; @%p1 st.global.u8 [data+3], 1";
    twins(DataRace, BLOCKS, body, &["bar.sync 0", "barrier.cluster.arrive; barrier.cluster.wait"], &[]);
    let relaxed = "barrier.cluster.arrive.relaxed; barrier.cluster.wait";
    let right = ["barrier.cluster.arrive; barrier.cluster.wait", &format!("fence.acq_rel.cluster; {relaxed}")];
    twins(DataRace, CLUSTER, body, &["bar.sync 0", relaxed], &right);
}

#[test]
fn a_write_races_with_one_of_many_readers() {
    let body = "ld.global.u32 %r3, [data]; ?; @%p1 st.global.u32 [data], 1";
    twins(DataRace, [128, 1, 1], body, &["bar.warp.sync -1"], &["bar.sync 0"]);
    twins(DataRace, [64, 40, 1], body, &["bar.sync 0"], &[]);
}

#[test]
fn a_write_races_with_the_one_reader_that_it_does_not_follow() {
    // One warp leaves out the barrier, or one lane the warp's barrier.
    let body = "ld.shared.u32 %r3, [tile]; shr.u32 %r4, %r1, 5; setp.eq.u32 %p2, %r4, ?; @!%p2 bar.sync 0, ?;
        @%p1 st.shared.u32 [tile], 1; bar.sync 1";
    for warp in 0..15 {
        twins(DataRace, [512, 1, 1], body, &[&format!("{warp}|480")], &[]);
    }
    twins(DataRace, [512, 1, 1], body, &[], &["16|512"]);
    let body =
        "ld.shared.u32 %r3, [tile]; setp.eq.u32 %p2, %r1, ?; @%p2 ret; bar.warp.sync ?; @%p1 st.shared.u32 [tile], 1";
    for lane in 0..31 {
        twins(DataRace, [32, 1, 1], body, &[&format!("{lane}|{}", !(1_u32 << lane))], &[]);
    }
    twins(DataRace, [32, 1, 1], body, &[], &["32|-1"]);
    // One of many blocks reads again after it has counted itself, and the last block to count writes.
    let body = "ld.u32 %r3, [data]; bar.sync 0; mov.u32 %r4, %tid.x; setp.eq.u32 %p2, %r4, 0; mov.u32 %r5, 0;
        @%p2 atom.acq_rel.gpu.add.u32 %r5, [flag], 1; setp.eq.u32 %p2, %r1, ?; @%p2 ld.u32 %r3, [data];
        setp.eq.u32 %p2, %r5, 23; @%p2 st.u32 [data], 1";
    twins(DataRace, [256, 24, 1], body, &["77", "1301", "3000", "5001"], &["-1"]);
}

#[test]
fn a_finished_block_still_races_with_later_ones() {
    let body = "setp.lt.u32 %p2, %r1, 1024; @%p2 ?; @%p1 ?";
    let (read, add) = ("ld.u32 %r3, [data]", "red.add.u32 [data], 1");
    let pairs = [[read, add], [add, read], [read, read], [add, add]].map(|pair| pair.join("|"));
    twins(DataRace, [1024, 5, 1], body, &[&pairs[0], &pairs[1]], &[&pairs[2], &pairs[3]]);
}

#[test]
fn atomics_of_different_sizes_race() {
    let body = "@%p0 red.add.u64 [data], 1; @%p1 ?";
    let wrong = ["red.add.u32 [data+4], 1", "ld.relaxed.gpu.v2.u32 {%r3, %r4}, [data]"];
    let right = ["ld.relaxed.gpu.v2.u64 {%d1, %d2}, [data]", "red.add.u32 [data+8], 1"];
    twins(DataRace, BLOCKS, body, &wrong, &right);
    // LLVM updates a byte with a compare-and-swap of its word.
    twins(DataRace, BLOCKS, "@%p0 atom.cas.b32 %r3, [data], 0, 1; @%p1 ?", &[], &["ld.relaxed.gpu.u8 %r3, [data]"]);
}

#[test]
fn volatile_serves_for_a_flag_but_not_for_an_exchange_of_data() {
    let exchange = |place: &str| {
        format!(
            "\n.target ?\n{place}; mad.wide.u32 %d1, %r1, 4, %d1; st.volatile.u32 [%d1], %r1; bar.sync 0;
            ld.volatile.u32 %r3, [%d1+4]; ?; @!%p1 st.volatile.u32 [%d1], %r3"
        )
    };
    for place in ["cvta.shared.u64 %d1, tile", "mov.u64 %d1, %d0"] {
        twins(DataRace, [8, 1, 1], &exchange(place), &["sm_70|"], &["sm_70|bar.warp.sync -1", "sm_60|"]);
    }
    let body = exchange("cvta.shared.u64 %d1, tile");
    twins(DataRace, [48, 1, 1], &body, &["sm_70|bar.warp.sync -1"], &["sm_70|bar.sync 0"]);

    let body = "@%p0 st.shared.u32 [odd], 0; bar.sync 0; @%p1 bra wait; st.volatile.shared.u32 [tile], 1; ?;
        st.volatile.shared.u32 [odd], 1; ret; wait: ld.volatile.shared.u32 %r3, [odd]; setp.eq.u32 %p2, %r3, 0;
        @%p2 bra wait; ?; ld.volatile.shared.u32 %r4, [tile]; st.u32 [%d0], %r4";
    twins(DataRace, LANES, body, &["|", "|membar.cta"], &["membar.cta|membar.cta"]);

    // The last block to finish reads the results of all, as in the CUDA programming guide.
    let body = "mad.wide.u32 %d1, %r1, 4, %d0; st.volatile.u32 [%d1], 1; ?; atom.add.u32 %r3, [flag], 1;
        setp.ne.u32 %p2, %r3, 1; @%p2 ret; ld.volatile.v2.u32 {%r4, %r5}, [%d0]";
    twins(DataRace, BLOCKS, body, &["", "membar.cta"], &["membar.gl"]);
    let body = "lock: atom.cas.b32 %r3, [flag], 0, 1; setp.ne.u32 %p2, %r3, 0; @%p2 bra lock; membar.gl;
        st.volatile.u32 [data], %r1; ?; atom.exch.b32 %r3, [flag], 0";
    twins(DataRace, BLOCKS, body, &[""], &["membar.gl"]);
    // Older LLVMs emit volatile accesses for relaxed ones.
    twins(DataRace, BLOCKS, "st.volatile.u32 [data], %r1; ld.volatile.u32 %r3, [data]; ?", &[], &[""]);
}

#[test]
fn a_thread_follows_the_writes_that_it_has_observed() {
    let body = "atom.add.u32 %r3, [flag], 1; setp.eq.u32 %p2, %r?; @%p2 st.u32 [flag], 0";
    twins(DataRace, [32, 3, 1], body, &["3, 94", "1, 95"], &["3, 95"]);
    let body =
        format!("{}; @%p2 ld.u32 %r4, [flag]", body.replace("st.u32 [flag], 0", "st.relaxed.gpu.u32 [flag], 200"));
    twins(DataRace, [32, 3, 1], &body, &["3, 94"], &["3, 95"]);
    let body = "@%p1 bra wait; st.u32 [data], 1; st.relaxed.gpu.u32 [flag], 1; ret;
        wait: ld.relaxed.gpu.u32 %r3, [flag]; setp.eq.u32 %p2, %r3, 0; @%p2 bra wait; ld.u32 %r4, [?]";
    twins(DataRace, BLOCKS, body, &["data"], &["flag"]);
}

#[test]
fn a_pattern_may_consist_of_two_accesses_of_one_address() {
    let poll =
        |value| format!("w{value}: ld.relaxed.gpu.u32 %r3, [flag]; setp.ne.u32 %p2, %r3, {value}; @%p2 bra w{value}");
    let (one, two) = (poll(1), poll(2));
    let body = format!(
        "@%p1 bra w1; st.u32 [data], 1; st.release.gpu.u32 [flag], 1; ret;
        {one}; st.relaxed.gpu.u32 [flag], 2; ld.acquire.gpu.u32 %r3, [?]; ld.u32 %r4, [data]"
    );
    twins(DataRace, BLOCKS, &body, &["%d0"], &["flag"]);
    // A store does not pass on a release that its thread has not acquired.
    let body = format!(
        "@%p1 bra w2; @!%p0 bra w1; st.u32 [data], 1; st.release.gpu.u32 [flag], 1; ret;
        {one}; red.add.u32 [flag], 0; ?; ret; {two}; fence.gpu; ld.u32 %r4, [data]"
    );
    twins(
        DataRace,
        [1, 3, 1],
        &body.replace("w2: ", "w2: nanosleep.u32 9000; "),
        &["st.relaxed.gpu.u32 [flag], 2"],
        &["red.add.u32 [flag], 1"],
    );
}

#[test]
fn an_mbarrier_shows_writes_only_within_the_scopes_of_its_operations() {
    let body = "mbarrier.init.shared.b64 [bar], 1; barrier.cluster.arrive; barrier.cluster.wait; @%p1 bra wait;
        ?; mov.u32 %r3, bar; mapa.shared::cluster.u32 %r3, %r3, 1; ?.shared::cluster.b64 _, [%r3]; ret;
        wait: mbarrier.try_wait.parity.?.shared.b64 %p2, [bar], 0; @!%p2 bra wait; ?; st.u32 [data], 2";
    let fill = |access: &str, rest: &str| format!("{access}|{}", rest.replace("arrive", "mbarrier.arrive"));
    let (write, read) = ("st.u32 [data], 1", "ld.u32 %r4, [data]");
    let wrong = [
        fill(write, "arrive|acquire.cluster|"),
        fill(write, "arrive.release.cluster|acquire.cta|"),
        fill(write, "arrive.release.cluster|relaxed.cluster|membar.cta"),
        fill(write, "membar.cta; arrive.relaxed.cluster|acquire.cluster|"),
        fill(read, "arrive.relaxed.cluster|acquire.cluster|"),
    ];
    let right = [
        fill(write, "arrive.release.cluster|acquire.cluster|"),
        fill(write, "fence.cluster; arrive.relaxed.cluster|relaxed.cluster|fence.cluster"),
        // This is how CUTLASS frees a buffer for another block.
        fill(read, "arrive|acquire.cta|"),
    ];
    twins(DataRace, CLUSTER, body, &wrong.each_ref().map(String::as_str), &right.each_ref().map(String::as_str));
    let body = "@%p0 st.u32 [data], 1; ?; barrier.cluster.arrive.relaxed; barrier.cluster.wait; @%p1 st.u32 [data], 2";
    twins(DataRace, CLUSTER, body, &["membar.cta"], &["fence.cluster"]);
}

#[test]
fn a_product_needs_its_fence_and_its_wait() {
    let product =
        "wgmma.mma_async.sync.aligned.m64n8k32.s32.u8.u8 {%r6, %r7, %r8, %r9}, {%r1, %r1, %r1, %r1}, %d3, %p3;
        wgmma.commit_group.sync.aligned";
    let start = "mov.u32 %r3, tile; bfe.u32 %r3, %r3, 4, 14; cvt.u64.u32 %d3, %r3; setp.ne.u32 %p3, %r1, %r1";
    let (fence, wait) = ("wgmma.fence.sync.aligned", "wgmma.wait_group.sync.aligned");
    let check = |body: String, wrong: &[&str], right: &[&str]| {
        twins(DataRace, [128, 1, 1], &format!("{start}; {body}"), wrong, right);
    };
    check(format!("?; {product}; {wait} 0"), &[""], &[fence]);
    let (none, one) = (format!("{wait} 0"), format!("{wait} 1"));
    check(format!("{fence}; {product}; mov.b32 %r10, %r7; ?; add.u32 %r11, %r10, 1"), &["", &one], &[&none]);
    let scale = "add.u32 %r7, %r7, 1";
    let right = [&format!("{scale}; {fence}")[..], ""];
    check(format!("{fence}; {product}; {none}; ?; {product}; {none}"), &[scale], &right);
}

#[test]
fn a_tensor_map_needs_a_release_and_an_acquire_through_its_proxy() {
    let fields = [
        ("global_address", "b64 [%d1], %d0"),
        ("box_dim", "b32 [%d1], 0, 16"),
        ("global_dim", "b32 [%d1], 0, 16"),
        ("element_stride", "b32 [%d1], 0, 1"),
    ];
    let build = fields.map(|(field, rest)| format!("tensormap.replace.tile.{field}.global.b1024.{rest}")).join("; ");
    let body = format!(
        "mov.u64 %d1, map; {build}; ?; ?; mbarrier.init.shared.b64 [bar], 1;
        cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%d1, {{0}}], [bar]"
    );
    let (release, acquire) =
        ("fence.proxy.tensormap::generic.release.gpu", "fence.proxy.tensormap::generic.acquire.gpu [%d1], 128");
    let pairs = [[release, ""], ["", acquire], [acquire, release], [release, acquire]].map(|pair| pair.join("|"));
    twins(DataRace, [1; 3], &body, &[&pairs[0], &pairs[1], &pairs[2]], &[&pairs[3]]);
}

#[test]
fn accesses_conflict_if_they_overlap_and_are_not_morally_strong() {
    let body = "@%p0 ?; @%p1 ?";
    let (narrow, wide) = ("red.cta.global.add.u32 [data], 1", "red.global.add.u32 [data], 1");
    let pair = |a: &str, b: &str| format!("{a}|{b}");
    let wrong = [&pair(narrow, wide)[..], &pair(wide, "ld.u32 %r3, [data]"), "st.u16 [data], 1|st.u8 [data+1], 1"];
    let right = [&pair(wide, "ld.volatile.u32 %r3, [data]")[..], "st.u8 [data], 1|st.u8 [data+1], 1"];
    twins(DataRace, BLOCKS, body, &wrong, &right);
    twins(DataRace, WARPS, body, &[], &[&pair(narrow, wide)]);
    twins(DataRace, BLOCKS, body, &[], &["st.shared.u32 [tile], 1|st.shared.u32 [tile], 2"]);
    twins(DataRace, WARPS, "st.u32 [data], ?", &["%r1"], &["1"]);
    let guess = "ld.global.u32 %r3, [data]; ?";
    twins(DataRace, WARPS, guess, &[wide], &["atom.global.cas.b32 %r4, [data], %r3, %r1"]);
}

#[test]
fn a_message_needs_a_release_and_an_acquire_of_enough_scope() {
    let body = "@%p1 bra wait; @!%p0 ret; st.global.u32 [data], 1; ? [flag], 1; ret;
        wait: ? %r3, [flag]; setp.eq.u32 %p2, %r3, 0; @%p2 bra wait; ?; ld.global.u32 %r4, [data]";
    let by_block = ["st.release.cta.u32|ld.acquire.cta.u32|", "membar.cta; st.volatile.u32|ld.volatile.u32|membar.gl"];
    let by_cluster = ["st.release.cluster.u32|ld.acquire.sys.u32|"];
    let by_device = [
        "st.release.gpu.u32|ld.acquire.gpu.u32|",
        "membar.gl; st.volatile.u32|ld.volatile.u32|membar.gl",
        "fence.acq_rel.gpu; red.add.u32|ld.acquire.gpu.u32|",
    ];
    let never = [
        "st.volatile.u32|ld.acquire.gpu.u32|",
        "st.release.gpu.u32|ld.relaxed.gpu.u32|",
        "st.volatile.u32|ld.volatile.u32|membar.gl",
        "membar.gl; st.u32|ld.u32|membar.gl",
    ];
    twins(DataRace, WARPS, body, &never, &[&by_block[..], &by_cluster, &by_device].concat());
    twins(DataRace, CLUSTER, body, &by_block, &by_cluster);
    twins(DataRace, BLOCKS, body, &[&never[..], &by_block, &by_cluster].concat(), &by_device);
}

#[test]
fn a_lock_orders_its_holders() {
    let body = "lock: atom.?.cas.b32 %r3, [flag], 0, 1; setp.ne.u32 %p2, %r3, 0; @%p2 bra lock;
        ld.u32 %r4, [data]; add.u32 %r4, %r4, 1; st.u32 [data], %r4; atom.?.exch.b32 %r3, [flag], 0";
    twins(DataRace, [3, 5, 1], body, &["relaxed|release", "acquire|relaxed"], &["acquire|release"]);
}

#[test]
fn a_block_may_wait_for_all_others() {
    let body = "@%p1 st.u32 [data], 1; bar.sync 0; mov.u32 %r3, %tid.x; setp.ne.u32 %p2, %r3, 0; @%p2 bra done;
        red.release.gpu.add.u32 [flag], 1; wait: ld.acquire.gpu.u32 %r3, [flag]; setp.ne.u32 %p2, %r3, 3; @%p2 bra wait;
        done: bar.sync 0; ld.u32 %r4, [data]";
    let Outcome { end, reports, .. } = launch(body, [1024, 3, 1], 0);
    assert!(end.is_ok() && reports.is_empty(), "{end:?} {reports:?}");
}

#[test]
fn a_copy_is_complete_only_after_its_wait() {
    let start = "@%p0 cp.async.ca.shared.global [tile], [data], 16; cp.async.commit_group";
    let body = format!("{start}; ?; @%p1 ld.shared.u32 %r3, [tile+4]");
    let wrong = ["bar.sync 0", "cp.async.wait_group 1; bar.sync 0", "bar.sync 0; cp.async.wait_all"];
    twins(DataRace, WARPS, &body, &wrong, &["cp.async.wait_group 0; bar.sync 0"]);
    twins(DataRace, [1; 3], &body, &[""], &["cp.async.wait_all"]);
    twins(DataRace, [1; 3], &format!("{start}; ?; st.u32 [data], 1"), &[""], &["cp.async.wait_all"]);

    let body =
        "st.shared.v4.u32 [tile], {1, 2, 3, 4}; ?; cp.async.bulk.global.shared::cta.bulk_group [data], [tile], 16;
        cp.async.bulk.commit_group; ?; st.shared.u32 [tile], 5";
    let wrong = ["|cp.async.bulk.wait_group 0", "fence.proxy.async|"];
    twins(DataRace, [1; 3], body, &wrong, &["fence.proxy.async|cp.async.bulk.wait_group.read 0"]);
}

#[test]
fn an_mbarrier_orders_arrivals_and_copies_before_its_waits() {
    let wait = "wait: mbarrier.try_wait.parity.shared.b64 %p2, [bar], 0; @!%p2 bra wait";
    let body =
        "@%p0 mbarrier.init.shared.b64 [bar], 1; bar.sync 0; @!%p0 bra read; ?; read: ?; ld.shared.u32 %r3, [tile]";
    let (store, arrive) = ("st.shared.u32 [tile], 1", "mbarrier.arrive.shared.b64 _, [bar]");
    let bulk = "mbarrier.arrive.expect_tx.shared.b64 _, [bar], 16;
        cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [data], 16, [bar]";
    let plain = "cp.async.ca.shared.global [tile], [data], 4; cp.async.mbarrier.arrive.noinc.shared.b64 [bar]";
    let wrong = [&format!("{arrive}; {store}|{wait}")[..], &format!("{bulk}|bar.sync 0")];
    let right = [&format!("{store}; {arrive}")[..], bulk, plain].map(|it| format!("{it}|{wait}"));
    twins(DataRace, WARPS, body, &wrong, &right.each_ref().map(String::as_str));
}

#[test]
fn an_access_must_be_within_its_object_and_aligned() {
    twins(OutOfBounds, [1; 3], "st.?, 1", &["u32 [%d0+64]", "shared.u32 [odd+20]"], &["shared.u32 [odd+16]"]);
    twins(Misaligned, [1; 3], "st.u32 [%d0+?], 1", &["2"], &["60"]);
    assert_eq!(launch("st.u32 [%d0+-4], 1", [1; 3], 0).reports[0].address.as_deref(), Some("out-4"));
}

#[test]
fn an_uninitialised_read_counts_once_its_result_is_used() {
    let body = ".local .b32 own; st.shared.u32 [tile], 1; ld.?; ?";
    let wrong = [
        "shared.u32 %r3, [tile+4]|add.u32 %r3, %r3, 1; st.u32 [%d0], %r3",
        "shared.u32 %r3, [tile+4]|setp.eq.u32 %p2, %r3, 0; @%p2 ret",
        "local.u32 %r3, [own]|st.u32 [%d0], %r3",
    ];
    twins(UninitialisedRead, [1; 3], body, &wrong, &["shared.v2.u32 {%r3, %r4}, [tile]|st.u32 [%d0], %r3"]);
}

#[test]
fn threads_that_cannot_meet_are_reported() {
    twins(DivergentBarrier, WARPS, "@%p0 ? 0; @!%p0 ? 0", &["bar.sync|bar.sync"], &["barrier.sync|barrier.sync"]);
    twins(Deadlock, WARPS, "shr.u32 %r3, %r1, ?; bar.sync %r3", &["5"], &["6"]);
    twins(Deadlock, LANES, "@%p0 bar.warp.sync ?; bar.sync 0", &["3"], &["1"]);
}

#[test]
fn spinning_on_what_nobody_changes_is_a_deadlock() {
    let body = "@%p1 bra wait; count: add.u32 %r2, %r2, 1; setp.lt.u32 %p2, %r2, 3000; @%p2 bra count; ?; ret; wait: ?";
    let poll = "nanosleep.u32 100; ld.relaxed.gpu.u32 %r3, [flag]; setp.ne.u32 %p2, %r3, 1; @%p2 bra wait";
    let [wrong, right] = [2, 1].map(|value| format!("st.relaxed.gpu.u32 [flag], {value}|{poll}"));
    twins(Deadlock, BLOCKS, body, &[&wrong], &[&right]);
    let body = "mbarrier.init.shared.b64 [bar], ?; mbarrier.arrive.shared.b64 _, [bar];
        wait: mbarrier.try_wait.parity.shared.b64 %p2, [bar], 0; @!%p2 bra wait";
    twins(Deadlock, [1; 3], body, &["2"], &["1"]);
}

#[test]
fn before_volta_lanes_meet_only_at_the_post_dominator() {
    // The block that fails is never reached, but it falls through to a block behind the barrier.
    let body = "\n.target ?\nsetp.eq.u32 %p2, %r1, 99; @%p0 bra join; @%p2 bra failure; join: bar.sync 0;
        @%p2 bra late; bra done; failure: call fail; trap; ?; late: bar.sync 0; done: bar.sync 0";
    twins(DivergentBarrier, WARPS, body, &["sm_60|"], &["sm_60|exit", "sm_70|"]);

    let body = "\n.target sm_60\nsetp.eq.u32 %p2, %r1, 99; @%p0 bra join; @%p2 bra failure; join: bar.sync 0; bra done;
        failure: ?; done: ret";
    let right = ["call fail; exit", "trap; exit", "call fail; trap; exit", "st.u32 [%d0], 1"];
    twins(DivergentBarrier, WARPS, body, &["call fail", "trap"], &right);

    let body = "\n.target ?\nlock: atom.cas.b32 %r3, [flag], 0, 1; setp.ne.u32 %p2, %r3, 0; @%p2 bra lock;
        atom.exch.b32 %r3, [flag], 0";
    twins(Deadlock, LANES, body, &["sm_60"], &["sm_70"]);
}

#[test]
fn lanes_in_lockstep_meet_after_branches_loops_and_early_returns() {
    let parts = [
        "@%p0 bra else; add.u32 %r3, %r1, 1; bra join; else: mov.u32 %r3, 0; join: mov.u32 %r5, -1",
        "mov.u32 %r3, 0; again: add.u32 %r3, %r3, 1; setp.lt.u32 %p2, %r3, %r1; @%p2 bra again; mov.u32 %r5, -1",
        "@%p0 bra join; @!%p1 bra join; st.u32 [%d0], 1; bra end; join: mov.u32 %r5, 0x7fffffff",
    ];
    let body = "\n.target sm_60\n?; activemask.b32 %r4; setp.ne.u32 %p2, %r4, %r5; @%p2 trap; bar.sync 0; end: ret";
    twins(Trap, [32, 1, 1], body, &[], &parts);
}

#[test]
fn a_report_names_threads_lines_and_the_address_once() {
    let body =
        ".loc 1 7 1\n@%p0 st.u32 [%d0+8], 1; @%p0 st.u32 [%d0+12], 1;\n.loc 1 9 1\nld.v2.u32 {%r3, %r4}, [%d0+8]";
    let messages = launch(body, [32, 2, 1], 0).reports.iter().map(Report::to_string).collect_vec();
    let expected = "out+8: thread 0 of block 0 writes it at k.cu:7 (`st.u32 [%d0+8], 1`), thread 1 of block 0 reads it at \
        k.cu:9 (`ld.v2.u32 {%r3, %r4}, [%d0+8]`), and nothing orders the two";
    assert_eq!(messages, [expected]);
}

#[test]
fn no_text_makes_the_sanitizers_or_lockstep_panic() {
    let bodies = [
        "\n.target sm_60\n@%p0 bra a; b: @%p1 bra c; st.u32 [%d0], %r1; @%p1 bra b; a: activemask.b32 %r3; c: bar.sync 0",
        "mbarrier.init.shared.b64 [bar], 4; cp.async.ca.shared.global [tile], [data], 16; cp.async.commit_group;
         cp.async.mbarrier.arrive.shared.b64 [bar]; cp.async.wait_group 0; atom.acq_rel.exch.b32 %r3, [flag], 1",
    ];
    let shape = [4, 2, 2];
    try_mutations(&bodies.map(|body| kernel(body, shape)), 500, |ptx| launch_module(ptx, shape, 1, 5000).end.is_ok());
}

#[test]
fn too_many_threads_are_refused_at_once() {
    let Outcome { end, steps, .. } = launch("ret", [1024, 1 << 15, 1], 0);
    assert!(matches!(end, Err(Stop::Unsupported(why)) if why.contains("at most")) && steps == 0);
}
