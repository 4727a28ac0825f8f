//! Kernels that build a random tensor map, load one box with it, and store or reduce that into another.

use super::super::bundle::{Launch, Role};
use super::cooperative::Cooperative;
use super::matrix::draw;
use fastrand::Rng;
use itertools::Itertools;

const TILE_BYTES: usize = 8 << 10;

/// Each type of element, with its number in `tensormap.replace`, its size, and its reductions.
const ELEMENTS: [(&str, u32, i64, &[&str]); 10] = [
    ("u8", 0, 1, &[]),
    ("u16", 1, 2, &[]),
    ("u32", 2, 4, &["add", "min", "max", "inc", "dec", "and", "or", "xor"]),
    ("s32", 3, 4, &["add", "min", "max"]),
    ("u64", 4, 8, &["add", "min", "max", "xor"]),
    ("s64", 5, 8, &["min", "max"]),
    ("f16", 6, 2, &["add", "min", "max"]),
    ("f32", 7, 4, &["add"]),
    ("f64", 9, 8, &[]),
    ("bf16", 10, 2, &["add", "min", "max"]),
];

pub fn kernel(symbol: &str, rng: &mut Rng) -> (String, Launch) {
    let (ty, number, size, reductions) = ELEMENTS[rng.usize(..ELEMENTS.len())];
    let (rank, swizzle, in_chunk) = (rng.usize(1..=5), rng.u32(..4), 16 / size);
    let widest = if swizzle == 0 { 5 } else { 1 << swizzle };
    let row_chunks = if rng.bool() { widest } else { rng.i64(1..=widest) };
    let (mut sizes, mut boxes, mut steps) = (vec![rng.i64(1..=10 * in_chunk)], vec![row_chunks * in_chunk], vec![1]);
    let (mut strides, mut stride, mut box_bytes) = (Vec::new(), 16 * rng.i64(10..13), 16 * row_chunks);
    for _ in 1..rank {
        let most = [20, 6, 3, 2][rank - 2];
        let (length, span, step) = (rng.i64(1..=most + 2), rng.i64(1..=most), rng.i64(-2..=3).max(1));
        sizes.push(length);
        boxes.push(span);
        steps.push(step);
        strides.push(stride);
        (stride, box_bytes) = (stride * length, box_bytes * ((span + step - 1) / step));
    }
    let fills_with_nan = ty.contains('f') && rng.bool();

    let mut kernel = Cooperative::new(32);
    let words = (0..(stride as usize / 4).next_multiple_of(32)).map(|_| draw(if size == 8 { "u32" } else { ty }, rng));
    kernel.global("tensor", Role::Result, 32, &Vec::from_iter(words));
    kernel.global("map", Role::Argument, 32, &[0; 32]);
    kernel.tile(Role::Result, &[0x5555_5555; TILE_BYTES / 4]);

    let mut fields = vec![("global_address", 64, "%tensor".to_owned())];
    let scalars =
        [("rank", rank as u32 - 1), ("elemtype", number), ("swizzle_mode", swizzle), ("interleave_layout", 0)];
    let scalars = scalars.into_iter().chain([("fill_mode", fills_with_nan.into())]);
    fields.extend(scalars.map(|(name, value)| (name, 32, value.to_string())));
    for (name, bits, values) in [
        ("global_dim", 32, &sizes),
        ("box_dim", 32, &boxes),
        ("element_stride", 32, &steps),
        ("global_stride", 64, &strides),
    ] {
        fields.extend(values.iter().enumerate().map(|(axis, value)| (name, bits, format!("{axis}, {value}"))));
    }
    let mut corner = |least: i64| {
        let first = in_chunk * rng.i64(least..=sizes[0] / in_chunk);
        [first].into_iter().chain(sizes[1..].iter().map(|size| rng.i64(least..*size) / 2)).join(", ")
    };
    let (from, to, start) = (corner(-3), corner(0), 128 * rng.u32(..8));
    let load = format!(
        "@%first cp.async.bulk.tensor.{rank}d.shared::cluster.global.tile.mbarrier::complete_tx::bytes \
         [tile+{start}], [%map, {{{from}}}], [barrier]"
    );
    let (reduce, operation) = match rng.choice(reductions) {
        Some(operation) if rng.bool() => (".reduce", format!(".{operation}")),
        _ => ("", String::new()),
    };
    let store = format!(
        "@%first cp{reduce}.async.bulk.tensor.{rank}d.global.shared::cta{operation}.tile.bulk_group \
         [%map, {{{to}}}], [tile+{start}]"
    );
    let summary = format!(
        "{ty}, sizes {sizes:?}, box {boxes:?}, steps {steps:?}, swizzle {swizzle}, NaN fill {fills_with_nan}; {load}; {store}"
    );

    let lines = |text: &str| Vec::from_iter(text.split("; ").map(str::to_owned));
    let mut body = lines(
        ".shared .align 128 .b8 draft[128]; .shared .align 8 .b64 barrier; .reg .pred %first; \
         setp.eq.u32 %first, %thread, 0; mov.u64 %near, draft; mad.wide.u32 %near, %thread, 4, %near; \
         st.shared.b32 [%near], 0; @%first mbarrier.init.shared.b64 [barrier], 1; fence.proxy.async; bar.sync 0",
    );
    body.extend(fields.iter().map(|(name, bits, operands)| {
        format!("@%first tensormap.replace.tile.{name}.shared::cta.b1024.b{bits} [draft], {operands}")
    }));
    body.extend(lines(&format!(
        "bar.sync 0; \
         tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%map], [draft], 128; \
         fence.proxy.tensormap::generic.acquire.gpu [%map], 128; bar.sync 0; \
         @%first mbarrier.arrive.expect_tx.shared.b64 _, [barrier], {box_bytes}; {load}; \
         wait: mbarrier.try_wait.parity.shared.b64 %more, [barrier], 0; @!%more bra wait; {store}; \
         cp.async.bulk.commit_group; cp.async.bulk.wait_group 0"
    )));
    kernel.finish(symbol, summary, &body)
}
