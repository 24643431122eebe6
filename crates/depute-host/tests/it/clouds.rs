//! The clouds, custom headers and keys from a command.

use std::{fs, os::unix::fs::PermissionsExt};

use depute_host::{Environment, Host};
use depute_settings::Settings;
use depute_testkit::{Reply, Server, World, assert_has};
use depute_types::{Report, Status};
use serde_json::json;

use crate::{host, project};

const CLOUDS: [&str; 4] = ["azure", "foundry", "bedrock", "vertex"];
const SETTINGS_FILE: &str = "~/.config/depute/settings.toml";

/// A header's name and value.
type Header = (&'static str, &'static str);

const BEARER: Header = ("authorization", "Bearer decoy");

/// Serves a main agent that delegates to so many `children`, but only at `path` and only with this `header`.
fn delegating_server(children: usize, path: &'static str, header: Header) -> Server {
    let (name, value) = header;
    Server::start(move |request| {
        if request.path != path {
            return Reply::http(404, "Not Found");
        }
        if request.header(name) != value {
            return Reply::http(401, format!("{:?}", request.headers));
        }
        match (request.task(), request.turn()) {
            ("go", 0) => Reply::spawns("explore", vec!["child"; children]),
            ("child", 0) => Reply::call("glob", json!({"pattern": "*"})).thinking(),
            _ => Reply::text("Done"),
        }
    })
}

async fn run(world: &World) -> Report {
    project(world).session().build().run("go").await.unwrap()
}

/// A model in a cloud, and how that cloud expects to be called.
struct CloudCase {
    model: &'static str,
    /// `NAME=value` pairs, in which `URL` stands for the server's address.
    variables: &'static str,
    path: &'static str,
    header: Header,
}

const CLOUD_CASES: [CloudCase; 6] = [
    CloudCase {
        model: "azure/mine",
        variables: "AZURE_OPENAI_ENDPOINT=URL/ AZURE_OPENAI_API_KEY=decoy",
        path: "/openai/v1/responses",
        header: ("api-key", "decoy"),
    },
    CloudCase {
        model: "foundry/mine",
        variables: "ANTHROPIC_FOUNDRY_BASE_URL=URL/anthropic ANTHROPIC_FOUNDRY_API_KEY=decoy",
        path: "/anthropic/v1/messages",
        header: ("x-api-key", "decoy"),
    },
    CloudCase {
        model: "bedrock/anthropic.claude-haiku-5-5",
        variables: "AWS_BEARER_TOKEN_BEDROCK=decoy",
        path: "/anthropic/v1/messages",
        header: BEARER,
    },
    CloudCase {
        model: "bedrock/openai.gpt-6-luna",
        variables: "AWS_BEARER_TOKEN_BEDROCK=decoy",
        path: "/openai/v1/responses",
        header: BEARER,
    },
    CloudCase {
        model: "vertex/gemini-3.6-flash",
        variables: "GOOGLE_VERTEX_BASE_URL=URL GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=eu",
        path: "/v1/projects/p/locations/eu/publishers/google/models/gemini-3.6-flash:streamGenerateContent?alt=sse",
        header: BEARER,
    },
    CloudCase {
        model: "vertex/claude-haiku-4-5@20251001",
        variables: "ANTHROPIC_VERTEX_BASE_URL=URL/v1 ANTHROPIC_VERTEX_PROJECT_ID=p CLOUD_ML_REGION=eu",
        path: "/v1/projects/p/locations/eu/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict",
        header: BEARER,
    },
];

impl CloudCase {
    /// A server that stands in for the cloud, and a world that is set up to call it.
    fn set_up(&self) -> (Server, World) {
        let server = delegating_server(1, self.path, self.header);
        let mut world = World::new();
        for variable in self.variables.split(' ') {
            let (name, value) = variable.split_once('=').unwrap();
            world = world.with_env(name, value.replace("URL", server.url()));
        }
        let gcloud = world.write(
            "~/bin/gcloud",
            "#!/bin/sh\n[ \"$*\" = 'auth print-access-token' ] && echo decoy\n",
        );
        fs::set_permissions(&gcloud, fs::Permissions::from_mode(0o755)).unwrap();
        // Bedrock has no variable for its address.
        world.settings(&format!(
            "[providers.bedrock]\ncloud = true\nbase_url = '{}'",
            server.url()
        ));
        (server, world.with_env("PATH", gcloud.parent().unwrap()))
    }
}

