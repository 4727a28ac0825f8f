//! Kernels for `mma`, `wmma` and `wgmma`. Their floats are small integers, so that every sum is exact and is compared.

use super::super::bundle::{Launch, Role};
use super::cooperative::Cooperative;
use fastrand::Rng;
use itertools::{Itertools, iproduct};

/// The shared tile of a `wgmma` has this many bytes for `a`, and then this many for `b`.
const TILE_BYTES: [usize; 2] = [14 << 10, 24 << 10];

#[derive(Clone, Copy)]
pub enum Kind {
    Mma,
    Wmma {
        are_rows: [bool; 3],
    },
    /// `swizzle` is the mode's number in a descriptor.
    Wgmma {
        swizzle: u64,
        is_in_registers: bool,
        transposes: [bool; 2],
    },
}

#[derive(Clone, Copy)]
pub struct Product {
    kind: Kind,
    /// The sizes m, n and k.
    shape: [usize; 3],
    a: &'static str,
    b: &'static str,
    sums: &'static str,
    is_sparse: bool,
}

/// The types of `a`, `b` and the sums.
const TYPES: [[&str; 3]; 13] = [
    ["f16", "f16", "f16"],
    ["f16", "f16", "f32"],
    ["bf16", "bf16", "f32"],
    ["tf32", "tf32", "f32"],
    ["f64", "f64", "f64"],
    ["e4m3", "e5m2", "f32"],
    ["e5m2", "e4m3", "f16"],
    ["s8", "s8", "s32"],
    ["u8", "u8", "s32"],
    ["u8", "s8", "s32"],
    ["s4", "s4", "s32"],
    ["u4", "u4", "s32"],
    ["b1", "b1", "s32"],
];

fn bits(ty: &str) -> usize {
    if ty.starts_with('e') {
        8
    } else {
        ty.trim_start_matches(char::is_alphabetic).parse().expect("a type has a width")
    }
}

/// Every product that sm_90a has for these types.
pub fn all() -> Vec<Product> {
    let mut products = Vec::new();
    for [a, b, sums] in TYPES {
        let (width, is_fp8) = (bits(a), a.starts_with('e'));
        let mut add = |kind, shape, is_sparse| products.push(Product { kind, shape, a, b, sums, is_sparse });
        // At this depth, each lane of a quad holds one register of a row.
        let unit = (128 / width).max(4);
        let (dense, sparse): (&[[usize; 2]], &[usize]) = match width {
            _ if is_fp8 && sums == "f16" => (&[], &[]),
            _ if is_fp8 => (&[[16, 2]], &[4]),
            64 => (&[[8, 1], [16, 1], [16, 2], [16, 4]], &[]),
            16 | 32 => (&[[16, 1], [16, 2]], &[2, 4]),
            1 => (&[[8, 1], [16, 1], [16, 2]], &[]),
            _ => (&[[8, 1], [16, 1], [16, 2]], &[2, 4]),
        };
        dense.iter().for_each(|[rows, units]| add(Kind::Mma, [*rows, 8, units * unit], false));
        sparse.iter().for_each(|units| add(Kind::Mma, [16, 8, units * unit], true));

        let shapes: &[[usize; 3]] = match width {
            _ if a != b => &[],
            8 | 16 => &[[16, 16, 16], [32, 8, 16], [8, 32, 16]],
            32 => &[[16, 16, 8]],
            _ => &[[8, 8, unit]],
        };
        for (shape, left, right) in iproduct!(shapes, [true, false], [true, false]) {
            if width >= 8 || left && !right {
                add(Kind::Wmma { are_rows: [left, right, left != right] }, *shape, false);
            }
        }

        let both = [false, true];
        let transposes = &both[..if width == 16 { 2 } else { 1 }];
        for (index, (swizzle, is_sparse, is_in_registers, left, right)) in
            iproduct!(0..4, both, both, transposes, transposes).enumerate()
        {
            if (matches!(width, 8 | 16 | 32) || width == 1 && !is_sparse) && !(is_in_registers && *left) {
                let kind = Kind::Wgmma { swizzle, is_in_registers, transposes: [*left, *right] };
                add(kind, [64, [8, 24, 64, 128, 48][index % 5], unit * if is_sparse { 4 } else { 2 }], is_sparse);
            }
        }
    }
    products
}

