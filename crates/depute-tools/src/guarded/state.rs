//! What a project's tools remember about its control files.

use std::sync::{Arc, OnceLock};

use camino::Utf8PathBuf;
use depute_sandbox::{OwnWrites, ScratchFolder};
use parking_lot::Mutex;

use super::{baseline::Baseline, listing::IndexSummary, survey::Surveyor};

#[derive(Debug, Default)]
pub(crate) struct Guarded {
    /// The control files that only the host knows, such as the folders of agents and skills.
    pub(crate) folders: Vec<Utf8PathBuf>,
    /// Where the versions that agents have committed are noted for later runs.
    pub(crate) planted: Option<Utf8PathBuf>,
    /// Where baselines lie, so that a later process finds those of a killed one.
    pub(crate) baselines: Option<Utf8PathBuf>,
    own_writes: OnceLock<(OwnWrites, Option<ScratchFolder>)>,
    pub(super) surveyor: Surveyor,
    /// From the first command on.
    pub(super) baseline: Mutex<Option<Baseline>>,
    /// Held while a command's changes are judged, so that a person is asked about each only once.
    pub(super) reviewing: tokio::sync::Mutex<()>,
    pub(super) index_summary: Mutex<Arc<IndexSummary>>,
}

impl Guarded {
    pub(crate) fn share_own_writes(&self, own_writes: OwnWrites) {
        let _ = self.own_writes.set((own_writes, None));
    }

    /// Unless the host has shared a folder with other processes, it is one of this process alone.
    pub(crate) fn own_writes(&self) -> &OwnWrites {
        let own = || {
            let scratch = ScratchFolder::system_parent()
                .and_then(|parent| ScratchFolder::new(&parent))
                .ok();
            let folder = scratch
                .as_ref()
                .map_or_else(Utf8PathBuf::new, |it| it.path().join("own-writes"));
            (OwnWrites::new(folder), scratch)
        };
        &self.own_writes.get_or_init(own).0
    }
}
