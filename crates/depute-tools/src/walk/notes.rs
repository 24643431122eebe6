//! Tells the model what a search has left out.

use std::{collections::VecDeque, fmt::Display, path::Path};

use camino::{Utf8Path, Utf8PathBuf};
use depute_text::{cut, quoted};

use super::{Search, as_set};

/// When a search finds nothing, so many entries that git ignores are looked at, to tell whether that is why.
const MAX_IGNORED_ENTRIES: usize = 2000;

const MAX_IGNORED_FILE_BYTES: u64 = 1 << 20;

const MAX_SKIPPED_LISTED: usize = 5;

const MAX_PATH_CHARS: usize = 100;

impl Search<'_> {
    /// A line on the ignored files that would have passed `filter`, or an empty string. Call it once the search has found
    /// nothing. It looks at the shallowest entries only, since a build's output may be vast.
    pub(crate) fn note_on_ignored(&self, mut filter: impl FnMut(&Utf8Path) -> bool) -> String {
        let visited_list = self.visited.lock();
        let visited = as_set(&visited_list);
        let mut folders = VecDeque::from([self.start_folder()]);
        let mut hits = Vec::new();
        let mut room = MAX_IGNORED_ENTRIES;
        while let Some(folder) = folders.pop_front()
            && room > 0
            && !self.context.cancel.is_cancelled()
        {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let Ok(path) = Utf8PathBuf::try_from(entry.path()) else {
                    continue;
                };
                let is_ignored = !visited.contains(path.as_os_str());
                if room == 0
                    || path.ends_with(".git")
                    || (is_ignored && self.workspace.sandbox.denies(&path))
                {
                    continue;
                }
                room -= usize::from(is_ignored);
                let is_small_file = || {
                    entry
                        .metadata()
                        .is_ok_and(|it| it.is_file() && it.len() <= MAX_IGNORED_FILE_BYTES)
                };
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push_back(path.into());
                } else if is_ignored && self.matches(&path) && is_small_file() && filter(&path) {
                    hits.push(self.display_path(&path));
                }
            }
        }
        self.skipped.lock().clear();
        hits.sort();
        if !hits.is_empty() {
            let names = quoted(hits.iter().take(MAX_SKIPPED_LISTED));
            format!(
                "\n[Files that git ignores were skipped, and some of those match, such as {names}. Give one as `path`, or its folder.]"
            )
        } else if room == 0 {
            "\n[Files that git ignores were skipped. To search some, give their folder as `path`.]"
                .into()
        } else {
            String::new()
        }
    }

    /// Notes that a path was left out, so that the model can be told.
    pub(crate) fn note_skipped(&self, path: &Path, reason: impl Display) {
        let path = path
            .strip_prefix(self.workspace.sandbox.base())
            .unwrap_or(path);
        let note = format!(
            "{} ({reason})",
            cut(&path.to_string_lossy(), MAX_PATH_CHARS)
        );
        self.skipped.lock().push(note);
    }

    /// A line on the paths that were left out since the last call, or an empty string.
    pub(crate) fn take_skipped_note(&self) -> String {
        let mut skipped = std::mem::take(&mut *self.skipped.lock());
        if skipped.is_empty() {
            return String::new();
        }
        skipped.sort_unstable();
        skipped.dedup();
        if skipped.len() > MAX_SKIPPED_LISTED {
            let unlisted = skipped.split_off(MAX_SKIPPED_LISTED);
            skipped.push(format!("and {} more", unlisted.len()));
        }
        format!("[Skipped: {}.]\n", skipped.join("; "))
    }
}
