//! A PTX module, ready to run: its variables are placed, and each function is decoded at its first call.

use super::code::Code;
use super::declaration::{Declared, declared};
use super::decode;
use super::literal::comma_separated;
use super::memory::{Fill, Object, Space};
use super::thread::Stop;
use crate::languages::ptx::{self, Item, Statement};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::OnceLock;

/// Where the machine puts variables within a window, unless it is told otherwise.
pub const FIRST_VARIABLE: u64 = 0x7000_0000;
/// All `.extern .shared` arrays start here. The low 18 bits, which are all that a `wgmma` descriptor holds, differ from
/// those of the first static variables, and leave room for the largest dynamic size.
pub const DYNAMIC_SHARED: u64 = FIRST_VARIABLE + 0x80_7000;
const FIRST_GLOBAL: u64 = 0x7e00_0000_0000;
const FIRST_FUNCTION: u64 = 0x7d00_0000_0000;
/// The distance between variables, so that an access just outside one is not inside the next.
const GAP: u64 = 1024;

pub struct Symbol<'a> {
    pub name: &'a str,
    /// The state space, or `None` for a function.
    pub space: Option<Space>,
    pub size: u64,
    pub align: u64,
}

pub struct Variable {
    pub name: String,
    pub is_extern: bool,
    pub align: u64,
    pub object: Object,
    /// Why the variable's initial value could not be read, if it could not.
    pub problem: Option<String>,
}

/// A function's signature, with sizes in bytes. A variadic function's last parameter has the size 0.
pub struct Signature {
    pub is_kernel: bool,
    /// Whether another module can call the function.
    pub is_exported: bool,
    pub parameters: Vec<usize>,
    pub result: Option<usize>,
}

pub(super) struct Function {
    pub name: String,
    pub address: u64,
    pub signature: Option<Signature>,
    pub is_noreturn: bool,
    /// The position of the function's definition in the text, without the last brace.
    pub source: Option<Range<usize>>,
    /// The index of the first variable that the function's body declares.
    pub first_variable: usize,
    code: OnceLock<Result<Code, String>>,
}

#[derive(Clone, Copy)]
pub(super) enum Named {
    Variable(usize),
    Function(usize),
}

pub struct PtxProgram {
    pub(super) text: String,
    pub(super) functions: Vec<Function>,
    pub(super) names: FxHashMap<String, Named>,
    /// The functions' indices, by address.
    pub(super) addresses: FxHashMap<u64, usize>,
    variables: Vec<Variable>,
    /// Whether the target is below sm_70, where the lanes of a warp run in lockstep.
    pub(super) is_for_lockstep: bool,
}

/// The parts of what precedes a function's body.
pub(super) struct Header<'t, 'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    is_exported: bool,
    is_noreturn: bool,
    pub results: &'t [&'a str],
    pub parameters: &'t [&'a str],
}

impl<'t, 'a> Header<'t, 'a> {
    pub fn parse(tokens: &'t [&'a str]) -> Option<Self> {
        let list = |tokens: &'t [&'a str]| match tokens {
            ["(", rest @ ..] => rest.iter().position(|token| *token == ")").map(|end| (&rest[..end], &rest[end + 1..])),
            _ => Some((&tokens[..0], tokens)),
        };
        let keyword = tokens.iter().position(|token| matches!(*token, ".entry" | ".func"))?;
        let (results, rest) = list(&tokens[keyword + 1..])?;
        let (name, rest) = rest.split_first()?;
        let is_exported = tokens[..keyword].iter().any(|token| matches!(*token, ".visible" | ".weak"));
        let is_noreturn = rest.contains(&".noreturn");
        Some(Self {
            name,
            is_kernel: tokens[keyword] == ".entry",
            is_exported,
            is_noreturn,
            results,
            parameters: list(rest)?.0,
        })
    }

    pub fn declared(list: &'t [&'a str]) -> Option<Vec<Declared<'t, 'a>>> {
        comma_separated(list).map(|parameter| declared(parameter)?.pop()).collect()
    }

    fn signature(&self) -> Option<Signature> {
        let sizes = |list| Some(Self::declared(list)?.iter().map(|it| it.size() as usize).collect_vec());
        let result = sizes(self.results)?.into_iter().at_most_one().ok()?;
        Some(Signature {
            is_kernel: self.is_kernel,
            is_exported: self.is_exported,
            parameters: sizes(self.parameters)?,
            result,
        })
    }
}

