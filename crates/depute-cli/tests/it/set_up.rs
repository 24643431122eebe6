//! `login`, `logout`, `config`, `models` and `completions`.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    process::Stdio,
};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use depute_testkit::{Output, Reply, Request, Server, World, assert_has};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{DEPUTE, Depute};

const CREDENTIALS: &str = "~/.config/depute/credentials.json";

fn log_in(world: &World, provider: &str, secret: &str) -> Output {
    let mut child = world
        .command(DEPUTE, &["login", provider])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(secret.as_bytes())
        .unwrap();
    child.wait_with_output().unwrap().into()
}

fn form(text: &str) -> HashMap<String, String> {
    form_urlencoded::parse(text.as_bytes())
        .into_owned()
        .collect()
}

/// A parent on a keyless endpoint spawns 64 children on `model`.
fn fan_out(world: &World, server: &Server, model: &str) {
    let provider = model.split('/').next().unwrap();
    world.agent("worker", &format!("model: {model}"));
    world
        .depute(&["config", "set", "providers.lab.base_url", server.url()])
        .exits(0);
    world
        .depute(&[
            "config",
            "set",
            &format!("providers.{provider}.base_url"),
            server.url(),
        ])
        .exits(0);
    assert_eq!(
        world
            .depute(&["run", "go", "--model", "lab/x"])
            .exits(0)
            .stdout
            .matches("completed")
            .count(),
        64
    );
}

fn agents(request: &Request, token: &str) -> Reply {
    match (request.task(), request.turn()) {
        ("go", 0) => Reply::spawns("worker", ["child"; 64]),
        ("go", _) => Reply::echo(),
        _ if request.header("authorization") == format!("Bearer {token}") => Reply::text("ok"),
        _ => Reply::http(401, "expired"),
    }
}

#[test]
fn a_stored_key_is_private_used_and_removed() {
    let server = Server::sequence(vec![Reply::text("ok")]);
    let world = World::new().with_env("ANTHROPIC_BASE_URL", server.url());
    log_in(&world, "anthropic", " \n").exits(2);
    assert!(
        !format!(
            "{:?}",
            log_in(&world, "anthropic", "decoy-stored\r\n").exits(0)
        )
        .contains("decoy")
    );
    assert_eq!(
        world
            .path(CREDENTIALS)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    world.depute(&["run", "go"]).exits(0);
    assert_eq!(server.requests()[0].header("x-api-key"), "decoy-stored");
    world.depute(&["logout", "anthropic"]).exits(0);
    world.depute(&["run", "go"]).exits(2);

    world.write(
        CREDENTIALS,
        r#"{"version": 1, "providers": {"anthropic": "decoy-stored"}}"#,
    );
    assert!(
        !world
            .depute(&["run", "go"])
            .exits(2)
            .stderr
            .contains("decoy")
    );
}

#[test]
fn the_chatgpt_sign_in_works_and_a_burst_refreshes_an_expired_token_once() {
    let server =
        Server::start(
            |request| match form(&request.text).get("grant_type").map(String::as_str) {
                Some("authorization_code") => Reply::http(
                    200,
                    json!({"access_token": "old", "refresh_token": "r1", "expires_in": 0}),
                ),
                Some("refresh_token") => Reply::http(
                    200,
                    json!({"access_token": "new", "refresh_token": "r2", "expires_in": 3600}),
                )
                .after_ms(50),
                _ => agents(request, "new"),
            },
        );
    let world = World::new();
    world.settings(&format!(
        "[providers.openai-codex]\nsign_in_url = '{}'\ncallback_port = 0\n",
        server.url()
    ));
    let mut login = world.start(&["login", "openai-codex", "--no-open"]);
    let address = BufReader::new(login.child().stderr.as_mut().unwrap())
        .lines()
        .nth(1)
        .unwrap()
        .unwrap();
    let asked = form(
        address
            .strip_prefix(&format!("{}/api/accounts/authorize?", server.url()))
            .unwrap(),
    );
    let host = asked["redirect_uri"].split('/').nth(2).unwrap();
    let _idle = TcpStream::connect(host).unwrap();
    for (state, status) in [("forged", "400"), (asked["state"].as_str(), "200")] {
        let (mut browser, mut page) = (TcpStream::connect(host).unwrap(), String::new());
        write!(
            browser,
            "GET /auth/callback?code=c&client_id=issued&state={state} HTTP/1.1\r\n\r\n"
        )
        .unwrap();
        browser.read_to_string(&mut page).unwrap();
        assert_has!(page, format!("HTTP/1.1 {status}"));
    }
    login.wait().exits(0);

    fan_out(&world, &server, "openai-codex/gpt-6-luna");
    let grants = Vec::from_iter(
        server
            .requests()
            .iter()
            .filter(|it| it.path == "/api/accounts/oauth/token")
            .map(|it| form(&it.text)),
    );
    assert_eq!(
        BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&grants[0]["code_verifier"])),
        asked["code_challenge"]
    );
    assert_eq!(
        (
            grants.len(),
            grants[1]["client_id"].as_str(),
            grants[1]["refresh_token"].as_str()
        ),
        (2, "issued", "r1")
    );
    assert_has!(world.read(CREDENTIALS), "r2");
}

