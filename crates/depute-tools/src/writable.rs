//! Decides whether a path may be written.

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::{Location, real_path};
use depute_text::quoted;
use depute_types::{ToolContext, ToolError};

use crate::{guarded::is_within, readable::check_rule, workspace::Workspace};

/// A file that the calling agent may write. It need not exist.
pub(crate) struct Target {
    /// The only means to open or replace the file. It never leaves the sandbox, even if a link is swapped in.
    pub(crate) location: Location,
    /// The file's path with links resolved: relative to the project, or absolute in an added folder.
    pub(crate) path: Utf8PathBuf,
}

/// Why a path can't be written. Each message completes "`PATH` can't be written: ".
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unwritable {
    #[error("it is outside the project, {project}")]
    Outside { project: Utf8PathBuf },
    #[error(
        "it is outside the project, {project}; for a folder that is really called `{first_name}`, start with `./`"
    )]
    NeedsExpansion {
        project: Utf8PathBuf,
        first_name: String,
    },
    #[error("a file's path can't end in `/`, or have a line break or outer spaces")]
    Malformed,
    #[error("files under .git are git's own")]
    InGitFolder,
    #[error("it lies in a large folder that your copy only borrows from the project")]
    Borrowed,
    #[error("this agent's `write_paths` are [{}]", quoted(.0))]
    OutsideWritePaths(Vec<Utf8PathBuf>),
}

impl Target {
    /// Why a person must approve a write here, if it is a control file.
    pub(crate) fn control_file_reason(&self, workspace: &Workspace) -> Option<String> {
        let path = self.location.path();
        // The project's own guard also knows of control files elsewhere, such as the user's agents.
        let in_added = || workspace.added_holding(path)?.control_file_reason(path);
        workspace.control_file_reason(path).or_else(in_added)
    }

    /// Resolves a path that the model wrote, and checks it against the sandbox, the rules and the agent's `write_paths`.
    pub(crate) fn resolve(
        requested: &str,
        workspace: &Workspace,
        context: &ToolContext,
    ) -> Result<Self, ToolError> {
        let project = workspace.sandbox.base();
        let refuse = |reason: Unwritable| {
            ToolError::new(format!("`{requested}` can't be written: {reason}"))
        };
        let outside = || {
            refuse(Unwritable::Outside {
                project: project.into(),
            })
        };

        check_spelling(project, requested).map_err(refuse)?;
        let location = match workspace
            .sandbox
            .locate(&*workspace.path_in_copy(requested))
        {
            Ok(location) => location,
            Err(depute_sandbox::Error::Outside { .. }) => return Err(outside()),
            Err(error) => return Err(error.into()),
        };
        // The sandbox has further folders, such as those of skills, but only for reading.
        let path = workspace
            .recorded_path(&location)
            .ok_or_else(outside)?
            .to_owned();

        let owner = workspace.owner_of(location.path());
        check_not_in_git_folder(owner.sandbox.base(), &path).map_err(refuse)?;
        // A private copy shares large folders such as `node_modules` with the project, and has no files of its own there.
        if workspace.borrowed_path(path.as_str()).is_some() {
            return Err(refuse(Unwritable::Borrowed));
        }
        // `locks` gives the reason why a rule of the user's, such as `edit(migrations/**)`, forbids writing a path.
        if let Some(rules) = &context.access_filter {
            check_rule(&location, |path| rules.locks(path))?;
        }
        check_write_paths(&path, context.write_paths.as_deref()).map_err(refuse)?;
        Ok(Self { location, path })
    }
}

/// Checks that the merge of a private copy may write at `path`, which is relative to the project.
pub(crate) fn check_mergeable(
    project: &Utf8Path,
    path: &Utf8Path,
    write_paths: Option<&[Utf8PathBuf]>,
) -> Result<(), Unwritable> {
    check_not_in_git_folder(project, path)?;
    check_write_paths(path, write_paths)
}

/// Refuses a path that would create a file which nobody meant, unless the project already has such a name.
///
/// No shell expands the path, so `~/a`, `$HOME/a` or `C:\a` would make a folder with an odd name in the project.
fn check_spelling(project: &Utf8Path, path: &str) -> Result<(), Unwritable> {
    let first_name = path.split(['/', '\\']).next().unwrap_or(path);
    let is_folder = first_name != path;
    let is_variable_or_drive = first_name.starts_with(['~', '$', '%']) || first_name.ends_with(':');
    let needs_expansion = first_name == "~" || (is_folder && is_variable_or_drive);
    if needs_expansion && !project.join(first_name).exists() {
        return Err(Unwritable::NeedsExpansion {
            project: project.into(),
            first_name: first_name.into(),
        });
    }

    let is_malformed =
        path.ends_with('/') || path.trim() != path || path.contains(char::is_control);
    if is_malformed && !project.join(path).is_file() {
        return Err(Unwritable::Malformed);
    }
    Ok(())
}

/// Refuses a path under any folder named `.git`, or under the folder that the project's `.git` links to.
fn check_not_in_git_folder(project: &Utf8Path, path: &Utf8Path) -> Result<(), Unwritable> {
    let names_git = path.iter().any(|name| name.eq_ignore_ascii_case(".git"));
    if names_git || is_within(&project.join(path), real_path(&project.join(".git"))) {
        return Err(Unwritable::InGitFolder);
    }
    Ok(())
}

/// Refuses a path outside the folders that an agent is limited to. `None` is no limit.
fn check_write_paths(
    path: &Utf8Path,
    write_paths: Option<&[Utf8PathBuf]>,
) -> Result<(), Unwritable> {
    match write_paths {
        Some(folders) if !folders.iter().any(|folder| path.starts_with(folder)) => {
            Err(Unwritable::OutsideWritePaths(folders.to_vec()))
        }
        _ => Ok(()),
    }
}
