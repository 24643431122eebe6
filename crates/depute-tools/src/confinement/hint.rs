//! Tells a model when its command's output shows that confinement got in the way.

use std::os::unix::fs::PermissionsExt;

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::{Abilities, Reach};
use depute_sandbox::real_path;
use depute_text::{cut, quoted};

use super::advice::{Recourse, Wall};

pub(crate) const MAX_HINT_BYTES: usize = 800;
const MAX_PATHS_TRIED: usize = 500;
const MAX_PATH_CHARS: usize = 100;

// The signs below are in lower case. Most are the system's own messages, which programs in every language pass on.
const REFUSED: &[&str] = &["permission denied", "operation not permitted"];
const UNWRITABLE: &[&str] = &["read-only file system"];
/// What a command is told when it moves, removes or commits a mount point.
const MOUNT_POINT: &[&str] = &[
    "resource busy",
    "unsupported file type",
    "can only add regular files",
];
/// Bubblewrap leaves a path out, so it seems not to exist, and to git it seems deleted.
const ABSENT: &[&str] = &[
    "no such file",
    ": not found",
    "cannot find",
    "nonexistent",
    "deleted:",
    " d ../",
];
const CREATING: &[&str] = &["cannot create", "cannot touch", "bash: line"];
const UNREACHABLE: &[&str] = &[
    "network is unreachable",
    "not resolve host",
    "failure in name resolution",
    "name or service not known",
    "getaddrinfo e",
    "unknownhostexception",
    "connection refused",
    "connect econnrefused",
    "connect enetunreach",
    "connect eacces",
    "failed to connect to",
    "couldn't connect to server",
];
const ABOUT_SOCKETS: &[&str] = &[
    "connect", "socket", "bind", "listen", "dial ", "urlopen", "/dev/udp",
];
const ABOUT_TERMINALS: &[&str] = &[
    "openpty",
    "forkpty",
    "/dev/ptmx",
    "out of pty",
    "create pseudo-terminal",
];
/// A refusal that a program reports without its subject.
const BARE_REFUSAL: &[&str] = &["[errno 13]", "os error 13", "code: 13,"];
/// Paths that every back end or bash itself supplies, so confinement is never why they fail.
const ALWAYS_AVAILABLE: &[&str] = &[
    "/proc",
    "/dev/null",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
    "/dev/fd",
    "/dev/tcp",
    "/dev/udp",
];

const NO_LOOPBACK: &str = "It can't use the network, not even loopback.";
const NO_TERMINALS: &str = "It can't open a terminal.";
const OWN_LOOPBACK: &str =
    "It reaches no host, and on loopback only the servers that it starts itself.";
/// What git says when it can't reach the key for a signature.
const UNSIGNED: &[&str] = &[
    "failed to sign the data",
    "couldn't load public key",
    "couldn't find key in agent",
    "couldn't get agent socket",
];

/// What one command was confined to.
pub(crate) struct Limits<'a> {
    pub(crate) abilities: Abilities,
    pub(crate) reach: &'a Reach,
    pub(crate) project: &'a Utf8Path,
    pub(crate) added_folders: Vec<&'a Utf8Path>,
    pub(crate) write_paths: Option<&'a [Utf8PathBuf]>,
    pub(crate) recourse: Recourse,
}

