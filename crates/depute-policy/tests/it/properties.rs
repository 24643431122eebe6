//! Properties that hold for any rules, agent and call.

use depute_policy::Rules;
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::select,
};

use crate::support::{Mode, agent_verdict, proptest_config, restrictions, rules};

const COMMANDS: &[&str] = &[
    "git *",
    "git push *",
    "git diff:*",
    "ls",
    "rm *",
    "*",
    "* x",
    "sh *",
    "env *",
];
const PATHS: &[&str] = &[".env", "docs/**", "*.md", "link", "x", "*", "/docs"];
const CALLED_COMMANDS: &[&str] = &[
    "git diff",
    "git push x",
    "ls",
    "rm x",
    "ls > x",
    "ls < .env",
    "env ls",
    "sh -c ls",
    "$X",
    "A=1 ls",
];
const CALLED_PATHS: &[&str] = &[".env", "docs/a.md", "link", "x"];

fn one_of(texts: &'static [&'static str]) -> impl Strategy<Value = &'static str> {
    select(texts)
}

/// `tool(pattern)`, for any of the tools and patterns.
fn with_pattern(
    tools: &'static [&'static str],
    patterns: &'static [&'static str],
) -> impl Strategy<Value = String> {
    (one_of(tools), one_of(patterns)).prop_map(|(tool, pattern)| format!("{tool}({pattern})"))
}

fn rule() -> impl Strategy<Value = String> {
    prop_oneof![
        with_pattern(&["bash"], COMMANDS),
        with_pattern(&["read", "edit", "write"], PATHS),
        one_of(&["bash", "read", "edit"]).prop_map(str::to_owned),
    ]
}

fn user_rules() -> impl Strategy<Value = Vec<String>> {
    let verdict = one_of(&["allow", "allow", "allow", "ask", "deny"]);
    let rule = (verdict, rule()).prop_map(|(verdict, rule)| format!("{verdict} {rule}"));
    vec(rule, 0..4)
}

fn call() -> impl Strategy<Value = String> {
    let script = vec(one_of(CALLED_COMMANDS), 1..3)
        .prop_map(|commands| format!("bash({})", commands.join(" && ")));
    prop_oneof![script, with_pattern(&["read", "edit"], CALLED_PATHS)]
}

fn mode() -> impl Strategy<Value = Mode> {
    select(vec![Mode::Asking, Mode::AutoApproving])
}

/// An item of an agent's `tools` or `disallowedTools`.
fn listed_tool() -> impl Strategy<Value = String> {
    prop_oneof![
        with_pattern(&["Bash"], COMMANDS),
        with_pattern(&["Read", "Edit"], PATHS)
    ]
}

/// The inside of a map from patterns to verdicts, in any order.
fn permission_map(patterns: &'static [&'static str]) -> impl Strategy<Value = String> {
    btree_map(one_of(patterns), one_of(&["allow", "ask", "deny"]), 0..4)
        .prop_map(|map| {
            map.iter()
                .map(|(pattern, verdict)| format!("'{pattern}': {verdict}"))
                .collect::<Vec<_>>()
        })
        .prop_shuffle()
        .prop_map(|entries| entries.join(", "))
}

/// Two versions of the fields of one agent's file.
#[derive(Debug)]
struct AgentFields {
    with_patterns: String,
    without_patterns: String,
}

prop_compose! {
    fn agent()(
        listed in vec(listed_tool(), 1..4),
        denied in vec(listed_tool(), 0..2),
        bash in permission_map(COMMANDS),
        edit in permission_map(PATHS),
    ) -> AgentFields {
        let tools: Vec<&str> = listed.iter().filter_map(|item| item.split('(').next()).collect();
        let permission = format!("permission: {{bash: {{{bash}}}, edit: {{{edit}}}}}");
        AgentFields {
            with_patterns: format!(
                "tools: '{}'\ndisallowedTools: '{}'\n{permission}",
                listed.join(", "),
                denied.join(", ")
            ),
            without_patterns: format!("tools: {}", tools.join(", ")),
        }
    }
}

fn parse(written: &[String]) -> Rules {
    let written: Vec<&str> = written.iter().map(String::as_str).collect();
    rules(&written)
}

proptest! {
    #![proptest_config(proptest_config(1000))]

    #[test]
    fn adding_a_denial_never_allows_more(
        mut written in user_rules(),
        denial in rule(),
        position in 0..4_usize,
        fields in agent(),
        has_fields: bool,
        call in call(),
        mode in mode(),
    ) {
        let agent = restrictions(if has_fields { &fields.with_patterns } else { "" });
        let before = agent_verdict(parse(&written), &agent, &call, mode);
        written.insert(position.min(written.len()), format!("deny {denial}"));
        prop_assert!(agent_verdict(parse(&written), &agent, &call, mode) >= before);
    }

    #[test]
    fn no_agent_file_allows_more_than_it_does_without_its_patterns(
        written in user_rules(),
        fields in agent(),
        call in call(),
        mode in mode(),
    ) {
        let verdict = |fields| agent_verdict(parse(&written), &restrictions(fields), &call, mode);
        prop_assert!(verdict(&fields.with_patterns) >= verdict(&fields.without_patterns));
    }
}
