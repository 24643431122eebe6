//! What a call would touch, and what it must keep away from.

use camino::{Utf8Path, Utf8PathBuf};

/// Something that a call would touch, as the model wrote it. Rules are about these.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// A script for `bash`.
    Command(String),
    /// A file or folder whose content the call would show.
    Read(Utf8PathBuf),
    /// A file that the call would change.
    Edit(Utf8PathBuf),
    /// An agent that the call would start.
    Agent(String),
    /// A host that the call would connect to, in lower case, and the port.
    Host(String, u16),
}

/// Whether a call may connect to a host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HostAccess {
    /// The call may connect at any address, since one of the user's rules names the host.
    Named,
    /// The call may connect only at a public address.
    Public,
    /// The call may not connect, for this reason.
    Closed(String),
}

/// The files and hosts that a call must keep away from, for a tool that touches more than its [`Subject`]s name. Paths are
/// absolute, and each method may block.
pub trait AccessFilter: Send + Sync {
    /// Why the content at this path must not be shown, or `None` if it may be. Links are not followed.
    fn withholds(&self, path: &Utf8Path) -> Option<String>;

    /// Why this path must not be written, or `None` if it may be. Links are not followed.
    fn locks(&self, path: &Utf8Path) -> Option<String>;

    /// The real files and folders that a command must not read now, the nearest to the project's root first.
    fn withheld(&self) -> Vec<Utf8PathBuf>;

    /// Whether any rule is about reading.
    fn withholds_any(&self) -> bool {
        false
    }

    /// Whether a file with this exact path would be withheld. This doesn't look at the disk, so it suits past
    /// versions.
    fn withholds_name(&self, path: &Utf8Path) -> bool {
        self.withholds(path).is_some()
    }

    /// Whether the call may connect to a host that it names, or is redirected to. This doesn't block.
    fn access(&self, host: &str, port: u16) -> HostAccess;
}
