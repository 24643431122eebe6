//! Reads the work in a copy that has the layout of the releases whose run records have format 3.
//!
//! | In its folder | What it holds |
//! |---|---|
//! | `tree` | the copy, which is a repository even if the project is none |
//! | `base` | a git folder whose index has the exact bytes of the starting files |
//! | `snapshot.json` | the modes, sizes and times of those files |
//! | `written` | the paths that file tools wrote, each before a zero byte |
//! | `project` | a link to the project's root, through which `base` borrows objects |

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::{MetadataExt, symlink},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{CommittedFile, GitFolder, Refs};
use depute_sandbox::{Sandbox, real_path};
use depute_snapshot::{Kind, Role, Scanner, Stat, Unlisted, within_limits};
use depute_types::{Content, Edit, KeptChange, KeptCommits};
use serde::Deserialize;

use crate::{
    Error, WorkingCopy, commits,
    copy::{MANIFEST, joined},
    edits,
    error::at,
    git_folders,
    harvest::EXECUTABLE,
    merge,
};

/// Its paths are relative to the project.
#[derive(Deserialize)]
struct Manifest {
    /// The project's place in the copy's repository.
    prefix: Utf8PathBuf,
    /// The ignored files that were copied.
    included: BTreeSet<Utf8PathBuf>,
    /// The commit that the copy began on, if one was made to hold the user's uncommitted work.
    uncommitted: Option<String>,
}

#[derive(Deserialize)]
struct StartingFiles {
    files: BTreeMap<Utf8PathBuf, StartingFile>,
    /// What was withheld, and the links to what was lent.
    left_out: BTreeSet<Utf8PathBuf>,
}

/// It is stored as an array, so the order of the fields matters.
#[derive(Deserialize)]
struct StartingFile {
    mode: u32,
    size: u64,
    inode: u64,
    /// When its content or metadata last changed, in nanoseconds.
    changed: i64,
}

impl StartingFile {
    fn is_untouched_at(&self, place: &Utf8Path) -> bool {
        // A folder that was moved, with a link left in its place, still leads to the same files.
        file_at(place).is_some()
            && place.symlink_metadata().is_ok_and(|now| {
                let changed = now
                    .ctime()
                    .wrapping_mul(1_000_000_000)
                    .wrapping_add(now.ctime_nsec());
                (now.len(), now.ino(), changed) == (self.size, self.inode, self.changed)
            })
    }
}

/// A whole copy in the old layout.
pub(crate) struct OldCopy<'a> {
    /// Gives the paths that both layouts share.
    place: &'a WorkingCopy,
    manifest: Manifest,
}

impl<'a> OldCopy<'a> {
    /// The one in the folder of `place`, if that holds one.
    pub(crate) fn open(place: &'a WorkingCopy) -> Option<Self> {
        let manifest = fs::read(place.folder.join(MANIFEST)).ok()?;
        Some(Self {
            place,
            manifest: serde_json::from_slice(&manifest).ok()?,
        })
    }

    /// All that was done in it.
    pub(crate) fn work(&self) -> Result<KeptChange, Error> {
        // The project may have moved.
        let link = self.place.way_to_project();
        let _ = fs::remove_file(&link);
        symlink(&self.place.project, &link).map_err(at(&link))?;

        let mut work = KeptChange {
            edits: self.edits()?,
            ..KeptChange::default()
        };
        // The agent may have ruined its repository, and its files count all the same.
        let git = self.place.git.folder(self.place.tree().join(".git"));
        if git_folders::is_sound(&git)
            && let Ok(refs) = git.refs()
        {
            self.spare_uncommitted_work(&git, &mut work.edits)?;
            work.commits.extend(self.commits(&git, &refs)?);
        }
        work.edits.retain(|edit| edit.old != edit.new);
        Ok(work)
    }

    fn root(&self) -> Utf8PathBuf {
        joined(&self.place.tree(), &self.manifest.prefix)
    }

    /// An edit for each file that may differ from the one that the copy began with.
    fn edits(&self) -> Result<Vec<Edit>, Error> {
        let file = self.place.folder.join("snapshot.json");
        let start = fs::read(&file).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        let start: StartingFiles = start.map_err(at(&file))?;
        let base = self.place.git.folder(self.place.baseline());
        let index = base.index_entries(&base.path().join("index"))?;
        let root = self.root();
        let tree = Sandbox::new(&root)?;

        let touched = self.touched_paths(&start)?;
        let stats = Vec::from_iter(touched.iter().map(|path| file_at(&root.join(path))));
        let fits = within_limits(stats.iter().map(|stat| stat.map_or(0, |it| it.size)));
        let mut edits = Vec::new();
        let mut not_kept = Vec::new();
        for ((path, stat), fits) in touched.into_iter().zip(stats).zip(fits) {
            // Git has no other version of an ignored file, so cleaning the copy must not take it from the project.
            if stat.is_none() && self.manifest.included.contains(&path) {
                continue;
            }
            let old = match (
                start.files.get(&path),
                index.get(self.manifest.prefix.join(&path).as_str()),
            ) {
                (None, _) if fits => None,
                (Some(file), Some(entry)) if fits => {
                    Some((base.read_blob(&entry.object)?, file.mode).into())
                }
                // One of its versions is too large.
                _ => {
                    not_kept.push(path);
                    continue;
                }
            };
            let mut new = if stat.is_some() {
                merge::read(&tree, &path)?
            } else {
                None
            };
            if let Some(content) = &mut new {
                edits::replace_paths(
                    content,
                    [&root, &self.place.way_to_project()],
                    &self.place.project,
                );
            }
            let mut edit = Edit::new(&path, old, new);
            edit.folders = merge::missing_folders(&root, &path);
            edits.push(edit);
        }
        if not_kept.is_empty() {
            Ok(edits)
        } else {
            Err(Error::NotKept(not_kept))
        }
    }

