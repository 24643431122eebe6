//! Secrets stay on the machine. Each one here is a decoy.

use depute_testkit::{Reply, Server, World, assert_has};
use proptest::prelude::*;
use serde_json::json;

use crate::{COMMIT, Depute, obedient, obey, world};

#[test]
fn a_command_inherits_no_secret_unless_it_is_passed_and_then_that_is_masked() {
    const TOKEN: &str = "decoy-of-the-project";
    let server = obedient();
    let variables = [
        ("GITHUB_TOKEN", TOKEN),
        ("PGPASSWORD", "test"),
        ("MAX_TOKENS", "12345678"),
        ("AWS_REGION", "region-one"),
        ("AUTH_URL", "https://me:word@example.com"),
    ];
    let world = variables
        .into_iter()
        .fold(world(&server), |world, (name, value)| {
            world.with_env(name, value)
        });
    let said = world.depute(&["run", "env", "--yes"]).stdout;
    assert_eq!(
        variables.map(|(name, _)| said.contains(name)),
        [false, false, true, true, false]
    );

    world.settings(
        "[sandbox]\npass_env = ['GITHUB_*', 'PGPASSWORD', 'AUTH_URL', 'ANTHROPIC_API_KEY']",
    );
    world.write("file", format!("a test of {TOKEN}\n"));
    let calls = json!([
        ["bash", {"command": "env; false"}],
        ["read_file", {"path": "file"}],
        ["edit_file", {"path": "file", "old_string": "a test", "new_string": "[hidden: GITHUB_TOKEN]"}],
        ["bash", {"command": "echo '[hidden: GITHUB_TOKEN]' > file"}],
    ]);
    let said = world.depute(&["run", &calls.to_string(), "--yes"]).stdout;
    assert_has!(
        said,
        "GITHUB_TOKEN=[hidden: GITHUB_TOKEN]",
        "PGPASSWORD=[hidden",
        "a test of [hidden: GITHUB_TOKEN]"
    );
    assert_has!(
        said,
        "MAX_TOKENS=12345678",
        "https://me:[hidden: password]@example.com"
    );
    assert!(!said.contains("ANTHROPIC_API_KEY"));
    assert_eq!(said.matches("stands for a secret").count(), 2);
    assert_eq!(world.sh(&format!("grep -rl {TOKEN} ~ || true")), "");

    world.settings(
        "[sandbox]\nmask_secrets = false\nhide_env = ['AWS_*']\npass_env = ['GITHUB_TOKEN']",
    );
    let said = world
        .depute(&["run", "env", "--yes", "--full-access"])
        .stdout;
    assert!(said.contains(TOKEN) && !said.contains("AWS_"), "{said}");
}

#[test]
fn what_a_person_typed_and_instructions_reach_the_model_as_written_but_an_imported_env_file_does_not()
 {
    let server = Server::start(|_| Reply::text("done"));
    let world = world(&server);
    world.write(
        ".env",
        "A_KEY=typed-0123456789\nB_KEY=written-0123456789\nC_KEY=only-here-0123456789\n",
    );
    world.write("AGENTS.md", "Use written-0123456789. @.env");
    world.depute(&["run", "try typed-0123456789"]).exits(0);
    let sent = server.requests().pop().unwrap().text;
    assert_has!(
        sent,
        "try typed-0123456789",
        "Use written-0123456789",
        "C_KEY=[hidden: C_KEY]"
    );
}

#[test]
fn secrets_in_what_the_settings_open_to_commands_are_masked_however_a_command_names_them() {
    let server = obedient();
    let world = world(&server);
    world.write(
        "~/.npmrc",
        "//registry.example/:_authToken=3f2c9a7e-decoy-of-npm\n",
    );
    world.write("~/work/api/.env", "API_KEY=decoy-beside-0123456789\n");
    world.write(
        "~/work/node_modules/.env",
        "DEEP_KEY=decoy-skipped-0123456789\n",
    );
    world.settings("[sandbox]\nread = ['~/.npmrc', '~/work']");
    for (command, mask) in [
        ("cd; cat .npm??", "_authToken=[hidden"),
        ("grep -rh API_KEY ~/work", "API_KEY=[hidden"),
        ("cat ~/work/node_modules/.env", "DEEP_KEY=[hidden"),
        ("cat ${HOME}/work/node_modules/.env", "DEEP_KEY=[hidden"),
    ] {
        assert_has!(world.depute(&["run", command, "--yes"]).stdout, mask);
    }
}

