//! Finds a project's cases.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use depute_frontmatter::Diagnostic;
use depute_host::Project;
use depute_sandbox::Sandbox;
use depute_text::suggest;

use crate::{
    case::{self, Case, TESTS_FOLDER},
    context::CaseContext,
    error::CaseError,
};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// A Markdown file beneath the tests' folder, which is a case unless it is part of a fixture.
struct Candidate {
    name: String,
    path: Utf8PathBuf,
    text: Result<String, Diagnostic>,
}

impl Candidate {
    /// The folders that its `files` and its `change` name, unless the file itself lies in there.
    fn fixture_folders(&self) -> Vec<Utf8PathBuf> {
        let Some(document) = self
            .text
            .as_ref()
            .ok()
            .and_then(|text| case::parse_document(text))
        else {
            return Vec::new();
        };
        let named = ["files", "change"].map(|key| case::named_path(&document, key, &self.path));
        named
            .into_iter()
            .flatten()
            .filter(|folder| !self.path.starts_with(folder))
            .collect()
    }

    fn is_in_any(&self, folders: &BTreeSet<Utf8PathBuf>) -> bool {
        self.path
            .ancestors()
            .any(|ancestor| folders.contains(ancestor))
    }

    /// Whether `filter` is its name, or that of a folder that holds it.
    fn matches(&self, filter: &str) -> bool {
        filter.is_empty() || Utf8Path::new(&self.name).starts_with(filter)
    }
}

/// Loads the cases that have these `names` or lie in folders that do. Without names, it loads all.
pub(crate) fn load_cases(project: &Project, names: &[String]) -> Result<Vec<Case>, CaseError> {
    let folder = project.root().join(TESTS_FOLDER);
    let mut candidates = read_candidates(project.root(), &folder)?;
    remove_fixture_files(&mut candidates);
    if candidates.is_empty() {
        return Err(CaseError::Request(format!(
            "there is no case in {folder}; write one, or make one with `depute test --from last NAME`"
        )));
    }
    if !names.is_empty() {
        select(&mut candidates, names)?;
    }

    let context = CaseContext {
        project: project.root(),
        agents: &project.registry().agents(),
        tools: &project.host().tool_specs(),
    };
    let parse = |Candidate { name, path, text }| {
        let parsed = text.and_then(|text| Case::parse(name.clone(), &path, &text, &context));
        parsed.unwrap_or_else(|error| Case::broken(name, &path, &error))
    };
    Ok(candidates.into_iter().map(parse).collect())
}

fn read_candidates(root: &Utf8Path, folder: &Utf8Path) -> Result<Vec<Candidate>, CaseError> {
    let sandbox = Sandbox::new(root).map_err(|error| CaseError::Request(error.to_string()))?;
    let walk = ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .hidden(true)
        .sort_by_file_path(Ord::cmp)
        .build();
    let paths = walk
        .flatten()
        .filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok());
    let mut candidates = Vec::new();
    for path in paths.filter(|path| may_be_case(path)) {
        let relative = path.strip_prefix(folder).unwrap_or(&path);
        candidates.push(Candidate {
            name: relative.with_extension("").into_string(),
            text: read_text(&sandbox, &path),
            path,
        });
    }
    Ok(candidates)
}

fn may_be_case(path: &Utf8Path) -> bool {
    let is_markdown = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
    is_markdown && !path.is_dir() && path.file_stem() != Some("README")
}

fn read_text(sandbox: &Sandbox, path: &Utf8Path) -> Result<String, Diagnostic> {
    let bytes = sandbox
        .locate(path)
        .and_then(|file| file.read(MAX_FILE_BYTES))
        .map_err(|error| Diagnostic::error(error.to_string()))?;
    Ok(depute_frontmatter::decode(&bytes)?.into_owned())
}

fn remove_fixture_files(candidates: &mut Vec<Candidate>) {
    let declared: BTreeSet<_> = candidates
        .iter()
        .flat_map(Candidate::fixture_folders)
        .collect();
    // What a fixture's own Markdown says of `files` counts for nothing.
    let fixtures = candidates
        .iter()
        .filter(|candidate| !candidate.is_in_any(&declared))
        .flat_map(Candidate::fixture_folders)
        .collect();
    candidates.retain(|candidate| !candidate.is_in_any(&fixtures));
}

/// Keeps the candidates that `names` name. A name that matches none is an error.
fn select(candidates: &mut Vec<Candidate>, names: &[String]) -> Result<(), CaseError> {
    let filters: Vec<&str> = names
        .iter()
        .map(|name| {
            name.trim_start_matches(TESTS_FOLDER)
                .trim_matches('/')
                .trim_end_matches(".md")
        })
        .collect();
    for filter in &filters {
        if !candidates.iter().any(|candidate| candidate.matches(filter)) {
            let hint = suggest(
                filter,
                candidates.iter().map(|candidate| candidate.name.as_str()),
            );
            return Err(CaseError::Request(format!(
                "there is no case `{filter}`; {hint}"
            )));
        }
    }
    candidates.retain(|candidate| filters.iter().any(|filter| candidate.matches(filter)));
    Ok(())
}
