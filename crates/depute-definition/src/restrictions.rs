//! The restricting keys. Each can only narrow the rights, and what isn't understood is an error.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use depute_frontmatter::{Diagnostic, Field};
use depute_text as text;
use depute_types::ToolSet;
use serde_json::{Map, Value};

use crate::{
    Definition, Unmet,
    git_rights::{self, GitRights},
    keys::{Restriction, same_word},
    patterns::Patterns,
    tool_lists::{self, CATCH_ALL},
    tool_names::{self, GIT, Sense},
    unmet,
    values::{self, as_strings, as_switch, expected},
    verdicts::{Verdict, overall, verdict, verdicts_in},
};

/// The first two change no file and run no command: one plans, and the other only hands out work.
const MODES: &[&str] = &[
    "plan",
    "delegate",
    "default",
    "manual",
    "acceptEdits",
    "auto",
    "dontAsk",
    "bypassPermissions",
];
const MAX_NAMES: usize = 500;

/// One field's restriction, being applied to an agent.
pub(crate) struct Narrowing<'a> {
    pub(crate) field: &'a Field,
    pub(crate) agent: &'a mut Definition,
    pub(crate) git: &'a mut GitRights,
    pub(crate) patterns: &'a mut Patterns,
    /// How this file's dialect reads a name that it allows.
    pub(crate) sense: Sense,
    /// How many names the field has given so far.
    pub(crate) names: usize,
}

