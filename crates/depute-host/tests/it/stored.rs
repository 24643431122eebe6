//! What earlier releases stored keeps opening. `fixtures/stored/README.md` says what each fixture is.

use std::sync::Arc;

use depute_host::{Conversation, Opening, Response};
use depute_journal::OtherProjects;
use depute_journal::{Journal, Undo};
use depute_runtime::SessionBuilder;
use depute_settings::Stored;
use depute_testkit::{Reply, ScriptedModel, World, assert_has};
use depute_types::{Status, ThinkingLevel};
use parking_lot::Mutex;
use serde_json::json;

use crate::{host, project};

/// A home with the stored settings and credentials.
fn home() -> World {
    let world = World::new();
    for file in ["settings.toml", "credentials.json"] {
        world.restore_fixture(file, &format!("~/.config/depute/{file}"));
    }
    world
}

struct Fixture {
    world: World,
    journal: Journal,
    id: String,
}

impl Fixture {
    fn open(name: &str) -> Self {
        let world = home();
        world.restore_fixture(&format!("{name}/project"), ".");
        world.restore_fixture(&format!("{name}/runs"), "~/.local/state/depute/runs");
        let id = host(&world).journal("/project".into()).ids()[0].to_string();
        Self {
            journal: project(&world)
                .journal()
                .other_projects(OtherProjects::Adopt),
            world,
            id,
        }
    }

    fn session(&self, model: &ScriptedModel) -> SessionBuilder {
        project(&self.world)
            .session()
            .models(Arc::new(model.clone()))
            .limits(Default::default())
    }

    fn undoes_to_the_start(&self) {
        assert_eq!(self.journal.undo(&self.id).unwrap().left, []);
        assert_eq!(
            (
                self.world.read("notes.txt").as_str(),
                self.world.project.read_dir().unwrap().count()
            ),
            ("one\n", 1)
        );
    }
}

#[test]
fn settings_and_credentials_open_whole() {
    let world = home();
    let host = host(&world);
    let (settings, lab) = (
        host.settings(),
        host.catalog().spec(host.session_model().unwrap()).unwrap(),
    );
    assert_eq!(
        (
            settings.auto_approve,
            settings.import,
            settings.subagents.thinking_level
        ),
        (true, false, Some(ThinkingLevel::Low))
    );
    let limits = &settings.limits;
    let numbers = json!([
        limits.max_turns,
        limits.timeout.as_secs_f64(),
        limits.max_parallel,
        limits.max_spawns,
        limits.stall_timeout.as_secs(),
        limits.max_commands,
        limits.max_tokens,
        limits.max_cost
    ]);
    assert_eq!(numbers, json!([100, 90.5, 8, 16, 30, 3, 500_000, 2.5]));
    assert_eq!(
        json!([
            settings.sandbox.read,
            settings.sandbox.write,
            settings.sandbox.network,
            settings.aliases
        ]),
        json!([["~/datasets"], ["~/.cache/ccache"], true, {"gpt-4.1": "openai/gpt-6.2-sol"}])
    );
    assert_eq!(
        (
            lab.model.to_string().as_str(),
            lab.context_window,
            lab.price.unwrap().output
        ),
        ("lab/small", 32_000, 2.0)
    );

    let stored = host.environment().credentials().load().unwrap();
    assert!(stored.keys().all(|provider| host.has_credentials(provider)));
    assert!(
        stored["anthropic"]
            == Stored::Key {
                key: "decoy-key".into()
            }
    );
    assert!(
        stored["github-copilot"]
            == Stored::Github {
                token: "gho_decoy".into()
            }
    );
    assert!(
        matches!(&stored["openai-codex"], Stored::ChatGpt { refresh_token, .. } if refresh_token == "decoy-refresh")
    );
}

