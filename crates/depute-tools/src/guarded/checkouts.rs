//! Tells git's work from a planted file. A version that the user's history already had is no
//! agent's work, and neither is a merge of such versions.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8PathBuf;
use depute_diff::merge::{MergedText, Sides, merge};
use depute_git::{CommittedFile, Error};
use depute_types::{Content, Edit};

use super::{
    history::{Repository, pathspecs},
    planted::Planted,
};

/// A merge is looked for among so many of a file's latest versions.
const MAX_MERGED_VERSIONS: usize = 12;
const MAX_MERGED_BYTES: usize = 64 << 10;
const CONFLICT_MARKERS: [&[u8]; 4] = [b"<<<<<<< ", b"||||||| ", b"=======", b">>>>>>> "];
const MAX_MARKER_BYTES: usize = 150;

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

/// The paths of those edits that git could have made from the user's history in `repository`.
pub(super) fn among(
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
        if let Some(base) = folder.last_among(tips)? {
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
        // To stash a file of denials would lift them.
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

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == b'\n')
}

/// The text with Unix line ends, since git may convert them in a checkout.
pub(super) fn without_carriage_returns(bytes: &[u8]) -> Vec<u8> {
    let lines: Vec<_> = lines(bytes)
        .map(|line| line.strip_suffix(b"\r").unwrap_or(line))
        .collect();
    lines.join(&b'\n')
}

fn mode_in_git(content: &Content) -> u32 {
    match content.mode {
        Content::LINK => Content::LINK,
        mode if mode & 0o100 != 0 => 0o100_755,
        _ => 0o100_644,
    }
}
