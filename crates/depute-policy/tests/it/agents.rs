//! An agent file's patterns.

use depute_types::{
    Restrictions,
    Verdict::{Allow, Ask, Deny},
};

use crate::support::{
    Mode::{Asking, AutoApproving},
    agent_verdict, restrictions, rules,
};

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
            agent_verdict(rules(&[]), &restrictions(fields), call, AutoApproving),
            expected,
            "{fields}: {call}"
        );
    }
}

const DIFFING_AGENT: &str = "tools: Bash(git diff:*)";

#[test]
fn only_the_user_approves() {
    let agent = restrictions(DIFFING_AGENT);
    let verdict = |user_rules| agent_verdict(rules(user_rules), &agent, "bash(git diff)", Asking);
    assert_eq!(verdict(&[]), Ask);
    assert_eq!(verdict(&["allow bash(git *)"]), Allow);
}

#[test]
fn the_users_approval_does_not_widen_an_agents_pattern() {
    let agent = restrictions(DIFFING_AGENT);
    let user_rules = rules(&["allow bash(git *)"]);
    assert_eq!(
        agent_verdict(user_rules, &agent, "bash(git log)", Asking),
        Ask
    );
}

#[test]
fn of_combined_restrictions_the_stricter_wins() {
    let agent = restrictions(DIFFING_AGENT);
    let verdict = |combined| agent_verdict(rules(&[]), &combined, "bash(git diff)", AutoApproving);
    assert_eq!(
        verdict(agent.clone().and(&restrictions("permission: {bash: ask}"))),
        Ask
    );
    assert_eq!(verdict(Restrictions::default().and(&agent)), Allow);
}

#[test]
fn an_exception_to_a_denial_covers_no_other_letter_case() {
    let agent = restrictions("permission: {edit: {'*': deny, 'docs/*': ask, 'src/*': allow}}");
    for (call, expected) in [
        ("edit(docs/a)", Ask),
        ("edit(DOCS/a)", Deny),
        ("edit(SRC/a)", Deny),
    ] {
        assert_eq!(
            agent_verdict(rules(&[]), &agent, call, AutoApproving),
            expected,
            "{call}"
        );
    }
}
