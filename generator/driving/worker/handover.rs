//! Moves a module to an older LLVM, which cannot be trusted with a newer one's bitcode.

use super::{Cpu, Failure, Llvm, RemoteModule};
use crate::base::finding::Place;
use crate::languages::ir;
use crate::rewriting::downgrade::{self, Downgraded, Reader};
use std::collections::BTreeSet;

const SAMPLE: &str = "sample";

pub struct Adopted {
    pub module: RemoteModule,
    /// The constructs that were respelt, dropped or expanded.
    pub constructs: BTreeSet<String>,
}

/// Why a module cannot be downgraded.
pub struct Obstacle {
    pub place: Place,
    pub failure: Failure,
}

impl From<Failure> for Obstacle {
    fn from(failure: Failure) -> Self {
        Self { place: Place::default(), failure }
    }
}

struct Older<'a>(&'a Llvm, Cpu);

impl Older<'_> {
    fn load(&self, module: &str) -> Result<RemoteModule, Failure> {
        self.0.load(SAMPLE, module.as_bytes(), self.1)
    }
}

impl Reader for Older<'_> {
    fn parse_error(&self, module: &str) -> Option<(usize, usize)> {
        Some(self.load(module).err()?.position_in(SAMPLE).unwrap_or_default())
    }

    fn accepts(&self, module: &str) -> bool {
        self.load(module).and_then(|mut module| module.verify()).is_ok()
    }

    fn knows(&self, declaration: &str, name: &str) -> bool {
        let declared = self.load(declaration).and_then(|mut module| module.declaration(name));
        declared.is_ok_and(|declared| declared.is_none_or(|declared| declared.is_known))
    }
}

impl Llvm {
    /// Reads the module of a newer LLVM. `edit` first changes its text. The result is not verified, and
    /// `newer` may lose the debug information that is no line table.
    pub fn adopt(
        &self,
        name: &str,
        newer: &mut RemoteModule,
        edit: impl Fn(String) -> String,
    ) -> Result<Adopted, Obstacle> {
        let (older, has_lines) = (Older(self, newer.cpu), newer.provenance()?.has_debug_information());
        // A parser drops all the debug information if its verifier rejects some.
        let is_whole = |adopted: &mut Adopted| {
            adopted.module.verify().is_ok()
                && adopted.module.provenance().is_ok_and(|found| found.has_debug_information() == has_lines)
        };
        let mut first = older.read(name, downgrade::downgrade(edit(newer.text()?), &older));
        if first.as_mut().is_ok_and(is_whole) {
            return first;
        }
        newer.keep_only_line_tables()?;
        let mut second = older.read(name, downgrade::downgrade_without_hints(edit(newer.text()?), &older))?;
        match first {
            Ok(first) if !is_whole(&mut second) => Ok(first),
            _ => {
                second.constructs.insert("all metadata but the line tables".to_owned());
                Ok(second)
            }
        }
    }
}

impl Older<'_> {
    fn read(&self, name: &str, Downgraded { text, constructs }: Downgraded) -> Result<Adopted, Obstacle> {
        let name_the_construct = |failure: Failure| {
            let Some((line, column)) = failure.position_in(name) else { return failure.into() };
            let statement = text.lines().nth(line - 1).unwrap_or_default();
            let token = ir::lex(statement).find(|token| token.span.end as usize >= column);
            let construct = token.map_or("this", |token| token.text);
            Obstacle {
                place: ir::function_at_line(&text, line).map_or_else(Place::default, |name| Place::function(&name)),
                failure: Failure::Rejected(format!(
                    "`{construct}` has no older spelling that means the same; use a newer LLVM\n  {}",
                    statement.trim()
                )),
            }
        };
        Ok(Adopted { module: self.0.load(name, text.as_bytes(), self.1).map_err(name_the_construct)?, constructs })
    }
}
