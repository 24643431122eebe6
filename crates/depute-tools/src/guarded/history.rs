//! Tells git's work from a planted file. A version that the user's history already had is no agent's work, and neither is
//! a merge of such versions.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{CommittedFile, Error, Git, GitFolder, Layout, layout};
use depute_types::{Content, Edit, ToolContext};

/// More files than this are asked for by their folders.
const MAX_PATHS: usize = 200;
/// A merge is looked for among so many of a file's latest versions.
const MAX_MERGED_VERSIONS: usize = 12;
const MAX_MERGED_BYTES: usize = 64 << 10;
const MARKERS: [&[u8]; 4] = [b"<<<<<<< ", b"||||||| ", b"=======", b">>>>>>> "];
const MAX_MARKER_BYTES: usize = 150;

/// The commits that the repository had when the run's first command began.
#[derive(Debug, Default)]
pub(super) struct History {
    repository: Option<(GitFolder, Layout)>,
    tips: Vec<String>,
    /// The run, or the turn of a conversation, for which they were taken.
    run: Option<Weak<ToolContext>>,
}

/// Says whether this content at this absolute path is known to be an agent's.
pub(super) type IsPlanted<'a> = &'a dyn Fn(&Utf8Path, Option<&[u8]>) -> bool;

impl History {
    /// The history that ends at these commits.
    pub(super) fn up_to(tips: Vec<String>, git: &Git, project: &Utf8Path) -> Self {
        let repository = Layout::of(project)
            .ok()
            .map(|layout| (git.folder(&layout.own), layout));
        Self {
            repository,
            tips,
            run: None,
        }
    }

    pub(super) fn tips(&self) -> &[String] {
        &self.tips
    }

    /// Looks at the repository again, if this caller's run is a new one.
    pub(super) fn renew(&mut self, git: &Git, project: &Utf8Path, caller: &ToolContext) {
        let run = caller
            .whole_run
            .as_ref()
            .map(Arc::downgrade)
            .unwrap_or_default();
        if self.run.as_ref().is_some_and(|known| known.ptr_eq(&run)) {
            return;
        }
        *self = Self::up_to(Vec::new(), git, project);
        self.run = Some(run);
        self.tips = self
            .repository
            .as_ref()
            .map(|(folder, _)| folder.tips())
            .unwrap_or_default();
    }

    /// The paths of those of these edits that git could have made from the user's history. Their paths are absolute.
    pub(super) fn gits_work_among(
        &self,
        edits: &[&Edit],
        is_planted: IsPlanted<'_>,
    ) -> BTreeSet<Utf8PathBuf> {
        let Some((folder, Layout { top, .. })) = &self.repository else {
            return BTreeSet::new();
        };
        let edits = edits
            .iter()
            .filter_map(|edit| Some((in_tree(&edit.path, top)?, *edit)));
        let edits = Vec::from_iter(edits);
        if edits.is_empty() || self.tips.is_empty() {
            return BTreeSet::new();
        }
        let inquiry = Inquiry {
            folder,
            tips: &self.tips,
            is_planted,
        };
        // What git can't answer for is put back, and kept.
        inquiry.gits_work_among(&edits).unwrap_or_default()
    }

    /// Each version of a file in these places that only the commits since the run's first command have. A removal has no
    /// bytes. It asks git only if a ref has moved `since` then.
    pub(super) fn committed_lately(
        &self,
        places: &[&Utf8Path],
        since: SystemTime,
    ) -> Vec<(Utf8PathBuf, Option<Vec<u8>>)> {
        let Some((folder, layout)) = self
            .repository
            .as_ref()
            .filter(|(_, layout)| has_moved_a_ref(layout, since))
        else {
            return Vec::new();
        };
        let paths = Vec::from_iter(
            places
                .iter()
                .filter_map(|place| in_tree(place, &layout.top))
                .filter(|it| !it.is_empty()),
        );
        let mut new = folder
            .versions_of(&paths, &folder.tips(), &self.tips)
            .unwrap_or_default();
        let paths = BTreeSet::from_iter(new.iter().map(|it| it.path.clone()));
        let old = folder.versions_of(
            &asked_for(paths.iter().map(String::as_str)),
            &self.tips,
            &[],
        );
        let old = BTreeSet::from_iter(old.unwrap_or_default());
        new.retain(|version| !old.contains(version));
        let with_bytes = |version: CommittedFile| {
            let bytes = (version.mode != 0)
                .then(|| folder.read_blob(&version.object))
                .transpose()
                .ok()?;
            Some((layout.top.join(version.path), bytes))
        };
        new.into_iter().filter_map(with_bytes).collect()
    }
}

/// The path from the top, of a file that git can track.
fn in_tree<'a>(path: &'a Utf8Path, top: &Utf8Path) -> Option<&'a str> {
    path.strip_prefix(top)
        .ok()
        .filter(|inside| inside.iter().all(|name| name != ".git"))
        .map(Utf8Path::as_str)
}

fn asked_for<'a>(paths: impl ExactSizeIterator<Item = &'a str>) -> Vec<&'a str> {
    let is_long = paths.len() > MAX_PATHS;
    let shortened = paths.map(|path| {
        if is_long {
            path.split('/').next().unwrap_or(path)
        } else {
            path
        }
    });
    BTreeSet::from_iter(shortened).into_iter().collect()
}

/// Git replaces a ref's file, which changes the time of its folder.
fn has_moved_a_ref(Layout { own, common, .. }: &Layout, since: SystemTime) -> bool {
    let is_new = |path: &Utf8Path| {
        path.metadata()
            .and_then(|it| it.modified())
            .is_ok_and(|time| time >= since)
    };
    let mut pending = vec![
        own.join("HEAD"),
        common.join("packed-refs"),
        common.join("reftable"),
        common.join("refs"),
    ];
    while let Some(path) = pending.pop() {
        if is_new(&path) {
            return true;
        }
        pending.extend(layout::subfolders(&path));
    }
    false
}

