#![allow(missing_docs, clippy::unwrap_used, clippy::panic)]

mod against_bash;
mod agents;
mod choices;
mod commands;
mod paths;
mod properties;

use camino::{Utf8Path, Utf8PathBuf};
use depute_policy::{Call, GrantRule, Rules, Ruling};
use depute_types::{CallPattern, Effect, Permission, Subject, ToolKind, ToolSpec, Verdict};
use proptest::test_runner::{Config, RngSeed};

/// Each is a verdict and a rule, as in `deny read(.env)`.
fn rules(written: &[&str]) -> Rules {
    let mut rules = Rules::new("/work/app", "/home/me");
    for (verdict, calls) in written.iter().map(|rule| rule.split_once(' ').unwrap()) {
        let verdict = serde_json::from_value(verdict.into()).unwrap();
        rules.add(Permission::new(verdict, calls.parse().unwrap(), "here"));
    }
    rules
}

/// The only link is `link`, which leads to `.env`.
fn names(path: &Utf8Path) -> Vec<Utf8PathBuf> {
    let plain = path
        .iter()
        .fold(Utf8PathBuf::new(), |plain, name| match name {
            ".." => plain.parent().unwrap().into(),
            _ => plain.join(name),
        });
    [plain]
        .into_iter()
        .chain(path.ends_with("link").then(|| "/work/app/.env".into()))
        .collect()
}

/// The tool and the subject of a call such as `read(a)`.
fn parts(call: &str) -> (ToolSpec, Vec<Subject>) {
    let call = CallPattern::of_call(call).unwrap();
    let text = call.pattern().unwrap_or_default();
    let (name, effect, subject) = match call.tool() {
        "bash" => ("bash", Effect::Execute, Some(Subject::Command(text.into()))),
        "read" => ("read_file", Effect::Read, Some(Subject::Read(text.into()))),
        "edit" => ("edit_file", Effect::Write, Some(Subject::Edit(text.into()))),
        "spawn_agent" => (
            "spawn_agent",
            Effect::Read,
            Some(Subject::Agent(text.into())),
        ),
        other => (other, Effect::Execute, None),
    };
    let member = name
        .strip_prefix("mcp__")
        .and_then(|rest| rest.split_once("__"));
    let kind = member.map_or(ToolKind::Local, |(server, tool)| ToolKind::Member {
        server: server.into(),
        tool: tool.into(),
    });
    (
        ToolSpec::new(name, effect, "", Default::default()).of_kind(kind),
        subject.into_iter().collect(),
    )
}

fn ruling(rules: &Rules, call: &str, yes: bool) -> Ruling {
    let (tool, subjects) = parts(call);
    let asked = (tool.effect == Effect::Execute && !yes).then_some(GrantRule::Command);
    rules.judge(Call::new(&tool, &subjects, asked), &names)
}

fn command(rules: &Rules, script: &str, yes: bool) -> Verdict {
    let (tool, subjects) = (parts("bash").0, [Subject::Command(script.into())]);
    rules
        .judge(
            Call::new(&tool, &subjects, (!yes).then_some(GrantRule::Command)),
            &names,
        )
        .verdict
}

fn config(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
