//! What a script would run and touch, as far as its text shows.

mod grammar;
mod heredocs;
mod syntax;
mod words;
mod wrappers;

use camino::Utf8PathBuf;

pub(crate) use self::words::{INNER_SPACE, Word, spell};

/// Linux passes no longer argument to a program.
const MAX_BYTES: usize = 128 << 10;
/// Bounds the work on scripts within scripts, and on words within words.
const MAX_WORK: usize = 4 << 20;
const MAX_FOLDERS: usize = 32;

/// How much of a script its text doesn't show.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Doubt {
    #[default]
    None,
    /// Its commands are known, but not all that they do: it sets `PATH`, say.
    Effects,
    /// It may run anything.
    Commands,
}

/// One command that a script runs.
#[derive(Debug, Clone)]
pub(crate) struct Part {
    /// With any variables and wrappers before it.
    pub(crate) words: Vec<Word>,
    /// Where the command proper starts.
    pub(crate) start: usize,
    /// Whether what stands before it changes nothing that matters.
    pub(crate) is_plain: bool,
    /// Every way in which a denial may name it.
    pub(crate) forms: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Redirection {
    pub(crate) writes: bool,
    pub(crate) path: Utf8PathBuf,
}

#[derive(Debug, Default)]
pub(crate) struct Script {
    pub(crate) parts: Vec<Part>,
    pub(crate) redirections: Vec<Redirection>,
    /// Each pipeline, and each script as a whole.
    pub(crate) stretches: Vec<String>,
    pub(crate) doubt: Doubt,
    /// Each folder that it goes to by `cd`.
    folders: Vec<Utf8PathBuf>,
    /// The bodies of its here-documents.
    documents: Vec<Word>,
    /// Scripts that it holds, still to be read.
    pending: Vec<String>,
    work: usize,
}

impl Script {
    pub(crate) fn read(text: &str) -> Self {
        let mut script = Self {
            pending: vec![text.to_owned()],
            ..Self::default()
        };
        script.suspect(if text.contains(['\0', heredocs::STAND_IN]) {
            Doubt::Commands
        } else {
            Doubt::None
        });
        while let Some(text) = script.pending.pop() {
            // Starting the parser is work too.
            if text.len() > MAX_BYTES || !script.afford(text.len() + 4096) {
                script.suspect(Doubt::Commands);
                break;
            }
            grammar::read(&text, &mut script);
        }
        script.settled()
    }

    fn suspect(&mut self, doubt: Doubt) {
        self.doubt = self.doubt.max(doubt);
    }

    /// Whether there is room for so much more work.
    fn afford(&mut self, bytes: usize) -> bool {
        self.work = self.work.saturating_add(bytes);
        self.suspect(if self.work > MAX_WORK {
            Doubt::Commands
        } else {
            Doubt::None
        });
        self.work <= MAX_WORK
    }

    /// Notes a script that it hands to a shell.
    fn include(&mut self, script: &Word) {
        self.suspect(if script.is_literal {
            Doubt::None
        } else {
            Doubt::Commands
        });
        self.pending.push(script.text.clone());
    }

    fn redirect(&mut self, writes: bool, target: &Word) {
        if ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"].contains(&target.text.as_str())
        {
            return;
        }
        let path = as_path(target);
        let is_known =
            target.is_literal && !path.starts_with("/dev") && !target.text.starts_with('~');
        self.suspect(if is_known {
            Doubt::None
        } else {
            Doubt::Effects
        });
        self.redirections.push(Redirection { writes, path });
    }

    /// A `cd` may be in a subshell, so the next may start from the project again.
    fn enter(&mut self, folder: &Word) {
        let beneath = self.folders.last().map(|last| last.join(as_path(folder)));
        self.folders
            .extend([as_path(folder)].into_iter().chain(beneath));
        self.folders.truncate(MAX_FOLDERS);
    }

    /// A `cd` may fail, or come round again in a loop, so a redirection counts in every folder.
    fn settled(mut self) -> Self {
        let relative = self.redirections.iter().filter(|it| it.path.is_relative());
        let moved = relative.flat_map(|it| {
            self.folders.iter().map(|folder| Redirection {
                path: folder.join(&it.path),
                ..*it
            })
        });
        let moved = Vec::from_iter(moved);
        self.suspect(if moved.is_empty() {
            Doubt::None
        } else {
            Doubt::Effects
        });
        self.redirections.extend(moved);
        self
    }
}

fn as_path(word: &Word) -> Utf8PathBuf {
    let places = [
        ("$PWD/", "./"),
        ("${PWD}/", "./"),
        ("$(pwd)/", "./"),
        ("$HOME/", "~/"),
        ("${HOME}/", "~/"),
    ];
    let known = places.iter().find_map(|(variable, place)| {
        Some(format!("{place}{}", word.text.strip_prefix(variable)?))
    });
    known
        .filter(|_| !word.is_literal)
        .unwrap_or_else(|| word.text.clone())
        .into()
}
