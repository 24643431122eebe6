//! Captures the project as a run found it: its last commit, and the work that was uncommitted.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::PermissionsExt,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_host::Project;
use depute_journal::Record;
use depute_sandbox::Sandbox;
use depute_secrets::is_file_of_secrets;
use depute_types::Transcript;

use crate::{
    CaseError,
    case::TESTS_FOLDER,
    error::io_error_at,
    files, keys,
    scratch::{Folder, usual_mode},
    transcript,
};

/// A fixture is committed with its case, so it must stay small.
const MAX_BYTES: u64 = 32 << 20;
/// How many commits are tried as the one that a run began on.
const MAX_COMMITS: usize = 4;
const LINK_MODE: u32 = 0o120_000;

/// The bytes and the mode of each file.
type Tree = BTreeMap<Utf8PathBuf, (Vec<u8>, u32)>;

/// Which of the project's files a fixture holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    /// Those that the run's calls and results name.
    Named,
    All,
}

/// Writes the files into `folder`, as `commit` has them, and gives the patch that leads from there to the project before
/// the run. Without a commit, they are written as they were before the run.
pub(super) fn write(
    project: &Project,
    record: &Record,
    commit: Option<&str>,
    extent: Extent,
    folder: &Utf8Path,
) -> Result<Vec<u8>, CaseError> {
    let denied = project.session().build().denied_places();
    let words = words_in(&record.root, &record.project);
    let changed = transcript::changed_files(&record.root);
    let is_wanted = |path: &Utf8Path| {
        let is_named =
            words.contains(path.as_str()) || changed.contains(path) || is_always_needed(path);
        // What is denied or secret stays out of a folder that will be committed.
        (is_named || extent == Extent::All)
            && !path.starts_with(TESTS_FOLDER)
            && !is_file_of_secrets(path)
            && !denied
                .iter()
                .any(|place| project.root().join(path).starts_with(place))
    };

    let mut before = before_the_run(project, record, &denied, &is_wanted)?;
    let mut committed = match commit {
        Some(commit) => committed(project, commit, &is_wanted)?,
        None => before.clone(),
    };
    hide_secrets(&mut before, project);
    hide_secrets(&mut committed, project);
    let patch = patch_between(project, &committed, &before)?;

    // The copy gets the project's own agents and skills anyway.
    let steering = files::steering(project, &denied);
    let mut kept = committed;
    kept.retain(|path, content| !steering.contains_key(path) || before.get(path) != Some(content));
    if kept.is_empty() {
        // Git keeps no empty folder, and the copy leaves this file out.
        kept.insert(files::PLACEHOLDER.into(), (Vec::new(), 0o644));
    }
    fs::create_dir_all(folder).map_err(io_error_at(folder))?;
    write_tree(&kept, folder)?;
    Ok(patch)
}

/// The commits that may have been the last one when a run began: the latest, or an earlier one if the user has committed since.
pub(super) fn possible_commits(project: &Project) -> Vec<String> {
    let git = project.git();
    let layout = git.repository_of(project.root());
    let commits = layout.and_then(|layout| {
        git.folder(layout.own)
            .first_parents("HEAD", MAX_COMMITS)
            .ok()
    });
    commits.unwrap_or_default()
}

fn is_always_needed(path: &Utf8Path) -> bool {
    let names = [".gitignore", ".gitattributes", "AGENTS.md", "CLAUDE.md"];
    path.file_name().is_some_and(|name| names.contains(&name)) && path.parent() == Some("".into())
}

/// Whatever in a run's prompts, calls and results could be a path, relative to the project at `root`.
fn words_in(run: &Transcript, root: &Utf8Path) -> BTreeSet<String> {
    let mut texts: Vec<&str> = transcript::calls(run)
        .map(|call| &*call.arguments)
        .collect();
    texts.extend(transcript::results(run).map(|result| &*result.text));
    texts.extend(run.agents().map(|agent| &*agent.brief.system_prompt));

    let root = format!("{root}/");
    let mut words = BTreeSet::new();
    for text in texts {
        // A name may have spaces, so a text is cut up both with and without regard to those.
        for piece in text.split(['\n', '\t', ':', '"', '`', '(', ')']) {
            for word in piece.split(' ').chain([piece]) {
                let starts = [&*root, "./", "a/", "b/"].map(|start| word.strip_prefix(start));
                words.extend(starts.into_iter().flatten().chain([word]).map(String::from));
            }
        }
    }
    words
}

