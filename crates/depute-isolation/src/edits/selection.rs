//! Tells the agent's work from what a build or a test left behind.

use std::collections::HashSet;

use depute_sandbox::Sandbox;
use depute_snapshot::{Difference, FileId, GitRole, SnapshotEntry};
use depute_types::Content;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Comparison, is_archive};
use crate::{files, renames::is_similar};

/// At most this many removed texts are compared line by line with each new ignored file.
const MAX_COMPARED_TEXTS: usize = 20;
const MAX_COMPARED_TEXT_BYTES: u64 = 256 << 10;
/// The most that an archive adds to a file. `tar` pads to this size.
const ARCHIVE_OVERHEAD_BYTES: u64 = 10 << 10;
/// The file in which a project lists the ignored files whose changes should be merged.
const INCLUDE_FILE: &str = ".worktreeinclude";
const MAX_INCLUDE_FILE_BYTES: u64 = 1 << 20;

impl Comparison<'_> {
    /// Returns the differences of files that count as the agent's work.
    pub(super) fn select_work(&self) -> Vec<&Difference> {
        let included = included_patterns(&self.project);
        let (mut work, ignored): (Vec<_>, Vec<_>) = self
            .differences
            .iter()
            .filter(|difference| difference.changes_a_file())
            .filter(|difference| !difference.path.iter().any(|name| name == ".git"))
            .partition(|difference| self.is_work(difference, &included));

        // A file that was moved to an ignored name would otherwise be lost.
        let removed = RemovedFiles::new(self, &work);
        work.extend(
            ignored
                .into_iter()
                .filter(|difference| removed.were_moved_to(difference)),
        );
        work
    }

    fn is_work(&self, difference: &Difference, included: &Gitignore) -> bool {
        let is_ordinary = |entry: &SnapshotEntry| entry.role == GitRole::Ordinary;
        if difference.old_file().is_some_and(is_ordinary)
            || difference.new_file().is_some_and(is_ordinary)
        {
            return true;
        }
        // Git has no other version of an ignored file, so cleaning the copy must not remove it from the project.
        if difference.new_file().is_none() {
            return false;
        }
        let is_by_file_tool = difference
            .utf8_path()
            .is_some_and(|path| self.write_log.contains(path));
        is_by_file_tool
            || included
                .matched_path_or_any_parents(&difference.path, false)
                .is_ignore()
    }

    fn read_from_baseline(&self, entry: &SnapshotEntry) -> Option<Content> {
        let bytes = self.baseline.read(entry).ok()??;
        Some(Content::from((bytes, entry.stat.mode)))
    }
}

/// The files that the agent's work removed, any of which may live on under an ignored name.
struct RemovedFiles<'a> {
    comparison: &'a Comparison<'a>,
    entries: Vec<&'a SnapshotEntry>,
    ids: HashSet<FileId>,
    /// How large an archive of those could be that the work doesn't have under another name. It is 0 if there are none.
    max_archive_bytes: u64,
    /// The contents of the first few small ones.
    small_files: Vec<Content>,
    /// Whether a file that a file tool wrote is gone too.
    is_written_file_gone: bool,
}

impl<'a> RemovedFiles<'a> {
    fn new(comparison: &'a Comparison<'a>, work: &[&'a Difference]) -> Self {
        let entries: Vec<_> = work
            .iter()
            .filter(|difference| difference.new_file().is_none())
            .filter_map(|difference| difference.old_file())
            .collect();
        let small_files = entries
            .iter()
            .filter(|entry| entry.stat.size <= MAX_COMPARED_TEXT_BYTES)
            .take(MAX_COMPARED_TEXTS)
            .filter_map(|entry| comparison.read_from_baseline(entry))
            .collect();
        let root = comparison.tree.base();
        let new_ids: HashSet<_> = work
            .iter()
            .filter_map(|difference| Some(difference.new_file()?.stat.id()))
            .collect();
        let max_archive_bytes = entries
            .iter()
            .filter(|old| !new_ids.contains(&old.stat.id()))
            .map(|old| old.stat.size + ARCHIVE_OVERHEAD_BYTES)
            .sum();
        Self {
            comparison,
            max_archive_bytes,
            ids: entries.iter().map(|entry| entry.stat.id()).collect(),
            entries,
            small_files,
            is_written_file_gone: comparison
                .write_log
                .paths()
                .any(|path| !files::exists(&root.join(path))),
        }
    }

    /// Whether the new side of `difference` is a removed file: renamed, copied, or also edited a little. A new archive
    /// may hold one too, unless it is a build's.
    fn were_moved_to(&self, difference: &Difference) -> bool {
        let Some(new) = difference.new_file() else {
            return false;
        };
        let may_hold_one = (1..=self.max_archive_bytes).contains(&new.stat.size)
            && difference.old.is_none()
            && is_archive(&difference.path)
            && !self
                .comparison
                .is_in_build_folder(&difference.display_path());
        if may_hold_one || self.ids.contains(&new.stat.id()) {
            return true;
        }
        let size = new.stat.size;
        let same_size: Vec<_> = self
            .entries
            .iter()
            .filter(|old| old.stat.size == size)
            .collect();
        let may_be_edited = difference.old.is_none()
            && size <= MAX_COMPARED_TEXT_BYTES
            && (self.is_written_file_gone || !self.small_files.is_empty());
        if size == 0 || (same_size.is_empty() && !may_be_edited) {
            return false;
        }
        let Some(path) = difference.utf8_path() else {
            return false;
        };
        let Ok(Some(content)) = files::read(&self.comparison.tree, path) else {
            return false;
        };
        let is_exact_copy = same_size
            .into_iter()
            .filter_map(|old| self.comparison.read_from_baseline(old))
            .any(|old| old.bytes == content.bytes);
        is_exact_copy || (may_be_edited && self.resembles(&content))
    }

    fn resembles(&self, content: &Content) -> bool {
        (self.is_written_file_gone && self.comparison.write_log.has_written(&content.bytes))
            || self.small_files.iter().any(|old| is_similar(old, content))
    }
}

/// Reads the patterns in the project's [`INCLUDE_FILE`].
fn included_patterns(project: &Sandbox) -> Gitignore {
    let bytes = project
        .locate(INCLUDE_FILE)
        .and_then(|file| file.read(MAX_INCLUDE_FILE_BYTES))
        .unwrap_or_default();
    // This honours a byte order mark, so a file in UTF-16 works too.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let mut builder = GitignoreBuilder::new(".");
    for line in text.split(['\r', '\n']) {
        // Git skips an invalid pattern too.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
