//! The withheld content that a command can read all the same: files that couldn't be hidden, and git's history.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::Seek,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use camino::Utf8PathBuf;
use depute_types::{Screen, ToolContext};
use ignore::WalkBuilder;

use super::{duplicates::Fingerprints, lines::Sieve};
use crate::{guarded::TICK, workspace::Workspace};

/// So many files are opened before the command, which may then move or remove them.
const MAX_OPEN_FILES: usize = 32;
/// The commands of git that print what a file held.
const SHOWING: &[&str] = &[
    "annotate",
    "archive",
    "blame",
    "cat-file",
    "diff",
    "diff-index",
    "diff-tree",
    "format-patch",
    "grep",
    "log",
    "range-diff",
    "show",
    "stash",
    "whatchanged",
    "checkout",
    "restore",
    "worktree",
    "clone",
];

/// A file's device, inode and time of modification. The time tells it from a later file that reuses the inode.
type Identity = (u64, u64, i64, i64);

fn identity(path: &Path) -> Option<Identity> {
    let file = path.symlink_metadata().ok()?;
    Some((file.dev(), file.ino(), file.mtime(), file.mtime_nsec()))
}

#[derive(Default)]
pub(crate) struct Exposed {
    /// Each regular file, and for the first few a handle.
    files: Vec<(PathBuf, Option<File>)>,
    /// What identifies each of them, even after it is renamed.
    identities: HashSet<Identity>,
    /// When the command began.
    since: Option<SystemTime>,
}

impl Exposed {
    /// The files at or beneath these real paths.
    pub(super) fn open(places: Vec<Utf8PathBuf>) -> Self {
        let entries = places.iter().flat_map(|place| {
            WalkBuilder::new(place)
                .standard_filters(false)
                .build()
                .flatten()
        });
        let paths = entries
            .filter(|it| it.file_type().is_some_and(|kind| kind.is_file()))
            .map(|it| it.into_path());
        let with_handle = |(number, path): (usize, PathBuf)| {
            let handle = (number < MAX_OPEN_FILES)
                .then(|| open_regular(&path))
                .flatten();
            (path, handle)
        };
        let files: Vec<_> = paths.enumerate().map(with_handle).collect();
        let identities = files
            .iter()
            .filter_map(|(path, _)| identity(path))
            .collect();
        Self {
            files,
            identities,
            since: Some(SystemTime::now()),
        }
    }

    /// Withholds from later calls each new file that `script` has made of withheld content. It must come before the
    /// command's changes are recorded.
    pub(crate) fn withhold_duplicates(
        &self,
        script: &str,
        workspace: &Workspace,
        context: &ToolContext,
    ) {
        let Some(screen) = context
            .screen
            .as_deref()
            .filter(|screen| screen.withholds_any())
        else {
            return;
        };
        let Some(watch) = &workspace.watch else {
            return;
        };
        let shows_history = may_show_history(script, "");
        if self.files.is_empty() && !shows_history {
            return;
        }
        let new_files = watch
            .new_files()
            .into_iter()
            .map(|path| workspace.sandbox.base().join(path));
        let new_files: Vec<_> = new_files
            .filter(|path| screen.withholds(path).is_none())
            .collect();
        if new_files.is_empty() {
            return;
        }

        let mut fingerprints = Fingerprints::default();
        for (path, handle) in &self.files {
            if let Some(mut file) = handle.as_ref() {
                fingerprints.add(file);
                // The output is compared with it next.
                let _ = file.rewind();
            } else if let Some(file) = open_regular(path) {
                fingerprints.add(file);
            }
        }
        if shows_history && let Some(past) = past_versions(workspace, screen) {
            fingerprints.add(&past[..]);
        }
        for path in new_files {
            let is_renamed =
                identity(path.as_ref()).is_some_and(|it| self.identities.contains(&it));
            if is_renamed
                || open_regular(path.as_ref()).is_some_and(|file| fingerprints.matches(file))
            {
                workspace.duplicates.lock().insert(path);
            }
        }
    }

    /// The output of `script`, without the lines that come from withheld content.
    pub(crate) fn remove_from(
        self,
        output: String,
        script: &str,
        workspace: &Workspace,
        context: &ToolContext,
    ) -> String {
        let Some(screen) = context
            .screen
            .as_deref()
            .filter(|screen| screen.withholds_any())
        else {
            return output;
        };
        let shows_history = may_show_history(script, &output);
        if output.is_empty() || (self.files.is_empty() && !shows_history) {
            return output;
        }
        let mut sieve = Sieve::new(&output);
        for (path, handle) in self.files {
            if let Ok(name) = path.strip_prefix(workspace.sandbox.base()) {
                sieve.catch_lines_named(&name.to_string_lossy());
            }
            if let Some(file) = handle.or_else(|| open_regular(&path)) {
                sieve.catch_lines_of(file);
            }
        }
        if shows_history && let Some(past) = past_versions(workspace, screen) {
            sieve.catch_lines_of(&past[..]);
        }
        if sieve.has_caught_any() {
            let open = open_files_named(script, &output, self.since, workspace, screen);
            open.iter()
                .filter_map(|path| open_regular(path.as_ref()))
                .for_each(|file| sieve.spare_lines_of(file));
        }
        sieve.into_text()
    }
}

fn past_versions(workspace: &Workspace, screen: &dyn Screen) -> Option<Vec<u8>> {
    workspace
        .past_files
        .lock()
        .withheld(&workspace.git(), workspace.project(), screen)
}

/// A command may have put a pipe there, which would never open.
fn open_regular(path: &Path) -> Option<File> {
    fs::metadata(path)
        .is_ok_and(|it| it.is_file())
        .then(|| File::open(path).ok())?
}

/// The project's files that the script or a diff in its output names, that the agent may read, and that the command hasn't
/// written.
fn open_files_named(
    script: &str,
    output: &str,
    since: Option<SystemTime>,
    workspace: &Workspace,
    screen: &dyn Screen,
) -> Vec<Utf8PathBuf> {
    const MAX_BYTES: u64 = 1 << 20;
    let is_untouched = |file: fs::Metadata| {
        let changed =
            UNIX_EPOCH + Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32);
        file.len() <= MAX_BYTES && since.is_some_and(|since| changed + TICK < since)
    };
    let in_diffs = output
        .lines()
        .filter_map(|line| line.strip_prefix("+++ b/"));
    let names = script
        .split(|c: char| c.is_whitespace() || "\"';|&<>()".contains(c))
        .chain(in_diffs);
    let located = names.filter_map(|name| workspace.sandbox.locate(name).ok());
    let open = located
        .filter(|it| screen.withholds(it.addressed()).is_none())
        .map(|it| it.path().to_owned());
    open.filter(|path| path.metadata().is_ok_and(is_untouched))
        .collect()
}

fn may_show_history(script: &str, output: &str) -> bool {
    let words = || script.split(|c: char| !c.is_alphanumeric() && c != '-');
    (words().any(|word| word == "git") && words().any(|word| SHOWING.contains(&word)))
        || output.contains("diff --git ")
}
