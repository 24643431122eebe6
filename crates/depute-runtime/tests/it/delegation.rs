use std::sync::{Arc, OnceLock};

use depute_runtime::Spawn;
use depute_testkit::{Reply, ScriptedModel, assert_has};
use depute_types::{ModelErrorKind, Status};
use serde_json::json;

use crate::lab::{Lab, look, statuses, write};

#[tokio::test(start_paused = true)]
async fn a_bad_call_is_an_error_result_and_the_run_goes_on() {
    let calls = Reply::call(
        "read_file",
        json!({"path": "a", "offset": "1", "limit": null}),
    )
    .and_call("glob", json!({"pattern": "a", "path": ""}))
    .and_call("fly", "{}")
    .and_call("read_file", "{\"path\": ")
    .and_call("read_file", json!({"file_path": "a"}))
    .and_call("read_file", json!({"path": "../home/secret"}))
    .and_call(
        "spawn_agent",
        json!({"agent": "explor", "task": "t", "instructions_file": ""}),
    )
    .and_call("spawn_agent", json!({"agent": "explore", "task": " "}))
    .and_call(
        "spawn_agent",
        json!({"agent": "explore", "task": "t", "instruction_file": "a"}),
    );
    let lab = Lab::sequence([calls, Reply::text("done")]);
    lab.world.write("a", "text");
    assert_eq!(lab.run().await.answer, "done");
    let expected = [
        "text",
        "a\n",
        "not available",
        "not a valid JSON object",
        "it has no argument `file_path`; its arguments are `path`, `offset`, `limit`",
        "outside",
        "did you mean `explore`?",
        "the task is empty",
        "`instructions_file`",
    ];
    let last = lab.model.last();
    for (index, expected) in expected.into_iter().enumerate() {
        assert_has!(last.results()[index].text, expected);
        assert_eq!(last.results()[index].is_error, index >= 2);
    }
}

#[tokio::test(start_paused = true)]
async fn spawns_run_side_by_side_within_their_limits() {
    for (parallel, spawns, expected) in [
        (64, 256, (12, 12, 0)),
        (1, 256, (1, 12, 0)),
        (3, 5, (3, 5, 7)),
    ] {
        let mut lab = Lab::scripted([
            (
                "go",
                vec![Reply::spawns("explore", ["child"; 12]), Reply::echo()],
            ),
            ("child", vec![Reply::text("ok").after_ms(20)]),
        ]);
        (lab.limits.max_parallel, lab.limits.max_spawns) = (parallel, Some(spawns));
        let report = lab.run().await;
        assert_eq!(
            (
                lab.model.peak(),
                report.children.len(),
                report.answer.matches("--max-spawns").count()
            ),
            expected
        );
    }
}

