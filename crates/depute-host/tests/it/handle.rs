//! Runs that are driven through a handle alone.

use std::sync::Arc;

use depute_host::{
    Activity, Authors, Choice, Detail, Opening, Operation, Project, QuestionSubject, QuestionView,
    Response, Role, RunError, RunEvent, RunHandle, RunOptions, SharedConversation,
};
use depute_journal::{JournalError, OtherProjects, Undo};
use depute_testkit::{Reply, ScriptedModel, World, assert_has};
use depute_types::{Answer, Isolate, IsolationState, Report, Restrictions, Status, Step};
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::{host, project};

/// An opening whose agents all get their replies from `model`.
pub(crate) fn scripted(agent: Option<&str>, model: &ScriptedModel) -> Opening {
    let model = Arc::new(model.clone());
    let mut opening = Opening::default().session(move |session| {
        session
            .models(model.clone())
            .session_model("ollama/any".parse().unwrap())
    });
    opening.agent = agent.map(String::from);
    opening
}

pub(crate) fn project_with(world: &World, set: impl FnOnce(&mut RunOptions)) -> Project {
    let mut options = RunOptions::default();
    set(&mut options);
    host(world)
        .with_options(options)
        .project(&world.project)
        .unwrap()
}

fn write(path: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": "text\n"}))
}

fn command(text: &str) -> Reply {
    Reply::call("bash", json!({"command": text}))
}

/// A new run of the agent `general`, whose model gives these replies in turn.
fn general(project: Project, replies: Vec<Reply>) -> RunHandle {
    let opening = scripted(Some("general"), &ScriptedModel::sequence(replies));
    RunHandle::new(project, opening).unwrap()
}

async fn finish(run: &RunHandle, operation: Operation) -> Report {
    run.start(operation).unwrap().finish().await
}

async fn next_question(events: &mut UnboundedReceiver<RunEvent>) -> Arc<QuestionView> {
    loop {
        match events.recv().await.unwrap() {
            RunEvent::Question(question) => return question,
            RunEvent::TurnEnded(report) => unreachable!("no question was asked: {report:?}"),
            _ => {}
        }
    }
}

fn isolation_state(run: &RunHandle) -> IsolationState {
    let view = run.view();
    let view = view.read();
    view.root().unwrap().isolation.as_ref().unwrap().state
}

#[tokio::test]
async fn a_run_is_prompted_answered_cancelled_followed_up_applied_and_undone() {
    let world = World::new();
    let project = project_with(&world, |options| options.isolate = Isolate::AndKeep);
    let replies = vec![
        command("echo approved"),
        command("echo never"),
        write("notes"),
        Reply::text("Written."),
    ];
    let run = general(project, replies);
    let mut events = run.events();

    let turn = run.start(Operation::prompt("Look around")).unwrap();
    let turn = tokio::spawn(turn.interactive().finish());
    let first = next_question(&mut events).await;
    assert_eq!(run.view().read().question, Some(first.clone()));
    run.answer(first.number, Answer::Once).unwrap();
    next_question(&mut events).await;
    run.cancel();
    assert_eq!(turn.await.unwrap().status, Status::Cancelled);
    assert_eq!(run.view().read().question, None);

    let report = finish(&run, Operation::prompt("Write notes instead")).await;
    assert_eq!(report.answer, "Written.");
    assert_eq!(isolation_state(&run), IsolationState::Kept);
    assert!(!world.path("notes").exists());
    let recorded = run.read(Detail::Transcripts).unwrap();
    let result = &recorded.root().transcript[2];
    assert_eq!(result.role(), Role::Result);
    assert_has!(result.text(), "approved");
    assert_has!(
        recorded.kept_diffs(recorded.root()).unwrap()[0].diff,
        "+text"
    );

    let apply = Operation::Apply {
        authors: Authors::WholeRun,
        markers: false,
    };
    finish(&run, apply).await;
    assert_eq!(isolation_state(&run), IsolationState::Applied);
    assert_eq!(world.read("notes"), "text\n");

    assert_eq!(run.undo(Undo::default()).unwrap().reverted, ["notes"]);
    assert_eq!(isolation_state(&run), IsolationState::Undone);
    assert!(!world.path("notes").exists());
}

