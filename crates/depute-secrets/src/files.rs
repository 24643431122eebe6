//! Finds the files in which a project keeps its secrets, and has a masker learn them whenever they change.

use std::{
    collections::{HashMap, VecDeque},
    fs,
    time::{Duration, Instant, SystemTime},
};

use camino::{Utf8Path, Utf8PathBuf};
use parking_lot::Mutex;

use crate::{
    Masker,
    file_names::{Format, format_of},
};

/// What lies in these folders is not the user's own.
const SKIPPED_FOLDERS: &[&str] = &[
    ".git",
    "node_modules",
    "site-packages",
    "__pycache__",
    "target",
];
const MAX_FILE_BYTES: u64 = 1 << 20;
/// A library about keys has hundreds of them for its tests.
const MAX_KEY_FILES: usize = 50;
/// How many entries a quick search looks at, the shallowest first.
const QUICK_SEARCH_ENTRIES: usize = 2000;
const THOROUGH_SEARCH_ENTRIES: usize = 200_000;
/// After this long, a project is searched again.
const SEARCH_INTERVAL: Duration = Duration::from_secs(60);
/// How many of the files that one text names are looked at.
const MAX_NAMED_FILES: usize = 100;

/// The files of secrets that are known in one project. Its methods read the disk.
#[derive(Debug)]
pub struct SecretFiles {
    project: Utf8PathBuf,
    /// The further folders that are searched.
    others: Vec<Utf8PathBuf>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    files: HashMap<Utf8PathBuf, TrackedFile>,
    /// The files and folders outside the project that commands can read.
    opened: Vec<Utf8PathBuf>,
    last_search: Option<Search>,
}

#[derive(Debug)]
struct TrackedFile {
    format: Format,
    /// The file's size and time when it was last read.
    version: Option<(u64, SystemTime)>,
}

#[derive(Debug, Clone, Copy)]
struct Search {
    ended: Instant,
    /// A search of up to this many entries would have found no more.
    max_entries: usize,
}

impl SecretFiles {
    /// Starts with no files, and reads nothing yet.
    pub fn new(project: impl Into<Utf8PathBuf>) -> Self {
        Self {
            project: project.into(),
            others: Vec::new(),
            state: Mutex::default(),
        }
    }

    /// Has these folders searched as the project is, since agents can read them too.
    #[must_use]
    pub fn also_in(mut self, folders: impl IntoIterator<Item = Utf8PathBuf>) -> Self {
        self.others.extend(folders);
        self
    }

    /// Has these files and folders looked at with each search. A folder may be a huge cache, so it gets only a quick one.
    pub fn add_opened(&self, paths: impl IntoIterator<Item = Utf8PathBuf>) {
        self.state.lock().opened.extend(paths);
    }

    /// Adds files of git's configuration or credentials, which need not exist.
    pub fn add_git_files(&self, files: impl IntoIterator<Item = Utf8PathBuf>) {
        let mut state = self.state.lock();
        for file in files {
            state.track(file, Format::Git);
        }
    }

    /// Adds the files of secrets that `text` names, since a search may have missed them. Relative
    /// paths start from `folder`.
    pub fn add_named_in(&self, text: &str, folder: &Utf8Path) {
        let named = possible_paths(text).filter(|path| format_of(path).is_some());
        for path in named.take(MAX_NAMED_FILES) {
            self.add(&folder.join(path));
        }
    }

    /// Adds a file, if its name or that of the file it links to shows that it holds secrets.
    pub fn add(&self, path: &Utf8Path) {
        let Ok(real) = path.canonicalize_utf8() else {
            return;
        };
        let path = if format_of(path).is_some() {
            path
        } else {
            &real
        };
        self.state.lock().track_by_name(path);
    }

