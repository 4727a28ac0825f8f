//! A finished command, and assertions about it.

use std::process::{Command, Output};

pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        Self::from_output(command.output().unwrap(), format!("{:?}", command.get_args().collect::<Vec<_>>()))
    }

    pub fn from_output(output: Output, command: String) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr), command }
    }

    #[track_caller]
    fn check(self, holds: bool, expected: String) -> Self {
        assert!(
            holds,
            "expected {expected} from {}\nstatus: {:?}\n{}\n{}",
            self.command, self.status, self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        let holds = self.status == Some(status);
        self.check(holds, format!("exit status {status}"))
    }

    #[track_caller]
    pub fn passes(self) -> Self {
        self.exits(0)
    }

    /// Asserts exit status 1, nothing on standard output, and each phrase on standard error.
    #[track_caller]
    pub fn refuses(self, phrases: &[&str]) -> Self {
        let is_silent = self.stdout.is_empty();
        self.exits(1).check(is_silent, "no output".into()).complains(phrases)
    }

    #[track_caller]
    pub fn complains(self, phrases: &[&str]) -> Self {
        let holds = phrases.iter().all(|phrase| self.stderr.contains(phrase));
        self.check(holds, format!("{phrases:?} on standard error"))
    }

    #[track_caller]
    pub fn prints(self, phrases: &[&str]) -> Self {
        let holds = phrases.iter().all(|phrase| self.stdout.contains(phrase));
        self.check(holds, format!("{phrases:?} on standard output"))
    }

    /// Asserts how many times standard output holds `text`. Each run of white space counts as one space.
    #[track_caller]
    pub fn has(self, times: usize, text: &str) -> Self {
        let found = self.stdout.split_whitespace().collect::<Vec<_>>().join(" ").matches(text).count();
        self.check(found == times, format!("`{text}` {times} times, not {found},"))
    }

    /// Asserts that standard output holds every phrase, and that they first appear in this order.
    #[track_caller]
    pub fn prints_in_order(self, phrases: &[&str]) -> Self {
        let places: Option<Vec<usize>> = phrases.iter().map(|phrase| self.stdout.find(phrase)).collect();
        self.check(places.is_some_and(|places| places.is_sorted()), format!("{phrases:?} in this order"))
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.stdout, self.stderr))
    }
}
