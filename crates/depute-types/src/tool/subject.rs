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
    /// A host that it would connect to, in lower case, and the port.
    Host(String, u16),
}

/// Whether a call may connect to a host.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum HostAccess {
    /// At any address, since a rule of the user's names it.
    Named,
    /// At a public address.
    Public,
    /// Not within this call, for this reason.
    Closed(String),
}

/// The files and hosts that a call must keep away from, for a tool that touches more than its [`Subject`]s name. Paths are
/// absolute, and each method may block.
pub trait AccessFilter: Send + Sync {
    /// Why the content at this path, links not followed, must not be shown.
    fn withholds(&self, path: &Utf8Path) -> Option<String>;

    /// Why this path, links not followed, must not be written.
    fn locks(&self, path: &Utf8Path) -> Option<String>;

    /// The real files and folders that a command must not read now, the nearest to the project's root first.
    fn withheld(&self) -> Vec<Utf8PathBuf>;

    /// Whether any rule is about reading.
    fn withholds_any(&self) -> bool {
        false
    }

    /// Whether a file of this very path would be withheld. It takes no look at the disk, so it suits past versions.
    fn withholds_name(&self, path: &Utf8Path) -> bool {
        self.withholds(path).is_some()
    }

    /// What holds of a host that the call names, or is sent on to. It doesn't block.
    fn access(&self, host: &str, port: u16) -> HostAccess;
}
