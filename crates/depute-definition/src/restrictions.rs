//! Applies the fields that restrict an agent. Each can only narrow its rights, and a value that isn't
//! understood is an error.

use std::collections::{BTreeMap, BTreeSet};

use depute_frontmatter::{Diagnostic, Field};
use depute_rights::{SPAWN_AGENT, ToolSet, Verdict};
use depute_text::suggest;
use serde_json::{Map, Value};

use crate::{
    Definition, Unmet,
    definition::ToolMention,
    git_access::{self, GitAccess},
    keys::Restriction,
    opencode,
    patterns::{Patterns, Wildcards},
    tool_lists::{self, ListedTool},
    tool_names::{self, GIT, Sense},
    values::{self, as_switch, expected},
    verdicts::{self, ToolVerdict, is_catch_all},
    words::same_word,
};

/// In a list or a map of tools, this name stands for all the tools that aren't named.
const OTHER_TOOLS: &str = "*";
const MAX_NAMES: usize = 500;
/// One warning names all the missing tools, so a screenful of them is enough.
const MAX_OPTIONAL_TOOLS: usize = 100;

/// What a value of Claude Code's `permissionMode` does here.
enum ModeEffect {
    ReadOnly,
    /// The mode would approve calls, which an agent's file can't do.
    WouldApprove,
    Nothing,
}

const PERMISSION_MODES: &[(&str, ModeEffect)] = &[
    ("plan", ModeEffect::ReadOnly),
    ("delegate", ModeEffect::ReadOnly),
    ("default", ModeEffect::Nothing),
    ("manual", ModeEffect::Nothing),
    ("acceptEdits", ModeEffect::WouldApprove),
    ("auto", ModeEffect::WouldApprove),
    ("dontAsk", ModeEffect::Nothing),
    ("bypassPermissions", ModeEffect::WouldApprove),
];

/// The tools in a list of allowed ones.
struct AllowedTools {
    all: BTreeSet<String>,
    /// Those that the list allows without a pattern.
    unlimited: BTreeSet<String>,
}

/// One restricting field, with the parts of the agent that it changes.
pub(crate) struct RestrictingField<'a> {
    pub(crate) field: &'a Field,
    pub(crate) agent: &'a mut Definition,
    pub(crate) git: &'a mut GitAccess,
    pub(crate) patterns: &'a mut Patterns,
    /// How the field's dialect reads a name that it allows.
    pub(crate) sense: Sense,
    /// How many tool names the field has had so far.
    pub(crate) name_count: usize,
}

