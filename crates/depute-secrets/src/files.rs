//! Finds the files in which a project keeps its secrets, and has a masker learn them whenever they change.

use std::{
    collections::{HashMap, VecDeque},
    fs,
    time::{Duration, Instant, SystemTime},
};

use camino::{Utf8Path, Utf8PathBuf};
use parking_lot::Mutex;

use crate::Masker;

/// A file with one of these as a part of its name shows what to fill in.
const EXAMPLES: &[&str] = &[
    "example", "examples", "sample", "template", "tpl", "tmpl", "dist", "defaults", "schema",
];
/// These are code about variables, as `env.d.ts` is.
const CODE: &[&str] = &["js", "mjs", "cjs", "ts", "py", "rs", "go", "rb", "md"];
const KEY_EXTENSIONS: &[&str] = &["pem", "key", "p8"];
const KEY_NAMES: &[&str] = &["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
/// Where other tools keep the settings of MCP servers.
const SERVER_SETTINGS: &[&str] = &[
    ".mcp.json",
    "mcp.json",
    "opencode.json",
    "opencode.jsonc",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".gemini/settings.json",
];
/// What lies in these is not the user's own.
const FOREIGN: &[&str] = &[
    ".git",
    "node_modules",
    "site-packages",
    "__pycache__",
    "target",
];
const MAX_FILE_BYTES: u64 = 1 << 20;
/// A library about keys has hundreds of them for its tests.
const MAX_KEY_FILES: usize = 50;
/// How many entries a quick search looks at, the shallowest first, and how many a thorough one does.
const QUICK_ENTRIES: usize = 2000;
const THOROUGH_ENTRIES: usize = 200_000;
/// After this long, a search is made again.
const SEARCH_LIFE: Duration = Duration::from_secs(60);
/// So many of the files that one text names are looked at.
const MAX_NAMED: usize = 100;

pub(crate) fn is_env_file(path: &Utf8Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_ascii_lowercase();
    let is_named_so = name.starts_with(".env") || name.ends_with(".env") || name.contains(".env.");
    let is_example = name
        .split(['.', '-', '_'])
        .any(|part| EXAMPLES.contains(&part));
    let is_code = path.extension().is_some_and(|it| CODE.contains(&it));
    (is_named_so || name == ".dev.vars" || name == ".flaskenv") && !is_example && !is_code
}

fn is_key_file(path: &Utf8Path) -> bool {
    path.extension()
        .is_some_and(|it| KEY_EXTENSIONS.contains(&it))
        || path.file_name().is_some_and(|it| KEY_NAMES.contains(&it))
}

/// Whether its name is that of a `.env` file, other than an example, or of a key.
pub fn is_file_of_secrets(path: &Utf8Path) -> bool {
    is_env_file(path) || is_key_file(path)
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Env,
    Key,
    Git,
    Json,
}

/// The files of secrets that are known in one project. Every method reads the disk.
#[derive(Debug)]
pub struct SecretFiles {
    project: Utf8PathBuf,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// Each with its size and time when it was last read.
    files: HashMap<Utf8PathBuf, (Kind, Option<(u64, SystemTime)>)>,
    /// When the project was last searched, and for how many entries.
    searched: Option<(Instant, usize)>,
}

impl SecretFiles {
    /// It reads nothing yet.
    pub fn new(project: impl Into<Utf8PathBuf>) -> Self {
        Self {
            project: project.into(),
            state: Mutex::default(),
        }
    }

    /// Adds files of git's configuration or credentials, which need not exist.
    pub fn add_git_files(&self, files: impl IntoIterator<Item = Utf8PathBuf>) {
        let mut state = self.state.lock();
        files
            .into_iter()
            .for_each(|file| _ = state.files.entry(file).or_insert((Kind::Git, None)));
    }

    /// Adds the files of secrets that `text` names, by paths that count from `folder`. No search may have reached them.
    pub fn add_named_in(&self, text: &str, folder: &Utf8Path) {
        let words = text
            .split(|c: char| c.is_whitespace() || "\"'`:;,=<>|&()\\".contains(c))
            .map(Utf8Path::new);
        let named =
            words.filter(|word| word.as_str().contains(['.', '_']) && is_file_of_secrets(word));
        for path in named.take(MAX_NAMED) {
            self.add(&folder.join(path));
        }
    }

    /// Adds this file, if it is one of secrets by its name or by that of what it links to.
    pub fn add(&self, path: &Utf8Path) {
        let Ok(real) = path.canonicalize_utf8() else {
            return;
        };
        self.state.lock().add(if is_file_of_secrets(path) {
            path
        } else {
            &real
        });
    }

    /// Has `masker` learn what is new in the files. It first searches the project for them, unless it did so lately. A search
    /// that is not `thorough` ends after the shallowest folders.
    pub fn teach(&self, masker: &Masker, thorough: bool) {
        let mut state = self.state.lock();
        let entries = if thorough {
            THOROUGH_ENTRIES
        } else {
            QUICK_ENTRIES
        };
        if !state
            .searched
            .is_some_and(|(when, reach)| reach >= entries && when.elapsed() < SEARCH_LIFE)
        {
            state.search(&self.project, entries);
        }
        state
            .files
            .entry(self.project.join(".env"))
            .or_insert((Kind::Env, None));
        for (path, (kind, last_read)) in &mut state.files {
            // A pipe, as some vaults put there, would never end.
            let Some(facts) = path
                .metadata()
                .ok()
                .filter(|it| it.is_file() && it.len() <= MAX_FILE_BYTES)
            else {
                continue;
            };
            let stamp = facts.modified().ok().map(|time| (facts.len(), time));
            if stamp == *last_read {
                continue;
            }
            let Ok(bytes) = fs::read(path) else { continue };
            let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
            match kind {
                Kind::Env => masker.learn_env_file(&text),
                Kind::Key => masker.learn_private_keys(&text),
                Kind::Json => masker.learn_json_file(&text),
                Kind::Git => masker.learn_git_file(&text),
            }
            *last_read = stamp;
        }
    }
}

impl State {
    fn add(&mut self, path: &Utf8Path) {
        let keys = || {
            self.files
                .values()
                .filter(|(kind, _)| *kind == Kind::Key)
                .count()
        };
        let kind = match path {
            _ if is_env_file(path) => Kind::Env,
            _ if is_key_file(path) && keys() < MAX_KEY_FILES => Kind::Key,
            _ if SERVER_SETTINGS.iter().any(|name| path.ends_with(name)) => Kind::Json,
            _ => return,
        };
        self.files.entry(path.into()).or_insert((kind, None));
    }

    fn search(&mut self, project: &Utf8Path, limit: usize) {
        let mut pending = VecDeque::from([project.to_owned()]);
        let mut left = limit;
        while let Some(folder) = pending.pop_front().filter(|_| left > 0) {
            for entry in folder
                .read_dir_utf8()
                .into_iter()
                .flatten()
                .flatten()
                .take(left)
            {
                left -= 1;
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    self.add(entry.path());
                } else if !FOREIGN.contains(&entry.file_name()) {
                    pending.push_back(entry.into_path());
                }
            }
        }
        // A search that came to its end is as good as a thorough one.
        self.searched = Some((
            Instant::now(),
            if left > 0 { THOROUGH_ENTRIES } else { limit },
        ));
    }
}
