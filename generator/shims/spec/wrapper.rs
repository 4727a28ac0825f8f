//! Typed wrappers for the raw intrinsics that a matrix lists. Each becomes an ordinary shim.

use super::{BodyWriter, Call, Effects, Type, register_types};
use crate::languages::{IrType, Sm, Space};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const FAMILY: &str = "intrinsic";

/// The wrappers, keyed by the name or pattern in the matrix that asks for them.
pub type Wrappers = BTreeMap<String, Vec<Wrapper>>;

/// The facts that the lock keeps about an intrinsic, so that its wrapper can be written with no LLVM present.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wrapper {
    pub call: Call,
    pub effects: Effects,
    pub least_sm: Sm,
    /// The other targets that have the instruction and do not include `least_sm`, as sm_100a does not sm_90a.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_targets: Vec<Sm>,
    pub expect: String,
    /// The position, the least value and the greatest value of each immediate argument.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub immediates: Vec<(usize, u32, u32)>,
}

/// The shim types for an intrinsic's type `ty`. A type without a shim type is passed as its registers.
fn shim_types(ty: &IrType) -> Vec<Type> {
    let named = ["bool", "u16", "u32", "u64", "f16", "bf16", "f32", "f64", "f16x2", "bf16x2"].into_iter();
    let pointers =
        Space::ALL.map(|space| Type::Pointer { space, pointee: Box::new(Type::Int { bits: 8, signed: false }) });
    match (named.filter_map(|name| Type::scalar(name).ok()).chain(pointers).find(|known| known.native() == *ty), ty) {
        (Some(known), _) => vec![known],
        (None, IrType::Struct(body)) => body.fields.iter().flat_map(shim_types).collect(),
        (None, _) => register_types(ty).iter().flat_map(shim_types).collect(),
    }
}

/// Carries values of the types `from` over to one of type `to`, through their common registers.
fn convert(writer: &mut BodyWriter, from: Vec<(IrType, String)>, to: &IrType, origin: &str) -> String {
    match &from[..] {
        [(ty, value)] if ty == to => value.clone(),
        _ => {
            let registers: Vec<_> = from.iter().flat_map(|(ty, value)| writer.split(ty, value)).collect();
            writer.join(to, &mut registers.into_iter().map(|register| register.value), origin)
        }
    }
}

impl Wrapper {
    /// The shim's name, such as `nvvm_tanh_approx_f32` for `llvm.nvvm.tanh.approx.f32`.
    pub fn name(&self) -> String {
        self.call.name.trim_start_matches("llvm.").replace('.', "_").to_lowercase()
    }

    fn entry(&self) -> toml::Table {
        let (mut writer, mut params, mut rules) = (BodyWriter::default(), Vec::new(), toml::Table::new());
        let mut operands = Vec::new();
        for (index, (ty, _)) in self.call.arguments.iter().enumerate() {
            let name = format!("arg{index}");
            let value = if let Some((_, min, max)) =
                self.immediates.iter().copied().find(|(position, ..)| *position == index)
            {
                params.push(format!("{name}: u32"));
                rules.insert(name.clone(), toml::toml! { min = min max = max }.into());
                format!("%{name}")
            } else {
                let types = shim_types(ty);
                let part = |number: usize| if types.len() == 1 { name.clone() } else { format!("{name}_{number}") };
                params.extend(types.iter().enumerate().map(|(number, ty)| format!("{}: {ty}", part(number))));
                let parts = types.iter().enumerate().map(|(number, ty)| (ty.ir(), format!("%{}", part(number))));
                convert(&mut writer, parts.collect(), ty, &format!("%{name}"))
            };
            operands.push(format!("{ty} {value}"));
        }
        let Call { name, returns, .. } = &self.call;
        let assignment = if *returns == IrType::Void { "" } else { "%result = " };
        writer.instruction(format!("{assignment}call {returns} @{name}({})", operands.join(", ")));
        let results = shim_types(returns);
        let returned = IrType::of_results(results.iter().map(Type::ir).collect());
        let result = convert(&mut writer, vec![(returns.clone(), "%result".to_owned())], &returned, "%result");
        writer.ret(&returned, &result);

        let (body, results) = (writer.finish(), Vec::from_iter(results.iter().map(Type::to_string)));
        let (shim_name, doc) = (self.name(), format!("Calls the intrinsic `{}`.", self.call));
        let requirement = |sm: &Sm| format!("{}{sm}", if sm.suffix.is_some() { "" } else { ">=" });
        let sm = Vec::from_iter([&self.least_sm].into_iter().chain(&self.other_targets).map(requirement));
        let (effects, expect) = (toml::Value::try_from(self.effects).expect("a list of words"), self.expect.as_str());
        toml::toml! {
            name = shim_name
            doc = doc
            params = params
            returns = results
            immediate = rules
            effects = effects
            requires = { sm = sm }
            ir = body
            expect = [expect]
        }
    }
}

/// The shim file that a project would otherwise write by hand.
pub fn shim_file(wrappers: &Wrappers) -> String {
    let distinct: BTreeMap<String, &Wrapper> =
        wrappers.values().flatten().map(|wrapper| (wrapper.name(), wrapper)).collect();
    let entries: Vec<toml::Table> = distinct.into_values().map(Wrapper::entry).collect();
    toml::toml! { shim = entries }.to_string()
}
