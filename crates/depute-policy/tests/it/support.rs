//! Builds rules and calls from short texts.

use camino::{Utf8Path, Utf8PathBuf};
use depute_definition::{Origin, Reading};
use depute_policy::{Call, GrantRule, Rules, Ruling};
use depute_types::{
    CallPattern, Effect, Permission, Restrictions, Subject, ToolKind, ToolSpec, Verdict,
};
use proptest::test_runner::{Config, RngSeed};

/// Whether the user has approved commands beforehand.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Asking,
    AutoApproving,
}

/// The rules of a user whose project is `/work/app`. Each is written as in `deny read(.env)`.
pub(crate) fn rules(written: &[&str]) -> Rules {
    let mut rules = Rules::new("/work/app", "/home/me");
    for rule in written {
        let (verdict, calls) = rule.split_once(' ').unwrap();
        let verdict = serde_json::from_value(verdict.into()).unwrap();
        rules.add(Permission::new(verdict, calls.parse().unwrap(), "here"));
    }
    rules
}

/// The restrictions of an agent whose file has these fields.
pub(crate) fn restrictions(fields: &str) -> Restrictions {
    let reading = Reading::of(&format!("---\nname: a\n{fields}\n---\n"), Origin::native());
    reading.definition.unwrap().restrictions()
}

/// The names of a path in a file system whose only link is `link`, which leads to `.env`.
pub(crate) fn names(path: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut normalised = Utf8PathBuf::new();
    for name in path {
        match name {
            ".." => assert!(normalised.pop()),
            _ => normalised.push(name),
        }
    }
    let mut names = vec![normalised];
    if path.ends_with("link") {
        names.push("/work/app/.env".into());
    }
    names
}

/// A tool call that owns its parts.
pub(crate) struct TestCall {
    tool: ToolSpec,
    subjects: Vec<Subject>,
}

impl TestCall {
    /// Reads a call that is written as a rule is, such as `read(a)`.
    pub(crate) fn parse(call: &str) -> Self {
        let call = CallPattern::of_call(call).unwrap();
        let text = call.pattern().unwrap_or_default();
        match call.tool() {
            "bash" => Self::script(text),
            "read" => Self::new("read_file", Effect::Read, vec![Subject::Read(text.into())]),
            "edit" => Self::new("edit_file", Effect::Write, vec![Subject::Edit(text.into())]),
            "spawn_agent" => Self::new(
                "spawn_agent",
                Effect::Read,
                vec![Subject::Agent(text.into())],
            ),
            other => Self::new(other, Effect::Execute, Vec::new()),
        }
    }

    pub(crate) fn script(script: &str) -> Self {
        Self::new(
            "bash",
            Effect::Execute,
            vec![Subject::Command(script.into())],
        )
    }

    fn new(name: &str, effect: Effect, subjects: Vec<Subject>) -> Self {
        let mut tool = ToolSpec::new(name, effect, "", Default::default());
        if let Some((server, member)) = name
            .strip_prefix("mcp__")
            .and_then(|rest| rest.split_once("__"))
        {
            tool = tool.of_kind(ToolKind::Member {
                server: server.into(),
                tool: member.into(),
            });
        }
        Self { tool, subjects }
    }

    pub(crate) fn in_mode(&self, mode: Mode) -> Call<'_> {
        let needs_approval = self.tool.effect == Effect::Execute && mode == Mode::Asking;
        Call::new(
            &self.tool,
            &self.subjects,
            needs_approval.then_some(GrantRule::Command),
        )
    }
}

pub(crate) fn ruling(rules: &Rules, call: &str, mode: Mode) -> Ruling {
    rules.judge(TestCall::parse(call).in_mode(mode), &names)
}

pub(crate) fn script_verdict(rules: &Rules, script: &str, mode: Mode) -> Verdict {
    rules
        .judge(TestCall::script(script).in_mode(mode), &names)
        .verdict
}

/// The verdict on an agent's call, by its restrictions and the user's rules together.
pub(crate) fn agent_verdict(
    user_rules: Rules,
    agent: &Restrictions,
    call: &str,
    mode: Mode,
) -> Verdict {
    let test_call = TestCall::parse(call);
    let mut call = test_call.in_mode(mode);
    if !agent.allows(&call.tool.name) {
        return Verdict::Deny;
    }
    if agent.always_asks_for(&call.tool.name) {
        call.asked = Some(GrantRule::AgentFile);
    }
    user_rules.within(agent).judge(call, &names).verdict
}

/// A repeatable run of so many cases, unless `PROPTEST_CASES` asks for another number.
pub(crate) fn proptest_config(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
