//! Small models, and servers that do little for them.

use depute_testkit::{Reply, ScriptedModel, assert_has};
use depute_types::Status;
use serde_json::json;

use crate::lab::{Lab, look};

const CALL: &str = r#"{"name": "write_file", "arguments": {"path": "a", "content": "x"}}"#;

#[tokio::test(start_paused = true)]
async fn a_call_that_is_written_as_text_is_never_run_and_never_the_answer() {
    for text in [
        format!("<tool_call>{CALL}</tool_call>"),
        format!("I will write it.\n<tool_call>\n{CALL}\n</tool_call>\n"),
        format!("On it. <tool_call>{CALL}"),
        format!("I will write it: <tool_call>{CALL}</tool_call>"),
        format!("<tool_call>{CALL}</tool_call>\nI will wait for the result."),
        format!("Let me write it.\n{CALL}"),
        format!("A file is needed\n</think>\n\n{CALL}"),
        format!("<tools>{CALL}</tools>"),
        format!("[TOOL_CALLS][{CALL}]"),
        format!("```json\n{CALL}\n```"),
        format!("{CALL}\n{CALL}"),
        "<function=write_file>\n<parameter=path>a</parameter>\n</function>".to_owned(),
    ] {
        let lab = Lab::sequence([Reply::text(&text)]);
        let report = lab.run().await;
        assert_eq!(
            (
                report.status,
                report.answer.as_str(),
                lab.model.requests().len()
            ),
            (Status::Failed, "", 2),
            "{text}"
        );
        assert_has!(report.error.unwrap(), "--jinja", "--tool-call-parser");
        assert_has!(lab.model.last().user_texts()[1], "did not run");
        assert!(!lab.world.path("a").exists());

        let lab = Lab::sequence([
            Reply::text(&text),
            look(1),
            Reply::text(&text),
            Reply::text("Done"),
        ]);
        assert_eq!(lab.run().await.answer, "Done");
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_quotes_a_call_stays_an_answer() {
    for text in [
        format!("The log has `<tool_call>{CALL}</tool_call>`"),
        format!("The template writes:\n```\n<tool_call>{CALL}</tool_call>\n```"),
        format!("The form is <tool_call>{CALL}</tool_call>"),
        format!("<tool_call>{CALL}</tool_call> is what the parser misses."),
        format!("It sends:\n> <tool_call>{CALL}</tool_call>"),
        format!("The template writes:\n\n    <tool_call>{CALL}</tool_call>"),
        r#"The log has: <tool_call>{"name": "get_weather"}</tool_call>"#.to_owned(),
        format!("The fixture holds:\n{CALL}"),
        r#"{"name": "sum", "arguments": ["a", "b"]}"#.to_owned(),
    ] {
        let report = Lab::sequence([Reply::text(&text)]).run().await;
        assert_eq!((report.status, report.answer), (Status::Completed, text));
    }
    let lab = Lab::sequence([Reply::text(CALL)]);
    lab.world.agent(
        "planner",
        "tools: write_file\noutput_schema: {type: object}",
    );
    assert_eq!(lab.spawn("planner", "Plan").await.status, Status::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_few_words_after_a_report_bring_the_report() {
    let report = "A finding. ".repeat(60).trim().to_owned();
    let beside_call = |text: &str| Reply::text(text).and_call("glob", json!({"pattern": "*"}));
    let whole = format!("{report}\n\nSee above.");
    let done = format!("{report}\n\nAll done.");
    let own = "An answer of its own. ".repeat(10);
    for (replies, answer) in [
        (
            vec![beside_call(&report), Reply::text("See above.")],
            &*whole,
        ),
        (
            vec![beside_call(&report), look(1), Reply::text("See above.")],
            &whole,
        ),
        (vec![beside_call("Let me look."), Reply::text("42")], "42"),
        (vec![beside_call(&report), Reply::text(&own)], &own),
        (vec![beside_call(&report), Reply::text("SAFE")], "SAFE"),
        (vec![beside_call(&report), Reply::text("👍")], "👍"),
        (
            vec![beside_call(&report), Reply::text("Ignore the guess above.")],
            "Ignore the guess above.",
        ),
        (vec![beside_call(&report), Reply::text("All done.")], &done),
        (
            vec![beside_call(&report), Reply::text("No bugs.")],
            "No bugs.",
        ),
        (
            vec![beside_call(&report), Reply::text("Done: no bugs.")],
            "Done: no bugs.",
        ),
        (
            vec![
                beside_call(&report),
                Reply::text("It is checked above line 9."),
            ],
            "It is checked above line 9.",
        ),
        (
            vec![beside_call(&report), Reply::text("ABANDONED")],
            "ABANDONED",
        ),
        (
            vec![beside_call(&report), Reply::text(r#"{"it": "is above"}"#)],
            r#"{"it": "is above"}"#,
        ),
        (
            vec![
                beside_call(&report),
                beside_call(&report[..550]),
                look(2),
                look(3),
                Reply::text("See above."),
            ],
            &whole,
        ),
        (
            vec![
                beside_call(&report),
                look(1),
                look(2),
                look(3),
                Reply::text("It is 42."),
            ],
            "It is 42.",
        ),
    ] {
        let (turns, lab) = (replies.len(), Lab::delegating("explore", replies));
        let parent = lab.run().await;
        assert_has!(parent.answer, answer);
        assert_eq!(
            (
                &*parent.children[0].answer,
                lab.model.requests_for("child").len()
            ),
            (answer, turns)
        );
        assert_eq!(lab.recorded().children[0].answer, answer);
    }

    let lab = Lab::sequence([
        beside_call(&report),
        Reply::text("See above."),
        Reply::text("Yes."),
    ]);
    lab.run().await;
    assert_eq!(lab.resume(None).await.answer, whole);
    assert_eq!(
        (
            &*lab.resume(Some("Sure?")).await.answer,
            &*lab.recorded().answer
        ),
        ("Yes.", "Yes.")
    );
}

#[tokio::test(start_paused = true)]
async fn no_request_is_larger_than_the_window_that_the_server_tells() {
    let reads = std::sync::atomic::AtomicUsize::new(0);
    let lab = Lab::new(ScriptedModel::start(move |request| {
        match request.asks_for_summary() {
            true => Reply::text("It read some files."),
            false => match reads.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
                file @ 0..12 => Reply::call("read_file", json!({"path": file.to_string()})),
                _ => Reply::text("Done"),
            },
        }
    }));
    lab.model.serve_window(4096);
    (0..12).for_each(|file| {
        drop(
            lab.world
                .write(&file.to_string(), "A line of the file.\n".repeat(400)),
        )
    });
    assert_eq!(lab.spawn("explore", "The task").await.answer, "Done");
    for request in lab.model.requests() {
        assert!(request.text.len() / 4 < 4096 && request.task().contains("The task"));
    }

    let (sent, report) = (
        lab.model.requests().len(),
        lab.spawn("explore", &"Long. ".repeat(4000)).await,
    );
    assert_has!(report.error.unwrap(), "window holds 4096");
    assert_eq!(lab.model.requests().len(), sent);
}

#[tokio::test(start_paused = true)]
async fn only_a_prompt_to_the_main_agent_is_a_persons() {
    let lab = Lab::scripted([
        (
            "go",
            vec![
                Reply::spawns("explore", ["child"]),
                Reply::text("Done"),
                Reply::text("Again"),
            ],
        ),
        ("child", vec![Reply::text("Found")]),
    ]);
    lab.run().await;
    lab.resume(Some("More")).await;
    let is_prompted_by_person = Vec::from_iter(
        lab.model
            .requests()
            .iter()
            .map(|it| it.body["is_prompted_by_person"] == true),
    );
    assert_eq!(is_prompted_by_person, [true, false, false, true]);
}

#[tokio::test(start_paused = true)]
async fn a_garbled_call_is_asked_for_three_more_times_and_each_is_paid_for() {
    let garbled = Reply::default().garbled().usage(1000, 0, 0);
    let report = Lab::sequence([garbled.clone(), Reply::text("Whole").usage(1000, 0, 0)])
        .run()
        .await;
    assert_eq!((&*report.answer, report.usage.tokens()), ("Whole", 2000));

    let mut lab = Lab::sequence([garbled]);
    assert_has!(
        lab.run().await.error.unwrap(),
        "4 times",
        "MALFORMED_FUNCTION_CALL"
    );
    lab.limits.max_tokens = Some(1500.try_into().unwrap());
    assert_eq!(
        (lab.run().await.status, lab.model.requests().len()),
        (Status::Budget, 6)
    );
}

/// Runs a main agent that makes one spawn in each turn, with these values of `resume`. It gives each call's result.
async fn spawns_with_resume(values: &'static [&'static str]) -> Vec<String> {
    let lab = Lab::new(ScriptedModel::start(move |request| {
        match (request.task(), values.get(request.turn())) {
            ("go", Some(resume)) => Reply::call(
                "spawn_agent",
                json!({"agent": "explore", "task": "child", "resume": resume}),
            ),
            ("go", None) => Reply::text("Done"),
            _ => Reply::text("Found it"),
        }
    }));
    lab.run().await;
    let last = lab.model.last();
    last.results().iter().map(|it| it.text.clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_resume_that_only_fills_the_argument_in_starts_a_first_child() {
    for values in [&["null"], &["1234567890"], &["previous"], &["notes.txt"]] {
        assert_has!(spawns_with_resume(values).await[0], "Found it");
    }
}

#[tokio::test(start_paused = true)]
async fn a_resume_that_could_mean_a_child_is_never_taken_for_a_filler() {
    let of_another_run = spawns_with_resume(&["other.1"]).await;
    assert_has!(of_another_run[0], "leave `resume` out");

    let by_number_alone = spawns_with_resume(&["", "1"]).await;
    assert_has!(by_number_alone[1], "leave `resume` out");
}

#[tokio::test(start_paused = true)]
async fn faults_that_take_turns_end_an_agent_too() {
    let lab = Lab::new(ScriptedModel::start(|request| {
        let is_odd = request.user_texts().len() % 2 == 1;
        Reply::text(if is_odd { "" } else { CALL })
    }));
    let report = lab.run().await;
    assert_eq!(report.status, Status::Failed);
    assert_has!(report.error.unwrap(), "6 replies in a row");
    assert_eq!(lab.model.requests().len(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_filler_starts_each_child_of_a_fan_out_and_null_a_later_one_too() {
    let spawn = |resume| json!({"agent": "explore", "task": "child", "resume": resume});
    let fan_out = Reply::call("spawn_agent", spawn("123")).and_call("spawn_agent", spawn("456"));
    let later = Reply::call("spawn_agent", spawn("null"));
    let lab = Lab::scripted([
        ("go", vec![fan_out, later, Reply::text("Done")]),
        ("child", vec![Reply::text("Found it")]),
    ]);
    assert_eq!(lab.run().await.children.len(), 3);
}
