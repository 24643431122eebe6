use std::{collections::HashSet, sync::Arc};

use camino::Utf8PathBuf;
use depute_types::{Cancel, Observer, Recorder, RunId, Step, ToolContext};
use parking_lot::Mutex;

use super::{
    approvals::{Answers, Approvals},
    scribe::Scribe,
};
use crate::{planning::Roster, shared::Shared};

pub(crate) struct Tree {
    pub(crate) session: Arc<Shared>,
    pub(crate) root: RunId,
    pub(crate) cancel: Cancel,
    pub(crate) approvals: Approvals,
    pub(crate) scribe: Option<Arc<Scribe>>,
    pub(crate) observers: Vec<Arc<dyn Observer>>,
    /// For the changes that no one agent is known to have made.
    pub(crate) whole_run: Arc<ToolContext>,
    pub(super) warnings_given: Arc<Mutex<HashSet<String>>>,
    /// Where this is one turn of a conversation.
    pub(crate) talk: Option<Arc<Talk>>,
}

/// What lasts from one turn of a conversation to the next, and isn't in the record.
#[derive(Default)]
pub(crate) struct Talk {
    answers: Arc<Answers>,
    warnings_given: Arc<Mutex<HashSet<String>>>,
    /// What the person has said while the agent works, and it hasn't heard.
    pub(crate) inbox: Arc<Mutex<Vec<String>>>,
    /// The tokens in the agent's window, and how many that holds.
    pub(crate) window: Mutex<Option<(u64, u32)>>,
    /// The agents that it was last told of.
    pub(crate) roster: Mutex<Option<Roster>>,
}

impl Tree {
    pub(crate) fn new(session: Arc<Shared>, root: RunId, scribe: Option<Arc<Scribe>>) -> Self {
        let (cancel, approvals, observers, warnings_given) = Default::default();
        let mut whole_run = ToolContext::new(root.clone(), "");
        whole_run.recorder = scribe.clone().map(|scribe| scribe as Arc<dyn Recorder>);
        Self {
            session,
            root,
            cancel,
            approvals,
            scribe,
            observers,
            whole_run: whole_run.into(),
            warnings_given,
            talk: None,
        }
    }

    pub(crate) fn join(&mut self, talk: Arc<Talk>) {
        (self.approvals.for_this_run, self.warnings_given) =
            (talk.answers.clone(), talk.warnings_given.clone());
        self.talk = Some(talk);
    }

    /// Returns once the step is recorded, if the run has a record. It blocks.
    pub(crate) fn record(&self, agent: &RunId, step: Step<'_>) -> Result<(), String> {
        self.scribe
            .as_ref()
            .map_or(Ok(()), |it| it.record(agent, step))
            .map_err(|error| error.to_string())
    }

    /// The folder for this run's long answers.
    pub(crate) fn answers(&self) -> Option<Utf8PathBuf> {
        self.session
            .answers
            .as_ref()
            .map(|folder| folder.join(self.root.as_str()))
    }
}
