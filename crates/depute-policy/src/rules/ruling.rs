use depute_text::{cut, quoted};
use depute_types::{Permission, RuleSource, Subject, ToolKind, Verdict};
use serde::Serialize;

use super::{
    Call,
    entry::{Finding, Target},
};
use crate::{
    GrantRule,
    shell::{Doubt, INNER_SPACE, spell},
};

/// What becomes of one call, and why. Its JSON is the `call` of `depute explain --json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Ruling {
    /// The verdict.
    pub verdict: Verdict,
    /// The rule that won, as it was written, if one did.
    pub rule: Option<String>,
    /// Where that rule was written.
    pub source: Option<RuleSource>,
    /// Why, as a clause for people and models.
    pub reason: String,
    /// Whether it is asked for only because nothing has approved it beforehand.
    #[serde(skip)]
    pub lacks_approval: bool,
}

impl Ruling {
    /// A verdict that no rule gave.
    pub fn new(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            rule: None,
            source: None,
            reason: reason.into(),
            lacks_approval: false,
        }
    }

    fn by(permission: &Permission, verdict: Verdict, reason: String) -> Self {
        let (rule, source) = (
            Some(permission.calls.to_string()),
            Some(permission.source.clone()),
        );
        Self {
            rule,
            source,
            ..Self::new(verdict, reason)
        }
    }

    pub(super) fn standing(call: Call<'_>) -> Self {
        match call.asked {
            None => Self::new(Verdict::Allow, "nothing asks for it"),
            Some(GrantRule::Command | GrantRule::Network) => Self::unapproved(call, None),
            Some(GrantRule::Permission) => Self::new(Verdict::Ask, "a rule says to ask"),
            Some(_) => Self::new(Verdict::Ask, "the agent's file says to ask"),
        }
    }

    /// `target` is what no rule allows.
    pub(super) fn unapproved(call: Call<'_>, target: Option<&Target<'_>>) -> Self {
        let reason = match target {
            Some(Target::Command(part)) => {
                format!(
                    "no rule allows `{}`",
                    cut(&spell(&part.words).replace(INNER_SPACE, " "), 100)
                )
            }
            Some(Target::Output(path, _)) => {
                format!("no rule allows it to write `{}`", cut(path.as_str(), 100))
            }
            Some(Target::Doubt(Doubt::Commands)) => {
                "its text doesn't show what it would run".into()
            }
            Some(Target::Doubt(_)) => {
                "it does more than run commands that a rule could allow".into()
            }
            _ => match (call.subjects, &call.tool.kind) {
                ([Subject::Host(host, _)], _) => format!("it connects to {}", cut(host, 300)),
                (_, ToolKind::Search) => "it searches the web".into(),
                (_, ToolKind::Member { server, .. } | ToolKind::Server { name: server, .. }) => {
                    format!("it calls the server `{server}`")
                }
                _ => "it runs a command".into(),
            },
        };
        Self {
            lacks_approval: true,
            ..Self::new(Verdict::Ask, reason)
        }
    }

    pub(super) fn allowed_by(permission: &Permission) -> Self {
        Self::by(
            permission,
            Verdict::Allow,
            format!("{} allows it", named(permission)),
        )
    }

    pub(super) fn of(
        Finding {
            verdict,
            permission,
            is_sure,
            exceptions,
        }: &Finding<'_>,
    ) -> Self {
        let says = if *verdict == Verdict::Deny {
            "denies it"
        } else {
            "says to ask"
        };
        let reason = match (is_sure, exceptions.is_empty()) {
            (false, _) => {
                format!(
                    "its text doesn't show all that it would run, so it can't be checked against {}; write each command out, with no variable for its name and no script piped to a shell",
                    named(permission)
                )
            }
            (true, true) => format!("{} {says}", named(permission)),
            (true, false) => {
                let exceptions = quoted(exceptions.iter().take(20).map(ToString::to_string));
                format!(
                    "{} {says}; it lets through only {exceptions}",
                    permission.source
                )
            }
        };
        Self::by(permission, *verdict, reason)
    }
}

fn named(permission: &Permission) -> String {
    format!("the rule `{}` from {}", permission.calls, permission.source)
}
