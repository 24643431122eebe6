//! The walk over a folder's files that `glob` and `grep` share.

mod notes;

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::{Location, real_path};
use depute_types::{ToolContext, ToolError};
use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};

use crate::{pattern::Pattern, readable::check_not_withheld, workspace::Workspace};

const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;

/// The folders that are still to be walked, each by a walk of its own.
type PendingFolders = Arc<Mutex<Vec<PathBuf>>>;

/// What a walk does with the files that git ignores.
#[derive(Clone, Copy, PartialEq)]
enum Ignored {
    Skip,
    /// Only the ignore files within the walked folder count.
    SkipByOwnRules,
    Include,
}

struct Walked {
    matches: Vec<Utf8PathBuf>,
    /// Whether it came to any file but a placeholder, be that a match or not.
    has_met_a_file: bool,
}

/// A search beneath one folder, or of one file. It leaves out what git ignores.
pub(crate) struct Search<'a> {
    workspace: &'a Workspace,
    context: &'a ToolContext,
    root: Location,
    pattern: Option<Pattern>,
    /// Each path that was left out against the model's expectation, with the reason.
    skipped: Mutex<Vec<String>>,
    /// Each file and folder that the walk has come to. It is a list, so that no thread holds the lock for long.
    visited: Mutex<Vec<PathBuf>>,
}

impl<'a> Search<'a> {
    /// A search of `path`, or else of the project, for the files that match `pattern`.
    pub(crate) fn new(
        workspace: &'a Workspace,
        context: &'a ToolContext,
        path: Option<&str>,
        pattern: Option<&str>,
    ) -> Result<Self, ToolError> {
        let root = workspace.locate_readable(path.unwrap_or("."), context)?;
        if !root.path().exists() {
            return Err(depute_sandbox::Error::Missing(root.short_path().into()).into());
        }
        Ok(Self {
            workspace,
            context,
            root,
            pattern: pattern.map(Pattern::new).transpose()?,
            skipped: Mutex::default(),
            visited: Mutex::default(),
        })
    }

    /// The files that match the pattern, sorted. Paths in the project are relative to it.
    pub(crate) fn all_files(&self) -> Vec<Utf8PathBuf> {
        self.files(|| |_| true)
    }

    /// Those of [`all_files`](Self::all_files) that pass a filter. Each thread gets a filter of its own from `new_filter`.
    pub(crate) fn files<F>(&self, new_filter: impl Fn() -> F) -> Vec<Utf8PathBuf>
    where
        F: FnMut(&Utf8Path) -> bool + Send,
    {
        let start = self.start_folder();
        let mut walked = self.walk(&start, Ignored::Skip, &new_filter);
        // The model has asked for this very folder, so a rule such as `dist/**` that leaves nothing of it gives way.
        for ignored in [Ignored::SkipByOwnRules, Ignored::Include] {
            if !walked.has_met_a_file && start != self.workspace.sandbox.base() {
                walked = self.walk(&start, ignored, &new_filter);
            }
        }
        let mut found = walked.matches;
        let mut filter = new_filter();
        let tracked = self.tracked_but_not_visited();
        found.extend(
            tracked
                .iter()
                .filter(|path| filter(path))
                .map(|path| self.display_path(path)),
        );
        found.sort_unstable_by(|a, b| a.as_str().cmp(b.as_str()));
        found
    }

    fn walk<F>(&self, start: &Path, ignored: Ignored, new_filter: &impl Fn() -> F) -> Walked
    where
        F: FnMut(&Utf8Path) -> bool + Send,
    {
        let matches = Mutex::new(Vec::new());
        let has_met_a_file = AtomicBool::new(false);
        let pending = Arc::new(Mutex::new(vec![start.to_owned()]));
        // In a closure, the lock is released before the walk needs it.
        let next_folder = || pending.lock().pop();
        while let Some(folder) = next_folder() {
            let builder = self.walk_builder(&folder, ignored, pending.clone());
            builder.build_parallel().run(|| {
                let mut filter = new_filter();
                let matches = &matches;
                let has_met_a_file = &has_met_a_file;
                Box::new(move |entry| {
                    if self.context.cancel.is_cancelled() {
                        return WalkState::Quit;
                    }
                    match entry {
                        Ok(entry) => {
                            // The threads would slow each other down if all kept writing the flag.
                            if !has_met_a_file.load(Relaxed)
                                && !is_folder(&entry)
                                && !is_placeholder(&entry)
                            {
                                has_met_a_file.store(true, Relaxed);
                            }
                            if let Some(path) = self.matching_file(&entry)
                                && filter(path)
                            {
                                matches.lock().push(self.display_path(path));
                            }
                            self.visited.lock().push(entry.into_path());
                        }
                        Err(error) => self.note_walk_error(&error),
                    }
                    WalkState::Continue
                })
            });
        }
        Walked {
            matches: matches.into_inner(),
            has_met_a_file: has_met_a_file.into_inner(),
        }
    }

