//! What requests share.

use std::sync::Arc;

use camino::Utf8PathBuf;
use depute::{
    Host, Project,
    host::HostError,
    registry::{Registry, Watch},
};
use parking_lot::Mutex;

use crate::{
    active::ActiveRuns, fault::Fault, signals::Signals, suites::Suites, summary::Summaries,
};

/// Gives the host as the settings now have it.
pub type HostLoader = Box<dyn Fn() -> Result<Host, HostError> + Send + Sync>;

pub(crate) struct State {
    load: HostLoader,
    opened: Mutex<Arc<Opened>>,
    pub(crate) signals: Signals,
    pub(crate) active: Arc<ActiveRuns>,
    pub(crate) suites: Arc<Suites>,
    pub(crate) summaries: Summaries,
    _watches: Vec<Watch>,
}

/// The projects, as one version of the settings opened them.
#[derive(Clone)]
pub(crate) struct Opened {
    /// There is at least one.
    pub(crate) projects: Vec<Project>,
    pub(crate) global: Registry,
    /// The bytes of the settings and credentials when the projects were opened.
    pub(crate) stamp: Vec<u8>,
    /// Why the settings can't be loaded now. The projects are then the last ones that could, and start nothing.
    pub(crate) fault: Option<String>,
}

fn stamp(host: &Host) -> Vec<u8> {
    let files = [
        host.environment().settings_file(),
        host.environment().credentials().path().into(),
    ];
    files
        .map(|file| std::fs::read(file).unwrap_or_default())
        .concat()
}

fn open(load: &HostLoader, roots: &[Utf8PathBuf]) -> Result<Opened, HostError> {
    let host = load()?;
    let projects = roots
        .iter()
        .map(|root| host.project(root))
        .collect::<Result<_, _>>()?;
    Ok(Opened {
        projects,
        global: host.global_registry(),
        stamp: stamp(&host),
        fault: None,
    })
}

impl State {
    pub(crate) fn new(load: HostLoader, roots: &[Utf8PathBuf]) -> Result<Self, Fault> {
        if roots.is_empty() {
            return Err(Fault::missing("The panel needs a project."));
        }
        let opened = open(&load, roots)?;
        let signals = Signals::default();
        let mut watches = Vec::new();
        for project in &opened.projects {
            let signals = signals.clone();
            watches.push(project.registry().watch(move |_| signals.all_changed())?);
        }
        Ok(Self {
            load,
            opened: Mutex::new(Arc::new(opened)),
            active: Arc::new(ActiveRuns::new(signals.clone())),
            suites: Arc::new(Suites::new(signals.clone())),
            signals,
            summaries: Summaries::default(),
            _watches: watches,
        })
    }

    /// The projects under the current settings. They are opened again only when those have changed, so that runs share
    /// limiters and locks.
    pub(crate) fn opened(&self) -> Arc<Opened> {
        let mut current = self.opened.lock();
        let stamp = stamp(current.projects[0].host());
        if stamp == current.stamp && current.fault.is_none() {
            return current.clone();
        }
        let roots: Vec<_> = current
            .projects
            .iter()
            .map(|project| project.root().to_owned())
            .collect();
        let mut reopened = open(&self.load, &roots).unwrap_or_else(|error| Opened {
            fault: Some(error.to_string()),
            ..Opened::clone(&current)
        });
        // The stamp is from before the load, so a change during it is seen next time.
        reopened.stamp = stamp;
        *current = Arc::new(reopened);
        current.clone()
    }
}