impl Narrowing<'_> {
    /// Gives a warning if there is one.
    pub(crate) fn apply(
        &mut self,
        restriction: Restriction,
    ) -> Result<Option<Diagnostic>, Diagnostic> {
        let field = self.field;
        match (restriction, values::of(field)?) {
            (Restriction::Tools, _) if is_bare(field) => {
                return Ok(bare(
                    field,
                    "gives every tool",
                    "write `[]` for none, or `null` to say that you mean all",
                ));
            }
            (Restriction::Disallowed | Restriction::Permission, _) if is_bare(field) => {
                return Ok(bare(
                    field,
                    "limits nothing",
                    "indent its entries beneath it, or remove it",
                ));
            }
            (
                Restriction::Tools | Restriction::Disallowed | Restriction::Permission,
                Value::Null,
            ) => {}
            (Restriction::Tools, Value::Object(switches)) => self.switches(switches)?,
            (Restriction::Tools, list) => self.allow_only(list)?,
            (Restriction::Disallowed, list) => self.limit_each(list, Verdict::Deny)?,
            (Restriction::ReadOnly, _) => {
                if values::switch(field)? {
                    self.agent.rights.make_read_only();
                }
            }
            (Restriction::Permission, rules) => self.permission(rules)?,
            (Restriction::PermissionMode, mode) => {
                let written = mode.as_str().unwrap_or(&field.text);
                let mode = MODES
                    .iter()
                    .find(|mode| same_word(mode, written))
                    .ok_or_else(|| {
                        expected(field, "").with_help(text::suggest(written, MODES.iter().copied()))
                    })?;
                if MODES[..2].contains(mode) {
                    self.agent.rights.make_read_only();
                }
                let would_approve = ["acceptEdits", "bypassPermissions", "auto"].contains(mode);
                self.agent
                    .unmet_keys
                    .extend(would_approve.then(|| Unmet::new("key", &field.key, unmet::APPROVAL)));
            }
            (Restriction::WritePaths, list) => {
                self.agent.rights.write_within(&write_paths(field, list)?)
            }
        }
        Ok(None)
    }

    fn allow_only(&mut self, list: &Value) -> Result<(), Diagnostic> {
        let (listed, free) = self.allow_each(list)?;
        let written = tool_lists::allowed(self.field, list)?
            .into_iter()
            .map(|(name, _)| name);
        // Every built-in tool counts as one name, so that only an empty list is empty.
        let of_servers = BTreeSet::from_iter(
            written.map(|name| if may_be_a_server(name) { name } else { "" }.to_owned()),
        );
        if !listed.contains("*") {
            let git = implied_git(|tool| free.contains(tool));
            self.agent
                .rights
                .allowed
                .narrow(&ToolSet::only(listed.iter().map(String::as_str).chain(git)));
            self.agent.rights.listed = listed;
            self.agent.rights.servers.listed = Some(of_servers);
        } else {
            self.agent.rights.servers.permitted.extend(of_servers);
        }
        Ok(())
    }

    /// Gives the tools in a list, and those of them that no pattern limits. It asks for the others' other calls.
    fn allow_each(
        &mut self,
        list: &Value,
    ) -> Result<(BTreeSet<String>, BTreeSet<String>), Diagnostic> {
        let (mut free, mut patterned) = (BTreeSet::new(), BTreeMap::<String, Vec<String>>::new());
        let items = tool_lists::allowed(self.field, list)?;
        self.count(items.len())?;
        for (name, patterns) in items {
            let tools = if name == "*" {
                vec![name.to_owned()]
            } else {
                self.allowed_by(name)
            };
            for tool in tools {
                match patterns.is_empty() {
                    true => drop(free.insert(tool)),
                    false => patterned
                        .entry(tool)
                        .or_default()
                        .extend(patterns.iter().cloned()),
                }
            }
        }
        self.git.is_named |= free.contains(GIT) || patterned.contains_key(GIT);
        for (tool, patterns) in patterned.iter().filter(|(tool, _)| !free.contains(*tool)) {
            let allowed = patterns
                .iter()
                .map(|pattern| (pattern.as_str(), Verdict::Allow));
            let verdict = self.order(&[tool], Verdict::Ask, allowed, false);
            self.limit(verdict, &ToolSet::all_but([tool]));
        }
        Ok((
            patterned.into_keys().chain(free.iter().cloned()).collect(),
            free,
        ))
    }

    /// Keeps patterns of which the last to match wins, and gives what then holds of the tools as a whole.
    fn order<'p>(
        &mut self,
        tools: &[&str],
        fallback: Verdict,
        patterns: impl Iterator<Item = (&'p str, Verdict)>,
        is_loose: bool,
    ) -> Verdict {
        let all = [("*", fallback)]
            .into_iter()
            .chain(patterns)
            .map(|(pattern, it)| (pattern, it.on_a_call()));
        Verdict::of_patterns(self.patterns.order(tools, &Vec::from_iter(all), is_loose))
    }

    fn limit_each(&mut self, list: &Value, verdict: Verdict) -> Result<(), Diagnostic> {
        for (name, patterns) in tool_lists::limited(self.field, list)? {
            let verdict = if patterns.is_empty() {
                verdict
            } else {
                self.limit_matches(name, &patterns, verdict)
            };
            self.rules(&[(name, verdict)])?;
        }
        Ok(())
    }

    /// For patterns that each deny or ask. Gives the verdict on the tool as a whole.
    fn limit_matches(&mut self, name: &str, patterns: &[String], verdict: Verdict) -> Verdict {
        patterns
            .iter()
            .for_each(|pattern| self.note_pattern(name, pattern, verdict));
        Verdict::of_patterns(self.patterns.limit(
            &tool_names::denied_by(name),
            patterns,
            verdict.on_a_call(),
        ))
    }

    /// OpenCode's map of one tool's patterns. A bare `*` is the fallback wherever it stands, and else the file's own is.
    fn pattern_map(&mut self, name: &str, rule: &Value, outer: Option<Verdict>) -> Verdict {
        let (stars, others): (Vec<_>, Vec<_>) =
            verdicts_in(rule).partition(|(pattern, _)| *pattern == "*");
        let has_exceptions = others.iter().any(|(_, verdict)| *verdict == Verdict::Allow);
        let implied = outer
            .max(has_exceptions.then_some(Verdict::Ask))
            .unwrap_or(Verdict::Allow);
        let fallback = stars.last().map_or(implied, |(_, verdict)| *verdict);
        self.order(
            &tool_names::denied_by(name),
            fallback,
            others.into_iter(),
            true,
        )
    }

    fn count(&mut self, names: usize) -> Result<(), Diagnostic> {
        self.names += names;
        if self.names <= MAX_NAMES {
            return Ok(());
        }
        let error = Diagnostic::error(format!(
            "`{}` names more than {MAX_NAMES} tools",
            self.field.key
        ));
        Err(error
            .at(self.field.key_span.clone())
            .with_help("shorten it"))
    }

    fn switches(&mut self, switches: &Map<String, Value>) -> Result<(), Diagnostic> {
        let mut rules = Vec::new();
        for (name, switch) in switches {
            let on = as_switch(switch).ok_or_else(|| {
                expected(self.field, "`true` or `false`").at(self.field.span_of(name))
            })?;
            rules.push((
                name.as_str(),
                if on { Verdict::Allow } else { Verdict::Deny },
            ));
        }
        self.rules(&rules)
    }

    fn permission(&mut self, value: &Value) -> Result<(), Diagnostic> {
        let field = self.field;
        let unclear = |at: &str| expected(field, "`allow`, `ask` or `deny`").at(field.span_of(at));
        let Value::Object(map) = value else {
            return self.rules(&[(
                "*",
                value
                    .as_str()
                    .and_then(verdict)
                    .ok_or_else(|| unclear(""))?,
            )]);
        };
        let mut rules = Vec::new();
        for (key, rule) in map {
            match verdict(key) {
                // Claude Code's form, `deny: [Bash]`.
                Some(Verdict::Allow) => {
                    let (names, _) = self.allow_each(rule)?;
                    self.agent
                        .rights
                        .servers
                        .permitted
                        .extend(names.into_iter().filter(|name| may_be_a_server(name)));
                }
                Some(verdict) => self.limit_each(rule, verdict)?,
                None => {
                    patterns_of(rule)
                        .for_each(|(pattern, verdict)| self.note_pattern(key, pattern, verdict));
                    let verdict = match overall(rule).ok_or_else(|| unclear(key))? {
                        Verdict::Partly if key != "*" && !key.contains(':') => {
                            self.pattern_map(key, rule, map.get("*").and_then(overall))
                        }
                        verdict => verdict,
                    };
                    rules.push((key.as_str(), verdict));
                }
            }
        }
        self.rules(&rules)
    }

    /// Applies verdicts on named tools, where `*` stands for the tools that aren't named.
    fn rules(&mut self, rules: &[(&str, Verdict)]) -> Result<(), Diagnostic> {
        self.count(rules.len())?;
        let (mut named, mut free) = (Vec::new(), BTreeSet::new());
        for &(name, verdict) in rules.iter().filter(|(name, _)| *name != "*") {
            if verdict != Verdict::Deny && may_be_a_server(name) {
                // A question about one gives it only where it is set apart from a `*`.
                let gives = verdict == Verdict::Allow
                    || rules
                        .iter()
                        .any(|&(name, it)| name == "*" && it == Verdict::Deny);
                self.agent
                    .rights
                    .servers
                    .permitted
                    .extend(gives.then(|| name.to_owned()));
                named.extend(tool_names::is_known(name).then(|| name.to_owned()));
            }
            if verdict == Verdict::Allow {
                named.extend(self.allowed_by(name));
                free.extend(self.allowed_by(name));
            } else if let Some((tool, pattern)) = tool_names::with_colon(name) {
                let spared = self.spared_by(tool)?;
                let covers_all = pattern.is_empty() || CATCH_ALL.contains(&pattern);
                // `Bash:rm` means the command, whatever follows it.
                let open_end = if pattern.ends_with('*') || spared.contains("bash") {
                    ""
                } else {
                    " *"
                };
                let verdict = match verdict {
                    Verdict::Partly | Verdict::ByPattern => Verdict::Partly,
                    _ if covers_all => verdict,
                    _ => self.limit_matches(tool, &[format!("{pattern}{open_end}")], verdict),
                };
                self.limit(verdict, &spared);
            } else {
                let spared = self.spared_by(name)?;
                self.limit(verdict, &spared);
                named.extend(self.allowed_by(name));
            }
        }
        self.agent.rights.switched_on.extend(free.iter().cloned());
        self.git.is_named |= free.contains(GIT);
        named.extend(implied_git(|tool| free.contains(tool)).map(str::to_owned));
        for &(_, verdict) in rules.iter().filter(|(name, _)| *name == "*") {
            self.git.is_taken_away |=
                verdict != Verdict::Allow && !named.iter().any(|tool| tool == GIT);
            self.narrow(verdict, &ToolSet::only(&named));
        }
        Ok(())
    }

    fn note_pattern(&mut self, tool: &str, pattern: &str, verdict: Verdict) {
        match verdict {
            Verdict::Deny => self.git.note_denial(tool, pattern),
            Verdict::Ask => self.git.note_question(tool, pattern),
            _ => {}
        }
    }

    /// Narrows the tools that a file names.
    fn limit(&mut self, verdict: Verdict, spared: &ToolSet) {
        self.git.note_limit(spared);
        self.narrow(verdict, spared);
    }

    fn narrow(&mut self, verdict: Verdict, spared: &ToolSet) {
        match verdict {
            Verdict::Allow => {}
            Verdict::Ask | Verdict::Partly | Verdict::ByPattern => {
                let mut spared = spared.clone();
                // `grep` would show the files that a pattern keeps from `read_file`.
                if verdict != Verdict::Ask && !spared.contains("read_file") {
                    spared.narrow(&ToolSet::all_but(["grep"]));
                }
                self.agent.rights.unasked.narrow(&spared);
                self.agent
                    .rights
                    .servers
                    .limits
                    .unasked
                    .push(spared.clone());
                if verdict != Verdict::ByPattern {
                    self.patterns.note_question(&spared);
                }
            }
            Verdict::Deny => {
                self.agent.rights.allowed.narrow(spared);
                self.agent
                    .rights
                    .servers
                    .limits
                    .allowed
                    .push(spared.clone());
            }
        }
    }

    fn allowed_by(&mut self, name: &str) -> Vec<String> {
        // A host may be built without the web.
        if tool_names::is_of_the_web(name) {
            self.other_tool(name);
        }
        match tool_names::meaning(name, self.sense) {
            [] => vec![self.other_tool(name)],
            ours => ours.iter().map(|&tool| tool.to_owned()).collect(),
        }
    }

    /// The tools that a denial of `name` leaves alone. A host's own tools are in no table, so a wildcard and an
    /// unknown name are kept as patterns.
    fn spared_by(&mut self, name: &str) -> Result<ToolSet, Diagnostic> {
        let ours = tool_names::denied_by(name);
        if !ours.is_empty() {
            let mut spared = if name.contains('*') {
                ToolSet::all_but_like(name)
            } else {
                ToolSet::default()
            };
            spared.narrow(&ToolSet::all_but(ours));
            return Ok(spared);
        }
        let is_name = name
            .chars()
            .all(|c| c.is_alphanumeric() || "_-./*:@".contains(c));
        let is_list = name
            .split('/')
            .filter(|part| tool_names::is_known(part))
            .count()
            > 1;
        let help = match tool_names::slip_for(name) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if is_name && !is_list => {
                return Ok(ToolSet::all_but_like(&self.other_tool(name)));
            }
            None => "write tool names, separated by commas".to_owned(),
        };
        let error = Diagnostic::error(format!(
            "`{name}` is not a tool, so limiting it would protect nothing"
        ));
        Err(error.at(self.field.span_of(name)).with_help(help))
    }

    fn other_tool(&mut self, name: &str) -> String {
        // One warning names them all, so it needs no more than a screenful.
        let others = &mut self.agent.other_tools;
        if others.len() < 100 && others.iter().all(|(known, _)| known != name) {
            others.push((name.to_owned(), self.field.span_of(name)));
        }
        name.to_owned()
    }
}

