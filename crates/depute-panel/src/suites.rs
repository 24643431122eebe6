//! The test cases that the panel is running, or has run.

use std::{collections::HashMap, sync::Arc};

use camino::Utf8PathBuf;
use depute::{
    cases::{CaseResult, Options, Suite},
    types::Cancel,
};
use parking_lot::Mutex;
use tokio::sync::watch;

/// A project and one of its agents.
pub(crate) type Subject = (Utf8PathBuf, String);

pub(crate) struct Suites {
    latest: Mutex<HashMap<Subject, Testing>>,
    changed: watch::Sender<()>,
}

#[derive(Clone, Default)]
pub(crate) struct Testing {
    pub(crate) results: Vec<CaseResult>,
    /// While it runs.
    pub(crate) cancel: Option<Cancel>,
    pub(crate) fault: Option<String>,
}

impl Suites {
    pub(crate) fn new(changed: watch::Sender<()>) -> Self {
        Self {
            latest: Mutex::default(),
            changed,
        }
    }

    pub(crate) fn latest(&self, subject: &Subject) -> Testing {
        self.latest.lock().get(subject).cloned().unwrap_or_default()
    }

    fn update(&self, subject: &Subject, change: impl FnOnce(&mut Testing)) {
        self.latest.lock().get_mut(subject).map(change);
        self.changed.send_replace(());
    }

    /// Does nothing while they are running already.
    pub(crate) fn start(self: &Arc<Self>, subject: Subject, suite: Suite, options: Options) {
        let mut latest = self.latest.lock();
        if latest.get(&subject).is_some_and(|it| it.cancel.is_some()) {
            return;
        }
        latest.insert(
            subject.clone(),
            Testing {
                cancel: Some(options.cancel.clone()),
                ..Testing::default()
            },
        );
        let (suites, runtime) = (self.clone(), tokio::runtime::Handle::current());
        tokio::task::spawn_blocking(move || {
            let note =
                |case: &CaseResult| suites.update(&subject, |it| it.results.push(case.clone()));
            let fault = runtime
                .block_on(suite.run(options, note))
                .err()
                .map(|it| it.to_string());
            suites.update(&subject, |it| (it.cancel, it.fault) = (None, fault));
        });
    }

    pub(crate) async fn end_all(&self) {
        self.latest
            .lock()
            .values()
            .filter_map(|it| it.cancel.as_ref())
            .for_each(Cancel::cancel);
        let _ = self
            .changed
            .subscribe()
            .wait_for(|()| self.latest.lock().values().all(|it| it.cancel.is_none()))
            .await;
    }
}
