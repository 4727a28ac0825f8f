//! One instruction, other than a call or a branch, as a Rust expression.

use super::code::braced;
use super::value::{self, Names, Result, Ty, Value, tuple};
use crate::spec::{IrType, Space};

/// Flags only allow the optimiser more, so a translation without them is still right.
const FLAGS: &[&str] = &[
    "nuw", "nsw", "nusw", "exact", "disjoint", "nneg", "samesign", "inbounds", "fast", "nnan", "ninf", "nsz", "arcp",
    "contract", "afn", "reassoc",
];

pub struct Expression {
    pub text: String,
    pub is_unsafe: bool,
}

/// An instruction's words without its flags and metadata.
pub fn essential(instruction: &str) -> Vec<&str> {
    value::words(instruction)
        .into_iter()
        .take_while(|word| !word.starts_with('!'))
        .filter(|word| !FLAGS.contains(word))
        .collect()
}

/// `None` for an instruction that Rust has no way to write.
pub fn translate(words: &[&str], names: &mut Names) -> Result<Option<Expression>> {
    let text = match *words {
        ["load" | "store", "volatile", ref rest @ ..] => return access(words[0], true, rest, names),
        ["load" | "store", ref rest @ ..] => return access(words[0], false, rest, names),
        ["getelementptr", "i8", ty, base, offset_ty, offset] => {
            let (base, offset) = (names.parse(ty, base)?, names.parse(offset_ty, offset)?);
            let steps = match offset.signed_integer() {
                Some(steps) => steps.to_string(),
                None if offset.ty == Ty::Int(64) => format!("{offset} as isize"),
                None => format!("{} as isize", offset.signed()),
            };
            matches!(offset.ty, Ty::Int(_)).then(|| format!("{base}.wrapping_offset({steps})"))
        }
        ["icmp", predicate, ty, a, b] => compare_integers(predicate, &names.parse(ty, a)?, &names.parse(ty, b)?),
        ["fcmp", predicate, ty, a, b] => compare_floats(predicate, &names.parse(ty, a)?, &names.parse(ty, b)?),
        ["select", "i1", condition, ty, a, _, b] => {
            let (condition, a, b) = (names.value(&Ty::Bool, condition)?, names.parse(ty, a)?, names.parse(ty, b)?);
            Some(format!("if {condition} {{ {} }} else {{ {b} }}", a.typed()))
        }
        ["extractvalue", ty, whole, index] => {
            let whole = names.parse(ty, whole)?;
            index.parse().ok().map(|index: usize| format!("{whole}.{index}"))
        }
        ["insertvalue", ty, whole, field_ty, field, index] => {
            insert(&names.parse(ty, whole)?, &names.parse(field_ty, field)?, index, !whole.starts_with('%'))
        }
        ["extractelement", ty, vector, _, index] => element(ty, &names.parse(ty, vector)?, index, None),
        ["insertelement", ty, vector, element_ty, new, _, index] => {
            element(ty, &names.parse(ty, vector)?, index, Some(&names.parse(element_ty, new)?))
        }
        ["freeze", ty, value] => Some(names.parse(ty, value)?.typed()),
        ["fneg", ty, value] => {
            let value = names.parse(ty, value)?;
            matches!(value.ty, Ty::Float(_)).then(|| format!("-{}", value.typed()))
        }
        [opcode, from, value, "to", to] => cast(opcode, &names.parse(from, value)?, &Ty::parse(to)?),
        [opcode @ ("udiv" | "urem" | "sdiv" | "srem"), ty, a, b] => {
            return Ok(divide(opcode, &names.parse(ty, a)?, &names.parse(ty, b)?));
        }
        [opcode, ty, a, b] if Ty::parse(ty).is_ok() => binary(opcode, &names.parse(ty, a)?, &names.parse(ty, b)?),
        _ => None,
    };
    Ok(text.map(|text| Expression { text, is_unsafe: false }))
}

