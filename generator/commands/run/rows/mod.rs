//! Evaluates the rows of a behaviour test to each thread's inputs and expected outputs.

mod eval;
mod syntax;
mod tokens;
mod value;

use self::eval::{Parameter, Scope};
pub use self::syntax::Definitions;
use self::syntax::{Expr, TestRow};
use self::value::RowValue;
use super::bundle::{Rule, Want};
use super::format::{Format, Number};
use crate::base::text::count;

/// A value's type: one number, or two that are packed.
#[derive(Clone, Copy, Debug)]
pub struct Element {
    pub format: Format,
    pub pair: bool,
}

impl Element {
    pub const COUNT: Element = Element { format: Format::Unsigned(32), pair: false };

    pub fn numbers(self) -> usize {
        1 + usize::from(self.pair)
    }

    pub fn bytes(self) -> usize {
        self.numbers() * self.format.bytes()
    }

    fn split(self, value: &RowValue) -> Result<Vec<RowValue>, String> {
        match (self.pair, value) {
            (false, _) => Ok(vec![value.clone()]),
            (true, RowValue::Pair(halves)) => Ok(halves.to_vec()),
            (true, RowValue::Bits(bits)) => {
                Ok(vec![RowValue::Bits(bits & 0xffff), RowValue::Bits(bits >> 16 & 0xffff)])
            }
            (true, RowValue::Any | RowValue::Native) => Ok(vec![value.clone(); 2]),
            (true, _) => Err("a packed type needs a pair `(low, high)` or `bits(…)`".into()),
        }
    }

    fn encode(self, value: &RowValue) -> Result<u64, String> {
        match value {
            RowValue::Bits(bits) => Ok(bits & self.format.mask()),
            RowValue::Encoded(format, bits) if *format == self.format => Ok(*bits),
            _ => self.format.encode(value.number()?),
        }
    }

    /// Appends the value's bits, and returns it rounded to this type.
    fn store(self, value: &RowValue, numbers: &mut Vec<u64>) -> Result<RowValue, String> {
        for part in self.split(value)? {
            numbers.push(self.encode(&part)?);
        }
        let held = |back| RowValue::Encoded(self.format, numbers[numbers.len() - back]);
        Ok(if self.pair { RowValue::Pair([held(2), held(1)].into()) } else { held(1) })
    }

    fn expect(self, value: &RowValue, wants: &mut Vec<Want>) -> Result<(), String> {
        let rank = |bound| {
            Ok::<_, String>(if let (Number::Int(int), false) = (bound, self.format.is_float()) {
                int
            } else {
                self.format.rank(self.format.encode(bound)?)
            })
        };
        for part in self.split(value)? {
            wants.push(match part {
                RowValue::Any => Want::Loosely(Rule::Any),
                RowValue::Native => Want::Loosely(Rule::Native),
                RowValue::Bits(_) => Want::Exactly(self.encode(&part)?),
                RowValue::Range { from, to, inclusive } => {
                    Want::Loosely(Rule::Ranks(rank(from)?, rank(to)? - i128::from(!inclusive)))
                }
                _ => match self.encode(&part)? {
                    bits if self.format.is_nan(bits) => Want::Loosely(Rule::Nan),
                    bits => Want::Exactly(bits),
                },
            });
        }
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    /// The name of the array that the input is an element of.
    pub array: Option<Box<str>>,
    pub element: Element,
    /// Whether each block has its own copy of a pointer's memory. It is `None` if the input is not a pointer.
    pub memory_per_block: Option<bool>,
}

/// What the rows of one test are evaluated against.
pub struct Shape<'a> {
    pub inputs: &'a [Input],
    pub results: &'a [Element],
    pub returns_array: bool,
    pub block_size: usize,
    pub blocks: usize,
    pub active: Option<&'a str>,
    pub definitions: &'a Definitions,
}

/// One evaluation of a row.
pub struct Draw {
    pub text: String,
    /// Each thread's numbers for each parameter. A pointer's number is the index of the element that it points to.
    pub arguments: Vec<Vec<u64>>,
    /// The memory of each parameter, which is empty unless the parameter is a pointer.
    pub memories: Vec<Memory>,
    pub active: Vec<bool>,
    /// Each thread's expected numbers for each result.
    pub results: Vec<Vec<Want>>,
}

#[derive(Default)]
pub struct Memory {
    pub before: Vec<u64>,
    /// The expected contents of each copy of the memory.
    pub after: Vec<Vec<Want>>,
}

/// The value of an expression that depends on no thread.
pub fn constant(text: &str) -> Result<f64, String> {
    let expr = Definitions::default().expression(text)?;
    Ok(scope(&mut fastrand::Rng::with_seed(0), 1).evaluate(&expr)?.number()?.to_float())
}

