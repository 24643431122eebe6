//! Tells git's work from a planted file. A version that the user's history already had is no
//! agent's work, and neither is a merge of such versions.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use depute_diff::merge::{MergedText, Sides, merge};
use depute_git::{CommittedFile, Error, Git, GitFolder, Layout, layout};
use depute_types::{Content, Edit};

use super::{
    line_ends::{lines, without_carriage_returns},
    planted::Planted,
};

/// More files than this are asked for by their top folders.
const MAX_PATHS: usize = 200;
/// A merge is looked for among so many of a file's latest versions.
const MAX_MERGED_VERSIONS: usize = 12;
const MAX_MERGED_BYTES: usize = 64 << 10;
const CONFLICT_MARKERS: [&[u8]; 4] = [b"<<<<<<< ", b"||||||| ", b"=======", b">>>>>>> "];
const MAX_MARKER_BYTES: usize = 150;

/// One repository, and the user's part of its history.
#[derive(Debug)]
pub(super) struct Repository {
    pub(super) folder: GitFolder,
    pub(super) layout: Layout,
    /// The commits at which the user's history ends.
    pub(super) tips: Vec<String>,
}

/// An edit of a file that git can track.
struct Candidate<'a> {
    edit: &'a Edit,
    /// The file's path from the top.
    name: &'a str,
    /// What the edit wrote, or else what it removed.
    content: &'a Content,
    /// The names that git would give `content`: as it is, and with its line ends converted.
    objects: Vec<String>,
}

/// What shows that git removed a file.
#[derive(Default)]
struct Removals {
    /// The files of the user's latest commit in the history of `HEAD`.
    files_of_base: Option<BTreeMap<String, String>>,
    /// The user's changes beyond that commit, which a cherry-pick or a rebase can bring.
    beyond_base: Vec<CommittedFile>,
    /// The untracked files that the latest stash took away.
    stashed: BTreeMap<String, String>,
}

impl Repository {
    /// The path from the top, of a file that this repository can track.
    fn name_of<'a>(&self, path: &'a Utf8Path) -> Option<&'a str> {
        let inside = path.strip_prefix(&self.layout.top).ok()?;
        inside
            .iter()
            .all(|part| part != ".git")
            .then_some(inside.as_str())
    }

    /// The paths of those edits that git could have made from the user's history, here or in a
    /// submodule.
    pub(super) fn checkouts_among(
        &self,
        edits: &[&Edit],
        planted: &Planted,
        git: &Git,
    ) -> BTreeSet<Utf8PathBuf> {
        // What git can't answer for is put back, and kept.
        let mut found = own_checkouts_among(edits, self, planted).unwrap_or_default();
        let mut by_inner_tree = BTreeMap::<_, Vec<&Edit>>::new();
        for edit in edits {
            if let Some(tree) = self.inner_tree_above(&edit.path) {
                by_inner_tree.entry(tree).or_default().push(edit);
            }
        }
        for (tree, edits) in by_inner_tree {
            if let Some(submodule) = self.submodule(tree, planted, git) {
                found.extend(submodule.checkouts_among(&edits, planted, git));
            }
        }
        found
    }

    /// The outermost working tree within this one that holds `path`.
    fn inner_tree_above<'a>(&self, path: &'a Utf8Path) -> Option<&'a Utf8Path> {
        let top = &self.layout.top;
        path.ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(top) && folder != top)
            .filter(|folder| folder.join(".git").exists())
            .last()
    }

    /// The submodule at `tree`. The user's history there ends at the commits that their history
    /// here names. Its own refs prove nothing, since an agent may have made the whole repository.
    fn submodule(&self, tree: &Utf8Path, planted: &Planted, git: &Git) -> Option<Self> {
        let name = self.name_of(tree)?;
        let versions = self.folder.versions_of(&[name], &self.tips, &[]).ok()?;
        let tips = versions
            .into_iter()
            .filter(|version| version.is_submodule() && version.path == name)
            .map(|version| version.object)
            .filter(|commit| !planted.has_version(tree, Some(commit.as_bytes())))
            .collect();
        let layout = layout::as_git_finds_it(tree);
        Some(Self {
            folder: git.folder(&layout.own),
            layout,
            tips,
        })
    }
}

/// The paths of those edits that git could have made from the user's history in `repository` itself.
fn own_checkouts_among(
    edits: &[&Edit],
    repository: &Repository,
    planted: &Planted,
) -> Result<BTreeSet<Utf8PathBuf>, Error> {
    let mut found = BTreeSet::new();
    if repository.tips.is_empty() {
        return Ok(found);
    }
    let candidates = candidates(edits, repository)?;
    let names: Vec<_> = candidates.iter().map(|candidate| candidate.name).collect();
    let paths = pathspecs(&names);
    let versions = repository
        .folder
        .versions_of(&paths, &repository.tips, &[])?;
    let committed: BTreeSet<_> = versions.iter().collect();
    let removals = if candidates.iter().any(|it| it.edit.new.is_none()) {
        Removals::look_up(&paths, repository)?
    } else {
        Removals::default()
    };

    for candidate in &candidates {
        let is_committed = candidate
            .versions()
            .any(|version| committed.contains(&version));
        let is_checkout = match (&candidate.edit.new, is_committed) {
            (Some(_), true) => true,
            (Some(_), false) => is_merge(candidate, &versions, repository, planted)?,
            (None, true) => removals.are_committed_for(candidate),
            (None, false) => removals.are_stashed_for(candidate),
        };
        if is_checkout {
            found.insert(candidate.edit.path.clone());
        }
    }
    Ok(found)
}

