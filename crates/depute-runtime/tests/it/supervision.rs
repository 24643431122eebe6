//! Each agent of a running tree can be addressed, and the record says who spawned whom.

use std::time::Duration;

use depute_runtime::{AgentStatus, LiveAgents};
use depute_testkit::{Reply, assert_has};
use depute_types::{Report, RunId, SpawnedBy, Status, WaitCause};
use serde_json::json;

use crate::lab::{self, Lab, look, statuses};

/// A main agent with a slow child and then a quick one.
fn two_children() -> Lab {
    Lab::scripted([
        (
            "go",
            vec![Reply::spawns("explore", ["slow", "quick"]), Reply::echo()],
        ),
        (
            "slow",
            vec![look(0).after_ms(5000), Reply::text("slow answer")],
        ),
        ("quick", vec![Reply::text("quick answer").after_ms(2000)]),
    ])
}

/// Runs the main agent, and calls `act` with the run's agents and its id after one second.
async fn run_and(lab: &Lab, act: impl FnOnce(&LiveAgents, &RunId)) -> Report {
    let run = lab::main(&lab.builder().build());
    let agents = run.agents();
    let id = run.id().clone();
    let acting = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        act(&agents, &id);
    };
    let (report, ()) = tokio::join!(lab.finish(run), acting);
    assert_eq!(agents.list(), []);
    report
}

#[tokio::test(start_paused = true)]
async fn each_live_agent_is_listed_with_its_parent_and_its_status() {
    let mut lab = two_children();
    lab.limits.max_parallel = 1;
    run_and(&lab, |agents, root| {
        let listed: Vec<_> = agents
            .list()
            .into_iter()
            .map(|agent| (agent.id, agent.parent, agent.status))
            .collect();
        assert_eq!(
            listed,
            [
                (root.clone(), None, AgentStatus::Working),
                (root.child(1), Some(root.clone()), AgentStatus::Working),
                (
                    root.child(2),
                    Some(root.clone()),
                    AgentStatus::Waiting(WaitCause::AgentSlot)
                ),
            ]
        );
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn stopping_one_child_spares_its_sibling_and_its_parent() {
    let lab = two_children();
    let report = run_and(&lab, |agents, root| assert!(agents.stop(&root.child(1)))).await;
    assert_eq!(report.status, Status::Completed);
    assert_eq!(statuses(&report), [Status::Cancelled, Status::Completed]);
    assert_has!(report.answer, "status: cancelled", "quick answer");
    assert_eq!(lab.recorded(), report);
}

#[tokio::test(start_paused = true)]
async fn stopping_a_parent_stops_its_children() {
    let report = run_and(&two_children(), |agents, root| assert!(agents.stop(root))).await;
    assert_eq!(report.status, Status::Cancelled);
    assert_eq!(statuses(&report), [Status::Cancelled; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_message_reaches_only_its_agent_before_the_next_request() {
    let lab = two_children();
    run_and(&lab, |agents, root| {
        assert!(agents.send(&root.child(1), "Hurry up."))
    })
    .await;
    assert_eq!(
        lab.model.requests_for("slow")[1].user_texts(),
        ["slow", "Hurry up."]
    );
    assert_eq!(lab.model.last().user_texts(), ["go"]);
}

#[tokio::test(start_paused = true)]
async fn the_record_names_the_call_that_spawned_each_child() {
    let calls = look(0)
        .and_call("spawn_agent", json!({"agent": "nobody", "task": "child"}))
        .and_call("spawn_agent", json!({"agent": "explore", "task": "child"}));
    let lab = Lab::scripted([
        ("go", vec![calls, Reply::echo()]),
        ("child", vec![Reply::text("done")]),
    ]);
    let root = lab.run().await.id;

    let record = lab.journal().read("last").unwrap().root;
    let [child] = &record.children[..] else {
        panic!("{:?}", record.children)
    };
    assert_eq!(child.own.id, root.child(1));
    assert_eq!(
        child.brief.spawned_by,
        Some(SpawnedBy {
            parent: root,
            call: Some(2)
        })
    );
}
