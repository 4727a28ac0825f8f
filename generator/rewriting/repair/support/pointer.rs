//! Follows a pointer forward to what is done with it.

use crate::rewriting::llvm::{Opcode, Value};
use indexmap::IndexSet;

/// Returns the instructions that use a pointer or one derived from it, other than to derive another.
pub fn final_users(pointer: Value) -> Vec<Value> {
    let derives = |user: &Value| {
        let opcodes = [Opcode::GET_ELEMENT_PTR, Opcode::BIT_CAST, Opcode::ADDR_SPACE_CAST, Opcode::PHI, Opcode::SELECT];
        user.opcode().is_some_and(|opcode| opcodes.contains(&opcode))
    };
    let (mut users, mut next) = (IndexSet::<Value>::from_iter(pointer.users()), 0);
    while let Some(&user) = users.get_index(next) {
        if derives(&user) {
            users.extend(user.users());
        }
        next += 1;
    }
    users.into_iter().filter(|user| !derives(user)).collect()
}
