//! Restates nvcc's flags for clang.

use super::words::{self, lacks_value, list};
use super::{Translation, clang, unsupported};

/// The long and the short name of each option that takes a value and has an effect here.
const WITH_VALUE: &str = "include-path/I system-include/isystem pre-include/include define-macro/D undefine-macro/U std \
    gpu-architecture/arch generate-code/gencode relocatable-device-code/rdc ftz fmad prec-div prec-sqrt default-stream \
    compiler-options/Xcompiler ptxas-options/Xptxas ftemplate-depth machine/m";

/// The options with a value that choose outputs, diagnostics, optimisation, the host's tools or linking. `-code` names
/// the GPUs for which the PTX of `-arch` is assembled.
const IRRELEVANT_WITH_VALUE: &str = "output-file/o output-directory/odir x optimize/O dopt Ofast-compile/Ofc gpu-code/code \
    dependency-output/MF dependency-target-name/MT library/l library-path/L compiler-bindir/ccbin archiver-binary/arbin \
    cudart cudadevrt target-directory/target-dir optimization-info/opt-info ftemplate-backtrace-limit maxrregcount \
    linker-options/Xlinker archive-options/Xarchive nvlink-options/Xnvlink Xfatbin Xcudafe threads/t split-compile \
    split-compile-extended keep-dir time fdevice-time-trace Werror diag-error diag-suppress diag-warn compress-mode \
    brief-diagnostics/brief-diag static-global-template-stub device-entity-has-hidden-visibility frandom-seed \
    jump-table-density/jtd host-linker-script/hls";

/// The same kinds of option, without a value.
const IRRELEVANT: &str = "compile/c ptx cubin fatbin link lib shared run debug/g profile/pg generate-line-info/lineinfo \
    generate-dependencies-with-compile/MD generate-nonsystem-dependencies-with-compile/MMD generate-dependency-targets/MP \
    forward-unknown-to-host-compiler forward-unknown-to-host-linker forward-unknown-opts allow-unsupported-compiler \
    dlink-time-opt/dlto lto gen-opt-lto verbose/v keep save-temps objdir-as-tempdir/objtemp disable-warnings/w m64 \
    source-in-ptx/src-in-ptx resource-usage/res-usage no-compress extra-device-vectorization keep-device-functions \
    display-error-number/err-no no-display-error-number/no-err-no use-local-env no-device-link/nodlink Wreorder \
    Wno-deprecated-gpu-targets Wno-deprecated-declarations Wdefault-stream-launch Wmissing-launch-bounds \
    Wext-lambda-captures-this";

/// The options of one letter, whose value may follow with nothing between.
const JOINED: &str = "IDUOlLt";

