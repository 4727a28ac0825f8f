//! A Rust block under construction.

#[derive(Default)]
pub struct Code {
    /// Each expression, with the pattern that a `let` binds it to.
    statements: Vec<(Option<String>, String)>,
}

impl Code {
    pub fn bind(&mut self, pattern: impl Into<String>, expression: impl Into<String>) {
        self.statements.push((Some(pattern.into()), expression.into()));
    }

    /// Binds `name` to the expression, unless the expression is that name.
    pub fn rebind(&mut self, name: &str, expression: String) {
        if expression != name {
            self.bind(name, expression);
        }
    }

    /// Adds a whole statement, which must include its semicolon if it needs one.
    pub fn push(&mut self, statement: impl Into<String>) {
        self.statements.push((None, statement.into()));
    }

    /// Returns the lines of the block, with `tail` as its value.
    pub fn finish(mut self, mut tail: Option<String>) -> String {
        while self.statements.last().is_some_and(|(pattern, _)| pattern.is_some() && *pattern == tail) {
            tail = self.statements.pop().map(|(_, expression)| expression);
        }
        let lines = self.statements.into_iter().map(|(pattern, expression)| match pattern {
            Some(pattern) => format!("let {pattern} = {expression};"),
            None => expression,
        });
        itertools::join(lines.chain(tail), "\n")
    }
}
