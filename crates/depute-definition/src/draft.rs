//! Builds an agent from its file's fields, one field at a time.

use depute_frontmatter::{Diagnostic, Field, Severity};
use depute_rights::{SPAWN_AGENT, ToolSet};
use depute_text::quoted;

use crate::{
    Definition, Dialect, Origin, Unmet,
    definition::ToolMention,
    git_access::GitAccess,
    hooks,
    keys::{self, Key, Restriction},
    patterns::Patterns,
    restrictions::{self, RestrictingField},
    servers,
    tool_names::{self, Sense},
    unknown_keys, values,
    words::same_word,
};

/// With one of these values, a key that nothing acts on asks for nothing that the agent would miss.
const NEUTRAL_VALUES: &[&str] = &["", "[]", "{}", "null", "false", "none", "default", "plan"];

/// An agent whose fields are still being read.
pub(crate) struct Draft<'a> {
    agent: Definition,
    origin: Origin<'a>,
    git: GitAccess,
    patterns: Patterns,
    /// The fields with known keys that have been added.
    seen: Vec<(Key, &'a Field)>,
    diagnostics: Vec<Diagnostic>,
    /// Set if a field says that the agent is not to be run here.
    pub(crate) disabled_note: Option<Diagnostic>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(agent: Definition, origin: Origin<'a>) -> Self {
        Self {
            agent,
            origin,
            git: GitAccess::default(),
            patterns: Patterns::default(),
            seen: Vec::new(),
            diagnostics: Vec::new(),
            disabled_note: None,
        }
    }

    pub(crate) fn add_field(&mut self, field: &'a Field) {
        if !NEUTRAL_VALUES.contains(&field.text.trim())
            && let Some(unmet) = Unmet::ignored_key(&field.key)
        {
            self.agent.unmet_keys.push(unmet);
        }
        let diagnostic = match keys::lookup(&field.key) {
            Some(key) => self.add_known_field(key, field).err(),
            None => self.add_unknown_field(field),
        };
        if let Some(diagnostic) = diagnostic {
            self.diagnostics.push(diagnostic);
        }
    }

    pub(crate) fn name_field(&self) -> Option<&'a Field> {
        self.fields_with(Key::Name).next()
    }

    /// Returns the agent, and the diagnostics about its fields.
    pub(crate) fn finish(mut self) -> (Definition, Vec<Diagnostic>) {
        if let Some(warning) = self.unenforced_warning() {
            self.diagnostics.push(warning);
        }
        self.git.apply(&mut self.agent.rights);
        self.patterns.apply(&mut self.agent.rights);
        (self.agent, self.diagnostics)
    }

    fn fields_with(&self, key: Key) -> impl Iterator<Item = &'a Field> {
        self.seen
            .iter()
            .filter(move |(seen, _)| *seen == key)
            .map(|&(_, field)| field)
    }

    /// Adds a field whose key is not in the table. A few of those restrict the agent all the same.
    fn add_unknown_field(&mut self, field: &Field) -> Option<Diagnostic> {
        // This is Qwen Code's word for `permissionMode`. Its other values would only widen.
        let is_approval_mode = same_word(&field.key, "approvalMode");
        if is_approval_mode && field.text.to_lowercase().contains("plan") {
            self.agent.rights.make_read_only();
        }
        let switches_off = unknown_keys::switches_off(field);
        if switches_off {
            self.git.is_denied |= same_word(&field.key, tool_names::GIT);
            let denied = tool_names::denied_by(&field.key);
            let optional_tools = denied
                .into_iter()
                .filter(|tool| *tool == SPAWN_AGENT || tool_names::is_web_tool(tool));
            self.agent
                .rights
                .allowed
                .narrow(&ToolSet::all_but(optional_tools));
        }

        let follows_bare_key = self.seen.last().is_some_and(|(key, last)| {
            matches!(key, Key::Restricts(_)) && restrictions::is_bare(last)
        });
        // Another tool's file has that tool's own keys.
        let is_unexpected = self.origin.is_native() && !switches_off && !is_approval_mode;
        unknown_keys::unindented_limit_error(field, follows_bare_key)
            .or_else(|| unknown_keys::stray_guard_error(field))
            .or_else(|| unknown_keys::typo_diagnostic(field))
            .or_else(|| is_unexpected.then(|| unknown_keys::unexpected_key_warning(field)))
    }

    /// Adds a field with a known key. The diagnostic is only a warning if the agent can do without the field.
    fn add_known_field(&mut self, key: Key, field: &'a Field) -> Result<(), Diagnostic> {
        self.check_not_repeated(key, field)?;
        self.seen.push((key, field));
        self.set(key, field).map_err(|diagnostic| match key {
            Key::Restricts(_)
            | Key::MaxCost
            | Key::Verify
            | Key::Name
            | Key::OutputSchema
            | Key::ThinkingLevel
            | Key::Merge => diagnostic,
            Key::Effort
            | Key::Temperature
            | Key::Skills
            | Key::Agents
            | Key::Model
            | Key::MaxTurns
            | Key::Timeout(_) => {
                self.agent.unmet_keys.push(Unmet::invalid_value(&field.key));
                diagnostic.with_severity(Severity::Warning)
            }
            _ => diagnostic.with_severity(Severity::Warning),
        })
    }

    fn check_not_repeated(&self, key: Key, field: &Field) -> Result<(), Diagnostic> {
        // Several different keys are all `Unenforced`, and hooks add up.
        if matches!(key, Key::Unenforced | Key::Hooks) {
            return Ok(());
        }
        let Some(first) = self.fields_with(key).next() else {
            return Ok(());
        };
        let message = format!(
            "`{}` repeats `{}` of line {}",
            field.key,
            first.key,
            first.key_span.line()
        );
        let diagnostic = match key {
            Key::Restricts(_) => Diagnostic::error(message).with_help("keep one of them"),
            _ => Diagnostic::warning(message).with_help("the first one counts, so remove this one"),
        };
        Err(diagnostic.at(field.key_span.clone()))
    }

    fn set(&mut self, key: Key, field: &Field) -> Result<(), Diagnostic> {
        let agent = &mut self.agent;
        match key {
            Key::Name => agent.name = values::text(field)?.unwrap_or_default(),
            Key::Description => agent.description = values::text(field)?,
            Key::OutputSchema => agent.output_schema = values::schema(field)?,
            Key::Skills => agent.skills = values::skills(field)?,
            Key::Model => self.set_models(field)?,
            Key::ThinkingLevel => agent.thinking_level = values::thinking_level(field)?,
            Key::Effort => {
                agent.thinking_level = agent.thinking_level.or(values::thinking_level(field)?)
            }
            Key::Temperature => agent.temperature = values::temperature(field)?,
            Key::MaxTurns => agent.max_turns = values::turns(field)?,
            Key::Timeout(unit) => agent.timeout = values::duration(field, unit)?,
            Key::InstructedWhen(value) => {
                agent.project_instructions &= values::switch(field)? == value
            }
            Key::Hooks => self.add_hooks(field),
            Key::Kind => {
                if values::text(field)?.is_some_and(|kind| same_word(&kind, "remote")) {
                    let warning = Diagnostic::warning("this is a remote agent, which is not run")
                        .at(field.key_span.clone())
                        .with_help("Depute runs agents only on this machine");
                    self.disabled_note = Some(warning);
                }
            }
            Key::HiddenWhen(hiding_value) => {
                // A value that can't be read hides the agent too.
                let switch = values::switch(field);
                agent.offered &= switch == Ok(!hiding_value);
                switch?;
            }
            Key::Mode => {
                if values::text(field)?.is_some_and(|mode| same_word(&mode, "primary")) {
                    agent.offered = false;
                }
            }
            Key::Disable => {
                if values::switch(field)? {
                    let note = Diagnostic::new(Severity::Note, "this agent is disabled")
                        .at(field.key_span.clone())
                        .with_help("remove this line to use it");
                    self.disabled_note = Some(note);
                }
            }
            Key::Background => agent.background = values::switch(field)?,
            Key::Verify => agent.verify = values::commands(field)?,
            Key::MaxCost => agent.max_cost = values::dollars(field)?,
            Key::Agents => self.limit_spawns(field)?,
            Key::Isolation => self.set_isolation(field)?,
            Key::Servers => self.attach_servers(field)?,
            Key::Restricts(restriction) => self.restrict(restriction, field)?,
            Key::Merge => {
                return Err(Diagnostic::error("YAML's merge key `<<` is not read")
                    .at(field.key_span.clone())
                    .with_help("write the merged fields out"));
            }
            // These get one warning together, in `finish`.
            Key::Unenforced => {}
        }
        Ok(())
    }

    /// Applies `model`. OpenCode writes a level after the id, as in `provider/id#high`.
    fn set_models(&mut self, field: &Field) -> Result<(), Diagnostic> {
        let mut variants = Vec::new();
        for written in values::models(field)? {
            let (model, variant) = written.split_once('#').unzip();
            self.agent.models.push(model.unwrap_or(&written).into());
            variants.extend(variant.map(String::from));
        }
        if let Some(variant) = variants.first() {
            let level = values::level_named(variant, field)?;
            self.agent.thinking_level.get_or_insert(level);
        }
        Ok(())
    }

    fn add_hooks(&mut self, field: &Field) {
        let list = hooks::read(field);
        let unmet = hooks::unmet(&list);
        self.diagnostics
            .extend(unmet.first().map(|unmet| hooks::warning(field, unmet)));
        self.agent.unmet_keys.extend(unmet);
        self.agent.hooks.extend(list.hooks);
    }

    /// Applies `agents: [a, b]`. A value that can't be read allows no agent.
    fn limit_spawns(&mut self, field: &Field) -> Result<(), Diagnostic> {
        let names = values::agent_names(field);
        let spawnable = names.clone().unwrap_or_default();
        if !spawnable.contains("*") {
            self.agent.rights.spawn_only(&spawnable);
        }
        names.map(drop)
    }

    fn set_isolation(&mut self, field: &Field) -> Result<(), Diagnostic> {
        const NO_ISOLATION: &[&str] = &["", "~", "null", "none", "false", "off", "no"];

        let without_comment = field.text.split('#').next().unwrap_or_default();
        let kind = without_comment.trim().trim_matches(['"', '\'']);
        // A kind that we don't know still asks for some protection.
        self.agent.isolated = !NO_ISOLATION.iter().any(|word| same_word(kind, word));
        if self.agent.isolated && !same_word(kind, "worktree") {
            return Err(Diagnostic::warning(
                "this is taken as `isolation: worktree`, the only kind here",
            )
            .at(field.key_span.clone())
            .with_help("write `worktree`, or `none`"));
        }
        Ok(())
    }

    fn attach_servers(&mut self, field: &Field) -> Result<(), Diagnostic> {
        let rights = &mut self.agent.rights.servers;
        for server in servers::attached(values::of(field)?) {
            for tools in server.tool_filters {
                rights.limits.per_server.push((server.name.clone(), tools));
            }
            rights.attached.insert(server.name.clone());
            let span = field.span_of(&server.name);
            self.agent.optional_tools.push(ToolMention {
                name: server.name,
                span,
            });
        }
        Ok(())
    }

    fn restrict(&mut self, restriction: Restriction, field: &Field) -> Result<(), Diagnostic> {
        if let Some(warning) = restrictions::bare_key_warning(restriction, field) {
            self.diagnostics.push(warning);
            return Ok(());
        }
        // Copilot's `edit` tool and OpenCode's `edit` permission cover both writing tools.
        let is_wide =
            self.origin.dialect == Dialect::Copilot || restriction == Restriction::Permission;
        let mut restricting = RestrictingField {
            field,
            agent: &mut self.agent,
            git: &mut self.git,
            patterns: &mut self.patterns,
            sense: if is_wide { Sense::Wide } else { Sense::Narrow },
            name_count: 0,
        };
        restricting.apply(restriction)
    }

    fn unenforced_warning(&self) -> Option<Diagnostic> {
        let first = self.fields_with(Key::Unenforced).next()?;
        let keys = quoted(self.fields_with(Key::Unenforced).map(|field| &field.key));
        let message = format!("Depute doesn't act on {keys}, so expect no protection there");
        Some(
            Diagnostic::warning(message)
                .at(first.key_span.clone())
                .with_help("use `tools` or `write_paths`"),
        )
    }
}
