//! Reads the flags that Cargo will pass to rustc: the target, and the options that decide whether a barrier stays in
//! its place.

use super::variable;
use crate::base::error::{Error, Result};
use crate::languages::{PtxVersion, Sm};
use crate::shims::hosts::rust::flags::{ALL_CONVERGENT, NO_JUMP_THREADING, marks_functions_convergent};
use semver::Version;

/// The oldest Rust whose `llvm-bitcode-linker` is known to take `--target-feature`.
const LINKER_TAKES_FEATURES: Version = Version::new(1, 90, 0);

/// The `-C` and `-Z` options in order, each with its value.
#[derive(Hash)]
pub struct Flags(Vec<(String, String)>);

impl Flags {
    /// Reads the flags from Cargo's environment. The profile's optimisation level comes first, since `rustflags`
    /// override it.
    pub fn from_cargo() -> Result<Self> {
        let opt_level = format!("-Copt-level={}", variable("OPT_LEVEL")?);
        Ok(Self::parse([opt_level.as_str()].into_iter().chain(variable("CARGO_ENCODED_RUSTFLAGS")?.split('\x1f'))))
    }

    pub fn parse<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Self {
        let (mut arguments, mut options) = (arguments.into_iter(), Vec::new());
        while let Some(argument) = arguments.next() {
            let option = match argument {
                "-C" | "-Z" | "--codegen" => arguments.next(),
                "-O" => Some("opt-level=2"),
                _ => ["-C", "-Z", "--codegen="].into_iter().find_map(|prefix| argument.strip_prefix(prefix)),
            };
            let parts = option.map(|option| option.split_once('=').unwrap_or((option, "yes")));
            options.extend(parts.map(|(name, value)| (name.replace('_', "-"), value.to_owned())));
        }
        Self(options)
    }

