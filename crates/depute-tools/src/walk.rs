//! The walk that `glob` and `grep` share.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Location;
use depute_text::cut;
use depute_types::{ToolContext, ToolError};
use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};

use crate::{
    pattern::Pattern,
    workspace::{Workspace, unless_withheld},
};

const SKIPPED: &[&str] = &[".git", "node_modules", "dist"];
const MAX_RULES_BYTES: u64 = 1 << 20;
const MAX_SKIPS_TOLD: usize = 5;

/// A search beneath one folder, or of one file.
pub(crate) struct Search<'a> {
    workspace: &'a Workspace,
    context: &'a ToolContext,
    root: Location,
    pattern: Option<Pattern>,
    /// Each path that was passed over against the model's expectation, with the cause.
    skips: Mutex<Vec<String>>,
}

/// A folder's file of ignore rules, if reading it might never end, as with a pipe.
fn unreadable_rules(folder: &Path) -> Option<PathBuf> {
    let is_odd = |file: &PathBuf| {
        file.metadata()
            .is_ok_and(|it| !it.is_dir() && (!it.is_file() || it.len() > MAX_RULES_BYTES))
    };
    [".gitignore", ".git/info/exclude"]
        .into_iter()
        .map(|name| folder.join(name))
        .find(is_odd)
}

impl<'a> Search<'a> {
    pub(crate) fn new(
        workspace: &'a Workspace,
        context: &'a ToolContext,
        path: Option<&str>,
        pattern: Option<&str>,
    ) -> Result<Self, ToolError> {
        let root = workspace.readable(path.unwrap_or("."), context)?;
        if !root.path().exists() {
            return Err(depute_sandbox::Error::Missing(root.short_path().into()).into());
        }
        Ok(Self {
            workspace,
            context,
            root,
            pattern: pattern.map(Pattern::new).transpose()?,
            skips: Mutex::default(),
        })
    }

    /// The sorted files that match the pattern and pass a filter, of which each thread makes its own.
    /// Paths in the project are relative to it.
    pub(crate) fn files<F>(&self, new_filter: impl Fn() -> F) -> Vec<Utf8PathBuf>
    where
        F: FnMut(&Utf8Path) -> bool + Send,
    {
        let (found, pending) = (
            Mutex::new(Vec::new()),
            Arc::new(Mutex::new(vec![self.start()])),
        );
        let next = || pending.lock().pop();
        while let Some(folder) = next() {
            self.walker(&folder, pending.clone())
                .build_parallel()
                .run(|| {
                    let (mut filter, found) = (new_filter(), &found);
                    Box::new(move |entry| {
                        if self.context.cancel.is_cancelled() {
                            return WalkState::Quit;
                        }
                        if let Some(path) = self.wanted(&entry).filter(|path| filter(path)) {
                            found.lock().push(self.shown(path));
                        }
                        WalkState::Continue
                    })
                });
        }
        let mut found: Vec<Utf8PathBuf> = std::mem::take(&mut found.lock());
        found.sort_unstable_by(|a, b| a.as_str().cmp(b.as_str()));
        found
    }

    /// The file that the pattern spells out, even if it is ignored.
    pub(crate) fn named_file(&self) -> Option<Utf8PathBuf> {
        let path = self.root.path().join(&self.pattern.as_ref()?.text);
        self.opens(&path).then(|| self.shown(&path))
    }

    /// Whether the model named this very file.
    pub(crate) fn is_of(&self, path: &Utf8Path) -> bool {
        self.root.path() == path
    }

    /// For a search that found nothing.
    pub(crate) fn check_pattern(&self) -> Result<(), ToolError> {
        self.pattern
            .as_ref()
            .and_then(|pattern| pattern.fault.clone())
            .map_or(Ok(()), |fault| Err(fault.into()))
    }

    pub(crate) fn skip(&self, path: &Path, cause: impl std::fmt::Display) {
        let path = path
            .strip_prefix(self.workspace.sandbox.base())
            .unwrap_or(path);
        self.skips
            .lock()
            .push(format!("{} ({cause})", cut(&path.to_string_lossy(), 100)));
    }

    /// A line on what was skipped, or nothing.
    pub(crate) fn skips(&self) -> String {
        let mut skips = std::mem::take(&mut *self.skips.lock());
        skips.sort_unstable();
        skips.dedup();
        let more = skips.len().saturating_sub(MAX_SKIPS_TOLD);
        skips.truncate(MAX_SKIPS_TOLD);
        skips.extend((more > 0).then(|| format!("and {more} more")));
        if skips.is_empty() {
            String::new()
        } else {
            format!("[Skipped: {}.]\n", skips.join("; "))
        }
    }

    /// The deepest folder that the pattern names. Like one that `path` names, it is searched even if it is ignored.
    fn start(&self) -> PathBuf {
        let mut folder = self.root.path().to_owned();
        for name in self.pattern.iter().flat_map(Pattern::leading_names) {
            let inner = folder.join(name);
            if !inner.symlink_metadata().is_ok_and(|it| it.is_dir())
                || self.workspace.sandbox.denied().contains(&inner)
            {
                break;
            }
            folder = inner;
        }
        folder.into()
    }

