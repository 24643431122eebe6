//! Reads the work in a copy that has the layout of the releases whose run records have format 3.
//!
//! | In its folder | What it holds |
//! |---|---|
//! | `tree` | the copy, which is a repository even if the project is none |
//! | `base` | a git folder whose index has the exact bytes of the starting files |
//! | `snapshot.json` | the modes, sizes and times of those files |
//! | `written` | the paths that file tools wrote, each ending with a zero byte |
//! | `project` | a link to the project's root, through which `base` borrows objects |

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    os::unix::fs::MetadataExt,
    slice,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{CommittedFile, GitFolder, Refs};
use depute_sandbox::{Sandbox, real_path};
use depute_snapshot::{FileKind, GitRole, Scanner, Stat, within_limits};
use depute_types::{Content, Edit, KeptChange, KeptCommits};
use serde::Deserialize;

use crate::{
    Error, WorkingCopy, commits, copy::MANIFEST, edits, error::at, files,
    repository::AgentRepository,
};

/// The old form of `manifest.json`. Its paths are relative to the project.
#[derive(Deserialize)]
struct OldManifest {
    /// The project's path within the copy's repository.
    prefix: Utf8PathBuf,
    /// The ignored files that were copied.
    included: BTreeSet<Utf8PathBuf>,
    /// The commit that the copy began on, if one was made to hold the user's uncommitted work.
    uncommitted: Option<String>,
}

/// The contents of `snapshot.json`.
#[derive(Deserialize)]
struct StartingFiles {
    files: BTreeMap<Utf8PathBuf, StartingFile>,
    /// The paths that were withheld, or are links to the project.
    left_out: BTreeSet<Utf8PathBuf>,
}

/// A file's metadata. It is stored as an array, so the order of the fields matters.
#[derive(Deserialize)]
struct StartingFile {
    mode: u32,
    size: u64,
    inode: u64,
    /// When its content or metadata last changed, in nanoseconds.
    changed: i64,
}

impl StartingFiles {
    fn read(file: &Utf8Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(file)?)?)
    }

    fn is_left_out(&self, path: &Utf8Path) -> bool {
        path.ancestors()
            .any(|path| self.left_out.contains(path) || path.ends_with(".git"))
    }

    /// Whether `path`, in the copy at `root`, is a starting file whose metadata hasn't changed.
    fn is_untouched(&self, root: &Utf8Path, path: &Utf8Path) -> bool {
        let Some(start) = self.files.get(path) else {
            return false;
        };
        let absolute = root.join(path);
        // A folder that was moved, with a link left in its place, still leads to the same files.
        if file_at(&absolute).is_none() {
            return false;
        }
        absolute.symlink_metadata().is_ok_and(|now| {
            let changed = now
                .ctime()
                .wrapping_mul(1_000_000_000)
                .wrapping_add(now.ctime_nsec());
            now.len() == start.size && now.ino() == start.inode && changed == start.changed
        })
    }
}

/// A complete copy in the old layout.
pub(crate) struct OldCopy<'a> {
    /// An unopened copy in the same folder. It supplies the paths that both layouts share.
    copy: &'a WorkingCopy,
    manifest: OldManifest,
}

impl<'a> OldCopy<'a> {
    /// Opens the old copy in the folder of `copy`, if there is one.
    pub(crate) fn open(copy: &'a WorkingCopy) -> Option<Self> {
        let bytes = fs::read(copy.folder.join(MANIFEST)).ok()?;
        let manifest = serde_json::from_slice(&bytes).ok()?;
        Some(Self { copy, manifest })
    }

