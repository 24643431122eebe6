//! The restricting keys. Each can only narrow the rights, and what isn't understood is an error.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use depute_frontmatter::{Diagnostic, Field};
use depute_types::{ToolSet, text};
use serde_json::{Map, Value};

use crate::{
    Definition,
    keys::{Restriction, fold, same_word},
    tool_names::{self, Sense},
    values::{self, as_strings, as_switch, expected},
};

const MODES: &[&str] = &["plan", "default", "manual", "acceptEdits", "auto", "dontAsk", "bypassPermissions"];
const CATCH_ALL: &[&str] = &["*", "**", "**/*"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Allow,
    Ask,
    Deny,
}

/// One field's restriction, being applied to an agent.
pub(crate) struct Narrowing<'a> {
    pub(crate) field: &'a Field,
    pub(crate) agent: &'a mut Definition,
    /// How this file's dialect reads a name that it allows.
    pub(crate) sense: Sense,
}

impl Narrowing<'_> {
    /// Gives a warning if there is one.
    pub(crate) fn apply(&mut self, restriction: Restriction) -> Result<Option<Diagnostic>, Diagnostic> {
        let field = self.field;
        match (restriction, values::of(field)?) {
            (Restriction::Tools, Value::Null) if field.text.is_empty() || field.text.starts_with('#') => {
                let warning = Diagnostic::warning(format!("a bare `{}:` gives every tool", field.key));
                let help = "write `[]` for none, or `null` to say that you mean all";
                return Ok(Some(warning.at(field.key_span.clone()).with_help(help)));
            }
            (Restriction::Tools | Restriction::Disallowed | Restriction::Permission, Value::Null) => {}
            (Restriction::Tools, Value::Object(switches)) => self.switches(switches)?,
            (Restriction::Tools, list) => self.allow_only(list)?,
            (Restriction::Disallowed, list) => self.limit_each(list, Verdict::Deny)?,
            (Restriction::ReadOnly, _) => self.agent.rights.read_only |= values::switch(field)?,
            (Restriction::Permission, rules) => self.permission(rules)?,
            (Restriction::PermissionMode, mode) => {
                let written = mode.as_str().unwrap_or(&field.text);
                let mode = MODES.iter().find(|mode| same_word(mode, written)).ok_or_else(|| {
                    expected(field, "").with_help(text::suggest(written, MODES.iter().copied()))
                })?;
                self.agent.rights.read_only |= *mode == "plan";
            }
            (Restriction::WritePaths, list) => {
                self.agent.rights.write_paths = Some(write_paths(field, list)?)
            }
        }
        Ok(None)
    }

    fn allow_only(&mut self, list: &Value) -> Result<(), Diagnostic> {
        let (mut free, mut patterned, mut everything) = (Vec::new(), Vec::new(), false);
        for (name, has_pattern) in self.items(list)? {
            match name {
                "*" => everything = true,
                _ if has_pattern => patterned.extend(self.allowed_by(name)),
                _ => free.extend(self.allowed_by(name)),
            }
        }
        let rights = &mut self.agent.rights;
        rights.unasked.narrow(&ToolSet::all_but(patterned.iter().filter(|tool| !free.contains(tool))));
        if !everything {
            rights.listed = free.into_iter().chain(patterned).collect();
            rights.allowed.narrow(&ToolSet::only(&rights.listed));
        }
        Ok(())
    }

    fn limit_each(&mut self, list: &Value, verdict: Verdict) -> Result<(), Diagnostic> {
        for (name, has_pattern) in self.items(list)? {
            self.rules(&[(name, if has_pattern { Verdict::Ask } else { verdict })])?;
        }
        Ok(())
    }

    fn switches(&mut self, switches: &Map<String, Value>) -> Result<(), Diagnostic> {
        let mut rules = Vec::new();
        for (name, switch) in switches {
            let on = as_switch(switch)
                .ok_or_else(|| expected(self.field, "`true` or `false`").at(self.field.span_of(name)))?;
            rules.push((name.as_str(), if on { Verdict::Allow } else { Verdict::Deny }));
        }
        self.rules(&rules)
    }

    fn permission(&mut self, value: &Value) -> Result<(), Diagnostic> {
        let field = self.field;
        let unclear = |at: &str| expected(field, "`allow`, `ask` or `deny`").at(field.span_of(at));
        let Value::Object(map) = value else {
            return self.rules(&[("*", value.as_str().and_then(verdict).ok_or_else(|| unclear(""))?)]);
        };
        let mut rules = Vec::new();
        for (key, rule) in map {
            match verdict(key) {
                // Claude Code's form, `deny: [Bash]`.
                Some(Verdict::Allow) => drop(self.items(rule)?),
                Some(verdict) => self.limit_each(rule, verdict)?,
                None => rules.push((key.as_str(), overall(rule).ok_or_else(|| unclear(key))?)),
            }
        }
        self.rules(&rules)
    }

    /// Applies verdicts on named tools, where `*` stands for the tools that aren't named.
    fn rules(&mut self, rules: &[(&str, Verdict)]) -> Result<(), Diagnostic> {
        let mut named = Vec::new();
        for &(name, verdict) in rules.iter().filter(|(name, _)| *name != "*") {
            if verdict == Verdict::Allow {
                named.extend(self.allowed_by(name));
            } else {
                let tools = self.denied_by(name)?;
                self.narrow(verdict, &ToolSet::all_but(&tools));
                named.extend(self.allowed_by(name));
            }
        }
        for &(_, verdict) in rules.iter().filter(|(name, _)| *name == "*") {
            self.narrow(verdict, &ToolSet::only(&named));
        }
        Ok(())
    }

    fn narrow(&mut self, verdict: Verdict, spared: &ToolSet) {
        match verdict {
            Verdict::Allow => {}
            Verdict::Ask => self.agent.rights.unasked.narrow(spared),
            Verdict::Deny => self.agent.rights.allowed.narrow(spared),
        }
    }

    fn allowed_by(&mut self, name: &str) -> Vec<String> {
        match tool_names::meaning(name, self.sense) {
            [] => vec![self.other_tool(name)],
            ours => ours.iter().map(|&tool| tool.to_owned()).collect(),
        }
    }

    fn denied_by(&mut self, name: &str) -> Result<Vec<String>, Diagnostic> {
        let ours = tool_names::denied_by(name);
        if !ours.is_empty() {
            return Ok(ours.into_iter().map(str::to_owned).collect());
        }
        let is_name = name.chars().all(|c| c.is_alphanumeric() || "_-./*:@".contains(c));
        let help = match tool_names::slip_for(name) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if is_name => return Ok(vec![self.other_tool(name)]),
            None => "write tool names, separated by commas".to_owned(),
        };
        let error =
            Diagnostic::error(format!("`{name}` is not a tool, so limiting it would protect nothing"));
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

    /// The names in a list or a string, each with whether a pattern such as `(git:*)` limits it.
    fn items<'v>(&self, list: &'v Value) -> Result<Vec<(&'v str, bool)>, Diagnostic> {
        let unclear = || expected(self.field, "a list of tool names, such as `[read_file, grep]`");
        let strings = as_strings(list).ok_or_else(unclear)?;
        // YAML splits `[Bash(a, b)]` at the comma, so the depth carries over between strings.
        let (mut items, mut depth) = (Vec::<(&str, bool)>::new(), 0_usize);
        for piece in strings.iter().flat_map(|text| text.split_inclusive([',', '(', ')'])) {
            let (words, pattern) = (piece.trim_end_matches([',', '(', ')']), depth > 0);
            if pattern {
                items.last_mut().ok_or_else(unclear)?.1 |= !CATCH_ALL.contains(&words.trim());
            } else {
                let names =
                    words.split_whitespace().map(|name| name.trim_matches(|c| "\"'“”‘’`;".contains(c)));
                items.extend(names.filter(|name| !matches!(*name, "" | "-")).map(|name| (name, false)));
            }
            depth += usize::from(piece.ends_with('('));
            depth = depth.checked_sub(usize::from(piece.ends_with(')'))).ok_or_else(unclear)?;
        }
        if depth == 0 { Ok(items) } else { Err(unclear()) }
    }
}

