//! Reads the frontmatter of a skill or a command, and Gemini CLI's commands, which are TOML.

use depute_frontmatter::{Diagnostic, Field};
use depute_rights::{Hook, HookAction, HookEvent};
use serde_json::Value;

use crate::{
    Syntax, Unmet, codex, hooks,
    reading::frontmatter_reader,
    tool_lists, values,
    words::{normalize, same_word, within_one_edit},
};

const HIDING_KEY: &str = "disable-model-invocation";
/// The line that hides a skill, without its spaces. It counts even where a typo has made it mere text.
const HIDING_LINE: &str = "disable-model-invocation:true";

const SAME_MODEL_FIX: &str =
    "a skill keeps its agent's model and level; with `context: fork`, its `model` is used";
const DISALLOWED_FIX: &str =
    "the agent keeps its tools, and those calls need a person for the rest of its run";

/// The frontmatter of a `SKILL.md`, or of a command's file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SkillHeader {
    /// The skill's name.
    pub name: Option<String>,
    /// When to use the skill.
    pub description: Option<String>,
    /// Whether only a person may choose the skill.
    pub hidden: bool,
    /// The names of the first words of the skill's arguments.
    pub argument_names: Vec<String>,
    /// The sub-agent that runs the skill when a person starts it, if the main agent doesn't.
    pub fork: Option<String>,
    /// The model of that sub-agent.
    pub model: Option<String>,
    /// The hooks that bind an agent once it has the skill.
    pub hooks: Vec<Hook>,
    /// The keys that nothing acts on.
    pub unmet: Vec<Unmet>,
}

/// One of Gemini CLI's commands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GeminiCommand {
    /// What the command is for.
    pub description: Option<String>,
    /// Its body.
    pub prompt: String,
}

impl GeminiCommand {
    /// Reads a command's file.
    pub fn of(text: &str) -> Result<Self, Diagnostic> {
        let text = text.trim_start_matches('\u{feff}');
        let table: Value = toml_edit::de::from_str(text)
            .map_err(|error| codex::syntax_error(text, error.message(), error.span()))?;
        let prompt = table["prompt"].as_str().ok_or_else(|| {
            Diagnostic::error("this command has no `prompt`").with_help("add one, in quotes")
        })?;
        Ok(Self {
            description: table["description"].as_str().map(Into::into),
            prompt: prompt.into(),
        })
    }
}

impl SkillHeader {
    /// Reads a `SKILL.md`. No key grants anything.
    pub fn of(text: &str) -> Result<Self, Diagnostic> {
        Self::in_syntax(text, Syntax::Claude)
    }

    /// Reads a Markdown file whose body has this syntax.
    pub fn in_syntax(text: &str, syntax: Syntax) -> Result<Self, Diagnostic> {
        let Some(mut document) = frontmatter_reader().read(text) else {
            let hidden = text
                .lines()
                .any(|line| same_word(&line.replace(' ', ""), HIDING_LINE));
            return Ok(Self {
                hidden,
                ..Self::default()
            });
        };
        if let Some(error) = document.errors.pop() {
            return Err(error);
        }
        let fields = &document.fields;
        let mut header = Self {
            hidden: is_hidden(fields)?,
            name: text_of(fields, "name")?,
            description: text_of(fields, "description")?,
            fork: fork_of(fields, syntax)?,
            ..Self::default()
        };
        for field in fields {
            header.add_field(field)?;
        }
        Ok(header)
    }

    fn add_field(&mut self, field: &Field) -> Result<(), Diagnostic> {
        let key = &field.key;
        match normalize(key).as_str() {
            "arguments" => self.argument_names = argument_names(field),
            "model" if self.fork.is_some() => self.model = values::text(field)?,
            "hooks" => {
                let list = hooks::read(field);
                self.unmet.extend(hooks::unmet(&list));
                self.hooks.extend(list.hooks);
            }
            "disallowedtools" => self.ask_for_disallowed_tools(field)?,
            "allowedtools" => self.unmet.push(Unmet::approval(key)),
            "model" | "effort" => self.unmet.push(Unmet::key(key, SAME_MODEL_FIX)),
            _ => {}
        }
        Ok(())
    }

    /// An agent's tools never change during its run. So the calls that the skill forbids get a guard that isn't run, by
    /// which they need a person.
    fn ask_for_disallowed_tools(&mut self, field: &Field) -> Result<(), Diagnostic> {
        let listed = match values::of(field)? {
            Value::Null => return Ok(()),
            list => tool_lists::parse_limited(field, list)?,
        };
        for tool in listed {
            let why = format!("it stands for `{}`, which names this call", field.key);
            let mut guard = Hook::new(HookEvent::PreToolUse, HookAction::Unsupported(why));
            guard.matcher = tool.name.into();
            if tool.patterns.is_empty() {
                self.hooks.push(guard.clone());
            }
            for pattern in &tool.patterns {
                guard.condition = Some(format!("{}({pattern})", tool.name));
                self.hooks.push(guard.clone());
            }
        }
        self.unmet.push(Unmet::key(&field.key, DISALLOWED_FIX));
        Ok(())
    }
}

/// Claude Code's `context: fork`, or OpenCode's `subtask: true`, with the `agent` that either may name.
fn fork_of(fields: &[Field], syntax: Syntax) -> Result<Option<String>, Diagnostic> {
    let has = |key, value| {
        let written = text_of(fields, key).ok().flatten();
        written.is_some_and(|written| same_word(&written, value))
    };
    // OpenCode's `build` is its main agent.
    let agent = text_of(fields, "agent")?.filter(|agent| agent != "build");
    let is_forked = match syntax {
        Syntax::OpenCode => has("subtask", "true") || agent.is_some(),
        _ => has("context", "fork"),
    };
    Ok(is_forked.then(|| agent.unwrap_or_else(|| "general".into())))
}

/// Reads a list of names, or names between spaces.
fn argument_names(field: &Field) -> Vec<String> {
    let lists = field
        .value
        .as_ref()
        .ok()
        .and_then(values::as_optional_strings);
    let names = lists
        .into_iter()
        .flatten()
        .flat_map(|list| list.split([' ', ',']));
    names
        .filter(|name| !name.is_empty())
        .map(Into::into)
        .collect()
}

fn is_hidden(fields: &[Field]) -> Result<bool, Diagnostic> {
    if let Some(field) = fields
        .iter()
        .find(|field| within_one_edit(&field.key, HIDING_KEY))
        && values::switch(field)?
    {
        return Ok(true);
    }
    Ok(fields
        .iter()
        .any(|field| field.text.replace(' ', "").contains(HIDING_LINE)))
}

fn text_of(fields: &[Field], key: &str) -> Result<Option<String>, Diagnostic> {
    match fields.iter().find(|field| same_word(&field.key, key)) {
        Some(field) => values::text(field),
        None => Ok(None),
    }
}
