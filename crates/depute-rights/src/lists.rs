//! Combines lists that act as sets.

/// Appends those of `items` that `list` didn't have before.
pub(crate) fn add_missing<T: Clone + PartialEq>(list: &mut Vec<T>, items: &[T]) {
    let missing: Vec<_> = items
        .iter()
        .filter(|item| !list.contains(item))
        .cloned()
        .collect();
    list.extend(missing);
}
