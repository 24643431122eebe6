//! Holds an agent of a replay to the course that it once took, whatever the timing is now.

use std::time::Duration;

use depute_types::{Pace, ResultBounds, RunId};

use super::turns::Agent;
use crate::{run_error::RunError, supervisor::OwnedStep};

/// A background command that ended in the recorded run may never end in its replay.
const MAX_WAIT: Duration = Duration::from_secs(600);

impl Agent {
    /// It is `None` outside a replay.
    fn pace(&self) -> Option<&Pace> {
        let paces = self.node.session().paces.as_ref()?;
        paces.get(self.node.id().path().unwrap_or_default())
    }

    /// Bounds the results of the agent's next calls, and records the bounds if they have changed.
    pub(super) fn bound_results(&mut self) {
        let bounds = match self.pace() {
            Some(pace) => pace.bounds.unwrap_or_default(),
            None => ResultBounds::of(&self.client.spec),
        };
        self.dispatcher.fit_to(bounds);
        if std::mem::replace(&mut self.result_bounds, bounds) != bounds {
            self.node.record(|| OwnedStep::Bounded(bounds));
        }
    }

    /// In a replay, waits for the end notices that the agent had before its next reply, and gives their ids.
    pub(super) async fn due_notices(&self) -> Result<Option<Vec<RunId>>, RunError> {
        let Some(pace) = self.pace() else {
            return Ok(None);
        };
        let root = self.node.id().root();
        let numbers = pace
            .notices
            .get(&self.history.reply_count())
            .into_iter()
            .flatten();
        let due: Vec<RunId> = numbers.map(|number| root.join(number)).collect();

        let node = &self.node;
        let is_coming = |id: &RunId| {
            let is_owed = node.mailbox.awaits(id) || node.supervisor().agents.contains(id);
            is_owed && !node.mailbox.has_end_of(id)
        };
        let arriving = node.mailbox.wait_until(|_| !due.iter().any(is_coming));
        // It is boxed, so that an agent outside a replay has no room for it.
        let _ = Box::pin(node.untimed(tokio::time::timeout(MAX_WAIT, arriving))).await?;
        Ok(Some(due))
    }
}
