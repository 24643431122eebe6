//! Lists the files that a case's copy holds.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use depute_host::Project;
use depute_registry::Scope;
use depute_sandbox::real_path;
use ignore::WalkBuilder;

use crate::case::TESTS_FOLDER;

/// Each path of a copy, and the file that it comes from.
pub(crate) type Files = BTreeMap<Utf8PathBuf, Utf8PathBuf>;

/// The only file of a fixture that is meant to be empty.
pub(crate) const PLACEHOLDER: &str = ".empty-fixture";
/// One person's settings, which differ from machine to machine.
const LOCAL_FILES: [&str; 2] = [".claude/settings.local.json", "CLAUDE.local.md"];
/// Links among the files that steer agents are followed through so many levels.
const MAX_LINK_DEPTH: usize = 2;

/// The files of `fixture`, or else the project's that aren't ignored. None lies in the `denied` places.
pub(crate) fn of_fixture(
    project: &Project,
    fixture: Option<&Utf8Path>,
    denied: &[Utf8PathBuf],
) -> Files {
    let tests = project.root().join(TESTS_FOLDER);
    let top = fixture.unwrap_or(project.root());
    let is_in_tests = top.starts_with(&tests);
    let mut files = Files::new();
    let sources = match is_in_tests {
        true => walk(top, denied),
        false => walk_unless_ignored(project, top, denied),
    };
    for source in sources {
        // An agent mustn't find what is expected of it.
        if !is_in_tests && source.starts_with(&tests) {
            continue;
        }
        if let Ok(relative) = source.strip_prefix(top) {
            files.insert(relative.to_owned(), source);
        }
    }
    files.retain(|path, _| path != PLACEHOLDER && !is_local(path));
    files
}

/// The project's agents, skills, workflows and rules, whether or not they are ignored.
pub(crate) fn steering(project: &Project, denied: &[Utf8PathBuf]) -> Files {
    let root = project.root();
    let workflows = project.registry().workflow_files().into_iter();
    let workflows = workflows.filter(|file| file.scope == Scope::Project);
    let mut files = Files::new();
    for place in project
        .steering()
        .into_iter()
        .chain(workflows.map(|file| file.path))
    {
        if place.exists() && real_path(&place).starts_with(root) {
            add_following_links(&mut files, root, &place, denied);
        }
    }
    files.retain(|path, _| !is_local(path));
    files
}

fn is_local(path: &Utf8Path) -> bool {
    LOCAL_FILES.iter().any(|name| path.ends_with(name))
}

/// Adds `upper` to `files`. A link in the place of one of its folders gives way.
pub(crate) fn lay_over(files: &mut Files, upper: Files) {
    for (path, source) in upper {
        for ancestor in path.ancestors() {
            files.remove(ancestor);
        }
        files.insert(path, source);
    }
}

/// Adds the files at `place`, ignored or not. A link to elsewhere in the project is replaced by its
/// target, since it would lead nowhere in a copy.
fn add_following_links(
    files: &mut Files,
    root: &Utf8Path,
    place: &Utf8Path,
    denied: &[Utf8PathBuf],
) {
    let mut pending = vec![(place.to_owned(), 0)];
    while let Some((place, depth)) = pending.pop() {
        let Ok(relative) = place.strip_prefix(root) else {
            continue;
        };
        let target = real_path(&place);
        for source in walk(&target, denied) {
            let mut path = relative.to_owned();
            if let Ok(rest) = source.strip_prefix(&target) {
                path.extend(rest);
            }
            if source.is_symlink() && depth < MAX_LINK_DEPTH && real_path(&source).starts_with(root)
            {
                pending.push((root.join(path), depth + 1));
            } else {
                files.insert(path, source);
            }
        }
    }
}

/// The files and links beneath `top`, apart from `.git` and the `denied` places.
pub(crate) fn walk(top: &Utf8Path, denied: &[Utf8PathBuf]) -> Vec<Utf8PathBuf> {
    list(WalkBuilder::new(top).standard_filters(false), denied)
}

/// The same, less what git ignores. The user's own rules count too, since no other machine has the files that they hide.
fn walk_unless_ignored(
    project: &Project,
    top: &Utf8Path,
    denied: &[Utf8PathBuf],
) -> Vec<Utf8PathBuf> {
    let mut builder = WalkBuilder::new(top);
    builder
        .standard_filters(false)
        .git_ignore(true)
        .git_exclude(true)
        .current_dir(project.root());

    let git = project.git();
    // Outside a repository, git still lists the user's own settings.
    let git_folder = git
        .repository_of(project.root())
        .map_or("/".into(), |layout| layout.own);
    let settings = git.folder(git_folder).settings().unwrap_or_default();
    if let Some(rules) = git.excludes_file(&settings).filter(|path| path.is_file()) {
        builder.add_ignore(rules);
    }
    list(&mut builder, denied)
}

fn list(builder: &mut WalkBuilder, denied: &[Utf8PathBuf]) -> Vec<Utf8PathBuf> {
    builder
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build()
        .flatten()
        .filter(|entry| {
            entry
                .file_type()
                .is_some_and(|kind| kind.is_file() || kind.is_symlink())
        })
        .filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok())
        .filter(|path| !denied.iter().any(|place| path.starts_with(place)))
        .collect()
}
