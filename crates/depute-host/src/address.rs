//! The ids that people type: `RUN`, `RUN.2` for one of its agents, or `last` in place of `RUN`.

use depute_types::{RunId, Transcript};

use crate::RunError;

/// The id of the agent at `path`, such as `2.1`, in the run whose first agent is `root`.
pub(crate) fn find_agent(root: &Transcript, path: &str) -> Result<RunId, RunError> {
    let run = &root.own.id;
    let id = run.join(path);
    match root.find(&id) {
        Some(_) => Ok(id),
        None => Err(RunError::NoSuchChild {
            run: run.clone(),
            number: path.into(),
        }),
    }
}