    /// The matching files that an ignore rule kept the walk from, although git tracks them.
    fn tracked_but_not_visited(&self) -> Vec<Utf8PathBuf> {
        if self.workspace.recorded_path(&self.root).is_none() || !self.root.path().is_dir() {
            return Vec::new();
        }
        let tracked = self.workspace.owner_of(self.root.path()).tracked_files();
        if tracked.is_empty() {
            return Vec::new();
        }
        let mut visited_list = self.visited.lock();
        let visited = as_set(&visited_list);
        let mut missed = Vec::new();
        for path in tracked.iter() {
            let is_wanted = relative_to(path, self.root.path()).is_some()
                && !visited.contains(path.as_os_str())
                && self.matches(path);
            if is_wanted && real_path(path) == *path && self.can_open(path) {
                missed.push(path.clone());
            }
        }
        // Git lists a file once for each side of a conflict.
        missed.dedup();
        visited_list.extend(missed.iter().map(PathBuf::from));
        missed
    }

    /// The file whose exact path the pattern is, even if it is ignored.
    pub(crate) fn file_named_by_pattern(&self) -> Option<Utf8PathBuf> {
        let path = self.root.path().join(&self.pattern.as_ref()?.text);
        self.can_open(&path).then(|| self.display_path(&path))
    }

    /// Whether the search is of this very file.
    pub(crate) fn is_root(&self, path: &Utf8Path) -> bool {
        self.root.path() == path
    }

    /// Fails if the pattern is not a valid glob. Call it only once the search has found nothing.
    pub(crate) fn check_pattern(&self) -> Result<(), ToolError> {
        match self
            .pattern
            .as_ref()
            .and_then(|pattern| pattern.syntax_error.clone())
        {
            Some(error) => Err(error.into()),
            None => Ok(()),
        }
    }

    /// Opens a file that the search has found, unless the sandbox or a rule forbids that.
    pub(crate) fn open(&self, path: &Utf8Path) -> Option<File> {
        let location = self.locate(path)?;
        check_not_withheld(&location, self.context).ok()?;
        location.open().ok()
    }

    /// Why a rule keeps the content of this file from the caller.
    pub(crate) fn why_withheld(&self, path: &Utf8Path) -> Option<String> {
        self.context.access_filter.as_ref()?.withholds(path)
    }

    /// The deepest folder that the pattern names. Like a folder that `path` names, it is searched even if it is ignored.
    fn start_folder(&self) -> PathBuf {
        let mut folder = self.root.path().to_owned();
        if let Some(pattern) = &self.pattern {
            for name in pattern.leading_folders() {
                let inner = folder.join(name);
                let is_folder = inner
                    .symlink_metadata()
                    .is_ok_and(|metadata| metadata.is_dir());
                if !is_folder || self.workspace.sandbox.denies(&inner) {
                    break;
                }
                folder = inner;
            }
        }
        folder.into()
    }

