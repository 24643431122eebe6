//! What requests share.

use std::sync::Arc;

use camino::Utf8PathBuf;
use depute::{
    Host, Project,
    host::HostError,
    registry::{Registry, Watch},
};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{fault::Fault, suites::Suites, summary::Summaries, trials::Trials};

/// Gives the host as the settings now have it.
pub type HostLoader = Box<dyn Fn() -> Result<Host, HostError> + Send + Sync>;

pub(crate) struct State {
    load: HostLoader,
    pub(crate) read_only: bool,
    opened: Mutex<Arc<Opened>>,
    /// Also when a question comes or goes, which every page shows.
    pub(crate) agents_changed: watch::Sender<()>,
    pub(crate) trials: Arc<Trials>,
    pub(crate) suites: Arc<Suites>,
    pub(crate) summaries: Summaries,
    _watches: Vec<Watch>,
}

#[derive(Clone)]
pub(crate) struct Opened {
    /// There is at least one.
    pub(crate) projects: Vec<Project>,
    pub(crate) global: Registry,
    /// The bytes of the settings and credentials when it was opened.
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
    pub(crate) fn new(
        load: HostLoader,
        roots: &[Utf8PathBuf],
        read_only: bool,
    ) -> Result<Self, Fault> {
        if roots.is_empty() {
            return Err(Fault::missing("The panel needs a project."));
        }
        let (opened, agents_changed) = (open(&load, roots)?, watch::Sender::new(()));
        let watch = |project: &Project| {
            let changed = agents_changed.clone();
            project.registry().watch(move |_| changed.send_replace(()))
        };
        let trials = Arc::new(Trials::new(agents_changed.clone()));
        Ok(Self {
            _watches: opened
                .projects
                .iter()
                .map(watch)
                .collect::<Result<_, _>>()?,
            opened: Mutex::new(Arc::new(opened)),
            suites: Arc::new(Suites::new(trials.changed.clone())),
            summaries: Summaries::default(),
            load,
            read_only,
            agents_changed,
            trials,
        })
    }

    /// Opens the projects again only when the settings have changed, so that runs share limiters and locks.
    pub(crate) fn opened(&self) -> Arc<Opened> {
        let mut current = self.opened.lock();
        let stamp = stamp(current.projects[0].host());
        if stamp != current.stamp || current.fault.is_some() {
            let roots = Vec::from_iter(current.projects.iter().map(|it| it.root().to_owned()));
            let kept = |error: HostError| Opened {
                fault: Some(error.to_string()),
                ..Opened::clone(&current)
            };
            // The stamp is from before the load, so a change during it is seen next time.
            *current = Arc::new(Opened {
                stamp,
                ..open(&self.load, &roots).unwrap_or_else(kept)
            });
        }
        current.clone()
    }
}
