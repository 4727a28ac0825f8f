//! Evaluates an expression as one thread sees it.

use std::rc::Rc;

use super::Element;
use super::syntax::{Clause, Expr};
use super::value::{self, RowValue};
use crate::commands::run::format::Number;

const MAX_LIST_LENGTH: i128 = 1 << 16;

pub enum Parameter {
    /// One value for each thread of the row.
    Values(Vec<RowValue>),
    Memory(RowValue),
}

pub struct Scope<'a> {
    pub rng: &'a mut fastrand::Rng,
    pub seed: u64,
    pub block_size: usize,
    /// The thread's index, counted across all of the row's blocks.
    pub thread: usize,
    /// The type of the values that `random` draws.
    pub element: Element,
    pub parameters: Vec<(&'a str, Parameter)>,
    pub variables: Vec<(&'a str, i128)>,
}

impl<'a> Scope<'a> {
    pub fn evaluate(&mut self, expr: &'a Expr) -> Result<RowValue, String> {
        match expr {
            Expr::Number(number) => Ok(RowValue::Number(*number)),
            Expr::Name(name) => self.look_up(name),
            Expr::Unary(operator, operand) => value::unary(operator, &self.evaluate(operand)?),
            Expr::Binary(operator @ ("&&" | "||"), sides) => {
                let left = self.holds(&sides[0])?;
                let decided = left == (*operator == "||");
                Ok(i128::from(if decided { left } else { self.holds(&sides[1])? }).into())
            }
            Expr::Binary(operator, sides) => {
                value::binary(operator, &self.evaluate(&sides[0])?, &self.evaluate(&sides[1])?)
            }
            Expr::Choice(parts) => {
                let chosen = if self.holds(&parts[0])? { &parts[1] } else { &parts[2] };
                self.evaluate(chosen)
            }
            Expr::Index(parts) => self.index(&parts[0], &parts[1]),
            Expr::Pair(halves) => {
                let outer = self.element;
                self.element.pair = false;
                let pair = [self.evaluate(&halves[0])?, self.evaluate(&halves[1])?];
                self.element = outer;
                Ok(RowValue::Pair(Rc::new(pair)))
            }
            Expr::List(items) => Ok(RowValue::List(self.all(items)?.into())),
            Expr::Comprehension(item, clauses) => {
                let mut items = Vec::new();
                self.comprehend(item, clauses, &mut items)?;
                Ok(RowValue::List(items.into()))
            }
            Expr::Call(name, arguments) => {
                let arguments = self.all(arguments)?;
                if name == "random" { self.random_within(&arguments) } else { value::call(name, &arguments) }
            }
        }
    }

    pub fn holds(&mut self, expr: &'a Expr) -> Result<bool, String> {
        self.evaluate(expr)?.is_true()
    }

    fn all(&mut self, exprs: &'a [Expr]) -> Result<Vec<RowValue>, String> {
        exprs.iter().map(|expr| self.evaluate(expr)).collect()
    }

    fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find_map(|(known, parameter)| (*known == name).then_some(parameter))
    }

    fn look_up(&mut self, name: &str) -> Result<RowValue, String> {
        if let Some((_, value)) = self.variables.iter().rfind(|(known, _)| *known == name) {
            return Ok((*value).into());
        }
        let in_block = (self.thread % self.block_size) as i128;
        Ok(match (self.parameter(name), name) {
            (Some(Parameter::Values(values)), _) => values[self.thread].clone(),
            (Some(Parameter::Memory(list)), _) => list.clone(),
            (_, "THREAD") => in_block.into(),
            (_, "LANE") => (in_block % 32).into(),
            (_, "WARP") => (in_block / 32).into(),
            (_, "BLOCK") => ((self.thread / self.block_size) as i128).into(),
            (_, "SEED") => i128::from(self.seed).into(),
            (_, "true") => 1.into(),
            (_, "false") => 0.into(),
            (_, "inf") => f64::INFINITY.into(),
            (_, "nan") => f64::NAN.into(),
            (_, "pi") => std::f64::consts::PI.into(),
            (_, "_") => RowValue::Any,
            (_, "native") => RowValue::Native,
            (_, "random") => {
                let Element { format, pair } = self.element;
                let mut draw = || RowValue::Encoded(format, format.random(self.rng));
                if pair { RowValue::Pair(Rc::new([draw(), draw()])) } else { draw() }
            }
            _ => return Err(format!("`{name}` is not a known word or an earlier parameter")),
        })
    }

    fn index(&mut self, base: &'a Expr, index: &'a Expr) -> Result<RowValue, String> {
        let index = self.evaluate(index)?.int()?;
        let pick = |items: &[RowValue]| {
            let item = usize::try_from(index).ok().and_then(|index| items.get(index));
            item.cloned().ok_or_else(|| format!("index {index} is outside 0..{}", items.len()))
        };
        if let Expr::Name(name) = base
            && let Some(Parameter::Values(values)) = self.parameter(name)
        {
            return pick(values);
        }
        pick(self.evaluate(base)?.items()?)
    }

    fn comprehend(&mut self, item: &'a Expr, clauses: &'a [Clause], items: &mut Vec<RowValue>) -> Result<(), String> {
        match clauses {
            [] => items.push(self.evaluate(item)?),
            [Clause::If(condition), rest @ ..] => {
                if self.holds(condition)? {
                    self.comprehend(item, rest, items)?;
                }
            }
            [Clause::For(name, range), rest @ ..] => {
                let RowValue::Range { from: Number::Int(from), to: Number::Int(to), inclusive } =
                    self.evaluate(range)?
                else {
                    return Err(format!("`for {name} in` needs a range of integers, such as `0..32`"));
                };
                if to.saturating_sub(from).saturating_add(items.len() as i128) > MAX_LIST_LENGTH {
                    return Err(format!("a list may have {MAX_LIST_LENGTH} elements"));
                }
                for value in from..to.saturating_add(inclusive.into()) {
                    self.variables.push((name, value));
                    self.comprehend(item, rest, items)?;
                    self.variables.pop();
                }
            }
        }
        Ok(())
    }

    fn random_within(&mut self, bounds: &[RowValue]) -> Result<RowValue, String> {
        match bounds {
            [end] if end.int()? > 0 => Ok(self.rng.i128(0..end.int()?).into()),
            [from, to] => {
                let (from, to) = (from.number()?.to_float(), to.number()?.to_float());
                Ok((from + (to - from) * self.rng.f64()).into())
            }
            _ => Err("`random(…)` takes a positive integer, or two bounds".into()),
        }
    }
}
