//! Carries any value into and out of inline PTX in the five register classes that every LLVM and rustc accept.

use super::{BodyWriter, Callee, Effects, Invocation, Operand};
use crate::languages::IrType;

/// Tensor memory has 32-bit addresses.
const TENSOR_SPACE: u32 = 6;

/// The registers that hold a value of this type, in order.
pub fn register_types(ty: &IrType) -> Vec<IrType> {
    match ty {
        &IrType::FLOAT | &IrType::DOUBLE => vec![ty.clone()],
        IrType::Int(2..=16) | &IrType::HALF | &IrType::BFLOAT => vec![IrType::Int(16)],
        IrType::Int(..=32) | IrType::Pointer(TENSOR_SPACE) => vec![IrType::Int(32)],
        IrType::Int(..=64) | IrType::Pointer(_) => vec![IrType::Int(64)],
        IrType::Int(_) => vec![IrType::Int(64); 2],
        IrType::Vector(..) if ty.bits() == Some(32) => vec![IrType::Int(32)],
        IrType::Vector(length, element) => (0..*length).flat_map(|_| register_types(element)).collect(),
        IrType::Struct(body) => body.fields.iter().flat_map(register_types).collect(),
        // `void` is the only other type that is passable.
        _ => Vec::new(),
    }
}

pub fn asm_constraint(register: &IrType) -> char {
    match register {
        IrType::Int(16) => 'h',
        IrType::Int(64) => 'l',
        &IrType::FLOAT => 'f',
        &IrType::DOUBLE => 'd',
        _ => 'r',
    }
}

/// Whether inline PTX may read an operand after a statement that names one of its results.
fn reads_after_result(code: &str, results: usize) -> bool {
    let names = |statement: &str, is_wanted: &dyn Fn(usize) -> bool| {
        let digits = statement.split('$').skip(1).filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
        digits.filter_map(|digits| digits.parse().ok()).any(is_wanted)
    };
    let mut later = code.split(';').skip_while(|statement| !names(statement, &|number| number < results)).skip(1);
    later.any(|statement| statement.contains("bra") || names(statement, &|number| number >= results))
}

impl BodyWriter {
    /// Takes a value apart into its [`register_types`].
    pub fn split(&mut self, ty: &IrType, value: &str) -> Vec<Operand> {
        let registers = register_types(ty);
        match (ty, &registers[..]) {
            (IrType::Struct(body), _) => {
                let fields = body.fields.iter().enumerate();
                fields
                    .flat_map(|(index, field)| {
                        self.split_part(field, value, index, format!("extractvalue {ty} {value}, {index}"))
                    })
                    .collect()
            }
            (IrType::Vector(length, element), _) if ty.bits() != Some(32) => {
                let indices = 0..*length as usize;
                indices
                    .flat_map(|index| {
                        self.split_part(element, value, index, format!("extractelement {ty} {value}, i32 {index}"))
                    })
                    .collect()
            }
            (_, [half, _]) => {
                let shifted = self.define(value, "shifted", format!("lshr {ty} {value}, 64"));
                let parts = [(value, "low"), (&shifted, "high")];
                let halves = parts.map(|(part, role)| self.define(value, role, format!("trunc {ty} {part} to {half}")));
                halves.map(|value| Operand { ty: half.clone(), value }).into()
            }
            (_, [register]) if register == ty => vec![Operand { ty: ty.clone(), value: value.to_owned() }],
            (_, [register]) => {
                let cast = match ty {
                    IrType::Int(_) => "zext",
                    IrType::Pointer(_) => "ptrtoint",
                    _ => "bitcast",
                };
                let value = self.define(value, "bits", format!("{cast} {ty} {value} to {register}"));
                vec![Operand { ty: register.clone(), value }]
            }
            _ => Vec::new(),
        }
    }

    fn split_part(&mut self, ty: &IrType, whole: &str, index: usize, extract: String) -> Vec<Operand> {
        let part = self.define(whole, &index.to_string(), extract);
        self.split(ty, &part)
    }

