//! What a project's tools are kept from.

use std::sync::Arc;

use camino::Utf8Path;
use depute_testkit::{Reply, ScriptedModel, World};
use serde_json::json;

use crate::host;

/// The results of these calls, under `--yes`.
async fn results(world: &World, project: &Utf8Path, calls: Reply) -> String {
    let model = ScriptedModel::sequence(vec![calls, Reply::echo()]);
    let session = host(world)
        .project(project)
        .unwrap()
        .session()
        .models(Arc::new(model))
        .auto_approve(true);
    session
        .session_model("ollama/any".parse().unwrap())
        .build()
        .run("go")
        .await
        .unwrap()
        .answer
}

fn write(calls: Reply, path: &str) -> Reply {
    calls.and_call("write_file", json!({"path": path, "content": "x"}))
}

#[tokio::test]
async fn file_tools_cannot_touch_the_settings_even_inside_the_project() {
    let (world, path) = (World::new(), ".config/depute/settings.toml");
    world.settings("");
    let calls = write(Reply::call("read_file", json!({"path": path})), path);
    assert_eq!(
        results(&world, &world.home, calls)
            .await
            .matches("off limits")
            .count(),
        2
    );
}

#[tokio::test]
async fn yes_does_not_cover_any_tools_agents_or_skills_folder() {
    let (world, paths) = (
        World::new(),
        [
            ".bricks/agents/a.md",
            ".bricks/skills/a/SKILL.md",
            ".claude/agents/a.md",
        ],
    );
    let said = results(
        &world,
        &world.project,
        paths.into_iter().fold(Reply::default(), write),
    )
    .await;
    assert_eq!(
        (
            said.matches("a control file").count(),
            world.project.read_dir().unwrap().count()
        ),
        (3, 0)
    );
}

#[tokio::test]
async fn a_session_that_lasts_reads_the_rules_afresh_for_each_spawn() {
    let world = World::new();
    world.write("pay", "Ada earns 1234");
    let model = ScriptedModel::scripted([(
        "go",
        vec![
            Reply::call("read_file", json!({"path": "pay"})),
            Reply::echo(),
        ],
    )]);
    let session = crate::project(&world).session().models(Arc::new(model));
    let session = session.session_model("ollama/any".parse().unwrap()).build();
    let spawn = depute_runtime::Spawn::new("explore", "go");
    let is_read = async || session.spawn(&spawn).await.unwrap().answer.contains("Ada");
    for (file, rule) in [
        (
            ".claude/settings.json",
            r#"{"permissions": {"deny": ["Read(./pay)"]}}"#,
        ),
        (
            "~/.config/depute/settings.toml",
            "[permissions]\ndeny = ['read(pay)']",
        ),
    ] {
        assert!(is_read().await);
        let file = world.write(file, rule);
        assert!(!is_read().await);
        world.write(file.as_str(), rule.replace(']', ""));
        assert!(session.spawn(&spawn).await.is_err());
        std::fs::remove_file(file).unwrap();
    }
}
