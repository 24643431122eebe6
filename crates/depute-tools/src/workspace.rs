use std::{borrow::Cow, collections::HashMap, ffi::OsString, io, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_sandbox::{Location, OwnWrites, Sandbox};
use depute_snapshot::Watch;
use depute_types::{Mirror, Subject, ToolContext, ToolError};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    confinement::{Cell, Confinement, variable},
    guarded::Guarded,
    hiding::{CommittedCache, Redactor},
    original::Original,
};

/// For each file of a folder, the agent that last wrote it and the digest of what it wrote.
pub(crate) type LastWrites = HashMap<Utf8PathBuf, (String, String)>;

/// What the tools of one project share.
#[derive(Debug)]
pub struct Workspace {
    pub(crate) sandbox: Sandbox,
    pub(crate) guarded: Guarded,
    pub(crate) environment: Vec<(OsString, OsString)>,
    /// This process's queue for each folder's lock.
    pub(crate) folders: Mutex<HashMap<Utf8PathBuf, Arc<tokio::sync::Mutex<LastWrites>>>>,
    pub(crate) confinement: Option<Confinement>,
    /// Most runs never need it.
    cell: Mutex<Option<Arc<Cell>>>,
    pub(crate) committed: Mutex<CommittedCache>,
    pub(crate) redactor: Arc<Redactor>,
    /// Why commands aren't confined, unless the user has chosen that.
    pub(crate) why_unconfined: Option<String>,
    pub(crate) watch: Option<Arc<Watch>>,
    /// What it is a copy of, if it is one.
    pub(crate) original: Option<Original>,
}

impl Workspace {
    /// Tools that read all of `sandbox` and write beneath its base. Commands get an empty environment,
    /// and aren't confined.
    pub fn new(sandbox: Sandbox) -> Self {
        Self {
            sandbox,
            guarded: Guarded::default(),
            environment: Vec::new(),
            folders: Mutex::default(),
            cell: Mutex::default(),
            committed: Mutex::default(),
            redactor: Arc::default(),
            confinement: None,
            why_unconfined: None,
            watch: None,
            original: None,
        }
    }

    /// Makes control files of all that is beneath these folders, beside those of git and of other tools.
    #[must_use]
    pub fn guard(mut self, folders: impl IntoIterator<Item = Utf8PathBuf>) -> Self {
        self.guarded.folders.extend(folders);
        self
    }

    /// Shares with other processes which writes are Depute's own, so that none puts those back.
    #[doc(hidden)]
    #[must_use]
    pub fn share_own_writes(self, own_writes: OwnWrites) -> Self {
        self.guarded.share_own_writes(own_writes);
        self
    }

    /// Notes in this folder which versions of control files agents have committed, so that no later run checks one out.
    #[doc(hidden)]
    #[must_use]
    pub fn note_planted_in(mut self, folder: Utf8PathBuf) -> Self {
        self.guarded.planted = Some(folder);
        self
    }

    /// Keeps the old versions of control files in this folder while commands run, for
    /// [`put_back_after_kill`](Self::put_back_after_kill). No command may be able to reach it.
    #[must_use]
    pub fn keep_baselines_in(mut self, folder: Utf8PathBuf) -> Self {
        self.guarded.baselines = Some(folder);
        self
    }

    /// Keeps fingerprints of withheld lines in this folder, so that a resumed run still recognises the copies that its
    /// commands made. No command may be able to reach it.
    #[must_use]
    pub fn keep_fingerprints_in(self, folder: Utf8PathBuf) -> Self {
        self.redactor.store_in(folder);
        self
    }

    /// Sets the whole environment of commands.
    #[must_use]
    pub fn environment(self, variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self {
            environment: variables.into_iter().collect(),
            ..self
        }
    }

    /// Confines commands, and git. Where that [isn't available](Confinement::is_available), none runs.
    #[must_use]
    pub fn confine(self, confinement: Confinement) -> Self {
        Self {
            confinement: Some(confinement),
            ..self
        }
    }

    /// Makes each command need a person's approval, since for this reason nothing can confine it.
    #[must_use]
    pub fn unconfined_since(self, reason: impl Into<String>) -> Self {
        Self {
            why_unconfined: Some(reason.into()),
            ..self
        }
    }

    /// Has what commands change recorded, and counted among the changed files. From the first command on, a snapshot of
    /// the project lies in the folder `snapshots`. Set the environment first, for git.
    #[must_use]
    pub fn record_commands(self, snapshots: impl Into<Utf8PathBuf>) -> Self {
        Self {
            watch: Some(Watch::new(
                self.sandbox.clone(),
                self.git(),
                snapshots.into(),
            )),
            ..self
        }
    }

