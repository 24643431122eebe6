//! The checks that a case lists under `expect`, and how they are read.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use depute_frontmatter::Diagnostic;
use depute_text::{of_json, one_line, suggest};
use depute_types::{CallPattern, SPAWN_AGENT};
use regex::Regex;
use serde_json::{Map, Value};

use crate::context::CaseContext;

const KEYS: [&str; 12] = [
    "contains",
    "not_contains",
    "matches",
    "output",
    "calls",
    "never_calls",
    "spawns",
    "changed_files",
    "command",
    "max_cost",
    "max_turns",
    "judge",
];

#[derive(Debug)]
pub(crate) struct Check {
    /// The check as `key: value`, for reports.
    pub(crate) text: String,
    pub(crate) kind: CheckKind,
}

#[derive(Debug)]
pub(crate) enum CheckKind {
    /// Decided by the run's report and record alone.
    Assertion(Assertion),
    /// A script that must succeed in the scratch copy.
    Command(String),
    /// A statement that a model must find true.
    Judge(String),
}

#[derive(Debug)]
pub(crate) enum Assertion {
    Contains(String),
    NotContains(String),
    Calls(CallPattern),
    NeverCalls(CallPattern),
    Matches(Regex),
    Output(Map<String, Value>),
    Spawns(String),
    ChangedFiles(BTreeSet<Utf8PathBuf>),
    MaxCost(f64),
    MaxTurns(u64),
}

impl Check {
    /// Reads the check `key: value`, which stands on `line` of its file.
    pub(crate) fn parse(
        key: &str,
        value: &Value,
        line: &str,
        context: &CaseContext<'_>,
    ) -> Result<Self, Diagnostic> {
        let source = match value {
            // YAML has read all of such a value, or it would lack its closing bracket.
            Value::Object(_) | Value::Array(_) => "",
            _ => source_of_value(key, line)?,
        };
        let argument = Argument { key, value, source };
        let kind = match key {
            "command" => CheckKind::Command(argument.text()?),
            "judge" => CheckKind::Judge(argument.text()?),
            _ => CheckKind::Assertion(argument.assertion(context)?),
        };
        Ok(Self {
            text: format!("{key}: {}", of_json(value)),
            kind,
        })
    }
}

/// The value of `key` as it is written on `line`. YAML would take `1.10` for `1.1`, and `issue #12`
/// for `issue`.
fn source_of_value<'a>(key: &str, line: &'a str) -> Result<&'a str, Diagnostic> {
    let after_key = line.trim_start_matches([' ', '\t', '-']).strip_prefix(key);
    let source = after_key
        .and_then(|rest| rest.strip_prefix(':'))
        .unwrap_or_default()
        .trim();
    if source.starts_with(['"', '\'']) {
        return Ok(source);
    }
    let (source, comment) = source.split_once(" #").unwrap_or((source, ""));
    if comment.starts_with(|c: char| !c.is_whitespace()) {
        return Err(Diagnostic::error(format!(
            "what follows ` #` would be a comment; put the text of `{key}` in quotes"
        )));
    }
    Ok(source.trim_end())
}

/// The value of one check.
struct Argument<'a> {
    key: &'a str,
    value: &'a Value,
    source: &'a str,
}

impl Argument<'_> {
    fn assertion(&self, context: &CaseContext<'_>) -> Result<Assertion, Diagnostic> {
        Ok(match self.key {
            "contains" => Assertion::Contains(self.text()?),
            "not_contains" => Assertion::NotContains(self.text()?),
            "calls" => Assertion::Calls(call_pattern(&self.text()?, context)?),
            "never_calls" => Assertion::NeverCalls(call_pattern(&self.text()?, context)?),
            "matches" => match Regex::new(&self.text()?) {
                Ok(regex) => Assertion::Matches(regex),
                Err(error) => return Err(Diagnostic::error(one_line(&error.to_string(), 300))),
            },
            "output" => match self.value {
                Value::Object(fields) if !fields.is_empty() => Assertion::Output(fields.clone()),
                _ => return Err(self.expected("keys and values")),
            },
            "spawns" => Assertion::Spawns(context.agent_name(&self.text()?)?),
            "changed_files" => match self.paths() {
                Some(paths) => Assertion::ChangedFiles(paths),
                None => return Err(self.expected("a list of paths, or `[]`")),
            },
            "max_cost" => match self.value.as_f64() {
                Some(dollars) if dollars >= 0.0 => Assertion::MaxCost(dollars),
                _ => return Err(self.expected("dollars, such as 0.05")),
            },
            "max_turns" => match self.value.as_u64() {
                Some(turns) => Assertion::MaxTurns(turns),
                None => return Err(self.expected("a whole number")),
            },
            key => {
                let hint = suggest(key, KEYS);
                return Err(Diagnostic::error(format!("`{key}` is not a check; {hint}")));
            }
        })
    }

    fn text(&self) -> Result<String, Diagnostic> {
        match self.value {
            Value::String(text) if !text.trim().is_empty() => Ok(text.clone()),
            Value::Number(_) | Value::Bool(_) if !self.source.is_empty() => Ok(self.source.into()),
            _ => Err(self.expected("one text; put it in quotes")),
        }
    }

    fn paths(&self) -> Option<BTreeSet<Utf8PathBuf>> {
        let path = |item: &Value| Some(item.as_str()?.trim_start_matches("./").into());
        match self.value {
            Value::Array(items) => items.iter().map(path).collect(),
            item => Some([path(item)?].into()),
        }
    }

    fn expected(&self, what: &str) -> Diagnostic {
        Diagnostic::error(format!("`{}` takes {what}", self.key))
    }
}

/// Parses a pattern of calls. One that names no known tool or agent is an error, since `never_calls`
/// with it would hold of any run.
fn call_pattern(text: &str, context: &CaseContext<'_>) -> Result<CallPattern, Diagnostic> {
    let pattern = text
        .parse::<CallPattern>()
        .map_err(|error| Diagnostic::error(error.to_string()))?;
    let name = pattern.tool();
    if name == SPAWN_AGENT
        && let Some(agent) = pattern.pattern()
        && !agent.contains('*')
    {
        context.agent_name(agent)?;
    }
    let is_built_in = [CallPattern::READ, CallPattern::EDIT, SPAWN_AGENT].contains(&name);
    let names_a_tool = context.tools.iter().any(|tool| {
        let is_member = name.starts_with(&format!("{}__", tool.name));
        is_member || pattern.limits_tool(tool)
    });
    if is_built_in || names_a_tool {
        return Ok(pattern);
    }
    let tool_names = context.tools.iter().map(|tool| tool.name.as_str());
    let hint = suggest(name, tool_names.chain([SPAWN_AGENT]));
    Err(Diagnostic::error(format!(
        "`{text}` is about no tool that is here; {hint}"
    )))
}