fn before_the_run(
    project: &Project,
    record: &Record,
    denied: &[Utf8PathBuf],
    is_wanted: &dyn Fn(&Utf8Path) -> bool,
) -> Result<Tree, CaseError> {
    let now = files::of_fixture(project, None, denied);
    let mut tree = Tree::new();
    let mut total_bytes = 0;
    for (path, source) in now.iter().filter(|(path, _)| is_wanted(path)) {
        let metadata = source.symlink_metadata().map_err(io_error_at(source))?;
        total_bytes += metadata.len();
        if total_bytes > MAX_BYTES {
            return Err(too_large());
        }
        if metadata.is_file() {
            let bytes = fs::read(source).map_err(io_error_at(source))?;
            tree.insert(
                path.clone(),
                (bytes, usual_mode(metadata.permissions().mode())),
            );
        }
    }
    for edit in record.edits() {
        let edit = edit?;
        // The files of an added folder are no part of a case, and neither is an ignored one.
        let is_in_case = edit.path.is_relative()
            && is_wanted(&edit.path)
            && (edit.new.is_none() || now.contains_key(&edit.path));
        match edit.old.filter(|_| is_in_case) {
            Some(old) => tree.insert(edit.path, (old.bytes, usual_mode(old.mode))),
            None => tree.remove(&edit.path),
        };
    }
    Ok(tree)
}

fn committed(
    project: &Project,
    commit: &str,
    is_wanted: &dyn Fn(&Utf8Path) -> bool,
) -> Result<Tree, CaseError> {
    let git = project.git();
    let Some(layout) = git.repository_of(project.root()) else {
        return Ok(Tree::new());
    };
    let subfolder = project
        .root()
        .strip_prefix(&layout.top)
        .unwrap_or("".into());
    let folder = git.folder(&layout.own);
    let listed = folder.committed_files(commit).map_err(unreadable)?;
    let files: Vec<_> = listed
        .values()
        .filter_map(|file| {
            Some((
                Utf8Path::new(&file.path).strip_prefix(subfolder).ok()?,
                file,
            ))
        })
        .filter(|(path, file)| file.mode != LINK_MODE && is_wanted(path))
        .collect();

    let objects: Vec<&str> = files.iter().map(|(_, file)| &*file.object).collect();
    let mut blobs = BTreeMap::new();
    let keep = |object: &str, bytes: &[u8]| drop(blobs.insert(object.to_owned(), bytes.to_vec()));
    if !folder
        .for_each_blob(&objects, MAX_BYTES, keep)
        .map_err(unreadable)?
    {
        return Err(too_large());
    }
    let with_bytes = files.into_iter().filter_map(|(path, file)| {
        Some((
            path.to_owned(),
            (blobs.get(&file.object)?.clone(), usual_mode(file.mode)),
        ))
    });
    Ok(with_bytes.collect())
}

fn patch_between(project: &Project, old: &Tree, new: &Tree) -> Result<Vec<u8>, CaseError> {
    if old == new {
        return Ok(Vec::new());
    }
    let folder = Folder::new()?;
    write_tree(old, &folder.root)?;
    let repository = project
        .git()
        .commit_anew(&folder.root)
        .map_err(unreadable)?;
    for path in old.keys().map(|path| folder.root.join(path)) {
        fs::remove_file(&path).map_err(io_error_at(&path))?;
    }
    write_tree(new, &folder.root)?;
    repository.uncommitted().map_err(unreadable)
}

fn write_tree(tree: &Tree, folder: &Utf8Path) -> Result<(), CaseError> {
    let unwritable = |error: depute_sandbox::Error| CaseError::Request(error.to_string());
    let sandbox = Sandbox::new(folder).map_err(unwritable)?;
    for (path, (bytes, mode)) in tree {
        let entry = sandbox.entry(path).map_err(unwritable)?;
        entry.set(Some((bytes, Some(*mode)))).map_err(unwritable)?;
    }
    Ok(())
}

/// Hides the secrets in each text, and leaves out any other file that has one.
fn hide_secrets(tree: &mut Tree, project: &Project) {
    project.secrets().refresh();
    tree.retain(|_, (bytes, _)| {
        let text = String::from_utf8_lossy(bytes);
        let hidden = keys::hide_secrets(&text, project);
        if hidden == text {
            return true;
        }
        let is_text = str::from_utf8(bytes).is_ok();
        *bytes = hidden.into_bytes();
        is_text
    });
}

fn unreadable(error: depute_git::Error) -> CaseError {
    CaseError::Request(format!("the project's history can't be captured: {error}"))
}

fn too_large() -> CaseError {
    CaseError::Request("the files that it needs take more than 32 MiB".into())
}