/// A name of ours is no server's, but `git/*` is what Copilot calls all the tools of a server `git`.
fn may_be_a_server(name: &str) -> bool {
    name != "*" && (!tool_names::is_known(name) || name.ends_with("/*"))
}

/// An agent that may read and run anything could have run git.
fn implied_git(is_free: impl Fn(&str) -> bool) -> Option<&'static str> {
    (is_free("read_file") && is_free("bash")).then_some(GIT)
}

/// The patterns in a tool's rule. A catch-all is left out where git's reading commands are let through it.
fn patterns_of(rule: &Value) -> impl Iterator<Item = (&str, Verdict)> {
    let all = Vec::from_iter(verdicts_in(rule));
    let lets_git = git_rights::allow_reading(
        all.iter()
            .filter(|(_, it)| *it == Verdict::Allow)
            .map(|&(it, _)| it),
    );
    all.into_iter()
        .filter(move |(pattern, _)| !(lets_git && CATCH_ALL.contains(pattern)))
}

pub(crate) fn is_bare(field: &Field) -> bool {
    matches!(field.value, Ok(Value::Null)) && (field.text.is_empty() || field.text.starts_with('#'))
}

fn bare(field: &Field, effect: &str, help: &str) -> Option<Diagnostic> {
    let warning = Diagnostic::warning(format!("a bare `{}:` {effect}", field.key));
    Some(warning.at(field.key_span.clone()).with_help(help))
}

fn write_paths(field: &Field, list: &Value) -> Result<Vec<Utf8PathBuf>, Diagnostic> {
    let unclear = || {
        expected(
            field,
            "a list of folders inside the project, such as `[docs, tests/unit]`",
        )
    };
    let strings = as_strings(list).ok_or_else(unclear)?;
    let written = strings
        .iter()
        .flat_map(|text| text.split(','))
        .map(str::trim)
        .filter(|text| !text.is_empty());
    let folder = |written: &str| {
        let path = Utf8Path::new(written.strip_suffix("/**").unwrap_or(written));
        let names = path
            .components()
            .filter(|part| *part != Utf8Component::CurDir);
        let inside = names
            .clone()
            .all(|part| matches!(part, Utf8Component::Normal(_)));
        match inside && !path.as_str().contains(['*', '\\', '\0']) && !path.starts_with("~") {
            true => Ok(names.collect()),
            false => Err(unclear().at(field.span_of(written))),
        }
    };
    written.map(folder).collect()
}
