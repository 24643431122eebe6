//! What the user has chosen that commands may reach.

use std::ffi::OsString;

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::{Backend, Confiner, Reach, Unavailable};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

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
    /// The added folders. Agents can write those, so no program there is taken at its word.
    pub(crate) distrusted: Vec<Utf8PathBuf>,
}

impl Confinement {
    /// Whether this system has a back end that can confine commands.
    pub fn is_available() -> bool {
        Confiner::check_any(DEFAULT_PATH, &Reach::default()).is_ok()
    }

    /// Checks that some back end could confine the commands of this project. On Linux, it seldom has to run a program.
    pub fn check_any(
        &self,
        project: &Utf8Path,
        environment: &[(OsString, OsString)],
    ) -> Result<(), Unavailable> {
        Confiner::check_any(search_path(environment), &self.writable(project))
    }

    /// Finds the back end for the commands of this project. It may run a program, to see whether that works.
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
        if self.backend.is_some() {
            return None;
        }
        confiner.why_no_better(search_path(environment), &self.writable(project))
    }

    /// The places where a command could have put a program.
    fn writable(&self, project: &Utf8Path) -> Reach {
        let mut writable = Reach::default();
        writable.allow_writing(project);
        for path in self.write.iter().chain(&self.distrusted) {
            writable.allow_writing(path);
        }
        writable
    }
}

fn search_path(environment: &[(OsString, OsString)]) -> &str {
    variable(environment, "PATH").unwrap_or(DEFAULT_PATH)
}

/// The value of a variable in `environment`, unless it is empty or not UTF-8.
pub(crate) fn variable<'a>(environment: &'a [(OsString, OsString)], name: &str) -> Option<&'a str> {
    let (_, value) = environment.iter().find(|(key, _)| key == name)?;
    value.to_str().filter(|value| !value.is_empty())
}
