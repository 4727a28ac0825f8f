//! Writes chains as kernels, in IR that LLVM 15 and all later ones read.

use super::chain::{Argument, Chain, Control, Operand, Passing, Step};
use crate::execution::eval::DataLayout;
use crate::languages::ir::{FloatType, Type};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

/// The evaluator's data layout. Modules state none, so that each LLVM uses its own, and all agree with this one on the
/// types in use.
pub const LAYOUT: &str = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64";

/// The alignment of each value in `%in` and `%out`.
const SLOT: u64 = 16;

const BRANCH: (&str, &str) = (
    "br label %$l.before\n$l.before:\nbr i1 $c, label %$l.then, label %$l.after\n$l.then:",
    "br label %$l.after\n$l.after:\n%$l = phi $T [ $r, %$l.then ], [ $f, %$l.before ]",
);
const LOOP: (&str, &str) = (
    "br label %$l.before\n$l.before:\n%$l.count = and i32 $c, 7\nbr label %$l.loop\n$l.loop:\n\
     %$l.turn = phi i32 [ 0, %$l.before ], [ %$l.next, %$l.loop ]\n$0 = phi $T [ $f, %$l.before ], [ $r, %$l.loop ]",
    "%$l.next = add i32 %$l.turn, 1\n%$l.again = icmp ult i32 %$l.turn, %$l.count\n\
     br i1 %$l.again, label %$l.loop, label %$l.after\n$l.after:",
);

pub fn layout() -> DataLayout {
    DataLayout::new(LAYOUT)
}

impl Chain {
    /// Returns the kernel's text, and adds what it needs to `globals`.
    pub fn write(&self, symbol: &str, globals: &mut IndexSet<String>) -> String {
        Kernel::new(self, symbol).text(globals)
    }
}

/// The type in which a value is loaded and stored. Accesses of odd widths are tested apart, and would hide the rest.
pub fn container(ty: &Type) -> Type {
    match ty.scalar() {
        Type::Int(bits) => ty.with_scalar(Type::Int(bits.next_power_of_two().max(8))),
        _ => ty.clone(),
    }
}

fn mangled(ty: &Type) -> String {
    match ty {
        Type::Vector(lanes, lane) => format!("v{lanes}{}", mangled(lane)),
        Type::Float(FloatType::BFloat) => "bf16".to_owned(),
        Type::Float(format) => format!("f{}", format.bits()),
        Type::Pointer(space) => format!("p{space}"),
        _ => ty.to_string(),
    }
}

/// Where a program's values lie. The kernel's parameters are `%in`, `%out`, and then the arguments that are passed
/// directly.
pub struct Interface<'a> {
    /// The arguments, each with its offset in `%in` or `%out` if it lies there.
    pub arguments: IndexMap<&'a Argument, u64>,
    /// The steps whose results are stored, each with its offset in `%out`.
    results: Vec<(usize, u64)>,
    pub in_size: u64,
    pub out_size: u64,
}

impl<'a> Interface<'a> {
    pub fn of(program: &'a Chain) -> Self {
        let (layout, mut in_size, mut out_size) = (layout(), 0, 0);
        let take = |end: &mut u64, ty: &Type| {
            std::mem::replace(end, *end + layout.size(&container(ty)).next_multiple_of(SLOT))
        };
        let arguments = program.arguments().unique().map(|argument| match argument.passing {
            Passing::Loaded => (argument, take(&mut in_size, &argument.ty)),
            Passing::Buffer => (argument, take(&mut out_size, &argument.ty)),
            Passing::Parameter | Passing::Byval => (argument, 0),
        });
        let arguments = arguments.collect();
        let stored = program.roots().into_iter().filter(|root| program.steps[*root].ty != Type::Void);
        let results = stored.map(|root| (root, take(&mut out_size, &program.steps[root].ty))).collect();
        Self { arguments, results, in_size, out_size }
    }
}

struct Kernel<'a> {
    program: &'a Chain,
    symbol: &'a str,
    interface: Interface<'a>,
    lines: Vec<String>,
}

impl<'a> Kernel<'a> {
    fn new(program: &'a Chain, symbol: &'a str) -> Self {
        Self { program, symbol, interface: Interface::of(program), lines: Vec::new() }
    }

