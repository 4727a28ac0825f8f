//! Parses rows, and the expressions in them.

use std::cell::Cell;
use std::collections::HashMap;

use super::tokens::{Token, tokens};
use crate::commands::run::format::Number;

#[derive(Clone, Debug)]
pub enum Expr {
    Number(Number),
    Name(String),
    Call(String, Vec<Expr>),
    Unary(&'static str, Box<Expr>),
    Binary(&'static str, Box<[Expr; 2]>),
    Choice(Box<[Expr; 3]>),
    Index(Box<[Expr; 2]>),
    Pair(Box<[Expr; 2]>),
    List(Vec<Expr>),
    Comprehension(Box<Expr>, Vec<Clause>),
}

#[derive(Clone, Debug)]
pub enum Clause {
    For(String, Expr),
    If(Expr),
}

pub struct TestRow {
    pub arguments: Vec<Expr>,
    pub outcomes: Vec<Expr>,
    pub is_random: bool,
}

/// The binary operators, from the loosest binding to the tightest.
const PRECEDENCE: [&[&str]; 10] = [
    &["..", "..="],
    &["||"],
    &["&&"],
    &["==", "!=", "<", "<=", ">", ">="],
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// Maps the name of each of a test's abbreviations to its parameters and its tokens.
#[derive(Default)]
pub struct Definitions(HashMap<String, (Vec<String>, Vec<Token>)>);

impl Definitions {
    pub fn parse(texts: &[String]) -> Result<Self, String> {
        let mut all = Self::default();
        for text in texts {
            let wrong = || format!("`{text}` is not of the form `name = …` or `name(x, y) = …`");
            let (head, body) = text.split_once('=').ok_or_else(wrong)?;
            let mut words = head.split(['(', ',', ')', ' ']).filter(|word| !word.is_empty()).map(str::to_owned);
            let name = words.next().ok_or_else(wrong)?;
            all.0.insert(name, (words.collect(), tokens(body)?));
        }
        Ok(all)
    }

    pub fn expression(&self, text: &str) -> Result<Expr, String> {
        Parser::new(&tokens(text)?, self, &Cell::new(0)).whole()
    }

    pub fn row(&self, text: &str) -> Result<TestRow, String> {
        let (tokens, operands) = (tokens(text)?, Cell::new(0));
        let mut parser = Parser::new(&tokens, self, &operands);
        let arguments = parser.list_until("->")?;
        let mut outcomes = Vec::new();
        while !parser.tokens.is_empty() {
            if !outcomes.is_empty() {
                parser.expect(",")?;
            }
            outcomes.push(parser.expression()?);
        }
        Ok(TestRow { arguments, outcomes, is_random: self.is_random(&tokens, 0) })
    }

    fn is_random(&self, tokens: &[Token], depth: usize) -> bool {
        tokens.iter().any(|token| match token {
            Token::Word(word) => match self.0.get(word) {
                Some((_, body)) => depth < self.0.len() && self.is_random(body, depth + 1),
                None => word == "random" || word == "SEED",
            },
            _ => false,
        })
    }
}

struct Parser<'a> {
    tokens: &'a [Token],
    definitions: &'a Definitions,
    /// The arguments of the abbreviation that is being read.
    bound: HashMap<&'a str, Expr>,
    /// The number of operands in the bound arguments. Each use of an argument adds this many to `operands`.
    bound_operands: usize,
    /// The number of operands read or copied so far, which bounds the expansion of abbreviations.
    operands: &'a Cell<usize>,
    depth: u32,
}

impl<'a> Parser<'a> {
    const MAX_DEPTH: u32 = 32;
    const MAX_OPERANDS: usize = 100_000;

    fn new(tokens: &'a [Token], definitions: &'a Definitions, operands: &'a Cell<usize>) -> Self {
        Self { tokens, definitions, bound: HashMap::new(), bound_operands: 0, operands, depth: 0 }
    }

    fn whole(mut self) -> Result<Expr, String> {
        let expression = self.expression()?;
        if self.tokens.is_empty() { Ok(expression) } else { Err(self.expected("the end")) }
    }

    fn charge(&self, operands: usize) -> Result<(), String> {
        self.operands.set(self.operands.get() + operands);
        match self.operands.get() > Self::MAX_OPERANDS {
            true => Err(format!("the abbreviations expand past the limit of {} operands", Self::MAX_OPERANDS)),
            false => Ok(()),
        }
    }

    fn expected(&self, what: &str) -> String {
        match self.tokens.first() {
            None => format!("expected {what} at the end"),
            Some(Token::Number(_)) => format!("expected {what} before a number"),
            Some(Token::Word(word)) => format!("expected {what} before `{word}`"),
            Some(Token::Symbol(symbol)) => format!("expected {what} before `{symbol}`"),
        }
    }

    fn take(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        let next = match self.tokens.first()? {
            Token::Symbol(symbol) => symbol,
            Token::Word(word) => word.as_str(),
            Token::Number(_) => return None,
        };
        let taken = choices.iter().find(|choice| **choice == next)?;
        self.tokens = &self.tokens[1..];
        Some(taken)
    }

    fn took(&mut self, text: &'static str) -> bool {
        self.take(&[text]).is_some()
    }

    fn expect(&mut self, text: &'static str) -> Result<(), String> {
        if self.took(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn word(&mut self) -> Option<&'a str> {
        let (Token::Word(word), rest) = self.tokens.split_first()? else { return None };
        self.tokens = rest;
        Some(word)
    }

    fn list_until(&mut self, end: &'static str) -> Result<Vec<Expr>, String> {
        let mut items = Vec::new();
        while !self.took(end) {
            if !items.is_empty() && !self.took(",") {
                return Err(self.expected(&format!("`,` or `{end}`")));
            }
            items.push(self.expression()?);
        }
        Ok(items)
    }

    fn expression(&mut self) -> Result<Expr, String> {
        self.depth += 1;
        if self.depth > Self::MAX_DEPTH {
            return Err("the expression is nested too deeply, or an abbreviation uses itself".into());
        }
        let mut expression = self.binary(0)?;
        if self.took("?") {
            let then = self.expression()?;
            self.expect(":")?;
            expression = Expr::Choice(Box::new([expression, then, self.expression()?]));
        }
        self.depth -= 1;
        Ok(expression)
    }

    fn binary(&mut self, level: usize) -> Result<Expr, String> {
        let Some(operators) = PRECEDENCE.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = self.take(operators) {
            left = Expr::Binary(operator, Box::new([left, self.binary(level + 1)?]));
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr, String> {
        if let Some(operator) = self.take(&["-", "!"]) {
            return Ok(Expr::Unary(operator, Box::new(self.unary()?)));
        }
        let mut base = self.atom()?;
        while self.took("[") {
            base = Expr::Index(Box::new([base, self.expression()?]));
            self.expect("]")?;
        }
        Ok(if self.took("**") { Expr::Binary("**", Box::new([base, self.unary()?])) } else { base })
    }

    fn atom(&mut self) -> Result<Expr, String> {
        self.charge(1)?;
        if let [Token::Number(number), rest @ ..] = self.tokens {
            self.tokens = rest;
            Ok(Expr::Number(*number))
        } else if let Some(word) = self.word() {
            self.named(word)
        } else if self.took("(") {
            let mut inner = self.expression()?;
            if self.took(",") {
                inner = Expr::Pair(Box::new([inner, self.expression()?]));
            }
            self.expect(")").map(|()| inner)
        } else if self.took("[") {
            self.list()
        } else {
            Err(self.expected("a value"))
        }
    }

    fn named(&mut self, name: &str) -> Result<Expr, String> {
        if let Some(argument) = self.bound.get(name) {
            return self.charge(self.bound_operands).map(|()| argument.clone());
        }
        let before = self.operands.get();
        let arguments = if self.took("(") { Some(self.list_until(")")?) } else { None };
        let Some((params, body)) = self.definitions.0.get(name) else {
            return Ok(
                arguments.map_or_else(|| Expr::Name(name.into()), |arguments| Expr::Call(name.into(), arguments))
            );
        };
        let arguments = arguments.unwrap_or_default();
        if arguments.len() != params.len() {
            return Err(format!("`{name}` takes {} arguments, not {}", params.len(), arguments.len()));
        }
        let bound = params.iter().map(String::as_str).zip(arguments).collect();
        Self { tokens: body, bound, bound_operands: self.operands.get() - before, ..*self }.whole()
    }

    fn list(&mut self) -> Result<Expr, String> {
        let first = self.expression()?;
        let mut clauses = Vec::new();
        while let Some(keyword) = self.take(&["for", "if"]) {
            clauses.push(if keyword == "if" {
                Clause::If(self.expression()?)
            } else {
                let name = self.word().ok_or_else(|| self.expected("a name"))?;
                self.expect("in")?;
                Clause::For(name.into(), self.expression()?)
            });
        }
        if !clauses.is_empty() {
            return self.expect("]").map(|()| Expr::Comprehension(Box::new(first), clauses));
        }
        let rest = if self.took(",") { self.list_until("]")? } else { self.expect("]").map(|()| Vec::new())? };
        Ok(Expr::List([first].into_iter().chain(rest).collect()))
    }
}
