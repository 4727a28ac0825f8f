//! The opcodes that multiply matrices: `mma`, `wmma` and `wgmma`.

use super::format::Format;
use super::modifiers::Modifiers;
use super::types::{Class, Type};

/// Computes `d = a × b + c`, where `a` has `rows` × `depth` elements and `b` has `depth` × `columns`.
#[derive(Clone, Copy, Debug)]
pub struct Multiplication {
    pub shape: Shape,
    pub a: Type,
    pub b: Type,
    pub c: Type,
    pub d: Type,
    pub saturates: bool,
    /// Whether single bits are combined with `xor` in place of a product.
    pub is_xor: bool,
    /// Whether only half of the elements of `a` are given, with metadata that says where they belong.
    pub is_sparse: bool,
    /// Whether `a` is row-major, and whether `b` is column-major. Only a product by quad pairs has a choice.
    pub is_along_depth: [bool; 2],
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
}

/// A matrix's part in a multiplication. `c` and `d` are both sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    A,
    B,
    Sums,
}

/// `wmma.load` or `wmma.store`.
#[derive(Clone, Copy, Debug)]
pub struct FragmentTransfer {
    pub role: Role,
    pub shape: Shape,
    pub element: Type,
    pub is_row_major: bool,
    pub is_store: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum WarpgroupOp {
    Fence,
    Multiply(Multiplication),
    Commit,
    Wait,
}

const F16: Type = Type::scalar(Class::Float(Format::F16), 16);

/// Takes the type of a matrix's elements. A `tf32` is held in an `f32`, which is never the type of a factor itself.
fn element(modifiers: &mut Modifiers) -> Option<Type> {
    modifiers.take(|name| match name {
        "b1" => Some(Type::scalar(Class::Bits, 1)),
        "u4" => Some(Type::scalar(Class::Unsigned, 4)),
        "s4" => Some(Type::scalar(Class::Signed, 4)),
        "tf32" => Type::parse("f32"),
        _ => Type::parse(name).filter(|ty| ty.lanes == 1 && ty.class != Class::Bits),
    })
}

impl Shape {
    fn parse(modifiers: &mut Modifiers) -> Option<Self> {
        modifiers.take(|name| {
            let (rows, rest) = name.strip_prefix('m')?.split_once('n')?;
            let (columns, depth) = rest.split_once('k')?;
            let (rows, columns, depth) = (rows.parse().ok()?, columns.parse().ok()?, depth.parse().ok()?);
            let is_plausible = matches!(rows, 8 | 16 | 32 | 64) && (8..=256).contains(&columns) && columns % 8 == 0;
            (is_plausible && (4..=256).contains(&depth)).then_some(Self { rows, columns, depth })
        })
    }

    /// Whether `depth` factors of this type fill a whole number of registers in each lane of a quad. That leaves out
    /// m8n8k4 of `f16`, which is laid out in another way.
    fn suits(self, factor: Type) -> bool {
        [1, 2, 4].map(|count| count * 4 * (32 / factor.bits as usize).max(1)).contains(&self.depth)
    }

    pub fn is_of_wmma(self) -> bool {
        matches!((self.rows, self.columns), (16, 16) | (32, 8) | (8, 32) | (8, 8))
    }
}

impl Multiplication {
    fn parse(modifiers: &mut Modifiers) -> Option<Self> {
        let shape = Shape::parse(modifiers)?;
        let [d, a, b, c] = match [(); 4].map(|()| element(modifiers)) {
            [Some(d), Some(c), None, _] => [d, F16, F16, c],
            [Some(d), Some(a), Some(b), c] => [d, a, b, c.unwrap_or(d)],
            _ => return None,
        };
        let is_sparse = modifiers.one_of(&["sp", "sp::ordered_metadata"]).is_some();
        let is_xor = a.bits == 1 && modifiers.flag("popc") && modifiers.one_of(&["xor", "and"])? == "xor";
        // Only exact sums are certain, and those do not depend on the rounding.
        modifiers.one_of(&["rn", "rz", "rm", "rp"]);
        let is_float = d.format().is_some();
        let saturates = !is_float && modifiers.flag("satfinite");
        let is_consistent = a.bits == b.bits
            && [a, b, c].iter().all(|ty| ty.format().is_some() == is_float)
            && c.bits.min(d.bits) >= 16
            && (!is_sparse || shape.rows >= 16 && matches!(shape.depth * a.bits as usize, 256 | 512) && a.bits < 64);
        is_consistent.then_some(Self { shape, a, b, c, d, saturates, is_xor, is_sparse, is_along_depth: [true; 2] })
    }

