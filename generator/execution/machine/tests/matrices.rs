//! Matrix products and tensor copies. `run --cross-check --generated` holds all their forms against a GPU.

use super::*;

const OUT: u64 = 1 << 32;
const TENSOR: u64 = 2 << 32;

/// Launches a body in which `%r1` is the thread's index, `%p0` holds for the first thread, and `%d1` points to the map.
/// Each 16-bit element of the tensor holds its index. Returns each thread's `%r0`.
fn launch(body: &str, threads: u32, blocks: u32, map: [u8; 128]) -> (Vec<Word>, Outcome, Memory) {
    let ptx = format!(
        ".shared .align 8 .b64 bar; .extern .shared .align 1024 .b8 tile[];
        .entry k(.param .align 64 .b8 map[128], .param .u64 out) {{ {REGISTERS} mov.u32 %r1, %tid.x; mov.u32 %r0, 0;
        setp.eq.u32 %p0, %r1, 0; mov.u64 %d1, map; cvta.param.u64 %d1, %d1; mov.u64 %d2, {TENSOR};\n{};
        mov.u32 %r14, %ctaid.x; mad.lo.u32 %r15, %r14, {threads}, %r1; ld.param.u64 %d7, [out];
        mad.wide.u32 %d7, %r15, 4, %d7; st.global.u32 [%d7], %r0; ret; }}",
        body.replace("; ", ";\n")
    );
    let (program, count) = (PtxProgram::load(&ptx, |_| None), u64::from(threads * blocks));
    let mut memory = program.device_memory();
    let indices = (0..1024_u16).flat_map(u16::to_le_bytes).map(Byte::exact).collect();
    memory.allocate(Object { start: OUT, size: 4 * count, fill: Fill::Data([].into()), is_read_only: false });
    memory.allocate(Object { start: TENSOR, size: 2048, fill: Fill::Data(indices), is_read_only: false });
    let (threads, blocks) = ([threads, 1, 1], [blocks, 1, 1]);
    let geometry = Geometry { threads, blocks, cluster: Some(blocks), dynamic_shared: 2048 };
    let arguments = [map.map(Byte::exact).into(), OUT.to_le_bytes().map(Byte::exact).into()];
    let settings = Settings { steps: 100_000, ..Settings::default() };
    let outcome = program.launch_with("k", &geometry, &arguments, &mut memory, &settings);
    ((0..count).map(|index| memory.load(OUT + 4 * index, 4).unwrap()).collect(), outcome, memory)
}

#[track_caller]
fn results(body: &str, threads: u32, blocks: u32, map: [u8; 128]) -> Vec<u64> {
    let (words, Outcome { end, reports, .. }, _) = launch(body, threads, blocks, map);
    assert!(end.is_ok() && reports.is_empty(), "{end:?} {reports:#?}");
    words.iter().map(|word| word.bits).collect()
}

/// Each thread fills one chunk of the tile with bytes that hold its index.
const FILL: &str = "mov.u32 %r2, tile; mad.lo.u32 %r3, %r1, 16, %r2; mul.lo.u32 %r4, %r1, 0x01010101; \
    st.shared.v4.b32 [%r3], {%r4, %r4, %r4, %r4}";
const PUBLISH: &str = "fence.proxy.async; bar.sync 0";
/// Sums each column of `b`, with a descriptor whose upper bits are in `%d3`.
const PRODUCT: &str = "bfe.u32 %r2, %r2, 4, 14; cvt.u64.u32 %d4, %r2; or.b64 %d3, %d3, %d4; mov.b32 %r5, 0x01010101; \
    wgmma.fence.sync.aligned; \
    wgmma.mma_async.sync.aligned.m64n8k32.s32.u8.u8 {%r6, %r7, %r8, %r9}, {%r5, %r5, %r5, %r5}, %d3, 0; \
    wgmma.commit_group.sync.aligned";

#[test]
fn a_descriptor_finds_its_chunks_in_each_swizzle() {
    // These are the sums of the numbers of the two chunks of columns 1, 3, 5 and 7.
    for (swizzle, chunks) in
        [(0_u64, [10, 14, 18, 22]), (1, [17, 53, 89, 125]), (2, [9, 25, 45, 61]), (3, [5, 13, 21, 29])]
    {
        let descriptor = swizzle << 62 | 8 << 16;
        let body = format!(
            "{FILL}; {PUBLISH}; mov.b64 %d3, {descriptor:#x}; {PRODUCT}; wgmma.wait_group.sync.aligned 0; mov.b32 %r0, %r7"
        );
        assert_eq!(results(&body, 128, 1, [0; 128]), chunks.map(|sum| 16 * sum).repeat(32), "{swizzle}");
    }
}