    /// Returns everything that was done in the copy.
    pub(crate) fn work(&self) -> Result<KeptChange, Error> {
        // The project may have moved.
        files::replace_link(&self.copy.project_link(), &self.copy.project)?;

        let mut work = KeptChange {
            edits: self.edits()?,
            ..KeptChange::default()
        };
        // The files count even if the agent has broken its repository.
        let git = self.copy.git.folder(self.copy.tree().join(".git"));
        if let Some(repository) = AgentRepository::open(git) {
            self.protect_uncommitted_work(&repository.git, &mut work.edits)?;
            if let Some(commits) = self.commits(&repository)? {
                work.commits.push(commits);
            }
        }
        work.edits.retain(|edit| edit.old != edit.new);
        Ok(work)
    }

    fn root(&self) -> Utf8PathBuf {
        files::join(&self.copy.tree(), &self.manifest.prefix)
    }

    fn base(&self) -> GitFolder {
        self.copy.git.folder(self.copy.baseline())
    }

    /// Returns an edit for each file that may differ from the one that the copy began with.
    fn edits(&self) -> Result<Vec<Edit>, Error> {
        let snapshot = self.copy.folder.join("snapshot.json");
        let start = StartingFiles::read(&snapshot).map_err(at(&snapshot))?;
        let base = self.base();
        let index = base.index_entries(&base.path().join("index"))?;
        let root = self.root();
        let tree = Sandbox::new(&root)?;

        let touched = self.touched_paths(&start)?;
        let stats: Vec<_> = touched
            .iter()
            .map(|path| file_at(&root.join(path)))
            .collect();
        let fits = within_limits(stats.iter().map(|stat| stat.map_or(0, |stat| stat.size)));
        let mut edits = Vec::new();
        let mut not_kept = Vec::new();
        for ((path, stat), fits) in touched.into_iter().zip(stats).zip(fits) {
            let exists = stat.is_some();
            // Git has no other version of an ignored file, so cleaning the copy must not remove it
            // from the project.
            if !exists && self.manifest.included.contains(&path) {
                continue;
            }
            let indexed = index.get(self.manifest.prefix.join(&path).as_str());
            let old = match (start.files.get(&path), indexed) {
                (None, _) if fits => None,
                (Some(file), Some(entry)) if fits => {
                    Some(Content::from((base.read_blob(&entry.object)?, file.mode)))
                }
                // One of the two versions is too large.
                _ => {
                    not_kept.push(path);
                    continue;
                }
            };
            let mut edit = Edit::new(&path, old, None);
            edit.folders = files::missing_folders(&root, &path);
            if exists {
                edit.new = files::read(&tree, &path)?;
            }
            if let Some(content) = &mut edit.new {
                edits::replace_copy_paths(
                    content,
                    &root,
                    &self.copy.project_link(),
                    &self.copy.project,
                );
            }
            edits.push(edit);
        }
        if !not_kept.is_empty() {
            return Err(Error::NotKept(not_kept));
        }
        Ok(edits)
    }

    /// Returns the starting files that were touched, the new files that git doesn't ignore, and the
    /// files that file tools wrote.
    fn touched_paths(&self, start: &StartingFiles) -> Result<BTreeSet<Utf8PathBuf>, Error> {
        let mut paths = self.ordinary_files()?;
        paths.extend(start.files.keys().cloned());
        let written = fs::read(self.copy.folder.join("written")).unwrap_or_default();
        paths.extend(
            String::from_utf8_lossy(&written)
                .split_terminator('\0')
                .map(Utf8PathBuf::from),
        );

        let root = self.root();
        paths.retain(|path| !start.is_left_out(path) && !start.is_untouched(&root, path));
        Ok(paths)
    }

    /// Lists the files and links that git doesn't ignore. It fails unless it can name all of them.
    fn ordinary_files(&self) -> Result<BTreeSet<Utf8PathBuf>, Error> {
        let mut paths = BTreeSet::new();
        let mut not_kept = Vec::new();
        for found in Scanner::within(&self.copy.tree(), &self.root(), &self.copy.git).scan_all() {
            let is_ordinary_file =
                found.role == GitRole::Ordinary && found.stat.kind != FileKind::Folder;
            if is_ordinary_file && let Some(path) = Utf8Path::from_path(&found.path) {
                paths.insert(path.into());
            } else if is_ordinary_file || edits::may_hide_work(found.role, found.unlisted) {
                not_kept.push(found.path.to_string_lossy().as_ref().into());
            }
        }
        if !not_kept.is_empty() {
            return Err(Error::NotKept(not_kept));
        }
        Ok(paths)
    }

