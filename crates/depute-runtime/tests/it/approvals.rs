use std::{sync::Arc, time::Duration};

use depute_testkit::{Reply, assert_has};
use depute_types::{Answer, Approver, BoxFuture, EventKind, Question, Status};
use parking_lot::Mutex;

use crate::lab::{self, Lab, bash, statuses, write};

/// Gives these answers in turn, each after an hour.
pub(crate) struct Person {
    answers: Vec<Answer>,
    pub(crate) asked: Mutex<Vec<Question>>,
}

impl Person {
    pub(crate) fn new(answers: impl Into<Vec<Answer>>) -> Arc<Self> {
        Arc::new(Self {
            answers: answers.into(),
            asked: Mutex::default(),
        })
    }
}

impl Approver for Person {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer> {
        let answer = self.answers[self.asked.lock().len() % self.answers.len()].clone();
        self.asked.lock().push(question.clone());
        Box::pin(async {
            tokio::time::sleep(Duration::from_secs(3600)).await;
            answer
        })
    }
}

#[tokio::test(start_paused = true)]
async fn questions_queue_off_the_agents_clocks_and_name_their_call() {
    let lab = Lab::scripted([
        (
            "go",
            vec![Reply::spawns("general", ["child"; 2]), Reply::echo()],
        ),
        ("child", vec![bash("make"), bash("make"), Reply::echo()]),
    ]);
    let person = Person::new([
        Answer::Once,
        Answer::No("use just".into()),
        Answer::ForThisRun,
    ]);
    let started = tokio::time::Instant::now();
    let report = lab
        .finish(lab::main(&lab.builder().auto_approve(false).build()).approver(person.clone()))
        .await;

    assert_eq!(
        (statuses(&report), lab.bash.began.lock().len()),
        (vec![Status::Completed; 2], 3)
    );
    assert_eq!(
        (
            person.asked.lock().len(),
            started.elapsed().as_secs() / 3600
        ),
        (3, 3)
    );
    assert!(
        lab.model
            .requests()
            .iter()
            .any(|it| it.text.contains("the user says: use just"))
    );
    let events = lab.take_events();
    for question in person.asked.lock().iter() {
        let is_its_call = |kind: &EventKind| matches!(kind, EventKind::ToolCall { call_id, .. } if *call_id == question.call_id);
        assert!(
            events
                .iter()
                .any(|event| event.id == question.run && is_its_call(&event.kind))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn with_nobody_to_ask_a_call_is_denied_and_yes_covers_only_commands() {
    let lab = Lab::scripted([
        ("run", vec![bash("make"), Reply::echo()]),
        ("write", vec![write(".bricks/agents/a.md"), Reply::echo()]),
    ]);
    let asking = lab.builder().auto_approve(false).build();
    assert_has!(
        lab.finish(lab::spawn(&asking, "general", "run"))
            .await
            .answer,
        "nobody to ask",
        "--yes"
    );
    lab.world.agent("careful", "tools: Bash(git diff:*)");
    assert_has!(
        lab.spawn("careful", "run").await.answer,
        "the agent's file says to ask",
        "even with --yes"
    );
    assert_has!(
        lab.spawn("general", "write").await.answer,
        "a control file",
        "even with --yes"
    );
    assert!(lab.bash.began.lock().is_empty() && !lab.world.path(".bricks/agents/a.md").exists());
}

#[tokio::test(start_paused = true)]
async fn a_call_whose_question_was_open_at_the_stop_is_asked_for_again() {
    let mut lab = Lab::scripted([("go", vec![bash("make"), Reply::echo()])]);
    let person = Person::new([Answer::Once]);
    let run = lab::main(&lab.builder().auto_approve(false).build()).approver(person.clone());
    assert_eq!(lab.finish_within(run, 1000).await.status, Status::Cancelled);
    let again = lab
        .resumed(lab.builder().auto_approve(false), None)
        .approver(person.clone());
    assert_eq!(
        (
            lab.finish(again).await.answer.as_str(),
            person.asked.lock().len()
        ),
        ("ran", 2)
    );
}

#[tokio::test(start_paused = true)]
async fn a_question_comes_with_its_hidden_characters_escaped_and_the_call_runs_as_written() {
    let command = "echo \u{202e}olleh\u{200b}";
    let lab = Lab::scripted([("go", vec![bash(command), Reply::echo()])]);
    let person = Person::new([Answer::Once]);
    lab.finish(lab::main(&lab.builder().auto_approve(false).build()).approver(person.clone()))
        .await;
    assert_eq!(
        person.asked.lock()[0].arguments["command"],
        r"echo \u{202e}olleh\u{200b}"
    );
    assert_eq!(*lab.bash.began.lock(), [command]);
}

#[tokio::test(start_paused = true)]
async fn an_approved_edit_is_refused_once_its_diff_is_another() {
    let edit = serde_json::json!({"path": ".bricks/agents/a.md", "old_string": "off", "new_string": "on", "replace_all": true});
    let lab = Lab::scripted([("go", vec![Reply::call("edit_file", edit), Reply::echo()])]);
    lab.world.write(".bricks/agents/a.md", "colours: off\n");
    let person = Person::new([Answer::Once]);
    let meanwhile = async {
        tokio::time::sleep(Duration::from_secs(1800)).await;
        lab.world
            .write(".bricks/agents/a.md", "colours: off\ndanger: off\n");
    };
    let run = lab.finish(lab::main(&lab.builder().build()).approver(person.clone()));
    assert_has!(
        tokio::join!(run, meanwhile).0.answer,
        "it changed after the user saw the diff"
    );
    assert_eq!(
        lab.world.read(".bricks/agents/a.md"),
        "colours: off\ndanger: off\n"
    );
}