/// A register that is full of elements.
pub fn draw(ty: &str, rng: &mut Rng) -> u64 {
    let magnitudes: [u64; 4] = match ty {
        "e4m3" => [0, 0x38, 0x40, 0x44],
        "e5m2" => [0, 0x3c, 0x40, 0x42],
        "f16" => [0, 0x3c00, 0x4000, 0x4200],
        "bf16" => [0, 0x3f80, 0x4000, 0x4040],
        "tf32" | "f32" => [0.0, 1.0, 2.0, 3.0].map(|it: f32| it.to_bits().into()),
        "f64" => [0.0, 1.0, 2.0, 3.0].map(f64::to_bits),
        _ => return rng.u32(..).into(),
    };
    let width = bits(ty);
    let element = |place: usize| (magnitudes[rng.usize(..4)] | u64::from(rng.bool()) << (width - 1)) << place;
    (0..32).step_by(width).map(element).sum()
}

impl Product {
    pub fn kernel(&self, symbol: &str, rng: &mut Rng) -> (String, Launch) {
        let mut kernel = Cooperative::new(self.threads());
        let body = match self.kind {
            Kind::Mma => self.mma(&mut kernel, rng),
            Kind::Wmma { are_rows } => self.wmma(are_rows, &mut kernel, rng),
            Kind::Wgmma { swizzle, is_in_registers, transposes } => {
                self.wgmma(swizzle, is_in_registers, transposes, &mut kernel, rng)
            }
        };
        let without_vectors = |line: &String| line.split(['{', '}']).step_by(2).join("…");
        kernel.finish(symbol, body.iter().map(without_vectors).join("; "), &body)
    }

    fn threads(&self) -> usize {
        if matches!(self.kind, Kind::Wgmma { .. }) { 128 } else { 32 }
    }

    fn shape(&self) -> String {
        let [m, n, k] = self.shape;
        format!("m{m}n{n}k{k}")
    }

    /// Adds the registers that hold a matrix with that many elements. They are results if their name is `d`.
    fn fragment(&self, name: &str, ty: &str, elements: usize, kernel: &mut Cooperative, rng: &mut Rng) -> String {
        let (width, role) = (bits(ty).max(32), if name.starts_with('d') { Role::Result } else { Role::Argument });
        kernel.registers(name, role, width as u32, elements * bits(ty) / width / self.threads(), || draw(ty, rng))
    }

    fn left_fragment(&self, kernel: &mut Cooperative, rng: &mut Rng) -> String {
        self.fragment("a", self.a, (self.shape[0] * self.shape[2]) >> u32::from(self.is_sparse), kernel, rng)
    }

    /// Returns the PTX operands that only a sparse product has, or nothing for a dense one.
    fn metadata(&self, kernel: &mut Cooperative, rng: &mut Rng) -> String {
        if !self.is_sparse {
            return String::new();
        }
        let places: &[u64] = if self.a == "tf32" { &[4, 14] } else { &[4, 8, 9, 12, 13, 14] };
        let word = || (0..8).map(|nibble| places[rng.usize(..places.len())] << (4 * nibble)).sum();
        kernel.registers("metadata", Role::Argument, 32, 1, word);
        let selectors = 1024 / (self.shape[2] * bits(self.a)) / if bits(self.a) < 16 { 2 } else { 1 };
        format!(", %metadata_0, {}", rng.usize(..selectors))
    }