/// Whether a declaration in a function's body outlives the call.
pub(super) fn is_static(declared: &Declared) -> bool {
    matches!(declared.space, Some(Space::Global | Space::Shared | Space::Const))
}

/// Where a token lies in the text that it was cut from.
pub(super) fn span(text: &str, token: &str) -> Range<usize> {
    let start = token.as_ptr().addr() - text.as_ptr().addr();
    start..start + token.len()
}

impl PtxProgram {
    /// Loads a module. This never fails: what cannot be read stops only the runs that reach it.
    ///
    /// `address_of` may choose the generic address of each variable and function.
    pub fn load(ptx: &str, mut address_of: impl FnMut(&Symbol) -> Option<u64>) -> Self {
        let module = ptx::Listing::parse(ptx);
        let (functions, names, addresses, variables) = Default::default();
        let is_for_lockstep = ptx::target_of(ptx).is_some_and(|sm| sm.number < 70);
        let mut program = Self { text: ptx.to_owned(), functions, names, addresses, variables, is_for_lockstep };
        let (mut variables, mut aliases) = (Vec::<Declared>::new(), Vec::new());
        for item in &module.items {
            match item {
                Item::Function(function) => {
                    let Some(header) = Header::parse(&function.header) else { continue };
                    let defined = program.declare_function(&header, &mut address_of);
                    (defined.signature, defined.first_variable) = (header.signature(), variables.len());
                    defined.source = Some(span(ptx, function.header[0]).start..span(ptx, last_token(function)).end);
                    for statement in &function.body {
                        if let Statement::Directive(tokens) = statement
                            && !matches!(tokens[0], ".reg" | ".param")
                        {
                            variables.extend(declared(tokens).into_iter().flatten().filter(is_static));
                        }
                    }
                }
                Item::Declaration(tokens) => match (&tokens[..], Header::parse(tokens)) {
                    ([".alias", alias, ",", aliasee], _) => aliases.push((*alias, *aliasee)),
                    (_, Some(header)) => _ = program.declare_function(&header, &mut address_of),
                    _ => declared(tokens).into_iter().flatten().filter(is_static).for_each(|variable| {
                        // A definition takes the place of an earlier `.extern` declaration.
                        match program.names.entry(variable.name.to_owned()).or_insert(Named::Variable(variables.len()))
                        {
                            Named::Variable(index) if *index < variables.len() => variables[*index] = variable,
                            _ => variables.push(variable),
                        }
                    }),
                },
            }
        }
        aliases.into_iter().for_each(|(alias, aliasee)| program.alias(alias, aliasee));
        program.place(&variables, address_of);
        program
    }

    fn declare_function(&mut self, header: &Header, address_of: impl FnOnce(&Symbol) -> Option<u64>) -> &mut Function {
        if let Some(index) = self.function_named(header.name) {
            return &mut self.functions[index];
        }
        let (name, index) = (header.name, self.functions.len());
        let address = address_of(&Symbol { name, space: None, size: 0, align: 1 });
        let address = address.unwrap_or(FIRST_FUNCTION + GAP * index as u64);
        self.names.insert(name.to_owned(), Named::Function(index));
        self.addresses.insert(address, index);
        let (signature, code) = (header.signature(), OnceLock::new());
        self.functions.push(Function {
            name: name.to_owned(),
            address,
            signature,
            is_noreturn: header.is_noreturn,
            source: None,
            first_variable: 0,
            code,
        });
        &mut self.functions[index]
    }

    fn alias(&mut self, alias: &str, aliasee: &str) {
        if let (Some(declared), Some(defined)) = (self.function_named(alias), self.function_named(aliasee)) {
            self.addresses.insert(self.functions[declared].address, defined);
            self.names.insert(alias.to_owned(), Named::Function(defined));
        }
    }

