//! The order in which a view lists a run's agents.

use depute_types::RunId;

/// A key that sorts the ids of one run: the first agent's, and then the others by number.
pub(super) fn spawn_order(id: &RunId) -> (usize, &str) {
    (id.as_str().len(), id.as_str())
}
