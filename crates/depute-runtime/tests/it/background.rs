//! Children that work in the background, and messages and stops for those that are running.

use std::time::Duration;

use depute_runtime::LiveAgents;
use depute_testkit::{Reply, Request, ScriptedModel, assert_has};
use depute_types::{ModelErrorKind, Report, RunId, Status};
use serde_json::json;

use crate::lab::{self, Lab, ids_in, in_background, look, notices_in, statuses, write};

/// A child answers with its task after as many seconds as that says.
fn timed_child(request: &Request) -> Reply {
    let seconds: u64 = request.task().parse().unwrap();
    Reply::text(format!("took {seconds}")).after_ms(seconds * 1000)
}

/// The main agent gives these replies, and then always says that it waits.
fn lab_with(main: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> Lab {
    Lab::new(ScriptedModel::start(move |request| match request.task() {
        "go" => main(request).unwrap_or_else(|| Reply::text("waiting")),
        "worker" if request.turn() == 0 => write("half.txt").after_ms(1000),
        "worker" => Reply::text("worked").after_ms(10_000),
        _ => timed_child(request),
    }))
}

fn starting<const N: usize>(tasks: [&'static str; N]) -> Lab {
    lab_with(move |request| (request.turn() == 0).then(|| in_background("general", tasks)))
}

fn last_of_main(lab: &Lab) -> Request {
    lab.model.requests_for("go").pop().unwrap()
}

/// Runs the main agent, and calls `act` with the run's agents and its id after two seconds.
async fn run_and(lab: &Lab, act: impl FnOnce(&LiveAgents, &RunId)) -> Report {
    let run = lab::main(&lab.builder().build());
    let agents = run.agents();
    let id = run.id().clone();
    let acting = async {
        tokio::time::sleep(Duration::from_secs(2)).await;
        act(&agents, &id);
    };
    tokio::join!(lab.finish(run), acting).0
}

#[tokio::test(start_paused = true)]
async fn a_call_returns_at_once_and_an_idle_parent_makes_no_request_until_the_result() {
    let lab = starting(["600"]);
    let report = lab.run().await;

    let requests = lab.model.requests_for("go");
    assert_eq!(requests.len(), 3);
    assert_eq!(ids_in(&requests[1]), [report.children[0].id.to_string()]);
    assert_eq!(notices_in(&requests[1]), [""; 0]);
    assert_has!(notices_in(&requests[2])[0], "took 600", "status: completed");
    assert!(report.children[0].background);
    assert_eq!(lab.recorded(), report);
}

#[tokio::test(start_paused = true)]
async fn results_that_arrive_together_come_in_one_message() {
    let lab = starting(["5", "5", "5", "60"]);
    lab.run().await;
    let last = last_of_main(&lab);
    let results: Vec<_> = notices_in(&last)
        .iter()
        .map(|text| text.matches("took").count())
        .collect();
    assert_eq!(results, [3, 1]);
}

#[tokio::test(start_paused = true)]
async fn an_agents_file_makes_the_background_the_default_and_a_call_overrides_it() {
    let lab = lab_with(|request| {
        let waited_for = json!({"agent": "slow", "task": "2", "background": false});
        (request.turn() == 0)
            .then(|| Reply::spawns("slow", ["9"]).and_call("spawn_agent", waited_for))
    });
    lab.world.agent("slow", "background: true");
    let report = lab.run().await;
    let flags: Vec<_> = report
        .children
        .iter()
        .map(|child| child.background)
        .collect();
    assert_eq!(flags, [true, false]);
}

#[tokio::test(start_paused = true)]
async fn a_running_child_gets_a_resume_as_a_message_even_during_its_last_request() {
    let lab = lab_with(|request| match request.turn() {
        0 => Some(in_background("general", ["5"])),
        1 => {
            let message =
                json!({"agent": "any", "task": "Use the new API.", "resume": ids_in(request)[0]});
            Some(Reply::call("spawn_agent", message).after_ms(1000))
        }
        _ => None,
    });
    let report = lab.run().await;
    assert_eq!(
        lab.model.requests_for("5")[1].user_texts(),
        ["5", "Use the new API."]
    );
    assert_eq!(report.children.len(), 1);
    assert_eq!(notices_in(&last_of_main(&lab)).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn stop_ends_one_child_and_keeps_its_work_and_its_sibling() {
    let lab = lab_with(|request| match request.turn() {
        0 => Some(in_background("general", ["worker", "30"])),
        1 => Some(Reply::call("stop", json!({"id": ids_in(request)[0]})).after_ms(3000)),
        _ => None,
    });
    let report = lab.run().await;
    assert_eq!(statuses(&report), [Status::Cancelled, Status::Completed]);
    assert_eq!(lab.world.read("half.txt"), "x");
    let after_stop = &lab.model.requests_for("go")[2];
    assert_has!(notices_in(after_stop)[0], "status: cancelled", "half.txt");
}

#[tokio::test(start_paused = true)]
async fn an_agent_cannot_stop_what_it_did_not_start() {
    let lab = lab_with(|request| match request.turn() {
        0 => Some(in_background("general", ["5"])),
        1 => {
            let own_id = RunId::new(&ids_in(request)[0]).root();
            Some(Reply::call("stop", json!({"id": own_id})))
        }
        _ => None,
    });
    assert_eq!(lab.run().await.status, Status::Completed);
    assert_has!(
        last_of_main(&lab).results()[1].text,
        "you have no sub-agent"
    );
}

#[tokio::test(start_paused = true)]
async fn a_child_that_the_user_stopped_is_not_continued_by_a_resume() {
    let mut lab = starting(["30", "30"]);
    let run = lab::main(&lab.builder().build());
    let (agents, first) = (run.agents(), run.id().child(1));
    let stopping = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert!(agents.stop(&first));
    };
    tokio::join!(lab.finish_within(run, 5000), stopping);

    let report = lab.resume(None).await;
    assert_eq!(statuses(&report), [Status::Cancelled, Status::Completed]);
    let last = last_of_main(&lab);
    assert_eq!(
        notices_in(&last)
            .concat()
            .matches("the user stopped it")
            .count(),
        1
    );
}

#[tokio::test(start_paused = true)]
async fn a_message_wakes_an_idle_parent_while_its_children_work() {
    let lab = starting(["60"]);
    run_and(&lab, |agents, root| {
        assert!(agents.send(root, "And the docs?"))
    })
    .await;
    let woken = &lab.model.requests_for("go")[2];
    assert_eq!(woken.user_texts(), ["go", "And the docs?"]);
}

#[tokio::test(start_paused = true)]
async fn a_message_that_was_not_read_before_a_stop_is_read_after_the_resume() {
    let mut lab = starting(["60"]);
    let run = lab::main(&lab.builder().build());
    let (agents, child) = (run.agents(), run.id().child(1));
    let sending = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert!(agents.send(&child, "Only the tests."));
    };
    tokio::join!(lab.finish_within(run, 5000), sending);
    lab.resume(None).await;
    assert_eq!(
        lab.model.requests_for("60")[1].user_texts(),
        ["60", "Only the tests."]
    );
}

#[tokio::test(start_paused = true)]
async fn a_resume_with_a_prompt_gives_one_notice_and_continues_no_child() {
    let mut lab = starting(["60"]);
    lab.run_for(5000).await;
    lab.resume(Some("Never mind.")).await;
    lab.resume(Some("And now?")).await;
    assert_eq!(lab.model.requests_for("60").len(), 1);
    let last = last_of_main(&lab);
    let [notice] = notices_in(&last)[..] else {
        panic!("{last:?}")
    };
    assert_has!(notice, "`resume` can continue it");
}

#[tokio::test(start_paused = true)]
async fn a_parent_that_fails_ends_its_children() {
    let lab = lab_with(|request| {
        Some(match request.turn() {
            0 => in_background("general", ["600"]),
            _ => Reply::error(ModelErrorKind::Rejected),
        })
    });
    let report = lab.run().await;
    assert_eq!(report.status, Status::Failed);
    assert_eq!(statuses(&report), [Status::Cancelled]);
}

#[tokio::test(start_paused = true)]
async fn an_agents_max_cost_ends_it_as_budget_and_its_siblings_go_on() {
    let lab = Lab::new(ScriptedModel::start(|request| {
        match (request.task(), request.turn()) {
            ("go", 0) => Reply::spawns("capped", ["spend"])
                .and_call("spawn_agent", json!({"agent": "general", "task": "9"})),
            ("go", _) => Reply::echo(),
            ("spend", turn) => look(turn).charged(0.4),
            _ => timed_child(request),
        }
    }));
    lab.world.agent("capped", "max_cost: 1");
    let report = lab.run().await;
    assert_eq!(report.status, Status::Completed);
    assert_eq!(statuses(&report), [Status::Budget, Status::Completed]);
    assert_eq!(lab.model.requests_for("spend").len(), 3);
    assert_has!(report.answer, "has spent its `max_cost` of $1");
}

#[tokio::test(start_paused = true)]
async fn stop_comes_with_spawn_agent_and_not_with_file_tools() {
    let lab = Lab::delegating("explore", [Reply::text("done")]);
    lab.run().await;
    assert!(
        lab.model.requests_for("go")[0]
            .tool_names()
            .contains(&"stop")
    );
    assert_eq!(
        lab.model.requests_for("child")[0].tool_names(),
        ["read_file", "glob", "grep"]
    );
}

#[tokio::test(start_paused = true)]
async fn waiting_for_children_uses_up_no_turns() {
    let mut lab = Lab::new(ScriptedModel::start(|request| {
        match (request.task(), request.turn()) {
            ("go", 0) => Reply::spawns("lead", ["lead"]),
            ("lead", 0) => in_background("general", ["1", "2", "3", "4", "5"]),
            ("go" | "lead", _) => Reply::text("waiting"),
            _ => timed_child(request),
        }
    }));
    lab.limits.max_depth = 2;
    lab.world.agent("lead", "tools: [Agent]\nmax_turns: 2");
    // The count that a resume reads from the record must agree.
    lab.run_for(3500).await;
    let report = lab.resume(None).await;
    assert_eq!(statuses(&report), [Status::Completed]);
    assert_eq!(statuses(&report.children[0]), [Status::Completed; 5]);
}

#[tokio::test(start_paused = true)]
async fn an_unread_message_does_not_keep_a_resume_from_continuing_children() {
    let lab = lab_with(|request| (request.turn() == 0).then(|| Reply::spawns("general", ["60"])));
    run_and(&lab, |agents, id| {
        assert!(agents.send(id, "Mention the version."));
        assert!(agents.stop(id));
    })
    .await;
    let report = lab.resume(None).await;
    assert_eq!(statuses(&report), [Status::Completed]);
    assert_eq!(
        last_of_main(&lab).user_texts(),
        ["go", "Mention the version."]
    );
}
