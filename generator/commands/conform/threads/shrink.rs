//! Lists smaller programs. Removing a statement, or the control flow around one, never parts threads that were together,
//! so each is as well defined as the original.

use super::statement::{self, Statement};
use super::{THREADS, Threaded};

impl Threaded {
    /// The smaller programs to try, starting with those that remove the most.
    pub fn smaller(&self) -> Vec<Self> {
        let parts = statement::all(&self.body).into_iter().map(|it| vec![it.clone()]).filter(|it| !has_jump(it));
        let mut bodies = Vec::from_iter(parts.chain(smaller(&self.body)).filter(|body| *body != self.body));
        bodies.sort_by_key(|body| statement::all(body).len());
        let with_all_threads = (self.live < THREADS).then(|| Self { live: THREADS, ..self.clone() });
        with_all_threads.into_iter().chain(bodies.into_iter().map(|body| Self { body, ..self.clone() })).collect()
    }
}

/// A body with a jump stays in its loop or function, since the jump would get another target.
fn has_jump(body: &[Statement]) -> bool {
    statement::all(body).into_iter().any(|it| matches!(it, Statement::Jump(..)))
}

fn smaller(body: &[Statement]) -> Vec<Vec<Statement>> {
    let replaced = |index: usize, by: Vec<Statement>| [&body[..index], &by, &body[index + 1..]].concat();
    let at = |index: usize| substitutes(&body[index]).into_iter().map(move |by| replaced(index, by));
    (0..body.len()).flat_map(at).collect()
}

fn substitutes(statement: &Statement) -> Vec<Vec<Statement>> {
    let mut all = vec![Vec::new()];
    for (index, body) in statement.bodies().into_iter().enumerate() {
        if matches!(statement, Statement::If(..) | Statement::Switch { .. }) || !has_jump(body) {
            all.push(body.clone());
        }
        for body in smaller(body) {
            let mut changed = statement.clone();
            *changed.bodies_mut()[index] = body;
            all.push(vec![changed]);
        }
    }
    match statement {
        Statement::Loop { repeats, head: Some(_), body } => {
            all.push(vec![Statement::Loop { repeats: *repeats, head: None, body: body.clone() }]);
        }
        Statement::Broadcast(memory, barrier, Some(_)) => all.push(vec![Statement::Broadcast(*memory, *barrier, None)]),
        Statement::Exchange(_, barrier, _) | Statement::Broadcast(_, barrier, None) => {
            all.push(vec![Statement::Barrier(*barrier)]);
        }
        _ => {}
    }
    all
}