/// The questions to git about one command's changes.
struct Inquiry<'a> {
    folder: &'a GitFolder,
    tips: &'a [String],
    is_planted: IsPlanted<'a>,
}

impl Inquiry<'_> {
    /// Each edit comes with its path from the top.
    fn gits_work_among(&self, edits: &[(&str, &Edit)]) -> Result<BTreeSet<Utf8PathBuf>, Error> {
        let versions = self.folder.versions_of(
            &asked_for(edits.iter().map(|(path, _)| *path)),
            self.tips,
            &[],
        )?;
        let committed = BTreeSet::from_iter(&versions);
        let has_removal = edits.iter().any(|(_, edit)| edit.new.is_none());
        let base = if has_removal {
            self.folder.last_among(self.tips)?
        } else {
            None
        };
        let in_base = base
            .map(|commit| self.folder.files_of(&commit))
            .transpose()?;
        // The third parent of a stash has the untracked files that it took away.
        let stashed = has_removal
            .then(|| self.folder.files_of("refs/stash^3").ok())
            .flatten()
            .unwrap_or_default();

        let contents = Vec::from_iter(
            edits
                .iter()
                .filter_map(|(_, edit)| edit.new.as_ref().or(edit.old.as_ref())),
        );
        // Git may have converted the line ends.
        let converted = Vec::from_iter(
            contents
                .iter()
                .map(|it| without_carriage_returns(&it.bytes)),
        );
        let as_they_are = self
            .folder
            .hash_blobs(&Vec::from_iter(contents.iter().map(|it| &it.bytes[..])))?;
        let as_converted = self
            .folder
            .hash_blobs(&Vec::from_iter(converted.iter().map(Vec::as_slice)))?;

        let mut found = BTreeSet::new();
        for ((&(path, edit), content), objects) in edits
            .iter()
            .zip(contents)
            .zip(as_they_are.into_iter().zip(as_converted))
        {
            let objects = <[String; 2]>::from(objects);
            let version = |object: &String| CommittedFile {
                path: path.into(),
                object: object.clone(),
                mode: mode_in_git(content),
            };
            let is_committed = objects
                .iter()
                .any(|object| committed.contains(&version(object)));
            let is_gits = match &edit.new {
                Some(_) => is_committed || self.is_merged(path, edit, &versions)?,
                // Git has what was removed, and the user's part of the new branch lacks the file.
                None if is_committed => in_base
                    .as_ref()
                    .is_some_and(|files| !files.contains_key(path)),
                // To stash a file of denials would lift them.
                None => {
                    stashed.get(path).is_some_and(|it| objects.contains(it))
                        && memchr::memmem::find(&content.bytes, b"deny").is_none()
                }
            };
            if is_gits {
                found.insert(edit.path.clone());
            }
        }
        Ok(found)
    }

    /// Whether the edit's result is what a merge or a rebase makes of the user's versions, cleanly or with a conflict.
    fn is_merged(
        &self,
        path: &str,
        edit: &Edit,
        versions: &[CommittedFile],
    ) -> Result<bool, Error> {
        let (Some(old), Some(new)) = (&edit.old, &edit.new) else {
            return Ok(false);
        };
        if !new.is_text()
            || new.bytes.len() > MAX_MERGED_BYTES
            || mode_in_git(old) != mode_in_git(new)
        {
            return Ok(false);
        }
        let mut seen = BTreeSet::new();
        let latest = versions
            .iter()
            .filter(|it| it.path == path && it.mode != 0 && seen.insert(&it.object));
        let mut sides = BTreeSet::from([without_carriage_returns(&old.bytes)]);
        for version in latest.take(MAX_MERGED_VERSIONS) {
            let bytes = self.folder.read_blob(&version.object)?;
            sides.extend(
                (!(self.is_planted)(&edit.path, Some(&bytes)))
                    .then(|| without_carriage_returns(&bytes)),
            );
        }
        let result = without_carriage_returns(&new.bytes);
        let known = BTreeSet::from_iter(sides.iter().flat_map(|side| lines(side)));
        let strange = Vec::from_iter(lines(&result).filter(|line| !known.contains(line)));
        if !strange.is_empty() {
            let is_marker = |line: &&[u8]| {
                line.len() <= MAX_MARKER_BYTES && MARKERS.iter().any(|it| line.starts_with(it))
            };
            return Ok(strange.iter().all(is_marker) && self.folder.conflicts()?.contains(path));
        }
        let merges_to_it = |base: &[u8], ours: &[u8], theirs: &[u8]| {
            depute_diff::merge::merge([base, ours, theirs], "").is_ok_and(|merged| merged == result)
        };
        let pairs = || {
            sides
                .iter()
                .flat_map(|ours| sides.iter().map(move |theirs| (ours, theirs)))
                .filter(|(a, b)| a < b)
        };
        Ok(sides
            .iter()
            .any(|base| pairs().any(|(ours, theirs)| merges_to_it(base, ours, theirs))))
    }
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == b'\n')
}

pub(super) fn without_carriage_returns(bytes: &[u8]) -> Vec<u8> {
    Vec::from_iter(lines(bytes).map(|line| line.strip_suffix(b"\r").unwrap_or(line))).join(&b'\n')
}

fn mode_in_git(content: &Content) -> u32 {
    match content.mode {
        Content::LINK => Content::LINK,
        mode if mode & 0o100 != 0 => 0o100_755,
        _ => 0o100_644,
    }
}
