//! The file at a hook's `transcript_path`. It is written only once a hook runs, and goes when its agent ends.

use std::{
    fs,
    io::{self, Write},
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_hooks::transcript_line;
use depute_types::Message;
use tempfile::NamedTempFile;

#[derive(Default)]
pub(super) struct Transcript {
    file: Option<NamedTempFile>,
    /// The messages that the file lacks.
    unwritten: Vec<Arc<Message>>,
    /// The newest message that is written, or waits to be.
    latest: Option<Arc<Message>>,
}

impl Transcript {
    /// Takes those of the agent's `messages` that are new. After a summary, all of them are.
    pub(super) fn update(&mut self, messages: &[Arc<Message>]) {
        let is_latest = |message| {
            self.latest
                .as_ref()
                .is_some_and(|latest| Arc::ptr_eq(latest, message))
        };
        let first_new = messages
            .iter()
            .rposition(is_latest)
            .map_or(0, |index| index + 1);
        self.unwritten.extend_from_slice(&messages[first_new..]);
        self.latest = messages.last().cloned();
    }

    /// Brings the file in `folder` up to date, and gives its path. It blocks.
    pub(super) fn write(
        &mut self,
        folder: &Utf8Path,
        project: &Utf8Path,
    ) -> io::Result<Utf8PathBuf> {
        let file = match &mut self.file {
            Some(file) => file,
            missing => {
                fs::create_dir_all(folder)?;
                let mut builder = tempfile::Builder::new();
                missing.insert(
                    builder
                        .prefix("transcript-")
                        .suffix(".jsonl")
                        .tempfile_in(folder)?,
                )
            }
        };
        for message in self.unwritten.drain(..) {
            writeln!(file, "{}", transcript_line(&message, project))?;
        }
        Utf8PathBuf::try_from(file.path().to_owned()).map_err(|error| error.into_io_error())
    }
}
