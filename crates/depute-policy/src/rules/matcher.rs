//! Decides whether one rule matches one target.

use std::sync::{Arc, OnceLock};

use camino::{Utf8Path, Utf8PathBuf};
use depute_text::wildcard_matches;
use depute_types::{CallPattern, Effect, Permission, SPAWN_AGENT, ToolSpec, Verdict};
use globset::GlobSet;

use super::{
    call::Target,
    path_pattern::{BaseFolders, Case, PathGlobs, PathPattern},
    word_globs,
};
use crate::shell::{SimpleCommand, Unknown, Word, join_words, with_plain_spaces};

/// The tools that can show a file's content.
const READING_TOOLS: &[&str] = &["read_file", "grep", "git"];

/// One rule, ready to be matched.
#[derive(Debug)]
pub(super) struct Matcher {
    pub(super) permission: Permission,
    /// Whether the pattern is in OpenCode's dialect.
    is_loose: bool,
    folders: Arc<BaseFolders>,
    // One of these is compiled at first use. If that fails, the rule limits everything and allows nothing.
    word_globs: OnceLock<Option<GlobSet>>,
    path_globs: OnceLock<Option<PathGlobs>>,
    exception_globs: OnceLock<Vec<PathGlobs>>,
}

impl Matcher {
    pub(super) fn new(permission: Permission, is_loose: bool, folders: Arc<BaseFolders>) -> Self {
        Self {
            permission,
            is_loose,
            folders,
            word_globs: OnceLock::new(),
            path_globs: OnceLock::new(),
            exception_globs: OnceLock::new(),
        }
    }

    pub(super) fn verdict(&self) -> Verdict {
        self.permission.verdict
    }

    pub(super) fn allows(&self) -> bool {
        self.verdict() == Verdict::Allow
    }

    /// Whether the rule starts with this name, such as [`CallPattern::READ`].
    pub(super) fn is_for(&self, name: &str) -> bool {
        self.permission.calls.tool() == name
    }

    fn is_for_files(&self) -> bool {
        self.is_for(CallPattern::READ) || self.is_for(CallPattern::EDIT)
    }

    pub(super) fn has_pattern(&self) -> bool {
        self.permission.calls.pattern().is_some()
    }

    /// Whether the rule is about every call of its kind, as `bash` and `bash(*)` are.
    fn is_catch_all(&self) -> bool {
        match self.permission.calls.pattern() {
            None => true,
            Some(pattern) => pattern == "*" && !self.is_for_files(),
        }
    }

    /// Whether this rule about reading also limits what commands read.
    ///
    /// An agent's own questions don't, nor does a question about all reading, since those would
    /// leave commands nothing to read.
    pub(super) fn limits_command_input(&self) -> bool {
        match self.verdict() {
            Verdict::Ask => self.has_pattern() && !self.permission.is_from_agent_file(),
            verdict => verdict == Verdict::Deny,
        }
    }

