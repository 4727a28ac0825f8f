//! Modules, and the functions and variables in them.

use indexmap::IndexMap;
use strum::{Display, EnumString};

use super::{Attachments, Attributes, Edge, Instruction, IrError, MetadataTable, Name, Op, Operand, Span, Type};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    pub data_layout: Option<String>,
    pub triple: Option<String>,
    /// The lines of `module asm`.
    pub asm: Vec<String>,
    pub variables: IndexMap<Name, Variable>,
    /// The target of each alias.
    pub aliases: IndexMap<Name, Operand>,
    /// The functions, both defined and declared.
    pub functions: IndexMap<Name, Function>,
    /// The globals whose type, header or initialiser could not be read. They are in none of the maps above.
    pub unreadable: IndexMap<Name, IrError>,
    pub metadata: MetadataTable,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: Name,
    pub linkage: Linkage,
    pub constant: bool,
    pub externally_initialized: bool,
    pub address_space: u32,
    /// The type of the variable's contents.
    pub ty: Type,
    pub initializer: Option<Operand>,
    pub align: Option<u64>,
    pub metadata: Attachments,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub name: Name,
    pub linkage: Linkage,
    /// The calling convention, or `None` for C's. `cc 71` is read as `ptx_kernel`.
    pub convention: Option<Name>,
    pub result: Type,
    pub result_attributes: Attributes,
    pub parameters: Vec<Parameter>,
    pub variadic: bool,
    pub attributes: Attributes,
    pub metadata: Attachments,
    /// The body, which a declaration lacks. An error in it does not affect the rest of the module.
    pub body: Option<Result<Body, IrError>>,
    /// The span from `define` or `declare` to the function's last token.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub ty: Type,
    pub attributes: Attributes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Linkage {
    #[default]
    External,
    Private,
    Internal,
    AvailableExternally,
    Linkonce,
    LinkonceOdr,
    Weak,
    WeakOdr,
    Common,
    Appending,
    ExternWeak,
}

/// The blocks of a function or of a shim. Every local and block that it mentions is defined.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    /// The parameters, and then the results of instructions in the order of their first mention.
    pub locals: Vec<Local>,
    /// The blocks, in written order. Each ends in its only terminator.
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Local {
    /// The name, or the number of an unnamed value.
    pub name: Name,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    /// The label, or the number of an unnamed block.
    pub name: Name,
    pub instructions: Vec<Instruction>,
}

impl Body {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    /// The operand that each phi in the edge's target takes along that edge.
    pub fn incoming(&self, edge: Edge) -> impl Iterator<Item = &Operand> {
        self.blocks[edge.to].phis().iter().filter_map(move |phi| match &phi.op {
            Op::Phi(incoming) => incoming.iter().find(|(_, from)| *from == edge.from).map(|(value, _)| value),
            _ => None,
        })
    }
}

impl Block {
    pub fn phis(&self) -> &[Instruction] {
        let count = self.instructions.iter().take_while(|instruction| matches!(instruction.op, Op::Phi(_))).count();
        &self.instructions[..count]
    }

    /// The instructions between the phis and the terminator.
    pub fn code(&self) -> &[Instruction] {
        &self.instructions[self.phis().len()..self.instructions.len() - 1]
    }

    pub fn terminator(&self) -> &Instruction {
        self.instructions.last().expect("a block ends in a terminator")
    }
}
