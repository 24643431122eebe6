//! What a project's tools are kept from.

use std::{fs, sync::Arc};

use camino::Utf8Path;
use depute_runtime::Spawn;
use depute_testkit::{Reply, ScriptedModel, World};
use serde_json::json;

use crate::{host, project};

/// Makes these calls in the project at `root` with everything approved, and returns their results.
async fn results_of(world: &World, root: &Utf8Path, calls: Reply) -> String {
    let model = ScriptedModel::sequence(vec![calls, Reply::echo()]);
    let session = host(world)
        .project(root)
        .unwrap()
        .session()
        .models(Arc::new(model))
        .auto_approve(true)
        .session_model("ollama/any".parse().unwrap())
        .build();
    session.run("go").await.unwrap().answer
}

fn and_write(calls: Reply, path: &str) -> Reply {
    calls.and_call("write_file", json!({"path": path, "content": "x"}))
}

#[tokio::test]
async fn file_tools_cannot_touch_the_settings_even_inside_the_project() {
    let world = World::new();
    world.settings("");
    let path = ".config/depute/settings.toml";
    let calls = and_write(Reply::call("read_file", json!({"path": path})), path);

    let results = results_of(&world, &world.home, calls).await;

    assert_eq!(results.matches("off limits").count(), 2);
}

#[tokio::test]
async fn auto_approval_does_not_cover_any_tools_agents_or_skills_folder() {
    let world = World::new();
    let mut calls = Reply::default();
    for path in [
        ".bricks/agents/a.md",
        ".bricks/skills/a/SKILL.md",
        ".claude/agents/a.md",
    ] {
        calls = and_write(calls, path);
    }

    let results = results_of(&world, &world.project, calls).await;

    assert_eq!(results.matches("a control file").count(), 3);
    assert_eq!(world.project.read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_session_reads_the_rules_again_for_each_spawn() {
    let world = World::new();
    world.write("pay", "Ada earns 1234");
    let read_pay = Reply::call("read_file", json!({"path": "pay"}));
    let model = ScriptedModel::scripted([("go", vec![read_pay, Reply::echo()])]);
    let session = project(&world)
        .session()
        .models(Arc::new(model))
        .session_model("ollama/any".parse().unwrap())
        .build();
    let spawn = Spawn::new("explore", "go");
    let can_read = async || session.spawn(&spawn).await.unwrap().answer.contains("Ada");

    for (file, denial) in [
        (
            ".claude/settings.json",
            r#"{"permissions": {"deny": ["Read(./pay)"]}}"#,
        ),
        (
            "~/.config/depute/settings.toml",
            "[permissions]\ndeny = ['read(pay)']",
        ),
    ] {
        assert!(can_read().await);

        let path = world.write(file, denial);
        assert!(!can_read().await);

        let malformed = denial.replace(']', "");
        world.write(file, malformed);
        assert!(session.spawn(&spawn).await.is_err());

        fs::remove_file(path).unwrap();
    }
}

#[test]
fn a_stored_key_and_a_providers_header_are_masked() {
    let world = World::new();
    world.settings("[providers.openai.headers]\nX-Gateway-Key = 'decoy-0f-a-gateway7'");
    let credentials = crate::host(&world).environment().credentials();
    let key = "decoy-of-a-login".into();
    let stored = depute_settings::StoredCredential::Key { key };
    credentials
        .lock()
        .unwrap()
        .set("openai", Some(stored))
        .unwrap();

    let project = project(&world);
    assert_eq!(
        project
            .secrets()
            .mask("decoy-of-a-login decoy-0f-a-gateway7"),
        "[hidden: PROVIDER_KEY] [hidden: X_GATEWAY_KEY]"
    );
}

#[test]
fn rules_for_a_project_that_is_named_by_a_relative_path_are_an_error() {
    let world = World::new();
    let environment = crate::host(&world).environment().clone();
    world.settings("[projects.app]\ndeny = ['read(a)']");
    let error = depute_host::Host::load(environment).err().unwrap();
    depute_testkit::assert_has!(error, "projects", "absolute");
}
