//! Parses the top level of a module.

use super::body::Scope;
use super::{Parser, Result};
use crate::languages::ir::{
    Attachments, Function, ItemKind, Kind, Linkage, Module, Name, Parameter, Span, Variable, items,
};

/// These keywords may surround a global's linkage, and mean nothing to a GPU.
const QUALIFIERS: [&str; 9] = [
    "dso_local",
    "dso_preemptable",
    "default",
    "hidden",
    "protected",
    "dllimport",
    "dllexport",
    "unnamed_addr",
    "local_unnamed_addr",
];

impl Module {
    /// Parses a module as any LLVM from 15 on prints it. An error in one function or variable does not affect the
    /// others.
    pub fn parse(text: &str) -> Result<Self> {
        if u32::try_from(text.len()).is_err() {
            return Err(Span::default().error("the text is longer than 4 GiB"));
        }
        let (mut parser, mut module, mut items) = (Parser::new(text), Self::default(), items(text));
        parser.reads_byte_types = true;
        items.iter().filter(|item| item.kind == ItemKind::Type).for_each(|item| parser.named_types.add(item));
        // LLVM prints the groups after the functions that use them.
        items.sort_by_key(|item| item.kind != ItemKind::AttributeGroup);
        for item in items {
            parser.switch_to(item.tokens());
            let read = match item.kind {
                ItemKind::Type => continue,
                ItemKind::AttributeGroup => parser.attribute_group(),
                ItemKind::Metadata => parser.metadata_definition(&mut module.metadata),
                ItemKind::Other => parser.directive(&mut module),
                ItemKind::Global => parser.variable_or_alias(&mut module),
                ItemKind::Definition | ItemKind::Declaration => parser.function(item.span).map(|function| {
                    module.functions.insert(function.name.clone(), function);
                }),
            };
            if let Err(error) = read {
                module.unreadable.insert(item.global_name().ok_or_else(|| error.clone())?.into(), error);
            }
        }
        Ok(module)
    }
}

impl Parser<'_> {
    fn directive(&mut self, module: &mut Module) -> Result<()> {
        match (self.token.text, self.peek_second().text) {
            ("target", key @ ("datalayout" | "triple")) => {
                ["target", key, "="].into_iter().try_for_each(|word| self.expect(word))?;
                *(if key == "triple" { &mut module.triple } else { &mut module.data_layout }) = Some(self.string()?);
                self.finish()
            }
            ("module", "asm") => {
                let strings = self.lexer.clone().filter(|token| token.kind == Kind::String);
                module.asm.extend(strings.map(|line| line.name().into_owned()));
                Ok(())
            }
            ("source_filename" | "uselistorder" | "uselistorder_bb" | "^", _) => Ok(()),
            _ if self.token.kind == Kind::Comdat => Ok(()),
            _ => Err(self.expected("a definition or a declaration")),
        }
    }

    fn skip_qualifiers(&mut self) {
        while QUALIFIERS.contains(&self.token.text) {
            self.advance();
        }
    }

    fn variable_or_alias(&mut self, module: &mut Module) -> Result<()> {
        let start = self.advance();
        let name: Name = start.name().into();
        self.expect("=")?;
        let linkage: Option<Linkage> = self.eat_parsed();
        self.skip_qualifiers();
        if self.eat("thread_local") && self.at("(") {
            self.skip_parentheses()?;
        }
        self.skip_qualifiers();
        if self.eat("alias") {
            self.ty()?;
            self.expect(",")?;
            let aliasee = if self.at_opcode() { self.expression()?.into() } else { self.typed()? };
            module.aliases.insert(name, aliasee);
            return Ok(());
        }
        let (address_space, externally_initialized) = (self.address_space()?, self.eat("externally_initialized"));
        let constant = self.eat("constant");
        if !constant {
            self.expect("global")?;
        }
        let ty = self.value_type()?;
        let is_declaration = matches!(linkage, Some(Linkage::External | Linkage::ExternWeak));
        let initializer = (!is_declaration).then(|| self.operand(ty.clone())).transpose()?;
        let (mut align, mut metadata) = (None, Attachments::default());
        while self.token.kind != Kind::End {
            if self.eat("align") {
                align = Some(self.parsed("an alignment")?);
            } else if self.token.kind == Kind::MetadataName {
                self.attachment(&mut metadata)?;
            } else {
                // This skips a section, a comdat or a hint to a sanitizer.
                self.advance();
            }
        }
        let variable = Variable {
            name: name.clone(),
            linkage: linkage.unwrap_or_default(),
            constant,
            externally_initialized,
            address_space,
            ty,
            initializer,
            align,
            metadata,
            span: start.span.to(self.previous),
        };
        module.variables.insert(name, variable);
        Ok(())
    }

    fn function(&mut self, span: Span) -> Result<Function> {
        let (is_definition, mut metadata) = (self.advance().text == "define", Attachments::default());
        while self.token.kind == Kind::MetadataName {
            self.attachment(&mut metadata)?;
        }
        let linkage = self.eat_parsed().unwrap_or_default();
        self.skip_qualifiers();
        let (convention, result_attributes, result) = (self.convention()?, self.attributes()?, self.ty()?);
        let name = self.take(Kind::Global, "the function's name")?.name().into();
        let mut scope = Scope::default();
        let (parameters, variadic) = self.parameter_list(|parser| {
            let (ty, attributes) = (parser.value_type()?, parser.attributes()?);
            let name = (parser.token.kind == Kind::Local).then(|| parser.advance());
            scope.define(name, parser.previous, ty.clone())?;
            Ok(Parameter { ty, attributes })
        })?;
        self.skip_qualifiers();
        self.address_space()?;
        let attributes = self.function_attributes()?;
        while !self.at("{") && self.token.kind != Kind::End {
            if self.token.kind == Kind::MetadataName {
                self.attachment(&mut metadata)?;
            } else if matches!(self.advance().text, "prefix" | "prologue" | "personality") {
                self.typed()?;
            }
        }
        let body = is_definition.then(|| {
            self.expect("{")?;
            let body = self.blocks(scope, None, "}")?;
            self.expect("}")?;
            self.finish().map(|()| body)
        });
        Ok(Function {
            name,
            linkage,
            convention,
            result,
            result_attributes,
            parameters,
            variadic,
            attributes,
            metadata,
            body,
            span,
        })
    }
}