    /// Has `masker` learn what is new in the files.
    ///
    /// It first searches the project for them, unless it did so lately. A search that is not
    /// `thorough` ends after the shallowest folders.
    pub fn teach(&self, masker: &Masker, thorough: bool) {
        let mut state = self.state.lock();
        let max_entries = if thorough {
            THOROUGH_SEARCH_ENTRIES
        } else {
            QUICK_SEARCH_ENTRIES
        };
        let searched_lately = state.last_search.is_some_and(|last| {
            last.max_entries >= max_entries && last.ended.elapsed() < SEARCH_INTERVAL
        });
        if !searched_lately {
            let mut saw_everything = true;
            for folder in [&self.project].into_iter().chain(&self.others) {
                saw_everything &= state.search(folder, max_entries);
            }
            for path in state.opened.clone() {
                state.track_by_name(&path);
                state.search(&path, QUICK_SEARCH_ENTRIES);
            }
            state.last_search = Some(Search {
                ended: Instant::now(),
                max_entries: if saw_everything {
                    THOROUGH_SEARCH_ENTRIES
                } else {
                    max_entries
                },
            });
        }
        state.track(self.project.join(".env"), Format::Env);

        for (path, file) in &mut state.files {
            let Some(bytes) = file.read_if_changed(path) else {
                continue;
            };
            // A byte order mark switches the decoder to UTF-16, which Windows tools write.
            let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
            masker.learn_file(file.format, &text);
        }
    }
}

/// The words of `text` that have a dot or an underscore, as the name of every file of secrets does.
fn possible_paths(text: &str) -> impl Iterator<Item = &Utf8Path> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let mark = memchr::memchr2(b'.', b'_', rest.as_bytes())?;
        let start = rest[..mark].trim_end_matches(|c| !ends_a_path(c)).len();
        let after = rest[mark..].trim_start_matches(|c| !ends_a_path(c));
        let word = &rest[start..rest.len() - after.len()];
        rest = after;
        Some(Utf8Path::new(word))
    })
}

fn ends_a_path(c: char) -> bool {
    c.is_whitespace()
        || matches!(
            c,
            '"' | '\'' | '`' | ':' | ';' | ',' | '=' | '<' | '>' | '|' | '&' | '(' | ')' | '\\'
        )
}

impl TrackedFile {
    fn read_if_changed(&mut self, path: &Utf8Path) -> Option<Vec<u8>> {
        let metadata = path.metadata().ok()?;
        // Some password managers put a pipe there, and reading that might never end.
        if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
            return None;
        }
        let version = metadata.modified().ok().map(|time| (metadata.len(), time));
        if version == self.version {
            return None;
        }
        let bytes = fs::read(path).ok()?;
        self.version = version;
        Some(bytes)
    }
}

impl State {
    fn track(&mut self, path: Utf8PathBuf, format: Format) {
        self.files.entry(path).or_insert(TrackedFile {
            format,
            version: None,
        });
    }

    fn track_by_name(&mut self, path: &Utf8Path) {
        match format_of(path) {
            Some(Format::PrivateKey) if self.key_file_count() >= MAX_KEY_FILES => {}
            Some(format) => self.track(path.into(), format),
            None => {}
        }
    }

    fn key_file_count(&self) -> usize {
        self.files
            .values()
            .filter(|file| file.format == Format::PrivateKey)
            .count()
    }

    /// Looks through a folder breadth first, at no more than `max_entries` entries. It says whether it saw them all.
    fn search(&mut self, top: &Utf8Path, max_entries: usize) -> bool {
        let mut folders = VecDeque::from([top.to_owned()]);
        let mut entries_left = max_entries;
        while entries_left > 0
            && let Some(folder) = folders.pop_front()
        {
            let Ok(entries) = folder.read_dir_utf8() else {
                continue;
            };
            for entry in entries.flatten().take(entries_left) {
                entries_left -= 1;
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    self.track_by_name(entry.path());
                } else if !SKIPPED_FOLDERS.contains(&entry.file_name()) {
                    folders.push_back(entry.into_path());
                }
            }
        }
        entries_left > 0
    }
}
