//! Reaches the running agents of a project from another process.

use camino::Utf8PathBuf;
use depute_types::RunId;

use super::channel::{self, Steering};
use crate::{Project, RunError};

impl Project {
    /// Steers an agent or a background command of a run that another process is running, and returns its full id.
    ///
    /// `id` is such as `RUN.2`, `RUN.2.c1` or `last.2`. After a stop, this waits until the agent has ended. Within
    /// one process, use the run's [handle](crate::RunHandle::send).
    pub fn steer(&self, id: &str, steering: Steering) -> Result<RunId, RunError> {
        match &steering {
            Steering::Send(text) if text.trim().is_empty() => return Err(RunError::EmptyMessage),
            Steering::Send(text) if text.len() > channel::MAX_MESSAGE_BYTES => {
                return Err(RunError::LongMessage);
            }
            _ => {}
        }
        let (run, path) = RunId::split(id);
        let root = self.journal().read(run)?.root;
        let target = path.map_or_else(|| root.own.id.clone(), |path| root.own.id.join(path));
        match channel::steer(&self.address_file(&target), &target, steering) {
            Ok(true) => Ok(target),
            Ok(false) => match (root.find(&target), path) {
                (None, Some(path))
                    if !root.agents().any(|agent| agent.awaited.contains(&target)) =>
                {
                    Err(RunError::NoSuchChild {
                        run: root.own.id,
                        number: path.into(),
                    })
                }
                _ => Err(RunError::NotRunning(target)),
            },
            Err(error) => Err(RunError::Unreachable(target, error)),
        }
    }

    /// The file that says how to reach the run of this agent while it is running.
    pub(crate) fn address_file(&self, agent: &RunId) -> Utf8PathBuf {
        let folder = self.host().environment.state().join("live");
        folder.join(agent.root().as_str())
    }
}
