use std::time::Duration;

use depute_frontmatter::{Diagnostic, Document, Field, Reader, Severity};
use depute_text::quoted;
use depute_types::{ThinkingLevel, ToolSet};
use serde_json::Value;

use crate::{
    Definition, Dialect, Unmet, codex,
    git_rights::GitRights,
    keys::{self, Key, Restriction, same_word},
    patterns::Patterns,
    restrictions::{self, Narrowing},
    servers, tool_names,
    tool_names::Sense,
    unknown_keys, values,
};

const MAX_SKILLS: usize = 100;

/// What a file's place says about how to read it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Origin<'a> {
    default_name: Option<&'a str>,
    dialect: Dialect,
}

impl<'a> Origin<'a> {
    /// One of our own folders, where `name` is required.
    pub fn native() -> Self {
        Self::default()
    }

    /// Another tool's folder, where `default_name` stands in for a missing `name`.
    pub fn imported(default_name: &'a str) -> Self {
        Self {
            default_name: Some(default_name),
            dialect: Dialect::Common,
        }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }
}

/// What was made of one file. Without a definition it is broken if a diagnostic is an error, and
/// otherwise simply not an agent.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    /// The agent, if the file is sound.
    pub definition: Option<Definition>,
    /// Its name, if one could be read, even from a broken file.
    pub name: Option<String>,
    /// Whether the file is broken in a way that may have garbled its name.
    pub name_in_doubt: bool,
    /// What there is to say, errors first.
    pub diagnostics: Vec<Diagnostic>,
}

/// A file that never got as far as its fields.
impl From<Diagnostic> for Reading {
    fn from(diagnostic: Diagnostic) -> Self {
        Self {
            diagnostics: vec![diagnostic],
            ..Self::default()
        }
    }
}

pub(crate) fn reader() -> Reader {
    let reader = Reader::new()
        .prose_key("description")
        .known_keys(|key| keys::lookup(key).is_some());
    reader
        .guarded_keys(keys::is_guarded)
        .firm_keys(keys::is_hiding)
}

impl Reading {
    /// Reads an agent file's text.
    pub fn of(text: &str, origin: Origin<'_>) -> Self {
        let document = match origin.dialect {
            Dialect::Codex => match codex::read(text) {
                Err(fault) => {
                    return Self {
                        name: codex::name(text),
                        name_in_doubt: true,
                        ..fault.into()
                    };
                }
                read => read,
            },
            _ => reader().read(text).ok_or_else(|| {
                Diagnostic::new(
                    Severity::Note,
                    "this file has no frontmatter, so it is not an agent",
                )
                .with_help("an agent file starts with a line of `---`")
            }),
        };
        document.map_or_else(Self::from, |document| Self::of_document(document, origin))
    }

    fn of_document(mut document: Document<'_>, origin: Origin<'_>) -> Self {
        let lost = origin.dialect.translate(&mut document.fields);
        let mut draft = Draft {
            agent: Definition {
                unmet_keys: lost,
                ..Definition::new("", document.body.trim_start_matches('\n').trim_end())
            },
            sense: if origin.dialect == Dialect::Copilot {
                Sense::Wide
            } else {
                Sense::Narrow
            },
            git: GitRights::default(),
            patterns: Patterns::default(),
            seen: Vec::new(),
            unenforced: Vec::new(),
            disabled: None,
            is_native: origin.default_name.is_none(),
        };
        let mut diagnostics: Vec<_> = document
            .fields
            .iter()
            .filter_map(|field| draft.take(field).unwrap_or_else(Some))
            .collect();
        diagnostics.extend(draft.unenforced_warning());
        std::mem::take(&mut draft.git).apply(&mut draft.agent.rights);
        std::mem::take(&mut draft.patterns).apply(&mut draft.agent.rights);
        let name_field = draft
            .seen
            .iter()
            .find(|(key, _)| *key == Key::Name)
            .map(|&(_, field)| field);
        let unread = name_field.filter(|field| field.value.is_err());
        if draft.agent.name.is_empty() {
            match unread.map(first_line).or(origin.default_name) {
                Some(name) => name.clone_into(&mut draft.agent.name),
                None => diagnostics.push(nameless(&document, name_field)),
            }
        }
        let name = Some(draft.agent.name.clone()).filter(|name| !name.is_empty());
        // A colon may be that of the next field, on a line that ran into this one.
        let name_in_doubt = unread.is_some() || draft.agent.name.contains(':');
        if !document.errors.is_empty() {
            // The fields are only guesses, and so is anything said about them.
            return Self {
                definition: None,
                name,
                name_in_doubt,
                diagnostics: document.errors,
            };
        }
        if let Some(note) = draft.disabled {
            return Self {
                name,
                ..note.into()
            };
        }
        diagnostics.extend(document.warnings);
        diagnostics.sort_by_key(|diagnostic| (diagnostic.severity, diagnostic.line()));
        let sound = !diagnostics.iter().any(Diagnostic::is_error);
        Self {
            definition: sound.then_some(draft.agent),
            name,
            name_in_doubt: name_in_doubt && !sound,
            diagnostics,
        }
    }