fn scope(rng: &mut fastrand::Rng, block_size: usize) -> Scope<'_> {
    Scope {
        seed: rng.u64(..),
        rng,
        block_size,
        thread: 0,
        element: Element::COUNT,
        parameters: Vec::new(),
        variables: Vec::new(),
    }
}

impl Shape<'_> {
    /// The inputs that each of a row's arguments gives: one, or the elements of an array.
    fn arguments(&self) -> impl Iterator<Item = &[Input]> {
        self.inputs.chunk_by(|a, b| a.array.is_some() && a.array == b.array)
    }

    /// Evaluates a row once, or `repeat` times if it is random.
    pub fn draws(&self, text: &str, repeat: usize, rng: &mut fastrand::Rng) -> Result<Vec<Draw>, String> {
        let row = self.definitions.row(text)?;
        let active = self.active.map(|text| self.definitions.expression(text)).transpose()?;
        let pointers = self.inputs.iter().filter(|input| input.memory_per_block.is_some()).count();
        let (parameters, results) = (self.arguments().count(), if self.returns_array { 1 } else { self.results.len() });
        if row.arguments.len() != parameters {
            let (given, needed) = (count(row.arguments.len(), "argument"), count(parameters, "parameter"));
            return Err(format!("it has {given} for {needed}"));
        }
        if !(results..=results + pointers).contains(&row.outcomes.len()) {
            let (given, results) = (count(row.outcomes.len(), "value"), count(results, "result"));
            return Err(format!("it has {given} after `->` for {results} and {}", count(pointers, "pointer")));
        }
        let times = if row.is_random { repeat } else { 1 };
        (0..times).map(|_| self.draw(text, &row, active.as_ref(), scope(rng, self.block_size))).collect()
    }

    fn draw<'a>(
        &'a self,
        text: &str,
        row: &'a TestRow,
        active: Option<&'a Expr>,
        mut scope: Scope<'a>,
    ) -> Result<Draw, String> {
        let threads = self.block_size * self.blocks;
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut draw =
            Draw { text, arguments: Vec::new(), memories: Vec::new(), active: Vec::new(), results: Vec::new() };
        for (inputs, expr) in self.arguments().zip(&row.arguments) {
            let (input, mut numbers, mut memory) = (&inputs[0], Vec::new(), Memory::default());
            (scope.element, scope.thread) = (input.element, 0);
            if let Some(array) = &input.array {
                let lists = each_thread(&mut scope, threads, |scope| elements(scope, expr, inputs.len()))?;
                let mut held = vec![Vec::new(); threads];
                for (index, input) in inputs.iter().enumerate() {
                    let values = lists.iter().map(|list| input.element.store(&list[index], &mut numbers));
                    let values = values.collect::<Result<Vec<_>, _>>()?;
                    held.iter_mut().zip(&values).for_each(|(list, value)| list.push(value.clone()));
                    scope.parameters.push((&input.name, Parameter::Values(values)));
                    draw.arguments.push(std::mem::take(&mut numbers));
                    draw.memories.push(Memory::default());
                }
                let lists = held.into_iter().map(|list| RowValue::List(list.into()));
                scope.parameters.push((array, Parameter::Values(lists.collect())));
                continue;
            }
            let parameter = if input.memory_per_block.is_some() {
                let list = scope.evaluate(list_of(expr))?;
                let held = list.items()?.iter().map(|item| input.element.store(item, &mut memory.before));
                let held = held.collect::<Result<Vec<_>, _>>()?;
                numbers = each_thread(&mut scope, threads, |scope| match offset_of(expr, scope)? {
                    index if (0..held.len() as i128).contains(&index) => Ok(index as u64),
                    index => Err(format!("`{}` leads to element {index} of {}", input.name, held.len())),
                })?;
                Parameter::Memory(RowValue::List(held.into()))
            } else {
                Parameter::Values(each_thread(&mut scope, threads, |scope| {
                    input.element.store(&scope.evaluate(expr)?, &mut numbers)
                })?)
            };
            scope.parameters.push((&input.name, parameter));
            draw.arguments.push(numbers);
            draw.memories.push(memory);
        }
        draw.active = each_thread(&mut scope, threads, |scope| active.map_or(Ok(true), |active| scope.holds(active)))?;

        let mut outcomes = row.outcomes.iter();
        for (results, expr) in self.results.chunk_by(|_, _| self.returns_array).zip(&mut outcomes) {
            let mut wants = vec![Vec::new(); results.len()];
            each_thread(&mut scope, threads, |scope| {
                let values = match (draw.active[scope.thread], self.returns_array) {
                    (false, _) => vec![RowValue::Bits(0); results.len()],
                    (true, false) => vec![scope.evaluate(expr)?],
                    (true, true) => elements(scope, expr, results.len())?,
                };
                values.iter().zip(&mut wants).try_for_each(|(value, wants)| results[0].expect(value, wants))
            })?;
            draw.results.extend(wants);
        }
        for (input, memory) in self.inputs.iter().zip(&mut draw.memories) {
            let Some(per_block) = input.memory_per_block else { continue };
            let expr = outcomes.next();
            for block in 0..if per_block { self.blocks } else { 1 } {
                scope.thread = block * self.block_size;
                let value = expr.map(|expr| scope.evaluate(expr)).transpose()?;
                memory.after.push(memory_after(input, &memory.before, value)?);
            }
        }
        Ok(draw)
    }
}

