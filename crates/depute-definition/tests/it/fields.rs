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
}

#[test]
fn an_unknown_level_breaks_the_file() {
    assert!(read("thinking_level: hihg").is_broken());
}

#[test]
fn an_unknown_level_under_another_tools_key_only_warns() {
    assert_eq!(
        read("thinking: {budget: 1}").diagnostics[0].severity,
        Severity::Warning
    );
}

#[test]
fn limits_are_read_in_each_dialect() {
    assert_eq!(
        ["max_turns: 7", "maxTurns: '7'", "steps: 7"].map(|fields| agent(fields).max_turns),
        [Some(7); 3]
    );
    assert_eq!(
        ["timeout: 90", "timeout_mins: 1.5"].map(|fields| agent(fields).timeout),
        [Some(Duration::from_secs(90)); 2]
    );
}

#[test]
fn a_list_of_models_is_kept_as_written() {
    assert_eq!(agent("model: [GPT-5, sonnet]").models, ["GPT-5", "sonnet"]);
}

#[test]
fn an_endless_timeout_is_no_limit() {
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
}

#[test]
fn a_hiding_key_within_a_closed_example_is_text() {
    assert!(agent("description: A <example>\nuser: hi\nmode: primary\n</example>").offered);
}

#[test]
fn the_other_values_of_the_hiding_keys_hide_nothing() {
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
}

#[test]
fn names_are_compared_trimmed_and_composed() {
    assert_eq!(name_key(" cafe\u{301} "), name_key("café"));
}

fn messages(fields: &str) -> Vec<String> {
    read(fields)
        .diagnostics
        .into_iter()
        .map(|diagnostic| diagnostic.message)
        .collect()
}

#[test]
fn keys_that_promise_a_protection_get_one_warning() {
    assert_eq!(
        messages("sandbox_mode: strict\nsandbox: true"),
        ["Depute doesn't act on `sandbox_mode`, `sandbox`, so expect no protection there"]
    );
}

#[test]
fn a_bare_restricting_key_warns_and_null_does_not() {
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
fn a_field_that_joins_the_value_above_is_reported_on_its_own_line_with_its_fix() {
    let typos = [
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
        for (typo, fix, cause) in typos {
            let diagnostics = read(&format!("{above}\n{typo}\ntools: [grep]")).diagnostics;
            assert_eq!(diagnostics.len(), 1, "{above} {typo}: {diagnostics:?}");
            let diagnostic = &diagnostics[0];
            assert_eq!(
                diagnostic.line(),
                Some(3 + above.lines().count()),
                "{above} {typo}"
            );
            assert!(diagnostic.message.contains(cause), "{diagnostic}");
            assert!(diagnostic.to_string().contains(fix), "{diagnostic}");
        }
    }
    assert_eq!(
        read("tools: [grep]\nmodel opus").diagnostics[0].line(),
        Some(4)
    );
}

#[test]
fn a_missing_colon_or_dash_is_reported_on_the_line_that_lacks_it() {
    for (fields, line, fix) in [
        (
            "description When to use it",
            3,
            "`description: When to use it`",
        ),
        (
            "tools: [grep]\ndescription When to use",
            4,
            "`description: When to use`",
        ),
        (
            "description When: to use it",
            3,
            "a colon after `description`",
        ),
        ("tools:\n  - glob\n  -grep", 5, "`- grep`"),
        ("tools:\n  -grep\n  - glob", 4, "`- grep`"),
        ("tools:\n- glob\n-grep", 5, "`- grep`"),
        ("tools:\n  - glob\n  grep", 5, "`- grep`"),
    ] {
        let diagnostics = read(fields).diagnostics;
        assert_eq!(diagnostics.len(), 1, "{fields}: {diagnostics:?}");
        assert_eq!(diagnostics[0].line(), Some(line), "{fields}");
        assert!(
            diagnostics[0].to_string().contains(fix),
            "{}",
            diagnostics[0]
        );
    }
}

#[test]
fn a_key_within_a_block_or_a_sentence_is_not_reported() {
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
    let diagnostics = read("modle: opus\ntoool: [grep]\nflavour: mint").diagnostics;
    let helps: Vec<_> = diagnostics
        .iter()
        .map(|diagnostic| (diagnostic.severity, diagnostic.help.as_deref().unwrap()))
        .collect();
    let wanted = [
        "did you mean `model`?",
        "did you mean `tools`?",
        "it changes nothing, so remove it",
    ];
    assert_eq!(helps, wanted.map(|help| (Severity::Warning, help)));
}

#[test]
fn a_key_in_full_width_letters_gets_a_suggestion() {
    assert_eq!(
        read("ｍｏｄｅｌ: opus").diagnostics[0].help.as_deref(),
        Some("did you mean `model`?")
    );
}

#[test]
fn an_unknown_key_of_an_imported_file_has_no_warning() {
    assert_eq!(
        Reading::of("---\nflavour: mint\n---\n", Origin::imported("a")).diagnostics,
        []
    );
}