/// The long name of the option, if `table` has it.
fn find(table: &'static str, name: &str) -> Option<&'static str> {
    table.split(' ').find(|names| names.split('/').any(|it| it == name))?.split('/').next()
}

/// The floating-point options. One that is not given follows `--use_fast_math`, wherever that stands.
#[derive(Default)]
struct Arithmetic {
    is_fast: bool,
    flushes: Option<bool>,
    fuses: Option<bool>,
    divides_precisely: Option<bool>,
    has_precise_roots: Option<bool>,
}

pub fn read(translation: &mut Translation, words: Vec<String>) -> Result<(), String> {
    let (mut words, mut arithmetic, mut for_host) = (words.into_iter(), Arithmetic::default(), Vec::new());
    let with_value = |name: &str| find(WITH_VALUE, name).or_else(|| find(IRRELEVANT_WITH_VALUE, name));
    while let Some(word) = words.next() {
        let Some(option) = word.strip_prefix("--").or_else(|| word.strip_prefix('-')) else { continue };
        let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        if let Some(name) = with_value(name) {
            let value = value.map(str::to_owned).or_else(|| words.next()).ok_or_else(|| lacks_value(&word))?;
            apply(translation, &mut arithmetic, name, &value)?;
            continue;
        }
        match name {
            "use_fast_math" => arithmetic.is_fast = true,
            "device-c" | "dc" => translation.build.is_relocatable = true,
            "device-w" | "dw" => translation.build.is_relocatable = false,
            "device-debug" | "G" => translation.flag("-D__CUDACC_DEBUG__"),
            "expt-relaxed-constexpr" => translation.flag("-D__CUDACC_RELAXED_CONSTEXPR__"),
            "extended-lambda" | "expt-extended-lambda" => translation.flag("-D__CUDACC_EXTENDED_LAMBDA__"),
            _ if find(IRRELEVANT, name).is_some() => {}
            _ if word.starts_with("--") => return Err(unsupported(&word)),
            _ => match option.split_at_checked(1) {
                Some((letter, value)) if JOINED.contains(letter) => {
                    apply(translation, &mut arithmetic, with_value(letter).unwrap_or(letter), value)?;
                }
                // CMake has nvcc forward what it does not know.
                _ => for_host.push(word),
            },
        }
    }
    clang::read_for_host(translation, for_host)?;
    if translation.build.is_relocatable {
        translation.build.flags.extend(["-fgpu-rdc", "-D__CUDACC_RDC__"].map(str::to_owned));
    }
    arithmetic.restate(translation);
    Ok(())
}

fn apply(translation: &mut Translation, arithmetic: &mut Arithmetic, name: &str, value: &str) -> Result<(), String> {
    let switch = || value.parse::<bool>().map_err(|_| format!("`--{name}` takes `true` or `false`, and not `{value}`"));
    let items = list(value);
    match name {
        "include-path" => items.iter().for_each(|path| translation.include_folder("-I", path.trim_matches('"'))),
        "system-include" => {
            items.iter().for_each(|path| translation.include_folder("-isystem", path.trim_matches('"')))
        }
        "pre-include" => items.iter().for_each(|path| translation.include_file("-include", path.trim_matches('"'))),
        "define-macro" => items.iter().for_each(|definition| translation.flag(format!("-D{definition}"))),
        "undefine-macro" => items.iter().for_each(|name| translation.flag(format!("-U{name}"))),
        "std" => translation.flag(format!("-std={value}")),
        "ftemplate-depth" => translation.flag(format!("-ftemplate-depth={value}")),
        "gpu-architecture" => translation.target(value)?,
        "generate-code" => {
            let architecture = value.split(',').find_map(|part| part.trim_matches('"').strip_prefix("arch="));
            translation.target(architecture.ok_or_else(|| format!("`-gencode {value}` has no `arch=`"))?)?;
        }
        "relocatable-device-code" => translation.build.is_relocatable = switch()?,
        "ftz" => arithmetic.flushes = Some(switch()?),
        "fmad" => arithmetic.fuses = Some(switch()?),
        "prec-div" => arithmetic.divides_precisely = Some(switch()?),
        "prec-sqrt" => arithmetic.has_precise_roots = Some(switch()?),
        "default-stream" if value == "per-thread" => translation.flag("-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1"),
        "machine" if value != "64" => return Err(unsupported(&format!("-m {value}"))),
        "compiler-options" => clang::read_for_host(translation, handed_on(&items)?)?,
        "ptxas-options" => handed_on(&items)?.iter().try_for_each(|option| translation.ptxas_option(option))?,
        _ => {}
    }
    Ok(())
}

/// The words that another tool gets for the items of a list. nvcc starts it through a shell.
fn handed_on(items: &[String]) -> Result<Vec<String>, String> {
    words::split(&items.join(" "))
}

impl Arithmetic {
    fn restate(&self, translation: &mut Translation) {
        let is_approximate = |is_precise: Option<bool>| !is_precise.unwrap_or(!self.is_fast);
        translation.build.approximates_division = is_approximate(self.divides_precisely);
        translation.build.approximates_roots = is_approximate(self.has_precise_roots);
        let flags = [
            (self.flushes.unwrap_or(self.is_fast), "-fgpu-flush-denormals-to-zero"),
            (self.fuses == Some(false), "-ffp-contract=off"),
            (self.is_fast, "-DPTXSHIM_FAST_MATH"),
            // Only fast math lets a quotient lose its range, as `div.approx` does.
            (self.is_fast && translation.build.approximates_division, "-fapprox-func"),
        ];
        flags.into_iter().filter(|(is_on, _)| *is_on).for_each(|(_, flag)| translation.flag(flag));
    }
}
