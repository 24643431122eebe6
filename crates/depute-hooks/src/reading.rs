//! Reads the value of a `hooks` key: a map from events to lists of `{matcher, hooks}`.
//!
//! Reading never fails. A guard that can't be understood becomes a hook that is [not run](HookAction::Unsupported), so
//! that the calls which it was meant for need a person.

use std::time::Duration;

use depute_text::{cut, one_line};
use depute_types::{Hook, HookAction, HookEvent, HookSource};
use serde_json::Value;

use crate::Matcher;

const MAX_HOOKS: usize = 500;
const MAX_QUOTED_CHARS: usize = 60;
/// A key that is so few edits away from `PreToolUse` is a typo for it. No other event's name is as close.
const MAX_TYPO_EDITS: usize = 2;

/// The hooks of one file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HookList {
    /// The hooks, in the order of the file. Some may be of a kind that isn't run.
    pub hooks: Vec<Hook>,
    /// The keys that name no event which Depute has.
    pub unknown_events: Vec<String>,
}

/// Reads the `events` that a file has under `hooks`.
pub fn read_hooks(events: &Value, source: &HookSource) -> HookList {
    let mut list = HookList::default();
    list.add_events(events);
    if list.hooks.len() > MAX_HOOKS {
        let why = format!("its file has more than {MAX_HOOKS} hooks");
        list.hooks = vec![unsupported(HookEvent::PreToolUse, why)];
    }
    for hook in &mut list.hooks {
        hook.source = source.clone();
    }
    list
}

/// Whether `key` is `PreToolUse`, in any style or with a typo.
pub fn is_guard_event(key: &str) -> bool {
    let key = normalize(&cut(key, MAX_QUOTED_CHARS));
    strsim::osa_distance(&key, "pretooluse") <= MAX_TYPO_EDITS
}

impl HookList {
    /// The hooks of a `text` that can't be parsed, for the reason in the clause `why`. If the text mentions a guard, that
    /// binds every call.
    pub fn of_unreadable(text: &str, why: &str, source: &HookSource) -> Self {
        let mut list = Self::default();
        if mentions_guard(text) {
            let mut guard = unsupported(HookEvent::PreToolUse, why);
            guard.source = source.clone();
            list.hooks.push(guard);
        }
        list
    }

    fn add_events(&mut self, events: &Value) {
        match events {
            Value::Null | Value::Bool(false) => {}
            Value::Object(events) => {
                for (key, groups) in events {
                    self.add_event(key, groups);
                }
            }
            Value::Array(items) if items.is_empty() => {}
            other => {
                let text = depute_text::of_json(other);
                if mentions_guard(&text) {
                    let why = "`hooks` can't be read as a map of events";
                    self.hooks.push(unsupported(HookEvent::PreToolUse, why));
                } else {
                    self.unknown_events.push(one_line(&text, MAX_QUOTED_CHARS));
                }
            }
        }
    }

    fn add_event(&mut self, key: &str, groups: &Value) {
        let wanted = normalize(key);
        let mut events = HookEvent::ALL.iter();
        let event = events.find(|event| normalize(&event.to_string()) == wanted);
        match event {
            Some(&event) => {
                for group in one_or_many(groups) {
                    self.add_group(event, group);
                }
            }
            None if is_guard_event(key) => {
                let why = format!("`{key}` is not an event; did you mean `PreToolUse`?");
                self.hooks.push(unsupported(HookEvent::PreToolUse, why));
            }
            // A file of hooks may have been pasted whole, with its own `hooks` key.
            None if wanted == "hooks" => self.add_events(groups),
            None => self.unknown_events.push(cut(key, MAX_QUOTED_CHARS).into()),
        }
    }

    fn add_group(&mut self, event: HookEvent, group: &Value) {
        let matcher = match &group["matcher"] {
            Value::Null => "",
            Value::String(matcher) if matcher.trim() == "*" => "",
            Value::String(matcher) => matcher.trim(),
            _ => {
                self.hooks
                    .push(unsupported(event, "its `matcher` is not text"));
                return;
            }
        };
        // People often leave out the inner list, and put the command beside its matcher.
        let handlers = group.get("hooks").unwrap_or(group);
        for handler in one_or_many(handlers) {
            for matcher in separate_rules(event, matcher) {
                let mut hook = read_handler(event, handler);
                match tool_of_rule(event, matcher) {
                    Some(tool) => {
                        hook.matcher = tool.into();
                        hook.condition.get_or_insert_with(|| matcher.into());
                    }
                    None => hook.matcher = matcher.into(),
                }
                self.hooks.push(hook);
            }
        }
    }
}

