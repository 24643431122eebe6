//! How the runtime gets private copies of a project from its tools.

use std::{collections::BTreeMap, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{
    Cancel, Edit, FileChange, Isolation, KeptChange, KeptCommits, MergedFile, Recorder, RunId, Tool,
};

/// Why an [`Isolator`] failed. Its text is for people.
pub type IsolatorError = Box<dyn std::error::Error + Send + Sync>;

/// What an agent's copy starts with, and what it lacks.
pub struct CopyRequest<'a> {
    /// Its work from an earlier copy, which is merged into the new one.
    pub work: &'a KeptChange,
    /// What it has already made of the project's files, which it may take back without surprise.
    pub merged: &'a BTreeMap<Utf8PathBuf, MergedFile>,
    /// The real paths that are left out of the copy.
    pub withheld: &'a [Utf8PathBuf],
    /// Whether the agent can run commands. File tools need less of a copy.
    pub has_commands: bool,
    /// Stops the making of the copy.
    pub cancel: &'a Cancel,
}

/// Makes private copies of a project, and merges their changes back. Every method may block.
pub trait Isolator: Send + Sync {
    /// Whether a copy has this tool of the project's too.
    fn has_tool(&self, tool: &Arc<dyn Tool>) -> bool;

    /// The copy that this agent had when its process died. One that an earlier release made gives way to a new one with
    /// its work, which is made by `request`.
    fn reopen(
        &self,
        agent: &RunId,
        request: &CopyRequest<'_>,
    ) -> Result<Option<Arc<dyn PrivateCopy>>, IsolatorError>;

    /// A new copy for this agent.
    fn copy(
        &self,
        agent: &RunId,
        request: &CopyRequest<'_>,
    ) -> Result<Arc<dyn PrivateCopy>, IsolatorError>;

    /// Removes whatever there is of its copy.
    fn remove(&self, agent: &RunId) -> Result<(), IsolatorError>;

    /// For each edit of a merge, why a person must approve it, or why it isn't allowed. Rules are not its business.
    fn objections(
        &self,
        edits: &[Edit],
        write_paths: Option<&[Utf8PathBuf]>,
    ) -> Vec<Result<Option<String>, IsolatorError>>;

    /// Whether this path is that of one of git's control files, which only a change that was put back may write.
    fn steers_git(&self, path: &Utf8Path) -> bool;

    /// Merges all of these changes into the project or none, and records and gives what came of each.
    fn merge(
        &self,
        changes: &[(&RunId, &[Edit])],
        markers: bool,
        recorder: Option<&dyn Recorder>,
    ) -> Result<Vec<Isolation>, IsolatorError>;

    /// Brings an agent's commits into the project as this new branch, and gives the name of each ref that it made.
    fn import(&self, commits: &[KeptCommits], branch: &str) -> Result<Vec<String>, IsolatorError>;
}

/// One agent's private copy of the project. Every method may block.
pub trait PrivateCopy: Send + Sync {
    /// Where the copy and its project are.
    fn mirror(&self) -> &Mirror;

    /// The project's tools, at work in the copy.
    fn tools(&self) -> Vec<Arc<dyn Tool>>;

    /// What the agent must be told about a copy that was just made.
    fn notes(&self) -> Vec<String>;

    /// Notes that a file tool makes this change. It then counts even if the file is ignored, and is no surprise.
    fn note_written(&self, change: FileChange<'_>) -> std::io::Result<()>;

    /// All that has changed in it, and a warning for each thing there that can't be kept.
    fn harvest(&self) -> Result<(KeptChange, Vec<String>), IsolatorError>;
}

/// A project and its copy, by their real paths. File tools and rules know the copy by the project's path.
#[derive(Debug, Clone)]
pub struct Mirror {
    /// The project.
    pub project: Utf8PathBuf,
    /// The copy.
    pub copy: Utf8PathBuf,
}

impl Mirror {
    /// The copy's path for a path in the project. Any other path stays as it is.
    pub fn in_copy(&self, path: &Utf8Path) -> Utf8PathBuf {
        moved(&self.in_project(path), &self.project, &self.copy)
    }

    /// The project's path for a path in the copy. Any other path stays as it is.
    pub fn in_project(&self, path: &Utf8Path) -> Utf8PathBuf {
        moved(path, &self.copy, &self.project)
    }

    /// `text`, with the copy's path in place of the project's.
    pub fn text_in_copy(&self, text: &str) -> String {
        let (text, project) = (self.text_in_project(text), self.project.as_str());
        let is_in_name = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
        let (mut changed, mut from) = (String::new(), 0);
        for (at, _) in text.match_indices(project) {
            let end = at + project.len();
            let is_whole =
                !text[..at].ends_with(is_in_name) && !text[end..].starts_with(is_in_name);
            changed.extend([
                &text[from..at],
                if is_whole {
                    self.copy.as_str()
                } else {
                    project
                },
            ]);
            from = end;
        }
        changed + &text[from..]
    }

    /// `text`, with the project's path in place of the copy's.
    pub fn text_in_project(&self, text: &str) -> String {
        text.replace(self.copy.as_str(), self.project.as_str())
    }
}

fn moved(path: &Utf8Path, from: &Utf8Path, to: &Utf8Path) -> Utf8PathBuf {
    path.strip_prefix(from).map_or_else(
        |_| path.into(),
        |rest| to.components().chain(rest.components()).collect(),
    )
}