#[tokio::test]
async fn each_cloud_completes_a_delegation() {
    for case in CLOUD_CASES {
        let (server, world) = case.set_up();

        let report = run(&world.with_env("DEPUTE_MODEL", case.model)).await;

        assert_eq!(report.error, None);
        assert_eq!(report.status, Status::Completed);
        assert_eq!(report.children[0].status, Status::Completed);
        let (_, model_id) = case.model.split_once('/').unwrap();
        for request in server.requests() {
            assert_eq!(request.model, model_id);
        }
    }
}

#[tokio::test]
async fn a_cloud_is_never_chosen_by_default_or_for_a_loose_name() {
    for case in CLOUD_CASES {
        let (_server, world) = case.set_up();
        let host = host(&world);
        assert_eq!(host.session_model(), None);
        assert_has!(
            host.check_model("haiku").await.error.unwrap(),
            "is not a model"
        );
    }
}

#[tokio::test]
async fn a_key_command_runs_once_for_all_agents_and_again_after_a_401() {
    // Entra's tokens are JSON Web Tokens, which are sent as bearer tokens. Only the second one is accepted.
    let server = delegating_server(16, "/openai/v1/responses", ("authorization", "Bearer eyJ2"));
    let world = World::new()
        .with_env("AZURE_OPENAI_ENDPOINT", server.url())
        .with_env("AZURE_OPENAI_API_KEY", "k");
    world.settings(
        "model = 'azure/mine'
        providers.azure.api_key_command = 'echo >> runs; echo eyJ$(($(wc -l < runs)))'",
    );
    host(&world);
    assert!(
        !world.path("~/runs").exists(),
        "it ran before a key was needed"
    );

    let report = run(&world).await;

    let statuses: Vec<_> = report.children.iter().map(|child| child.status).collect();
    assert_eq!(statuses, [Status::Completed; 16]);
    assert_eq!(world.read("~/runs"), "\n\n");
}

#[tokio::test]
async fn a_key_command_that_gives_no_key_is_an_error_that_quotes_nothing() {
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
        assert!(!error.contains("decoy"), "{error}");
        assert!(server.requests().is_empty());
    }
}

/// A world with headers in the settings, and in the variables of two providers.
fn world_with_headers(server: &Server) -> World {
    let world = World::new()
        .with_anthropic(server)
        .with_env("OPENAI_CUSTOM_HEADERS", "x-openai: decoy")
        .with_env(
            "ANTHROPIC_CUSTOM_HEADERS",
            "Anthropic-Workspace-Id: decoy:1\r\n\nx-both:variable\n",
        );
    world.settings(
        "auto_approve = true\n[providers.anthropic.headers]\nx-both = 'setting'\nx-team = 'red'",
    );
    world
}

#[tokio::test]
async fn headers_come_from_the_settings_and_the_providers_own_variable() {
    let server = Server::sequence(vec![Reply::text("Done")]);
    run(&world_with_headers(&server)).await;

    let request = server.requests().remove(0);
    assert_eq!(request.header("anthropic-workspace-id"), "decoy:1");
    assert_eq!(request.header("x-both"), "variable");
    assert_eq!(request.header("x-team"), "red");
    assert_eq!(request.header("x-openai"), "");
}

#[tokio::test]
async fn commands_do_not_inherit_the_variables_of_headers() {
    let print_variables = Reply::call("bash", json!({"command": "env"}));
    let server = Server::sequence(vec![print_variables, Reply::echo()]);
    let answer = run(&world_with_headers(&server)).await.answer;
    assert_has!(answer, "HOME=");
    assert!(!answer.contains("decoy"), "{answer}");
}