    fn wanted<'e>(&self, entry: &'e Result<DirEntry, ignore::Error>) -> Option<&'e Utf8Path> {
        let entry = entry
            .as_ref()
            .inspect_err(|error| self.skip_fault(error))
            .ok()?;
        let kind = entry
            .file_type()
            .filter(|kind| kind.is_file() || kind.is_symlink())?;
        let Some(path) = Utf8Path::from_path(entry.path()) else {
            if self.matches(Utf8Path::new(&*entry.path().to_string_lossy())) {
                self.skip(entry.path(), "its name is not UTF-8");
            }
            return None;
        };
        (self.matches(path) && (kind.is_file() || self.opens(path))).then_some(path)
    }

    fn skip_fault(&self, error: &ignore::Error) {
        match (error, error.io_error()) {
            (ignore::Error::WithDepth { err, .. }, _) => self.skip_fault(err),
            (ignore::Error::WithPath { path, .. }, Some(cause)) => self.skip(path, cause.kind()),
            _ => {}
        }
    }

    /// A folder whose rules can't be read goes to `pending`, for a walk of its own without any.
    fn walker(&self, root: &Path, pending: Arc<Mutex<Vec<PathBuf>>>) -> WalkBuilder {
        let in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
        let unreadable = root.ancestors().find_map(unreadable_rules);
        unreadable.iter().for_each(|file| {
            self.skip(file, "it is no ordinary file, so nothing is ignored there")
        });
        let denied = self
            .workspace
            .sandbox
            .denied()
            .iter()
            .filter(|folder| folder.starts_with(root));
        let (denied, has_rules) = (Vec::from_iter(denied.cloned()), unreadable.is_none());
        let mut walker = WalkBuilder::new(root);
        // Outside a repository nothing marks where ignore files stop applying, so those above the project don't.
        let inherits = has_rules && (in_repository || root != self.workspace.sandbox.base());
        walker
            .require_git(in_repository)
            .parents(inherits)
            .git_ignore(has_rules)
            .git_exclude(has_rules);
        walker
            .hidden(false)
            .ignore(false)
            .git_global(false)
            .follow_links(false)
            .filter_entry(move |entry| {
                let name = entry.file_name();
                let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
                let skipped =
                    SKIPPED.iter().any(|skipped| name == *skipped) && (is_folder || name == ".git");
                if skipped || (is_folder && denied.iter().any(|folder| entry.path() == folder)) {
                    return false;
                }
                let is_put_off = is_folder && has_rules && unreadable_rules(entry.path()).is_some();
                if is_put_off {
                    pending.lock().push(entry.path().to_owned());
                }
                !is_put_off
            });
        walker
    }

    /// Whether a link leads to a file that may be read.
    fn opens(&self, link: &Utf8Path) -> bool {
        self.locate(link)
            .is_some_and(|location| location.open().is_ok())
    }

    fn locate(&self, path: &Utf8Path) -> Option<Location> {
        self.workspace
            .readable(self.addressed(path).as_str(), self.context)
            .ok()
    }

    pub(crate) fn open(&self, path: &Utf8Path) -> Option<std::fs::File> {
        self.locate(path)
            .filter(|location| unless_withheld(location, self.context).is_ok())?
            .open()
            .ok()
    }

    /// Whether a rule keeps the content of this file from the search, which is then told.
    pub(crate) fn withholds(&self, path: &Utf8Path) -> bool {
        let why = self
            .context
            .screen
            .as_ref()
            .and_then(|screen| screen.withholds(path));
        why.map(|why| self.skip(path.as_ref(), why)).is_some()
    }

    /// A linked skill is allowed only through its link, which the real path has lost.
    fn addressed(&self, path: &Utf8Path) -> Utf8PathBuf {
        match path.strip_prefix(self.root.path()) {
            Ok(inside) if self.root.in_base().is_none() => self.root.addressed().join(inside),
            _ => path.to_owned(),
        }
    }

    fn shown(&self, path: &Utf8Path) -> Utf8PathBuf {
        strip(path, self.workspace.sandbox.base()).map_or_else(|| self.addressed(path), Into::into)
    }

    /// A pattern may be written from the searched folder, from the project, or from `/`.
    fn matches(&self, path: &Utf8Path) -> bool {
        let forms = [
            strip(path, self.root.path()),
            strip(path, self.workspace.sandbox.base()),
        ];
        self.pattern
            .as_ref()
            .is_none_or(|pattern| match pattern.text.starts_with('/') {
                true => pattern.is_match(path.as_str()),
                false if forms[0] == forms[1] => {
                    pattern.is_match(forms[0].unwrap_or(path.as_str()))
                }
                false => forms
                    .into_iter()
                    .flatten()
                    .any(|form| pattern.is_match(form)),
            })
    }
}

/// Opens a regular file. It never blocks, even if a pipe has taken the file's place since a walk saw it.
pub(crate) fn open_regular(path: &Utf8Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path.as_str(), flags, Mode::empty())?);
    if !file.metadata()?.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    Ok(file)
}

/// `strip_prefix` for real paths, which is much quicker on their text.
fn strip<'p>(path: &'p Utf8Path, folder: &Utf8Path) -> Option<&'p str> {
    path.as_str()
        .strip_prefix(folder.as_str().trim_end_matches('/'))?
        .strip_prefix('/')
}
