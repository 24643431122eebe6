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
    /// The agent's work from an earlier copy, which is merged into the new one.
    pub work: &'a KeptChange,
    /// The agent's earlier changes that are already in the project. Reverting one of them is not a surprise.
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

    /// Opens the copy that this agent had when its process died, if there is one. A copy from an earlier release is
    /// replaced by a new one, which is made from `request` and has the same work.
    fn reopen(
        &self,
        agent: &RunId,
        request: &CopyRequest<'_>,
    ) -> Result<Option<Arc<dyn PrivateCopy>>, IsolatorError>;

    /// Makes a new copy for this agent.
    fn copy(
        &self,
        agent: &RunId,
        request: &CopyRequest<'_>,
    ) -> Result<Arc<dyn PrivateCopy>, IsolatorError>;

    /// Removes this agent's copy, even if it is incomplete.
    fn remove(&self, agent: &RunId) -> Result<(), IsolatorError>;

    /// Checks each edit of a merge, without applying the user's rules. `Ok(Some(reason))` means that a person must
    /// approve the edit, and `Err` that it isn't allowed.
    fn objections(
        &self,
        edits: &[Edit],
        write_paths: Option<&[Utf8PathBuf]>,
    ) -> Vec<Result<Option<String>, IsolatorError>>;

    /// Whether this path is that of one of git's control files, which only a change that was put back may write.
    fn steers_git(&self, path: &Utf8Path) -> bool;

    /// Merges all of these changes into the project, or none. Records and returns the outcome of each.
    fn merge(
        &self,
        changes: &[(&RunId, &[Edit])],
        markers: bool,
        recorder: Option<&dyn Recorder>,
    ) -> Result<Vec<Isolation>, IsolatorError>;

    /// Brings an agent's commits into the project as this new branch, and returns the name of each ref that was
    /// made.
    fn import(&self, commits: &[KeptCommits], branch: &str) -> Result<Vec<String>, IsolatorError>;
}

/// One agent's private copy of the project. Every method may block.
pub trait PrivateCopy: Send + Sync {
    /// Where the copy and its project are.
    fn mirror(&self) -> &Mirror;

    /// The project's tools, set up to work in the copy.
    fn tools(&self) -> Vec<Arc<dyn Tool>>;

    /// What the agent must be told about a copy that was just made.
    fn notes(&self) -> Vec<String>;

    /// Notes that a file tool makes this change. The change is then kept even if git ignores the file, and is not a
    /// surprise.
    fn note_written(&self, change: FileChange<'_>) -> std::io::Result<()>;

    /// Collects all that has changed in the copy, with a warning for each thing that can't be kept.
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
        replace_prefix(&self.in_project(path), &self.project, &self.copy)
    }

    /// The project's path for a path in the copy. Any other path stays as it is.
    pub fn in_project(&self, path: &Utf8Path) -> Utf8PathBuf {
        replace_prefix(path, &self.copy, &self.project)
    }

    /// `text`, with the copy's path in place of the project's.
    pub fn text_in_copy(&self, text: &str) -> String {
        // The copy's path may contain the project's, and must not be replaced in part.
        let text = self.text_in_project(text);
        let is_name_char = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        let mut replaced = String::new();
        let mut copied_up_to = 0;
        for (start, project) in text.match_indices(self.project.as_str()) {
            let end = start + project.len();
            let is_in_longer_name =
                text[..start].ends_with(is_name_char) || text[end..].starts_with(is_name_char);
            if is_in_longer_name {
                continue;
            }
            replaced.push_str(&text[copied_up_to..start]);
            replaced.push_str(self.copy.as_str());
            copied_up_to = end;
        }
        replaced.push_str(&text[copied_up_to..]);
        replaced
    }

    /// `text`, with the project's path in place of the copy's.
    pub fn text_in_project(&self, text: &str) -> String {
        text.replace(self.copy.as_str(), self.project.as_str())
    }
}

fn replace_prefix(path: &Utf8Path, from: &Utf8Path, to: &Utf8Path) -> Utf8PathBuf {
    match path.strip_prefix(from) {
        Ok(rest) => to.components().chain(rest.components()).collect(),
        Err(_) => path.into(),
    }
}
