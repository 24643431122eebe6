//! Reads the instructions file of a spawn, through the sandbox.

use camino::Utf8Path;
use depute_registry::{Registry, Scope};
use depute_sandbox::{Error, Sandbox};

use crate::start_error::StartError;

const MAX_BYTES: u64 = 1024 * 1024;

/// The body of the file at `path`, without its frontmatter.
pub(super) fn load(
    sandbox: &Sandbox,
    registry: &Registry,
    path: &Utf8Path,
) -> Result<String, StartError> {
    let bytes = sandbox
        .locate(path)
        .and_then(|location| location.read(MAX_BYTES));
    let bytes = bytes.map_err(|error| {
        let hint = match error {
            Error::Missing(_) if path.is_relative() => suggest_skill_files(sandbox, registry, path),
            Error::Outside { .. } => how_to_link(registry, path).unwrap_or_default(),
            _ => String::new(),
        };
        StartError::Instructions(format!("{error}{hint}"))
    })?;
    let unusable = |fault| StartError::Instructions(format!("`{path}`: {fault}"));
    let text = depute_frontmatter::decode(&bytes).map_err(unusable)?;
    Ok(depute_frontmatter::body(&text)
        .map_err(unusable)?
        .to_owned())
}

/// The end of the error for a relative path that is missing. It names the files of skills that may have been meant.
fn suggest_skill_files(sandbox: &Sandbox, registry: &Registry, path: &Utf8Path) -> String {
    let skills = registry.skills().active;
    let folders = skills
        .iter()
        .flat_map(|skill| skill.path.ancestors().skip(1).take(2));
    let mut matches: Vec<_> = folders.map(|folder| folder.join(path)).collect();
    matches.retain(|file| {
        sandbox
            .locate(file)
            .and_then(|location| location.open())
            .is_ok()
    });
    matches.sort();
    matches.dedup();
    if matches.is_empty() {
        format!(" in the project, {}", sandbox.base())
    } else {
        format!(
            " in the project; did you mean {}?",
            depute_text::quoted(matches)
        )
    }
}

/// The end of the error for a file of another tool's skill, which can't be an instructions file where it lies.
fn how_to_link(registry: &Registry, path: &Utf8Path) -> Option<String> {
    let skills = registry.skills();
    let global = registry.folders().skills(Scope::Global)?;
    let folder = skills
        .active
        .iter()
        .map(|skill| skill.folder())
        .find(|folder| path.starts_with(folder))?;
    Some(format!(
        "; to use this skill's files, the user can link {folder} into {global} with `ln -s`"
    ))
}
