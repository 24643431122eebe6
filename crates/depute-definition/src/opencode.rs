//! Rewrites the permissions of OpenCode's second version into the form of its first, which the rest of the crate reads.

use serde_json::{Map, Value};

use crate::verdicts::is_catch_all;

const ANY: &str = "*";

/// Turns a list of `{action, resource, effect}` into a map from each action to its patterns, in their order. Returns
/// `None` if an entry lacks one of those keys.
///
/// The last rule that matches wins. So a rule for every resource replaces the earlier ones of its action, and a rule for
/// every action joins the patterns of each.
pub(crate) fn permission_map(rules: &[Value]) -> Option<Map<String, Value>> {
    let mut actions: Vec<(&str, Map<String, Value>)> = Vec::new();
    for rule in rules {
        let action = rule["action"].as_str()?.trim();
        let resource = rule["resource"].as_str()?.trim();
        let effect = rule["effect"].as_str()?;

        if actions.iter().all(|(known, _)| *known != action) {
            let for_any_action = actions.iter().find(|(known, _)| *known == ANY);
            let inherited = for_any_action.map(|(_, patterns)| patterns.clone());
            actions.push((action, inherited.unwrap_or_default()));
        }
        for (known, patterns) in &mut actions {
            if action == ANY || action == *known {
                add_pattern(patterns, resource, effect);
            }
        }
    }
    let entries = actions.into_iter();
    let entries = entries.map(|(action, patterns)| (action.to_owned(), patterns.into()));
    Some(entries.collect())
}

fn add_pattern(patterns: &mut Map<String, Value>, resource: &str, effect: &str) {
    if is_catch_all(resource) {
        patterns.clear();
        patterns.insert(ANY.into(), effect.into());
    } else {
        patterns.shift_remove(resource);
        patterns.insert(resource.into(), effect.into());
    }
}
