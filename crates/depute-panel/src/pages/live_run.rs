//! What the panel itself knows of a run, beyond its record.

use depute::{
    RunView, Status,
    host::{AgentView, Wait},
    types::{RunId, WaitCause},
};
use maud::Markup;

use crate::{
    active::ActiveRun,
    language::Language,
    markup::{self, badge},
    place::Place,
};

/// What the panel itself knows of a run at one moment.
pub(super) struct Live {
    pub(super) active: Option<ActiveRun>,
    /// The view of the turn that is under way here. It is empty if there is none.
    pub(super) view: RunView,
}

impl Live {
    pub(super) fn of(place: &Place, run: &RunId) -> Self {
        let active = place.active(run);
        let job = active.as_ref().and_then(|active| active.job.as_ref());
        Self {
            view: job
                .map(|job| job.handle.view().read().clone())
                .unwrap_or_default(),
            active,
        }
    }

    pub(super) fn has_job(&self) -> bool {
        self.active
            .as_ref()
            .is_some_and(|active| active.job.is_some())
    }

    /// The agent's status. The record learns of a new turn a moment after that has begun.
    pub(super) fn status(&self, agent: &AgentView) -> Status {
        match &self.view.turn {
            Some(turn) if turn.agent == agent.id => Status::Running,
            _ => agent.status,
        }
    }

    pub(super) fn wait(&self, agent: &RunId) -> Option<&Wait> {
        self.view.turn.as_ref()?.progress(agent)?.wait.as_ref()
    }

    /// The badge for an agent's status, or for its question.
    pub(super) fn badge(&self, words: Language, agent: &AgentView) -> Markup {
        let asks = self
            .view
            .question
            .as_ref()
            .is_some_and(|question| question.agent == agent.id);
        if asks || awaits_approval(agent) {
            return badge("warn", words.word("run.awaiting"));
        }
        markup::status(words, self.status(agent))
    }
}

/// What a running agent is waiting for, as its record has it.
pub(super) fn recorded_wait(agent: &AgentView) -> Option<&str> {
    let last = agent.periods.all().last()?;
    last.wait
        .as_deref()
        .filter(|_| agent.status == Status::Running)
}

pub(super) fn awaits_approval(agent: &AgentView) -> bool {
    recorded_wait(agent) == Some(&WaitCause::Approval.to_string())
}