fn each_thread<'a, T>(
    scope: &mut Scope<'a>,
    threads: usize,
    mut work: impl FnMut(&mut Scope<'a>) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    (0..threads)
        .map(|thread| {
            scope.thread = thread;
            work(scope)
        })
        .collect()
}

/// Evaluates an array's elements: the items of a list, or else the expression once for each.
fn elements<'a>(scope: &mut Scope<'a>, expr: &'a Expr, length: usize) -> Result<Vec<RowValue>, String> {
    match scope.evaluate(expr)? {
        RowValue::List(items) if items.len() == length => Ok(items.to_vec()),
        RowValue::List(items) => Err(format!("a list has {} for an array of {length}", count(items.len(), "item"))),
        first => [Ok(first)].into_iter().chain((1..length).map(|_| scope.evaluate(expr))).collect(),
    }
}

/// Strips the offsets from a pointer expression. In `LIST + a - b` all threads share the list, and each has its own
/// offset.
fn list_of(pointer: &Expr) -> &Expr {
    match pointer {
        Expr::Binary("+" | "-", sides) => list_of(&sides[0]),
        _ => pointer,
    }
}

fn offset_of<'a>(pointer: &'a Expr, scope: &mut Scope<'a>) -> Result<i128, String> {
    match pointer {
        Expr::Binary(operator @ ("+" | "-"), sides) => {
            value::binary(operator, &offset_of(&sides[0], scope)?.into(), &scope.evaluate(&sides[1])?)?.int()
        }
        _ => Ok(0),
    }
}

fn memory_after(input: &Input, before: &[u64], value: Option<RowValue>) -> Result<Vec<Want>, String> {
    let mut wants = Vec::new();
    match value {
        None => wants.extend(before.iter().copied().map(Want::Exactly)),
        Some(RowValue::Any) => wants.resize(before.len(), Want::Loosely(Rule::Any)),
        Some(RowValue::Native) => wants.resize(before.len(), Want::Loosely(Rule::Native)),
        Some(list) => list.items()?.iter().try_for_each(|item| input.element.expect(item, &mut wants))?,
    }
    if wants.len() != before.len() {
        let (before, after) = (before.len() / input.element.numbers(), wants.len() / input.element.numbers());
        return Err(format!("`{}` has {} before the call and {after} after it", input.name, count(before, "element")));
    }
    Ok(wants)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_follow_rusts_precedence() {
        for (text, value) in [
            ("1 + 2 * 3 << 1", 14.0),
            ("6 >> 1 & 1 == 1", 1.0),
            ("-2 ** 2", -4.0),
            ("2 ** -2 + 1e-1 * 10", 1.25),
            ("-7 / 2 + 7 % 4", 0.0),
            ("0 ? 1 / 0 : 0 && 1 / 0", 0.0),
            ("0xffffffffffffffff * 0xffffffffffffffff >> 64 & 0xff", 254.0),
            ("sum([i * j for i in 0..3 for j in 1..=2 if i != 1])", 6.0),
            ("signed(0x1ff, 8) + max(1, 3, 2) + popcount(0b1011)", 5.0),
            ("f16(1.5) + as_f32(0x40000000)", 15874.0),
            ("(1, 2)[1] + low((4, 8))", 6.0),
        ] {
            assert_eq!(constant(text), Ok(value), "{text}");
        }
    }

    #[test]
    fn a_long_chain_or_a_doubling_abbreviation_is_refused() {
        assert_eq!(constant(&("1 + ".repeat(250) + "1")), Ok(251.0));
        for link in ["-", "1 + ", "1 ** "] {
            assert!(constant(&(link.repeat(100_000) + "1")).unwrap_err().contains("limit"));
        }
        let doubling = Definitions::parse(&["d(x) = x + x".to_owned()]).unwrap();
        assert!(doubling.expression(&format!("{}1{}", "d(".repeat(29), ")".repeat(29))).unwrap_err().contains("limit"));
    }
}
