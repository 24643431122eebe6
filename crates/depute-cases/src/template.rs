//! The repository that a case starts from. It is made once, and each run gets a copy.

use std::sync::OnceLock;

use camino::{Utf8Path, Utf8PathBuf};
use depute_host::Project;
use depute_sandbox::Sandbox;

use crate::{
    CaseError,
    case::Case,
    files::{self, Files},
    scratch::{self, Folder},
};

const MAX_PATCH_BYTES: u64 = 64 << 20;

/// What cases with the same `files`, `change` and `staged` start from.
pub(crate) struct Template {
    project: Project,
    fixture: Option<Utf8PathBuf>,
    change: Option<Utf8PathBuf>,
    is_staged: bool,
    denied: Vec<Utf8PathBuf>,
    /// It is made when the first of those cases runs. The error is a message.
    folder: OnceLock<Result<Folder, String>>,
}

/// Uncommitted work.
enum Change {
    Files(Files),
    Patch(Vec<u8>),
}

impl Template {
    /// It has nothing from the `denied` places.
    pub(crate) fn new(project: &Project, case: &Case, denied: &[Utf8PathBuf]) -> Self {
        Self {
            project: project.clone(),
            fixture: case.files.clone(),
            change: case.change.clone(),
            is_staged: case.staged,
            denied: denied.into(),
            folder: OnceLock::new(),
        }
    }

    /// A new copy of the repository. It blocks.
    pub(crate) fn copy(&self) -> Result<Folder, CaseError> {
        let made = self
            .folder
            .get_or_init(|| self.make().map_err(|error| error.to_string()));
        let template = made
            .as_ref()
            .map_err(|message| CaseError::Request(message.clone()))?;
        template.copy()
    }

    fn make(&self) -> Result<Folder, CaseError> {
        let folder = Folder::new()?;
        let root = &folder.root;
        let git = self.project.git();
        let unusable = |error: depute_git::Error| {
            CaseError::Request(format!("the case's `change` can't be applied: {error}"))
        };
        let change = self.read_change()?;
        let changed_paths = match &change {
            Change::Files(files) => files.keys().cloned().collect(),
            Change::Patch(patch) => git.folder(root).paths_in_patch(patch).map_err(unusable)?,
        };

        // A case always runs the project's own agents. One that the change is about is no part of the commit.
        let mut committed = files::of_fixture(&self.project, self.fixture.as_deref(), &self.denied);
        let mut steering = files::steering(&self.project, &self.denied);
        let changed_steering: Files = steering
            .extract_if(.., |path, _| changed_paths.contains(path))
            .collect();
        files::lay_over(&mut committed, steering);
        scratch::write_all(&committed, root)?;

        let repository = git.commit_anew(root).map_err(|error| {
            CaseError::Request(format!("the case's repository can't be made: {error}"))
        })?;
        match &change {
            Change::Files(files) => scratch::write_all(files, root)?,
            Change::Patch(patch) => repository.apply(patch).map_err(unusable)?,
        }
        scratch::write_all(&changed_steering, root)?;
        if self.is_staged {
            repository.stage().map_err(unusable)?;
        }
        Ok(folder)
    }

    fn read_change(&self) -> Result<Change, CaseError> {
        match self.change.as_deref() {
            None => Ok(Change::Files(Files::new())),
            Some(folder) if folder.is_dir() => Ok(Change::Files(files::of_fixture(
                &self.project,
                Some(folder),
                &self.denied,
            ))),
            Some(patch) => self.read_patch(patch).map(Change::Patch),
        }
    }

    fn read_patch(&self, path: &Utf8Path) -> Result<Vec<u8>, CaseError> {
        if self.denied.iter().any(|place| path.starts_with(place)) {
            return Err(CaseError::Request(format!("a rule denies reading {path}")));
        }
        Sandbox::new(self.project.root())
            .and_then(|sandbox| sandbox.locate(path)?.read(MAX_PATCH_BYTES))
            .map_err(|error| CaseError::Request(error.to_string()))
    }
}