    /// Whether this is Volta's m8n8k4 of `f16`, of which a warp computes four at once.
    pub fn is_by_quad_pairs(&self) -> bool {
        let is_of_halves = [self.a, self.b] == [F16; 2] && self.c.bits.max(self.d.bits) <= 32;
        is_of_halves && matches!(self.shape, Shape { rows: 8, columns: 8, depth: 4 })
    }

    pub fn of_mma(modifiers: &mut Modifiers) -> Option<Self> {
        let is_along_depth = [modifiers.one_of(&["row", "col"])? == "row", modifiers.one_of(&["row", "col"])? == "col"];
        let multiplication = Self { is_along_depth, ..Self::parse(modifiers)? };
        let Self { shape, a, .. } = multiplication;
        let is_by_warp = is_along_depth == [true; 2] && shape.rows <= 16 && shape.columns == 8 && shape.suits(a);
        (is_by_warp || multiplication.is_by_quad_pairs()).then_some(multiplication)
    }

    /// The layouts that `wmma.mma` names are those that the factors had in memory, and make no difference to registers.
    pub fn of_wmma(modifiers: &mut Modifiers) -> Option<Self> {
        modifiers.one_of(&["row", "col"]).and(modifiers.one_of(&["row", "col"]))?;
        Self::parse(modifiers).filter(|it| it.shape.is_of_wmma() && it.shape.suits(it.a) && !it.is_sparse)
    }
}

impl FragmentTransfer {
    pub fn parse(modifiers: &mut Modifiers) -> Option<Self> {
        let is_store = modifiers.one_of(&["load", "store"])? == "store";
        let role = match (modifiers.one_of(&["a", "b", "c", "d"])?, is_store) {
            ("a", false) => Role::A,
            ("b", false) => Role::B,
            ("c", false) | ("d", true) => Role::Sums,
            _ => return None,
        };
        let is_row_major = modifiers.one_of(&["row", "col"])? == "row";
        let (shape, element) = (Shape::parse(modifiers)?, element(modifiers)?);
        let is_valid = match role {
            Role::Sums => element.bits >= 16,
            // Elements of less than a byte must be contiguous along the depth.
            _ => shape.suits(element) && (element.bits >= 8 || is_row_major == (role == Role::A)),
        };
        (is_valid && shape.is_of_wmma()).then_some(Self { role, shape, element, is_row_major, is_store })
    }
}

impl WarpgroupOp {
    pub fn parse(modifiers: &mut Modifiers) -> Option<Self> {
        modifiers.one_of(&["sync"]).and(modifiers.one_of(&["aligned"]))?;
        match modifiers.take(Some)? {
            "fence" => Some(Self::Fence),
            "commit_group" => Some(Self::Commit),
            "wait_group" => Some(Self::Wait),
            "mma_async" => {
                let multiplication = Multiplication::parse(modifiers)?;
                let Multiplication { shape, a, is_sparse, .. } = multiplication;
                let is_valid = shape.rows == 64 && shape.depth * a.bits as usize == 256 << u32::from(is_sparse);
                (is_valid && shape.suits(a) && a.bits < 64).then_some(Self::Multiply(multiplication))
            }
            _ => None,
        }
    }
}
