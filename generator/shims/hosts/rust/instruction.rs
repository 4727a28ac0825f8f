//! Translates an instruction other than a call or a branch to a Rust expression.

use super::translator::Translator;
use super::value::{Result, RustValue, Ty};
use crate::languages::Space;
use crate::languages::ir::{
    Access, BinaryOp, CastOp, Flag, FloatPredicate, Instruction, IntPredicate, Op, Operand, Type,
};
use crate::shims::emit::braced;

impl Translator<'_> {
    /// Translates the instruction, or returns `None` if Rust cannot express it. Metadata and flags such as `nsw` only
    /// permit optimisations, so a translation without them is still right.
    pub fn expression(&mut self, instruction: &Instruction) -> Result<Option<String>> {
        let (op, is_volatile) = (&instruction.op, instruction.flags.has(Flag::Volatile));
        let values = op.operands().into_iter().map(|operand| self.operand(operand)).collect::<Result<Vec<_>>>()?;
        let ty = Ty::of(&instruction.ty)?;
        Ok(match (op, &values[..]) {
            (Op::Load { access, .. }, [address]) => self.access(address, &ty, None, access, is_volatile),
            (Op::Store { access, .. }, [value, address]) => {
                self.access(address, &value.ty, Some(value), access, is_volatile)
            }
            (Op::GetElementPtr { element, .. }, [base, index]) => offset(element, base, index),
            (Op::ICmp(predicate, ..), [a, b]) => compare_integers(*predicate, a, b),
            (Op::FCmp(predicate, ..), [a, b]) => compare_floats(*predicate, a, b),
            (Op::Select { .. }, [condition, a, b]) if condition.ty == Ty::Bool => {
                Some(format!("if {condition} {{ {} }} else {{ {b} }}", a.typed()))
            }
            (Op::ExtractValue { indices, .. }, [whole]) if indices.len() == 1 => Some(whole.field(indices[0] as usize)),
            (Op::ExtractElement { vector, index }, [whole @ RustValue { ty: Ty::Struct(_), .. }, _]) => {
                index.lane_of(&vector.ty).map(|lane| whole.field(lane))
            }
            (Op::ExtractElement { vector, .. }, [bits, index]) => element(vector, bits, index, None),
            (Op::InsertElement { vector, .. }, [bits, new, index]) => element(vector, bits, index, Some(new)),
            (Op::Freeze(_), [value]) => Some(value.typed()),
            (Op::FNeg(_), [value]) if matches!(ty, Ty::Float(_)) => Some(format!("-{}", value.typed())),
            (Op::Cast(cast, _), [value]) => convert(*cast, value, &ty),
            (Op::Binary(op @ (BinaryOp::UDiv | BinaryOp::URem | BinaryOp::SDiv | BinaryOp::SRem), ..), [a, b]) => {
                self.is_unsafe = true;
                divide(*op, a, b)
            }
            (Op::Binary(op, ..), [a, b]) => binary(*op, a, b),
            _ => None,
        })
    }

    /// The struct or wide vector that the instruction gives, if it replaces a member of one.
    pub fn inserted(&mut self, instruction: &Instruction) -> Result<Option<RustValue>> {
        let (whole, member, index) = match &instruction.op {
            Op::InsertValue { aggregate, element, indices } if indices.len() == 1 => {
                (aggregate, element, Some(indices[0] as usize))
            }
            Op::InsertElement { vector, element, index } => (vector, element, index.lane_of(&vector.ty)),
            _ => return Ok(None),
        };
        let (whole, member) = (self.operand(whole)?, self.operand(member)?);
        let (Ty::Struct(types), Some(index)) = (&whole.ty, index) else { return Ok(None) };
        let fields = (0..types.len()).map(|at| if at == index { member.typed() } else { whole.field(at) });
        Ok(Some(RustValue::of_fields(whole.ty.clone(), fields.collect())))
    }

    /// Translates a store of `stored`, or a load if that is `None`.
    fn access(
        &mut self,
        pointer: &RustValue,
        ty: &Ty,
        stored: Option<&RustValue>,
        how: &Access,
        volatile: bool,
    ) -> Option<String> {
        let bytes = match ty {
            _ if how.atomic.is_some() => return None,
            Ty::Int(bits) | Ty::Float(bits) => bits / 8,
            Ty::Pointer(Space::Generic) => 8,
            _ => return None,
        };
        let manner = match (volatile, how.align.is_some_and(|align| align < bytes.into())) {
            (false, false) => "",
            (false, true) => "_unaligned",
            (true, false) => "_volatile",
            (true, true) => return None,
        };
        self.is_unsafe = true;
        let stored = stored.map(RustValue::typed);
        // Through Rust's generic pointer, the instruction would not name its space.
        let space = Space::ALL.into_iter().find(|space| *space != Space::Generic && pointer.ty == Ty::Pointer(*space));
        let (Some(space), Ty::Int(bits @ 16..=64) | Ty::Float(bits @ 32..), "") = (space, ty, manner) else {
            let verb = if stored.is_some() { "write" } else { "read" };
            return Some(format!("{pointer}.cast::<{ty}>().{verb}{manner}({})", stored.unwrap_or_default()));
        };
        let (kind, address) = (format!("{}.b{bits}", space.ptx()), format!("in(reg64) {}", pointer.address()));
        Some(match stored {
            Some(stored) => {
                format!("asm!(\"st{kind} [{{}}], {{}};\", {address}, in(reg{bits}) {stored}, options(nostack))")
            }
            None => {
                let loaded = self.names.temporary("loaded");
                let operands = format!("out(reg{bits}) {loaded}, {address}, options(pure, readonly, nostack)");
                braced(&format!("let {loaded}: {ty};\nasm!(\"ld{kind} {{}}, [{{}}];\", {operands});\n{loaded}"))
            }
        })
    }
}

