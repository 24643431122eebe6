//! Applies the fields that restrict an agent. Each can only narrow its rights, and a value that isn't
//! understood is an error.

mod applying;

use std::collections::{BTreeMap, BTreeSet};

use depute_frontmatter::{Diagnostic, Field};
use depute_rights::{SPAWN_AGENT, ToolSet, Verdict};
use depute_text::suggest;
use serde_json::{Map, Value};

use crate::{
    Definition, Unmet,
    git_access::{self, GitAccess},
    keys::Restriction,
    opencode,
    patterns::{Patterns, Wildcards},
    tool_lists::{self, ListedTool},
    tool_names::{self, GIT, Sense},
    values::{self, as_switch, expected},
    verdicts::{self, ToolVerdict},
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
