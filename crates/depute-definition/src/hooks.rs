//! Reads the `hooks` of an agent's or a skill's frontmatter.

use depute_frontmatter::{Diagnostic, Field};
use depute_hooks::{HookList, read_hooks};
use depute_rights::{HookAction, HookSource};
use serde_json::Value;

use crate::Unmet;

/// Reads the field. Its hooks have no source yet, since only the registry knows where the file lies.
pub(crate) fn read(field: &Field) -> HookList {
    // Text that isn't valid YAML may still have been meant as a guard.
    let as_text = Value::from(field.text.as_str());
    let events = field.value.as_ref().unwrap_or(&as_text);
    read_hooks(events, &HookSource::default())
}

/// What is lost of a file's hooks.
pub(crate) fn unmet(list: &HookList) -> Vec<Unmet> {
    let unknown = list.unknown_events.iter();
    let mut unmet: Vec<_> = unknown.map(|event| Unmet::hook_event(event)).collect();
    for hook in &list.hooks {
        if let HookAction::Unsupported(why) = &hook.action {
            unmet.push(Unmet::hook(hook, why));
        }
    }
    unmet
}

/// The warning that some of the field's hooks aren't run.
pub(crate) fn warning(field: &Field, unmet: &Unmet) -> Diagnostic {
    Diagnostic::warning(format!("{} is not run", unmet.what))
        .at(field.key_span.clone())
        .with_help(unmet.fix.clone())
}