/// Writes settings whose session model is at `url`, under a cloud's `name`. Returns their text.
fn write_table(world: &World, name: &str, url: &str, further_keys: &str) -> String {
    let text = format!(
        "model = '{name}/m'\n[providers.{name}]\nbase_url = '{url}' # Mine\n{further_keys}"
    );
    world.settings(&text);
    text
}

#[tokio::test]
async fn a_cloud_at_another_address_may_take_its_key_from_any_variable() {
    let server = delegating_server(1, "/openai/v1/responses", ("api-key", "k"));
    let world = World::new().with_env("MY_KEY", "k");
    write_table(
        &world,
        "azure",
        server.url(),
        "cloud = true\napi_key_env = 'MY_KEY'",
    );
    assert_eq!(run(&world).await.error, None);
}

#[tokio::test]
async fn an_own_endpoint_under_a_clouds_name_never_gets_the_clouds_key() {
    let server = delegating_server(1, "/chat/completions", ("authorization", ""));
    let world = World::new().with_env("AWS_BEARER_TOKEN_BEDROCK", "decoy");
    write_table(&world, "bedrock", server.url(), "cloud = false");
    assert_eq!(run(&world).await.error, None);
}

#[test]
fn a_misplaced_cloud_key_is_an_error() {
    for (settings, expected) in [
        ("providers.openai.cloud = false", "remove `cloud`"),
        ("providers.azure.cloud = false", "needs a `base_url`"),
    ] {
        let world = World::new();
        world.settings(settings);
        let environment = Environment::new(world.variables()).unwrap();
        assert_has!(Host::load(environment).unwrap_err(), expected);
    }
}

#[tokio::test]
async fn an_earlier_builds_endpoint_with_its_own_key_is_migrated() {
    for name in CLOUDS {
        let server = delegating_server(1, "/v1/chat/completions", ("authorization", "Bearer k"));
        let world = World::new().with_env("AZURE_OPENAI_API_KEY", "k");
        let url = format!("{}/v1", server.url());
        let before = write_table(&world, name, &url, "api_key_env = 'AZURE_OPENAI_API_KEY'\n");

        assert_eq!(run(&world).await.error, None);
        assert_eq!(
            world.read(SETTINGS_FILE),
            format!("{before}cloud = false\n")
        );
        assert_eq!(run(&world).await.error, None);
    }
}

#[tokio::test]
async fn an_earlier_builds_moved_cloud_is_migrated() {
    let server = delegating_server(1, "/openai/v1/responses", BEARER);
    let world = World::new().with_env("AWS_BEARER_TOKEN_BEDROCK", "decoy");
    let before = write_table(&world, "bedrock", server.url(), "");

    assert_eq!(run(&world).await.error, None);
    assert_eq!(world.read(SETTINGS_FILE), format!("{before}cloud = true\n"));
}

#[tokio::test]
async fn an_earlier_builds_endpoint_without_a_key_works_and_is_not_rewritten() {
    for name in CLOUDS {
        let server = delegating_server(1, "/v1/chat/completions", ("authorization", ""));
        let world = World::new();
        let before = write_table(&world, name, &format!("{}/v1", server.url()), "");

        assert_eq!(run(&world).await.error, None);
        assert_eq!(world.read(SETTINGS_FILE), before);
    }
}

#[test]
fn migrating_settings_that_are_not_the_files_leaves_the_file_alone() {
    let world = World::new();
    let in_file = write_table(&world, "azure", "http://file.invalid", "");
    let text = "[providers.azure]\nbase_url = 'http://memory.invalid'\napi_key_env = 'MY_KEY'";
    let settings = Settings::parse(text, "memory".into()).unwrap();

    let host = Host::new(Environment::new(world.variables()).unwrap(), settings).unwrap();

    assert_eq!(host.settings().providers["azure"].cloud, Some(false));
    assert_eq!(world.read(SETTINGS_FILE), in_file);
}
