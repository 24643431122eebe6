//! The ids that people type: `RUN`, `RUN.2` for one of its agents, or `last` in place of `RUN`.

use depute_types::{RunId, Transcript};

use crate::RunError;

/// Splits what a person typed into the run, and the number of an agent if it has one.
pub(crate) fn split_address(address: &str) -> (&str, Option<&str>) {
    match address.split_once('.') {
        Some((run, number)) => (run, Some(number)),
        None => (address, None),
    }
}

/// The id of the agent that has this `number` in the run whose first agent is `root`.
pub(crate) fn find_agent(root: &Transcript, number: &str) -> Result<RunId, RunError> {
    let run = &root.own.id;
    let id = number.parse().ok().map(|number| run.child(number));
    id.filter(|id| has_descendant(root, id))
        .ok_or_else(|| RunError::NoSuchChild {
            run: run.clone(),
            number: number.into(),
        })
}

fn has_descendant(agent: &Transcript, id: &RunId) -> bool {
    agent
        .children
        .iter()
        .any(|child| child.own.id == *id || has_descendant(child, id))
}
