//! Writes CI pipelines. Both services run the same shell steps, from `templates/ci/steps/`.

use super::{render, shell_quoted};
use crate::base::error::{Error, Result};
use crate::base::text;
use serde_json::{Map, Value, json};

const STEPS: [&str; 9] = ["build", "generated", "test", "emulate", "check", "launch", "review", "bundle", "newest"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Service {
    /// A workflow for GitHub Actions
    Github,
    /// A pipeline for Buildkite
    Buildkite,
}

impl Service {
    /// The most jobs that one step's list may make.
    pub fn job_limit(self) -> u32 {
        match self {
            Self::Github => 256,
            Self::Buildkite => 20,
        }
    }
}

/// Where the pipeline gets ptxshim.
pub enum Source {
    Git(String),
    Folder(String),
    /// The path or the URL of a wheel.
    Wheel(String),
    /// A requirement that pip looks up in the user's own index.
    Requirement(String),
}

/// How the cells are spread over jobs.
pub enum Parts {
    Toolchains(Vec<String>),
    Shards(u32),
}

/// The settings of a CI pipeline. Its paths are relative to the top of the repository.
pub struct Pipeline {
    pub service: Service,
    /// The arguments that print this pipeline again.
    pub command: Vec<String>,
    pub source: Source,
    pub matrix: String,
    pub lock: String,
    pub generated: String,
    /// Whether `generated` is known to be committed. Otherwise the pipeline asks git.
    pub is_committed: bool,
    pub branch: String,
    pub parts: Parts,
    /// The arguments that narrow the matrix.
    pub toolchains: Vec<String>,
    pub targets: Vec<String>,
    pub shims: Vec<String>,
    /// Whether a kernel that the PTX machine skips fails the pipeline.
    pub denies_skips: bool,
    /// Git's patterns for the project's own modules, which `check` is run on.
    pub modules: Vec<String>,
    /// The folder of the `compile_commands.json` that `check` reads.
    pub build: Option<String>,
    /// The shell command that writes that file, if it is not CMake's usual one.
    pub configure: Option<String>,
    pub clang_flags: Vec<String>,
    /// Whether the matrix lists launches.
    pub has_launches: bool,
    /// The toolchain that the newest LLVM is compared with.
    pub reference: String,
    /// The machines to run on: labels on GitHub, and a queue or `KEY=VALUE` tags on Buildkite.
    pub runner: Vec<String>,
    pub gpu: Option<Vec<String>>,
}

fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./,:=+@".contains(c));
    if is_plain { word.to_owned() } else { shell_quoted(word) }
}

/// Quotes words for the shell, with a space before each.
fn shell_words<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    words.into_iter().map(|word| format!(" {}", shell_word(word))).collect()
}

impl Pipeline {
    pub fn to_yaml(&self) -> Result<String> {
        // Both services expand `{{ … }}` before any quoting is read.
        let is_unquotable = |word: &&String| {
            word.contains("{{") || word.contains(|c: char| c.is_control() || c.is_whitespace() && c != ' ')
        };
        if let Some(word) = self.command.iter().chain([&self.matrix]).find(is_unquotable) {
            return Err(Error::new(format!(
                "{word:?} cannot stand in a pipeline: it holds `{{{{` or a control character"
            )));
        }
        let template = match self.service {
            Service::Github => "ci/github",
            Service::Buildkite => "ci/buildkite",
        };
        let (parts, part_cache) = match &self.parts {
            Parts::Toolchains(names) => (names.clone(), String::new()),
            Parts::Shards(count) => ((1..=*count).map(|index| index.to_string()).collect(), format!("-of-{count}")),
        };
        let data = json!({
            "command": format!("ptxshim{}", shell_words(&self.command)),
            "version": env!("CARGO_PKG_VERSION"),
            "branch": json!(self.branch).to_string(),
            "lock": format!("'{}'", self.lock.replace('\'', "''")),
            "parts": parts.iter().map(|part| json!(part).to_string()).collect::<Vec<_>>(),
            "part_cache": format!("${{{{ matrix.part }}}}{part_cache}"),
            "runner": self.machines(&self.runner, &["ubuntu-latest"], &[]),
            "gpu": self.gpu.as_ref().map(|labels| self.machines(labels, &["self-hosted", "gpu"], &["gpu"])),
            "has_modules": !self.modules.is_empty() || self.build.is_some(),
            "has_launches": self.has_launches,
            "is_wheel": matches!(self.source, Source::Wheel(_) | Source::Requirement(_)),
            "sanitizers": [{ "name": "memcheck", "is_slow": false }, { "name": "racecheck", "is_slow": true }],
            "steps": STEPS.iter().map(|name| ((*name).to_owned(), self.step(name).into())).collect::<Map<_, _>>(),
        });
        Ok(render(template, &data))
    }