    /// The path of an entry that matches the pattern, if it is a file or a link to a readable one.
    fn matching_file<'e>(&self, entry: &'e DirEntry) -> Option<&'e Utf8Path> {
        let kind = entry.file_type()?;
        if !kind.is_file() && !kind.is_symlink() {
            return None;
        }
        let Some(path) = Utf8Path::from_path(entry.path()) else {
            if self.matches(Utf8Path::new(&*entry.path().to_string_lossy())) {
                self.note_skipped(entry.path(), "its name is not UTF-8");
            }
            return None;
        };
        (self.matches(path) && (kind.is_file() || self.can_open(path))).then_some(path)
    }

    fn note_walk_error(&self, error: &ignore::Error) {
        match error {
            ignore::Error::WithDepth { err, .. } => self.note_walk_error(err),
            ignore::Error::WithPath { path, .. } => {
                if let Some(cause) = error.io_error() {
                    self.note_skipped(path, cause.kind());
                }
            }
            _ => {}
        }
    }

    /// Sets up a walk of `root`.
    ///
    /// A subfolder whose ignore file is unsafe to read is added to `pending`, to be walked without any ignore files.
    fn walk_builder(&self, root: &Path, ignored: Ignored, pending: PendingFolders) -> WalkBuilder {
        let unsafe_file = root.ancestors().find_map(unsafe_ignore_file);
        if let Some(file) = &unsafe_file {
            self.note_skipped(file, "it is no ordinary file, so nothing is ignored there");
        }
        let uses_ignore_files = ignored != Ignored::Include && unsafe_file.is_none();
        let uses_outer_files = uses_ignore_files && ignored == Ignored::Skip;
        let in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
        // Outside a repository nothing marks where ignore files stop applying. So the walk reads none above its top, and
        // comes down to `root` from the project's.
        let project = self.workspace.owner_of(self.root.path()).sandbox.base();
        let comes_down = uses_outer_files && !in_repository && root.starts_with(project);
        let top = if comes_down {
            project.as_std_path()
        } else {
            root
        };
        let only_towards = (top != root).then(|| root.to_owned());
        let sandbox = self.workspace.sandbox.clone();

        let should_visit = move |entry: &DirEntry| {
            if entry.file_name() == ".git" {
                return false;
            }
            if let Some(root) = &only_towards
                && !root.starts_with(entry.path())
                && !entry.path().starts_with(root)
            {
                return false;
            }
            if !is_folder(entry) {
                return true;
            }
            if Utf8Path::from_path(entry.path()).is_some_and(|path| sandbox.denies(path)) {
                return false;
            }
            if uses_ignore_files && unsafe_ignore_file(entry.path()).is_some() {
                pending.lock().push(entry.path().to_owned());
                return false;
            }
            true
        };
        let mut builder = WalkBuilder::new(top);
        builder
            .require_git(in_repository)
            .parents(uses_outer_files && in_repository)
            .git_ignore(uses_ignore_files)
            .git_exclude(uses_ignore_files)
            .git_global(false)
            .hidden(false)
            .ignore(false)
            .follow_links(false)
            .filter_entry(should_visit);
        builder
    }

    fn can_open(&self, path: &Utf8Path) -> bool {
        self.locate(path)
            .is_some_and(|location| location.open().is_ok())
    }

    fn locate(&self, path: &Utf8Path) -> Option<Location> {
        let path = self.path_through_root(path);
        self.workspace
            .locate_readable(path.as_str(), self.context)
            .ok()
    }

    /// Spells a path outside the project by way of the root as the model wrote it.
    ///
    /// A linked skill is readable only through its link, and the real paths of a walk have lost that.
    fn path_through_root(&self, path: &Utf8Path) -> Utf8PathBuf {
        match path.strip_prefix(self.root.path()) {
            Ok(inside) if self.root.in_base().is_none() => self
                .root
                .addressed()
                .components()
                .chain(inside.components())
                .collect(),
            _ => path.to_owned(),
        }
    }

    /// The path that the model is shown for a file.
    fn display_path(&self, path: &Utf8Path) -> Utf8PathBuf {
        match relative_to(path, self.workspace.sandbox.base()) {
            Some(relative) => relative.into(),
            None => self.path_through_root(path),
        }
    }

    /// Whether a real path matches the pattern, which may be written from the root, from the project, or from `/`.
    fn matches(&self, path: &Utf8Path) -> bool {
        let Some(pattern) = &self.pattern else {
            return true;
        };
        if pattern.text.starts_with('/') {
            return pattern.is_match(path.as_str());
        }
        let from_root = relative_to(path, self.root.path());
        let from_project = relative_to(path, self.workspace.sandbox.base());
        if from_root == from_project {
            return pattern.is_match(from_root.unwrap_or(path.as_str()));
        }
        let is_match = |relative| pattern.is_match(relative);
        from_root.is_some_and(is_match) || from_project.is_some_and(is_match)
    }
}

/// A set of real paths, by their text, which is much quicker to hash than their components.
fn as_set(paths: &[PathBuf]) -> HashSet<&OsStr> {
    paths.iter().map(|path| path.as_os_str()).collect()
}

/// Whether this is a file that only makes git keep a folder, or ignore what is in it.
fn is_placeholder(entry: &DirEntry) -> bool {
    [".gitkeep", ".keep", ".gitignore"]
        .iter()
        .any(|name| entry.file_name() == *name)
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

/// A folder's ignore file, if reading it might never end, as with a pipe.
fn unsafe_ignore_file(folder: &Path) -> Option<PathBuf> {
    let is_unsafe = |file: &PathBuf| match file.metadata() {
        Ok(metadata) if metadata.is_file() => metadata.len() > MAX_IGNORE_FILE_BYTES,
        Ok(metadata) => !metadata.is_dir(),
        Err(_) => false,
    };
    let files = [".gitignore", ".git/info/exclude"].map(|name| folder.join(name));
    files.into_iter().find(is_unsafe)
}

/// Opens a file for reading. It never blocks, even if a pipe has taken the file's place since a walk saw it.
pub(crate) fn open_without_blocking(path: &Utf8Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path.as_str(), flags, Mode::empty())?.into())
}

/// `strip_prefix` for real paths, which is much quicker on their text than on their components.
fn relative_to<'p>(path: &'p Utf8Path, folder: &Utf8Path) -> Option<&'p str> {
    let folder = folder.as_str().trim_end_matches('/');
    path.as_str().strip_prefix(folder)?.strip_prefix('/')
}