#[tokio::test]
async fn a_finished_run_opens_takes_a_follow_up_and_is_undone() {
    Fixture::open("finished").undoes_to_the_start();

    let it = Fixture::open("finished");
    let record = it.journal.read(&it.id).unwrap();
    let report = record.root.report();
    assert_eq!(
        (report.status, report.answer.as_str(), report.usage.tokens()),
        (Status::Completed, "It says two now.", 660)
    );
    assert_has!(record.diffs().unwrap()[1].diff, "-one\n+two\n");

    // It made this file, so it may replace it unread.
    let rewrite = Reply::call(
        "write_file",
        json!({"path": "new/summary.txt", "content": "Longer"}),
    );
    let (model, (record, recorder)) = (
        ScriptedModel::sequence(vec![rewrite, Reply::echo()]),
        it.journal.reopen(&it.id).unwrap(),
    );
    let report = it
        .session(&model)
        .resume(record.root, recorder, Some("More"))
        .unwrap()
        .finish()
        .await;
    assert_eq!(
        (report.answer.as_str(), model.last().turn()),
        ("Wrote 6 bytes to new/summary.txt.", 4)
    );
    it.undoes_to_the_start();
}

#[tokio::test]
async fn an_interrupted_run_goes_on_within_its_restrictions_and_is_undone() {
    let it = Fixture::open("interrupted");
    assert_eq!(
        it.journal.read(&it.id).unwrap().root.own.status,
        Status::Interrupted
    );
    let calls = Reply::call(
        "write_file",
        json!({"path": "docs/manual.md", "content": "Final"}),
    )
    .and_call("write_file", json!({"path": "elsewhere", "content": ""}))
    .and_call("read_file", json!({"path": "notes.txt"}))
    .and_call("bash", json!({"command": "true"}));
    let model = ScriptedModel::scripted([
        ("Share", vec![Reply::echo()]),
        ("Write", vec![Reply::never(), calls, Reply::echo()]),
    ]);
    let (record, recorder) = it.journal.reopen(&it.id).unwrap();
    assert_eq!(
        record.root.children[1].brief.all_restrictions().max_turns(),
        Some(9)
    );
    let report = it
        .session(&model)
        .resume(record.root, recorder, None)
        .unwrap()
        .finish()
        .await;

    assert_has!(
        report.children[1].answer,
        "Wrote 5 bytes",
        "`write_paths` are",
        "says to ask",
        "`bash` is not available"
    );
    assert_eq!(
        (
            report.status,
            report.children[0].answer.as_str(),
            model.requests().len()
        ),
        (Status::Completed, "Changed.", 3)
    );
    it.undoes_to_the_start();
}

#[tokio::test]
async fn a_batch_goes_on_with_the_rows_that_are_left_and_is_undone() {
    let it = Fixture::open("batch");
    for expected in [json!([[2, null], [3, 7], [4, null]]), json!([])] {
        let (model, rows) = (
            ScriptedModel::sequence(vec![Reply::text("ok")]),
            Arc::new(Mutex::new(Vec::new())),
        );
        let ((record, recorder), printed) = (it.journal.reopen(&it.id).unwrap(), rows.clone());
        let batch = it
            .session(&model)
            .resume_batch(record.root, recorder)
            .unwrap();
        let summary = batch
            .start_delivering(move |row, _| {
                printed.lock().push((row.line, row.id.clone()));
                Box::pin(async { true })
            })
            .finish()
            .await;
        rows.lock().sort_by_key(|(line, _)| *line);
        assert_eq!(
            (summary.status, json!(*rows.lock())),
            (Status::Completed, expected)
        );
    }
    it.undoes_to_the_start();
}

#[tokio::test]
async fn a_format_3_run_with_commands_resumes_and_is_undone_and_redone() {
    let it = Fixture::open("format-3/commands");
    let log = it.world.read("log.txt");
    let (record, recorder) = it.journal.reopen(&it.id).unwrap();
    let changed = Vec::from_iter(record.root.report().changed_files);
    assert_eq!(
        changed,
        ["log.txt", "new/gone.txt", "notes.txt", "old/gone.txt"]
    );
    assert_has!(record.diffs().unwrap()[0].diff, "+more");

    let append = Reply::call("bash", json!({"command": "echo four > notes.txt"}));
    let model = ScriptedModel::sequence(vec![append, Reply::text("ok")]);
    let report = it
        .session(&model)
        .resume(record.root, recorder, Some("More"))
        .unwrap()
        .finish()
        .await;
    assert_eq!(report.status, Status::Completed);

    let all = Undo {
        all: true,
        ..Undo::default()
    };
    assert_eq!(it.journal.undo_with(&it.id, all).unwrap().left, []);
    assert_eq!(it.world.read("notes.txt"), "one\n");
    assert_eq!(it.world.read("old/gone.txt"), "gone\n");
    assert_eq!(it.world.read("log.txt") + "more\n", log);
    assert!(!it.world.path("new").exists());

    assert_eq!(it.journal.redo(&it.id).unwrap().left, []);
    assert_eq!(it.world.read("notes.txt"), "four\n");
    assert_eq!(it.world.read("log.txt"), log);
}

