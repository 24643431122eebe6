//! Settings and credentials that earlier releases stored keep opening. `fixtures/stored/README.md` lists the fixtures.

use std::time::Duration;

use depute_settings::StoredCredential;
use depute_testkit::World;
use depute_types::ThinkingLevel;
use serde_json::json;

use crate::{host, world_with_stored_settings};

fn world_with_stored_servers() -> World {
    let world = World::new();
    world.restore_fixture("format-3/mcp", "~/.config/depute");
    world
}

#[test]
fn general_settings_open() {
    let host = host(&world_with_stored_settings());
    let settings = host.settings();
    assert!(settings.auto_approve);
    assert!(!settings.import);
    assert_eq!(settings.subagents.thinking_level, Some(ThinkingLevel::Low));
    assert_eq!(
        json!(settings.aliases),
        json!({"gpt-4.1": "openai/gpt-6.2-sol"})
    );
    assert_eq!(settings.sandbox.read, ["~/datasets"]);
    assert_eq!(settings.sandbox.write, ["~/.cache/ccache"]);
    assert!(settings.sandbox.network);
}

#[test]
fn limits_open() {
    let host = host(&world_with_stored_settings());
    let limits = &host.settings().limits;
    assert_eq!(limits.max_turns, 100);
    assert_eq!(limits.timeout, Duration::from_millis(90_500));
    assert_eq!(limits.max_parallel, 8);
    assert_eq!(limits.max_spawns, Some(16));
    assert_eq!(limits.stall_timeout, Duration::from_secs(30));
    assert_eq!(json!(limits.max_commands), 3);
    assert_eq!(json!(limits.max_tokens), 500_000);
    assert_eq!(json!(limits.max_cost), 2.5);
}

#[test]
fn a_users_provider_opens() {
    let host = host(&world_with_stored_settings());
    let spec = host.catalog().spec(host.session_model().unwrap()).unwrap();
    assert_eq!(spec.model.to_string(), "lab/small");
    assert_eq!(spec.context_window, 32_000);
    assert_eq!(spec.price.unwrap().output, 2.0);
}

#[test]
fn credentials_open() {
    let world = world_with_stored_settings();
    let host = host(&world);
    let stored = host.environment().credentials().load().unwrap();
    assert!(stored.keys().all(|provider| host.has_credentials(provider)));
    assert!(matches!(&stored["anthropic"], StoredCredential::Key { key } if key == "decoy-key"));
    assert!(
        matches!(&stored["github-copilot"], StoredCredential::Github { token } if token == "gho_decoy")
    );
    assert!(matches!(
        &stored["openai-codex"],
        StoredCredential::ChatGpt { refresh_token, .. } if refresh_token == "decoy-refresh"
    ));
}

#[test]
fn a_local_server_opens() {
    let host = host(&world_with_stored_servers());
    let server = &host.settings().mcp["docs"];
    assert_eq!(server.command.as_deref(), Some("docs-server"));
    assert_eq!(server.args, ["--root", "${PROJECT}"]);
    assert_eq!(server.cwd, Some("~/servers".into()));
    assert!(server.always);
    assert_eq!(server.timeout.map(u32::from), Some(45));
    assert_eq!(server.env["TOKEN"].expose(), "${DOCS_TOKEN:-decoy}");
}

#[test]
fn a_servers_oauth_client_opens() {
    let host = host(&world_with_stored_servers());
    let server = &host.settings().mcp["company"];
    assert_eq!(server.client_id.as_deref(), Some("decoy-id"));
    assert_eq!(server.client_secret, Some("decoy-company-secret".into()));
    assert_eq!(
        server.client_metadata_url.as_deref(),
        Some("https://company.example/client.json")
    );
    assert_eq!(server.callback_port, Some(8765));
}

#[test]
fn a_remote_server_opens_with_its_sign_in() {
    let world = world_with_stored_servers();
    let host = host(&world);
    let server = &host.settings().mcp["issues"];
    assert_eq!(server.headers["X-Team"].expose(), "blue");
    let sign_in = host.environment().credentials().server("issues").unwrap();
    assert_eq!(sign_in.unwrap()["url"], json!(server.url));
}
