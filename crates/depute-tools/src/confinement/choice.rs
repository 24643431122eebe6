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
    /// Whether commands may open pseudo-terminals where that opens the user's other terminals too.
    pub terminals: bool,
    /// The only back end to use. Without one, it is the best that works.
    pub backend: Option<Backend>,
    /// Whether commands may change hooks, git's configuration, agents and skills even under bubblewrap.
    pub unprotected: bool,
}

impl Confinement {
    /// Whether this system has a back end that can confine commands.
    pub fn is_available() -> bool {
        Confiner::check_any(USUAL_PATH, &Reach::default()).is_ok()
    }

    /// Why nothing could confine the commands of this project. On Linux, it seldom has to try a program.
    pub fn check_any(
        &self,
        project: &Utf8Path,
        environment: &[(OsString, OsString)],
    ) -> Result<(), Unavailable> {
        Confiner::check_any(search_path(environment), &self.writable(project))
    }

    /// What confines the commands of this project, with this environment. It may try a program.
    pub fn confiner(
        &self,
        project: &Utf8Path,
        environment: &[(OsString, OsString)],
    ) -> Result<Confiner, Unavailable> {
        Confiner::find(
            self.backend,
            search_path(environment),
            &self.writable(project),
        )
    }

    /// Why `confiner` had to stand in for a back end that can do more, and how to get that one.
    pub fn why_no_better(
        &self,
        confiner: &Confiner,
        project: &Utf8Path,
        environment: &[(OsString, OsString)],
    ) -> Option<String> {
        match self.backend {
            Some(_) => None,
            None => confiner.why_no_better(search_path(environment), &self.writable(project)),
        }
    }

    /// The places where a command could have put a program.
    fn writable(&self, project: &Utf8Path) -> Reach {
        let mut writable = Reach::default();
        writable.allow_writing(project);
        self.write
            .iter()
            .for_each(|path| writable.allow_writing(path));
        writable
    }
}

fn search_path(environment: &[(OsString, OsString)]) -> &str {
    variable(environment, "PATH").unwrap_or(USUAL_PATH)
}

pub(crate) fn variable<'a>(environment: &'a [(OsString, OsString)], name: &str) -> Option<&'a str> {
    environment
        .iter()
        .find(|(key, _)| key == name)?
        .1
        .to_str()
        .filter(|value| !value.is_empty())
}
