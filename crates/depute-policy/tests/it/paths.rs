use depute_types::Verdict::{Allow, Ask, Deny};

use crate::{command, rules, ruling};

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
            for call in paths
                .split_whitespace()
                .flat_map(|path| [format!("read({path})"), format!("edit({path})")])
            {
                assert_eq!(
                    ruling(&rules, &call, true).verdict,
                    verdict,
                    "{pattern}: {call}"
                );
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
    for (script, yes, verdict) in [
        ("ls < .env", true, Deny),
        ("echo $(<link)", true, Deny),
        ("ls >> .env", true, Deny),
        ("ls > migrations/1", true, Ask),
        ("cd a; cd ../migrations && ls > 1; cd ..", true, Ask),
        ("ls > $PWD/migrations/1", true, Ask),
        ("ls < migrations/1", true, Allow),
        ("ls > out/a", false, Allow),
        ("ls > a/out/b", false, Ask),
    ] {
        assert_eq!(command(&rules, script, yes), verdict, "{script}");
    }
    assert_eq!(
        command(
            &crate::rules(&["allow bash(ls)", "allow edit(link)"]),
            "ls > link",
            false
        ),
        Ask
    );
}

#[test]
fn a_bare_name_covers_every_call_of_its_kind() {
    let rules = rules(&["ask edit"]);
    let verdicts = ["edit(a)", "bash(ls > a)", "bash(ls > /dev/null)", "read(a)"]
        .map(|it| ruling(&rules, it, true).verdict);
    assert_eq!(verdicts, [Ask, Ask, Allow, Allow]);
}