    /// A checkout or a reset removes the user's uncommitted work from the copy, and that is not the
    /// agent's edit. If there was one, the edits of those files start from their committed versions.
    fn protect_uncommitted_work(&self, git: &GitFolder, edits: &mut [Edit]) -> Result<(), Error> {
        let Some(uncommitted) = &self.manifest.uncommitted else {
            return Ok(());
        };
        let merge_base = git
            .latest_shared_with_head(slice::from_ref(uncommitted))
            .ok()
            .flatten();
        if merge_base.is_none_or(|commit| commit == *uncommitted) {
            return Ok(());
        }
        let base = self.base();
        let at_start = base.committed_files(uncommitted)?;
        let committed = base.committed_files(&format!("{uncommitted}^"))?;
        for edit in edits.iter_mut().filter(|edit| edit.old != edit.new) {
            let name = self.manifest.prefix.join(&edit.path);
            let version = committed.get(name.as_str());
            if version != at_start.get(name.as_str()) {
                edit.old = version
                    .map(|file| read_committed(&base, file, edit.new.as_ref()))
                    .transpose()?;
            }
        }
        Ok(())
    }

    /// Returns the agent's commits and stashes, unless the project has no repository to take them.
    fn commits(&self, repository: &AgentRepository) -> Result<Option<KeptCommits>, Error> {
        let Some(layout) = self.copy.git.repository_of(&self.copy.project) else {
            return Ok(None);
        };
        let original = self.copy.git.folder(layout.own);
        let uncommitted = self.manifest.uncommitted.as_ref();
        let mut tips = commits::new_tips(repository, &Refs::default(), &original);
        let in_project = original.existing(tips.iter().map(|tip| tip.commit.as_str()))?;
        tips.retain(|tip| !in_project.contains(&tip.commit) && Some(&tip.commit) != uncommitted);
        if tips.is_empty() {
            return Ok(None);
        }
        // A new copy must show the user's uncommitted work as uncommitted, so it can't start on a
        // commit that contains it.
        if uncommitted.is_some() {
            for tip in &mut tips {
                tip.is_checked_out = false;
            }
        }
        let git = &repository.git;
        let shared = git.existing(original.tips().iter().map(String::as_str))?;
        let excluded: Vec<_> = shared.iter().map(String::as_str).collect();
        let included: Vec<_> = tips.iter().map(|tip| tip.commit.as_str()).collect();
        Ok(Some(KeptCommits {
            tree: Utf8PathBuf::new(),
            pack: git.pack_with_borrowed(&included, &excluded)?,
            refs: tips,
            large_files: Vec::new(),
        }))
    }
}

/// Returns the metadata of the file or link at `path`, unless the way there goes through a link.
fn file_at(path: &Utf8Path) -> Option<Stat> {
    let is_direct = path
        .parent()
        .is_some_and(|folder| real_path(folder) == folder);
    Stat::of(path).filter(|stat| is_direct && stat.kind != FileKind::Folder)
}

/// Reads a committed file. Git keeps only one bit of a mode, so the rest comes from the `current`
/// version if that bit is the same.
fn read_committed(
    git: &GitFolder,
    file: &CommittedFile,
    current: Option<&Content>,
) -> Result<Content, Error> {
    let mode = match current {
        _ if file.mode == Content::LINK => Content::LINK,
        Some(current) if files::is_same_mode_to_git(current.mode, file.mode & 0o777) => {
            current.mode
        }
        _ => file.mode & 0o777,
    };
    Ok(Content::from((git.read_blob(&file.object)?, mode)))
}
