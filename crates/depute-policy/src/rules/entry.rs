//! What one rule matches, and what one list of them decides.

use std::sync::{Arc, OnceLock};

use camino::{Utf8Path, Utf8PathBuf};
use depute_text::wildcard_matches;
use depute_types::{CallPattern, Effect, PatternList, Permission, SPAWN_AGENT, ToolSpec, Verdict};
use globset::GlobSet;

use super::globs::{self, Places};
use crate::shell::{Doubt, INNER_SPACE, Part, Word, spell};

/// The tools that can show a file's content.
const READERS: &[&str] = &["read_file", "grep", "git"];

/// One thing about a call that a rule may match.
#[derive(Debug)]
pub(super) enum Target<'a> {
    Tool(&'a ToolSpec),
    Command(&'a Part),
    /// Several commands as they were written, for a denial such as `curl * | sh`.
    Stretch(&'a str),
    Doubt(Doubt),
    Read(Vec<Utf8PathBuf>),
    Edit(Vec<Utf8PathBuf>),
    /// A file that a command reads.
    Input(Vec<Utf8PathBuf>),
    /// A file that a command writes, as it was written and by its names.
    Output(&'a Utf8Path, Vec<Utf8PathBuf>),
    Agent(&'a str),
    Host(&'a str, u16),
}

impl Target<'_> {
    /// Whether a call is approved only once a rule allows this.
    pub(super) fn needs_approval(&self) -> bool {
        matches!(
            self,
            Self::Command(_) | Self::Doubt(_) | Self::Output(..) | Self::Host(..)
        )
    }
}

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) permission: Permission,
    is_loose: bool,
    places: Arc<Places>,
    /// Made at first use, and `None` if it can't be.
    globs: OnceLock<Option<GlobSet>>,
}

impl Entry {
    pub(super) fn new(permission: Permission, is_loose: bool, places: Arc<Places>) -> Self {
        Self {
            permission,
            is_loose,
            places,
            globs: OnceLock::new(),
        }
    }

    fn is(&self, tool: &str) -> bool {
        self.permission.calls.tool() == tool
    }

    fn allows(&self) -> bool {
        self.permission.verdict == Verdict::Allow
    }

    fn is_bare(&self) -> bool {
        self.permission.calls.pattern().is_none()
    }

    /// An agent's own questions about reading, and a question about all reading, would leave its commands nothing.
    fn binds_commands(&self) -> bool {
        let is_pointed = !self.permission.is_from_agent_file() && !self.is_bare();
        self.permission.verdict == Verdict::Deny
            || (self.permission.verdict == Verdict::Ask && is_pointed)
    }

    fn covers_all(&self) -> bool {
        let is_path = self.is(CallPattern::READ) || self.is(CallPattern::EDIT);
        self.is_bare() || (!is_path && self.permission.calls.pattern() == Some("*"))
    }

    /// A pattern that can't be compiled denies everything, and allows nothing.
    fn is_like(&self, text: &str) -> bool {
        let compile = || match self.permission.calls.tool() {
            CallPattern::READ | CallPattern::EDIT => {
                globs::of_paths(&self.permission, self.is_loose, &self.places)
            }
            _ => globs::of_words(&self.permission, self.is_loose),
        };
        self.covers_all()
            || self
                .globs
                .get_or_init(compile)
                .as_ref()
                .map_or(!self.allows(), |it| it.is_match(text))
    }

    fn names(&self, names: &[Utf8PathBuf]) -> bool {
        let is_like = |name: &Utf8PathBuf| self.is_like(name.as_str());
        if self.allows() {
            !names.is_empty() && names.iter().all(is_like)
        } else {
            names.iter().any(is_like)
        }
    }

    pub(super) fn matches(&self, target: &Target<'_>) -> bool {
        let (is_command, is_read) = (self.is(CallPattern::COMMAND), self.is(CallPattern::READ));
        match target {
            Target::Tool(tool) => self.covers_all() && self.is_about(tool),
            Target::Command(part) if self.allows() => is_command && self.approves(part),
            Target::Command(part) => {
                is_command
                    && part
                        .forms
                        .iter()
                        .any(|form| self.is_like(&form.replace(INNER_SPACE, " ")))
            }
            Target::Stretch(text) => {
                is_command && !self.allows() && self.is_like(&text.replace(INNER_SPACE, " "))
            }
            Target::Doubt(doubt) => {
                is_command && self.covers_all() && !(self.allows() && *doubt == Doubt::Commands)
            }
            Target::Read(names) | Target::Input(names) => is_read && self.names(names),
            Target::Output(..) if is_command => self.covers_all(),
            Target::Edit(names) | Target::Output(_, names) => {
                self.is(CallPattern::EDIT) && self.names(names)
            }
            Target::Host(..) if self.covers_all() => self.is(CallPattern::FETCH),
            Target::Host(host, port) => {
                self.permission.calls.domain().is_some_and(|(like, only)| {
                    wildcard_matches(&like.to_lowercase(), host)
                        && only.is_none_or(|only| only == *port)
                })
            }
            Target::Agent(name) => self.is(SPAWN_AGENT) && self.is_like(name.trim()),
        }
    }

    pub(super) fn is_about(&self, tool: &ToolSpec) -> bool {
        match self.permission.calls.tool() {
            CallPattern::READ => READERS.contains(&tool.name.as_str()),
            CallPattern::EDIT => tool.effect == Effect::Write,
            _ if self.permission.verdict == Verdict::Allow => {
                self.permission.calls.names_tool(tool)
            }
            _ => self.permission.calls.limits_tool(tool),
        }
    }

    /// Whether an expansion stands where the rule names a subcommand, as in `git $1`.
    fn may_be_about(&self, Part { words, start, .. }: &Part) -> bool {
        let mut named = self
            .permission
            .calls
            .pattern()
            .unwrap_or_default()
            .split([' ', ':']);
        matches!(&words[*start..], [program, next, ..] if named.next() == Some(&program.text)
            && !next.is_literal
            && next.text.starts_with(['$', '`'])
            && named.next().is_some_and(|word| word.starts_with(char::is_alphabetic) && !word.contains(['.', '/'])))
    }

    /// A rule for a wrapper allows only the commands that it names, so `env *` doesn't allow `env rm x`.
    fn approves(
        &self,
        Part {
            words,
            start,
            is_plain,
            ..
        }: &Part,
    ) -> bool {
        let any_other = Word {
            text: "\0".into(),
            is_literal: true,
        };
        let names_it = || {
            self.is_like(&spell(words))
                && !self.is_like(&spell(words[..*start].iter().chain([&any_other])))
        };
        self.covers_all()
            || (*is_plain && self.is_like(&spell(&words[*start..])))
            || (*start > 0 && names_it())
    }
}

/// What a list says of one target.
pub(super) struct Finding<'a> {
    pub(super) verdict: Verdict,
    pub(super) permission: &'a Permission,
    /// Whether the rule matched, or only can't be ruled out.
    pub(super) is_sure: bool,
    /// If the rule is the fallback, the rules that would have let a call through.
    pub(super) exceptions: Vec<&'a CallPattern>,
}

#[derive(Debug)]
pub(super) struct List {
    entries: Vec<Entry>,
    only: Option<String>,
}

impl List {
    pub(super) fn new(list: &PatternList, places: &Arc<Places>) -> Self {
        let entries = list
            .entries
            .iter()
            .map(|it| Entry::new(it.clone(), list.is_loose, places.clone()));
        Self {
            entries: entries.collect(),
            only: list.only.clone(),
        }
    }

    pub(super) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub(super) fn has_exceptions(&self) -> bool {
        self.entries.iter().any(Entry::allows)
    }

    pub(super) fn find(&self, tool: &str, target: &Target<'_>) -> Option<Finding<'_>> {
        let is_edit = matches!(target, Target::Edit(_) | Target::Output(..));
        if self.only.as_ref().is_some_and(|only| only != tool) {
            return None;
        }
        // Of a list with exceptions, only the parts can be judged.
        let is_whole = matches!(target, Target::Tool(_) | Target::Stretch(_));
        if is_whole && self.has_exceptions() {
            return None;
        }
        let is_about_reading = self.entries.iter().all(|entry| entry.is(CallPattern::READ));
        // An edit's result tells of the content.
        let as_read = match target {
            Target::Edit(names) | Target::Output(_, names) if is_about_reading => {
                Some(Target::Read(names.clone()))
            }
            _ => None,
        };
        let matched = self
            .entries
            .iter()
            .rfind(|entry| entry.matches(as_read.as_ref().unwrap_or(target)));
        let Some(entry) = matched.filter(|entry| !entry.allows()) else {
            return self.suspicion(target);
        };
        let (verdict, is_fallback) = (entry.permission.verdict, entry.is_bare());
        // A question about reading doesn't bind an edit, nor every such question what commands read.
        let is_exempt = (is_edit && is_about_reading)
            || (matches!(target, Target::Input(_)) && !entry.binds_commands());
        let exceptions = self
            .entries
            .iter()
            .filter(|it| is_fallback && it.allows())
            .map(|it| &it.permission.calls);
        (verdict == Verdict::Deny || !is_exempt).then(|| Finding {
            verdict,
            permission: &entry.permission,
            is_sure: true,
            exceptions: exceptions.collect(),
        })
    }

    /// A script that may run anything may run what a rule is there to stop.
    fn suspicion(&self, target: &Target<'_>) -> Option<Finding<'_>> {
        let mut limits = self
            .entries
            .iter()
            .filter(|entry| entry.is(CallPattern::COMMAND) && !entry.allows());
        let entry = match target {
            Target::Doubt(Doubt::Commands) => limits.next(),
            Target::Command(part) => limits.find(|entry| entry.may_be_about(part)),
            _ => None,
        }?;
        Some(Finding {
            verdict: Verdict::Ask,
            permission: &entry.permission,
            is_sure: false,
            exceptions: Vec::new(),
        })
    }

    pub(super) fn withheld_beneath(&self) -> impl Iterator<Item = (Utf8PathBuf, Option<usize>)> {
        let withholds = |entry: &&Entry| entry.is(CallPattern::READ) && entry.binds_commands();
        self.entries
            .iter()
            .filter(withholds)
            .flat_map(|it| globs::roots(&it.permission, it.is_loose, &it.places))
    }
}
