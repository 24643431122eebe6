//! Reads `allow`, `ask` and `deny`, for a whole tool or by pattern.

use depute_rights::Verdict;
use serde_json::Value;

use crate::words::normalize;

/// What a file says about all the calls of a tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ToolVerdict {
    Allow,
    Ask,
    /// It depends on patterns that Depute can't enforce, so every call is asked for.
    UnenforcedPatterns,
    /// It depends on patterns, which decide each call.
    EnforcedPatterns,
    Deny,
}

impl ToolVerdict {
    /// The verdict on a call about which nothing more is known.
    pub(crate) fn for_any_call(self) -> Verdict {
        match self {
            Self::Allow => Verdict::Allow,
            Self::Ask | Self::UnenforcedPatterns | Self::EnforcedPatterns => Verdict::Ask,
            Self::Deny => Verdict::Deny,
        }
    }
}

impl From<Verdict> for ToolVerdict {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Allow => Self::Allow,
            Verdict::Ask => Self::Ask,
            Verdict::Deny => Self::Deny,
        }
    }
}

/// Whether a pattern matches every command or path.
pub(crate) fn is_catch_all(pattern: &str) -> bool {
    matches!(pattern, "*" | "**" | "**/*")
}

pub(crate) fn parse(word: &str) -> Option<Verdict> {
    match normalize(word).as_str() {
        "allow" => Some(Verdict::Allow),
        "ask" => Some(Verdict::Ask),
        "deny" => Some(Verdict::Deny),
        _ => None,
    }
}

/// Sums up a tool's rule, which is one verdict or a map from patterns to verdicts. Returns `None` for
/// any other value.
pub(crate) fn summarize(rule: &Value) -> Option<ToolVerdict> {
    let Value::Object(patterns) = rule else {
        return parse(rule.as_str()?).map(ToolVerdict::from);
    };
    let verdicts: Vec<_> = patterns
        .values()
        .map(|word| parse(word.as_str()?))
        .collect::<Option<_>>()?;
    let has_catch_all = patterns.keys().any(|pattern| is_catch_all(pattern));
    let is_always = |wanted| has_catch_all && verdicts.iter().all(|&verdict| verdict == wanted);
    Some(if verdicts.is_empty() || is_always(Verdict::Allow) {
        ToolVerdict::Allow
    } else if is_always(Verdict::Deny) {
        ToolVerdict::Deny
    } else {
        ToolVerdict::UnenforcedPatterns
    })
}

/// The patterns in a tool's rule, in order and with their verdicts.
pub(crate) fn patterns_in(rule: &Value) -> Vec<(&str, Verdict)> {
    let Value::Object(patterns) = rule else {
        return Vec::new();
    };
    patterns
        .iter()
        .filter_map(|(pattern, word)| Some((pattern.as_str(), parse(word.as_str()?)?)))
        .collect()
}
