//! Rules about files.

use depute_types::Verdict::{Allow, Ask, Deny};

use crate::support::{
    Mode::{Asking, AutoApproving},
    rules, ruling, script_verdict,
};

#[test]
fn a_denied_path_is_spelled_as_in_gitignore() {
    for (pattern, matched, passed) in [
        (
            ".env",
            ".env a/b/.env .env/x link /work/app/.env",
            ".env.example a.env /work/.env",
        ),
        ("./.env", ".env", "a/.env"),
        (".env*", ".env.local a/.env", "env"),
        ("*.pem", "a.pem a/b.pem", "a.pem.txt"),
        (
            "secrets/**",
            "secrets secrets/a a/secrets/b/c",
            "secrets2/a",
        ),
        ("secrets/", "secrets/a", "a"),
        ("a/b", "a/b a/b/c", "x/a/b"),
        ("a/*.{js,ts}", "a/b.ts", "a/b/c.ts a/b.rs"),
        ("app/[id]/**", "app/[id]/x app/i/x", "app/x/x"),
        ("**/id_*", "id_rsa a/id_rsa", "kid_a"),
        ("/conf/a", "conf/a /conf/a", "x/conf/a"),
        ("//etc/**", "/etc/a", "etc/a"),
        ("~/.ssh/**", "/home/me/.ssh/id ~/.ssh/id", ".ssh/id"),
        ("../other/**", "/work/other/a", "other/a"),
        ("'my.é'", "my.é", "my"),
    ] {
        let rules = rules(&[&format!("deny Read({pattern})")]);
        for (paths, verdict) in [(matched, Deny), (passed, Allow)] {
            for path in paths.split_whitespace() {
                for call in [format!("read({path})"), format!("edit({path})")] {
                    assert_eq!(
                        ruling(&rules, &call, AutoApproving).verdict,
                        verdict,
                        "{pattern}: {call}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_redirection_is_a_read_or_an_edit() {
    let rules = rules(&[
        "deny read(.env)",
        "ask Write(migrations/**)",
        "allow bash(ls)",
        "allow edit(out/**)",
        "allow edit(link)",
    ]);
    for (script, mode, verdict) in [
        ("ls < .env", AutoApproving, Deny),
        ("echo $(<link)", AutoApproving, Deny),
        ("ls >> .env", AutoApproving, Deny),
        ("ls > migrations/1", AutoApproving, Ask),
        (
            "cd a; cd ../migrations && ls > 1; cd ..",
            AutoApproving,
            Ask,
        ),
        ("ls > $PWD/migrations/1", AutoApproving, Ask),
        ("ls < migrations/1", AutoApproving, Allow),
        ("ls > out/a", Asking, Allow),
        ("ls > a/out/b", Asking, Ask),
    ] {
        assert_eq!(script_verdict(&rules, script, mode), verdict, "{script}");
    }
}

#[test]
fn an_approval_of_a_link_does_not_cover_its_target() {
    let rules = rules(&["allow bash(ls)", "allow edit(link)"]);
    assert_eq!(script_verdict(&rules, "ls > link", Asking), Ask);
}

#[test]
fn a_bare_name_covers_every_call_of_its_kind() {
    let rules = rules(&["ask edit"]);
    for (call, verdict) in [
        ("edit(a)", Ask),
        ("bash(ls > a)", Ask),
        ("bash(ls > /dev/null)", Allow),
        ("read(a)", Allow),
    ] {
        assert_eq!(
            ruling(&rules, call, AutoApproving).verdict,
            verdict,
            "{call}"
        );
    }
}

#[test]
fn a_denial_or_a_question_matches_a_path_in_any_letter_case() {
    for (rule, call, verdict) in [
        ("deny read(.env)", "read(.ENV)", Deny),
        ("deny read(./.env)", "read(/WORK/App/.env)", Deny),
        ("deny read(Secrets/**)", "read(secrets/a)", Deny),
        ("deny read(privé)", "bash(ls < PRIVÉ)", Deny),
        ("deny read(./[!A-Z]*)", "read(a)", Deny),
        ("ask edit(*.sql)", "edit(a.SQL)", Ask),
        ("deny read(.env)", "read(.ENVY)", Allow),
    ] {
        assert_eq!(
            ruling(&rules(&[rule]), call, AutoApproving).verdict,
            verdict,
            "{rule}: {call}"
        );
    }
}

#[test]
fn an_approval_matches_a_path_only_as_it_is_spelt() {
    let rules = rules(&["allow bash(ls)", "allow edit(out/**)"]);
    assert_eq!(script_verdict(&rules, "ls > OUT/a", Asking), Ask);
}
