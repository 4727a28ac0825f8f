//! Reads clang's flags, and those that nvcc hands to its host compiler.

use super::words::lacks_value;
use super::{Translation, unsupported};
use std::path::Path;

/// The flags whose value may be the next word. Each comes before those that are a prefix of it.
const WITH_VALUE: &str = "-isystem -iquote -idirafter -include-pch -include -imacros -isysroot --sysroot -I -D -U -MF -MT \
                          -MQ -MJ -o -x -L -l -Xlinker -Xcuda-ptxas -Xcuda-fatbinary -Xclang -Xarch_host -Xarch_device \
                          -mllvm -target --target --cuda-path --cuda-gpu-arch --offload-arch";

/// The prefixes of the flags that choose outputs, diagnostics, debug information, optimisation, the host's libraries or
/// linking. None changes what the device code means.
const IRRELEVANT: &str = "-M -W -w -g -O -pedantic -pipe -pthread -shared -static -rdynamic -save-temps -stdlib= --gcc- \
                          -fPI -fpi -fopenmp -flto -fdiagnostics -fcolor -fsanitize -fprofile -fcoverage --coverage \
                          -fstack-protector -fcf-protection -march= -mtune= -mcpu= -mavx -msse -mfma -mf16c -m64 \
                          --cuda-device-only --cuda-compile-host-device --offload-device-only --cuda-noopt-device-debug \
                          --cuda-include-ptx --no-cuda-include-ptx --ptxas-path -emit-llvm";

/// The host compiler's flags that change what C++ means, which clang shares with gcc.
const SHARED_WITH_DEVICE: &str = "-fsigned-char -funsigned-char -fno-signed-char -fno-unsigned-char -fshort-enums \
                                  -fshort-wchar -fwrapv -fno-strict-aliasing -fno-exceptions -fno-rtti -fpack-struct \
                                  -mms-bitfields -fms-extensions -fchar8_t -fno-char8_t -std=";

fn starts_with_any(word: &str, prefixes: &str) -> bool {
    prefixes.split(' ').any(|prefix| word.starts_with(prefix))
}

/// Pairs each flag with its value, which is empty if it has none. Words that name input files are left out.
fn flags(words: Vec<String>) -> Result<Vec<(String, String)>, String> {
    let (mut words, mut flags) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        if let Some(options) = word.strip_prefix("-Wp,") {
            flags.extend(self::flags(options.split(',').map(str::to_owned).collect())?);
            continue;
        }
        match WITH_VALUE.split(' ').find_map(|name| Some((name, word.strip_prefix(name)?))) {
            Some((name, "")) => flags.push((word.clone(), words.next().ok_or_else(|| lacks_value(name))?)),
            Some((name, value)) => flags.push((name.to_owned(), value.trim_start_matches('=').to_owned())),
            None if word.starts_with('-') => flags.push((word, String::new())),
            None => {}
        }
    }
    Ok(flags)
}

/// Honours a flag of the preprocessor's, and says whether it was one.
fn preprocess(translation: &mut Translation, name: &str, value: &str) -> bool {
    match name {
        "-I" | "-isystem" | "-iquote" | "-idirafter" => translation.include_folder(name, value),
        "-include" | "-imacros" => translation.include_file(name, value),
        "-D" | "-U" => translation.flag(format!("{name}{value}")),
        _ => return false,
    }
    true
}

/// Reads a command of clang's. A flag that is not named here goes to clang, which honours or rejects it.
pub fn read(translation: &mut Translation, words: Vec<String>) -> Result<(), String> {
    for (name, value) in flags(words)? {
        match name.as_str() {
            _ if preprocess(translation, &name, &value) => {}
            "--cuda-gpu-arch" | "--offload-arch" => value.split(',').try_for_each(|it| translation.target(it))?,
            "--cuda-path" => translation.toolkit(Path::new(&value)),
            "--sysroot" | "-isysroot" => translation.path_flag("-idirafter", &Path::new(&value).join("usr/include")),
            "-Xcuda-ptxas" => translation.ptxas_option(&value)?,
            "-Xarch_device" => read(translation, vec![value])?,
            "-Xclang" => translation.build.flags.extend([name, value]),
            "-fgpu-rdc" | "-fcuda-rdc" | "-fno-gpu-rdc" | "-fno-cuda-rdc" => {
                translation.build.is_relocatable = !name.starts_with("-fno-");
                translation.flag(name);
            }
            // ptxshim runs the optimiser and the back end itself, and these would reach neither.
            "-mllvm" | "-include-pch" => return Err(unsupported(&format!("{name} {value}"))),
            _ if starts_with_any(&name, "-fpass-plugin -fcuda-short-ptr --cuda-feature --cuda-host-only") => {
                return Err(unsupported(&name));
            }
            "-Ofast" => translation.flag("-ffast-math"),
            "-c" | "-S" | "-v" | "--" => {}
            _ if !value.is_empty() || starts_with_any(&name, IRRELEVANT) => {}
            _ => translation.flag(name),
        }
    }
    Ok(())
}

/// Reads the flags of nvcc's host compiler. That preprocesses the device code too, but generates only the host's.
pub fn read_for_host(translation: &mut Translation, words: Vec<String>) -> Result<(), String> {
    for (name, value) in flags(words)? {
        match name.as_str() {
            _ if preprocess(translation, &name, &value) => {}
            _ if starts_with_any(&name, SHARED_WITH_DEVICE) => translation.flag(name),
            _ if !value.is_empty() || starts_with_any(&name, IRRELEVANT) || starts_with_any(&name, "-f -m") => {}
            _ => return Err(unsupported(&name)),
        }
    }
    Ok(())
}