/// Signs in, and gives what the browser was sent to ask.
fn sign_in_to_chatgpt(world: &World, answer: &str) -> HashMap<String, String> {
    let mut login = world.start(&["login", "openai-codex", "--no-open"]);
    let address = BufReader::new(login.child().stderr.as_mut().unwrap())
        .lines()
        .nth(1)
        .unwrap()
        .unwrap();
    let asked = form(address.split_once('?').unwrap().1);
    let mut browser = TcpStream::connect(asked["redirect_uri"].split('/').nth(2).unwrap()).unwrap();
    write!(
        browser,
        "GET /auth/callback?{answer}&state={} HTTP/1.1\r\n\r\n",
        asked["state"]
    )
    .unwrap();
    login
        .wait()
        .exits(if answer.contains("code") { 0 } else { 2 });
    asked
}

#[test]
fn chatgpt_knows_one_installation_across_sign_ins_and_logout_revokes() {
    let tokens = Reply::http(
        200,
        json!({"access_token": "a", "refresh_token": "decoy-refresh"}),
    );
    let server = Server::sequence(vec![
        tokens.clone(),
        Reply::http(200, ""),
        tokens,
        Reply::http(500, "decoy-refresh"),
    ]);
    let world = World::new();
    world.settings(&format!(
        "[providers.openai-codex]\nsign_in_url = '{}'\ncallback_port = 0",
        server.url()
    ));
    let denied = sign_in_to_chatgpt(&world, "error=access_denied");
    let first = sign_in_to_chatgpt(&world, "code=c&client_id=issued");
    assert_eq!(
        world.depute(&["logout", "openai-codex"]).exits(0).stderr,
        ""
    );
    let revoked = server.requests().pop().unwrap();
    assert_eq!(
        (&*revoked.path, &*revoked.text),
        (
            "/api/accounts/oauth/revoke",
            "token=decoy-refresh&token_type_hint=refresh_token&client_id=issued"
        )
    );
    let second = sign_in_to_chatgpt(&world, "code=c");
    let told = |asked: &HashMap<String, String>| {
        (
            asked["client_id"].clone(),
            asked.contains_key("agent_name_hint"),
        )
    };
    assert_eq!(
        [told(&first), told(&second)],
        [
            ("dynamic_agent_client".into(), true),
            ("issued".into(), false)
        ]
    );
    assert!(
        [denied, second]
            .iter()
            .all(|asked| asked["ext_agent_host_id"] == first["ext_agent_host_id"])
    );

    assert_has!(
        world.depute(&["logout", "openai-codex"]).exits(0).stderr,
        "could not be revoked (HTTP 500: [key])"
    );
    assert!(!world.read(CREDENTIALS).contains("decoy"));
}

#[test]
fn a_copilot_login_is_checked_and_its_token_goes_as_it_is() {
    let server = Server::start(move |request| {
        match (request.path.as_str(), request.header("authorization")) {
            ("/copilot_internal/user", "Bearer gho_decoy") => Reply::http(200, "{}"),
            ("/copilot_internal/user", sent) => {
                Reply::http(401, format!("Bad credentials: {sent}"))
            }
            ("/copilot_internal/v2/token", _) => Reply::http(404, "Not Found"),
            _ => agents(request, "gho_decoy"),
        }
    });
    let world = World::new();
    world.settings(&format!(
        "[providers.github-copilot]\nsign_in_url = '{}'\n",
        server.url()
    ));
    for (token, cause) in [
        ("gho_wrong", "Bad credentials: Bearer [key]"),
        ("ghp_decoy", "classic"),
        ("github_pat_decoy", "gho_"),
    ] {
        assert_has!(
            log_in(&world, "github-copilot", token).exits(2).stderr,
            cause
        );
    }
    log_in(&world, "github-copilot", "gho_decoy").exits(0);

    fan_out(&world, &server, "github-copilot/claude-haiku-4.5");
    assert_eq!(
        server.requests_for("child")[0].header("x-initiator"),
        "agent"
    );
    world
        .depute(&["run", "mine", "--model", "github-copilot/claude-haiku-4.5"])
        .exits(0);
    assert_eq!(server.requests_for("mine")[0].header("x-initiator"), "user");
}

