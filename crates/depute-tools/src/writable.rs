//! Judges a path for writing.

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::{Location, real_path};
use depute_text::quoted;
use depute_types::{ToolContext, ToolError};

use crate::{
    guarded::is_within,
    workspace::{Workspace, screened},
};

/// Why a path would make a file that nobody meant. No shell expands it, so `~/a` would make a folder called `~`.
fn misreading(base: &Utf8Path, path: &str) -> Option<String> {
    let (first, rest) = path
        .split_once(['/', '\\'])
        .map_or((path, None), |(first, rest)| (first, Some(rest)));
    let names_a_place = first == "~"
        || (rest.is_some() && (first.starts_with(['~', '$', '%']) || first.ends_with(':')));
    if names_a_place && !base.join(first).exists() {
        return Some(format!(
            "it is outside the project, {base}; for a folder that is really called `{first}`, start with `./`"
        ));
    }
    let is_odd = path.ends_with('/') || path.trim() != path || path.contains(char::is_control);
    (is_odd && !base.join(path).is_file())
        .then(|| "a file's path can't end in `/`, or have a line break or outer spaces".into())
}

/// Its place, and its path within the project.
pub(crate) fn writable(
    workspace: &Workspace,
    path: &str,
    context: &ToolContext,
) -> Result<(Location, Utf8PathBuf), ToolError> {
    let refuse = |why: &str| ToolError::new(format!("`{path}` can't be written: {why}"));
    let base = workspace.sandbox.base();
    let outside = || refuse(&format!("it is outside the project, {base}"));
    if let Some(why) = misreading(base, path) {
        return Err(refuse(&why));
    }
    let location = workspace
        .sandbox
        .locate(&*workspace.own_path(path.into()))
        .map_err(|error| match error {
            depute_sandbox::Error::Outside { .. } => outside(),
            _ => error.into(),
        })?;
    let relative = location.in_base().ok_or_else(outside)?.to_owned();
    if is_gits(base, &relative) {
        return Err(refuse(GITS_OWN));
    }
    if workspace.borrowed(relative.as_str()).is_some() {
        return Err(refuse(
            "it lies in a large folder that your copy only borrows from the project",
        ));
    }
    screened(&location, |path| context.screen.as_ref()?.locks(path))?;
    match beyond(&relative, context.write_paths.as_deref()) {
        Some(why) => Err(refuse(&why)),
        None => Ok((location, relative)),
    }
}

const GITS_OWN: &str = "files under .git are git's own";

fn is_gits(base: &Utf8Path, relative: &Utf8Path) -> bool {
    relative
        .iter()
        .any(|name| name.eq_ignore_ascii_case(".git"))
        || is_within(&base.join(relative), real_path(&base.join(".git")))
}

/// Why an agent with these `write_paths` may not write at this path.
fn beyond(relative: &Utf8Path, write_paths: Option<&[Utf8PathBuf]>) -> Option<String> {
    let folders =
        write_paths.filter(|all| !all.iter().any(|folder| relative.starts_with(folder)))?;
    Some(format!(
        "this agent's `write_paths` are [{}]",
        quoted(folders)
    ))
}

/// Why a merge may not write at this path in the project.
pub(crate) fn refusal(
    base: &Utf8Path,
    relative: &Utf8Path,
    write_paths: Option<&[Utf8PathBuf]>,
) -> Option<String> {
    is_gits(base, relative)
        .then(|| GITS_OWN.into())
        .or_else(|| beyond(relative, write_paths))
}
