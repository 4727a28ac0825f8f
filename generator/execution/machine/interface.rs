//! What a kernel's header asks of whoever launches it.

use super::literal::{Literal, comma_separated};
use super::program::{Header, PtxProgram};
use super::types::Class;
use crate::languages::ptx;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    /// The parameter has the attribute `.ptr`. Many compilers declare a pointer as a plain integer instead.
    Pointer,
    Integer,
    Float,
    /// The parameter is an array or has a type such as `.b32`, so only its size is known.
    Untyped,
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub kind: ParameterKind,
    pub size: usize,
    pub align: usize,
}

pub struct Interface {
    pub parameters: Vec<Parameter>,
    /// The block that `.reqntid` requires.
    pub block: Option<[u32; 3]>,
    /// The block of `.maxntid`, of which only the number of threads matters.
    pub largest_block: Option<[u32; 3]>,
    /// The cluster that `.reqnctapercluster` requires.
    pub cluster: Option<[u32; 3]>,
    /// Whether the kernel has `.explicitcluster`.
    pub needs_cluster: bool,
}

impl PtxProgram {
    /// Reads a kernel's header. Returns `None` if the module does not define the kernel, or if the header is malformed.
    pub fn interface(&self, kernel: &str) -> Option<Interface> {
        let source = self.functions[self.function_named(kernel)?].source.clone()?;
        let tokens = ptx::tokens(&self.text[source]);
        let header = tokens.split(|token| *token == "{").next()?;
        let sizes = |directive: &str| {
            let after = header.iter().skip_while(|token| **token != directive).skip(1).filter(|token| **token != ",");
            let mut numbers = after.map_while(|token| u32::try_from(Literal::integer(&[token])?).ok()).fuse();
            Some([numbers.next()?, numbers.next().unwrap_or(1), numbers.next().unwrap_or(1)])
        };
        let parameter = |tokens: &[&str]| {
            let declared = Header::declared(tokens)?.pop()?;
            let kind = match declared.ty.class {
                _ if tokens.iter().any(|token| token.split('.').skip(1).any(|part| part == "ptr")) => {
                    ParameterKind::Pointer
                }
                _ if !declared.dimensions.is_empty() => ParameterKind::Untyped,
                Class::Bits => ParameterKind::Untyped,
                Class::Unsigned | Class::Signed => ParameterKind::Integer,
                Class::Float(_) => ParameterKind::Float,
            };
            Some(Parameter { kind, size: declared.size() as usize, align: declared.align as usize })
        };
        Some(Interface {
            parameters: comma_separated(Header::parse(header)?.parameters).map(parameter).collect::<Option<_>>()?,
            block: sizes(".reqntid"),
            largest_block: sizes(".maxntid"),
            cluster: sizes(".reqnctapercluster"),
            needs_cluster: header.contains(&".explicitcluster"),
        })
    }
}
