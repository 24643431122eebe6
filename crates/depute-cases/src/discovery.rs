//! Finds a project's cases.

use camino::Utf8PathBuf;
use depute_frontmatter::Diagnostic;
use depute_host::Project;
use depute_sandbox::Sandbox;
use depute_text::suggest;

use crate::{
    CaseError,
    case::{self, Case, FOLDER, Known},
};

const MAX_BYTES: u64 = 1 << 20;

/// Those that `names` name, by themselves or by a folder; or all.
pub(crate) fn cases(project: &Project, names: &[String]) -> Result<Vec<Case>, CaseError> {
    let (root, folder) = (project.root(), project.root().join(FOLDER));
    let sandbox = Sandbox::new(root).map_err(|error| CaseError::Request(error.to_string()))?;
    let read = |path: &Utf8PathBuf| {
        let bytes = sandbox
            .locate(path)
            .and_then(|file| file.read(MAX_BYTES))
            .map_err(|it| Diagnostic::error(it.to_string()))?;
        depute_frontmatter::decode(&bytes).map(|text| text.into_owned())
    };
    let walk = ignore::WalkBuilder::new(&folder)
        .standard_filters(false)
        .hidden(true)
        .sort_by_file_path(Ord::cmp)
        .build();
    let paths = walk
        .flatten()
        .filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok());
    let is_case = |path: &Utf8PathBuf| {
        path.extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("md"))
            && !path.is_dir()
            && path.file_stem() != Some("README")
    };
    let mut files = Vec::from_iter(paths.filter(is_case).map(|path| (read(&path), path)));

    let declared = files.iter().filter_map(|(text, path)| {
        Some((
            case::files_of(&case::document(text.as_ref().ok()?)?, path)?,
            path.clone(),
        ))
    });
    let declared = Vec::from_iter(declared.filter(|(files, path)| !path.starts_with(files)));
    let folders =
        std::collections::BTreeSet::from_iter(declared.iter().map(|(files, _)| files.as_path()));
    // What a fixture's own Markdown says of `files` counts for nothing.
    let own = declared
        .iter()
        .filter(|(_, path)| !path.ancestors().any(|it| folders.contains(it)));
    let fixtures = std::collections::BTreeSet::from_iter(own.map(|(files, _)| files.as_path()));
    files.retain(|(_, path)| !path.ancestors().any(|it| fixtures.contains(it)));

    let name_of = |path: &Utf8PathBuf| {
        path.strip_prefix(&folder)
            .unwrap_or(path)
            .with_extension("")
            .into_string()
    };
    let all = Vec::from_iter(files.iter().map(|(_, path)| name_of(path)));
    let names = Vec::from_iter(names.iter().map(|name| {
        name.trim_start_matches(FOLDER)
            .trim_matches('/')
            .trim_end_matches(".md")
    }));
    let is_named =
        |case: &str, name: &str| name.is_empty() || camino::Utf8Path::new(case).starts_with(name);
    if all.is_empty() {
        return Err(CaseError::Request(format!(
            "there is no case in {folder}; write one, or make one with `depute test --from last NAME`"
        )));
    }
    if let Some(name) = names
        .iter()
        .find(|name| !all.iter().any(|case| is_named(case, name)))
    {
        return Err(CaseError::Request(format!(
            "there is no case `{name}`; {}",
            suggest(name, all.iter().map(String::as_str))
        )));
    }
    let known = Known {
        project: root,
        agents: &project.registry().agents(),
        tools: &project.host().tool_specs(),
    };
    let (mut cases, mut faults) = (Vec::new(), Vec::new());
    for ((text, path), name) in files
        .into_iter()
        .zip(all)
        .filter(|(_, case)| names.is_empty() || names.iter().any(|it| is_named(case, it)))
    {
        match text.and_then(|text| Case::read(name, &path, &text, &known)) {
            Ok(case) => cases.push(case),
            Err(fault) => faults.push((path, fault)),
        }
    }
    if faults.is_empty() {
        Ok(cases)
    } else {
        Err(CaseError::Broken(faults))
    }
}
