//! What a case expects, and whether a run bears that out.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use depute_policy::{Call, Rules};
use depute_text::{dollars, json_in, of_json, one_line, quoted, suggest};
use depute_types::{
    CallPattern, Effect, Message, Permission, Report, SPAWN_AGENT, Subject, ToolCall, ToolKind,
    ToolSpec, Transcript, Verdict,
};
use regex::{Regex, RegexBuilder};
use serde_json::{Map, Value};

use crate::case::Known;

const KINDS: [&str; 12] = [
    "contains",
    "not_contains",
    "matches",
    "output",
    "calls",
    "never_calls",
    "spawns",
    "changed_files",
    "command",
    "max_cost",
    "max_turns",
    "judge",
];

#[derive(Debug)]
pub(crate) struct Check {
    /// As it was written.
    pub(crate) text: String,
    pub(crate) kind: Kind,
}

#[derive(Debug)]
pub(crate) enum Kind {
    /// With whether it is wanted, as for the next.
    Contains(String, bool),
    Calls(CallPattern, bool),
    Matches(Regex),
    Output(Map<String, Value>),
    Spawns(String),
    ChangedFiles(BTreeSet<Utf8PathBuf>),
    MaxCost(f64),
    MaxTurns(u64),
    Command(String),
    Judge(String),
}

/// A run that has ended.
pub(crate) struct Evidence<'a> {
    pub(crate) report: &'a Report,
    pub(crate) record: &'a Transcript,
    /// What the live run cost.
    pub(crate) cost: Option<f64>,
    pub(crate) rules: &'a Rules,
    pub(crate) tools: &'a [ToolSpec],
}

/// Whether a check holds, and what was found.
pub(crate) type Finding = (bool, String);

impl Check {
    /// `line` is the one that it stands on, since YAML would take `1.10` for `1.1`, and `issue #12` for `issue`.
    pub(crate) fn read(
        kind: &str,
        wanted: &Value,
        line: &str,
        known: &Known<'_>,
    ) -> Result<Self, String> {
        let written = line
            .trim_start_matches([' ', '\t', '-'])
            .strip_prefix(kind)
            .and_then(|it| it.strip_prefix(':'))
            .unwrap_or_default()
            .trim();
        let (written, comment) = written
            .split_once(" #")
            .filter(|_| !written.starts_with(['"', '\'']))
            .unwrap_or((written, ""));
        if comment.starts_with(|it: char| !it.is_whitespace()) {
            return Err(format!(
                "what follows ` #` would be a comment; put the text of `{kind}` in quotes"
            ));
        }
        let written = written.trim_end();
        let takes = |what: &str| format!("`{kind}` takes {what}");
        let text = || match wanted {
            Value::String(text) if !text.trim().is_empty() => Ok(text.clone()),
            Value::Number(_) | Value::Bool(_) if !written.is_empty() => Ok(written.into()),
            _ => Err(takes("one text; put it in quotes")),
        };
        let files = |all: &Vec<Value>| {
            all.iter()
                .map(|it| Some(it.as_str()?.trim_start_matches("./").into()))
                .collect::<Option<_>>()
        };
        let read = match kind {
            "contains" | "not_contains" => Kind::Contains(text()?, kind == "contains"),
            "calls" | "never_calls" => Kind::Calls(pattern(&text()?, known)?, kind == "calls"),
            "matches" => Kind::Matches(
                RegexBuilder::new(&text()?)
                    .build()
                    .map_err(|error| one_line(&error.to_string(), 300))?,
            ),
            "output" => Kind::Output(
                wanted
                    .as_object()
                    .filter(|it| !it.is_empty())
                    .ok_or_else(|| takes("keys and values"))?
                    .clone(),
            ),
            "spawns" => Kind::Spawns(known.agent(&text()?)?),
            "changed_files" => {
                let one = wanted.is_string().then(|| vec![wanted.clone()]);
                Kind::ChangedFiles(
                    wanted
                        .as_array()
                        .or(one.as_ref())
                        .and_then(files)
                        .ok_or_else(|| takes("a list of paths, or `[]`"))?,
                )
            }
            "max_cost" => Kind::MaxCost(
                wanted
                    .as_f64()
                    .filter(|it| *it >= 0.0)
                    .ok_or_else(|| takes("dollars, such as 0.05"))?,
            ),
            "max_turns" => Kind::MaxTurns(wanted.as_u64().ok_or_else(|| takes("a whole number"))?),
            "command" => Kind::Command(text()?),
            "judge" => Kind::Judge(text()?),
            _ => return Err(format!("`{kind}` is not a check; {}", suggest(kind, KINDS))),
        };
        Ok(Self {
            text: format!("{kind}: {}", of_json(wanted)),
            kind: read,
        })
    }

