//! Prints the typed form as text. Constants get the spelling that every LLVM from 15 on reads.

use std::borrow::Cow;
use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::lexer::is_name_byte;
use super::{
    Access, Argument, Atomic, Attribute, Attributes, BlockId, Body, Call, Flag, Flags, FloatType, FunctionType,
    Instruction, Metadata, Op, Operand, Type, Value, literal,
};

/// Escapes bytes for use inside a string literal.
pub fn escape(text: impl AsRef<[u8]>) -> String {
    let mut escaped = String::new();
    for &byte in text.as_ref() {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => escaped.push(byte.into()),
            _ => escaped += &format!("\\{byte:02X}"),
        }
    }
    escaped
}

/// Quotes a name for use after its sigil, if it needs quotes.
pub fn quoted(name: &str) -> Cow<'_, str> {
    let is_plain = match name.as_bytes() {
        [] => false,
        bytes @ [b'0'..=b'9', ..] => bytes.iter().all(u8::is_ascii_digit),
        bytes => bytes.iter().copied().all(is_name_byte),
    };
    if is_plain { name.into() } else { format!("\"{}\"", escape(name)).into() }
}

fn braced(members: String, packed: bool) -> String {
    let braced = if members.is_empty() { "{}".to_owned() } else { format!("{{ {members} }}") };
    if packed { format!("<{braced}>") } else { braced }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Float(float) => float.fmt(f),
            Self::Pointer(0) => f.write_str("ptr"),
            Self::Pointer(space) => write!(f, "ptr addrspace({space})"),
            Self::Vector(lanes, lane) => write!(f, "<{lanes} x {lane}>"),
            Self::Array(length, element) => write!(f, "[{length} x {element}]"),
            Self::Struct(body) => match &body.name {
                Some(name) => write!(f, "%{}", quoted(name)),
                None => f.write_str(&braced(body.fields.iter().join(", "), body.packed)),
            },
            Self::Function(function) => function.fmt(f),
            Self::Label => f.write_str("label"),
            Self::Metadata => f.write_str("metadata"),
            Self::Token => f.write_str("token"),
            Self::Opaque(spelling) => f.write_str(spelling),
        }
    }
}

impl Display for FunctionType {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let parameters = self.parameters.iter().map(Type::to_string).chain(self.variadic.then(|| "...".to_owned()));
        write!(f, "{} ({})", self.result, parameters.format(", "))
    }
}

impl Display for Attribute {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let name = &*self.name;
        match &self.argument {
            Argument::None => f.write_str(name),
            Argument::Int(align) if name == "align" => write!(f, "align {align}"),
            Argument::Int(number) => write!(f, "{name}({number})"),
            Argument::Type(ty) => write!(f, "{name}({ty})"),
            Argument::Range(range) => write!(f, "{name}({}, {})", range[0], Body::default().value(&range[1])),
            Argument::Words(words) => write!(f, "{name}({words})"),
            Argument::String(value) if value.is_empty() => write!(f, "\"{}\"", escape(name)),
            Argument::String(value) => write!(f, "\"{}\"=\"{}\"", escape(name), escape(&**value)),
        }
    }
}

/// Prints the operand with its type. Outside a body, a local is printed as its index.
impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&Body::default().typed(self))
    }
}

/// Prints the text between a function's braces.
impl Display for Body {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for block in &self.blocks {
            writeln!(f, "{}:", quoted(&block.name))?;
            block.instructions.iter().try_for_each(|instruction| writeln!(f, "  {}", self.show(instruction)))?;
        }
        Ok(())
    }
}

/// Joins the items, with a space before each.
fn spaced(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| format!(" {item}")).collect()
}

fn flags(flags: Flags) -> String {
    let is_fast = flags.union(Flags::FAST) == flags;
    let listed = if is_fast { flags.without(Flags::FAST) } else { flags };
    spaced(listed.without(Flags::TAIL).iter()) + if is_fast { " fast" } else { "" }
}

fn atomic(atomic: &Atomic) -> String {
    let scope = atomic.scope.as_ref().map(|scope| format!("syncscope(\"{}\")", escape(&**scope)));
    format!("{} {}", spaced(scope), atomic.ordering)
}

fn align(align: Option<u64>) -> String {
    align.map_or(String::new(), |align| format!(", align {align}"))
}

fn access(access: &Access) -> String {
    access.atomic.as_ref().map_or(String::new(), atomic) + &align(access.align)
}

/// Respells a float literal so that every LLVM reads it.
pub fn portable_float(literal: &str, ty: FloatType) -> Option<String> {
    Some(float(literal::float(literal, ty)?, ty))
}