#[tokio::test]
async fn a_format_3_kept_change_is_applied_and_undone() {
    let it = Fixture::open("format-3/kept");
    let (record, recorder) = it.journal.reopen(&it.id).unwrap();
    let applying = project(&it.world)
        .session()
        .apply(record.root, recorder, None, false)
        .unwrap();
    assert_eq!(applying.finish().await.status, Status::Completed);
    assert_eq!(it.world.read("notes.txt"), "two\n");
    it.undoes_to_the_start();
}

#[tokio::test]
async fn a_format_3_kept_change_is_in_the_copy_of_a_follow_up() {
    let it = Fixture::open("format-3/kept");
    let show = Reply::call("bash", json!({"command": "cat notes.txt"}));
    let model = ScriptedModel::sequence(vec![show, Reply::echo()]);
    let (record, recorder) = it.journal.reopen(&it.id).unwrap();
    let child = record.root.children[0].own.id.clone();
    let follow_up = it
        .session(&model)
        .resume_child(&record.root, recorder, &child, Some("More"))
        .unwrap();
    assert_eq!(follow_up.finish().await.answer.trim(), "two");
}

#[tokio::test]
async fn a_format_3_chat_goes_on_and_is_undone() {
    let it = Fixture::open("format-3/chat");
    let model = ScriptedModel::sequence(vec![Reply::text("Still here.")]);
    let models = Arc::new(model.clone());
    let opening = Opening::default().session(move |session| session.models(models.clone()));
    let mut chat =
        Conversation::resume(project(&it.world), opening, &it.id, OtherProjects::Adopt).unwrap();
    let Response::Turn(turn) = chat.take("Well?").unwrap() else {
        unreachable!("a prompt starts a turn")
    };
    let report = turn.finish().await;
    assert_eq!(
        (report.answer.as_str(), report.children.len()),
        ("Still here.", 1)
    );
    assert_has!(
        model.last().user_texts().concat(),
        "Try",
        "undone in these files (1): tried.txt",
        "Edit"
    );
    drop(chat);
    it.undoes_to_the_start();
}

#[test]
fn an_undo_that_format_3_recorded_is_redone() {
    let it = Fixture::open("format-3/chat");
    assert_eq!(it.journal.redo(&it.id).unwrap().restored, ["tried.txt"]);
    assert_eq!(it.world.read("tried.txt"), "tried\n");
}

#[test]
fn mcp_settings_open_whole() {
    let world = World::new();
    world.restore_fixture("format-3/mcp", "~/.config/depute");
    let host = host(&world);
    let servers = &host.settings().mcp;

    let docs = &servers["docs"];
    assert_eq!(
        json!([
            docs.command,
            docs.args,
            docs.cwd,
            docs.always,
            docs.timeout,
            docs.env["TOKEN"].expose()
        ]),
        json!([
            "docs-server",
            ["--root", "${PROJECT}"],
            "~/servers",
            true,
            45,
            "${DOCS_TOKEN:-decoy}"
        ])
    );
    let company = &servers["company"];
    let secret = company.client_secret.as_ref().unwrap().expose();
    assert_eq!(
        json!([
            company.client_id,
            secret,
            company.client_metadata_url,
            company.callback_port
        ]),
        json!([
            "decoy-id",
            "decoy-company-secret",
            "https://company.example/client.json",
            8765
        ])
    );
    assert_eq!(servers["issues"].headers["X-Team"].expose(), "blue");
    let sign_in = host
        .environment()
        .credentials()
        .server("issues")
        .unwrap()
        .unwrap();
    assert_eq!(sign_in["url"], json!(servers["issues"].url));
}