#[tokio::test]
async fn a_background_child_is_listed_and_stopped_and_its_parent_is_told() {
    let world = World::new();
    let spawn = json!({"agent": "explore", "task": "hang", "background": true});
    let parent = vec![
        Reply::call("spawn_agent", spawn),
        Reply::text("Waiting."),
        Reply::text("It was stopped."),
    ];
    let model = ScriptedModel::scripted([("go", parent), ("hang", vec![Reply::never()])]);
    let run = RunHandle::new(project(&world), scripted(None, &model)).unwrap();
    let turn = tokio::spawn(run.start(Operation::prompt("go")).unwrap().finish());
    while model.requests_for("go").len() < 2 || model.requests_for("hang").is_empty() {
        tokio::task::yield_now().await;
    }

    let child = run.id().unwrap().join("1");
    assert!(run.agents().iter().any(|agent| agent.id == child));
    run.stop(&child).unwrap();

    let report = turn.await.unwrap();
    assert_eq!(report.answer, "It was stopped.");
    assert_eq!(report.children[0].status, Status::Cancelled);
    assert!(run.agents().is_empty());
}

#[tokio::test]
async fn a_question_has_its_diff_and_the_view_says_what_its_agent_waits_in() {
    let world = World::new();
    world.settings("[permissions]\nask = ['edit(*)']");
    let run = general(project(&world), vec![write("notes"), Reply::echo()]);
    let turn = run.start(Operation::prompt("Write")).unwrap();
    let report = turn
        .finish_asking(async |question| {
            let QuestionSubject::Change { path, diff } = &question.subject else {
                unreachable!("a write has a diff")
            };
            assert_eq!(path, "notes");
            assert_has!(diff, "+text");
            assert_eq!(question.choices, [Choice::Once, Choice::ForThisRun, Choice::No]);

            let turn = run.view().read().turn.clone().unwrap();
            assert!(turn.agents[0].wait.is_some());
            assert!(matches!(&turn.agents[0].activity, Activity::Calling { summary, .. } if summary == "notes"));
            Choice::No.answer("Not there.")
        })
        .await;
    assert_has!(report.answer, "Not there.");
}

#[tokio::test]
async fn a_late_answer_does_not_approve_the_next_question() {
    let world = World::new();
    let run = general(
        project(&world),
        vec![command("true"), command("touch made")],
    );
    let mut events = run.events();
    let turn = run.start(Operation::prompt("Go")).unwrap();
    let turn = tokio::spawn(turn.interactive().finish());
    let first = next_question(&mut events).await;
    run.answer(first.number, Answer::No(String::new())).unwrap();
    next_question(&mut events).await;

    let late = run.answer(first.number, Answer::Once);
    assert!(matches!(late, Err(RunError::QuestionClosed)));
    run.cancel();
    turn.await.unwrap();
    assert!(!world.path("made").exists());
}

#[tokio::test]
async fn a_turn_that_is_not_interactive_denies_what_needs_approval() {
    let world = World::new();
    let run = general(project(&world), vec![command("true"), Reply::echo()]);
    let report = finish(&run, Operation::prompt("Go")).await;
    assert_has!(report.answer, "nobody to ask");
}

#[tokio::test]
async fn a_handle_takes_one_turn_at_a_time_and_a_dropped_turn_is_over() {
    let world = World::new();
    let model = ScriptedModel::start(|_| Reply::text("Done."));
    let run = RunHandle::new(project(&world), scripted(None, &model)).unwrap();
    finish(&run, Operation::prompt("One")).await;

    let turn = run.start(Operation::prompt("Two")).unwrap();
    assert!(matches!(
        run.start(Operation::Resume),
        Err(RunError::TurnUnderWay)
    ));
    assert!(matches!(
        run.undo(Undo::default()),
        Err(RunError::TurnUnderWay)
    ));
    drop(turn);
    let report = finish(&run, Operation::prompt("Three")).await;
    assert_eq!(report.status, Status::Completed);
}

#[tokio::test]
async fn a_child_is_stopped_alone_and_its_parent_reads_a_message() {
    let world = World::new();
    let model = ScriptedModel::scripted([
        (
            "Delegate",
            vec![Reply::spawns("general", ["Hang"]), Reply::text("Done.")],
        ),
        ("Hang", vec![Reply::never()]),
    ]);
    let run = RunHandle::new(project(&world), scripted(None, &model)).unwrap();
    let mut events = run.events();
    let turn = run.start(Operation::prompt("Delegate")).unwrap();
    let parent = turn.id().clone();
    let child = parent.child(1);
    let turn = tokio::spawn(turn.finish());
    while !matches!(events.recv().await.unwrap(), RunEvent::Agent(event) if event.id == child) {}

    run.send(&parent, "Leave that.").unwrap();
    run.stop(&child).unwrap();
    assert_eq!(turn.await.unwrap().status, Status::Completed);
    assert_eq!(
        run.view().read().agent(&child).unwrap().status,
        Status::Cancelled
    );
    assert_has!(model.last().user_texts().concat(), "Leave that.");
    assert!(matches!(run.stop(&child), Err(RunError::NotRunning(_))));
}

