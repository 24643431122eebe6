use depute_rights::{CallPattern, Permission, RuleSource, Verdict};
use serde_json::json;

fn parse(rule: &str) -> CallPattern {
    rule.parse().unwrap()
}

#[test]
fn each_dialects_name_becomes_ours() {
    for (rule, tool) in [
        ("Shell(ls)", "bash"),
        ("Write", "write_file"),
        ("Write(a)", "edit"),
        ("LS(a)", "read"),
        ("Task(explore)", "spawn_agent"),
        ("web/fetch", "web_fetch"),
        ("git(*)", "git"),
        ("Deploy", "Deploy"),
    ] {
        assert_eq!(parse(rule).tool(), tool, "{rule}");
    }
}

#[test]
fn quotes_are_dropped_from_a_path_but_not_from_a_command() {
    assert_eq!(parse("read('a b')").pattern(), Some("a b"));
    assert_eq!(parse("bash('a b')").pattern(), Some("'a b'"));
}

#[test]
fn a_web_rule_has_a_host_and_may_have_a_port() {
    assert_eq!(
        parse("WebFetch(domain:docs.rs.)").domain(),
        Some(("docs.rs", None))
    );
    assert_eq!(
        parse("fetch(docs.rs:8080)").domain(),
        Some(("docs.rs", Some(8080)))
    );
    assert_eq!(parse("fetch(::1)").domain(), Some(("::1", None)));
    assert_eq!(parse("fetch([::1]:80)").domain(), Some(("::1", Some(80))));
    assert_eq!(parse("read(docs.rs)").domain(), None);
}

#[test]
fn a_bad_rule_is_refused_with_the_reason() {
    for (rule, reason) in [
        ("bash(ls", "it must end with `)`"),
        (
            "bash( )",
            "its brackets are empty; remove them to name every call",
        ),
        (
            "rm -rf",
            "write a tool, and any pattern in brackets, as in `bash(cargo test *)`",
        ),
        ("bsah", "`bsah` is not a tool; did you mean `bash`?"),
        ("git(push)", "`git` takes no pattern"),
        (
            "deploy(x)",
            "`deploy` takes no pattern; `bash`, `read` and `edit` do",
        ),
        ("bash(a), bash(b)", "give each rule by itself"),
        ("read({a,b)", "a `[` or `{` in it is not closed"),
        ("read(a, b)", "give each path a rule of its own"),
        ("edit(!a)", "`!` makes no exception here"),
        (
            "fetch(a/b)",
            "name one host, in ASCII, as in `web_fetch(domain:docs.rs)`",
        ),
    ] {
        let error = rule.parse::<CallPattern>().unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("the rule `{rule}` can't be read: {reason}")
        );
        assert_eq!(error.is_for_another_tool(), rule == "deploy(x)");
    }
}

#[test]
fn a_call_may_have_text_that_a_rule_may_not() {
    for call in [
        "bash(echo ')(')".to_owned(),
        format!("bash({})", "a".repeat(2000)),
    ] {
        assert!(CallPattern::of_call(&call).is_ok());
        assert!(call.parse::<CallPattern>().is_err());
    }
}

#[test]
fn a_source_is_stored_as_its_name() {
    for (source, name) in [
        (RuleSource::AgentFile, "the agent's file"),
        ("my settings".into(), "my settings"),
    ] {
        let rule = Permission::new(Verdict::Deny, parse("Bash(rm *)"), source);
        let stored = json!({"verdict": "deny", "calls": "Bash(rm *)", "source": name});
        assert_eq!(serde_json::to_value(&rule).unwrap(), stored);
        assert_eq!(serde_json::from_value::<Permission>(stored).unwrap(), rule);
    }
}