    /// `None` for a check that must run something.
    pub(crate) fn find(&self, run: &Evidence<'_>) -> Option<Finding> {
        let (report, listed) = (run.report, |text: String| {
            if text.is_empty() { "none".into() } else { text }
        });
        let answer = || format!("the answer is: {}", one_line(&report.answer, 400));
        Some(match &self.kind {
            Kind::Contains(text, is_wanted) => {
                (report.answer.contains(text) == *is_wanted, answer())
            }
            Kind::Matches(pattern) => (pattern.is_match(&report.answer), answer()),
            Kind::Output(wanted) => {
                let output = report
                    .output
                    .clone()
                    .or_else(|| json_in(&report.answer).ok());
                (
                    output.is_some_and(|output| {
                        wanted.iter().all(|(key, value)| {
                            output.get(key).is_some_and(|found| is_same(found, value))
                        })
                    }),
                    answer(),
                )
            }
            Kind::Calls(pattern, is_wanted) => {
                match calls(run.record).find(|call| run.is_match(pattern, call)) {
                    Some(call) => (
                        *is_wanted,
                        format!("it called {} {}", call.name, one_line(&call.arguments, 300)),
                    ),
                    None => (
                        !is_wanted,
                        format!(
                            "its calls were of: {}",
                            listed(quoted(BTreeSet::from_iter(
                                calls(run.record).map(|it| &it.name)
                            )))
                        ),
                    ),
                }
            }
            Kind::Spawns(agent) => {
                let spawned = BTreeSet::from_iter(report.children.iter().map(|child| &child.agent));
                (
                    spawned.contains(agent),
                    format!("it spawned: {}", listed(quoted(spawned))),
                )
            }
            Kind::ChangedFiles(files) => (
                report.changed_files == *files,
                format!("it changed: {}", listed(quoted(&report.changed_files))),
            ),
            Kind::MaxCost(most) => match run.cost {
                Some(cost) => (cost <= *most, format!("it cost {}", dollars(Some(cost)))),
                None => (
                    false,
                    "the model's price isn't known; set the provider's `price`".into(),
                ),
            },
            Kind::MaxTurns(most) => {
                let turns = replies(run.record).count() as u64;
                (
                    turns <= *most,
                    format!("it took {}", depute_text::count(turns as usize, "turn")),
                )
            }
            Kind::Command(_) | Kind::Judge(_) => return None,
        })
    }
}

/// A rule about no tool would hold of any run.
fn pattern(text: &str, known: &Known<'_>) -> Result<CallPattern, String> {
    let tools = known.tools;
    let pattern: CallPattern = text.parse().map_err(|error| format!("{error}"))?;
    let agent = pattern
        .pattern()
        .filter(|name| pattern.tool() == SPAWN_AGENT && !name.contains('*'));
    agent.map(|name| known.agent(name)).transpose()?;
    let is_known = [CallPattern::READ, CallPattern::EDIT, SPAWN_AGENT].contains(&pattern.tool())
        || tools.iter().any(|tool| {
            pattern.limits_tool(tool) || pattern.tool().starts_with(&format!("{}__", tool.name))
        });
    let hint = || {
        suggest(
            pattern.tool(),
            tools
                .iter()
                .map(|tool| tool.name.as_str())
                .chain([SPAWN_AGENT]),
        )
    };
    if is_known {
        Ok(pattern)
    } else {
        Err(format!(
            "`{text}` is about no tool that is here; {}",
            hint()
        ))
    }
}

fn is_same(one: &Value, other: &Value) -> bool {
    one == other || (one.is_number() && one.as_f64() == other.as_f64())
}

pub(crate) fn replies(agent: &Transcript) -> impl Iterator<Item = &depute_types::AssistantMessage> {
    agent.messages.iter().filter_map(|message| {
        if let Message::Assistant(reply) = &**message {
            Some(reply)
        } else {
            None
        }
    })
}

/// Those of the run and its children, whether or not they were let run.
pub(crate) fn calls(run: &Transcript) -> impl Iterator<Item = &ToolCall> {
    run.agents()
        .flat_map(replies)
        .flat_map(|reply| &reply.calls)
}

impl Evidence<'_> {
    /// Whether a rule that denied such calls would have stopped this one.
    fn is_match(&self, pattern: &CallPattern, call: &ToolCall) -> bool {
        let member = call
            .name
            .strip_prefix("mcp__")
            .and_then(|it| it.split_once("__"));
        let kind = member.map_or(ToolKind::Local, |(server, tool)| ToolKind::Member {
            server: server.into(),
            tool: tool.into(),
        });
        let other = ToolSpec::new(&call.name, Effect::Read, "", Value::Null).of_kind(kind);
        let tool = self
            .tools
            .iter()
            .find(|tool| tool.name == call.name)
            .unwrap_or(&other);
        // A denial of reading stops an edit too, but an edit is no read.
        if pattern.tool() == CallPattern::READ && tool.effect == Effect::Write {
            return false;
        }
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        let host = |url: &str| {
            CallPattern::of_call(&format!("web_fetch({url})"))
                .ok()?
                .domain()
                .map(|(host, port)| Subject::Host(host.into(), port.unwrap_or(443)))
        };
        let subject = |(name, value): (&String, &Value)| match (name.as_str(), value.as_str()?) {
            _ if member.is_some() => None,
            ("command", script) if tool.effect == Effect::Execute => {
                Some(Subject::Command(script.into()))
            }
            ("path", path) if tool.effect == Effect::Write => Some(Subject::Edit(path.into())),
            ("path", path) => Some(Subject::Read(path.into())),
            ("agent", agent) => Some(Subject::Agent(agent.into())),
            ("url", url) => host(url),
            _ => None,
        };
        let (subjects, mut rules) = (
            Vec::from_iter(
                arguments
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter_map(subject),
            ),
            self.rules.clone(),
        );
        rules.add(Permission::new(Verdict::Deny, pattern.clone(), ""));
        rules
            .judge(Call::new(tool, &subjects, None), &|path| {
                vec![depute_sandbox::real_path(path)]
            })
            .verdict
            == Verdict::Deny
    }
}
