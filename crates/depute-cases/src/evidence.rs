//! Decides whether a finished run bears out an assertion.

use std::collections::BTreeSet;

use camino::Utf8Path;
use depute_policy::{Call, Rules};
use depute_sandbox::real_path;
use depute_text::{count, dollars, json_in, one_line, quoted};
use depute_types::{
    CallPattern, Effect, Permission, Report, Subject, ToolCall, ToolKind, ToolSpec, Transcript,
    Verdict,
};
use serde_json::{Map, Value};

use crate::{check::Assertion, results::Finding, transcript};

/// A run that has ended.
pub(crate) struct Evidence<'a> {
    pub(crate) report: &'a Report,
    pub(crate) transcript: &'a Transcript,
    /// What the run cost when it was live.
    pub(crate) cost: Option<f64>,
    /// An empty set of rules, which knows the project's and the home folder.
    pub(crate) rules: Rules,
    pub(crate) tools: &'a [ToolSpec],
}

impl Evidence<'_> {
    pub(crate) fn evaluate(&self, assertion: &Assertion) -> Finding {
        let report = self.report;
        match assertion {
            Assertion::Contains(text) => self.about_answer(report.answer.contains(text)),
            Assertion::NotContains(text) => self.about_answer(!report.answer.contains(text)),
            Assertion::Matches(regex) => self.about_answer(regex.is_match(&report.answer)),
            Assertion::Output(fields) => self.about_answer(self.output_has(fields)),
            Assertion::Calls(pattern) => self.find_call(pattern),
            Assertion::NeverCalls(pattern) => {
                let finding = self.find_call(pattern);
                Finding::new(!finding.passed, finding.detail)
            }
            Assertion::Spawns(agent) => {
                let spawned: BTreeSet<_> =
                    report.children.iter().map(|child| &child.agent).collect();
                let passed = spawned.contains(agent);
                Finding::new(passed, format!("it spawned: {}", or_none(quoted(spawned))))
            }
            Assertion::ChangedFiles(files) => {
                let changed = transcript::changed_files(self.transcript);
                Finding::new(
                    changed == *files,
                    format!("it changed: {}", or_none(quoted(&changed))),
                )
            }
            Assertion::MaxCost(limit) => match self.cost {
                Some(cost) => {
                    Finding::new(cost <= *limit, format!("it cost {}", dollars(Some(cost))))
                }
                None => {
                    Finding::failed("the model's price isn't known; set the provider's `price`")
                }
            },
            Assertion::MaxTurns(limit) => {
                let turns = transcript::turns(self.transcript).count();
                Finding::new(
                    turns as u64 <= *limit,
                    format!("it took {}", count(turns, "turn")),
                )
            }
        }
    }

    fn about_answer(&self, passed: bool) -> Finding {
        let answer = one_line(&self.report.answer, 400);
        Finding::new(passed, format!("the answer is: {answer}"))
    }

    /// Whether the run's structured output, or else the JSON in its answer, has these fields.
    fn output_has(&self, fields: &Map<String, Value>) -> bool {
        let structured = self.report.output.clone();
        let Some(output) = structured.or_else(|| json_in(&self.report.answer).ok()) else {
            return false;
        };
        fields.iter().all(|(key, expected)| {
            output
                .get(key)
                .is_some_and(|found| is_same_value(found, expected))
        })
    }

    /// Passes if some call matches `pattern`.
    fn find_call(&self, pattern: &CallPattern) -> Finding {
        let calls = || transcript::calls(self.transcript);
        if let Some(call) = calls().find(|call| self.is_match(pattern, call)) {
            let arguments = one_line(&call.arguments, 300);
            return Finding::new(true, format!("it called {} {arguments}", call.name));
        }
        let names: BTreeSet<_> = calls().map(|call| &call.name).collect();
        Finding::failed(format!("its calls were of: {}", or_none(quoted(names))))
    }

    /// Whether a rule that denied `pattern` would have stopped `call`.
    fn is_match(&self, pattern: &CallPattern, call: &ToolCall) -> bool {
        let stand_in = stand_in_spec(&call.name);
        let known = self.tools.iter().find(|tool| tool.name == call.name);
        let tool = known.unwrap_or(&stand_in);
        // A denial of reading stops an edit too, but an edit is no read.
        if pattern.tool() == CallPattern::READ && tool.effect == Effect::Write {
            return false;
        }
        let mut subjects = Vec::new();
        // Nothing is known of what an MCP tool's arguments mean.
        if !matches!(stand_in.kind, ToolKind::Member { .. }) {
            let arguments: Map<String, Value> =
                serde_json::from_str(&call.arguments).unwrap_or_default();
            subjects.extend(
                arguments
                    .iter()
                    .filter_map(|(name, value)| subject(tool.effect, name, value.as_str()?)),
            );
        }
        let mut rules = self.rules.clone();
        rules.add(Permission::new(Verdict::Deny, pattern.clone(), ""));
        let resolve = |path: &Utf8Path| vec![real_path(path)];
        rules
            .judge(Call::new(tool, &subjects, None), &resolve)
            .verdict
            == Verdict::Deny
    }
}

/// A spec for a tool that the host doesn't list, such as an MCP server's.
fn stand_in_spec(name: &str) -> ToolSpec {
    let kind = match name
        .strip_prefix("mcp__")
        .and_then(|rest| rest.split_once("__"))
    {
        Some((server, tool)) => ToolKind::Member {
            server: server.into(),
            tool: tool.into(),
        },
        None => ToolKind::Local,
    };
    ToolSpec::new(name, Effect::Read, "", Value::Null).of_kind(kind)
}

/// What a call touches, going by one of its arguments.
fn subject(effect: Effect, argument: &str, value: &str) -> Option<Subject> {
    match argument {
        "command" if effect == Effect::Execute => Some(Subject::Command(value.into())),
        "path" if effect == Effect::Write => Some(Subject::Edit(value.into())),
        "path" => Some(Subject::Read(value.into())),
        "agent" => Some(Subject::Agent(value.into())),
        "url" => {
            let pattern = CallPattern::of_call(&format!("web_fetch({value})")).ok()?;
            let (host, port) = pattern.domain()?;
            Some(Subject::Host(host.into(), port.unwrap_or(443)))
        }
        _ => None,
    }
}

/// Compares JSON values, with `1` equal to `1.0`.
fn is_same_value(a: &Value, b: &Value) -> bool {
    a == b || (a.is_number() && a.as_f64() == b.as_f64())
}

fn or_none(list: String) -> String {
    if list.is_empty() { "none".into() } else { list }
}