/// Puts one secret in each source, and all of them in a file that is no source.
fn planted(server: &Server, secrets: &[String; 11]) -> World {
    let [
        variable,
        address,
        env,
        nested,
        header,
        remote,
        of_server,
        argument,
        in_url,
        connection,
        key,
    ] = secrets;
    let world = world(server)
        .with_env("DEPLOY_TOKEN", variable)
        .with_env("DATABASE_URL", format!("postgres://app:{address}@db/x"));
    world.settings(&format!(
        "[sandbox]\npass_env = ['DEPLOY_TOKEN', 'DATABASE_URL']\n[mcp.docs]\ncommand = 'sh'\nalways = true\n\
         args = ['-c', 'echo $SERVICE_KEY $1 >&2', '--api-key', '{argument}']\nenv = {{ SERVICE_KEY = '{of_server}' }}"
    ));
    world.write(
        ".env",
        format!("PORT=3000\r\nexport STRIPE_KEY=\"{env}\"\r\n"),
    );
    world.write("apps/api/.env.production", format!("SIGNING={nested}\n"));
    world.write("copies.txt", secrets[..8].join("\n"));
    let body = format!("{}\n{}", key.repeat(3), key.repeat(2));
    let mark = |word| format!("-----{word} PRIVATE KEY-----");
    world.write(
        "config.yml",
        format!(
            "cache: redis://:{in_url}@cache\ndb: Server=db;Password={connection};\n{}\n{body}\n{}\n",
            mark("BEGIN"),
            mark("END")
        ),
    );
    world.sh(&format!(
        "{COMMIT}; git config http.extraHeader \"AUTHORIZATION: basic $(printf 'x:{header}' | base64 | tr -d '\\n')\"
        git remote add origin https://me:{remote}@example.com/a.git"
    ));
    world
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn no_planted_secret_is_in_any_request_record_event_diff_or_recording(
        secrets in proptest::array::uniform11("[A-Za-z]{4}[0-9][A-Za-z0-9]{19,40}"),
        cut in 20..40_usize,
        order in Just(Vec::from_iter(0..10_usize)).prop_shuffle(),
    ) {
        let calls = [
            json!(["read_file", {"path": ".env"}]),
            json!(["read_file", {"path": "copies.txt"}]),
            json!(["read_file", {"path": "config.yml"}]),
            json!(["read_file", {"path": ".git/config"}]),
            json!(["grep", {"pattern": "[=:]"}]),
            json!(["git", {"command": "show"}]),
            json!(["bash", {"command": "env; git config --list; cat apps/*/.e*; false"}]),
            json!(["bash", {"command": format!("cut -c1-{cut} copies.txt; printf %s \"$DEPLOY_TOKEN\" | base64")}]),
            json!(["bash", {"command": "echo more >> config.yml; echo LATER=1 >> .env; cp copies.txt second.txt"}]),
            json!(["edit_file", {"path": ".env", "old_string": "absent STRIPE_KEY=", "new_string": ""}]),
        ];
        let task = json!(Vec::from_iter(order.iter().map(|&number| &calls[number]))).to_string();
        let server = Server::start(obey);
        let world = planted(&server, &secrets);

        let run = world.depute(&["spawn", "general", &task, "--yes", "--events"]).exits(0);
        let shown = world.depute(&["runs", "last", "--json"]).exits(0).stdout;
        assert_has!(shown, "PORT=3000", "STRIPE_KEY=", "+LATER=1", "it last said: [hidden");
        // A case's copy has no `.env`, so that run can't be replayed. One that only reads the other files can.
        let refusal = world.depute(&["test", "--from", "last", "case"]).exits(2).stderr;
        world.depute(&["spawn", "general", &json!(calls[1..3]).to_string()]).exits(0);
        world.depute(&["test", "--from", "last", "case"]).exits(0);
        let mut left = vec![run.stdout, run.stderr, shown, refusal, world.sh("cat ~/.local/state/depute/runs/*/journal.jsonl")];
        left.push(world.sh("find .bricks -name '*.json' -o -name '*.md' | xargs cat"));
        left.extend(server.requests().into_iter().map(|request| request.text));
        for (source, secret) in secrets.iter().enumerate() {
            let found = left.iter().position(|text| text.contains(&secret[..16]));
            prop_assert!(found.is_none(), "source {source} is in text {found:?}");
        }
    }
}

#[test]
fn an_imported_file_and_piped_input_are_masked() {
    let server = Server::start(|_| Reply::text("done"));
    let world = world(&server);
    world.write(
        ".env",
        "A_KEY=imported-0123456789\nB_KEY=piped-0123456789\n",
    );
    world.write("conf.py", "a = 'imported-0123456789'");
    world.write("AGENTS.md", "See @conf.py");
    world.write(
        "~/diff",
        "a link that was cut: \x1b]8;;\n\x1b[1m--- a/.env\x1b[m\n\x1b[1m+++ b/.env\x1b[m\n-B_KEY=earlier-0123456789\n+B_KEY=piped-0123456789\n",
    );
    let depute = env!("CARGO_BIN_EXE_depute");
    world.write(
        ".bricks/workflows/review.js",
        "export const meta = { name: 'review', description: 'Reviews.' }; await agent(args);",
    );
    for command in ["run Review -", "run -", "workflow review --args -"] {
        world.sh(&format!("{depute} {command} < ~/diff"));
        let sent = server.requests().pop().unwrap().text;
        assert_has!(sent, "a = '[hidden: A_KEY]'", "+B_KEY=[hidden: B_KEY]");
        assert!(!sent.contains("-0123456789"), "{sent}");
    }
}

#[test]
fn piped_json_stays_json_when_it_is_masked() {
    let server = Server::start(|_| Reply::text("done"));
    let world = world(&server);
    world.write(
        ".bricks/workflows/show.js",
        "export const meta = { name: 'show', description: 'Shows.' }; return args.log;",
    );
    world.write(
        "~/args",
        r#"{"log": "url=\"jdbc:mysql://h/db?password=Xk9mPq2v\" failed"}"#,
    );
    let depute = env!("CARGO_BIN_EXE_depute");
    let shown = world.sh(&format!("{depute} workflow show --args - < ~/args"));
    assert_has!(shown, "password=[hidden: password]\" failed");
}