fn candidates<'a>(
    edits: &[&'a Edit],
    repository: &Repository,
) -> Result<Vec<Candidate<'a>>, Error> {
    let candidate = |edit: &&'a Edit| {
        Some(Candidate {
            edit,
            name: repository.name_of(&edit.path)?,
            content: edit.new.as_ref().or(edit.old.as_ref())?,
            objects: Vec::new(),
        })
    };
    let mut candidates: Vec<_> = edits.iter().filter_map(candidate).collect();
    if candidates.is_empty() {
        return Ok(candidates);
    }
    let mut contents = Vec::new();
    for Candidate { content, .. } in &candidates {
        contents.push(content.bytes.to_vec());
        contents.push(without_carriage_returns(&content.bytes));
    }
    let contents: Vec<&[u8]> = contents.iter().map(Vec::as_slice).collect();
    let objects = repository.folder.hash_blobs(&contents)?;
    for (candidate, objects) in candidates.iter_mut().zip(objects.chunks(2)) {
        candidate.objects = objects.to_vec();
    }
    Ok(candidates)
}

impl Candidate<'_> {
    /// The ways in which a commit could hold the content.
    fn versions(&self) -> impl Iterator<Item = CommittedFile> {
        self.objects.iter().map(|object| CommittedFile {
            path: self.name.into(),
            object: object.clone(),
            mode: mode_in_git(self.content),
        })
    }
}

impl Removals {
    fn look_up(
        paths: &[&str],
        Repository { folder, tips, .. }: &Repository,
    ) -> Result<Self, Error> {
        let mut removals = Self {
            // The third parent of a stash has its untracked files.
            stashed: folder.files_of("refs/stash^3").unwrap_or_default(),
            ..Self::default()
        };
        if let Some(base) = folder.latest_shared_with_head(tips)? {
            removals.files_of_base = Some(folder.files_of(&base)?);
            removals.beyond_base = folder.versions_of(paths, tips, &[base])?;
        }
        Ok(removals)
    }

    /// Whether the user's part of the new branch lacks the file, or another of their commits
    /// removes this very version of it.
    fn are_committed_for(&self, candidate: &Candidate<'_>) -> bool {
        let base_lacks_it = self
            .files_of_base
            .as_ref()
            .is_some_and(|files| !files.contains_key(candidate.name));
        let removes_it = |change: &CommittedFile| {
            change.is_removal()
                && change.path == candidate.name
                && candidate.objects.contains(&change.object)
        };
        base_lacks_it || self.beyond_base.iter().any(removes_it)
    }

    fn are_stashed_for(&self, candidate: &Candidate<'_>) -> bool {
        let is_stashed = self
            .stashed
            .get(candidate.name)
            .is_some_and(|object| candidate.objects.contains(object));
        // Stashing a settings file that has `deny` rules would switch those off, so its removal is put back.
        is_stashed && memchr::memmem::find(&candidate.content.bytes, b"deny").is_none()
    }
}

/// Whether an edit's result is what a merge or a rebase makes of the user's `versions`, cleanly or
/// with a conflict.
fn is_merge(
    candidate: &Candidate<'_>,
    versions: &[CommittedFile],
    repository: &Repository,
    planted: &Planted,
) -> Result<bool, Error> {
    let (Some(old), Some(new)) = (&candidate.edit.old, &candidate.edit.new) else {
        return Ok(false);
    };
    if !new.is_text() || new.bytes.len() > MAX_MERGED_BYTES || mode_in_git(old) != mode_in_git(new)
    {
        return Ok(false);
    }
    let mut seen = BTreeSet::new();
    let latest_versions = versions
        .iter()
        .filter(|version| version.path == candidate.name && !version.is_removal())
        .filter(|version| seen.insert(&version.object))
        .take(MAX_MERGED_VERSIONS);
    let mut sides = BTreeSet::from([without_carriage_returns(&old.bytes)]);
    for version in latest_versions {
        let bytes = repository.folder.read_blob(&version.object)?;
        if !planted.has_version(&candidate.edit.path, Some(&bytes)) {
            sides.insert(without_carriage_returns(&bytes));
        }
    }

    let result = without_carriage_returns(&new.bytes);
    let known_lines: BTreeSet<_> = sides.iter().flat_map(|side| lines(side)).collect();
    let new_lines: Vec<_> = lines(&result)
        .filter(|line| !known_lines.contains(line))
        .collect();
    if new_lines.is_empty() {
        return Ok(is_clean_merge(&result, &sides));
    }
    Ok(new_lines.into_iter().all(is_conflict_marker)
        && repository.folder.conflicts()?.contains(candidate.name))
}

/// Whether some three of `sides` merge to `result`.
fn is_clean_merge(result: &[u8], sides: &BTreeSet<Vec<u8>>) -> bool {
    for base in sides {
        for ours in sides {
            for theirs in sides.iter().filter(|theirs| ours < *theirs) {
                let merged = merge(Sides { base, ours, theirs }, "");
                if matches!(merged, MergedText::Clean(text) if text == result) {
                    return true;
                }
            }
        }
    }
    false
}

fn is_conflict_marker(line: &[u8]) -> bool {
    line.len() <= MAX_MARKER_BYTES
        && CONFLICT_MARKERS
            .iter()
            .any(|marker| line.starts_with(marker))
}

fn mode_in_git(content: &Content) -> u32 {
    match content.mode {
        Content::LINK => Content::LINK,
        mode if mode & 0o100 != 0 => 0o100_755,
        _ => 0o100_644,
    }
}

/// Paths that cover these files, and are few enough for a command line.
pub(super) fn pathspecs<'a>(files: &[&'a str]) -> Vec<&'a str> {
    let mut paths: BTreeSet<&str> = files.iter().copied().collect();
    if paths.len() > MAX_PATHS {
        paths = paths
            .iter()
            .filter_map(|path| path.split('/').next())
            .collect();
    }
    paths.into_iter().collect()
}