fn verdict(word: &str) -> Option<Verdict> {
    match fold(word).as_str() {
        "allow" => Some(Verdict::Allow),
        "ask" => Some(Verdict::Ask),
        "deny" => Some(Verdict::Deny),
        _ => None,
    }
}

/// One verdict for a tool's rule. We don't match patterns, so a rule that depends on them asks.
fn overall(rule: &Value) -> Option<Verdict> {
    let Value::Object(patterns) = rule else { return verdict(rule.as_str()?) };
    let verdicts = patterns.values().map(|word| verdict(word.as_str()?)).collect::<Option<Vec<_>>>()?;
    let covers_all = patterns.keys().any(|pattern| CATCH_ALL.contains(&pattern.as_str()));
    Some(match (verdicts.iter().min(), verdicts.iter().max()) {
        (Some(Verdict::Deny), _) if covers_all => Verdict::Deny,
        (_, Some(Verdict::Allow)) if covers_all => Verdict::Allow,
        (None, _) => Verdict::Allow,
        _ => Verdict::Ask,
    })
}

fn write_paths(field: &Field, list: &Value) -> Result<Vec<Utf8PathBuf>, Diagnostic> {
    let unclear = || expected(field, "a list of folders inside the project, such as `[docs, tests/unit]`");
    let strings = as_strings(list).ok_or_else(unclear)?;
    let written =
        strings.iter().flat_map(|text| text.split(',')).map(str::trim).filter(|text| !text.is_empty());
    let folder = |written: &str| {
        let path = Utf8Path::new(written.strip_suffix("/**").unwrap_or(written));
        let names = path.components().filter(|part| *part != Utf8Component::CurDir);
        let inside = names.clone().all(|part| matches!(part, Utf8Component::Normal(_)));
        match inside && !path.as_str().contains(['*', '\\', '\0']) && !path.starts_with("~") {
            true => Ok(names.collect()),
            false => Err(unclear().at(field.span_of(written))),
        }
    };
    written.map(folder).collect()
}
