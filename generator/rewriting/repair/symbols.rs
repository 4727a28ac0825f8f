//! Aliases, and names that PTX cannot spell. A back end renames only what no other module can see.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use crate::base::finding::Outcome;
use crate::rewriting::llvm::Value;

pub const REPAIR: Repair = Repair {
    code: "symbol-name",
    summary: "An alias, or an exported name that PTX cannot spell, aborts the back end or is rejected by ptxas",
    stages: &[Stage::Late],
    run: |job| resolve_aliases(job).and_then(|()| respell_all(job)),
};

const ALIAS: &str = "@other = alias void (), ptr @probe\ndefine void @probe() {\nret void\n}";

const DOTTED: &str = "define void @with.dot() {\nret void\n}";

const DOTTED_IN_DEBUG_INFO: &str = r#"@with.dot = private global i32 1, !dbg !6
define i32 @probe() !dbg !3 {
  %value = load i32, ptr @with.dot, !dbg !4
  ret i32 %value, !dbg !4
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug, globals: !{!6})
!1 = !DIFile(filename: "probe", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "probe", file: !1, type: !DISubroutineType(types: !{}), unit: !0, spFlags: DISPFlagDefinition)
!4 = !DILocation(line: 1, scope: !3)
!5 = distinct !DIGlobalVariable(name: "variable", scope: !0, type: !DIBasicType(name: "int", size: 32), isDefinition: true)
!6 = !DIGlobalVariableExpression(var: !5, expr: !DIExpression())"#;

/// The text that the back end itself writes for a character that PTX does not allow.
const STAND_IN: &str = "_$_";

fn resolve_aliases(job: &mut Job) -> Result<(), String> {
    let (kernels, mut is_changed) = (job.module.kernels(), false);
    for alias in job.module.aliases() {
        let (name, Some(&target)) = (alias.name(), alias.references().first()) else { continue };
        // An alias cannot be called even where PTX has `.alias`, since the back end declares it too late or not at all.
        let is_plain = target.is_function() && !kernels.contains(&target) && alias.users().is_empty();
        if is_plain && target.is_exported() && probe::emits(job.module, ALIAS.to_owned(), ".alias")? {
            continue;
        }
        let is_global = target.is_function() || target.is_global_variable();
        alias.replace_uses(target);
        if alias.is_exported() && is_global && !target.is_exported() {
            alias.export_as(target);
        } else if alias.is_exported() {
            job.report.notes.push(format!("the alias `{name}` is not in the PTX; use what it stands for"));
        }
        alias.internalise();
        job.found_in_module(Outcome::Repaired, format!("the back end cannot write the alias `{name}`"));
        is_changed = true;
    }
    // The C API cannot delete an alias.
    if is_changed { job.module.run_passes("globaldce") } else { Ok(()) }
}

fn respell_all(job: &mut Job) -> Result<(), String> {
    let variables = job.module.variables().into_iter().filter(|variable| variable.initialiser().is_some());
    let is_written = |global: &Value| global.is_exported() || (global.is_global_variable() && global.has_metadata());
    job.module.definitions().into_iter().chain(variables).filter(is_written).try_for_each(|global| respell(job, global))
}

/// Gives a name that PTX can spell to an exported symbol, or to a variable that debug information names.
pub fn respell(job: &mut Job, global: Value) -> Result<(), String> {
    let name = global.name();
    // A first byte of 1 tells LLVM to write the rest as it is.
    let bare = name.trim_start_matches('\u{1}');
    let spelt = bare.replace(|c: char| !c.is_ascii_alphanumeric() && !"_$".contains(c), STAND_IN);
    if spelt == bare || name.starts_with("llvm.") {
        return Ok(());
    }
    let probe = if global.is_exported() { DOTTED } else { DOTTED_IN_DEBUG_INFO };
    let is_spelt = |ptx: &String| !ptx.lines().any(|line| line.split("//").next().unwrap_or(line).contains("with.dot"));
    if probe::compile(job.module, &[probe.to_owned()])?[0].as_ref().is_some_and(is_spelt) {
        return Ok(());
    }
    global.set_name(&spelt);
    // LLVM makes a clashing name unique with a dot, which PTX cannot spell either.
    for number in 1.. {
        if !global.name().contains('.') {
            break;
        }
        global.set_name(&format!("{spelt}{STAND_IN}{number}"));
    }
    if global.is_exported() {
        job.found_in_module(Outcome::Repaired, format!("PTX cannot spell the name `{name}`"));
        job.report.notes.push(format!("PTX cannot spell `{name}`, so it is named `{}`", global.name()));
    } else {
        job.found_in_module(Outcome::Repaired, format!("the back end misspells `{name}` in debug information"));
    }
    Ok(())
}
