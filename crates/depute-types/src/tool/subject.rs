use camino::{Utf8Path, Utf8PathBuf};

/// Something that a call would touch, as the model wrote it. Rules are about these.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// A script for `bash`.
    Command(String),
    /// A file or folder whose content it would show.
    Read(Utf8PathBuf),
    /// A file that it would change.
    Edit(Utf8PathBuf),
    /// An agent that it would start.
    Agent(String),
}

/// The files that a call must keep away from, for a tool that touches more than its [`Subject`]s name. Paths are
/// absolute, and each method may block.
pub trait Screen: Send + Sync {
    /// Why the content at this path, links not followed, must not be shown.
    fn withholds(&self, path: &Utf8Path) -> Option<String>;

    /// Why this path, links not followed, must not be written.
    fn locks(&self, path: &Utf8Path) -> Option<String>;

    /// The real files and folders that a command must not read now, the nearest to the project's root first.
    fn withheld(&self) -> Vec<Utf8PathBuf>;

    /// The command can read some of those all the same, so its output is to be masked.
    fn note_exposure(&self);
}
