//! Pipelines in the syntax of `opt -passes`: `function(sroa<modify-cfg>,instcombine),globaldce`.

use std::fmt;
use std::str::FromStr;

const DEPTH_LIMIT: usize = 64;

/// Names that stand for a whole pipeline.
const ALIASES: [&str; 6] = ["default", "lto", "lto-pre-link", "thinlto", "thinlto-pre-link", "fatlto-pre-link"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PassList(pub Vec<Pass>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pass {
    pub name: String,
    pub parameters: Vec<String>,
    /// The passes that an adaptor such as `function(…)` runs.
    pub nested: Option<PassList>,
}

impl PassList {
    /// The passes that do the work, in the order in which they are written.
    pub fn leaves(&self) -> Vec<&Pass> {
        self.0.iter().flat_map(|pass| pass.nested.as_ref().map_or(vec![pass], Self::leaves)).collect()
    }

    /// Keeps the leaf passes for which `keep` returns true. `keep` may also change them.
    pub fn retain(&mut self, keep: &mut impl FnMut(&mut Pass) -> bool) {
        self.0.retain_mut(|pass| match &mut pass.nested {
            Some(nested) => {
                nested.retain(keep);
                !nested.0.is_empty()
            }
            None => keep(pass),
        });
    }

    /// Drops every pass called `unwanted`. For `name<parameter>`, it switches that parameter off instead.
    pub fn leave_out(&mut self, unwanted: &str) {
        let (name, parameters) = split_parameters(unwanted);
        self.retain(&mut |pass| {
            if pass.name == name {
                let switched = pass.parameters.iter_mut().filter(|parameter| parameters.contains(parameter));
                switched.for_each(|parameter| parameter.insert_str(0, "no-"));
            }
            pass.name != name || !parameters.is_empty()
        });
    }

    /// Whether the pipeline holds an alias such as `default<O2>`, whose passes only an LLVM can list.
    pub fn has_alias(&self) -> bool {
        self.leaves().iter().any(|pass| ALIASES.contains(&pass.name.as_str()))
    }

    /// Reads up to a closing parenthesis or the end.
    fn read(rest: &mut &str, depth: usize) -> Option<Self> {
        let mut passes = Vec::new();
        while !rest.is_empty() && !rest.starts_with(')') {
            let (word, after) = rest.split_at(rest.find([',', '(', ')']).unwrap_or(rest.len()));
            let (name, parameters) = split_parameters(word.trim());
            let mut pass = Pass { name: name.to_owned(), parameters, nested: None };
            *rest = after;
            if depth < DEPTH_LIMIT && after.starts_with('(') {
                *rest = &after[1..];
                pass.nested = Some(Self::read(rest, depth + 1)?);
                *rest = rest.strip_prefix(')')?.trim_start();
            }
            passes.push(Some(pass).filter(|pass| !pass.name.is_empty())?);
            *rest = rest.strip_prefix(',').unwrap_or(rest);
        }
        Some(Self(passes))
    }
}

fn split_parameters(word: &str) -> (&str, Vec<String>) {
    let Some((name, list)) = word.strip_suffix('>').and_then(|open| open.split_once('<')) else {
        return (word, Vec::new());
    };
    (name.trim_end(), list.split(';').filter(|parameter| !parameter.is_empty()).map(str::to_owned).collect())
}

impl FromStr for PassList {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let mut rest = typed.trim();
        match Self::read(&mut rest, 0) {
            Some(list) if rest.is_empty() => Ok(list),
            _ => Err(format!(
                "`{typed}` is not a pipeline; write one as for `opt -passes`, such as \"function(sroa),globaldce\""
            )),
        }
    }
}

impl fmt::Display for PassList {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&itertools::join(&self.0, ","))
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)?;
        if !self.parameters.is_empty() {
            write!(f, "<{}>", self.parameters.join(";"))?;
        }
        self.nested.as_ref().map_or(Ok(()), |nested| write!(f, "({nested})"))
    }
}

#[cfg(test)]
mod tests {
    use super::PassList;

    fn without(pipeline: &str, unwanted: &str) -> String {
        let mut list: PassList = pipeline.parse().unwrap();
        list.leave_out(unwanted);
        list.to_string()
    }

    #[test]
    fn an_adaptor_goes_with_its_last_pass() {
        assert_eq!(without("a,cgscc(function<x>(b<y>)),function(b, c)", "b"), "a,function(c)");
    }

    #[test]
    fn a_parameter_is_switched_off() {
        assert_eq!(without("s<t;no-u>,s<no-t>,r<t>", "s<t>"), "s<no-t;no-u>,s<no-t>,r<t>");
    }

    #[test]
    fn a_space_before_the_parameters_is_no_part_of_the_name() {
        assert_eq!(without("a <>,b <c>,d", "b"), "a,d");
    }

    #[test]
    fn broken_pipelines_are_rejected() {
        for typed in ["a(", "a)", "a,,b", "(a)", &"a(".repeat(10_000)] {
            assert!(typed.parse::<PassList>().is_err(), "{typed}");
        }
    }
}
