//! Reads instructions from files, through the sandbox.

use camino::Utf8Path;
use depute_registry::{Registry, Scope};
use depute_sandbox::{Error, Sandbox};

use crate::error::StartError;

const MAX_BYTES: u64 = 1024 * 1024;

/// The file's body, unchanged.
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
            Error::Missing(_) if path.is_relative() => hint(sandbox, registry, path),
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

/// The skill files that a relative path may have meant.
fn hint(sandbox: &Sandbox, registry: &Registry, path: &Utf8Path) -> String {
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
    match matches.is_empty() {
        true => format!(" in the project, {}", sandbox.base()),
        false => format!(
            " in the project; did you mean {}?",
            depute_text::quoted(matches)
        ),
    }
}

/// For a file of another tool's skill, whose folder gives no instructions files.
fn how_to_link(registry: &Registry, path: &Utf8Path) -> Option<String> {
    let (skills, global) = (registry.skills(), registry.folders().skills(Scope::Global)?);
    let folder = skills
        .active
        .iter()
        .map(|skill| skill.folder())
        .find(|folder| path.starts_with(folder))?;
    Some(format!(
        "; to use this skill's files, the user can link {folder} into {global} with `ln -s`"
    ))
}