    /// The starting files that were touched, the new files that git doesn't ignore, and what file tools wrote.
    fn touched_paths(&self, start: &StartingFiles) -> Result<BTreeSet<Utf8PathBuf>, Error> {
        let root = self.root();
        let mut paths = BTreeSet::from_iter(start.files.keys().cloned());
        let written = fs::read(self.place.folder.join("written")).unwrap_or_default();
        paths.extend(
            String::from_utf8_lossy(&written)
                .split_terminator('\0')
                .map(Utf8PathBuf::from),
        );

        let mut not_kept = Vec::new();
        let found = Scanner::within(&self.place.tree(), &root, &self.place.git).scan_all();
        for found in found.into_iter().filter(|it| it.role == Role::Ordinary) {
            let hides_files = matches!(
                found.unlisted,
                Some(Unlisted::TooMany | Unlisted::Unreadable)
            );
            match Utf8Path::from_path(&found.path) {
                _ if found.stat.kind == Kind::Folder && !hides_files => {}
                Some(path) if !hides_files => {
                    paths.insert(path.into());
                }
                _ => not_kept.push(found.path.to_string_lossy().as_ref().into()),
            }
        }
        paths.retain(|path| {
            let is_left_out = path
                .ancestors()
                .any(|it| start.left_out.contains(it) || it.ends_with(".git"));
            let is_untouched = start
                .files
                .get(path)
                .is_some_and(|it| it.is_untouched_at(&root.join(path)));
            !is_left_out && !is_untouched
        });
        if not_kept.is_empty() {
            Ok(paths)
        } else {
            Err(Error::NotKept(not_kept))
        }
    }

    /// A checkout or a reset takes the user's uncommitted work out of the copy, and that is no edit of the agent's. So
    /// those files then count from their committed versions.
    fn spare_uncommitted_work(&self, git: &GitFolder, edits: &mut [Edit]) -> Result<(), Error> {
        let Some(uncommitted) = &self.manifest.uncommitted else {
            return Ok(());
        };
        let shared = git
            .last_among(std::slice::from_ref(uncommitted))
            .ok()
            .flatten();
        if shared.is_none_or(|commit| commit == *uncommitted) {
            return Ok(());
        }
        let base = self.place.git.folder(self.place.baseline());
        let at_start = base.committed_files(uncommitted)?;
        let committed = base.committed_files(&format!("{uncommitted}^"))?;
        for edit in edits.iter_mut().filter(|edit| edit.old != edit.new) {
            let name = self.manifest.prefix.join(&edit.path);
            let version = committed.get(name.as_str());
            if version != at_start.get(name.as_str()) {
                edit.old = version
                    .map(|file| content_of(&base, file, edit.new.as_ref()))
                    .transpose()?;
            }
        }
        Ok(())
    }

    /// The agent's commits and stashes. Where the project has no repository, they have no place in a new copy.
    fn commits(&self, git: &GitFolder, refs: &Refs) -> Result<Option<KeptCommits>, Error> {
        let Some(layout) = self.place.git.repository_of(&self.place.project) else {
            return Ok(None);
        };
        let original = self.place.git.folder(layout.own);
        let uncommitted = self.manifest.uncommitted.as_ref();
        let mut tips = commits::new_tips(git, refs, &Refs::default());
        let known = original.existing(tips.iter().map(|tip| tip.commit.as_str()))?;
        tips.retain(|tip| !known.contains(&tip.commit) && Some(&tip.commit) != uncommitted);
        if tips.is_empty() {
            return Ok(None);
        }
        // In a new copy the user's uncommitted work must show as uncommitted, so it can't start on top of that.
        for tip in &mut tips {
            tip.is_checked_out &= uncommitted.is_none();
        }
        let shared = git.existing(original.tips().iter().map(String::as_str))?;
        let pack = git.pack_with_borrowed(
            &Vec::from_iter(tips.iter().map(|tip| tip.commit.as_str())),
            &Vec::from_iter(shared.iter().map(String::as_str)),
        )?;
        Ok(Some(KeptCommits {
            tree: Utf8PathBuf::new(),
            refs: tips,
            pack,
            large_files: Vec::new(),
        }))
    }
}

/// The file or link at this place, unless a link leads there.
fn file_at(place: &Utf8Path) -> Option<Stat> {
    let is_direct = place
        .parent()
        .is_some_and(|folder| real_path(folder) == folder);
    Stat::of(place).filter(|stat| is_direct && stat.kind != Kind::Folder)
}

/// Git keeps only one bit of a file's mode, so the others come from the version that is there `now`.
fn content_of(
    git: &GitFolder,
    file: &CommittedFile,
    now: Option<&Content>,
) -> Result<Content, Error> {
    let mode = match now {
        _ if file.mode == Content::LINK => Content::LINK,
        Some(now) if now.mode != Content::LINK && (now.mode ^ file.mode) & EXECUTABLE == 0 => {
            now.mode
        }
        _ => file.mode & 0o777,
    };
    Ok((git.read_blob(&file.object)?, mode).into())
}