impl RestrictingField<'_> {
    pub(crate) fn apply(&mut self, restriction: Restriction) -> Result<(), Diagnostic> {
        let field = self.field;
        match (restriction, values::of(field)?) {
            (
                Restriction::Tools | Restriction::Disallowed | Restriction::Permission,
                Value::Null,
            ) => {}
            (Restriction::Tools, Value::Object(switches)) => self.apply_switches(switches)?,
            (Restriction::Tools, list) => self.allow_only(list)?,
            (Restriction::Disallowed, list) => self.limit_listed(list, Verdict::Deny)?,
            (Restriction::Permission, Value::Object(rules)) => self.apply_permissions(rules)?,
            (Restriction::Permission, Value::Array(rules)) => {
                let rules = opencode::permission_map(rules).ok_or_else(|| {
                    expected(
                        field,
                        "an `action`, a `resource` and an `effect` in each entry",
                    )
                })?;
                self.apply_permissions(&rules)?;
            }
            (Restriction::Permission, word) => {
                let verdict = word
                    .as_str()
                    .and_then(verdicts::parse)
                    .ok_or_else(|| expected_verdict(field))?;
                self.apply_rules(&[(OTHER_TOOLS, verdict.into())])?;
            }
            (Restriction::PermissionMode, mode) => {
                self.apply_mode(mode.as_str().unwrap_or(&field.text))?
            }
            (Restriction::ReadOnly, _) => {
                if values::switch(field)? {
                    self.agent.rights.make_read_only();
                }
            }
            (Restriction::WritePaths, _) => {
                self.agent.rights.write_within(&values::folders(field)?)
            }
        }
        Ok(())
    }

    /// Applies `permissionMode: plan`.
    fn apply_mode(&mut self, written: &str) -> Result<(), Diagnostic> {
        let Some((_, effect)) = PERMISSION_MODES
            .iter()
            .find(|(mode, _)| same_word(mode, written))
        else {
            let modes = PERMISSION_MODES.iter().map(|&(mode, _)| mode);
            return Err(values::not_understood(self.field).with_help(suggest(written, modes)));
        };
        match effect {
            ModeEffect::ReadOnly => self.agent.rights.make_read_only(),
            ModeEffect::WouldApprove => {
                self.agent.unmet_keys.push(Unmet::approval(&self.field.key))
            }
            ModeEffect::Nothing => {}
        }
        Ok(())
    }

    /// Applies `tools: [Read, Bash(git diff:*)]`.
    fn allow_only(&mut self, list: &Value) -> Result<(), Diagnostic> {
        let listed = tool_lists::parse_allowed(self.field, list)?;
        let tools = self.resolve_allowed(&listed)?;
        // A built-in tool leaves an empty name, which matches no server but shows that the list has tools.
        let server_names: BTreeSet<_> = listed
            .iter()
            .map(|tool| {
                if may_name_server(tool.name) {
                    tool.name.to_owned()
                } else {
                    String::new()
                }
            })
            .collect();

        let rights = &mut self.agent.rights;
        if tools.all.contains(OTHER_TOOLS) {
            rights.servers.permitted.extend(server_names);
            if tools.all.contains(SPAWN_AGENT) {
                rights.switched_on.insert(SPAWN_AGENT.into());
            }
            return Ok(());
        }
        let mut allowed = tools.all.clone();
        if git_access::is_implied_by(&tools.unlimited) {
            allowed.insert(GIT.to_owned());
        }
        rights.allowed.narrow(&ToolSet::only(allowed));
        rights.listed = tools.all;
        rights.servers.listed = Some(server_names);
        Ok(())
    }

    /// Translates a list of allowed tools. Where it allows a tool only with patterns, that tool's other
    /// calls are asked for.
    fn resolve_allowed(&mut self, listed: &[ListedTool<'_>]) -> Result<AllowedTools, Diagnostic> {
        self.count_names(listed.len())?;
        let mut unlimited = BTreeSet::new();
        let mut patterns_by_tool: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for ListedTool { name, patterns } in listed {
            let tools = if *name == OTHER_TOOLS {
                vec![OTHER_TOOLS.to_owned()]
            } else {
                self.tools_allowed_by(name)
            };
            for tool in tools {
                if patterns.is_empty() {
                    unlimited.insert(tool);
                } else {
                    patterns_by_tool
                        .entry(tool)
                        .or_default()
                        .extend(patterns.iter().map(String::as_str));
                }
            }
        }

        let mut all = unlimited.clone();
        for (tool, patterns) in patterns_by_tool {
            if unlimited.contains(&tool) {
                continue;
            }
            if tool == SPAWN_AGENT {
                let agents = values::split_at_commas(patterns).map(str::to_owned);
                self.agent.rights.spawn_only(&agents.collect());
            } else {
                let rules: Vec<_> = patterns
                    .into_iter()
                    .map(|pattern| (pattern, Verdict::Allow))
                    .collect();
                let verdict =
                    self.patterns
                        .add_ordered(&[&tool], Verdict::Ask, &rules, Wildcards::Strict);
                let others = ToolSet::all_but([&tool]);
                self.git.note_limit(&others);
                self.limit(verdict, &others);
            }
            all.insert(tool);
        }
        self.git.is_allowed_by_name |= all.contains(GIT);
        Ok(AllowedTools { all, unlimited })
    }

    /// Applies a list of tools that are denied or asked for, such as `disallowedTools: Write, Bash(rm:*)`.
    fn limit_listed(&mut self, list: &Value, verdict: Verdict) -> Result<(), Diagnostic> {
        for ListedTool { name, patterns } in tool_lists::parse_limited(self.field, list)? {
            let tool_verdict = if patterns.is_empty() {
                verdict.into()
            } else {
                self.limit_patterns(name, &patterns, verdict)
            };
            self.apply_rules(&[(name, tool_verdict)])?;
        }
        Ok(())
    }

    /// Denies or asks for the calls that match any of `patterns`. Returns the verdict on the whole tool.
    fn limit_patterns(&mut self, name: &str, patterns: &[String], verdict: Verdict) -> ToolVerdict {
        for pattern in patterns {
            self.git.note_pattern(name, pattern, verdict);
        }
        self.patterns
            .add_limits(&tool_names::denied_by(name), patterns, verdict)
    }

    /// Applies `tools: {bash: false, read: true}`.
    fn apply_switches(&mut self, switches: &Map<String, Value>) -> Result<(), Diagnostic> {
        let mut rules = Vec::new();
        for (name, switch) in switches {
            let verdict = match as_switch(switch) {
                Some(true) => ToolVerdict::Allow,
                Some(false) => ToolVerdict::Deny,
                None => {
                    return Err(
                        expected(self.field, "`true` or `false`").at(self.field.span_of(name))
                    );
                }
            };
            rules.push((name.as_str(), verdict));
        }
        self.apply_rules(&rules)
    }

    /// Applies a map of permissions, in Claude Code's form `deny: [Bash]` or in OpenCode's form `bash: deny`.
    fn apply_permissions(&mut self, permissions: &Map<String, Value>) -> Result<(), Diagnostic> {
        let default = permissions.get(OTHER_TOOLS).and_then(verdicts::summarize);
        let mut rules = Vec::new();
        for (key, value) in permissions {
            match verdicts::parse(key) {
                Some(Verdict::Allow) => {
                    let listed = tool_lists::parse_allowed(self.field, value)?;
                    let tools = self.resolve_allowed(&listed)?.all;
                    let server_names = tools.into_iter().filter(|name| may_name_server(name));
                    self.agent.rights.servers.permitted.extend(server_names);
                }
                Some(verdict) => self.limit_listed(value, verdict)?,
                None => rules.push((key.as_str(), self.read_tool_rule(key, value, default)?)),
            }
        }
        self.apply_rules(&rules)
    }

    /// Reads OpenCode's rule for one tool: a verdict, or a map such as `{"git *": allow, "*": deny}`.
    ///
    /// `default` is the file's verdict on the tools that it doesn't name.
    fn read_tool_rule(
        &mut self,
        name: &str,
        rule: &Value,
        default: Option<ToolVerdict>,
    ) -> Result<ToolVerdict, Diagnostic> {
        let mut patterns = verdicts::patterns_in(rule);
        self.git.note_pattern_map(name, &patterns);
        let summary = verdicts::summarize(rule)
            .ok_or_else(|| expected_verdict(self.field).at(self.field.span_of(name)))?;
        if summary != ToolVerdict::UnenforcedPatterns || name == OTHER_TOOLS || name.contains(':') {
            return Ok(summary);
        }

        // The pattern `*` is the fallback, wherever it stands.
        let fallback = match patterns.iter().position(|&(pattern, _)| pattern == "*") {
            Some(index) => patterns.remove(index).1,
            None => {
                // Whoever allows some calls doesn't mean to allow the others.
                let allows_some = patterns
                    .iter()
                    .any(|&(_, verdict)| verdict == Verdict::Allow);
                let implied = if allows_some {
                    Verdict::Ask
                } else {
                    Verdict::Allow
                };
                default.map_or(implied, |default| default.for_any_call().max(implied))
            }
        };
        Ok(self.patterns.add_ordered(
            &tool_names::denied_by(name),
            fallback,
            &patterns,
            Wildcards::Loose,
        ))
    }

    /// Applies verdicts on tools by their written names, one of which may be [`OTHER_TOOLS`].
    fn apply_rules(&mut self, rules: &[(&str, ToolVerdict)]) -> Result<(), Diagnostic> {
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
    fn limit_with_colon(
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
    fn limit_named(&mut self, verdict: ToolVerdict, unaffected: &ToolSet) {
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
    fn limit(&mut self, verdict: ToolVerdict, unaffected: &ToolSet) {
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
    fn tools_allowed_by(&mut self, name: &str) -> Vec<String> {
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
    fn tools_unaffected_by(&mut self, name: &str) -> Result<ToolSet, Diagnostic> {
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
    fn check_unknown_name(&self, name: &str) -> Result<(), Diagnostic> {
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

    fn note_optional_tool(&mut self, name: &str) {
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

    fn count_names(&mut self, count: usize) -> Result<(), Diagnostic> {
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

fn expected_verdict(field: &Field) -> Diagnostic {
    expected(field, "`allow`, `ask` or `deny`")
}

/// A built-in tool's name is no server's, except that `git/*` is Copilot's name for a server `git`.
fn may_name_server(name: &str) -> bool {
    name != OTHER_TOOLS && (!tool_names::is_known(name) || name.ends_with("/*"))
}

/// Whether a key has nothing after its colon, not even `null`.
pub(crate) fn is_bare(field: &Field) -> bool {
    matches!(field.value, Ok(Value::Null)) && (field.text.is_empty() || field.text.starts_with('#'))
}

/// The warning for a [bare](is_bare) key whose author may think that it restricts something.
pub(crate) fn bare_key_warning(restriction: Restriction, field: &Field) -> Option<Diagnostic> {
    if !is_bare(field) {
        return None;
    }
    let key = &field.key;
    let warning = match restriction {
        Restriction::Tools => Diagnostic::warning(format!("a bare `{key}:` gives every tool"))
            .with_help("write `[]` for none, or `null` to say that you mean all"),
        Restriction::Disallowed | Restriction::Permission => {
            Diagnostic::warning(format!("a bare `{key}:` limits nothing"))
                .with_help("indent its entries beneath it, or remove it")
        }
        // These need a value, so a bare one is an error.
        Restriction::ReadOnly | Restriction::PermissionMode | Restriction::WritePaths => {
            return None;
        }
    };
    Some(warning.at(field.key_span.clone()))
}
