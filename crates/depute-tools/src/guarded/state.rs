//! What a project's tools remember about its control files.

use std::{fmt, sync::OnceLock};

use camino::Utf8PathBuf;
use depute_sandbox::{OwnWrites, ScratchFolder};
use depute_types::Hook;
use parking_lot::Mutex;

use super::{baseline::Baseline, index_summary::IndexCache, survey::Surveyor};

#[derive(Debug, Default)]
pub(crate) struct Guarded {
    /// The control files that only the host knows, such as the folders of agents and skills.
    pub(crate) folders: Vec<Utf8PathBuf>,
    /// Gives the hooks whose scripts are control files too.
    pub(crate) hooks: Option<HookLister>,
    /// The project, if these are the control files of a folder that is added to one.
    pub(crate) added_to: Option<Utf8PathBuf>,
    /// Where what agents have planted is noted for later runs.
    pub(crate) planted: Option<Utf8PathBuf>,
    /// Where baselines lie, so that a later process finds those of a killed one.
    pub(crate) baselines: Option<Utf8PathBuf>,
    own_writes: OnceLock<OwnWritesFolder>,
    pub(super) surveyor: Surveyor,
    pub(super) index: IndexCache,
    /// Present from the first command on.
    pub(super) baseline: Mutex<Option<Baseline>>,
    /// Held while a command's changes are judged, so that a person is asked about each only once.
    pub(super) reviewing: tokio::sync::Mutex<()>,
}

/// Gives the hooks that the host knows of now.
pub(crate) struct HookLister(pub(crate) Box<dyn Fn() -> Vec<Hook> + Send + Sync>);

impl fmt::Debug for HookLister {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("HookLister")
    }
}

/// Where Depute notes its own writes to control files, so that they aren't put back.
#[derive(Debug)]
struct OwnWritesFolder {
    own_writes: OwnWrites,
    /// Removes a folder of this process alone.
    _scratch: Option<ScratchFolder>,
}

impl OwnWritesFolder {
    fn private() -> Self {
        let scratch = ScratchFolder::system_parent()
            .and_then(|parent| ScratchFolder::new(&parent))
            .ok();
        let folder = match &scratch {
            Some(scratch) => scratch.path().join("own-writes"),
            None => Utf8PathBuf::new(),
        };
        Self {
            own_writes: OwnWrites::new(folder),
            _scratch: scratch,
        }
    }
}

impl Guarded {
    /// Notes Depute's own writes where other processes see them. Only the first call counts.
    pub(crate) fn share_own_writes(&self, own_writes: OwnWrites) {
        let _ = self.own_writes.set(OwnWritesFolder {
            own_writes,
            _scratch: None,
        });
    }

    /// Depute's own writes. Unless they are shared, only this process knows of them.
    pub(crate) fn own_writes(&self) -> &OwnWrites {
        &self
            .own_writes
            .get_or_init(OwnWritesFolder::private)
            .own_writes
    }
}
