//! Diagnoses a key that isn't in the table. It may be a restriction that is misspelt or misplaced.

use depute_frontmatter::{Diagnostic, Field};
use depute_hooks::is_guard_event;
use depute_rights::{SPAWN_AGENT, Verdict};
use serde_json::Value;

use crate::{
    Unmet,
    keys::{self, Key},
    tool_names::{self, GIT},
    values::as_switch,
    verdicts::{self, ToolVerdict},
    words::same_word,
};

/// Names of tools that static site generators also use as top-level switches.
const PAGE_SWITCHES: &[&str] = &["search", "list", "view"];

/// Whether the field is like `git: false` or `webfetch: deny`.
pub(crate) fn switches_off(field: &Field) -> bool {
    field
        .value
        .as_ref()
        .is_ok_and(|value| is_false(value) || is_limiting_rule(value))
}

/// The error for a field that is an entry of `tools` or `permission` without its indentation.
pub(crate) fn unindented_limit_error(field: &Field, follows_bare_key: bool) -> Option<Diagnostic> {
    let value = field.value.as_ref().ok()?;
    let is_entry = match verdicts::parse(&field.key) {
        Some(verdict) => verdict != Verdict::Allow && (follows_bare_key || value.is_array()),
        None => {
            let is_page_switch =
                !follows_bare_key && PAGE_SWITCHES.iter().any(|key| same_word(key, &field.key));
            let is_limit = is_limiting_rule(value) || (is_false(value) && !is_page_switch);
            // Git, the web and delegation can be switched off at the top level.
            is_limit
                && tool_names::denied_by(&field.key).into_iter().any(|tool| {
                    tool != GIT && tool != SPAWN_AGENT && !tool_names::is_web_tool(tool)
                })
        }
    };
    is_entry.then(|| {
        Diagnostic::error(format!("`{}` limits nothing at the top level", field.key))
            .at(field.key_span.clone())
            .with_help("indent it beneath `tools:` or `permission:`")
    })
}

/// The error for a hook that guards calls, and that stands anywhere but under `hooks`.
pub(crate) fn stray_guard_error(field: &Field) -> Option<Diagnostic> {
    let events = field.value.as_ref().ok().and_then(Value::as_object);
    let holds_guard = events.is_some_and(|events| events.keys().any(|key| is_guard_event(key)));
    (is_guard_event(&field.key) || holds_guard).then(|| {
        Diagnostic::error(format!("a hook in `{}` guards nothing", field.key))
            .at(field.key_span.clone())
            .with_help("indent `PreToolUse:` beneath `hooks:`")
    })
}

/// The diagnostic for a key that is one letter away from a known one. It is an error if a restriction
/// would be lost.
pub(crate) fn typo_diagnostic(field: &Field) -> Option<Diagnostic> {
    let (spelling, key) = keys::correct_typo(&field.key)?;
    let diagnostic = match key {
        Key::Restricts(_) => Diagnostic::error(unknown_key_message(field)),
        _ => Diagnostic::warning(unknown_key_message(field)),
    };
    Some(
        diagnostic
            .at(field.key_span.clone())
            .with_help(format!("did you mean `{spelling}`?")),
    )
}

/// The warning for any other unknown key.
pub(crate) fn unexpected_key_warning(field: &Field) -> Diagnostic {
    let help = if let Some(unmet) = Unmet::ignored_key(&field.key) {
        unmet.fix
    } else if let Some(closest) = keys::closest_own_key(&field.key) {
        format!("did you mean `{closest}`?")
    } else if let Some((first, _)) = field.key.split_once(' ')
        && keys::own_keys().any(|key| key == first)
    {
        format!("write a colon after `{first}`, and put its text in quotes")
    } else {
        "it changes nothing, so remove it".to_owned()
    };
    Diagnostic::warning(unknown_key_message(field))
        .at(field.key_span.clone())
        .with_help(help)
}

fn unknown_key_message(field: &Field) -> String {
    format!("`{}` is not a known key", field.key)
}

fn is_false(value: &Value) -> bool {
    as_switch(value) == Some(false)
}

fn is_limiting_rule(value: &Value) -> bool {
    verdicts::summarize(value).is_some_and(|verdict| verdict != ToolVerdict::Allow)
}
