use std::{collections::HashSet, sync::Arc};

use camino::Utf8PathBuf;
use depute_types::{Cancel, Observer, Recorder, RunId, ToolContext, sync::Lock};

use super::{approvals::Approvals, scribe::Scribe};
use crate::shared::Shared;

pub(crate) struct Tree {
    pub(crate) session: Arc<Shared>,
    pub(crate) root: RunId,
    pub(crate) cancel: Cancel,
    pub(crate) approvals: Approvals,
    pub(crate) scribe: Option<Arc<Scribe>>,
    pub(crate) observers: Vec<Arc<dyn Observer>>,
    /// For the changes that no one agent is known to have made.
    pub(crate) whole_run: Arc<ToolContext>,
    pub(super) warnings_given: Lock<HashSet<String>>,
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
        }
    }

    /// The folder for this run's long answers.
    pub(crate) fn answers(&self) -> Option<Utf8PathBuf> {
        self.session.answers.as_ref().map(|folder| folder.join(self.root.as_str()))
    }
}
