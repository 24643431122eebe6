//! What is known about a script, and how that is gathered.

use camino::Utf8PathBuf;

use super::words::Word;

/// Bounds the work on scripts within scripts, and on words within words. It counts bytes, roughly.
const MAX_WORK: usize = 4 << 20;
const MAX_FOLDERS: usize = 32;
/// Redirecting to one of these touches no file.
const STANDARD_DEVICES: &[&str] = &["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"];
/// The expansions that a path may start with and still be understood, and what each means.
const KNOWN_PATH_PREFIXES: &[(&str, &str)] = &[
    ("$PWD/", "./"),
    ("${PWD}/", "./"),
    ("$(pwd)/", "./"),
    ("$HOME/", "~/"),
    ("${HOME}/", "~/"),
];

/// What a script would run and touch.
#[derive(Debug, Default)]
pub(crate) struct Script {
    pub(crate) commands: Vec<SimpleCommand>,
    pub(crate) redirections: Vec<Redirection>,
    /// The text of each pipeline, each script and each call of a shell, for a denial such as `curl * | sh`.
    pub(crate) compounds: Vec<String>,
    pub(crate) unknown: Unknown,
}

/// What a script's text doesn't show, from the least to the most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unknown {
    #[default]
    Nothing,
    /// The commands are known, but not all that they do: the script sets `PATH`, say.
    Effects,
    /// The script may run anything.
    Commands,
}

/// One command that a script runs.
///
/// In `CI=1 timeout 5 git status`, `CI=1 timeout 5` is the prefix and `git status` is the core.
#[derive(Debug, Clone)]
pub(crate) struct SimpleCommand {
    /// The words of the prefix, and then those of the core.
    pub(crate) words: Vec<Word>,
    pub(crate) prefix_len: usize,
    /// Whether the core does the same as it would without the prefix.
    pub(crate) has_harmless_prefix: bool,
    /// Whether the command is a bare `cat` of a here-document, and so only supplies text that the script holds.
    pub(crate) only_supplies_text: bool,
    /// Every way in which a denial may name the command.
    pub(crate) spellings: Vec<String>,
}

impl SimpleCommand {
    /// The variables and wrappers before the program.
    pub(crate) fn prefix(&self) -> &[Word] {
        &self.words[..self.prefix_len]
    }

    /// The program and its arguments.
    pub(crate) fn core(&self) -> &[Word] {
        &self.words[self.prefix_len..]
    }
}

/// A file that a script reads with `<` or writes with `>`.
#[derive(Debug, Clone)]
pub(crate) struct Redirection {
    pub(crate) writes: bool,
    pub(crate) path: Utf8PathBuf,
}

/// A [`Script`] that is still being read.
#[derive(Debug, Default)]
pub(super) struct ScriptBuilder {
    pub(super) script: Script,
    /// The body of each here-document, by the number of its placeholder.
    pub(super) heredocs: Vec<Word>,
    /// Nested scripts that are still to be read.
    pub(super) unread_scripts: Vec<String>,
    /// Each folder that a `cd` may have led to.
    folders: Vec<Utf8PathBuf>,
    work_done: usize,
}

impl ScriptBuilder {
    pub(super) fn note_unknown(&mut self, unknown: Unknown) {
        self.script.unknown = self.script.unknown.max(unknown);
    }

    /// Counts some work, and returns whether it is within the limit. Past that, the commands are unknown.
    pub(super) fn spend(&mut self, work: usize) -> bool {
        self.work_done = self.work_done.saturating_add(work);
        if self.work_done > MAX_WORK {
            self.note_unknown(Unknown::Commands);
            return false;
        }
        true
    }

    /// Adds a script that is handed to a shell.
    pub(super) fn add_nested_script(&mut self, script: &Word) {
        if !script.is_literal {
            self.note_unknown(Unknown::Commands);
        }
        self.unread_scripts.push(script.text.clone());
    }

    pub(super) fn add_redirection(&mut self, target: &Word, writes: bool) {
        if STANDARD_DEVICES.contains(&target.text.as_str()) {
            return;
        }
        let path = as_path(target);
        if !target.is_literal || path.starts_with("/dev") || target.text.starts_with('~') {
            self.note_unknown(Unknown::Effects);
        }
        self.script.redirections.push(Redirection { writes, path });
    }

    /// Adds the target of a `cd`. The previous `cd` may have been in a subshell, so this one counts
    /// both from there and from the project.
    pub(super) fn add_folder_change(&mut self, target: &Word) {
        let from_project = as_path(target);
        let from_previous = self
            .folders
            .last()
            .map(|previous| previous.join(&from_project));
        self.folders.push(from_project);
        if let Some(folder) = from_previous {
            self.folders.push(folder);
        }
        self.folders.truncate(MAX_FOLDERS);
    }

    pub(super) fn finish(mut self) -> Script {
        // A `cd` may fail, or be repeated by a loop, so a relative redirection counts in every folder.
        let mut in_other_folders = Vec::new();
        for redirection in &self.script.redirections {
            if redirection.path.is_relative() {
                in_other_folders.extend(self.folders.iter().map(|folder| Redirection {
                    writes: redirection.writes,
                    path: folder.join(&redirection.path),
                }));
            }
        }
        if !in_other_folders.is_empty() {
            self.note_unknown(Unknown::Effects);
        }
        self.script.redirections.extend(in_other_folders);
        self.script
    }
}

fn as_path(word: &Word) -> Utf8PathBuf {
    if !word.is_literal {
        for (expansion, meaning) in KNOWN_PATH_PREFIXES {
            if let Some(rest) = word.text.strip_prefix(expansion) {
                return format!("{meaning}{rest}").into();
            }
        }
    }
    word.text.clone().into()
}