#[test]
fn a_product_races_with_writes_that_are_not_ordered_with_it() {
    let kinds = |before: &str, pending: u32| {
        let body = format!(
            "{FILL}; {before}; mov.b64 %d3, 0x80000; {PRODUCT}; wgmma.wait_group.sync.aligned {pending}; st.shared.b32 [%r3], 0"
        );
        Vec::from_iter(launch(&body, 128, 1, [0; 128]).1.reports.iter().map(|report| report.kind))
    };
    assert_eq!(kinds(PUBLISH, 0), []);
    for (before, pending) in [(PUBLISH, 1), ("bar.sync 0", 0), ("fence.proxy.async", 0)] {
        assert_eq!(kinds(before, pending), [ReportKind::DataRace], "{before}, {pending}");
    }
}

#[test]
fn a_fragment_has_the_layout_of_an_h100() {
    let load = |shape: &str, register: &str| {
        let registers = "{%r4, %r5, %r6, %r7}".replace(register, "%r0");
        results(&format!("wmma.load.{shape} {registers}, [%d2]"), 32, 1, [0; 128])
    };
    // Lane 5 has the elements (9, 2) and (9, 3) of the first, and (2, 9) and (3, 9) of the second.
    assert_eq!(load("c.sync.aligned.row.m16n16k16.f16", "%r5")[5], 147 << 16 | 146);
    assert_eq!(load("c.sync.aligned.row.m8n32k16.f16", "%r5")[5], 105 << 16 | 73);
}

#[test]
fn sparse_and_small_elements_are_multiplied() {
    // Lane `t` of each quad holds the bytes 4t to 4t + 3 of a column, and the metadata picks the last two of each four.
    let sparse = "mov.b32 %r2, 0x01010101; mov.b32 %r3, 0x08040201; mov.b32 %r4, 0xeeeeeeee; \
        mma.sp.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%r0, %r5, %r6, %r7}, {%r2, %r2}, {%r3, %r3}, {0, 0, 0, 0}, %r4, 1";
    assert_eq!(results(sparse, 32, 1, [0; 128]), [8 * 12; 32]);
    for (form, sum) in [("m8n8k32.row.col.s32.s4.u4.s32", 4 * -3), ("m8n8k128.row.col.s32.b1.b1.s32.xor.popc", 4 * 2)] {
        let body = format!(
            "mov.b32 %r2, 15; mov.b32 %r3, 3; mma.sync.aligned.{form} {{%r0, %r4}}, {{%r2}}, {{%r3}}, {{0, 0}}"
        );
        assert_eq!(results(&body, 32, 1, [0; 128]), [u64::from(sum as u32); 32], "{form}");
    }
}

#[test]
fn an_inexact_sum_is_truncated_as_on_an_h100_and_is_uncertain() {
    // Eight products of 3 × 2⁻²⁶ are added to 1. Each is cut to 2⁻²⁵, so the sum is two units in the last place, not three.
    let body = "mov.b32 %r2, 0x0e000e00; mov.b32 %r3, 0x08000800; mov.b32 %r4, 0f3F800000; \
        mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%r0, %r5, %r6, %r7}, {%r2, %r2}, {%r3}, {%r4, %r4, %r4, %r4}";
    assert_eq!(launch(body, 32, 1, [0; 128]).0[0], Word { bits: 0x3f80_0002, undefined: 0, uncertain: 0xffff_ffff });
}

/// A tensor of 8 rows of 20 halves, which are 64 bytes apart, with a box of 8 rows of 16.
fn map(swizzle: Swizzle, fills_with_nan: bool) -> TensorMap {
    let axes = [(20, 16), (8, 8)].map(|(size, box_size)| TensorAxis { size, stride: 64, box_size, step: 1 }).into();
    TensorMap { address: TENSOR, element: TensorElement::F16, axes, swizzle, fills_with_nan, im2col: None }
}

/// The first block loads the box at `corner`, and each thread takes the first word of one chunk of it.
fn load_box(corner: &str, modifier: &str, mask: &str) -> String {
    format!(
        "@%p0 mbarrier.init.shared.b64 [bar], 1; @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [bar], 256; \
         barrier.cluster.arrive; barrier.cluster.wait; mov.u32 %r2, %ctaid.x; setp.eq.and.u32 %p1, %r2, 0, %p0; \
         @%p1 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes{modifier} \
         [tile], [%d1, {{{corner}}}], [bar]{mask}; \
         wait: mbarrier.try_wait.parity.shared.b64 %p1, [bar], 0; @!%p1 bra wait; \
         mov.u32 %r2, tile; mad.lo.u32 %r2, %r1, 16, %r2; ld.shared.u16 %r0, [%r2]"
    )
}