    /// Writes the choice of machines as YAML. Without labels it is the service's default, which may be no choice at
    /// all.
    fn machines(&self, labels: &[String], on_github: &[&str], on_buildkite: &[&str]) -> Option<String> {
        let default = if self.service == Service::Github { on_github } else { on_buildkite };
        let labels = if labels.is_empty() { default.to_vec() } else { labels.iter().map(String::as_str).collect() };
        let tag = |label: &str| {
            let (key, value) = label.split_once('=').unwrap_or(("queue", label));
            format!("{}: {}", Value::from(key), Value::from(value)).replace('$', "$$")
        };
        (!labels.is_empty()).then(|| match self.service {
            Service::Github => format!("[{}]", itertools::join(labels.into_iter().map(Value::from), ", ")),
            Service::Buildkite => format!("{{ {} }}", itertools::join(labels.into_iter().map(tag), ", ")),
        })
    }

    /// Renders a step's script, indented for its place in the service's template.
    fn step(&self, name: &str) -> String {
        let (targets, shims) = (shell_words(&self.targets), shell_words(&self.shims));
        let contexts = shell_words(&self.toolchains) + &targets;
        let matrix = shell_word(&self.matrix);
        let data = json!({
            "ptxshim": if self.matrix == "matrix.toml" { "ptxshim".to_owned() } else { format!("ptxshim --matrix {matrix}") },
            "source": match &self.source {
                Source::Git(url) => format!("ptxshim --git {}", shell_word(url)),
                Source::Folder(folder) => format!("--path {}", shell_word(folder)),
                Source::Wheel(wheel) | Source::Requirement(wheel) => shell_word(wheel),
            },
            "is_wheel": matches!(self.source, Source::Wheel(_) | Source::Requirement(_)),
            "needs_index": matches!(self.source, Source::Requirement(_)),
            "generated": shell_word(&self.generated),
            "is_committed": self.is_committed,
            "reference": self.reference,
            "part": match self.parts {
                Parts::Toolchains(_) => format!("--toolchain \"$PART\"{targets}{shims}"),
                Parts::Shards(count) => format!("--shard \"$PART/{count}\"{contexts}{shims}"),
            },
            "publish": match self.service {
                Service::Github => "cat ptxshim-ci/review/summary.md >> \"$GITHUB_STEP_SUMMARY\"".to_owned(),
                Service::Buildkite => format!("buildkite-agent annotate --context {name} < ptxshim-ci/review/summary.md"),
            },
            "denies_skips": self.denies_skips,
            "modules": shell_words(&self.modules),
            "build": self.build.as_deref().map(shell_word),
            "configure": self.configure,
            "clang_flags": shell_words(&self.clang_flags),
            "matrix": matrix,
            "contexts": contexts,
            "targets": targets,
            "shims": shims,
        });
        let script = render(&format!("ci/steps/{name}"), &data);
        match self.service {
            Service::Github => text::indent(&script, &" ".repeat(10)),
            // Buildkite expands variables when it reads the pipeline, unless their `$` is doubled.
            Service::Buildkite => text::indent(&script.replace('$', "$$"), &" ".repeat(6)),
        }
    }
}
