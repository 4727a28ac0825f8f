//! Runs work in batches, and traces a failure to the item that caused it.

/// Returns the results for all the items, in order. `attempt` returns the results of a whole batch, or `None` to have
/// the batch split in two. It must not return `None` for a single item.
pub fn bisect_batch<T, A, E>(items: &[T], attempt: &impl Fn(&[T]) -> Result<Option<Vec<A>>, E>) -> Result<Vec<A>, E> {
    if items.is_empty() {
        return Ok(Vec::new());
    }
    if let Some(answers) = attempt(items)? {
        return Ok(answers);
    }
    assert!(items.len() > 1, "a batch of one item has a result");
    let (first, second) = items.split_at(items.len().div_ceil(2));
    let mut answers = bisect_batch(first, attempt)?;
    answers.extend(bisect_batch(second, attempt)?);
    Ok(answers)
}
