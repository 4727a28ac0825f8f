//! Lookup tables of 32-bit offsets from the table itself, which the optimiser makes for position-independent code. PTX
//! cannot subtract two addresses in an initial value, so such a table holds whole addresses again.

use crate::base::finding::Outcome;
use crate::rewriting::llvm::{Builder, Opcode, Value};
use crate::rewriting::repair::support::job::Job;

/// Returns the pointer that an entry `trunc (sub (ptrtoint POINTER, ptrtoint TABLE))` stands for.
fn target<'c>(entry: Value<'c>, table: Value<'c>) -> Option<Value<'c>> {
    let operands_of = |value: Value<'c>, opcode| (value.opcode() == Some(opcode)).then(|| value.operands());
    let difference = operands_of(operands_of(entry, Opcode::TRUNC)?[0], Opcode::SUB)?;
    let [pointer, base] = [0, 1].map(|index| operands_of(difference[index], Opcode::PTR_TO_INT));
    (base?[0] == table).then_some(pointer?[0])
}

pub fn make_absolute(job: &mut Job) -> Result<(), String> {
    for table in job.module.variables() {
        let reads = Vec::from_iter(table.users().into_iter().filter(|user| user.is_instruction()));
        let is_lookup = |read: &Value| read.called_intrinsic().as_deref() == Some("load.relative");
        if reads.is_empty() || !reads.iter().all(is_lookup) || table.is_exported() {
            continue;
        }
        let entries = table.initialiser().map(Value::references).unwrap_or_default();
        let Some(targets) = entries.into_iter().map(|entry| target(entry, table)).collect::<Option<Vec<_>>>() else {
            continue;
        };
        job.found(Outcome::Repaired, reads[0], "PTX cannot hold the optimiser's table of relative addresses");
        // The contents differ from the old table's, so the name must too.
        table.set_name(&format!("{}_addresses", table.name()));
        let addresses = job.module.packed_struct(&targets);
        job.module.retype_variable(table, addresses.ty(), Some(addresses), 8);
        for read in reads {
            let (builder, arguments) = (Builder::before(read), read.arguments());
            // An address takes twice the bytes of an offset.
            let offset = builder.with_constant(Opcode::SHL, arguments[1], 1);
            read.replace_with(builder.load(read.ty(), builder.offset_by(arguments[0], offset)));
        }
    }
    Ok(())
}
