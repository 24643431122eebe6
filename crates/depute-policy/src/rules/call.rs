//! A tool call, and the things about it that rules match.

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{Subject, ToolSpec};

use crate::{
    GrantRule,
    shell::{self, Script, SimpleCommand, Unknown},
};

/// A function that gives every name of what is at an absolute path: that path, and where it leads.
///
/// A denial needs one of the names to match, and an approval all of them.
pub type Names<'a> = &'a dyn Fn(&Utf8Path) -> Vec<Utf8PathBuf>;

/// One tool call, as rules see it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The tool that is called.
    pub tool: &'a ToolSpec,
    /// What the call would touch.
    pub subjects: &'a [Subject],
    /// Why the call would need approval if there were no rules. Only [`GrantRule::Command`] and
    /// [`GrantRule::Network`] give way to a rule that allows.
    pub asked: Option<GrantRule>,
}

impl<'a> Call<'a> {
    /// Describes a call.
    pub fn new(tool: &'a ToolSpec, subjects: &'a [Subject], asked: Option<GrantRule>) -> Self {
        Self {
            tool,
            subjects,
            asked,
        }
    }

    /// Analyses each script that the call would run.
    pub(super) fn scripts(&self) -> Vec<Script> {
        let mut scripts = Vec::new();
        for subject in self.subjects {
            if let Subject::Command(text) = subject {
                scripts.push(shell::analyse(text));
            }
        }
        scripts
    }
}

/// One thing about a call that a rule may match. A file is given by all its [names](Names).
#[derive(Debug)]
pub(super) enum Target<'a> {
    /// The tool itself, whatever its arguments are.
    Tool(&'a ToolSpec),
    Command(&'a SimpleCommand),
    /// Several commands as they were written, for a denial such as `curl * | sh`.
    Compound(&'a str),
    /// The part of a script that its text doesn't show.
    Unknown(Unknown),
    /// A file that a tool shows.
    Read(Vec<Utf8PathBuf>),
    /// A file that a tool changes.
    Edit(Vec<Utf8PathBuf>),
    /// A file that a command reads.
    CommandInput(Vec<Utf8PathBuf>),
    /// A file that a command writes.
    CommandOutput {
        as_written: &'a Utf8Path,
        names: Vec<Utf8PathBuf>,
    },
    /// An agent that would be spawned.
    Agent(&'a str),
    /// A host and a port that would be connected to.
    Host(&'a str, u16),
}

impl<'a> Target<'a> {
    /// Every target of a call, starting with its tool. `names_of` takes a path as the call wrote it.
    pub(super) fn all_of(call: Call<'a>, scripts: &'a [Script], names_of: Names<'_>) -> Vec<Self> {
        let mut targets = vec![Self::Tool(call.tool)];
        for subject in call.subjects {
            match subject {
                Subject::Read(path) => targets.push(Self::Read(names_of(path))),
                Subject::Edit(path) => targets.push(Self::Edit(names_of(path))),
                Subject::Host(host, port) => targets.push(Self::Host(host, *port)),
                Subject::Agent(name) => targets.push(Self::Agent(name)),
                // Commands come from `scripts`.
                _ => {}
            }
        }
        for script in scripts {
            targets.extend(script.commands.iter().map(Self::Command));
            targets.extend(script.compounds.iter().map(|text| Self::Compound(text)));
            if script.unknown != Unknown::Nothing {
                targets.push(Self::Unknown(script.unknown));
            }
            for redirection in &script.redirections {
                let names = names_of(&redirection.path);
                targets.push(if redirection.writes {
                    Self::CommandOutput {
                        as_written: &redirection.path,
                        names,
                    }
                } else {
                    Self::CommandInput(names)
                });
            }
        }
        targets
    }

    /// Whether a call is approved only once a rule allows this target.
    pub(super) fn needs_approval(&self) -> bool {
        match self {
            Self::Command(command) => !command.only_supplies_text,
            Self::Unknown(_) | Self::CommandOutput { .. } | Self::Host(..) => true,
            _ => false,
        }
    }

    /// The names of the file that this target changes, if it changes one.
    pub(super) fn changed_file(&self) -> Option<&[Utf8PathBuf]> {
        match self {
            Self::Edit(names) | Self::CommandOutput { names, .. } => Some(names),
            _ => None,
        }
    }
}
