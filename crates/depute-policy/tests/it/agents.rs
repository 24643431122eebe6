//! An agent file's patterns.

use depute_definition::{Origin, Reading};
use depute_policy::{Call, GrantRule, Rules};
use depute_types::{
    Effect, Restrictions,
    Verdict::{self, Allow, Ask, Deny},
};

use crate::{names, parts, rules};

pub(crate) fn restrictions(fields: &str) -> Restrictions {
    Reading::of(&format!("---\nname: a\n{fields}\n---\n"), Origin::native())
        .definition
        .unwrap()
        .restrictions()
}

pub(crate) fn verdict(users: Rules, agent: &Restrictions, call: &str, yes: bool) -> Verdict {
    let (tool, subjects) = parts(call);
    let by_default = (tool.effect == Effect::Execute && !yes).then_some(GrantRule::Command);
    let asked = agent
        .always_asks_for(&tool.name)
        .then_some(GrantRule::AgentFile)
        .or(by_default);
    let ruling = users
        .within(agent)
        .judge(Call::new(&tool, &subjects, asked), &names);
    if agent.allows(&tool.name) {
        ruling.verdict
    } else {
        Deny
    }
}

#[test]
fn a_matching_call_is_ordinary_and_a_denied_one_is_refused() {
    let git =
        "permission:\n  bash: {'git *': allow, 'git push*': deny, '*': ask, 'git push -n': allow}";
    for (fields, call, expected) in [
        ("tools: Bash(git diff:*)", "bash(git diff HEAD)", Allow),
        ("tools: Bash(git diff:*)", "bash(git difftool)", Ask),
        ("tools: Bash(git diff:*)", "bash(git diff; ls)", Ask),
        ("tools: Bash(git diff:*)", "bash(git diff > x)", Ask),
        ("tools: Bash(git diff:*)", "bash(PAGER=x git diff)", Ask),
        (
            "tools: [Bash(ls, wc *), Bash(id)]",
            "bash(ls | wc -l; id)",
            Allow,
        ),
        ("tools: Bash(npm run a,b)", "bash(b)", Ask),
        ("tools: Bash(ls)\npermission: {bash: ask}", "bash(ls)", Ask),
        (
            "tools: Bash(ls), Bash(rm *)\ndisallowedTools: Bash(rm:*)",
            "bash(rm x)",
            Deny,
        ),
        ("disallowedTools: Bash(rm:*)", "bash(ls)", Allow),
        ("disallowedTools: Bash:rm", "bash(ls; rm x)", Deny),
        (
            "disallowedTools: Bash(a) b(c), Read(*.{pem, key})",
            "read(x.pem)",
            Deny,
        ),
        ("disallowedTools: Grep(.env)", "read(link)", Deny),
        ("disallowedTools: Read([)", "read(a)", Ask),
        ("tools: Read(docs/**), Edit(docs/**)", "edit(docs/a)", Allow),
        (
            "tools: Read(docs/**), Edit(docs/**)",
            "read(src/docs/a)",
            Ask,
        ),
        ("tools: Read(link)", "read(link)", Ask),
        ("tools: Read(docs/**), Edit", "edit(src/a)", Allow),
        ("permissions: {ask: ['Bash(git:*)']}", "bash(git log)", Ask),
        (git, "bash(git log)", Allow),
        (git, "bash(git push origin)", Deny),
        (git, "bash(CI=true git push)", Deny),
        (git, "bash(git push -n)", Allow),
        (git, "bash(ls)", Ask),
        (
            "permission: {bash: {'git push *': deny, 'git *': allow}}",
            "bash(git push)",
            Allow,
        ),
        (
            "permission: {bash: {'git *': allow, '*': deny}}",
            "bash(git log)",
            Allow,
        ),
        (
            "permission: {bash: {'git *': allow, '*': deny}}",
            "bash(git log > x)",
            Deny,
        ),
        ("permission: {bash: {'l?': allow}}", "bash(ls)", Allow),
        ("permission: {bash: {'l?': allow}}", "bash(less)", Ask),
        (
            "permission: {'*': deny, bash: {'rm *': ask}}",
            "bash(ls)",
            Deny,
        ),
        (
            "permission: {bash: {'*': allow, 'rm *': deny}}",
            "bash($X)",
            Ask,
        ),
        (
            "permission: {edit: {'*': deny, 'docs/*.md': allow}}",
            "edit(docs/a/b.md)",
            Allow,
        ),
        (
            "permission: {edit: {'*': deny, 'docs/*.md': allow}}",
            "edit(a.md)",
            Deny,
        ),
        (
            "permission: {read: {'*.env*': deny, '*.env.example': allow, '*': allow}}",
            "read(a/.env)",
            Deny,
        ),
        (
            "permission: {read: {'*.env*': deny, '*.env.example': allow, '*': allow}}",
            "read(.env.example)",
            Allow,
        ),
    ] {
        assert_eq!(
            verdict(rules(&[]), &restrictions(fields), call, true),
            expected,
            "{fields}: {call}"
        );
    }
}

#[test]
fn only_the_user_approves() {
    let agent = restrictions("tools: Bash(git diff:*)");
    assert_eq!(verdict(rules(&[]), &agent, "bash(git diff)", false), Ask);
    assert_eq!(
        verdict(
            rules(&["allow bash(git *)"]),
            &agent,
            "bash(git diff)",
            false
        ),
        Allow
    );
    assert_eq!(
        verdict(
            rules(&["allow bash(git *)"]),
            &agent,
            "bash(git log)",
            false
        ),
        Ask
    );
    let stricter = agent.clone().and(&restrictions("permission: {bash: ask}"));
    assert_eq!(verdict(rules(&[]), &stricter, "bash(git diff)", true), Ask);
    assert_eq!(
        verdict(
            rules(&[]),
            &Restrictions::default().and(&agent),
            "bash(git diff)",
            true
        ),
        Allow
    );
}