#[test]
fn no_secret_of_a_header_or_a_command_is_shown_or_recorded() {
    let server = Server::start(|request| {
        Reply::http(503, format!("{:?}", request.headers)).header("retry-after-ms", "1")
    });
    let world = World::new()
        .with_env("ANTHROPIC_BASE_URL", server.url())
        .with_env("ANTHROPIC_CUSTOM_HEADERS", "x-a: decoy-a");
    let commands: [&[&str]; _] = [
        &[
            "config",
            "set",
            "providers.anthropic.headers.x-b",
            "decoy-b",
            "--json",
        ],
        &[
            "config",
            "set",
            "providers.anthropic.api_key_command",
            "echo decoy-c",
            "--json",
        ],
        &["config", "set", "providers.anthropic.headers", "decoy-d"],
        &["config"],
        &["config", "--json"],
        &["config", "get", "providers.anthropic"],
        &["config", "get", "providers.anthropic.headers.x-b"],
        &["run", "go", "--events"],
        &["models", "--check", "--json"],
        &["runs", "last", "--json"],
    ];
    for command in commands {
        let output = world.depute(command);
        assert!(
            output.stdout.len() + output.stderr.len() > 0
                && !format!("{output:?}").contains("decoy"),
            "{output:?}"
        );
    }
    assert_eq!(
        ["x-a", "x-b", "x-api-key"].map(|it| server.requests()[0].header(it).to_owned()),
        ["decoy-a", "decoy-b", "decoy-c"]
    );
    let found = |text| {
        world
            .command("grep", &["-rq", text, world.path("~/.local").as_str()])
            .status()
            .unwrap()
            .success()
    };
    assert!(found("HTTP 503") && !found("decoy"));
}

#[test]
fn a_check_passes_only_if_every_model_works() {
    let server = Server::scripted([("", vec![Reply::call("read_file", json!({})), Reply::echo()])]);
    let world = World::new().with_anthropic(&server);
    assert_has!(
        world.depute(&["models", "--check"]).exits(0).stdout,
        "ok",
        "sonnet-5-5",
        "haiku-4-5",
        " s, ",
        "$0.0"
    );
    let checks = world
        .depute(&["models", "--check", "opus", "--json", "openai/gpt-5"])
        .exits(1)
        .json();
    assert_eq!(
        [
            &checks[0]["model"],
            &checks[0]["ok"],
            &checks[0]["error"],
            &checks[1]["ok"]
        ],
        [
            &json!("anthropic/claude-opus-5-5"),
            &json!(true),
            &json!(null),
            &json!(false)
        ]
    );
    assert_has!(checks[1]["error"], "OPENAI_API_KEY");
    assert_has!(
        World::new().depute(&["models", "--check"]).exits(2).stderr,
        "no model is set up"
    );
}

#[test]
fn a_supplied_codex_token_names_its_account() {
    let server = Server::sequence(vec![Reply::text("ok")]);
    let claims = BASE64_URL_SAFE_NO_PAD
        .encode(json!({"https://api.openai.com/auth": {"chatgpt_account_id": "acct"}}).to_string());
    let world = World::new().with_env("OPENAI_CODEX_TOKEN", format!("h.{claims}.s"));
    world.settings(&format!(
        "providers.openai-codex.base_url = '{}'",
        server.url()
    ));
    world.depute(&["run", "go"]).exits(0);
    assert_eq!(
        ["chatgpt-account-id", "originator"]
            .map(|name| server.requests()[0].header(name).to_owned()),
        ["acct", "depute"]
    );
}

#[test]
fn config_sets_unsets_and_gets() {
    let world = World::new();
    world.settings("import = false");
    for (line, code) in [
        ("unset import", 0),
        ("set model ollama/b", 0),
        ("set limits.max_turns many", 2),
    ] {
        world
            .depute(&Vec::from_iter(
                ["config"].into_iter().chain(line.split(' ')),
            ))
            .exits(code);
    }
    let get = |key| {
        Some(world.depute(&["config", "get", key]))
            .map(|it| (it.code, it.stdout))
            .unwrap()
    };
    assert_eq!(
        [get("model"), get("import"), get("modle")],
        [(0, "ollama/b\n".into()), (1, "".into()), (2, "".into())]
    );
}

#[test]
fn models_and_completions_need_no_key() {
    let world = World::new();
    assert_has!(
        world.depute(&["models"]).exits(0).stdout,
        "set ANTHROPIC_API_KEY",
        "set AWS_REGION",
        "needs no key"
    );
    assert_eq!(
        world.depute(&["models", "google", "--json"]).json()[0]["wire"],
        "gemini"
    );
    assert_eq!(
        world.depute(&["models", "anthropic", "--json"]).json()[0]["price"]["output"],
        10.0
    );
    assert_has!(
        world.depute(&["completions", "bash"]).exits(0).stdout,
        "--max-parallel"
    );
}