    pub(super) fn path_pattern(&self) -> PathPattern<'_> {
        PathPattern {
            permission: &self.permission,
            is_loose: self.is_loose,
            folders: &self.folders,
            covers_contents: true,
        }
    }

    /// Whether the rule is about some or all calls of `tool`.
    pub(super) fn is_about(&self, tool: &ToolSpec) -> bool {
        match self.permission.calls.tool() {
            CallPattern::READ => READING_TOOLS.contains(&tool.name.as_str()),
            CallPattern::EDIT => tool.effect == Effect::Write,
            _ if self.allows() => self.permission.calls.names_tool(tool),
            _ => self.permission.calls.limits_tool(tool),
        }
    }

    /// Whether the rule matches `target`.
    ///
    /// Some file systems ignore letter case, even under Linux. So a denial or a question matches a
    /// path in any case, and an approval only as it is spelt.
    pub(super) fn matches(&self, target: &Target<'_>) -> bool {
        let case = if self.allows() {
            Case::Exact
        } else {
            Case::Ignored
        };
        self.matches_with(target, case)
    }

    /// Whether the rule matches `target`, if paths are compared in this way.
    pub(super) fn matches_with(&self, target: &Target<'_>, case: Case) -> bool {
        let is_for_commands = self.is_for(CallPattern::COMMAND);
        match target {
            Target::Tool(tool) => self.is_catch_all() && self.is_about(tool),
            Target::Command(command) => is_for_commands && self.matches_command(command),
            Target::Compound(text) => {
                is_for_commands && !self.allows() && self.matches_text(&with_plain_spaces(text))
            }
            // No rule allows a script that may run anything.
            Target::Unknown(Unknown::Commands) if self.allows() => false,
            Target::Unknown(_) => is_for_commands && self.is_catch_all(),
            Target::Read(names) | Target::CommandInput(names) => {
                self.is_for(CallPattern::READ) && self.matches_file(names, case)
            }
            Target::CommandOutput { .. } if is_for_commands => self.is_catch_all(),
            Target::Edit(names) | Target::CommandOutput { names, .. } => {
                self.is_for(CallPattern::EDIT) && self.matches_file(names, case)
            }
            Target::Host(host, port) => self.matches_host(host, *port),
            Target::Agent(name) => self.is_for(SPAWN_AGENT) && self.matches_text(name.trim()),
        }
    }

    fn matches_text(&self, text: &str) -> bool {
        if self.is_catch_all() {
            return true;
        }
        match self
            .word_globs
            .get_or_init(|| word_globs::compile(&self.permission, self.is_loose))
        {
            Some(globs) => globs.is_match(text),
            None => !self.allows(),
        }
    }

    fn matches_path(&self, path: &Utf8Path, case: Case) -> bool {
        if self.is_catch_all() {
            return true;
        }
        match self
            .path_globs
            .get_or_init(|| self.path_pattern().compile())
        {
            Some(globs) => {
                // As in `.gitignore`, no exception reopens a file in a folder that the rule covers.
                let mut covered = path
                    .ancestors()
                    .take_while(|path| globs.is_match(path, case));
                covered.any(|path| !self.is_excepted(path))
            }
            None => !self.allows(),
        }
    }

    /// An exception lets something through, so like an approval it matches a path only as it is spelt.
    fn is_excepted(&self, path: &Utf8Path) -> bool {
        let compile = |exception: &CallPattern| {
            let pattern = PathPattern {
                permission: &Permission::new(Verdict::Allow, exception.clone(), ""),
                is_loose: false,
                folders: &self.folders,
                covers_contents: exception
                    .pattern()
                    .is_some_and(|path| path.ends_with("/**")),
            };
            pattern.compile()
        };
        let exceptions = self.exception_globs.get_or_init(|| {
            let written = self.permission.exceptions.iter();
            written.filter_map(compile).collect()
        });
        exceptions
            .iter()
            .any(|exception| exception.is_match(path, Case::Exact))
    }

    fn matches_file(&self, names: &[Utf8PathBuf], case: Case) -> bool {
        let matches = |name: &Utf8PathBuf| self.matches_path(name, case);
        if self.allows() {
            !names.is_empty() && names.iter().all(matches)
        } else {
            names.iter().any(matches)
        }
    }

    fn matches_host(&self, host: &str, port: u16) -> bool {
        if self.is_catch_all() {
            return self.is_for(CallPattern::FETCH);
        }
        let Some((host_pattern, only_port)) = self.permission.calls.domain() else {
            return false;
        };
        wildcard_matches(&host_pattern.to_lowercase(), host)
            && only_port.is_none_or(|only| only == port)
    }

    fn matches_command(&self, command: &SimpleCommand) -> bool {
        if !self.allows() {
            return command
                .spellings
                .iter()
                .any(|spelling| self.matches_text(&with_plain_spaces(spelling)));
        }
        self.is_catch_all()
            || (command.has_harmless_prefix && self.matches_text(&join_words(command.core())))
            || self.names_prefix_and_core(command)
    }

    /// Whether the rule spells out a command's prefix, and also says which program follows.
    ///
    /// So `sudo apt *` allows `sudo apt update`, but `env *` doesn't allow `env rm x`.
    fn names_prefix_and_core(&self, command: &SimpleCommand) -> bool {
        if command.prefix().is_empty() || !self.matches_text(&join_words(&command.words)) {
            return false;
        }
        // No rule names this program, so only a wildcard can match it.
        let any_program = [Word::literal("\0")];
        !self.matches_text(&join_words(command.prefix().iter().chain(&any_program)))
    }

    /// Whether `command` has an expansion where the rule names a subcommand, as `git $1` has for `git push`.
    pub(super) fn may_match_after_expansion(&self, command: &SimpleCommand) -> bool {
        let [program, argument, ..] = command.core() else {
            return false;
        };
        let is_expansion = !argument.is_literal && argument.text.starts_with(['$', '`']);
        let is_subcommand =
            |word: &str| word.starts_with(char::is_alphabetic) && !word.contains(['.', '/']);
        let mut rule_words = self
            .permission
            .calls
            .pattern()
            .unwrap_or_default()
            .split([' ', ':']);
        is_expansion
            && rule_words.next() == Some(&program.text)
            && rule_words.next().is_some_and(is_subcommand)
    }
}
