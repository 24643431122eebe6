use std::time::Duration;

use depute_definition::{Origin, Reading, Severity, name_key};
use depute_types::ThinkingLevel;

use crate::{agent, read};

#[test]
fn every_spelling_of_a_level_is_understood() {
    let cases = [
        ("thinking_level: off", ThinkingLevel::Off),
        ("thinking_level: false", ThinkingLevel::Off),
        ("thinkingLevel: X-High", ThinkingLevel::Xhigh),
        ("Thinking-Level: MINIMAL", ThinkingLevel::Minimal),
        ("effort: max", ThinkingLevel::Xhigh),
        ("thinking: low", ThinkingLevel::Low),
        (
            "reasoningEffort: high\nthinking_level: medium",
            ThinkingLevel::Medium,
        ),
    ];
    for (fields, level) in cases {
        assert_eq!(agent(fields).thinking_level, Some(level), "{fields}");
    }
    assert!(read("thinking_level: hihg").is_broken());
    assert_eq!(
        read("thinking: {budget: 1}").diagnostics[0].severity,
        Severity::Warning
    );
}

#[test]
fn limits_and_models_are_read_in_each_dialect() {
    assert_eq!(
        ["max_turns: 7", "maxTurns: '7'", "steps: 7"].map(|fields| agent(fields).max_turns),
        [Some(7); 3]
    );
    assert_eq!(
        ["timeout: 90", "timeout_mins: 1.5"].map(|fields| agent(fields).timeout),
        [Some(Duration::from_secs(90)); 2]
    );
    assert_eq!(agent("model: [GPT-5, sonnet]").models, ["GPT-5", "sonnet"]);
    assert_eq!(agent("timeout: 1e300\nmodel:").timeout, None);
}

#[test]
fn some_agents_are_only_for_people() {
    for fields in [
        "disable-model-invocation: true",
        "infer: false",
        "mode: primary",
        "infer: perhaps",
    ] {
        assert!(!agent(fields).offered, "{fields}");
        assert!(
            !agent(&format!("description: A <example>\nuser: hi\n{fields}")).offered,
            "{fields}"
        );
    }
    assert!(agent("description: A <example>\nuser: hi\nmode: primary\n</example>").offered);
    assert!(agent("mode: subagent\ninfer: true\ndisable: false").offered);
}

#[test]
fn a_disabled_agent_or_a_plain_document_is_no_agent_and_no_error() {
    for reading in [
        read("disable: true"),
        read("description: <example>\ndisable: true\nuser: a: b"),
        Reading::of("# Agents\n", Origin::native()),
    ] {
        assert!(reading.definition.is_none() && !reading.is_broken());
    }
}

#[test]
fn only_an_imported_file_may_lack_a_name() {
    let text = "---\ndescription: d\n---\n";
    assert!(Reading::of(text, Origin::native()).is_broken());
    assert_eq!(
        Reading::of(text, Origin::imported("stem"))
            .definition
            .unwrap()
            .name,
        "stem"
    );
}

#[test]
fn a_name_is_free_text() {
    for name in ["C#/.NET Janitor", "レビュー", "1.10", "true"] {
        assert_eq!(
            Reading::of(&format!("---\nname: {name}\n---"), Origin::native())
                .name
                .unwrap(),
            name
        );
    }
    assert_eq!(name_key(" cafe\u{301} "), name_key("café"));
}

#[test]
fn a_promise_that_we_do_not_keep_or_a_bare_tools_key_warns() {
    let messages =
        |fields| Vec::from_iter(read(fields).diagnostics.into_iter().map(|it| it.message));
    assert_eq!(
        messages("hooks: {}\nsandbox: true"),
        ["Depute doesn't act on `hooks`, `sandbox`, so expect no protection there"]
    );
    assert_eq!(messages("tools:"), ["a bare `tools:` gives every tool"]);
    assert_eq!(
        messages("permission:"),
        ["a bare `permission:` limits nothing"]
    );
    assert_eq!(
        messages("disallowedTools:"),
        ["a bare `disallowedTools:` limits nothing"]
    );
    assert!(messages("tools: null\ntemperature: 0.1").is_empty());
}

#[test]
fn a_field_that_joins_the_value_above_is_blamed_on_its_own_line_with_its_fix() {
    let slips = [
        ("model:opus", "model: opus", "no space"),
        ("thinking_level low", "thinking_level: low", "no colon"),
        ("model：opus", "model: opus", "full-width"),
        ("modle:opus", "modle: opus", "no space"),
        ("model opus # cheap", "model: opus", "no colon"),
        ("max_turns = 3", "max_turns: 3", "`=`"),
        ("  model: opus", "model: opus", "indented"),
        (" model:opus", "model: opus", "indented"),
    ];
    for above in [
        "description: Reviews",
        "description: 'Reviews'",
        "description: Reviews\n  code",
        "description: >\n    Reviews",
    ] {
        for (slip, fix, cause) in slips {
            let said = read(&format!("{above}\n{slip}\ntools: [grep]")).diagnostics;
            assert_eq!(
                Vec::from_iter(said.iter().map(|it| it.line())),
                [Some(3 + above.lines().count())],
                "{above} {slip}"
            );
            assert!(
                said[0].message.contains(cause) && said[0].to_string().contains(fix),
                "{said:?}"
            );
        }
    }
    assert_eq!(
        read("tools: [grep]\nmodel opus").diagnostics[0].line(),
        Some(4)
    );
    for text in [
        "description: |\n  model: opus",
        "description: Picks a\n  model quickly",
        "output_schema:\n  description: x",
    ] {
        assert_eq!(read(text).diagnostics, [], "{text}");
    }
}

#[test]
fn each_unknown_key_of_a_native_file_has_a_warning() {
    let said = read("modle: opus\ntoool: [grep]\nflavour: mint").diagnostics;
    let helps = Vec::from_iter(
        said.iter()
            .map(|it| (it.severity, it.help.as_deref().unwrap())),
    );
    let wanted = [
        "did you mean `model`?",
        "did you mean `tools`?",
        "it changes nothing, so remove it",
    ];
    assert_eq!(helps, wanted.map(|help| (Severity::Warning, help)));
    assert_eq!(
        read("ｍｏｄｅｌ: opus").diagnostics[0].help.as_deref(),
        Some(wanted[0])
    );
    assert_eq!(
        Reading::of("---\nflavour: mint\n---\n", Origin::imported("a")).diagnostics,
        []
    );
}