fn binary(opcode: &str, a: &Value, b: &Value) -> Option<String> {
    let infix = |operator: &str| Some(format!("{} {operator} {b}", a.typed()));
    match (opcode, &a.ty) {
        ("xor", Ty::Int(bits)) if b.integer() == Some(u128::MAX >> (128 - bits)) => Some(format!("!{}", a.typed())),
        ("xor", Ty::Bool) if b.to_string() == "true" => Some(format!("!{a}")),
        ("and", Ty::Int(_) | Ty::Bool) | ("mul", Ty::Bool) => infix("&"),
        ("or", Ty::Int(_) | Ty::Bool) => infix("|"),
        ("xor", Ty::Int(_) | Ty::Bool) | ("add" | "sub", Ty::Bool) => infix("^"),
        ("add" | "sub" | "mul", Ty::Int(_)) => Some(format!("{}.wrapping_{opcode}({b})", a.typed())),
        ("shl" | "lshr" | "ashr", Ty::Int(bits)) => {
            let shifted = if opcode == "ashr" { format!("({})", a.signed()) } else { a.typed() };
            let (operator, method) = if opcode == "shl" { ("<<", "wrapping_shl") } else { (">>", "wrapping_shr") };
            Some(match b.integer() {
                Some(count) if opcode == "ashr" => format!("({shifted} >> {}) as {}", count % *bits as u128, a.ty),
                Some(count) => format!("{shifted} {operator} {}", count % *bits as u128),
                None => {
                    let result = format!("{shifted}.{method}({})", resize(&b.to_string(), *bits, 32));
                    if opcode == "ashr" { format!("{result} as {}", a.ty) } else { result }
                }
            })
        }
        ("fadd", Ty::Float(_)) => infix("+"),
        ("fsub", Ty::Float(_)) => infix("-"),
        ("fmul", Ty::Float(_)) => infix("*"),
        ("fdiv", Ty::Float(_)) => infix("/"),
        ("frem", Ty::Float(_)) => infix("%"),
        _ => None,
    }
}

/// Rust's `/` would bring in a panic for what LLVM leaves undefined.
fn divide(opcode: &str, a: &Value, b: &Value) -> Option<Expression> {
    let (signedness, operation) = opcode.split_at(1);
    let text = match signedness {
        "u" => format!("{}.checked_{operation}({b}).unwrap_unchecked()", a.typed()),
        _ => format!("({}).checked_{operation}({}).unwrap_unchecked() as {}", a.signed(), b.signed(), a.ty),
    };
    matches!(a.ty, Ty::Int(_)).then_some(Expression { text, is_unsafe: true })
}

