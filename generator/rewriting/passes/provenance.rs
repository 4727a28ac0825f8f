//! Reads what a module says of the compiler that wrote it.

use crate::languages::consistency::Ordering;
use crate::languages::ir;
use crate::rewriting::dialect::{Author, Provenance, Unit};
use crate::rewriting::llvm::{LoadedModule, Opcode, Value};

pub fn of(module: &LoadedModule) -> Provenance {
    let has_flag = |key| module.flag(key).is_some();
    let mut provenance = Provenance {
        identities: module.named_metadata(c"llvm.ident").into_iter().filter_map(Value::first_string).collect(),
        units: module.named_metadata(c"llvm.dbg.cu").into_iter().map(unit).collect(),
        source_file: module.source_file(),
        nvvm_versions: module.named_metadata(c"nvvmir.version").into_iter().map(Value::node_length).collect(),
        configures_libdevice: has_flag("nvvm-reflect-ftz"),
        defines_libdevice: module.definitions().into_iter().any(|function| function.name().starts_with("__nv_")),
        is_julia: !module.named_metadata(c"julia.kernel").is_empty() || module.data_layout().contains("-ni:10"),
        sequential_update: None,
    };
    let is_sequential_update = |instruction: &Value| {
        matches!(instruction.opcode(), Some(Opcode::ATOMIC_RMW | Opcode::ATOMIC_CMP_XCHG))
            && instruction.atomic_keywords().orderings.contains(&Ordering::SeqCst)
    };
    if provenance.author() == Author::CudaClang {
        let found = module.instructions().into_iter().find(is_sequential_update);
        provenance.sequential_update = found.map(crate::base::finding::Place::of);
    }
    provenance
}

fn unit(node: Value) -> Unit {
    let text = node.to_text();
    let field = |label: &str| ir::lex(&text).skip_while(|token| token.text != label).nth(1).map(|it| it.name());
    Unit {
        producer: field("producer:").unwrap_or_default().into_owned(),
        is_full: field("emissionKind:").as_deref() == Some("FullDebug"),
    }
}
