//! Tells the pages that something which they show has changed.

use tokio::sync::watch;

/// A page follows one of two topics, so that a streaming reply doesn't have a long list of agents drawn again.
#[derive(Clone, Default)]
pub(crate) struct Signals {
    agents: watch::Sender<()>,
    runs: watch::Sender<()>,
}

impl Signals {
    /// For a change that any page may show, such as an agent's file or a question.
    pub(crate) fn all_changed(&self) {
        self.agents.send_replace(());
        self.runs_changed();
    }

    /// For the progress of a run or of test cases.
    pub(crate) fn runs_changed(&self) {
        self.runs.send_replace(());
    }

    pub(crate) fn agents(&self) -> watch::Receiver<()> {
        self.agents.subscribe()
    }

    pub(crate) fn runs(&self) -> watch::Receiver<()> {
        self.runs.subscribe()
    }
}
