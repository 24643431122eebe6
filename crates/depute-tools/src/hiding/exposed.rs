//! The withheld content that a command can read all the same: files that couldn't be hidden, and git's history.

use std::{
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use camino::Utf8PathBuf;
use depute_types::{Screen, ToolContext};
use ignore::WalkBuilder;

use super::lines::Sieve;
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

#[derive(Default)]
pub(crate) struct Exposed {
    /// Each regular file, and for the first few a handle.
    files: Vec<(PathBuf, Option<File>)>,
    /// When the command began.
    since: Option<SystemTime>,
}

impl Exposed {
    /// The files at or beneath these real paths.
    pub(super) fn open(places: Vec<Utf8PathBuf>) -> Self {
        let entries =
            places.iter().flat_map(|place| WalkBuilder::new(place).standard_filters(false).build().flatten());
        let paths =
            entries.filter(|it| it.file_type().is_some_and(|kind| kind.is_file())).map(|it| it.into_path());
        let with_handle = |(number, path): (usize, PathBuf)| {
            let handle = (number < MAX_OPEN_FILES).then(|| open_regular(&path)).flatten();
            (path, handle)
        };
        Self { files: paths.enumerate().map(with_handle).collect(), since: Some(SystemTime::now()) }
    }

    /// The output of `script`, without the lines that come from withheld content.
    pub(crate) fn remove_from(
        self,
        output: String,
        script: &str,
        workspace: &Workspace,
        context: &ToolContext,
    ) -> String {
        let Some(screen) = context.screen.as_deref().filter(|screen| screen.withholds_any()) else {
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
        let past_versions =
            || workspace.past_files.lock().withheld(&workspace.git(), workspace.project(), screen);
        if let Some(past) = shows_history.then(past_versions).flatten() {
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

/// A command may have put a pipe there, which would never open.
fn open_regular(path: &Path) -> Option<File> {
    fs::metadata(path).is_ok_and(|it| it.is_file()).then(|| File::open(path).ok())?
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
        let changed = UNIX_EPOCH + Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32);
        file.len() <= MAX_BYTES && since.is_some_and(|since| changed + TICK < since)
    };
    let in_diffs = output.lines().filter_map(|line| line.strip_prefix("+++ b/"));
    let names = script.split(|c: char| c.is_whitespace() || "\"';|&<>()".contains(c)).chain(in_diffs);
    let located = names.filter_map(|name| workspace.sandbox.locate(name).ok());
    let open = located.filter(|it| screen.withholds(it.addressed()).is_none()).map(|it| it.path().to_owned());
    open.filter(|path| path.metadata().is_ok_and(is_untouched)).collect()
}

fn may_show_history(script: &str, output: &str) -> bool {
    let words = || script.split(|c: char| !c.is_alphanumeric() && c != '-');
    (words().any(|word| word == "git") && words().any(|word| SHOWING.contains(&word)))
        || output.contains("diff --git ")
}