fn float(bits: u128, ty: FloatType) -> String {
    match (ty, literal::to_double(bits, ty)) {
        (FloatType::Half, _) => format!("0xH{bits:04X}"),
        (FloatType::BFloat, _) => format!("0xR{bits:04X}"),
        (_, Some(number)) if (number * 1024.0).fract() == 0.0 && number.abs() < 1e6 => format!("{number:?}"),
        (_, Some(number)) => format!("0x{:016X}", number.to_bits()),
        (FloatType::X86Fp80, _) => format!("0xK{bits:020X}"),
        (FloatType::Fp128, _) => format!("0xL{:032X}", bits.rotate_left(64)),
        _ => format!("0xM{:032X}", bits.rotate_left(64)),
    }
}

impl Body {
    /// Prints one of the body's instructions on one line.
    pub fn show(&self, instruction: &Instruction) -> String {
        let result = instruction.result.map_or(String::new(), |local| format!("{} = ", self.local_name(local)));
        let attachments = instruction.metadata.0.iter().map(|(kind, node)| format!(", !{kind} {}", self.node(node)));
        let (head, operands) = self.operation(instruction, false);
        format!("{result}{head}{}{}", spaced(Some(operands).filter(|text| !text.is_empty())), attachments.format(""))
    }

    /// The local's name, with its `%`.
    pub fn local_name(&self, local: usize) -> String {
        self.locals.get(local).map_or_else(|| format!("%{local}"), |local| format!("%{}", quoted(&local.name)))
    }

    fn label(&self, block: BlockId) -> String {
        format!("%{}", quoted(&self.blocks[block].name))
    }

    fn typed(&self, operand: &Operand) -> String {
        format!("{} {}", operand.ty, self.value(operand))
    }

