//! The intrinsics that only NVVM IR has. Most take a mode, where LLVM has an intrinsic for each.
//!
//! A call goes to a function that switches on the mode, since a front end may leave it to inlining to make that constant.

use super::{Changes, ForeignCall, callee};
use crate::base::finding::Place;
use crate::languages::ir::{self, Item, ItemKind, Token};

const PAIR: &str = "{ i32, i1 }";

struct Intrinsic {
    name: &'static str,
    result: &'static str,
    parameters: &'static [&'static str],
    /// The position of the mode among the parameters.
    mode: Option<usize>,
    /// Each mode's number, and the result type and name of LLVM's intrinsic, which takes the other arguments.
    modes: &'static [(u32, &'static str, &'static str)],
}

const INTRINSICS: [Intrinsic; 6] = [
    Intrinsic {
        name: "shfl.sync.i32",
        result: PAIR,
        parameters: &["i32"; 5],
        mode: Some(1),
        modes: &[
            (0, PAIR, "shfl.sync.idx.i32p"),
            (1, PAIR, "shfl.sync.up.i32p"),
            (2, PAIR, "shfl.sync.down.i32p"),
            (3, PAIR, "shfl.sync.bfly.i32p"),
        ],
    },
    Intrinsic {
        name: "vote.sync",
        result: PAIR,
        parameters: &["i32", "i32", "i1"],
        mode: Some(1),
        modes: &[
            (0, "i1", "vote.all.sync"),
            (1, "i1", "vote.any.sync"),
            (2, "i1", "vote.uni.sync"),
            (3, "i32", "vote.ballot.sync"),
        ],
    },
    Intrinsic {
        name: "match.all.sync.i32",
        result: PAIR,
        parameters: &["i32", "i32"],
        mode: None,
        modes: &[(0, PAIR, "match.all.sync.i32p")],
    },
    Intrinsic {
        name: "match.all.sync.i64",
        result: PAIR,
        parameters: &["i32", "i64"],
        mode: None,
        modes: &[(0, PAIR, "match.all.sync.i64p")],
    },
    Intrinsic {
        name: "membar",
        result: "void",
        parameters: &["i32"],
        mode: Some(0),
        modes: &[
            (0, "void", "membar.gl"),
            (1, "void", "membar.cta"),
            (2, "void", "membar.sys"),
            (4, "void", "fence.sc.cluster"),
        ],
    },
    Intrinsic {
        name: "cluster.barrier",
        result: "void",
        parameters: &["i32"],
        mode: Some(0),
        modes: &[
            (0, "void", "barrier.cluster.arrive"),
            (1, "void", "barrier.cluster.wait"),
            (16, "void", "barrier.cluster.arrive.relaxed"),
        ],
    },
];

fn named(function: &str) -> Option<&'static Intrinsic> {
    let name = function.strip_prefix("llvm.nvvm.")?;
    INTRINSICS.iter().find(|intrinsic| intrinsic.name == name)
}

pub fn is_intrinsic(function: &str) -> bool {
    named(function).is_some()
}

struct Call<'a> {
    intrinsic: &'static Intrinsic,
    callee: Token<'a>,
    /// The mode, if the call passes a constant.
    mode: Option<i64>,
    has_its_types: bool,
}

impl<'a> Call<'a> {
    fn of(line: &[Token<'a>]) -> Option<Self> {
        let rest = callee(line)?;
        let (intrinsic, arguments) = (named(&rest[0].name())?, ir::arguments(&rest[1..]));
        let mode = intrinsic.mode.and_then(|position| arguments.get(position)?.last()?.text.parse().ok());
        let result = Vec::from_iter(ir::lex(intrinsic.result).map(|token| token.text));
        let before = Vec::from_iter(line[..line.len() - rest.len()].iter().map(|token| token.text));
        let has_its_types = before.ends_with(&result)
            && arguments.iter().map(|argument| argument[0].text).eq(intrinsic.parameters.iter().copied());
        Some(Self { intrinsic, callee: rest[0], mode, has_its_types })
    }

    fn modes(&self) -> impl Iterator<Item = &'static (u32, &'static str, &'static str)> {
        self.intrinsic.modes.iter().filter(|(number, ..)| self.mode.is_none_or(|mode| mode == i64::from(*number)))
    }