#[tokio::test(start_paused = true)]
async fn commands_queue_behind_their_limit_off_the_agents_clock() {
    let mut lab = Lab::scripted([
        (
            "go",
            vec![Reply::spawns("general", ["child"; 6]), Reply::echo()],
        ),
        (
            "child",
            vec![
                Reply::call("bash", json!({"command": "x", "ms": 1000})),
                Reply::echo(),
            ],
        ),
    ]);
    (lab.limits.max_commands, lab.limits.timeout) =
        (2.try_into().ok(), std::time::Duration::from_secs(2));
    let started = tokio::time::Instant::now();
    assert_eq!(statuses(&lab.run().await), [Status::Completed; 6]);
    assert_eq!(started.elapsed().as_secs(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_report_sums_its_children_and_one_failure_spoils_only_itself() {
    let writes = write("z").and_call("write_file", json!({"path": "./a/b", "content": ""}));
    let lab = Lab::scripted([
        (
            "go",
            vec![
                Reply::spawns("general", ["fine", "bad"]).usage(1000, 0, 100),
                Reply::text("over").usage(2000, 1000, 10),
            ],
        ),
        (
            "fine",
            vec![
                writes.usage(100, 0, 10),
                Reply::text("wrote").usage(200, 0, 20),
            ],
        ),
        ("bad", vec![Reply::error(ModelErrorKind::Rejected)]),
    ]);
    let report = lab.run().await;
    assert_eq!(
        (report.usage.input_tokens, report.usage.output_tokens),
        (3300, 140)
    );
    // Sonnet: 2,000 at $2, 1,000 cached at $0.10, 110 at $10. Haiku: 300 at $1, 30 at $5.
    assert!((report.usage.cost_usd.unwrap() - 0.005_65).abs() < 1e-12);
    assert_eq!(
        (report.agent.as_str(), json!(report.changed_files)),
        ("main", json!(["a/b", "z"]))
    );
    assert_eq!(statuses(&report), [Status::Completed, Status::Failed]);
    let last = lab.model.last();
    assert_eq!(
        last.results()[0].text,
        format!(
            "wrote\n\n[status: completed; changed files (2): a/b, z]\n[Made 2 calls]\n[id: {}.1]",
            report.id
        )
    );
    assert!(last.results()[1].is_error);
}

#[tokio::test(start_paused = true)]
async fn each_spawn_sees_the_files_as_they_are_and_changes_are_appended() {
    let file = Arc::new(OnceLock::<camino::Utf8PathBuf>::new());
    let edited = file.clone();
    let lab = Lab::new(ScriptedModel::start(move |request| {
        match (request.task(), request.turn()) {
            ("go", 0 | 1) => Reply::spawns("mine", ["child"]).thinking(),
            ("child", 0) => {
                std::fs::write(
                    edited.get().unwrap(),
                    "---\nname: mine\ndescription: Second\n---\nVersion two.",
                )
                .unwrap();
                look(0)
            }
            _ => Reply::text("done"),
        }
    }));
    file.set(lab.world.agent("mine", "description: First"))
        .unwrap();
    lab.run().await;

    let is_new = Vec::from_iter(
        lab.model
            .requests_for("child")
            .iter()
            .map(|it| it.system.starts_with("Version two.")),
    );
    assert_eq!(is_new, [false, false, true, true]);
    let parent = lab.model.requests_for("go");
    assert!(
        parent
            .iter()
            .all(|request| request.tools == parent[0].tools)
    );
    assert_eq!(
        parent[2].user_texts()[1..],
        [
            "The agents for spawn_agent have changed.\nNew or changed:\n- mine: Second [read, write, run commands]"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn the_roster_is_bounded_and_leaves_out_what_a_model_may_not_spawn() {
    let calls = Reply::spawns("manual", ["child"])
        .and_call("spawn_agent", json!({"agent": "webby", "task": "child"}));
    let lab = Lab::scripted([
        ("go", vec![calls, Reply::echo()]),
        ("child", vec![Reply::text("ok")]),
    ]);
    let description = format!("description: {}", "long ".repeat(200));
    (0..100).for_each(|number| drop(lab.world.agent(&format!("a{number:02}"), &description)));
    lab.world.agent("manual", "disable-model-invocation: true");
    lab.world.agent("webby", "tools: [WebFetch, Gerp]");
    assert_has!(
        lab.run().await.answer,
        "not offered to models",
        "did you mean `grep`?"
    );

    let roster = lab.model.last().tools.pop().unwrap().1;
    assert!(
        roster.len() <= 16_000
            && roster
                .lines()
                .all(|line| line.len() < 420 + " [read, write, run commands]".len())
    );
    assert!(roster.ends_with("\n- a99") && !roster.contains("manual") && !roster.contains("webby"));
    assert_has!(roster, "- explore: Reads", "- a00: long");
    assert_eq!(lab.spawn("manual", "child").await.status, Status::Completed);
    lab.builder()
        .build()
        .plan(&Spawn::new("webby", "child"))
        .unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn a_parent_reads_all_of_a_long_answer_and_cannot_change_it() {
    let answer = "€uro ".repeat(14_286);
    let long = answer.clone();
    let lab = Lab::new(ScriptedModel::start(move |request| {
        let results = request.results();
        let path = results
            .first()
            .and_then(|result| result.text.split(' ').rfind(|word| word.ends_with(".md")));
        match (
            request.task(),
            path,
            results
                .last()
                .and_then(|result| result.text.split_once("offset=")),
        ) {
            ("child", ..) => Reply::text(&long),
            (_, None, _) => Reply::spawns("explore", ["child"]),
            (_, Some(path), _) if results.len() == 1 => {
                write(path).and_call("read_file", json!({"path": path}))
            }
            (_, Some(path), Some((_, next))) => Reply::call(
                "read_file",
                json!({"path": path, "offset": next.trim_end_matches(".]")}),
            ),
            _ => Reply::text(String::from_iter(results[2..].iter().filter_map(|page| {
                page.text.strip_prefix("1\t")?.split("\n[Lines").next()
            }))),
        }
    }));
    assert_eq!(lab.run().await.answer, answer);
    let last = lab.model.last();
    assert!(
        answer.len() >= 100_000
            && last.results()[0].text.len() < 16_500
            && last.results()[1].is_error
    );
}
