//! What a file says of a tool.

use serde_json::Value;

use crate::{keys::fold, tool_lists::CATCH_ALL};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Allow,
    Ask,
    /// It depends on a pattern that we can't match, so this asks too.
    Partly,
    /// It depends on a pattern that we can.
    ByPattern,
    Deny,
}

impl Verdict {
    pub(crate) fn of_patterns(are_kept: bool) -> Self {
        if are_kept {
            Self::ByPattern
        } else {
            Self::Partly
        }
    }

    pub(crate) fn on_a_call(self) -> depute_types::Verdict {
        match self {
            Self::Allow => depute_types::Verdict::Allow,
            Self::Deny => depute_types::Verdict::Deny,
            _ => depute_types::Verdict::Ask,
        }
    }
}

pub(crate) fn verdict(word: &str) -> Option<Verdict> {
    match fold(word).as_str() {
        "allow" => Some(Verdict::Allow),
        "ask" => Some(Verdict::Ask),
        "deny" => Some(Verdict::Deny),
        _ => None,
    }
}

/// One verdict for a tool's rule.
pub(crate) fn overall(rule: &Value) -> Option<Verdict> {
    let Value::Object(patterns) = rule else {
        return verdict(rule.as_str()?);
    };
    let verdicts = patterns
        .values()
        .map(|word| verdict(word.as_str()?))
        .collect::<Option<Vec<_>>>()?;
    let covers_all = patterns
        .keys()
        .any(|pattern| CATCH_ALL.contains(&pattern.as_str()));
    Some(match (verdicts.iter().min(), verdicts.iter().max()) {
        (Some(Verdict::Deny), _) if covers_all => Verdict::Deny,
        (_, Some(Verdict::Allow)) if covers_all => Verdict::Allow,
        (None, _) => Verdict::Allow,
        _ => Verdict::Partly,
    })
}

pub(crate) fn verdicts_in(rule: &Value) -> impl Iterator<Item = (&str, Verdict)> {
    let patterns = rule.as_object().into_iter().flatten();
    patterns.filter_map(|(pattern, word)| Some((pattern.as_str(), verdict(word.as_str()?)?)))
}
