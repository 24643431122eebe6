//! Tells a model when its command's output shows that confinement got in the way.

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::{Backend, Reach};
use depute_sandbox::real_path;
use depute_types::text::{cut, quoted};

pub(crate) const MAX_HINT_BYTES: usize = 700;
const MAX_PATHS_TRIED: usize = 500;

// All in lower case, as C, Node.js and Rust spell them.
const REFUSED: &[&str] = &["permission denied", "permissiondenied", "not permitted", "eacces", "eperm"];
const UNWRITABLE: &[&str] = &["read-only file system", "readonlyfilesystem", "erofs"];
const PINNED: &[&str] = &["resource busy", "ebusy", "unsupported file type", "can only add regular files"];
/// Bubblewrap leaves a path out, so it seems not to exist, and to git it seems deleted.
const ABSENT: &[&str] =
    &["no such file", "enoent", "not found", "cannot find", "nonexistent", "deleted:", " d ../"];
const UNREACHED: &[&str] = &[
    "network is unreachable",
    "enetunreach",
    "not resolve host",
    "failure in name resolution",
    "name or service not known",
    "eai_again",
    "enotfound",
    "unknownhostexception",
    "connection refused",
    "connectionrefused",
    "econnrefused",
    "failed to connect to",
    "couldn't connect to server",
];
const OF_SOCKETS: &[&str] = &["connect", "socket", "bind", "listen", "dial ", "urlopen", "/dev/udp"];
/// A refusal that a program reports without its subject.
const BARE_REFUSAL: &[&str] = &["[errno 13]", "os error 13", "code: 13,"];
/// Each back end supplies these itself.
const SUPPLIED: &[&str] = &["/proc", "/dev/null", "/dev/tty", "/dev/pts", "/dev/shm", "/dev/fd"];

/// What the evidence is judged by.
struct Scene<'a> {
    reach: &'a Reach,
    project: &'a Utf8Path,
    write_paths: Option<&'a [Utf8PathBuf]>,
}

/// A note on the first path and the first connection that `output` shows to have been denied, or nothing.
pub(crate) fn hint(
    output: &str,
    (backend, reach): (Backend, &Reach),
    project: &Utf8Path,
    write_paths: Option<&[Utf8PathBuf]>,
) -> String {
    let (scene, mut tries) = (Scene { reach, project, write_paths }, 0..MAX_PATHS_TRIED);
    let (mut on_path, mut is_cut_off, mut is_refused) = (None, false, false);
    for line in output.lines() {
        let lower = line.to_lowercase();
        let has = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
        let is_denial = has(REFUSED) || has(UNWRITABLE) || has(PINNED);
        // A bare word is a path only if it is there.
        let words = line
            .split(|c: char| c.is_whitespace() || "'\"`‘’:,;()[]".contains(c))
            .filter(|word| !word.is_empty());
        let mut paths = words.filter(|word| is_denial || word.starts_with('/') || word.starts_with("../"));
        if (is_denial || has(ABSENT)) && on_path.is_none() {
            on_path =
                paths.find_map(|word| tries.next().and_then(|_| scene.blame(word, is_denial, has(PINNED))));
        }
        is_cut_off |= has(UNREACHED) || (has(REFUSED) && has(OF_SOCKETS));
        is_refused |=
            has(UNWRITABLE) || (backend == Backend::Landlock && has(BARE_REFUSAL) && !line.contains('/'));
    }
    let on_network = match backend {
        _ if reach.has_network()
            || !(is_cut_off || (is_refused && backend == Backend::Landlock && on_path.is_none())) =>
        {
            None
        }
        Backend::Landlock => Some(
            "It can't use the network, not even loopback; the user can pass --allow-network, or for loopback install bubblewrap.",
        ),
        _ => Some(
            "It reaches no host, and on loopback only the servers that it starts itself; the user can pass --allow-network.",
        ),
    };
    let on_path = on_path.or_else(|| is_refused.then(|| scene.writing("elsewhere")));
    match Vec::from_iter(on_path.as_deref().into_iter().chain(on_network)).join(" ") {
        notes if notes.is_empty() => notes,
        notes => format!("[This command was confined. {notes}]"),
    }
}

impl Scene<'_> {
    /// What kept the command from the path that `word` may be.
    fn blame(&self, word: &str, is_denial: bool, is_pinned: bool) -> Option<String> {
        let word = word.trim_end_matches('.');
        let (path, shown) = (real_path(&self.project.join(word)), format!("`{}`", cut(word, 100)));
        let (exists, is_inside) = (path.exists(), path.starts_with(self.project));
        if word.is_empty() || SUPPLIED.iter().any(|it| path.starts_with(it)) || path.starts_with("/dev/tcp") {
            return None;
        }
        // The shell names itself, and any program, before the path that was refused.
        let is_program =
            path.parent().is_some_and(|folder| folder.ends_with("bin")) && self.reach.reads(&path);
        match (
            self.reach.reads(&path),
            if is_pinned { self.reach.moves(&path) } else { self.reach.writes(&path) },
        ) {
            (false, _) if is_inside && exists => {
                Some(format!("A rule of the user's denied it {shown}; do without that file."))
            }
            (false, _) if exists => Some(format!(
                "It was denied {shown}; the user can allow that with `read` or `write` under [sandbox] in the settings."
            )),
            _ if !is_denial || is_program || !(exists || word.contains('/')) => None,
            (_, false) if is_inside && self.write_paths.is_none() => Some(format!(
                "It was denied changing {shown}, which steers git or agents or holds a denied file; the user can allow \
                 the former with `protect = false` under [sandbox] in the settings."
            )),
            (_, false) => Some(self.writing(&shown)),
            (_, true) => None,
        }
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