#[test]
fn a_box_is_swizzled_filled_and_multicast() {
    let chunks = |body: String, blocks, map: TensorMap| results(&body, 16, blocks, map.encode().unwrap());
    let swizzled = [0, 8, 32, 40, 64, 72, 96, 104, 136, 128, 168, 160, 200, 192, 232, 224];
    assert_eq!(chunks(load_box("0, 0", "", ""), 1, map(Swizzle::Bytes32, false)), swizzled);
    let multicast = load_box("0, 0", ".multicast::cluster", ", 3");
    assert_eq!(chunks(multicast, 2, map(Swizzle::Bytes32, false)), swizzled.repeat(2));
    for (fills_with_nan, fill) in [(false, 0), (true, 0x7ff7)] {
        let loaded = chunks(load_box("16, -1", "", ""), 1, map(Swizzle::None, fills_with_nan));
        assert_eq!(loaded[..6], [fill, fill, 16, fill, 48, fill]);
    }
}

#[test]
fn a_store_covers_the_whole_chunk_in_which_a_row_ends_as_on_an_h100() {
    let store = "@%p0 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%d1, {16, 7}], [tile]";
    let (_, outcome, memory) =
        launch(&format!("{}; {store}", load_box("0, 0", "", "")), 1, 1, map(Swizzle::None, false).encode().unwrap());
    assert!(outcome.end.is_ok(), "{outcome:?}");
    let element = |index: u64| memory.load(TENSOR + 2 * index, 2).unwrap().bits;
    assert_eq!([239, 240, 247, 248, 272].map(element), [239, 0, 7, 248, 272]);
}

#[test]
fn im2col_walks_the_bounding_box_and_faults_where_an_h100_does() {
    let mut images = map(Swizzle::None, false);
    images.axes = [(8, 2, 8), (3, 16, 1), (8, 48, 1)]
        .map(|(size, stride, box_size)| TensorAxis { size, stride, box_size, step: 1 })
        .into();
    images.im2col = Some(Im2col { pixels: 16, corners: vec![[-1, 0]] });
    let encoded = images.encode().unwrap();
    assert_eq!(TensorMap::decode(&encoded).map(|map| map.im2col), Ok(images.im2col));
    let load = |start, offsets| load_box(start, ".im2col", offsets).replace(".2d", ".3d");
    assert_eq!(results(&load("0, 1, 0", ", {1}"), 16, 1, encoded)[..7], [16, 0, 24, 32, 40, 0, 48]);
    let store = "cp.async.bulk.tensor.3d.global.shared::cta.im2col_no_offs.bulk_group [%d1, {0, 0, 0}], [tile]";
    for (body, expected) in [
        (load("0, -2, 0", ", {0}"), "outside the bounding box"),
        (load("0, 3, 0", ", {0}"), "outside the bounding box"),
        (load("0, 0, 0", ", {0}").replace(".im2col", ".tile"), "another mode"),
        (store.into(), "reaches outside its images"),
    ] {
        let end = launch(&body, 1, 1, encoded).1.end;
        assert!(matches!(&end, Err(Stop::Fault(why)) if why.contains(expected)), "{end:?}");
    }
}

#[test]
fn a_bad_map_or_box_is_refused() {
    let mut wide = map(Swizzle::Bytes32, false);
    wide.axes[0].box_size = 32;
    assert_eq!(wide.encode(), Err("must have a box whose rows are no longer than its swizzle".into()));
    let good = map(Swizzle::None, false).encode().unwrap();
    for (body, map, expected) in [
        (load_box("0, 0", "", ""), [0; 128], "uses an invalid tensor map"),
        (load_box("1, 0", "", ""), good, "do not start at a multiple of 16 bytes"),
        (load_box("0", "", "").replace(".2d", ".1d"), good, "for a tensor of rank 2"),
        (load_box("0, 0", ".im2col::w", ""), good, "does not model"),
    ] {
        let end = launch(&body, 1, 1, map).1.end;
        assert!(matches!(&end, Err(Stop::Fault(why) | Stop::Unsupported(why)) if why.contains(expected)), "{end:?}");
    }
}

#[test]
fn no_text_makes_a_matrix_instruction_panic() {
    let product = format!("{FILL}; mov.b64 %d3, 0x80000; {PRODUCT}; wgmma.wait_group.sync.aligned 0");
    let fragment = "wmma.load.a.sync.aligned.row.m8n8k32.s4 {%r2}, [%d2], 32; \
        wmma.mma.sync.aligned.row.col.m8n8k32.s32.s4.s4.s32 {%r3, %r4}, {%r2}, {%r2}, {0, 0}; \
        wmma.store.d.sync.aligned.col.m8n8k32.s32 [%d2], {%r3, %r4}";
    let map = map(Swizzle::Bytes32, true).encode().unwrap();
    crate::base::mutate::try_mutations(&[product, fragment.into(), load_box("0, 0", "", "")], 100, |body| {
        launch(body, 128, 1, map).1.end.is_ok()
    });
}
