//! What a project's tools remember about withheld content.

use std::collections::{HashMap, HashSet};

use camino::Utf8PathBuf;
use depute_types::ToolContext;
use parking_lot::{Mutex, MutexGuard};

use super::{
    history::HistoryIndex,
    lines::Fingerprint,
    memory::{LineTable, Memory},
    store::Store,
    version::Version,
};

/// Git's last answer to whether it may hold any of some paths.
#[derive(Debug, Default)]
pub(crate) struct CommittedCache {
    pub(super) paths: Vec<Utf8PathBuf>,
    pub(super) may_be_committed: bool,
}

/// The secret lines of one project, which its private copies share. Every method may block.
///
/// Agents may have different rules, so each line is kept with its file, and each call's rules are asked about that file.
#[derive(Debug, Default)]
pub(crate) struct Secrets(Mutex<State>);

#[derive(Debug, Default)]
pub(super) struct State {
    pub(super) memory: Memory,
    pub(super) store: Option<Store>,
    /// Whether a background command has run. A sandbox hides only the files that exist when its command starts, and
    /// not one that is made or replaced later. So from then on, every withheld file counts as readable.
    pub(super) has_had_background_command: bool,
    /// The letters of the secret lines that this process has read, for partial matches.
    pub(super) secret_texts: HashMap<Fingerprint, Box<str>>,
    /// How much memory the secret lines take.
    pub(super) secret_bytes: usize,
    /// The path and id of each version of a withheld file that this process has met.
    pub(super) known_versions: HashSet<(Utf8PathBuf, Fingerprint)>,
    /// The versions that didn't fit into memory. They are read again for the output of each command.
    pub(super) overflow: Vec<Version>,
    pub(super) history: HistoryIndex,
    /// The path and id of each version of a source that this process has read.
    pub(super) scanned_sources: HashSet<(Utf8PathBuf, Fingerprint)>,
    /// The old lines of the sources, which are read only once a result needs them.
    pub(super) past_sources: Option<LineTable>,
    /// The lines that models have written in their calls.
    pub(super) written: HashSet<Fingerprint>,
}

impl Secrets {
    /// Has what is learned saved in `folder`, for runs that another process resumes.
    pub(crate) fn store_in(&self, folder: Utf8PathBuf) {
        self.0.lock().store = Some(Store::new(folder));
    }

    pub(crate) fn note_background_command(&self) {
        self.0.lock().has_had_background_command = true;
    }

    /// Locks the state, and adds to it what an earlier process learned in the caller's run.
    pub(super) fn lock_for(&self, context: &ToolContext) -> MutexGuard<'_, State> {
        let mut state = self.0.lock();
        if let Some(store) = &mut state.store
            && let Some(earlier) = store.load_once(&context.run)
        {
            state.memory.merge(earlier);
        }
        state
    }
}