    /// The modifier that only an integer product can have, if it is to have one.
    fn integer_modifier(&self, rng: &mut Rng) -> &'static str {
        match (self.a, self.sums, rng.bool()) {
            ("b1", _, true) if !matches!(self.kind, Kind::Wgmma { .. }) => ".xor.popc",
            ("b1", ..) => ".and.popc",
            (_, "s32", true) => ".satfinite",
            _ => "",
        }
    }

    fn mma(&self, kernel: &mut Cooperative, rng: &mut Rng) -> Vec<String> {
        let Self { shape: [m, n, k], a, b, sums, .. } = *self;
        let operands = [
            self.fragment("d", sums, m * n, kernel, rng),
            self.left_fragment(kernel, rng),
            self.fragment("b", b, n * k, kernel, rng),
            self.fragment("c", sums, m * n, kernel, rng) + &self.metadata(kernel, rng),
        ];
        let sparse = if self.is_sparse { [".sp", ".sp::ordered_metadata"][rng.usize(..2)] } else { "" };
        let (shape, last, operands) = (self.shape(), self.integer_modifier(rng), operands.join(", "));
        vec![format!("mma{sparse}.sync.aligned.{shape}.row.col.{sums}.{a}.{b}.{sums}{last} {operands}")]
    }

    /// Loads all three matrices, and stores the sums. The fragments are results too, which shows their layouts.
    fn wmma(&self, are_rows: [bool; 3], kernel: &mut Cooperative, rng: &mut Rng) -> Vec<String> {
        let Self { shape: [m, n, k], a, b, sums, .. } = *self;
        let (shape, layouts) = (self.shape(), are_rows.map(|is_row| if is_row { "row" } else { "col" }));
        let (mut body, mut fragments, mut stride) = (Vec::new(), Vec::new(), String::new());
        for (index, (name, ty, sizes)) in [("a", a, [m, k]), ("b", b, [k, n]), ("c", sums, [m, n])].iter().enumerate() {
            let words = Vec::from_iter((0..1024).map(|_| draw(ty, rng)));
            let role = if *name == "c" { Role::Result } else { Role::Argument };
            kernel.global(name, role, bits(ty).max(32) as u32, &words);
            let elements = if *ty == "f16" && *name != "c" { 512 } else { sizes[0] * sizes[1] };
            let fragment = self.fragment(&format!("d{name}"), ty, elements, kernel, rng);
            let padded = sizes[usize::from(are_rows[index])] + 256 / bits(ty);
            stride = if rng.bool() { format!(", {padded}") } else { String::new() };
            let layout = layouts[index];
            body.push(format!(
                "wmma.load.{name}.sync.aligned.{layout}.{shape}.global.{ty} {fragment}, [%{name}]{stride}"
            ));
            fragments.push(fragment);
        }
        let types = if a == "f16" { format!("{sums}.{sums}") } else { format!("{sums}.{a}.{b}.{sums}") };
        let (d, modifier) = (self.fragment("d", sums, m * n, kernel, rng), self.integer_modifier(rng));
        let (first, last) = if a == "b1" { (modifier, "") } else { ("", modifier) };
        let ([left, right, layout], fragments) = (layouts, fragments.join(", "));
        body.push(format!("wmma.mma{first}.sync.aligned.{left}.{right}.{shape}.{types}{last} {d}, {fragments}"));
        body.push(format!("wmma.store.d.sync.aligned.{layout}.{shape}.{sums} [%c], {d}{stride}"));
        body
    }

    fn wgmma(
        &self,
        swizzle: u64,
        is_in_registers: bool,
        transposes: [bool; 2],
        kernel: &mut Cooperative,
        rng: &mut Rng,
    ) -> Vec<String> {
        let Self { shape: [m, n, _], a, b, sums, .. } = *self;
        let types = [a, b].into_iter().zip(TILE_BYTES).flat_map(|(ty, bytes)| std::iter::repeat_n(ty, bytes / 4));
        kernel.tile(Role::Argument, &Vec::from_iter(types.map(|ty| draw(ty, rng))));
        let mut body = Vec::from_iter(
            [".reg .b64 %left, %right", "mov.u64 %near, tile", "bfe.u64 %near, %near, 4, 14"].map(String::from),
        );
        // The fields count chunks of 16 bytes. A swizzled matrix may start at any row, and part of the way along it.
        let grain = if swizzle == 0 { 1 } else { 8 };
        for (name, start, is_transposed) in [("left", 0, transposes[0]), ("right", TILE_BYTES[0] as u64, transposes[1])]
        {
            let [skipped, leading, stride] = [(); 3].map(|()| grain * rng.u64(1..=64 / grain));
            let along = if swizzle == 1 && !is_transposed { 2 * rng.u64(..3) } else { 0 };
            let phase = if swizzle != 0 && rng.bool() { rng.u64(..8) } else { 0 };
            let fields = (start / 16 + skipped + along) | leading << 16 | stride << 32 | phase << 49 | swizzle << 62;
            body.push(format!("add.u64 %{name}, %near, {fields:#x}"));
        }
        let d = self.fragment("d", sums, m * n, kernel, rng);
        let left = if is_in_registers { self.left_fragment(kernel, rng) } else { "%left".into() };
        let mut operands = format!("{d}, {left}, %right{}, {}", self.metadata(kernel, rng), u8::from(rng.u8(..4) > 0));
        if sums != "s32" {
            operands.extend([(); 2].map(|()| if rng.bool() { ", 1" } else { ", -1" }));
        }
        if bits(a) == 16 {
            operands
                .extend(transposes[usize::from(is_in_registers)..].iter().map(|it| if *it { ", 1" } else { ", 0" }));
        }
        let (sparse, shape, last) = (if self.is_sparse { ".sp" } else { "" }, self.shape(), self.integer_modifier(rng));
        body.extend([
            "wgmma.fence.sync.aligned".into(),
            format!("wgmma.mma_async{sparse}.sync.aligned.{shape}.{sums}.{a}.{b}{last} {operands}"),
            "wgmma.commit_group.sync.aligned".into(),
            "wgmma.wait_group.sync.aligned 0".into(),
        ]);
        body
    }
}
