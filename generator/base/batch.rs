//! Work that is done in batches, where a failure must still be pinned to its item.

/// The answers for all the items, in order. `attempt` answers for a whole batch, or gives `None` to have it halved. It
/// must answer for a single item.
pub fn bisect_batch<T, A, E>(items: &[T], attempt: &impl Fn(&[T]) -> Result<Option<Vec<A>>, E>) -> Result<Vec<A>, E> {
    if items.is_empty() {
        return Ok(Vec::new());
    }
    if let Some(answers) = attempt(items)? {
        return Ok(answers);
    }
    assert!(items.len() > 1, "an item that stands alone gets an answer");
    let (first, second) = items.split_at(items.len().div_ceil(2));
    let mut answers = bisect_batch(first, attempt)?;
    answers.extend(bisect_batch(second, attempt)?);
    Ok(answers)
}