    fn fault(&self) -> Option<String> {
        let Intrinsic { result, parameters, modes, .. } = self.intrinsic;
        if !self.has_its_types {
            return Some(format!("has the type `{result} ({})` in NVVM IR", parameters.join(", ")));
        }
        let known = crate::base::text::either(modes.iter().map(|(number, ..)| number));
        let mode = self.mode?;
        self.modes().next().is_none().then(|| format!("has no mode {mode}; use {known}"))
    }

    /// Defines the function that stands in for the call. It traps on an unknown mode.
    fn define(&self, name: &str, changes: &mut Changes) {
        let Intrinsic { result, parameters, mode, .. } = self.intrinsic;
        let typed = Vec::from_iter(parameters.iter().enumerate().map(|(index, ty)| format!("{ty} %{index}")));
        let is_passed = |index: &usize| Some(*index) != *mode;
        let passed = itertools::join((0..typed.len()).filter(is_passed).map(|index| &typed[index]), ", ");
        let types = itertools::join((0..typed.len()).filter(is_passed).map(|index| parameters[index]), ", ");
        let (mut cases, mut blocks) = (String::new(), String::new());
        for (number, ty, own) in self.modes() {
            let own = format!("llvm.nvvm.{own}");
            let call = format!("call {ty} @{own}({passed})");
            let body = match *ty {
                "void" => format!("{call}\nret void"),
                PAIR => format!("%pair{number} = {call}\nret {PAIR} %pair{number}"),
                _ => format!(
                    "%part{number} = {call}\n\
                     %pair{number} = insertvalue {PAIR} zeroinitializer, {ty} %part{number}, {}\n\
                     ret {PAIR} %pair{number}",
                    u8::from(*ty == "i1")
                ),
            };
            cases += &format!("i32 {number}, label %mode{number} ");
            blocks += &format!("mode{number}:\n{body}\n");
            changes.added.insert(own.clone(), format!("declare {ty} @{own}({types}) convergent"));
        }
        if let (Some(position), None) = (mode, self.mode) {
            let unknown = "unknown:\ncall void @llvm.trap()\nunreachable";
            blocks = format!("entry:\nswitch i32 %{position}, label %unknown [ {cases}]\n{unknown}\n{blocks}");
            changes.added.insert("llvm.trap".to_owned(), "declare void @llvm.trap()".to_owned());
        }
        let head = format!("define internal {result} @{name}({}) alwaysinline convergent", typed.join(", "));
        changes.added.insert(name.to_owned(), format!("{head} {{\n{blocks}}}"));
    }
}

pub fn translate(line: &[Token], changes: &mut Changes) {
    if let Some(call) = Call::of(line).filter(|call| call.fault().is_none()) {
        let mode = call.mode.map_or(String::new(), |mode| format!(".{mode}"));
        let name = format!("ptxshim.nvvm.{}{mode}", call.intrinsic.name);
        call.define(&name, changes);
        changes.edits.push((call.callee.span, format!("@{name}")));
    }
}

pub fn calls(text: &str) -> Vec<ForeignCall> {
    let in_function = |function: &Item| {
        let (tokens, place) = (Vec::from_iter(function.tokens()), function.global_name().unwrap_or_default());
        let foreign = |call: Call| ForeignCall {
            place: Place::function(&place),
            name: call.callee.name().into_owned(),
            fault: call.fault(),
        };
        Vec::from_iter(ir::lines(&tokens).filter_map(Call::of).map(foreign))
    };
    ir::items(text).iter().filter(|item| item.kind == ItemKind::Definition).flat_map(in_function).collect()
}