#[tokio::test]
async fn a_read_only_run_stays_so_when_it_is_reopened_without_that_option() {
    let world = World::new();
    let model = ScriptedModel::sequence(vec![Reply::text("Read."), write("made"), Reply::echo()]);
    let read_only = project_with(&world, |options| options.read_only = true);
    let run = RunHandle::new(read_only, scripted(None, &model)).unwrap();
    finish(&run, Operation::prompt("Read")).await;

    let opening = scripted(None, &model);
    let reopened = RunHandle::open(project(&world), opening, "last", OtherProjects::Refuse);
    finish(&reopened, Operation::prompt("Write")).await;
    assert!(!world.path("made").exists());
}

#[tokio::test]
async fn another_projects_run_is_undone_where_it_ran_but_not_resumed() {
    let world = World::new();
    let run = general(project(&world), vec![write("made"), Reply::text("Done.")]);
    let id = finish(&run, Operation::prompt("Write")).await.id;

    let folder = world.write("../other/file", "").with_file_name("");
    let other = host(&world).project(folder).unwrap();
    let run = RunHandle::open(
        other,
        Opening::default(),
        id.as_str(),
        OtherProjects::Follow,
    );
    let resumed = run.start(Operation::Resume);
    assert!(matches!(
        resumed,
        Err(RunError::Journal(JournalError::Elsewhere(_)))
    ));
    assert_eq!(run.undo(Undo::default()).unwrap().project, world.project);
}

#[tokio::test]
async fn an_id_with_a_number_that_no_child_has_is_refused() {
    let world = World::new();
    let run = general(project(&world), vec![Reply::text("Done.")]);
    let id = finish(&run, Operation::prompt("Go")).await.id;
    let read = project(&world).read_run(&format!("{id}.7"), Detail::Answers);
    assert!(matches!(read, Err(RunError::NoSuchChild { number, .. }) if number == "7"));
}

#[tokio::test]
async fn a_batchs_outline_counts_the_rows_that_have_ended_and_keeps_none() {
    let world = World::new();
    let model = ScriptedModel::start(|_| Reply::text("Done."));
    let run = RunHandle::new(project(&world), scripted(None, &model)).unwrap();
    let batch = Operation::Batch {
        rows: "{\"agent\": \"explore\", \"task\": \"Look\"}\n".repeat(12),
        output_schema: None,
    };
    finish(&run, batch).await;

    let progress = run.view().with_latest_turn(|_, turn| turn.batch.clone());
    let progress = progress.flatten().unwrap();
    assert_eq!((progress.rows, progress.ended), (12, 12));
    assert_eq!(run.view().read().agents.len(), 1);
    assert_eq!(run.read(Detail::Answers).unwrap().view().agents.len(), 13);
}

#[tokio::test]
async fn a_restriction_that_another_process_added_binds_the_persons_next_child() {
    let world = World::new();
    let model = ScriptedModel::start(|_| Reply::text("Done."));
    let chat = SharedConversation::new(project(&world), scripted(None, &model)).unwrap();
    let take = async |input: &str| {
        let Response::Turn(turn) = chat.take(input).unwrap() else {
            unreachable!("`{input}` started no turn");
        };
        turn.finish().await
    };
    let child_can_write = || {
        model
            .requests_for("child")
            .pop()
            .unwrap()
            .tool_names()
            .contains(&"write_file")
    };
    take("@general child").await;
    assert!(child_can_write());

    // Nothing is asked of a model there, so the run's usage stays as it is.
    let (record, recorder) = project(&world).journal().reopen("last").unwrap();
    let read_only = Restrictions::default().read_only(true);
    let step = Step::Restricted(&read_only);
    recorder.record(&record.root.own.id, step).unwrap();
    drop(recorder);

    take("@general child").await;
    assert!(!child_can_write());
}