/// Translates a `getelementptr` to an element of an array of numbers.
fn offset(element: &Type, base: &RustValue, index: &RustValue) -> Option<String> {
    let steps = match (&index.ty, index.signed_integer()) {
        (Ty::Int(..=64), Some(steps)) => steps.to_string(),
        (Ty::Int(64), None) => format!("{index} as isize"),
        (Ty::Int(_), _) => format!("{} as isize", index.signed()),
        _ => return None,
    };
    match Ty::of(element).ok()? {
        Ty::Int(8) => Some(format!("{base}.wrapping_offset({steps})")),
        ty @ (Ty::Int(_) | Ty::Float(_)) => {
            Some(format!("{base}.cast::<{ty}>().wrapping_offset({steps}).cast::<u8>()"))
        }
        _ => None,
    }
}

fn binary(opcode: BinaryOp, a: &RustValue, b: &RustValue) -> Option<String> {
    use BinaryOp::*;
    let infix = |operator: &str| Some(format!("{} {operator} {b}", a.typed()));
    match (opcode, &a.ty) {
        (Xor, Ty::Int(bits)) if b.integer() == Some(u128::MAX >> (128 - bits)) => Some(format!("!{}", a.typed())),
        (Xor, Ty::Bool) if b.to_string() == "true" => Some(format!("!{a}")),
        (And, Ty::Int(_) | Ty::Bool) | (Mul, Ty::Bool) => infix("&"),
        (Or, Ty::Int(_) | Ty::Bool) => infix("|"),
        (Xor, Ty::Int(_) | Ty::Bool) | (Add | Sub, Ty::Bool) => infix("^"),
        (Add | Sub | Mul, Ty::Int(_)) => Some(format!("{}.wrapping_{opcode}({b})", a.typed())),
        (Shl | LShr | AShr, Ty::Int(bits)) => {
            let shifted = if opcode == AShr { format!("({})", a.signed()) } else { a.typed() };
            let (operator, method) = if opcode == Shl { ("<<", "wrapping_shl") } else { (">>", "wrapping_shr") };
            Some(match b.integer() {
                Some(count) if opcode == AShr => format!("({shifted} >> {}) as {}", count % *bits as u128, a.ty),
                Some(count) => format!("{shifted} {operator} {}", count % *bits as u128),
                None => {
                    let result = format!("{shifted}.{method}({})", resize(&b.to_string(), *bits, 32));
                    if opcode == AShr { format!("{result} as {}", a.ty) } else { result }
                }
            })
        }
        (FAdd, Ty::Float(_)) => infix("+"),
        (FSub, Ty::Float(_)) => infix("-"),
        (FMul, Ty::Float(_)) => infix("*"),
        (FDiv, Ty::Float(_)) => infix("/"),
        (FRem, Ty::Float(_)) => infix("%"),
        _ => None,
    }
}

/// Translates a division or a remainder without Rust's `/`, which would add a panic for what LLVM leaves undefined.
fn divide(opcode: BinaryOp, a: &RustValue, b: &RustValue) -> Option<String> {
    let operation = if matches!(opcode, BinaryOp::UDiv | BinaryOp::SDiv) { "div" } else { "rem" };
    matches!(a.ty, Ty::Int(_)).then(|| match opcode {
        BinaryOp::UDiv | BinaryOp::URem => format!("{}.checked_{operation}({b}).unwrap_unchecked()", a.typed()),
        _ => format!("({}).checked_{operation}({}).unwrap_unchecked() as {}", a.signed(), b.signed(), a.ty),
    })
}

fn compare_integers(predicate: IntPredicate, a: &RustValue, b: &RustValue) -> Option<String> {
    let operator = predicate.operator();
    match (predicate.is_signed(), &a.ty) {
        (true, Ty::Int(_)) => Some(format!("({}) {operator} {}", a.signed(), b.signed())),
        (false, Ty::Int(_) | Ty::Bool | Ty::Pointer(_)) => Some(format!("{} {operator} {b}", a.typed())),
        _ => None,
    }
}

