//! A verdict on a call, with its explanation.

use depute_text::{cut, quoted};
use depute_types::{Permission, RuleSource, Subject, ToolKind, Verdict};
use serde::Serialize;

use super::{
    call::{Call, Target},
    limit::Objection,
};
use crate::{
    GrantRule,
    shell::{Unknown, for_people},
};

// How much of each a reason shows.
const MAX_COMMAND_OR_PATH: usize = 100;
const MAX_HOST: usize = 300;
const MAX_EXCEPTIONS: usize = 20;

/// What becomes of one call, and why. Its JSON is the `call` of `depute explain --json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Ruling {
    /// Whether the call is allowed, asked for or denied.
    pub verdict: Verdict,
    /// The rule that won, as it was written, if one did.
    pub rule: Option<String>,
    /// Where the rule that won was written.
    pub source: Option<RuleSource>,
    /// The reason for the verdict, as a clause for people and models.
    pub reason: String,
    /// Whether the call is asked for only because nothing has approved it beforehand.
    #[serde(skip)]
    pub is_asked_by_default: bool,
    /// Whether the call is allowed only because it is a command that reads. It must then run without write access.
    #[serde(skip)]
    pub only_reads: bool,
    /// A sentence that says how the user can do away with the question, where the usual ways don't apply.
    #[serde(skip)]
    pub remedy: Option<&'static str>,
}

impl Ruling {
    /// A verdict that no rule gave.
    pub fn new(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            rule: None,
            source: None,
            reason: reason.into(),
            is_asked_by_default: false,
            only_reads: false,
            remedy: None,
        }
    }

    /// Allows a command that only reads.
    pub fn of_reading_command() -> Self {
        Self {
            only_reads: true,
            ..Self::new(
                Verdict::Allow,
                "it only reads, and runs without write access",
            )
        }
    }

    fn by_rule(permission: &Permission, verdict: Verdict, reason: String) -> Self {
        Self {
            rule: Some(permission.calls.to_string()),
            source: Some(permission.source.clone()),
            ..Self::new(verdict, reason)
        }
    }

    /// The ruling on a call that no rule is about.
    pub(super) fn by_default(call: Call<'_>) -> Self {
        match call.asked {
            None => Self::new(Verdict::Allow, "nothing asks for it"),
            Some(rule) if rule.yields_to_rules() => Self::unapproved(call, None),
            Some(GrantRule::Permission) => Self::new(Verdict::Ask, "a rule says to ask"),
            Some(_) => Self::new(Verdict::Ask, "the agent's file says to ask"),
        }
    }

    /// Asks for a call that needs approval. `target` is a part of it that no rule allows.
    pub(super) fn unapproved(call: Call<'_>, target: Option<&Target<'_>>) -> Self {
        let reason = match target {
            Some(Target::Command(command)) => {
                let text = for_people(&command.words);
                format!("no rule allows `{}`", cut(&text, MAX_COMMAND_OR_PATH))
            }
            Some(Target::CommandOutput { as_written, .. }) => {
                format!(
                    "no rule allows it to write `{}`",
                    cut(as_written.as_str(), MAX_COMMAND_OR_PATH)
                )
            }
            Some(Target::Unknown(Unknown::Commands)) => {
                "its text doesn't show what it would run".into()
            }
            Some(Target::Unknown(_)) => {
                "it does more than run commands that a rule could allow".into()
            }
            _ => describe_call(call),
        };
        Self {
            is_asked_by_default: true,
            ..Self::new(Verdict::Ask, reason)
        }
    }

    pub(super) fn allowed_by(permission: &Permission) -> Self {
        let reason = format!("{} allows it", describe_rule(permission));
        Self::by_rule(permission, Verdict::Allow, reason)
    }

    pub(super) fn objected(objection: &Objection<'_>) -> Self {
        let permission = objection.permission;
        let rule = describe_rule(permission);
        let objects = if objection.verdict == Verdict::Deny {
            "denies it"
        } else {
            "says to ask"
        };
        let reason = if !objection.is_certain {
            format!(
                "its text doesn't show all that it would run, so it can't be checked against {rule}; \
                write each command out, with no variable for its name and no script piped to a shell"
            )
        } else if objection.exceptions.is_empty() {
            format!("{rule} {objects}")
        } else {
            let exceptions = quoted(
                objection
                    .exceptions
                    .iter()
                    .take(MAX_EXCEPTIONS)
                    .map(ToString::to_string),
            );
            format!(
                "{} {objects}; it lets through only {exceptions}",
                permission.source
            )
        };
        Self::by_rule(permission, objection.verdict, reason)
    }
}

fn describe_rule(permission: &Permission) -> String {
    format!("the rule `{}` from {}", permission.calls, permission.source)
}

/// What a call does that needs approval.
fn describe_call(call: Call<'_>) -> String {
    if let [Subject::Host(host, _)] = call.subjects {
        return format!("it connects to {}", cut(host, MAX_HOST));
    }
    match &call.tool.kind {
        ToolKind::Search => "it searches the web".into(),
        ToolKind::Member { server, .. } | ToolKind::Server { name: server, .. } => {
            format!("it calls the server `{server}`")
        }
        _ => "it runs a command".into(),
    }
}
