//! The arguments of a script's `agent` and `bash`.

use depute_text::{cut, hex, one_line, quoted};
use depute_types::{Isolate, Restrictions, ThinkingLevel};
use serde::Serialize;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

const DEFAULT_AGENT: &str = "general";
const MAX_LABEL_CHARS: usize = 200;
/// The options of `bash`, which go to the tool as they are.
const COMMAND_OPTIONS: [&str; 2] = ["access", "timeout"];

/// The options of `agent` that limit or check an agent.
const RESTRICTING_OPTIONS: [&str; 5] = [
    "agentType",
    "disallowedTools",
    "bashCommandClamp",
    "verify",
    "isolation",
];
/// The names that such limits have elsewhere, as [`comparable`] gives them. None is an option of `agent`.
const RESTRICTIONS_ELSEWHERE: [&str; 11] = [
    "agent",
    "maxcost",
    "maxturns",
    "permission",
    "permissions",
    "readonly",
    "writepaths",
    "permissionmode",
    "isolate",
    "isolated",
    "subagenttype",
];

/// One call of `agent`. What is serialised decides its result.
#[derive(Debug, Serialize)]
pub(super) struct AgentCall {
    pub(super) prompt: String,
    pub(super) agent: String,
    pub(super) model: Option<String>,
    pub(super) thinking_level: Option<ThinkingLevel>,
    pub(super) schema: Option<Value>,
    pub(super) verify: Option<String>,
    is_isolated: bool,
    denied_tools: Option<Value>,
    allowed_commands: Option<Value>,
    #[serde(skip)]
    pub(super) label: Option<String>,
    #[serde(skip)]
    pub(super) phase: Option<String>,
}

/// One call of `bash`.
pub(super) struct CommandCall {
    pub(super) command: String,
    pub(super) options: Map<String, Value>,
}

/// A call's options. Scripts write `null`, `false` or `""` for one that isn't set, as in `cheap && "haiku"`.
struct Options(Map<String, Value>);

impl Options {
    fn of(function: &str, options: Value) -> Result<Self, String> {
        let Value::Object(mut fields) = options else {
            return Err(format!("the options of {function}() must be an object"));
        };
        fields.retain(|_, value| !value.is_null() && *value != false && *value != "");
        Ok(Self(fields))
    }

    fn value(&mut self, key: &str) -> Option<Value> {
        self.0.remove(key)
    }

    fn text(&mut self, key: &str) -> Result<Option<String>, String> {
        match self.value(key) {
            Some(Value::String(text)) if !text.trim().is_empty() => Ok(Some(text)),
            Some(_) => Err(format!("the option `{key}` must be a text")),
            None => Ok(None),
        }
    }

    /// An option that is only shown, so that any value will do.
    fn title(&mut self, key: &str) -> Option<String> {
        let text = depute_text::of_json(&self.value(key)?);
        Some(one_line(&text, MAX_LABEL_CHARS))
    }

    /// Fails on an unknown option that seems meant to limit the agent, since ignoring it would grant more than was asked.
    fn refuse_unknown_restrictions(&self) -> Result<(), String> {
        let unknown = self
            .0
            .keys()
            .filter(|key| !RESTRICTING_OPTIONS.contains(&key.as_str()));
        for key in unknown {
            let key = cut(key, 100);
            let written = comparable(&key);
            let meant = RESTRICTING_OPTIONS
                .into_iter()
                .find(|option| is_misspelling(&written, option));
            if let Some(meant) = meant {
                return Err(format!(
                    "agent() has no option `{key}`; did you mean `{meant}`?"
                ));
            }
            if written.ends_with("tools") || RESTRICTIONS_ELSEWHERE.contains(&written.as_str()) {
                return Err(format!(
                    "agent() has no option `{key}`; name an agent whose file has that limit, or see {}",
                    quoted(RESTRICTING_OPTIONS)
                ));
            }
        }
        Ok(())
    }
}

impl AgentCall {
    /// The error is the message that the call throws. Most unknown options are ignored, as Claude Code ignores them.
    pub(super) fn new(prompt: String, options: Value) -> Result<Self, String> {
        let mut options = Options::of("agent", options)?;
        options.refuse_unknown_restrictions()?;
        let thinking_level = match options.text("effort")?.as_deref() {
            Some("max") => Some(ThinkingLevel::Xhigh),
            Some(effort) => Some(effort.parse().map_err(|_| {
                format!(
                    "`{}` is no `effort`; write low, medium, high, xhigh or max",
                    cut(effort, 100)
                )
            })?),
            None => None,
        };
        let is_isolated = match options.text("isolation")?.as_deref() {
            Some("worktree") => true,
            Some(other) => {
                return Err(format!(
                    "`{}` is no `isolation`; write worktree",
                    cut(other, 100)
                ));
            }
            None => false,
        };
        Ok(Self {
            prompt,
            agent: options
                .text("agentType")?
                .unwrap_or_else(|| DEFAULT_AGENT.into()),
            model: options.text("model")?,
            thinking_level,
            schema: options.value("schema"),
            verify: options.text("verify")?,
            is_isolated,
            denied_tools: options.value("disallowedTools"),
            allowed_commands: options.value("bashCommandClamp"),
            label: options.title("label"),
            phase: options.title("phase"),
        })
    }

    pub(super) fn key(&self) -> String {
        key_of(json!(self))
    }

    /// What the call's options take from its agent.
    pub(super) fn restrictions(&self) -> Result<Restrictions, String> {
        let mut restrictions = Restrictions::default();
        if self.is_isolated {
            restrictions = restrictions.isolated(Isolate::AndApply);
        }
        if let Some(list) = &self.denied_tools {
            let denials = depute_definition::denying_tools(list);
            restrictions = restrictions.and(&denials.map_err(|error| error.message)?);
        }
        if let Some(list) = &self.allowed_commands {
            let limit = depute_definition::allowing_only_commands(list);
            restrictions = restrictions
                .and(&limit.map_err(|error| format!("`bashCommandClamp`: {}", error.message))?);
        }
        Ok(restrictions)
    }
}

impl CommandCall {
    /// The error is the message that the call throws.
    pub(super) fn new(command: String, options: Value) -> Result<Self, String> {
        let Options(options) = Options::of("bash", options)?;
        if let Some(unknown) = options
            .keys()
            .find(|key| !COMMAND_OPTIONS.contains(&key.as_str()))
        {
            return Err(format!(
                "bash() has no option `{}`; it has `access` and `timeout`",
                cut(unknown, 100)
            ));
        }
        Ok(Self { command, options })
    }

    pub(super) fn key(&self) -> String {
        key_of(json!([self.command, self.options]))
    }
}

/// An option's name, however it marks its words.
fn comparable(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "")
}

/// Whether a [`comparable`] name is `option` with at most one slip in every six letters.
fn is_misspelling(written: &str, option: &str) -> bool {
    strsim::osa_distance(written, &comparable(option)) <= option.len() / 6
}

/// A digest that doesn't depend on the order of any object's keys.
fn key_of(mut call: Value) -> String {
    call.sort_all_objects();
    hex(&Sha256::digest(call.to_string()))
}
