//! Judges a key that isn't in the table. It may be a restriction that has lost its place or its spelling.

use depute_frontmatter::{Diagnostic, Field};

use crate::{
    Unmet,
    keys::{self, Key, same_word},
    tool_names::{self, GIT},
    values::as_switch,
    verdicts::{Verdict, overall, verdict},
};

/// Tools' spellings that site generators use as top-level switches.
const PAGE_SWITCHES: &[&str] = &["search", "list", "view"];

/// Whether it is `git: false` or the like, which at the top level can only mean the one thing.
pub(crate) fn switches_off(field: &Field) -> bool {
    let is_limit = |value| as_switch(value) == Some(false) || overall(value) > Some(Verdict::Allow);
    field.value.as_ref().is_ok_and(is_limit)
}

/// Refuses an unknown top-level field that is an entry of `tools` or `permission` without its indentation.
pub(crate) fn check_stray(field: &Field, after_bare_key: bool) -> Result<(), Diagnostic> {
    let Ok(value) = &field.value else {
        return Ok(());
    };
    let limits = |verdict: Option<Verdict>| verdict > Some(Verdict::Allow);
    let is_page_switch =
        !after_bare_key && PAGE_SWITCHES.iter().any(|key| same_word(key, &field.key));
    let is_limit = limits(overall(value)) || (as_switch(value) == Some(false) && !is_page_switch);
    let is_stray = match verdict(&field.key) {
        None => {
            is_limit
                && tool_names::denied_by(&field.key)
                    .iter()
                    .any(|&tool| tool != GIT && !tool_names::is_of_the_web(tool))
        }
        verdict => limits(verdict) && (after_bare_key || value.is_array()),
    };
    if !is_stray {
        return Ok(());
    }
    let error = Diagnostic::error(format!("`{}` limits nothing at the top level", field.key));
    Err(error
        .at(field.key_span.clone())
        .with_help("indent it beneath `tools:` or `permission:`"))
}

/// A slip for a known key is always pointed out, and any other key only if it `is_unexpected`.
pub(crate) fn judge(field: &Field, is_unexpected: bool) -> Result<Option<Diagnostic>, Diagnostic> {
    let message = format!("`{}` is not a known key", field.key);
    let placed = |fault: Diagnostic, help: String| fault.at(field.key_span.clone()).with_help(help);
    let question = |meant| format!("did you mean `{meant}`?");
    match keys::intended(&field.key) {
        Some((meant, Key::Restricts(_))) => {
            Err(placed(Diagnostic::error(message), question(meant)))
        }
        Some((meant, _)) => Ok(Some(placed(Diagnostic::warning(message), question(meant)))),
        None if is_unexpected => {
            let help = Unmet::key(&field.key)
                .map(|it| it.fix)
                .or(keys::nearest(&field.key).map(question));
            Ok(Some(placed(
                Diagnostic::warning(message),
                help.unwrap_or("it changes nothing, so remove it".into()),
            )))
        }
        None => Ok(None),
    }
}
