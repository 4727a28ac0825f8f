//! Chooses among the code for a variant's combinations of immediates.

use crate::shims::spec::{Immediate, Param, Variant};
use indexmap::IndexMap;

/// A piece of code, with the values of the immediates that select it.
pub type Case<'a, T> = (Vec<(&'a Param, &'a Immediate, u32)>, &'a T);

/// Groups `codes`, which has an entry for each combination, into cases. Only the immediates that change the code are
/// tested, and their largest values come last, since those saturate.
pub fn distinct<'a, T: PartialEq>(variant: &'a Variant, codes: &'a [T]) -> Vec<Case<'a, T>> {
    let immediates = Vec::from_iter(variant.immediates());
    let by_values = |tested: &[usize]| {
        let mut cases: IndexMap<Vec<u32>, &T> = IndexMap::new();
        let values = |combination: &[u32]| tested.iter().map(|index| combination[*index]).collect();
        let mut all = variant.combinations.iter().zip(codes);
        all.all(|(combination, code)| *cases.entry(values(combination)).or_insert(code) == code).then_some(cases)
    };
    let mut tested = Vec::from_iter(0..immediates.len());
    for spare in 0..immediates.len() {
        let fewer = Vec::from_iter(tested.iter().copied().filter(|index| *index != spare));
        if by_values(&fewer).is_some() {
            tested = fewer;
        }
    }
    let case = |(values, code): (Vec<u32>, _)| {
        (
            tested
                .iter()
                .zip(values)
                .map(|(index, value)| (immediates[*index].0, immediates[*index].1, value))
                .collect(),
            code,
        )
    };
    by_values(&tested).expect("only spare immediates were dropped").into_iter().map(case).collect()
}