    /// Reads an agent file's bytes. If they aren't text it is broken, but still has what name it shows.
    pub fn of_bytes(bytes: &[u8], origin: Origin<'_>) -> Self {
        let (text, fault) = depute_frontmatter::decode_lossy(bytes);
        let reading = Self::of(&text, origin);
        let Some(fault) = fault else { return reading };
        let garbled = reading
            .name
            .as_ref()
            .is_some_and(|name| name.contains(['\u{fffd}', '\0', ':']));
        Self {
            name: reading.name,
            name_in_doubt: reading.name_in_doubt || garbled,
            ..fault.into()
        }
    }

    /// Whether the file was meant as an agent and can't be used.
    pub fn is_broken(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

fn nameless(document: &Document<'_>, field: Option<&Field>) -> Diagnostic {
    let (message, span, help) = match field {
        Some(field) => (
            "this agent's `name` is empty",
            &field.key_span,
            "write one, as in `name: my-agent`",
        ),
        None => (
            "this agent has no `name`",
            &document.fence,
            "add a line such as `name: my-agent`",
        ),
    };
    Diagnostic::error(message).at(span.clone()).with_help(help)
}

/// What stands after the key on its own line, less quotes and a comment.
fn first_line(field: &Field) -> &str {
    let (_, inline) = field.key_span.source().split_once(':').unwrap_or_default();
    inline
        .split(" #")
        .next()
        .unwrap_or_default()
        .trim()
        .trim_matches(['"', '\''])
}

struct Draft<'a> {
    agent: Definition,
    sense: Sense,
    git: GitRights,
    patterns: Patterns,
    seen: Vec<(Key, &'a Field)>,
    unenforced: Vec<&'a Field>,
    disabled: Option<Diagnostic>,
    is_native: bool,
}

/// A warning if there is one, or the error that breaks the file.
type Outcome = Result<Option<Diagnostic>, Diagnostic>;

fn tolerated(mut diagnostic: Diagnostic) -> Outcome {
    diagnostic.severity = Severity::Warning;
    Ok(Some(diagnostic))
}

impl<'a> Draft<'a> {
    /// Some keys beyond the table do narrow.
    fn take_unknown(&mut self, field: &Field) -> Outcome {
        let (is_off, is_mode) = (
            unknown_keys::switches_off(field),
            same_word(&field.key, "approvalMode"),
        );
        // Qwen Code's word for `permissionMode`. Its other values would only widen.
        if is_mode && field.text.to_lowercase().contains("plan") {
            self.agent.rights.make_read_only();
        }
        if is_off {
            self.git.is_taken_away |= same_word(&field.key, tool_names::GIT);
            let web = tool_names::denied_by(&field.key)
                .into_iter()
                .filter(|tool| tool_names::is_of_the_web(tool));
            self.agent.rights.allowed.narrow(&ToolSet::all_but(web));
        }
        let after_bare_key = self.seen.last().is_some_and(|(key, last)| {
            matches!(key, Key::Restricts(_)) && restrictions::is_bare(last)
        });
        unknown_keys::check_stray(field, after_bare_key)?;
        // Another tool's file has that tool's keys.
        unknown_keys::judge(field, self.is_native && !is_off && !is_mode)
    }

    fn take(&mut self, field: &'a Field) -> Outcome {
        let says_nothing = ["", "[]", "{}", "null", "false", "none", "default", "plan"]
            .contains(&field.text.trim());
        self.agent
            .unmet_keys
            .extend(Unmet::key(&field.key).filter(|_| !says_nothing));
        let Some(key) = keys::lookup(&field.key) else {
            return self.take_unknown(field);
        };
        if let Some((_, first)) = self
            .seen
            .iter()
            .find(|(seen, _)| *seen == key && key != Key::Unenforced)
        {
            let message = format!(
                "`{}` repeats `{}` of line {}",
                field.key,
                first.key,
                first.key_span.line()
            );
            let error = Diagnostic::error(message).at(field.key_span.clone());
            return match key {
                Key::Restricts(_) => Err(error.with_help("keep one of them")),
                _ => tolerated(error.with_help("the first one counts, so remove this one")),
            };
        }
        self.seen.push((key, field));
        match key {
            Key::Restricts(restriction) => {
                // OpenCode's `edit` permission covers both writing tools.
                let sense = if restriction == Restriction::Permission {
                    Sense::Wide
                } else {
                    self.sense
                };
                let Self {
                    agent,
                    git,
                    patterns,
                    ..
                } = self;
                Narrowing {
                    field,
                    agent,
                    git,
                    patterns,
                    sense,
                    names: 0,
                }
                .apply(restriction)
            }
            Key::Name | Key::OutputSchema | Key::ThinkingLevel | Key::Merge => {
                self.set(key, field).map(|()| None)
            }
            _ => {
                let outcome = self.set(key, field);
                let is_lost = matches!(
                    key,
                    Key::Effort
                        | Key::Temperature
                        | Key::Skills
                        | Key::Model
                        | Key::MaxTurns
                        | Key::Timeout(_)
                );
                let lost = (outcome.is_err() && is_lost).then(|| {
                    Unmet::new("key", &field.key, "mend its value, as `depute check` says")
                });
                self.agent.unmet_keys.extend(lost);
                outcome.map_or_else(tolerated, |()| Ok(None))
            }
        }
    }

    fn set(&mut self, key: Key, field: &'a Field) -> Result<(), Diagnostic> {
        let agent = &mut self.agent;
        match key {
            Key::Name => agent.name = values::text(field)?.unwrap_or_default(),
            Key::Description => agent.description = values::text(field)?,
            Key::OutputSchema => {
                agent.output_schema =
                    Some(values::of(field)?.clone()).filter(|schema| !schema.is_null());
                if agent
                    .output_schema
                    .as_ref()
                    .is_some_and(|schema| !schema.is_object())
                {
                    return Err(values::expected(
                        field,
                        "a JSON Schema itself, such as `{type: object}`",
                    ));
                }
            }
            Key::Servers => {
                for (name, lists) in servers::attached(values::of(field)?) {
                    agent
                        .rights
                        .servers
                        .limits
                        .per_server
                        .extend(lists.into_iter().map(|set| (name.clone(), set)));
                    agent.other_tools.push((name.clone(), field.span_of(&name)));
                    agent.rights.servers.attached.insert(name);
                }
            }
            Key::Skills => agent.skills = skills(field)?,
            Key::Model => agent.models = models(field)?,
            Key::ThinkingLevel => agent.thinking_level = level(field)?,
            Key::Effort => agent.thinking_level = agent.thinking_level.or(level(field)?),
            Key::Temperature => {
                agent.temperature =
                    values::number(field, |it| (0.0..=2.0).contains(&it), "from 0 to 2")?
            }
            Key::MaxTurns => {
                agent.max_turns = values::positive(field)?.map(|turns| turns.ceil() as u32)
            }
            Key::Timeout(unit) => {
                let seconds = values::positive(field)?.map(|count| count * f64::from(unit));
                agent.timeout =
                    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            }
            Key::HiddenWhen(hiding) => {
                let switch = values::switch(field);
                agent.offered &= switch == Ok(!hiding);
                switch?;
            }
            Key::ProjectInstructions => agent.project_instructions = values::switch(field)?,
            Key::Mode => {
                agent.offered &=
                    !values::text(field)?.is_some_and(|mode| same_word(&mode, "primary"))
            }
            Key::Disable if values::switch(field)? => {
                let note = Diagnostic::new(Severity::Note, "this agent is disabled")
                    .at(field.key_span.clone());
                self.disabled = Some(note.with_help("remove this line to use it"));
            }
            Key::Isolation => {
                // A value that we don't know still asks for some protection.
                let word = field
                    .text
                    .split('#')
                    .next()
                    .unwrap_or_default()
                    .trim()
                    .trim_matches(['"', '\'']);
                agent.isolated = !["", "~", "null", "none", "false", "off", "no"]
                    .iter()
                    .any(|it| same_word(word, it));
                if agent.isolated && !same_word(word, "worktree") {
                    let error = Diagnostic::error(
                        "this is taken as `isolation: worktree`, the only kind here",
                    );
                    return Err(error
                        .at(field.key_span.clone())
                        .with_help("write `worktree`, or `none`"));
                }
            }
            Key::Unenforced => self.unenforced.push(field),
            Key::Merge => {
                let error = Diagnostic::error("YAML's merge key `<<` is not read")
                    .at(field.key_span.clone());
                return Err(error.with_help("write the merged fields out"));
            }
            Key::Disable | Key::Restricts(_) => {}
        }
        Ok(())
    }

    fn unenforced_warning(&self) -> Option<Diagnostic> {
        let keys = quoted(self.unenforced.iter().map(|field| &field.key));
        let warning = Diagnostic::warning(format!(
            "Depute doesn't act on {keys}, so expect no protection there"
        ));
        Some(
            warning
                .at(self.unenforced.first()?.key_span.clone())
                .with_help("use `tools` or `write_paths`"),
        )
    }
}

fn models(field: &Field) -> Result<Vec<String>, Diagnostic> {
    let names = match values::of(field)? {
        Value::Null => Vec::new(),
        value => {
            values::as_strings(value).ok_or_else(|| values::expected(field, "`provider/id`"))?
        }
    };
    Ok(names
        .into_iter()
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect())
}

fn skills(field: &Field) -> Result<Vec<String>, Diagnostic> {
    let lists = match values::of(field)? {
        Value::Null => Vec::new(),
        value => {
            values::as_strings(value).ok_or_else(|| values::expected(field, "a list of names"))?
        }
    };
    let mut names = Vec::new();
    for name in lists
        .iter()
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .take(MAX_SKILLS)
    {
        if !name.is_empty() && !names.iter().any(|known| known == name) {
            names.push(name.to_owned());
        }
    }
    Ok(names)
}

fn level(field: &Field) -> Result<Option<ThinkingLevel>, Diagnostic> {
    const OTHER_NAMES: &[(&str, ThinkingLevel)] = &[
        ("false", ThinkingLevel::Off),
        ("none", ThinkingLevel::Off),
        ("max", ThinkingLevel::Xhigh),
    ];
    let written = match values::of(field)? {
        Value::Bool(switch) => Some(switch.to_string()),
        _ => values::text(field)?,
    };
    let parse = |written: String| match OTHER_NAMES
        .iter()
        .find(|(name, _)| same_word(name, &written))
    {
        Some(&(_, level)) => Ok(level),
        None => written
            .parse()
            .map_err(|error| Diagnostic::error(format!("{error}")).at(field.span_of(""))),
    };
    written.map(parse).transpose()
}
