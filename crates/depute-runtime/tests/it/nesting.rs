//! Sub-agents that delegate.

use depute_testkit::{Reply, Request, ScriptedModel, assert_has};
use depute_types::Status;
use serde_json::json;

use crate::lab::{Lab, bash, look, statuses, write};

/// The main agent spawns `lead`, which spawns `general` twice. Each of those gives `leaf`, and then its results.
fn tree(lead_fields: &str, leaf: Reply) -> Lab {
    let mut lab = Lab::scripted([
        ("go", vec![Reply::spawns("lead", ["lead"]), Reply::echo()]),
        (
            "lead",
            vec![
                Reply::spawns("general", ["leaf 1", "leaf 2"]),
                Reply::echo(),
            ],
        ),
        ("leaf", vec![leaf.after_ms(1000), Reply::echo()]),
    ]);
    lab.world.agent("lead", lead_fields);
    lab.limits.max_depth = 2;
    lab
}

fn can_spawn(request: &Request) -> bool {
    request.tool_names().contains(&"spawn_agent")
}

#[tokio::test(start_paused = true)]
async fn by_default_a_sub_agent_never_delegates() {
    let mut lab = tree("tools: [Read, Agent]", look(0));
    lab.limits.max_depth = 1;
    assert_has!(lab.run().await.answer, "`spawn_agent` is not available");
}

#[tokio::test(start_paused = true)]
async fn an_agent_delegates_only_if_it_names_the_tool() {
    for (fields, delegates) in [
        ("tools: [spawn_agent]", true),
        ("tools: Read, Task", true),
        ("tools: [Agent]", true),
        ("tools: {task: true}", true),
        ("", false),
        ("tools: '*'", false),
        ("tools: [Read, Agent]\ndisallowedTools: Task", false),
        ("tools: [Read, agent]\nagents: []", false),
    ] {
        let lab = tree(fields, look(0));
        lab.run().await;
        assert_eq!(
            can_spawn(&lab.model.requests_for("lead")[0]),
            delegates,
            "{fields}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn one_slot_is_enough_for_a_tree_and_ids_show_the_way() {
    let mut lab = tree("tools: [Agent]", look(0));
    lab.limits.max_parallel = 1;
    let report = lab.run().await;
    let paths: Vec<_> = report
        .agents()
        .iter()
        .filter_map(|agent| agent.id.path())
        .collect();
    assert_eq!(paths, ["1", "1.1", "1.2"]);
    assert_eq!(statuses(&report.children[0]), [Status::Completed; 2]);
    assert_eq!(lab.model.peak(), 1);
    assert_eq!(lab.recorded(), report);
}

#[tokio::test(start_paused = true)]
async fn the_last_level_gets_no_spawn_agent() {
    let mut lab = Lab::new(ScriptedModel::start(|request| {
        if request.turn() == 0 && can_spawn(request) {
            Reply::spawns("lead", ["deeper"])
        } else {
            Reply::text("done")
        }
    }));
    lab.world.agent("lead", "tools: [Agent]");
    lab.limits.max_depth = 3;
    let report = lab.run().await;
    assert_eq!(report.agents().last().unwrap().id.path(), Some("1.1.1"));
}

#[tokio::test(start_paused = true)]
async fn a_list_of_agents_limits_whom_an_agent_may_spawn() {
    for fields in [
        "tools: Agent(explore, other)",
        "tools: Agent(explore,other)",
        "tools: [agent]\nagents: [explore]",
        "tools: [Agent]\ndisallowedTools: Agent(general)",
    ] {
        let lab = tree(fields, look(0));
        let report = lab.run().await;
        assert_eq!(report.children[0].children, [], "{fields}");
        assert_eq!(report.children[0].activity.denied, 2, "{fields}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_descendant_has_its_own_tool_list() {
    let lab = tree(
        "tools: Read, Agent, Bash(git diff *)",
        write("file").and_call("bash", json!({"command": "make"})),
    );
    lab.run().await;
    assert_eq!(lab.world.read("file"), "x");
    assert_eq!(*lab.bash.began.lock(), ["make", "make"]);
}

#[tokio::test(start_paused = true)]
async fn a_descendant_inherits_read_only_write_paths_and_denials() {
    for limit in [
        "readonly: true",
        "write_paths: [docs]",
        "disallowedTools: Write",
        "disallowedTools: Write(file)",
        "permission: {edit: ask}",
    ] {
        let lab = tree(&format!("tools: [Agent]\n{limit}"), write("file"));
        let report = lab.run().await;
        assert_eq!(report.children[0].children.len(), 2, "{limit}");
        assert!(!lab.world.path("file").exists(), "{limit}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_descendants_commands_meet_the_denied_patterns_of_its_ancestors() {
    let opaque = Reply::call("bash", json!({"command": "rm -r src", "opaque": true}));
    for (call, runs) in [
        (bash("ls"), true),
        (bash("rm -r src"), false),
        (opaque, false),
    ] {
        let lab = tree("tools: [Agent]\ndisallowedTools: Bash(rm *)", call);
        lab.run().await;
        assert_eq!(!lab.bash.began.lock().is_empty(), runs);
    }
}

#[tokio::test(start_paused = true)]
async fn one_limit_on_spawns_binds_the_tree() {
    let mut lab = tree("tools: [Agent]", look(0));
    lab.limits.max_spawns = Some(2);
    let report = lab.run().await;
    assert_eq!(report.children[0].children.len(), 1);
    assert_has!(report.answer, "all of its 2 spawns");
}

#[tokio::test(start_paused = true)]
async fn an_agents_max_cost_binds_its_descendants() {
    let lab = tree("tools: [Agent]\nmax_cost: 0.5", look(0).charged(0.6));
    let report = lab.run().await;
    assert_eq!(report.status, Status::Completed);
    assert_eq!(statuses(&report), [Status::Budget]);
    assert!(
        lab.model
            .requests_for("leaf")
            .iter()
            .all(|request| request.turn() == 0)
    );
}

#[tokio::test(start_paused = true)]
async fn a_resume_continues_every_level() {
    let mut lab = tree("tools: [Agent]", look(0));
    lab.run_for(500).await;
    let report = lab.resume(None).await;
    assert_eq!(report.agents().len(), 4);
    assert!(
        report
            .agents()
            .iter()
            .all(|agent| agent.status == Status::Completed)
    );
    assert_eq!(lab.model.requests_for("lead").len(), 2);
}
