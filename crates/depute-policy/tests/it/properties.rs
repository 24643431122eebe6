use proptest::{collection::vec, prelude::*, sample::select};

use crate::{
    agents::{restrictions, verdict},
    config, rules,
};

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

fn rule() -> impl Strategy<Value = String> {
    prop_oneof![
        select(COMMANDS).prop_map(|it| format!("bash({it})")),
        (select(&["read", "edit", "write"][..]), select(PATHS))
            .prop_map(|(tool, it)| format!("{tool}({it})")),
        select(&["bash", "read", "edit"][..]).prop_map(str::to_owned),
    ]
}

fn users() -> impl Strategy<Value = Vec<String>> {
    let verdict = select(&["allow", "allow", "allow", "ask", "deny"][..]);
    vec(
        (verdict, rule()).prop_map(|(verdict, rule)| format!("{verdict} {rule}")),
        0..4,
    )
}

fn call() -> impl Strategy<Value = String> {
    let part = select(
        &[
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
        ][..],
    );
    prop_oneof![
        vec(part, 1..3).prop_map(|parts| format!("bash({})", parts.join(" && "))),
        (
            select(&["read", "edit"][..]),
            select(&[".env", "docs/a.md", "link", "x"][..])
        )
            .prop_map(|(tool, it)| format!("{tool}({it})")),
    ]
}

/// An agent's fields with patterns, and the same without them.
fn agent() -> impl Strategy<Value = (String, String)> {
    let patterned = || {
        prop_oneof![
            (Just("Bash"), select(COMMANDS)),
            (select(&["Read", "Edit"][..]), select(PATHS))
        ]
    };
    let map = |patterns| {
        let entry = (select(patterns), select(&["allow", "ask", "deny"][..]));
        proptest::collection::btree_map(entry.0, entry.1, 0..4)
            .prop_map(Vec::from_iter)
            .prop_shuffle()
            .prop_map(|all| {
                Vec::from_iter(
                    all.iter()
                        .map(|(pattern, verdict): &(&str, &str)| format!("'{pattern}': {verdict}")),
                )
                .join(", ")
            })
    };
    (
        vec(patterned(), 1..4),
        vec(patterned(), 0..2),
        map(COMMANDS),
        map(PATHS),
    )
        .prop_map(|(listed, denied, bash, edit)| {
            let list = |items: &[(&str, &str)]| {
                Vec::from_iter(items.iter().map(|(tool, it)| format!("{tool}({it})"))).join(", ")
            };
            let permission = format!("permission: {{bash: {{{bash}}}, edit: {{{edit}}}}}");
            let with = format!(
                "tools: '{}'\ndisallowedTools: '{}'\n{permission}",
                list(&listed),
                list(&denied)
            );
            (
                with,
                format!(
                    "tools: {}",
                    Vec::from_iter(listed.iter().map(|(tool, _)| *tool)).join(", ")
                ),
            )
        })
}

fn of(written: &[String]) -> depute_policy::Rules {
    rules(&Vec::from_iter(written.iter().map(String::as_str)))
}

proptest! {
    #![proptest_config(config(1000))]

    #[test]
    fn adding_a_denial_never_allows_more(
        mut written in users(), denial in rule(), place in 0..4_usize, (fields, _) in agent(), call in call(), yes: bool, is_bare: bool,
    ) {
        let agent = restrictions(if is_bare { "" } else { &fields });
        let before = verdict(of(&written), &agent, &call, yes);
        written.insert(place.min(written.len()), format!("deny {denial}"));
        prop_assert!(verdict(of(&written), &agent, &call, yes) >= before);
    }

    #[test]
    fn no_agent_file_allows_more_than_it_does_without_its_patterns(written in users(), (with, without) in agent(), call in call(), yes: bool) {
        let [with, without] = [with, without].map(|fields| verdict(of(&written), &restrictions(&fields), &call, yes));
        prop_assert!(with >= without);
    }
}