fn compare_floats(predicate: FloatPredicate, a: &RustValue, b: &RustValue) -> Option<String> {
    use FloatPredicate::*;
    let Ty::Float(_) = a.ty else { return None };
    let (a, b) = (a.typed(), b.typed());
    let unordered = if a == b { format!("{a}.is_nan()") } else { format!("{a}.is_nan() | {b}.is_nan()") };
    let operator = match predicate {
        True | False => return Some(predicate.to_string()),
        Uno => return Some(unordered),
        Ord => return Some(if a == b { format!("!{unordered}") } else { format!("!({unordered})") }),
        One => return Some(format!("({a} < {b}) | ({a} > {b})")),
        Une => "!=",
        Oeq | Ueq => "==",
        Olt | Ult => "<",
        Ole | Ule => "<=",
        Ogt | Ugt => ">",
        Oge | Uge => ">=",
    };
    let ordered = format!("{a} {operator} {b}");
    Some(if matches!(predicate, Ueq | Ult | Ule | Ugt | Uge) { format!("{unordered} | ({ordered})") } else { ordered })
}

fn resize(text: &str, from: u32, to: u32) -> String {
    if from == to { text.to_owned() } else { format!("{text} as u{to}") }
}

fn convert(opcode: CastOp, value: &RustValue, to: &Ty) -> Option<String> {
    use CastOp::*;
    let from = value.typed();
    Some(match (opcode, &value.ty, to) {
        (Trunc, Ty::Int(_), Ty::Bool) => format!("{from} & 1 != 0"),
        (ZExt, Ty::Bool | Ty::Int(_), Ty::Int(_)) => format!("{to}::from({from})"),
        (SExt, Ty::Bool, Ty::Int(_)) => format!("{to}::from({from}).wrapping_neg()"),
        (UiToFp, Ty::Bool, Ty::Float(_)) => format!("if {from} {{ 1.0_{to} }} else {{ 0.0 }}"),
        (SiToFp, Ty::Bool, Ty::Float(_)) => format!("if {from} {{ -1.0_{to} }} else {{ 0.0 }}"),
        (SExt, Ty::Int(_), Ty::Int(_)) | (SiToFp, Ty::Int(_), Ty::Float(_)) => {
            format!("{} as {to}", value.signed())
        }
        (FpToSi, Ty::Float(_), Ty::Int(bits)) => format!("{from} as i{bits} as {to}"),
        (Trunc, Ty::Int(_), Ty::Int(_))
        | (UiToFp, Ty::Int(_), Ty::Float(_))
        | (FpToUi, Ty::Float(_), Ty::Int(_))
        | (FpExt | FpTrunc, Ty::Float(_), Ty::Float(_)) => format!("{from} as {to}"),
        (BitCast, Ty::Float(_), Ty::Int(_) | Ty::Packed(_)) => format!("{from}.to_bits()"),
        (BitCast, Ty::Int(_) | Ty::Packed(_), Ty::Float(_)) => format!("{to}::from_bits({value})"),
        (BitCast, Ty::Int(_) | Ty::Packed(_), Ty::Int(_) | Ty::Packed(_))
        | (AddrSpaceCast, Ty::Pointer(_), Ty::Pointer(_)) => from,
        (BitCast, same, _) if same == to => from,
        (PtrToInt, Ty::Pointer(_), Ty::Int(bits)) => resize(&value.address(), 64, *bits),
        (IntToPtr, Ty::Int(bits), Ty::Pointer(space)) => pointer_at(*space, &resize(&from, *bits, 64)),
        _ => return None,
    })
}

/// The generic pointer for a `u64` address in a space.
pub fn pointer_at(space: Space, address: &str) -> String {
    match space {
        Space::Generic => format!("{address} as *mut u8"),
        _ => format!("space::from_{}({address})", space.name()),
    }
}

/// Reads an element from a vector's bits, or replaces it with `new`. Derived PTX takes vectors apart this way.
fn element(operand: &Operand, vector: &RustValue, index: &RustValue, new: Option<&RustValue>) -> Option<String> {
    let (length, element) = (operand.ty.lanes()?, Ty::of(operand.ty.scalar()).ok()?);
    let (bits, index) = (element.bits()?, index.integer().filter(|index| *index < length.into())? as u32);
    let is_float = matches!(element, Ty::Float(_));
    let shifted =
        |text: String, operator| if index == 0 { text } else { format!("({text} {operator} {})", index * bits) };
    let Some(new) = new else {
        let part = resize(&shifted(vector.typed(), ">>"), length * bits, bits);
        return Some(if is_float { format!("{element}::from_bits({part})") } else { part });
    };
    let part = format!("{}::from({}{})", vector.ty, new.typed(), if is_float { ".to_bits()" } else { "" });
    Some(match (vector.integer(), index) {
        (Some(0), 0) => part,
        _ => format!(
            "({} & !{:#x}) | {}",
            vector.typed(),
            u128::MAX >> (128 - bits) << (index * bits),
            shifted(part, "<<")
        ),
    })
}
