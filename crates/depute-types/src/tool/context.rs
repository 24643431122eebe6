use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};
use parking_lot::Mutex;

use crate::{AccessFilter, BackgroundCommands, CallOrder, Cancel, Person, Recorder, RunId, Step};

/// Who is calling a tool, and within which bounds. Clones share what the agent has seen and changed, and its warnings.
#[derive(Clone)]
#[non_exhaustive]
pub struct ToolContext {
    /// The id of the calling agent.
    pub run: RunId,
    /// The name of the calling agent.
    pub agent: String,
    /// Is cancelled when the agent is stopped. Work on another thread must check it, since no future's drop ends that.
    pub cancel: Cancel,
    /// The only folders, relative to the project, that the agent may write. `None` means the whole project.
    pub write_paths: Option<Vec<Utf8PathBuf>>,
    /// A further folder that the agent may read. It holds this run's answers and results that were too long to give whole.
    pub answers_folder: Option<Utf8PathBuf>,
    /// How long a result may be. The runtime cuts a longer one.
    pub max_result_bytes: usize,
    /// Whether the agent's model takes images.
    pub takes_images: bool,
    /// Whether a person approved this call.
    pub approved: bool,
    /// Whether the command was spared its question because it only reads. It must then run without write access and without
    /// the network.
    pub only_reads: bool,
    /// Whether a person watches the work, so that an edit should give its [diff](crate::ToolOutput::diff).
    pub is_watched: bool,
    /// Whether a script reads the result, and no model. A command then gives just its output, and its
    /// [exit code](crate::ToolOutput::exit_code) is no error.
    pub is_for_script: bool,
    /// The diff that the person was shown, if there was one. The call must not make another change than that.
    pub approved_diff: Option<String>,
    /// The person whom a command can ask while it runs, if one is present.
    pub person: Option<Arc<dyn Person>>,
    /// Whether the agent has a tool that writes. Only then does it matter which files it has seen.
    pub can_write: bool,
    /// Whether the agent may read files without approval. Only then may an error quote a file.
    pub can_read_unasked: bool,
    /// Takes the agent's steps, if the run is recorded.
    pub recorder: Option<Arc<dyn Recorder>>,
    /// Says which files and hosts the rules keep from this call. It is `None` where they keep nothing.
    pub access_filter: Option<Arc<dyn AccessFilter>>,
    /// The context of the run as a whole, which is credited with changes that no one agent is known to have made.
    pub run_context: Option<Arc<ToolContext>>,
    /// The call's place among the calls of its reply, if a model made it.
    pub order: Option<CallOrder>,
    /// Present if the call may leave a command running.
    pub background: Option<Arc<dyn BackgroundCommands>>,
    notes: Arc<Mutex<Notes>>,
}

/// What an agent's tools have noted.
#[derive(Default)]
struct Notes {
    changed: BTreeSet<Utf8PathBuf>,
    seen: BTreeMap<Utf8PathBuf, String>,
    /// For each file that a call of the current reply has read, what `seen` had before. It is `None` outside a run.
    seen_before_this_reply: Option<BTreeMap<Utf8PathBuf, Option<String>>>,
    warnings: Vec<String>,
}

impl ToolContext {
    /// The subfolder of [`answers_folder`](Self::answers_folder) that has the output of background commands.
    pub const COMMAND_LOGS: &str = "commands";

    /// A context with the usual bounds.
    pub fn new(run: RunId, agent: impl Into<String>) -> Self {
        Self {
            run,
            agent: agent.into(),
            cancel: Cancel::new(),
            write_paths: None,
            answers_folder: None,
            max_result_bytes: crate::ResultBounds::MAX_BYTES,
            takes_images: false,
            approved: false,
            only_reads: false,
            is_watched: false,
            is_for_script: false,
            approved_diff: None,
            person: None,
            can_write: true,
            can_read_unasked: true,
            recorder: None,
            access_filter: None,
            run_context: None,
            order: None,
            background: None,
            notes: Arc::default(),
        }
    }

    /// Records a step of this agent. Record [`Step::Writing`] before changing a file, and don't change it if that fails.
    /// It may block.
    pub fn record(&self, step: Step<'_>) -> io::Result<()> {
        match &self.recorder {
            Some(recorder) => recorder.record(&self.run, step),
            None => Ok(()),
        }
    }

    /// Notes that the agent knows the version of the file at `path` that has this digest, as after writing it.
    pub fn note_seen(&self, path: &Utf8Path, digest: String) -> io::Result<()> {
        self.record(Step::Saw(path, &digest))?;
        let mut notes = self.notes.lock();
        if let Some(before) = &mut notes.seen_before_this_reply {
            before.remove(path);
        }
        notes.seen.insert(path.to_owned(), digest);
        Ok(())
    }

    /// Notes that a result shows the agent the version of the file at `path` that has this digest. The other calls of the
    /// same reply were written before the model saw that result, so [`known`](Self::known) doesn't count it for them.
    pub fn note_shown(&self, path: &Utf8Path, digest: String) -> io::Result<()> {
        let known = self.known(path);
        self.note_seen(path, digest)?;
        if let Some(before) = &mut self.notes.lock().seen_before_this_reply {
            before.insert(path.to_owned(), known);
        }
        Ok(())
    }

    /// The digest of the version of a file that the model knew when it wrote the current reply.
    pub fn known(&self, path: &Utf8Path) -> Option<String> {
        let notes = self.notes.lock();
        match notes
            .seen_before_this_reply
            .as_ref()
            .and_then(|before| before.get(path))
        {
            Some(earlier) => earlier.clone(),
            None => notes.seen.get(path).cloned(),
        }
    }

    /// The digest of the latest version of a file that the agent has written or been shown.
    pub fn seen(&self, path: &Utf8Path) -> Option<String> {
        self.notes.lock().seen.get(path).cloned()
    }

    /// Every path that was [noted as seen](Self::note_seen) with this digest.
    pub fn seen_with(&self, digest: &str) -> Vec<Utf8PathBuf> {
        let notes = self.notes.lock();
        let matching = notes.seen.iter().filter(|(_, seen)| *seen == digest);
        matching.map(|(path, _)| path.clone()).collect()
    }

    /// Notes that the calls of a new reply begin, so that the model has seen every result so far.
    pub fn begin_turn(&self) {
        self.notes.lock().seen_before_this_reply = Some(BTreeMap::new());
    }

    /// Gives a resumed agent back the digests of the files that it had seen.
    pub fn restore_seen(&self, seen: BTreeMap<Utf8PathBuf, String>) {
        self.notes.lock().seen = seen;
    }

    /// Leaves a warning for the user.
    pub fn warn(&self, message: impl Into<String>) {
        self.notes.lock().warnings.push(message.into());
    }

    /// Takes the warnings that tools have left since this was last called.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.notes.lock().warnings)
    }

    /// Notes that the agent changed the file at `path`, relative to the project.
    pub fn note_changed(&self, path: &Utf8Path) {
        self.notes.lock().changed.insert(path.to_owned());
    }

    /// The files that the agent changed.
    pub fn changed_files(&self) -> BTreeSet<Utf8PathBuf> {
        self.notes.lock().changed.clone()
    }
}
