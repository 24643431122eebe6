//! The clouds, custom headers and keys from a command.

use std::{fs, os::unix::fs::PermissionsExt};

use depute_testkit::{Reply, Server, World, assert_has};
use depute_types::Status;
use serde_json::json;

use crate::{host, project};

/// Serves a delegation to `children`, but only at `path` and only with this header.
fn delegating(
    children: usize,
    path: &str,
    (header, value): (&'static str, &'static str),
) -> Server {
    let path = path.to_owned();
    Server::start(move |request| match (request.task(), request.turn()) {
        _ if request.path != path => Reply::http(404, "Not Found"),
        _ if request.header(header) != value => Reply::http(401, format!("{:?}", request.headers)),
        ("go", 0) => Reply::spawns("explore", vec!["child"; children]),
        ("child", 0) => Reply::call("glob", json!({"pattern": "*"})).thinking(),
        _ => Reply::text("Done"),
    })
}

async fn run(world: &World) -> depute_types::Report {
    project(world).session().build().run("go").await.unwrap()
}

#[tokio::test]
async fn each_cloud_completes_a_delegation() {
    let vertex = |rest| format!("/v1/projects/p/locations/eu/publishers/{rest}");
    let bearer = ("authorization", "Bearer decoy");
    let cases = [
        (
            "azure/mine",
            "AZURE_OPENAI_ENDPOINT=URL/ AZURE_OPENAI_API_KEY=decoy",
            "/openai/v1/responses".into(),
            ("api-key", "decoy"),
        ),
        (
            "foundry/mine",
            "ANTHROPIC_FOUNDRY_BASE_URL=URL/anthropic ANTHROPIC_FOUNDRY_API_KEY=decoy",
            "/anthropic/v1/messages".into(),
            ("x-api-key", "decoy"),
        ),
        (
            "bedrock/anthropic.claude-haiku-5-5",
            "AWS_BEARER_TOKEN_BEDROCK=decoy",
            "/anthropic/v1/messages".into(),
            bearer,
        ),
        (
            "bedrock/openai.gpt-6-luna",
            "AWS_BEARER_TOKEN_BEDROCK=decoy",
            "/openai/v1/responses".into(),
            bearer,
        ),
        (
            "vertex/gemini-3.6-flash",
            "GOOGLE_VERTEX_BASE_URL=URL GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=eu",
            vertex("google/models/gemini-3.6-flash:streamGenerateContent?alt=sse"),
            bearer,
        ),
        (
            "vertex/claude-haiku-4-5@20251001",
            "ANTHROPIC_VERTEX_BASE_URL=URL/v1 ANTHROPIC_VERTEX_PROJECT_ID=p CLOUD_ML_REGION=eu",
            vertex("anthropic/models/claude-haiku-4-5@20251001:streamRawPredict"),
            bearer,
        ),
    ];
    for (model, variables, path, header) in cases {
        let server = delegating(1, &path, header);
        let variables = variables.split(' ').filter_map(|it| it.split_once('='));
        let world = variables.fold(World::new(), |world, (name, it)| {
            world.with_env(name, it.replace("URL", server.url()))
        });
        let gcloud = world.write(
            "~/bin/gcloud",
            "#!/bin/sh\n[ \"$*\" = 'auth print-access-token' ] && echo decoy\n",
        );
        fs::set_permissions(&gcloud, fs::Permissions::from_mode(0o755)).unwrap();
        let world = world.with_env("PATH", gcloud.parent().unwrap());
        world.settings(&format!("providers.bedrock.base_url = '{}'", server.url()));

        assert_eq!(host(&world).session_model(), None);
        assert_has!(
            host(&world).check_model("haiku").await.error.unwrap(),
            "is not a model"
        );
        let report = run(&world.with_env("DEPUTE_MODEL", model)).await;
        assert_eq!(
            (report.status, report.error, report.children[0].status),
            (Status::Completed, None, Status::Completed)
        );
        assert!(
            server
                .requests()
                .iter()
                .all(|request| model.ends_with(&format!("/{}", request.model)))
        );
    }
}

#[tokio::test]
async fn a_key_command_runs_once_for_all_agents_and_again_after_a_401() {
    // Entra's tokens are JSON Web Tokens, and go as a bearer's.
    let server = delegating(16, "/openai/v1/responses", ("authorization", "Bearer eyJ2"));
    let world = World::new()
        .with_env("AZURE_OPENAI_ENDPOINT", server.url())
        .with_env("AZURE_OPENAI_API_KEY", "k");
    world.settings("model = 'azure/mine'\nproviders.azure.api_key_command = 'echo >> runs; echo eyJ$(($(wc -l < runs)))'");
    drop(host(&world));
    assert!(!world.path("~/runs").exists());
    assert!(
        run(&world)
            .await
            .children
            .iter()
            .map(|child| child.status)
            .eq([Status::Completed; 16])
    );
    assert_eq!(world.read("~/runs"), "\n\n");
}

#[tokio::test]
async fn a_key_command_that_gives_no_key_is_an_error_without_its_words() {
    let server = Server::sequence(vec![Reply::text("Done")]);
    for (command, cause) in [
        ("echo decoy; echo decoy >&2; exit 3", "exit status: 3"),
        ("no-such-decoy", "PATH"),
        (": decoy", "printed nothing"),
        ("echo Your key is decoy", "one word"),
        ("yes decoy", "64 KiB"),
    ] {
        let world = World::new().with_anthropic(&server);
        world.settings(&format!(
            "providers.anthropic.api_key_command = '{command}'"
        ));
        let error = run(&world).await.error.unwrap();
        assert_has!(error, "api_key_command", cause);
        assert!(!error.contains("decoy") && server.requests().is_empty());
    }
}

#[tokio::test]
async fn headers_come_from_the_settings_and_the_variables_and_reach_no_command() {
    let server = Server::sequence(vec![
        Reply::call("bash", json!({"command": "env"})),
        Reply::echo(),
    ]);
    let world = World::new()
        .with_anthropic(&server)
        .with_env("OPENAI_CUSTOM_HEADERS", "x-openai: decoy");
    let world = world.with_env(
        "ANTHROPIC_CUSTOM_HEADERS",
        "Anthropic-Workspace-Id: decoy:1\r\n\nx-both:variable\n",
    );
    world.settings(
        "auto_approve = true\n[providers.anthropic.headers]\nx-both = 'setting'\nx-team = 'red'",
    );
    let answer = run(&world).await.answer;
    assert!(
        answer.contains("HOME=") && !answer.contains("decoy"),
        "{answer}"
    );
    let sent = server.requests().remove(0);
    assert_eq!(
        ["anthropic-workspace-id", "x-both", "x-team", "x-openai"].map(|name| sent.header(name)),
        ["decoy:1", "variable", "red", ""]
    );
}

#[tokio::test]
async fn an_endpoint_of_the_users_own_may_have_a_clouds_name() {
    for name in ["azure", "foundry", "bedrock", "vertex"] {
        for (key, sent) in [
            ("api_key_env = 'AZURE_OPENAI_API_KEY'", "Bearer k"),
            ("", ""),
        ] {
            let server = delegating(1, "/v1/chat/completions", ("authorization", sent));
            let world =
                World::new().with_env("AZURE_OPENAI_API_KEY", sent.trim_start_matches("Bearer "));
            world.settings(&format!(
                "model = '{name}/m'\n[providers.{name}]\nbase_url = '{}/v1'\n{key}",
                server.url()
            ));
            assert_eq!(run(&world).await.error, None);
        }
    }
}