fn operator(relation: &str) -> Option<&'static str> {
    let operators = [("eq", "=="), ("ne", "!="), ("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">=")];
    operators.into_iter().find(|(name, _)| *name == relation).map(|(_, operator)| operator)
}

fn compare_integers(predicate: &str, a: &Value, b: &Value) -> Option<String> {
    match (predicate.strip_prefix('s'), &a.ty) {
        (Some(relation), Ty::Int(_)) => Some(format!("({}) {} {}", a.signed(), operator(relation)?, b.signed())),
        (None, Ty::Int(_) | Ty::Bool | Ty::Pointer(_)) => {
            Some(format!("{} {} {b}", a.typed(), operator(predicate.trim_start_matches('u'))?))
        }
        _ => None,
    }
}

fn compare_floats(predicate: &str, a: &Value, b: &Value) -> Option<String> {
    let Ty::Float(_) = a.ty else { return None };
    let (a, b) = (a.typed(), b.typed());
    let unordered = if a == b { format!("{a}.is_nan()") } else { format!("{a}.is_nan() | {b}.is_nan()") };
    Some(match predicate {
        "true" | "false" => predicate.to_owned(),
        "uno" => unordered,
        "ord" if a == b => format!("!{unordered}"),
        "ord" => format!("!({unordered})"),
        "une" => format!("{a} != {b}"),
        "one" => format!("({a} < {b}) | ({a} > {b})"),
        _ => match predicate.split_at_checked(1)? {
            ("o", relation) => format!("{a} {} {b}", operator(relation)?),
            ("u", relation) => format!("{unordered} | ({a} {} {b})", operator(relation)?),
            _ => return None,
        },
    })
}

fn resize(text: &str, from: u32, to: u32) -> String {
    if from == to { text.to_owned() } else { format!("{text} as u{to}") }
}

fn cast(opcode: &str, value: &Value, to: &Ty) -> Option<String> {
    let from = value.typed();
    Some(match (opcode, &value.ty, to) {
        ("trunc", Ty::Int(_), Ty::Bool) => format!("{from} & 1 != 0"),
        ("zext", Ty::Bool | Ty::Int(_), Ty::Int(_)) => format!("{to}::from({from})"),
        ("sext", Ty::Bool, Ty::Int(_)) => format!("{to}::from({from}).wrapping_neg()"),
        ("uitofp", Ty::Bool, Ty::Float(_)) => format!("if {from} {{ 1.0_{to} }} else {{ 0.0 }}"),
        ("sitofp", Ty::Bool, Ty::Float(_)) => format!("if {from} {{ -1.0_{to} }} else {{ 0.0 }}"),
        ("sext", Ty::Int(_), Ty::Int(_)) | ("sitofp", Ty::Int(_), Ty::Float(_)) => {
            format!("{} as {to}", value.signed())
        }
        ("fptosi", Ty::Float(_), Ty::Int(bits)) => format!("{from} as i{bits} as {to}"),
        ("trunc", Ty::Int(_), Ty::Int(_))
        | ("uitofp", Ty::Int(_), Ty::Float(_))
        | ("fptoui", Ty::Float(_), Ty::Int(_))
        | ("fpext" | "fptrunc", Ty::Float(_), Ty::Float(_)) => format!("{from} as {to}"),
        ("bitcast", Ty::Float(_), Ty::Int(_) | Ty::Packed(_)) => format!("{from}.to_bits()"),
        ("bitcast", Ty::Int(_) | Ty::Packed(_), Ty::Float(_)) => format!("{to}::from_bits({value})"),
        ("bitcast", Ty::Int(_) | Ty::Packed(_), Ty::Int(_) | Ty::Packed(_))
        | ("addrspacecast", Ty::Pointer(_), Ty::Pointer(_)) => from,
        ("bitcast", same, _) if same == to => from,
        ("ptrtoint", Ty::Pointer(_), Ty::Int(bits)) => resize(&value.address(), 64, *bits),
        ("inttoptr", Ty::Int(bits), Ty::Pointer(space)) => pointer_at(*space, &resize(&from, *bits, 64)),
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

fn insert(whole: &Value, field: &Value, index: &str, starts_empty: bool) -> Option<String> {
    let Ty::Struct(fields) = &whole.ty else { return None };
    let index: usize = index.parse().ok()?;
    let whole = whole.to_string();
    let kept = |at: usize| match starts_empty {
        true => Some((*value::words(whole.get(1..whole.len() - 1)?).get(at)?).to_owned()),
        false => Some(format!("{whole}.{at}")),
    };
    let parts = (0..fields.len()).map(|at| if at == index { Some(field.typed()) } else { kept(at) });
    Some(tuple(parts.collect::<Option<Vec<_>>>()?))
}

/// Reads an element from a vector's bits, or replaces it with `new`. Derived PTX takes vectors apart this way.
fn element(ty: &str, vector: &Value, index: &str, new: Option<&Value>) -> Option<String> {
    let Ok(IrType::Vector(length, element)) = ty.parse() else { return None };
    let element = Ty::of(&element).ok()?;
    let (bits, index) = (element.bits()?, index.parse::<u32>().ok().filter(|index| *index < length)?);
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

fn access(opcode: &str, volatile: bool, words: &[&str], names: &mut Names) -> Result<Option<Expression>> {
    let (operands, align) = match words {
        [operands @ .., "align", align] => (operands, align.parse::<u32>().ok()),
        _ => (words, None),
    };
    let (ty, stored, pointer) = match (opcode, operands) {
        ("load", [ty, pointer_ty, pointer]) => (ty, String::new(), names.parse(pointer_ty, pointer)?),
        ("store", [ty, value, pointer_ty, pointer]) => {
            (ty, names.parse(ty, value)?.typed(), names.parse(pointer_ty, pointer)?)
        }
        _ => return Ok(None),
    };
    let ty = Ty::parse(ty)?;
    let bytes = match ty {
        Ty::Int(bits) | Ty::Float(bits) => bits / 8,
        Ty::Pointer(Space::Generic) => 8,
        _ => return Ok(None),
    };
    let manner = match (volatile, align.is_some_and(|align| align < bytes)) {
        (false, false) => "",
        (false, true) => "_unaligned",
        (true, false) => "_volatile",
        (true, true) => return Ok(None),
    };
    // Through Rust's generic pointer, the instruction would not name its space.
    let space = Space::ALL.into_iter().find(|space| *space != Space::Generic && pointer.ty == Ty::Pointer(*space));
    if let (Some(space), Ty::Int(bits @ 16..=64) | Ty::Float(bits @ 32..), "") = (space, &ty, manner) {
        let (kind, address) = (format!("{}.b{bits}", space.ptx()), format!("in(reg64) {}", pointer.address()));
        let text = if opcode == "load" {
            let loaded = names.temporary("loaded");
            let operands = format!("out(reg{bits}) {loaded}, {address}, options(pure, readonly, nostack)");
            braced(&format!("let {loaded}: {ty};\nasm!(\"ld{kind} {{}}, [{{}}];\", {operands});\n{loaded}"))
        } else {
            format!("asm!(\"st{kind} [{{}}], {{}};\", {address}, in(reg{bits}) {stored}, options(nostack))")
        };
        return Ok(Some(Expression { text, is_unsafe: true }));
    }
    let verb = if opcode == "load" { "read" } else { "write" };
    Ok(Some(Expression { text: format!("{pointer}.cast::<{ty}>().{verb}{manner}({stored})"), is_unsafe: true }))
}