    fn place(&mut self, variables: &[Declared], mut address_of: impl FnMut(&Symbol) -> Option<u64>) {
        let mut next = FxHashMap::default();
        for variable @ Declared { name, space, align, is_extern, .. } in variables {
            let (size, home) = (variable.size(), space.unwrap_or(Space::Global));
            let start = address_of(&Symbol { name, space: *space, size, align: *align }).unwrap_or_else(|| {
                if home == Space::Shared && size == 0 {
                    return home.window() + DYNAMIC_SHARED;
                }
                let first = if home == Space::Global { FIRST_GLOBAL } else { home.window() + FIRST_VARIABLE };
                let free: &mut u64 = next.entry(home).or_insert(first);
                let start = free.next_multiple_of(GAP.max(*align));
                *free = start + size + GAP;
                start
            });
            let object = Object { start, size, fill: Fill::Undefined, is_read_only: home == Space::Const };
            self.variables.push(Variable {
                name: name.to_string(),
                is_extern: *is_extern,
                align: *align,
                object,
                problem: None,
            });
        }
        // An initial value may name any variable.
        for (index, variable) in variables.iter().enumerate().filter(|(_, it)| it.space != Some(Space::Shared)) {
            match variable.initial_bytes(&|name| self.names.get(name).map(|named| self.address(*named))) {
                Ok(bytes) => self.variables[index].object.fill = Fill::Data(bytes.into()),
                Err(problem) => self.variables[index].problem = Some(problem),
            }
        }
    }

    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The names of the kernels that the module defines.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        let is_kernel = |it: &&Function| it.source.is_some() && it.signature.as_ref().is_some_and(|it| it.is_kernel);
        self.functions.iter().filter(is_kernel).map(|function| function.name.as_str())
    }

    /// Whether any load or atomic has the variable's name as its address.
    pub fn loads_by_name(&self, variable: &str) -> bool {
        self.text.match_indices(&format!("[{variable}")).any(|(at, found)| {
            let line = self.text[..at].rsplit('\n').next().unwrap_or_default();
            self.text[at + found.len()..].starts_with([']', '+']) && (line.contains("ld.") || line.contains("atom."))
        })
    }

    pub fn signature(&self, function: &str) -> Option<&Signature> {
        self.functions[self.function_named(function)?].signature.as_ref()
    }

    pub(super) fn function_named(&self, name: &str) -> Option<usize> {
        if let Named::Function(index) = self.names.get(name)? { Some(*index) } else { None }
    }

    /// The space and the generic address of a symbol. A function's address counts as global.
    pub(super) fn address(&self, named: Named) -> (Space, u64) {
        match named {
            Named::Variable(index) => {
                (Space::of(self.variables[index].object.start), self.variables[index].object.start)
            }
            Named::Function(index) => (Space::Global, self.functions[index].address),
        }
    }

    /// The function's decoded code, or `None` if the function is only declared.
    pub(super) fn code(&self, index: usize) -> Option<Result<&Code, Stop>> {
        let function = &self.functions[index];
        let source = function.source.clone()?;
        let code = function.code.get_or_init(|| {
            decode::function(self, source, function.first_variable)
                .ok_or_else(|| format!("cannot read the function `{}`", function.name))
        });
        Some(code.as_ref().map_err(|why| Stop::Unsupported(why.clone())))
    }

    pub(super) fn entry(&self, name: &str) -> Result<&Code, Stop> {
        let code = self.function_named(name).and_then(|index| self.code(index));
        code.unwrap_or_else(|| Err(Stop::Unsupported(format!("the PTX does not define `{name}`"))))
    }
}

fn last_token<'a>(function: &ptx::Function<'a>) -> &'a str {
    let last = function.body.iter().rev().find_map(|statement| match statement {
        Statement::Label(label) => Some(*label),
        Statement::Directive(tokens) => tokens.last().copied(),
        Statement::Instruction(instruction) => Some(instruction.operands.last().copied().unwrap_or(instruction.opcode)),
        Statement::Open | Statement::Close => None,
    });
    last.or(function.header.last().copied()).unwrap_or(function.name)
}
