//! Lists of rules that can only make a call stricter.

use std::sync::Arc;

use camino::Utf8PathBuf;
use depute_types::{CallPattern, PatternList, Permission, Verdict};

use super::{
    call::Target,
    matcher::Matcher,
    path_pattern::{BaseFolders, Case},
};
use crate::shell::Unknown;

/// A user's `deny` or `ask` rule, or one list of patterns from an agent's file.
///
/// The last rule that matches wins. A rule in it that allows is only an exception to earlier ones,
/// and approves nothing.
#[derive(Debug)]
pub(super) struct Limit {
    rules: Vec<Matcher>,
    /// The one tool that the limit applies to, if it doesn't apply to all.
    only_tool: Option<String>,
}

/// A limit's denial of a target, or its demand to ask.
pub(super) struct Objection<'a> {
    pub(super) verdict: Verdict,
    pub(super) permission: &'a Permission,
    /// Whether the rule matched. Otherwise it only can't be ruled out.
    pub(super) is_certain: bool,
    /// If the rule is the list's default, the rules that would have let a call through.
    pub(super) exceptions: Vec<&'a CallPattern>,
}

impl Limit {
    pub(super) fn new(list: &PatternList, folders: &Arc<BaseFolders>) -> Self {
        let matcher = |permission: &Permission| {
            Matcher::new(permission.clone(), list.is_loose, folders.clone())
        };
        Self {
            rules: list.entries.iter().map(matcher).collect(),
            only_tool: list.only.clone(),
        }
    }

    pub(super) fn rules(&self) -> &[Matcher] {
        &self.rules
    }

    pub(super) fn has_exceptions(&self) -> bool {
        self.rules.iter().any(Matcher::allows)
    }

    /// What the limit has against `target`. `tool` is the name of the tool that is called, if one is.
    pub(super) fn objection(
        &self,
        tool: Option<&str>,
        target: &Target<'_>,
    ) -> Option<Objection<'_>> {
        if self.only_tool.is_some() && self.only_tool.as_deref() != tool {
            return None;
        }
        // Exceptions are about the parts of a call, so a list that has any says nothing of the whole.
        if matches!(target, Target::Tool(_) | Target::Compound(_)) && self.has_exceptions() {
            return None;
        }
        if let Some(names) = target.changed_file()
            && self.rules.iter().all(|rule| rule.is_for(CallPattern::READ))
        {
            // An edit's result tells of the content, so a denial of reading covers it. A question doesn't.
            let rule = self.deciding_rule(&Target::Read(names.to_vec()))?;
            return (rule.verdict() == Verdict::Deny).then(|| self.objection_by(rule));
        }
        let Some(rule) = self.deciding_rule(target).filter(|rule| !rule.allows()) else {
            return self.uncertain_objection(target);
        };
        if matches!(target, Target::CommandInput(_)) && !rule.limits_command_input() {
            return None;
        }
        Some(self.objection_by(rule))
    }

    fn deciding_rule(&self, target: &Target<'_>) -> Option<&Matcher> {
        let last = self.rules.iter().rfind(|rule| rule.matches(target))?;
        // A question that matches only in another letter case must not soften an earlier denial.
        if last.verdict() == Verdict::Ask
            && let Some(exact) = self
                .rules
                .iter()
                .rfind(|rule| rule.matches_with(target, Case::Exact))
            && exact.verdict() == Verdict::Deny
        {
            return Some(exact);
        }
        Some(last)
    }

    fn objection_by<'a>(&'a self, rule: &'a Matcher) -> Objection<'a> {
        let mut exceptions = Vec::new();
        if !rule.has_pattern() {
            let allowing = self.rules.iter().filter(|other| other.allows());
            exceptions.extend(allowing.map(|other| &other.permission.calls));
        }
        Objection {
            verdict: rule.verdict(),
            permission: &rule.permission,
            is_certain: true,
            exceptions,
        }
    }

    /// Asks about a script that doesn't show what it runs, since that may be what a rule is there to stop.
    fn uncertain_objection(&self, target: &Target<'_>) -> Option<Objection<'_>> {
        let mut command_limits = self
            .rules
            .iter()
            .filter(|rule| rule.is_for(CallPattern::COMMAND) && !rule.allows());
        let rule = match target {
            Target::Unknown(Unknown::Commands) => command_limits.next()?,
            Target::Command(command) => {
                command_limits.find(|rule| rule.may_match_after_expansion(command))?
            }
            _ => return None,
        };
        Some(Objection {
            verdict: Verdict::Ask,
            permission: &rule.permission,
            is_certain: false,
            exceptions: Vec::new(),
        })
    }

    /// Where to search for the files that this limit keeps from commands.
    pub(super) fn search_roots(&self) -> impl Iterator<Item = (Utf8PathBuf, Option<usize>)> {
        self.rules
            .iter()
            .filter(|rule| rule.is_for(CallPattern::READ) && rule.limits_command_input())
            .flat_map(|rule| rule.path_pattern().search_roots())
    }
}
