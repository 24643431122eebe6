//! Tells a model when its command's output shows that confinement got in the way.

use std::os::unix::fs::PermissionsExt;

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::{Abilities, Reach};
use depute_sandbox::real_path;
use depute_text::{cut, quoted};

pub(crate) const MAX_HINT_BYTES: usize = 800;
const MAX_PATHS_TRIED: usize = 500;

// The system's own words, in lower case, which every language passes on.
const REFUSED: &[&str] = &["permission denied", "operation not permitted"];
const UNWRITABLE: &[&str] = &["read-only file system"];
const PINNED: &[&str] = &[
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
const UNREACHED: &[&str] = &[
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
const OF_SOCKETS: &[&str] = &[
    "connect", "socket", "bind", "listen", "dial ", "urlopen", "/dev/udp",
];
const OF_TERMINALS: &[&str] = &[
    "openpty",
    "forkpty",
    "/dev/ptmx",
    "out of pty",
    "create pseudo-terminal",
];
/// A refusal that a program reports without its subject.
const BARE_REFUSAL: &[&str] = &["[errno 13]", "os error 13", "code: 13,"];
/// Each back end supplies these itself, or bash does.
const SUPPLIED: &[&str] = &[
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

const NO_LOOPBACK: &str = "It can't use the network, not even loopback; the user can pass --allow-network, or for loopback on Linux install bubblewrap.";
const NO_TERMINALS: &str =
    "It can't open a terminal; the user can set `terminals = true` under [sandbox].";
const OWN_LOOPBACK: &str = "It reaches no host, and on loopback only the servers that it starts itself; the user can pass --allow-network.";

/// What the evidence is judged by.
struct Scene<'a> {
    reach: &'a Reach,
    project: &'a Utf8Path,
    write_paths: Option<&'a [Utf8PathBuf]>,
}

struct Line<'a> {
    text: &'a str,
    lower: String,
}

impl Line<'_> {
    fn has(&self, signs: &[&str]) -> bool {
        signs.iter().any(|sign| self.lower.contains(sign))
    }

    fn is_denial(&self) -> bool {
        [REFUSED, UNWRITABLE, PINNED]
            .iter()
            .any(|signs| self.has(signs))
    }

    /// The words that may be the path that it complains of.
    fn paths(&self) -> impl Iterator<Item = &str> {
        let (is_denial, is_absence) = (self.is_denial(), self.has(ABSENT));
        let words = self
            .text
            .split(|c: char| c.is_whitespace() || "'\"`‘’:,;()[]".contains(c));
        let words = words
            .map(|word| word.trim_end_matches('.'))
            .filter(|word| !word.is_empty());
        words.filter(move |word| {
            is_denial || (is_absence && (word.starts_with('/') || word.starts_with("../")))
        })
    }

    /// Whether it sets the word off as a program does a file's name.
    fn sets_off(&self, word: &str) -> bool {
        word.contains('/')
            || [("'", "'"), ("‘", "’"), (": ", ": ")]
                .iter()
                .any(|(a, b)| self.text.contains(&format!("{a}{word}{b}")))
    }
}

/// A note on the first path and the first connection that `output` shows to have been denied, or nothing.
pub(crate) fn hint(
    output: &str,
    (abilities, reach): (Abilities, &Reach),
    project: &Utf8Path,
    write_paths: Option<&[Utf8PathBuf]>,
) -> String {
    let scene = Scene {
        reach,
        project,
        write_paths,
    };
    let lines = Vec::from_iter(output.lines().map(|text| Line {
        text,
        lower: text.to_lowercase(),
    }));
    let mut paths = lines
        .iter()
        .flat_map(|line| line.paths().map(move |word| (line, word)))
        .take(MAX_PATHS_TRIED);
    let on_path = paths.find_map(|(line, word)| scene.blame(line, word));

    // Such a refusal may be of a file or of a socket.
    let is_unexplained = !abilities.mounts
        && on_path.is_none()
        && lines
            .iter()
            .any(|it| it.has(BARE_REFUSAL) && !it.text.contains(['/', '\'']));
    let is_unwritable = || abilities.mounts && lines.iter().any(|line| line.has(UNWRITABLE));
    let is_cut_off = lines
        .iter()
        .any(|line| line.has(UNREACHED) || (line.has(REFUSED) && line.has(OF_SOCKETS)));
    let on_path =
        on_path.or_else(|| (is_unexplained || is_unwritable()).then(|| scene.writing("elsewhere")));
    let of_loopback = if abilities.own_loopback {
        OWN_LOOPBACK
    } else {
        NO_LOOPBACK
    };
    let on_network =
        (!reach.has_network() && (is_cut_off || is_unexplained)).then_some(of_loopback);
    let lacks_terminals = !abilities.own_terminals && !reach.has_terminals();
    let on_terminals = (lacks_terminals && lines.iter().any(|line| line.has(OF_TERMINALS)))
        .then_some(NO_TERMINALS);
    match Vec::from_iter(
        on_path
            .as_deref()
            .into_iter()
            .chain(on_network)
            .chain(on_terminals),
    )
    .join(" ")
    {
        notes if notes.is_empty() => notes,
        notes => format!("[This command was confined. {notes}]"),
    }
}

impl Scene<'_> {
    /// What kept the command from the path that `word` may be.
    fn blame(&self, line: &Line<'_>, word: &str) -> Option<String> {
        let (path, shown) = (
            real_path(&self.project.join(word)),
            format!("`{}`", cut(word, 100)),
        );
        let is_new =
            !path.exists() && line.sets_off(word) && path.parent().is_some_and(Utf8Path::is_dir);
        if SUPPLIED.iter().any(|it| path.starts_with(it)) || !(path.exists() || is_new) {
            return None;
        }
        // A program names itself before the path that it was refused.
        let is_program = || {
            line.text.starts_with(word)
                && path
                    .metadata()
                    .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        };
        let is_open = if line.has(PINNED) {
            self.reach.moves(&path)
        } else {
            self.reach.writes(&path)
        };
        Some(match (self.reach.reads(&path), is_new) {
            _ if self.reach.hides(&path) => {
                format!("A rule of the user's denied it {shown}; do without that.")
            }
            _ if self.reach.is_private(&path) => {
                format!("It was denied {shown}, which holds keys or settings.")
            }
            (false, false) => {
                format!(
                    "It was denied {shown}; the user can allow that with `read` or `write` under [sandbox] in the settings."
                )
            }
            (false, true) if line.has(CREATING) && !path.starts_with("/tmp") => {
                self.writing(&shown)
            }
            _ if is_open || !line.is_denial() || is_program() => return None,
            _ if path.starts_with(self.project) && self.write_paths.is_none() => format!(
                "It was denied changing {shown}, which steers git or agents or holds a denied file; the user can allow \
                 the former with `protect = false` under [sandbox] in the settings."
            ),
            _ => self.writing(&shown),
        })
    }

    fn writing(&self, place: &str) -> String {
        let folders = |paths| format!("[{}] (the agent's `write_paths`)", cut(&quoted(paths), 100));
        format!(
            "It was denied writing {place}, and can write only {} and $TMPDIR; the user can add to these with `write` under \
             [sandbox] in the settings.",
            self.write_paths.map_or("the project".into(), folders)
        )
    }
}