    /// Git for the project, even in a copy of that.
    pub(crate) fn git(&self) -> Git {
        Git::new(self.environment.iter().cloned(), self.project())
    }

    /// The project, or the one that this is a copy of.
    pub(crate) fn project(&self) -> &Utf8Path {
        self.mirror().map_or(self.sandbox.base(), |it| &it.project)
    }

    /// The project's path for an absolute path in a private copy. Any other path stays as it is.
    pub(crate) fn path_in_project(&self, path: &Utf8Path) -> Utf8PathBuf {
        self.mirror()
            .map_or_else(|| path.to_owned(), |mirror| mirror.in_project(path))
    }

    /// Whether what commands do to control files is put back. It is unless the user has chosen otherwise.
    pub(crate) fn protects_control_files(&self) -> bool {
        self.confinement
            .as_ref()
            .map_or(self.why_unconfined.is_some(), |it| !it.unprotected)
    }

    pub(crate) fn mirror(&self) -> Option<&Mirror> {
        self.original.as_ref().map(|original| &original.mirror)
    }

    /// In a copy, turns a path or a pattern in the project into the copy's, and keeps the rest of its text.
    pub(crate) fn own_path<'a>(&self, path: Cow<'a, str>) -> Cow<'a, str> {
        let inside = self
            .mirror()
            .and_then(|it| Some((&it.copy, path.strip_prefix(it.project.as_str())?)));
        match inside.filter(|(_, rest)| rest.is_empty() || rest.starts_with('/')) {
            Some((copy, rest)) if !Utf8Path::new(&*path).starts_with(copy) => {
                format!("{copy}{rest}").into()
            }
            _ => path,
        }
    }

    /// In a copy, the project's path for one in a folder that the copy only borrows.
    pub(crate) fn borrowed(&self, path: &str) -> Option<Utf8PathBuf> {
        self.original
            .as_ref()?
            .borrowed(&self.sandbox.base().join(path))
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        variable(&self.environment, name)
    }

    /// `None` if commands aren't to be confined.
    pub(crate) fn cell(&self) -> io::Result<Option<Arc<Cell>>> {
        let mut cell = self.cell.lock();
        if let (None, Some(confinement)) = (&*cell, &self.confinement) {
            *cell = Some(Arc::new(Cell::new(
                confinement,
                &self.sandbox,
                self.original.as_ref(),
                &self.environment,
            )?));
        }
        Ok(cell.clone())
    }

    /// No shell expands `~`, and "does not exist" would be untrue.
    fn expanded<'a>(&self, path: &'a str) -> Cow<'a, str> {
        let in_home = path
            .strip_prefix("~/")
            .filter(|_| !self.sandbox.base().join("~").exists());
        self.variable("HOME")
            .zip(in_home)
            .map_or(path.into(), |(home, rest)| format!("{home}/{rest}").into())
    }

    /// Judges a path for looking at. The run's long answers lie in a private folder, and only they are open.
    pub(crate) fn readable(
        &self,
        path: &str,
        context: &ToolContext,
    ) -> Result<Location, depute_sandbox::Error> {
        let path = &*self.own_path(self.expanded(path));
        if let Some(in_project) = self.borrowed(path) {
            return self.sandbox.locate(in_project);
        }
        self.sandbox.locate(path).or_else(|refusal| {
            let answers = context
                .answers
                .as_ref()
                .and_then(|folder| Sandbox::new(folder).ok());
            answers
                .and_then(|answers| answers.locate(self.sandbox.base().join(path)).ok())
                .ok_or(refusal)
        })
    }
}

/// Asks a [`Screen`](depute_types::Screen) about the place that was judged, since a link may have changed after the call was.
pub(crate) fn screened(
    location: &Location,
    why: impl Fn(&Utf8Path) -> Option<String>,
) -> Result<(), ToolError> {
    let why = why(location.addressed()).or_else(|| why(location.path()));
    why.map_or(Ok(()), |why| {
        Err(ToolError::new(format!(
            "`{}` is off limits: {why}",
            location.short_path()
        )))
    })
}

pub(crate) fn unless_withheld(location: &Location, context: &ToolContext) -> Result<(), ToolError> {
    screened(location, |path| context.screen.as_ref()?.withholds(path))
}

/// The subject of a call that shows what is at its `path`.
pub(crate) fn reading(arguments: &Value) -> Vec<Subject> {
    vec![Subject::Read(
        arguments["path"].as_str().unwrap_or(".").into(),
    )]
}