    fn text(mut self, globals: &mut IndexSet<String>) -> String {
        let mut parameters = vec!["ptr %in".to_owned(), "ptr %out".to_owned()];
        for (index, (Argument { passing, ty, .. }, offset)) in self.interface.arguments.clone().into_iter().enumerate()
        {
            let name = format!("%x{index}");
            match passing {
                Passing::Loaded => self.load(&name, ty, offset),
                Passing::Buffer => self.lines.push(format!("{name} = getelementptr i8, ptr %out, i64 {offset}")),
                Passing::Parameter => parameters.push(format!("{ty} {name}")),
                Passing::Byval => parameters.push(format!("ptr byval({ty}) align {} {name}", layout().align(ty))),
            }
        }
        for (index, step) in self.program.steps.iter().enumerate() {
            let text = self.step(index, step);
            self.lines.push(text);
            globals.extend(Vec::from_iter(step.template.globals.iter().map(|global| self.filled(global, index, step))));
        }
        for (root, offset) in self.interface.results.clone() {
            self.store(format!("%v{root}"), &self.program.steps[root].ty, offset);
        }
        let (parameters, body) = (parameters.join(", "), self.lines.join("\n"));
        format!("define ptx_kernel void @{}({parameters}) {{\n{body}\nret void\n}}", self.symbol)
    }

    /// Writes the pointer operand and the alignment of a load or a store at this offset.
    fn place(&mut self, value: &str, base: &str, offset: u64, ty: &Type) -> String {
        let align = layout().align(ty).min(SLOT);
        if offset == 0 {
            return format!("ptr {base}, align {align}");
        }
        self.lines.push(format!("{value}.slot = getelementptr i8, ptr {base}, i64 {offset}"));
        format!("ptr {value}.slot, align {align}")
    }

    fn load(&mut self, name: &str, ty: &Type, offset: u64) {
        let wide = container(ty);
        let place = self.place(name, "%in", offset, &wide);
        self.lines.push(match wide == *ty {
            true => format!("{name} = load {ty}, {place}"),
            false => format!("{name}.wide = load {wide}, {place}\n{name} = trunc {wide} {name}.wide to {ty}"),
        });
    }

    fn store(&mut self, name: String, ty: &Type, offset: u64) {
        let wide = container(ty);
        let place = self.place(&name, "%out", offset, &wide);
        self.lines.push(match wide == *ty {
            true => format!("store {ty} {name}, {place}"),
            false => format!("{name}.wide = zext {ty} {name} to {wide}\nstore {wide} {name}.wide, {place}"),
        });
    }

    fn value(&self, operand: &Operand) -> String {
        match operand {
            Operand::Argument(it) => {
                format!("%x{}", self.interface.arguments.get_index_of(it).expect("all are listed"))
            }
            Operand::Constant(constant) => constant.to_string(),
            Operand::Step(index) => format!("%v{index}"),
        }
    }

    fn step(&self, index: usize, step: &Step) -> String {
        let text = &step.template.text;
        let Some((control, (first, steering))) = step.control.zip(step.operands.first().zip(step.operands.last()))
        else {
            return self.filled(text, index, step);
        };
        let ((before, after), renamed) = match control {
            Control::Branch => (BRANCH, ("$r", "%$l.taken")),
            Control::Loop => (LOOP, ("$0", "%$l.carried")),
        };
        let text = format!("{before}\n{text}\n{after}").replace(renamed.0, renamed.1);
        self.filled(&text.replace("$f", &self.value(first)).replace("$c", &self.value(steering)), index, step)
    }

    fn filled(&self, template: &str, index: usize, step: &Step) -> String {
        let mut text = (template.replace("$r", "%$l").replace("$g", &format!("{}_$l", self.symbol)))
            .replace("$l", &format!("v{index}"))
            .replace("$T", &step.ty.to_string())
            .replace("$M", &mangled(&step.ty));
        for (position, operand) in step.operands.iter().enumerate() {
            let ty = self.program.type_of(operand);
            text = (text.replace(&format!("${position}"), &self.value(operand)))
                .replace(&format!("$t{position}"), &ty.to_string())
                .replace(&format!("$m{position}"), &mangled(&ty))
                .replace(&format!("$b{position}"), &ty.with_scalar(Type::BOOL).to_string());
        }
        text
    }
}