/// Splits a matcher at each `|` and `,` that is not within a rule's brackets.
fn split_outside_brackets(matcher: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut depth = 0_usize;
    for (position, character) in matcher.char_indices() {
        match character {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '|' | ',' if depth == 0 => {
                parts.push(matcher[start..position].trim());
                start = position + 1;
            }
            _ => {}
        }
    }
    parts.push(matcher[start..].trim());
    // An empty matcher would match every tool.
    parts.retain(|part| !part.is_empty());
    parts
}

/// The alternatives of a matcher such as `Write|Bash(rm *)`, if one is a rule. Any other matcher stays whole.
fn separate_rules(event: HookEvent, matcher: &str) -> Vec<&str> {
    let alternatives = split_outside_brackets(matcher);
    if alternatives
        .iter()
        .any(|it| tool_of_rule(event, it).is_some())
    {
        alternatives
    } else {
        vec![matcher]
    }
}

/// The tool of a matcher that is written as a rule, such as `Bash(git push:*)`. As an expression, that would match nothing.
fn tool_of_rule(event: HookEvent, matcher: &str) -> Option<&str> {
    let (tool, _) = matcher.strip_suffix(')')?.split_once('(')?;
    let is_about_calls = matches!(
        event,
        HookEvent::PreToolUse
            | HookEvent::PermissionRequest
            | HookEvent::PostToolUse
            | HookEvent::PostToolUseFailure
    );
    // Any other word before a bracket begins an expression, such as `mcp__docs__(read|write)`.
    let is_word = !tool.is_empty() && tool.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    let is_tool = is_word && Matcher::new(tool).matches_a_built_in_tool();
    let works_as_expression = Matcher::new(matcher).matches_a_built_in_tool();
    (is_about_calls && is_tool && !works_as_expression).then_some(tool)
}

fn read_handler(event: HookEvent, handler: &Value) -> Hook {
    let action = read_action(handler).unwrap_or_else(HookAction::Unsupported);
    let mut hook = Hook::new(event, action);
    hook.condition = handler["if"].as_str().map(Into::into);
    hook.timeout = read_seconds(&handler["timeout"]);
    hook.blocks_on_failure = handler["onFailure"] == "block";
    hook.only_informs = handler["async"] == true;
    hook
}

/// What a handler runs, or why it isn't run.
fn read_action(handler: &Value) -> Result<HookAction, String> {
    let kind = handler["type"].as_str().unwrap_or("command");
    if !kind.eq_ignore_ascii_case("command") {
        let kind = cut(kind, MAX_QUOTED_CHARS);
        return Err(format!("its type is `{kind}`, and only commands are run"));
    }
    if let Some(shell) = handler["shell"].as_str().filter(|shell| *shell != "bash") {
        let shell = cut(shell, MAX_QUOTED_CHARS);
        return Err(format!("its shell is `{shell}`, and only bash is run"));
    }
    let command = handler["command"].as_str().unwrap_or_default();
    if command.trim().is_empty() {
        return Err("it has no `command` in quotes".into());
    }
    match &handler["args"] {
        Value::Null => Ok(HookAction::Shell(command.into())),
        Value::Array(arguments) => {
            let mut words = vec![command.to_owned()];
            words.extend(arguments.iter().map(depute_text::of_json));
            Ok(HookAction::Program(words))
        }
        _ => Err("its `args` are not a list".into()),
    }
}

fn read_seconds(value: &Value) -> Option<Duration> {
    let seconds = match value {
        Value::String(text) => text.trim().parse().ok()?,
        number => number.as_f64()?,
    };
    let time = Duration::try_from_secs_f64(seconds).ok()?;
    (!time.is_zero()).then_some(time)
}

fn unsupported(event: HookEvent, why: impl Into<String>) -> Hook {
    Hook::new(event, HookAction::Unsupported(why.into()))
}

fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn mentions_guard(text: &str) -> bool {
    normalize(text).contains("pretooluse")
}

fn normalize(word: &str) -> String {
    word.to_lowercase().replace(['_', '-', ' '], "")
}
