use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{CallTurn, Cancel, Person, Recorder, RunId, Screen, Step};
use parking_lot::Mutex;

/// Who is calling a tool, and within which bounds. Clones share their memory of files.
#[derive(Clone)]
#[non_exhaustive]
pub struct ToolContext {
    /// The calling agent's run.
    pub run: RunId,
    /// The calling agent's name.
    pub agent: String,
    /// Fires when the agent is stopped, for work that dropping a future doesn't end.
    pub cancel: Cancel,
    /// The only folders, relative to the project, that the agent may write, if it is so confined.
    pub write_paths: Option<Vec<Utf8PathBuf>>,
    /// A further folder that the agent may read, which holds this run's long answers.
    pub answers: Option<Utf8PathBuf>,
    /// How long a result may be. The runtime cuts a longer one.
    pub max_result_bytes: usize,
    /// Whether the agent's model takes images.
    pub takes_images: bool,
    /// Whether a person approved this call.
    pub approved: bool,
    /// The diff that the person was shown, if there was one. The call must not make another change than that.
    pub approved_diff: Option<String>,
    /// Whom a command can ask while it runs, if a person is present.
    pub person: Option<Arc<dyn Person>>,
    /// Whether the agent can write, so that what it has read matters.
    pub writes: bool,
    /// Whether the agent may read files unasked, so that an error may quote one.
    pub reads: bool,
    /// Where the run is recorded.
    pub recorder: Option<Arc<dyn Recorder>>,
    /// The files and hosts that are kept from this call, if any are.
    pub screen: Option<Arc<dyn Screen>>,
    /// That of the run as a whole, for changes that no one agent is known to have made.
    pub whole_run: Option<Arc<ToolContext>>,
    /// The call's place among the calls of its reply, if a model made it.
    pub turn: Option<CallTurn>,
    files: Arc<Mutex<Files>>,
}

#[derive(Default)]
struct Files {
    changed: BTreeSet<Utf8PathBuf>,
    seen: BTreeMap<Utf8PathBuf, String>,
    /// Within a turn, what it knew of each file before that turn's reads.
    before_reads: Option<BTreeMap<Utf8PathBuf, Option<String>>>,
    warnings: Vec<String>,
}

impl ToolContext {
    /// The most that any result may hold.
    pub const MAX_RESULT_BYTES: usize = 32_000;

    /// A context with the usual bounds.
    pub fn new(run: RunId, agent: impl Into<String>) -> Self {
        Self {
            run,
            agent: agent.into(),
            cancel: Cancel::new(),
            write_paths: None,
            answers: None,
            max_result_bytes: Self::MAX_RESULT_BYTES,
            takes_images: false,
            approved: false,
            approved_diff: None,
            person: None,
            writes: true,
            reads: true,
            recorder: None,
            screen: None,
            whole_run: None,
            turn: None,
            files: Arc::default(),
        }
    }

    /// Records a step of this agent. Record [`Step::Writing`] before changing a file, and don't change it
    /// if that fails. It may block.
    pub fn record(&self, step: Step<'_>) -> io::Result<()> {
        self.recorder
            .as_ref()
            .map_or(Ok(()), |recorder| recorder.record(&self.run, step))
    }

    /// Notes that the agent knows the content of the file at `path`, by a digest of it.
    pub fn note_seen(&self, path: &Utf8Path, digest: String) -> io::Result<()> {
        self.record(Step::Saw(path, &digest))?;
        let mut files = self.files.lock();
        files
            .before_reads
            .as_mut()
            .and_then(|known| known.remove(path));
        files.seen.insert(path.to_owned(), digest);
        Ok(())
    }

    /// The same for what a result shows it, which the calls that it has already written owe nothing to.
    pub fn note_shown(&self, path: &Utf8Path, digest: String) -> io::Result<()> {
        let known = self.known(path);
        self.note_seen(path, digest)?;
        self.files
            .lock()
            .before_reads
            .as_mut()
            .and_then(|all| all.insert(path.to_owned(), known));
        Ok(())
    }

    /// What it had [seen](Self::seen) of a file when it wrote this turn's calls.
    pub fn known(&self, path: &Utf8Path) -> Option<String> {
        let files = self.files.lock();
        let before_reads = files
            .before_reads
            .as_ref()
            .and_then(|known| known.get(path));
        before_reads.map_or_else(|| files.seen.get(path).cloned(), Clone::clone)
    }

    /// The agent has had every result so far.
    pub fn begin_turn(&self) {
        self.files.lock().before_reads = Some(BTreeMap::new());
    }

    /// Gives it back what it knew before it was stopped.
    pub fn restore_seen(&self, seen: BTreeMap<Utf8PathBuf, String>) {
        self.files.lock().seen = seen;
    }

    /// The digest of what the agent last knew of this file.
    pub fn seen(&self, path: &Utf8Path) -> Option<String> {
        self.files.lock().seen.get(path).cloned()
    }

    /// Leaves a word for the user.
    pub fn warn(&self, message: impl Into<String>) {
        self.files.lock().warnings.push(message.into());
    }

    /// The words that tools have left for the user since this was last called.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.files.lock().warnings)
    }

    /// Notes that the agent changed the file at `path`, relative to the project.
    pub fn note_changed(&self, path: &Utf8Path) {
        self.files.lock().changed.insert(path.to_owned());
    }

    /// The files that the agent changed.
    pub fn changed_files(&self) -> BTreeSet<Utf8PathBuf> {
        self.files.lock().changed.clone()
    }
}