    /// Puts a value together from the next of `registers`, and returns its name.
    pub fn join(&mut self, ty: &IrType, registers: &mut dyn Iterator<Item = String>, origin: &str) -> String {
        let mut whole = "undef".to_owned();
        match ty {
            IrType::Void => return whole,
            IrType::Struct(body) => {
                for (index, field) in body.fields.iter().enumerate() {
                    let part = self.join(field, registers, origin);
                    whole = self.define(origin, "joined", format!("insertvalue {ty} {whole}, {field} {part}, {index}"));
                }
                return whole;
            }
            IrType::Vector(length, element) if ty.bits() != Some(32) => {
                for index in 0..*length {
                    let part = self.join(element, registers, origin);
                    let insert = format!("insertelement {ty} {whole}, {element} {part}, i32 {index}");
                    whole = self.define(origin, "joined", insert);
                }
                return whole;
            }
            _ => {}
        }
        let mut next = || registers.next().expect("one value for each of the type's registers");
        let (value, register) = (next(), register_types(ty).remove(0));
        let instruction = match ty {
            _ if *ty == register => return value,
            IrType::Int(1) => format!("icmp ne {register} {value}, 0"),
            IrType::Int(65..) => {
                let low = self.define(origin, "low", format!("zext i64 {value} to {ty}"));
                let high = self.define(origin, "high", format!("zext i64 {} to {ty}", next()));
                let shifted = self.define(origin, "shifted", format!("shl {ty} {high}, 64"));
                format!("or {ty} {low}, {shifted}")
            }
            IrType::Int(_) => format!("trunc {register} {value} to {ty}"),
            IrType::Pointer(_) => format!("inttoptr {register} {value} to {ty}"),
            _ => format!("bitcast {register} {value} to {ty}"),
        };
        self.define(origin, "value", instruction)
    }

    /// Adds inline PTX that defines `result`. `code` numbers the result's registers first, then the operands'.
    pub fn asm(&mut self, result: &str, returns: &IrType, code: &str, operands: &[Operand], effects: Effects) {
        self.tied_asm(result, returns, code, operands, None, effects);
    }

    /// Adds inline PTX as [`Self::asm`] does. The operands' registers from position `tied` on are also the results'.
    pub(super) fn tied_asm(
        &mut self,
        result: &str,
        returns: &IrType,
        code: &str,
        operands: &[Operand],
        tied: Option<usize>,
        effects: Effects,
    ) {
        let inputs: Vec<Operand> =
            operands.iter().flat_map(|operand| self.split(&operand.ty, &operand.value)).collect();
        let outputs = register_types(returns);
        // In a sequence, a result may be written before the last operand is read.
        let is_early = code.matches(';').count() > 1 && (tied.is_none() || reads_after_result(code, outputs.len()));
        let written = if is_early { "=&" } else { "=" };
        let constraints = outputs.iter().map(|register| format!("{written}{}", asm_constraint(register)));
        let read = |(position, input): (usize, &Operand)| match tied.and_then(|first| position.checked_sub(first)) {
            Some(output) if output < outputs.len() => output.to_string(),
            _ => asm_constraint(&input.ty).to_string(),
        };
        let constraints = constraints.chain(inputs.iter().enumerate().map(read));

        let raw_type = IrType::of_results(outputs.clone());
        let raw = if raw_type == *returns { result.to_owned() } else { self.fresh(result, "raw") };
        self.call(Invocation {
            result: (raw_type != IrType::Void).then(|| raw.clone()),
            returns: raw_type.clone(),
            callee: Callee::Asm { code: code.to_owned(), constraints: itertools::join(constraints, ",") },
            operands: inputs,
            effects,
        });
        if raw_type != *returns {
            let registers = self.split(&raw_type, &raw);
            self.join(returns, &mut registers.into_iter().map(|register| register.value), result);
            self.rename_last(result);
        }
    }
}