    fn last(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(option, _)| option == name).map(|(_, value)| value.as_str())
    }

    /// The items of an option that adds to a list each time it is given.
    fn items<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(option, _)| option == name).flat_map(|(_, list)| list.split([',', ' ']))
    }

    pub fn opt_level(&self) -> &str {
        self.last("opt-level").unwrap_or("0")
    }

    pub fn names_gpu(&self) -> bool {
        self.last("target-cpu").is_some()
    }

    pub fn sm(&self) -> Result<Sm> {
        let advice = "put `-Ctarget-cpu=sm_NN` in rustflags, in .cargo/config.toml or RUSTFLAGS";
        let cpu =
            self.last("target-cpu").ok_or_else(|| Error::new(format!("the shims depend on the GPU; {advice}")))?;
        // LLVM ignores any spelling but its own.
        let sm = cpu.parse().ok().filter(|sm: &Sm| sm.to_string() == cpu);
        sm.ok_or_else(|| Error::new(format!("rustc would ignore `-Ctarget-cpu={cpu}`; {advice}")))
    }

    /// The newest PTX version among the target features.
    pub fn stated_ptx(&self) -> Result<Option<PtxVersion>> {
        let mut versions = Vec::new();
        for (sign, digits) in self.items("target-feature").filter_map(|feature| feature.split_once("ptx")) {
            match (sign, PtxVersion::from_feature(&format!("ptx{digits}"))) {
                ("+", Some(version)) => versions.push(version),
                ("-", Some(version)) => versions.retain(|other| *other != version),
                _ => {
                    return Err(Error::new(format!(
                        "rustc would ignore the feature `{sign}ptx{digits}`; write one such as `+ptx78`"
                    )));
                }
            }
        }
        Ok(versions.into_iter().max())
    }

    /// The stated PTX version, unless this Rust's linker would drop it.
    pub fn ptx(&self, rust: &Version) -> Result<Option<PtxVersion>> {
        let version = self.stated_ptx()?;
        let links_bitcode = self.last("linker-flavor") == Some("llbc");
        if links_bitcode && *rust < LINKER_TAKES_FEATURES && version.is_some() {
            return Err(Error::new(format!(
                "the bitcode linker of Rust {rust} ignores `-Ctarget-feature=+ptxNN`; build a plain library with `--emit asm` instead"
            )));
        }
        Ok(version)
    }

    /// Whether a MIR pass was turned on or off by name.
    fn forced(&self, pass: &str) -> Option<bool> {
        let settings = self.items("mir-enable-passes").filter_map(|item| item.strip_suffix(pass));
        settings.filter(|sign| matches!(*sign, "+" | "-")).last().map(|sign| sign == "+")
    }

    /// The flags that must be added so that rustc cannot duplicate a call that leads to a barrier, if any are missing.
    pub fn missing_for_convergence(&self, rust: &Version) -> Option<String> {
        let is_optimised = self.opt_level() != "0";
        let mir_level =
            self.last("mir-opt-level").and_then(|level| level.parse().ok()).unwrap_or(1 + u8::from(is_optimised));
        let threads_jumps = self.forced("JumpThreading").unwrap_or(mir_level >= 2);

        let is_forced_convergent =
            self.items("llvm-args").any(|argument| argument.trim_start_matches('-') == "force-attribute=convergent");
        // `+Inline` is how a user says that every function with a barrier in it is `#[inline(always)]`.
        let llvm_is_told =
            marks_functions_convergent(rust) || is_forced_convergent || self.forced("Inline") == Some(true);
        let missing =
            [threads_jumps.then_some(NO_JUMP_THREADING), (is_optimised && !llvm_is_told).then_some(ALL_CONVERGENT)];
        Some(itertools::join(missing.into_iter().flatten(), " ")).filter(|missing| !missing.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(text: &str) -> Flags {
        Flags::parse(text.split(' '))
    }

    #[test]
    fn reads_the_target_in_every_spelling() {
        for text in [
            "-Ctarget-cpu=sm_80",
            "-C target_cpu=sm_80",
            "--codegen target-cpu=sm_80",
            "-Ctarget-cpu=sm_60 --codegen=target-cpu=sm_80",
        ] {
            assert_eq!(flags(text).sm().unwrap().to_string(), "sm_80", "{text}");
        }
        let ptx =
            |text| flags(text).ptx(&Version::new(1, 85, 0)).map(|version| version.map(|version| version.to_string()));
        assert_eq!(ptx("-C target-feature=+sm_70,+ptx78 -Ctarget-feature=+ptx63").unwrap().as_deref(), Some("7.8"));
        assert_eq!(ptx("-Ctarget-feature=+ptx78,-ptx78").unwrap(), None);
        assert!(ptx("-Ctarget-feature=+ptx7.8").unwrap_err().to_string().contains("such as `+ptx78`"));
        assert!(ptx("-Ctarget-feature=+ptx78 -Clinker-flavor=llbc").unwrap_err().to_string().contains("--emit asm"));
        assert!(flags("-Ctarget-cpu=sm80").sm().unwrap_err().to_string().contains("would ignore `-Ctarget-cpu=sm80`"));
    }

    #[test]
    fn names_only_the_missing_flags() {
        let both = format!("{NO_JUMP_THREADING} {ALL_CONVERGENT}");
        let cases = [
            (85, "-Copt-level=0", None),
            (85, "-Copt-level=0 -Zmir-opt-level=2", Some(NO_JUMP_THREADING)),
            (85, "-Copt-level=3", Some(&*both)),
            (85, "-Copt-level=z", Some(&*both)),
            (85, "-Copt-level=3 -Z mir-enable-passes=-JumpThreading", Some(ALL_CONVERGENT)),
            (85, "-O -Zmir-enable-passes=-JumpThreading,+Inline", None),
            (85, &format!("-Copt-level=1 {both}"), None),
            (96, "-Copt-level=3", Some(NO_JUMP_THREADING)),
            (96, "-Copt-level=s -Zmir-enable-passes=-JumpThreading", None),
        ];
        for (minor, text, expected) in cases {
            assert_eq!(
                flags(text).missing_for_convergence(&Version::new(1, minor, 0)).as_deref(),
                expected,
                "1.{minor} {text}"
            );
        }
    }
}
