//! What the user has chosen that commands may reach.

use std::ffi::OsString;

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::{Backend, Confiner, Reach, Unavailable};

const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Confines commands to the project, the system's folders and the toolchains, plus what is named here.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Confinement {
    /// Further files and folders to read.
    pub read: Vec<Utf8PathBuf>,
    /// Further files and folders to write, and Unix sockets to use.
    pub write: Vec<Utf8PathBuf>,
    /// Whether the machine's network is allowed.
    pub network: bool,
    /// The only back end to use. Without one, it is bubblewrap where that works.
    pub backend: Option<Backend>,
    /// Whether commands may change hooks, git's configuration, agents and skills even under bubblewrap.
    pub unprotected: bool,
}

impl Confinement {
    /// Whether this system can confine commands: Linux can, with Landlock's ABI 4 or with bubblewrap.
    pub fn is_available() -> bool {
        let works = |backend| Confiner::find(Some(backend), USUAL_PATH, &Reach::default()).is_ok();
        works(Backend::Landlock) || works(Backend::Bubblewrap)
    }

    /// What confines the commands of this project, with this environment. It may try a program.
    pub fn confiner(
        &self,
        project: &Utf8Path,
        environment: &[(OsString, OsString)],
    ) -> Result<Confiner, Unavailable> {
        let mut writable = Reach::default();
        self.write
            .iter()
            .map(Utf8PathBuf::as_path)
            .chain([project])
            .for_each(|path| writable.allow_writing(path));
        Confiner::find(self.backend, variable(environment, "PATH").unwrap_or(USUAL_PATH), &writable)
    }
}

pub(crate) fn variable<'a>(environment: &'a [(OsString, OsString)], name: &str) -> Option<&'a str> {
    environment.iter().find(|(key, _)| key == name)?.1.to_str().filter(|value| !value.is_empty())
}
