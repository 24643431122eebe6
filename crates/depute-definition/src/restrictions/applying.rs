//! Applies a field's verdicts to the tools that it names, whatever the field's syntax.

use std::collections::BTreeSet;

use depute_frontmatter::Diagnostic;
use depute_rights::ToolSet;

use super::{MAX_NAMES, MAX_OPTIONAL_TOOLS, OTHER_TOOLS, RestrictingField, may_name_server};
use crate::{
    definition::ToolMention,
    git_access,
    tool_names::{self, GIT},
    verdicts::{ToolVerdict, is_catch_all},
};

impl RestrictingField<'_> {
    /// Applies verdicts on tools by their written names, one of which may be [`OTHER_TOOLS`].
    pub(super) fn apply_rules(&mut self, rules: &[(&str, ToolVerdict)]) -> Result<(), Diagnostic> {
        self.count_names(rules.len())?;
        let default = rules
            .iter()
            .find(|(name, _)| *name == OTHER_TOOLS)
            .map(|&(_, verdict)| verdict);
        // The tools that have a rule of their own, and so are exempt from the default.
        let mut named = BTreeSet::new();
        let mut allowed = BTreeSet::new();
        for &(name, verdict) in rules.iter().filter(|(name, _)| *name != OTHER_TOOLS) {
            if verdict != ToolVerdict::Deny && may_name_server(name) {
                // To ask for a server's tools gives them to the agent only as an exception from a denial.
                if verdict == ToolVerdict::Allow || default == Some(ToolVerdict::Deny) {
                    self.agent.rights.servers.permitted.insert(name.to_owned());
                }
                if tool_names::is_known(name) {
                    named.insert(name.to_owned());
                }
            }
            if verdict == ToolVerdict::Allow {
                allowed.extend(self.tools_allowed_by(name));
            } else if let Some((tool, pattern)) = tool_names::split_at_colon(name) {
                self.limit_with_colon(tool, pattern, verdict)?;
            } else {
                let unaffected = self.tools_unaffected_by(name)?;
                self.limit_named(verdict, &unaffected);
                named.extend(self.tools_allowed_by(name));
            }
        }

        self.git.is_allowed_by_name |= allowed.contains(GIT);
        if git_access::is_implied_by(&allowed) {
            named.insert(GIT.to_owned());
        }
        named.extend(allowed.iter().cloned());
        self.agent.rights.switched_on.extend(allowed);
        if let Some(verdict) = default {
            self.git.is_denied |= verdict != ToolVerdict::Allow && !named.contains(GIT);
            self.limit(verdict, &ToolSet::only(named));
        }
        Ok(())
    }

    /// Applies a limit that is written `Bash:rm`.
    pub(super) fn limit_with_colon(
        &mut self,
        tool: &str,
        pattern: &str,
        verdict: ToolVerdict,
    ) -> Result<(), Diagnostic> {
        let unaffected = self.tools_unaffected_by(tool)?;
        let verdict = match verdict {
            ToolVerdict::UnenforcedPatterns | ToolVerdict::EnforcedPatterns => {
                ToolVerdict::UnenforcedPatterns
            }
            _ if pattern.is_empty() || is_catch_all(pattern) => verdict,
            _ => {
                // `Bash:rm` means that command with any arguments.
                let is_bare_command = !unaffected.contains("bash") && !pattern.ends_with('*');
                let pattern = if is_bare_command {
                    format!("{pattern} *")
                } else {
                    pattern.to_owned()
                };
                self.limit_patterns(tool, &[pattern], verdict.for_any_call())
            }
        };
        self.limit_named(verdict, &unaffected);
        Ok(())
    }

    /// Applies a verdict on tools that the file names, which are all but the `unaffected` ones. It binds the agent's
    /// descendants too.
    pub(super) fn limit_named(&mut self, verdict: ToolVerdict, unaffected: &ToolSet) {
        match verdict {
            ToolVerdict::Deny => self.agent.rights.deny_descendants(unaffected),
            ToolVerdict::Ask | ToolVerdict::UnenforcedPatterns => {
                self.agent.rights.ask_for_descendants(unaffected)
            }
            // Descendants inherit the patterns themselves.
            ToolVerdict::Allow | ToolVerdict::EnforcedPatterns => {}
        }
        self.git.note_limit(unaffected);
        self.limit(verdict, unaffected);
    }

    /// Applies a verdict on all the tools but the `unaffected` ones.
    pub(super) fn limit(&mut self, verdict: ToolVerdict, unaffected: &ToolSet) {
        let rights = &mut self.agent.rights;
        match verdict {
            ToolVerdict::Allow => {}
            ToolVerdict::Deny => {
                rights.allowed.narrow(unaffected);
                rights.servers.limits.allowed.push(unaffected.clone());
            }
            ToolVerdict::Ask | ToolVerdict::UnenforcedPatterns | ToolVerdict::EnforcedPatterns => {
                let mut unasked = unaffected.clone();
                // `grep` would show the files that a pattern keeps from `read_file`.
                if verdict != ToolVerdict::Ask && !unasked.contains("read_file") {
                    unasked.narrow(&ToolSet::all_but(["grep"]));
                }
                if verdict != ToolVerdict::EnforcedPatterns {
                    self.patterns.always_ask_unless(&unasked);
                }
                rights.unasked.narrow(&unasked);
                rights.servers.limits.unasked.push(unasked);
            }
        }
    }

    /// The tools that `name` stands for where it is allowed. An unknown name stands for itself.
    pub(super) fn tools_allowed_by(&mut self, name: &str) -> Vec<String> {
        let built_in = tool_names::meaning(name, self.sense);
        // A host may be built without the web, and may not let sub-agents delegate.
        if built_in.is_empty() || tool_names::is_web_tool(name) || tool_names::is_delegation(name) {
            self.note_optional_tool(name);
        }
        if built_in.is_empty() {
            return vec![name.to_owned()];
        }
        built_in.iter().map(|&tool| tool.to_owned()).collect()
    }

    /// The tools that a limit on `name` leaves alone. A host's own tools are in no table, so a wildcard and
    /// an unknown name are kept as patterns.
    pub(super) fn tools_unaffected_by(&mut self, name: &str) -> Result<ToolSet, Diagnostic> {
        let built_in = tool_names::denied_by(name);
        if built_in.is_empty() {
            self.check_unknown_name(name)?;
            self.note_optional_tool(name);
            return Ok(ToolSet::all_but_like(name));
        }
        let mut unaffected = ToolSet::all_but(built_in);
        if name.contains('*') {
            unaffected.narrow(&ToolSet::all_but_like(name));
        }
        Ok(unaffected)
    }

    /// Refuses a limit on a name that can't be a host's tool either.
    pub(super) fn check_unknown_name(&self, name: &str) -> Result<(), Diagnostic> {
        let is_well_formed = name
            .chars()
            .all(|c| c.is_alphanumeric() || "_-./*:@".contains(c));
        let is_slashed_list = name
            .split('/')
            .filter(|part| tool_names::is_known(part))
            .count()
            > 1;
        let help = match tool_names::correct_typo(name) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if is_well_formed && !is_slashed_list => return Ok(()),
            None => "write tool names, separated by commas".to_owned(),
        };
        let message = format!("`{name}` is not a tool, so limiting it would protect nothing");
        Err(Diagnostic::error(message)
            .at(self.field.span_of(name))
            .with_help(help))
    }

    pub(super) fn note_optional_tool(&mut self, name: &str) {
        let mentions = &mut self.agent.optional_tools;
        if mentions.len() < MAX_OPTIONAL_TOOLS
            && mentions.iter().all(|mention| mention.name != name)
        {
            mentions.push(ToolMention {
                name: name.to_owned(),
                span: self.field.span_of(name),
            });
        }
    }

    pub(super) fn count_names(&mut self, count: usize) -> Result<(), Diagnostic> {
        self.name_count += count;
        if self.name_count > MAX_NAMES {
            let message = format!("`{}` names more than {MAX_NAMES} tools", self.field.key);
            return Err(Diagnostic::error(message)
                .at(self.field.key_span.clone())
                .with_help("shorten it"));
        }
        Ok(())
    }
}
