//! What a script would run and touch, as far as its text shows.

mod grammar;
mod words;
mod wrappers;

use camino::Utf8PathBuf;

pub(crate) use self::words::{INNER_SPACE, Word, spell};

/// Linux passes no longer argument to a program.
const MAX_BYTES: usize = 128 << 10;
/// Bounds the work on scripts within scripts, and on words within words.
const MAX_WORK: usize = 4 << 20;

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
    /// Where it has gone by `cd`, if anywhere.
    folder: Option<Utf8PathBuf>,
    /// Scripts that it holds, still to be read.
    pending: Vec<String>,
    work: usize,
}

impl Script {
    pub(crate) fn read(text: &str) -> Self {
        let mut script = Self { pending: vec![text.to_owned()], ..Self::default() };
        while let Some(text) = script.pending.pop() {
            // Starting the parser is work too.
            if text.len() > MAX_BYTES || !script.afford(text.len() + 4096) {
                script.suspect(Doubt::Commands);
                break;
            }
            grammar::read(text, &mut script);
        }
        script
    }

    fn suspect(&mut self, doubt: Doubt) {
        self.doubt = self.doubt.max(doubt);
    }

    /// Whether there is room for so much more work.
    fn afford(&mut self, bytes: usize) -> bool {
        self.work = self.work.saturating_add(bytes);
        self.suspect(if self.work > MAX_WORK { Doubt::Commands } else { Doubt::None });
        self.work <= MAX_WORK
    }

    /// Notes a script that it hands to a shell.
    fn include(&mut self, script: &Word) {
        self.suspect(if script.is_literal { Doubt::None } else { Doubt::Commands });
        self.pending.push(script.text.clone());
    }

    fn redirect(&mut self, writes: bool, target: &Word) {
        if ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"].contains(&target.text.as_str()) {
            return;
        }
        let path = Utf8PathBuf::from(&target.text);
        let is_known = target.is_literal && !path.starts_with("/dev") && !target.text.starts_with('~');
        self.suspect(if is_known { Doubt::None } else { Doubt::Effects });
        self.redirections.push(Redirection { writes, path });
    }

    /// A `cd` may fail, or come round again in a loop, so a redirection counts in both places.
    pub(crate) fn settled(mut self) -> Self {
        let relative = self.redirections.iter().filter(|it| it.path.is_relative());
        let moved =
            |it: &Redirection| Some(Redirection { path: self.folder.as_ref()?.join(&it.path), ..*it });
        let moved = Vec::from_iter(relative.filter_map(moved));
        self.suspect(if moved.is_empty() { Doubt::None } else { Doubt::Effects });
        self.redirections.extend(moved);
        self
    }
}