    fn list<'a>(&self, operands: impl IntoIterator<Item = &'a Operand>) -> String {
        operands.into_iter().map(|operand| self.typed(operand)).join(", ")
    }

    /// Prints an operand without its type.
    pub fn value(&self, operand: &Operand) -> String {
        match (&operand.value, &operand.ty) {
            (Value::Local(local), _) => self.local_name(*local),
            (Value::Global(name), _) => format!("@{}", quoted(name)),
            (Value::Int(bit), Type::Int(1)) => (*bit == 1).to_string(),
            (Value::Int(bits), _) => operand.signed().unwrap_or(*bits as i128).to_string(),
            (Value::WideInt(words), _) => format!("u0x{:016X}", words.iter().rev().format("")),
            (Value::Float(bits), Type::Float(ty)) => float(*bits, *ty),
            (Value::Float(bits), _) => format!("f0x{bits:X}"),
            (Value::Null, _) => "null".to_owned(),
            (Value::Undef, _) => "undef".to_owned(),
            (Value::Poison, _) => "poison".to_owned(),
            (Value::Zero, Type::Token) => "none".to_owned(),
            (Value::Zero, _) => "zeroinitializer".to_owned(),
            (Value::Splat(member), _) => format!("splat ({member})"),
            (Value::Bytes(bytes), _) => format!("c\"{}\"", escape(bytes)),
            (Value::Aggregate(members), Type::Struct(body)) => braced(self.list(members), body.packed),
            (Value::Aggregate(members), Type::Vector(..)) => format!("<{}>", self.list(members)),
            (Value::Aggregate(members), _) => format!("[{}]", self.list(members)),
            (Value::Expression(expression), _) => {
                let (head, operands) = self.operation(expression, true);
                format!("{head} ({operands})")
            }
            (Value::Asm(asm), _) => {
                let flag = spaced(asm.side_effects.then_some("sideeffect"));
                format!("asm{flag} \"{}\", \"{}\"", escape(&asm.template), escape(&asm.constraints))
            }
            (Value::Metadata(node), _) => self.node(node),
        }
    }

    fn node(&self, node: &Metadata) -> String {
        let field = |(name, value): &(super::Name, Metadata)| {
            let value = self.node(value);
            let value = if value.starts_with("!\"") { &value[1..] } else { &value };
            if name.is_empty() { value.to_owned() } else { format!("{name}: {value}") }
        };
        match node {
            Metadata::Null => "null".to_owned(),
            Metadata::Reference(number) => format!("!{number}"),
            Metadata::String(text) => format!("!\"{}\"", escape(&**text)),
            Metadata::Value(operand) => self.typed(operand),
            Metadata::Tuple(members) => format!("!{{{}}}", members.iter().map(|member| self.node(member)).join(", ")),
            Metadata::Record { kind, fields } => format!("!{kind}({})", fields.iter().map(field).join(", ")),
            Metadata::Word(word) => word.to_string(),
        }
    }

    /// Prints the opcode with its flags, and separately the operands, which a constant expression puts in parentheses.
    fn operation(&self, instruction: &Instruction, is_constant: bool) -> (String, String) {
        let (op, ty, all) = (&instruction.op, &instruction.ty, || self.list(instruction.op.operands()));
        let pair = |a, b| if is_constant { all() } else { format!("{}, {}", self.typed(a), self.value(b)) };
        let is_atomic = matches!(op, Op::Load { access, .. } | Op::Store { access, .. } if access.atomic.is_some());
        let marker = instruction.flags.iter().find(|flag| matches!(flag, Flag::Tail | Flag::MustTail | Flag::NoTail));
        let mut head = marker.map_or(String::new(), |marker| format!("{marker} ")) + op.opcode();
        head += &(spaced(is_atomic.then_some("atomic")) + &flags(instruction.flags));
        match op {
            Op::ICmp(predicate, ..) => head += &spaced([predicate]),
            Op::FCmp(predicate, ..) => head += &spaced([predicate]),
            Op::Fence(fence) => head += &atomic(fence),
            _ => {}
        }
        let operands = match op {
            Op::Binary(_, a, b) | Op::ICmp(_, a, b) | Op::FCmp(_, a, b) => pair(a, b),
            Op::Cast(..) => format!("{} to {ty}", all()),
            Op::Phi(incoming) => {
                let edge = |(value, block): &(_, _)| format!(" [ {}, {} ]", self.value(value), self.label(*block));
                format!("{ty}{}", incoming.iter().map(edge).join(","))
            }
            Op::ShuffleVector { mask, .. } => {
                let lane = |lane: &Option<u32>| lane.map_or("i32 poison".to_owned(), |lane| format!("i32 {lane}"));
                format!("{}, <{} x i32> <{}>", all(), mask.len(), mask.iter().map(lane).join(", "))
            }
            Op::ExtractValue { indices, .. } | Op::InsertValue { indices, .. } => {
                format!("{}, {}", all(), indices.iter().join(", "))
            }
            Op::GetElementPtr { element, .. } => format!("{element}, {}", all()),
            Op::Alloca { element, count, align: alignment } => {
                let count = count.as_ref().map_or(String::new(), |count| format!(", {}", self.typed(count)));
                let space = if let Type::Pointer(n @ 1..) = ty { format!(", addrspace({n})") } else { String::new() };
                format!("{element}{count}{}{space}", align(*alignment))
            }
            Op::Load { access: how, .. } => format!("{ty}, {}{}", all(), access(how)),
            Op::Store { access: how, .. } => all() + &access(how),
            Op::AtomicRmw { op, access: how, .. } => format!("{op} {}{}", all(), access(how)),
            Op::CmpXchg { access: how, failure, .. } => {
                format!("{}{} {failure}{}", all(), how.atomic.iter().map(atomic).format(""), align(how.align))
            }
            Op::VaArg(_) => format!("{}, {ty}", all()),
            Op::Call(call) => self.call(call),
            Op::Ret(None) => "void".to_owned(),
            Op::Br(target) => format!("label {}", self.label(*target)),
            Op::CondBr { then, otherwise, .. } => {
                format!("{}, label {}, label {}", all(), self.label(*then), self.label(*otherwise))
            }
            Op::Switch { value, default, cases } => {
                let cases = spaced(cases.iter().map(|(case, block)| format!("{case}, label {}", self.label(*block))));
                format!("{}, label {} [{cases} ]", self.typed(value), self.label(*default))
            }
            _ => all(),
        };
        (head, operands)
    }

    fn call(&self, call: &Call) -> String {
        let attributes = |attributes: &Attributes| spaced(attributes.iter());
        let arguments = call.arguments.iter().zip(&call.argument_attributes);
        let arguments = arguments.map(|(value, own)| format!("{}{} {}", value.ty, attributes(own), self.value(value)));
        let bundle = |(tag, operands): &(super::Name, _)| format!("\"{}\"({})", escape(&**tag), self.list(operands));
        let bundles = (!call.bundles.is_empty()).then(|| format!("[ {} ]", call.bundles.iter().map(bundle).join(", ")));
        let space =
            if let Type::Pointer(n @ 1..) = call.callee.ty { format!(" addrspace({n})") } else { String::new() };
        let ty = if call.ty.variadic { call.ty.to_string() } else { call.ty.result.to_string() };
        let head = format!("{}{}{space} {ty}", spaced(&call.convention), attributes(&call.result_attributes));
        let (callee, arguments) = (self.value(&call.callee), arguments.format(", "));
        format!("{} {callee}({arguments}){}{}", &head[1..], attributes(&call.attributes), spaced(bundles))
    }
}