impl Limits<'_> {
    /// A note on the first path, connection and terminal that `output` shows to have been denied.
    pub(crate) fn hint(&self, output: &str) -> Option<String> {
        let lines: Vec<Line<'_>> = output.lines().map(Line::new).collect();
        let denied_path = self.first_denied_path(&lines);
        // Without mounts, the refusal of a file and that of a socket look the same.
        let has_bare_refusal = !self.abilities.mounts
            && denied_path.is_none()
            && lines.iter().any(Line::is_bare_refusal);

        let mut notes = Vec::new();
        if let Some(note) = denied_path {
            notes.push(note);
        } else if has_bare_refusal
            || (self.abilities.mounts && lines.iter().any(|line| line.has(UNWRITABLE)))
        {
            notes.push(self.write_denied_note("elsewhere"));
        }
        if !self.reach.has_network()
            && (has_bare_refusal || lines.iter().any(Line::is_network_failure))
        {
            notes.push(if self.abilities.own_loopback {
                self.note(OWN_LOOPBACK, Wall::Network)
            } else {
                self.note(NO_LOOPBACK, Wall::NetworkAndLoopback)
            });
        }
        if notes.is_empty() && lines.iter().any(|line| line.has(UNSIGNED)) {
            notes.push(self.note("It can't reach the user's keys.", Wall::Reading));
        }
        let has_terminals = self.abilities.own_terminals || self.reach.has_terminals();
        if !has_terminals && lines.iter().any(|line| line.has(ABOUT_TERMINALS)) {
            notes.push(self.note(NO_TERMINALS, Wall::Terminals));
        }

        if notes.is_empty() {
            return None;
        }
        Some(format!("[This command was confined. {}]", notes.join(" ")))
    }

    /// The first existing file that `output` shows to have been out of reach for reading.
    pub(crate) fn file_out_of_reach(&self, output: &str) -> Option<Utf8PathBuf> {
        let lines: Vec<Line<'_>> = output.lines().map(Line::new).collect();
        let is_always_available = |path: &Utf8Path| {
            ALWAYS_AVAILABLE
                .iter()
                .any(|folder| path.starts_with(folder))
        };
        lines
            .iter()
            .filter(|line| !line.has(CREATING) && !line.has(UNWRITABLE))
            .flat_map(Line::possible_paths)
            .take(MAX_PATHS_TRIED)
            .map(|word| real_path(&self.project.join(word)))
            .find(|path| path.is_file() && !self.reach.reads(path) && !is_always_available(path))
    }

    /// A note on the first path in `lines` that confinement kept the command from.
    fn first_denied_path(&self, lines: &[Line<'_>]) -> Option<String> {
        lines
            .iter()
            .flat_map(|line| line.possible_paths().map(move |word| (line, word)))
            .take(MAX_PATHS_TRIED)
            .find_map(|(line, word)| self.explain_path(line, word))
    }

    /// Why the command was denied `word`, if that is a path and confinement was the cause.
    fn explain_path(&self, line: &Line<'_>, word: &str) -> Option<String> {
        let path = real_path(&self.project.join(word));
        let exists = path.exists();
        let could_be_created =
            || line.presents_as_path(word) && path.parent().is_some_and(Utf8Path::is_dir);
        if ALWAYS_AVAILABLE
            .iter()
            .any(|folder| path.starts_with(folder))
            || !(exists || could_be_created())
        {
            return None;
        }

        let shown = format!("`{}`", cut(word, MAX_PATH_CHARS));
        if self.reach.hides(&path) {
            return Some(format!(
                "A rule of the user's denied it {shown}; do without that."
            ));
        }
        if self.reach.is_private(&path) {
            return Some(format!(
                "It was denied {shown}, which holds keys or settings."
            ));
        }
        if !self.reach.reads(&path) {
            if exists {
                return Some(self.note(&format!("It was denied {shown}."), Wall::Reading));
            }
            if line.has(CREATING) && !path.starts_with("/tmp") {
                return Some(self.write_denied_note(&shown));
            }
        }

        let is_allowed = if line.has(MOUNT_POINT) {
            self.reach.moves(&path)
        } else {
            self.reach.writes(&path)
        };
        // A program names itself before the path that it was refused.
        let is_program_name = line.text.starts_with(word) && is_executable(&path);
        if is_allowed || !line.is_denial() || is_program_name {
            return None;
        }
        let is_in_added_folder = self.added_folders.iter().any(|it| path.starts_with(it));
        if (path.starts_with(self.project) || is_in_added_folder) && self.write_paths.is_none() {
            let fact = format!(
                "It was denied changing {shown}, which steers git or agents or holds a denied file."
            );
            return Some(self.note(&fact, Wall::ControlFile));
        }
        Some(self.write_denied_note(&shown))
    }

    fn write_denied_note(&self, place: &str) -> String {
        let writable = match self.write_paths {
            Some(paths) => format!(
                "[{}] (the agent's `write_paths`)",
                cut(&quoted(paths), MAX_PATH_CHARS)
            ),
            None if self.added_folders.is_empty() => "the project".into(),
            None => "the project, its added folders".into(),
        };
        let fact =
            format!("It was denied writing {place}, and can write only {writable} and $TMPDIR.");
        self.note(&fact, Wall::Writing)
    }

    fn note(&self, fact: &str, wall: Wall) -> String {
        format!("{fact} {}", wall.advice(self.recourse))
    }
}

fn is_executable(path: &Utf8Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

/// One line of a command's output.
struct Line<'a> {
    text: &'a str,
    lowercase: String,
}

impl<'a> Line<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            text,
            lowercase: text.to_lowercase(),
        }
    }

    /// Whether the line contains any of these signs.
    fn has(&self, signs: &[&str]) -> bool {
        signs.iter().any(|sign| self.lowercase.contains(sign))
    }

    fn is_denial(&self) -> bool {
        self.has(REFUSED) || self.has(UNWRITABLE) || self.has(MOUNT_POINT)
    }

    fn is_bare_refusal(&self) -> bool {
        self.has(BARE_REFUSAL) && !self.text.contains(['/', '\''])
    }

    fn is_network_failure(&self) -> bool {
        self.has(UNREACHABLE) || (self.has(REFUSED) && self.has(ABOUT_SOCKETS))
    }

    /// The words that may be a path which the line complains of.
    fn possible_paths(&self) -> impl Iterator<Item = &str> {
        let is_denial = self.is_denial();
        let reports_absence = self.has(ABSENT);
        let is_outside_project = |word: &str| word.starts_with('/') || word.starts_with("../");
        self.text
            .split(|c: char| c.is_whitespace() || "'\"`‘’:,;()[]".contains(c))
            .map(|word| word.trim_end_matches('.'))
            .filter(|word| !word.is_empty())
            .filter(move |word| is_denial || (reports_absence && is_outside_project(word)))
    }

    /// Whether `word` has a slash, or is quoted as programs quote a file's name.
    fn presents_as_path(&self, word: &str) -> bool {
        let quoted_forms = [
            format!("'{word}'"),
            format!("‘{word}’"),
            format!(": {word}: "),
        ];
        word.contains('/') || quoted_forms.iter().any(|form| self.text.contains(form))
    }
}
