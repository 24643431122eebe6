#![allow(missing_docs, clippy::unwrap_used)]

mod client;

use std::sync::Arc;

use depute::{
    Host, Project, Status,
    host::{Detail, Environment},
    runtime::SessionBuilder,
    types::Limits,
};
use depute_testkit::{Reply, ScriptedModel, World, assert_has, wait_until};
use serde_json::{Value, json};

use crate::client::{Client, REVISIONS, Revision};

fn project(world: &World) -> Project {
    let host = Host::load(Environment::new(world.variables()).unwrap());
    host.unwrap().project(&world.project).unwrap()
}

fn session(world: &World, model: &ScriptedModel) -> SessionBuilder {
    project(world)
        .session()
        .models(Arc::new(model.clone()))
        .session_model("ollama/any".parse().unwrap())
}

/// A client that can't be asked anything.
fn connect(world: &World, session: SessionBuilder, revision: Revision) -> Client {
    Client::start(project(world), session, revision, json!({}))
}

fn connect_without_credentials(world: &World, revision: Revision) -> Client {
    connect(world, project(world).session(), revision)
}

fn spawn(agent: &str, task: &str) -> Value {
    json!({"name": "spawn_agent", "arguments": {"agent": agent, "task": task}})
}

/// The task `write` tries to write `file` and answers with the result. The task `hang` never ends.
fn writing_or_hanging() -> ScriptedModel {
    let write = Reply::call("write_file", json!({"path": "file", "content": ""}));
    ScriptedModel::scripted([
        ("write", vec![write, Reply::echo()]),
        ("hang", vec![Reply::never()]),
    ])
}

/// The task `go` runs a command and answers with the result, for 1,000 tokens in all.
fn running_a_command() -> ScriptedModel {
    let command = Reply::call("bash", json!({"command": "echo ran"}));
    let replies = [command, Reply::echo()].map(|reply| reply.usage(400, 0, 100));
    ScriptedModel::scripted([("go", replies.into())])
}

fn approval() -> Value {
    json!({"action": "accept", "content": {"answer": "once"}})
}

#[test]
fn a_bad_message_gets_an_error_and_the_tools_are_still_listed() {
    for revision in REVISIONS {
        let world = World::new();
        let mut client = connect_without_credentials(&world, revision);
        for (bad, code) in [("{not json", -32_700), ("{\"id\": 5}", -32_600)] {
            client.send(bad);
            assert_eq!(client.next(|_| true)["error"]["code"], code);
        }
        let tools = client.ask("tools/list", json!({}))["tools"].take();
        assert_eq!(
            [0, 1, 2].map(|index| &tools[index]["name"]),
            ["spawn_agent", "list_agents", "explain_agent"]
        );
        client.hang_up();
    }
}

#[test]
fn a_new_agent_file_is_announced_listed_and_explained() {
    for revision in REVISIONS {
        let world = World::new();
        let mut client = connect_without_credentials(&world, revision);
        client.ask("tools/list", json!({}));
        if let Revision::Stateless = revision {
            let filter = json!({"notifications": {"toolsListChanged": true}});
            client.request(1, "subscriptions/listen", filter);
            client.next(|_| true);
        }
        world.agent("late", "");
        client.next(|message| message["method"] == "notifications/tools/list_changed");
        assert_has!(client.call(json!({"name": "list_agents"})), "late");
        let explain = json!({"name": "explain_agent", "arguments": {"agent": "late"}});
        assert_has!(client.call(explain), "From .bricks");
        client.hang_up();
    }
}

#[test]
fn a_spawn_without_credentials_is_an_error() {
    for revision in REVISIONS {
        let world = World::new();
        let mut client = connect_without_credentials(&world, revision);
        assert_eq!(client.call(spawn("general", "go"))["isError"], true);
        client.hang_up();
    }
}

#[test]
fn a_call_of_a_background_agent_returns_when_that_agent_ends() {
    for revision in REVISIONS {
        let world = World::new();
        world.agent("slow", "background: true");
        let model = ScriptedModel::sequence(vec![Reply::text("All done.").after_ms(50)]);
        let mut client = connect(&world, session(&world, &model), revision);
        let result = client.call(spawn("slow", "go"));
        assert_eq!(result["structuredContent"]["status"], "completed");
        assert_eq!(result["structuredContent"]["answer"], "All done.");
        client.hang_up();
    }
}

#[test]
fn a_call_reports_progress_and_ends_while_another_hangs() {
    for revision in REVISIONS {
        let world = World::new();
        let model = writing_or_hanging();
        let mut client = connect(&world, session(&world, &model), revision);
        client.request(1, "tools/call", spawn("explore", "hang"));
        wait_until(|| model.requests().len() == 1);
        client.request(2, "tools/call", spawn("explore", "write"));
        let progress = client.next(|message| message["params"]["progressToken"] == 2);
        assert_has!(progress, "explore: started");
        assert_eq!(
            client.result_of(2)["structuredContent"]["status"],
            "completed"
        );
        client.hang_up();
    }
}

#[test]
fn an_agent_gets_only_its_own_tools() {
    for revision in REVISIONS {
        let world = World::new();
        let session = session(&world, &writing_or_hanging()).auto_approve(true);
        let mut client = connect(&world, session, revision);
        assert_has!(
            client.call(spawn("explore", "write"))["content"],
            "not available"
        );
        client.hang_up();
        assert!(!world.path("file").exists());
    }
}

#[test]
fn an_instructions_file_outside_the_project_is_refused() {
    for revision in REVISIONS {
        let world = World::new();
        let mut client = connect(&world, session(&world, &writing_or_hanging()), revision);
        let mut outside = spawn("explore", "write");
        outside["arguments"]["instructions_file"] = json!(world.write("~/secret", ""));
        assert_has!(
            client.call(outside),
            "outside the allowed folders",
            "\"isError\":true"
        );
    }
}

fn last_status(project: &Project) -> Status {
    project
        .read_run("last", Detail::Outline)
        .unwrap()
        .root()
        .status
}

#[test]
fn a_cancelled_request_cancels_its_run() {
    for revision in REVISIONS {
        let world = World::new();
        let model = writing_or_hanging();
        let mut client = connect(&world, session(&world, &model), revision);
        client.request(1, "tools/call", spawn("explore", "hang"));
        wait_until(|| model.requests().len() == 1);
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}));
        let project = project(&world);
        wait_until(|| last_status(&project) == Status::Cancelled);
    }
}

#[test]
fn the_end_of_the_input_cancels_the_runs() {
    for revision in REVISIONS {
        let world = World::new();
        let model = writing_or_hanging();
        let mut client = connect(&world, session(&world, &model), revision);
        client.request(1, "tools/call", spawn("explore", "hang"));
        wait_until(|| model.requests().len() == 1);
        client.hang_up();
        assert_eq!(last_status(&project(&world)), Status::Cancelled);
    }
}

#[test]
fn a_command_is_denied_if_the_client_takes_no_forms() {
    let world = World::new();
    let mut client = connect(
        &world,
        session(&world, &running_a_command()),
        Revision::Handshake,
    );
    assert_has!(client.call(spawn("general", "go")), "nobody to ask");
}

#[test]
fn a_budget_binds_the_servers_whole_life() {
    let world = World::new();
    let mut limits = Limits::default();
    limits.max_tokens = 1000.try_into().ok();
    let session = session(&world, &running_a_command()).limits(limits);
    let mut client = connect(&world, session, Revision::Handshake);
    client.call(spawn("general", "go"));
    assert_eq!(
        client.call(spawn("general", "go"))["structuredContent"]["status"],
        "budget"
    );
}

#[test]
fn after_a_handshake_an_approval_is_a_request_of_the_servers() {
    let world = World::new();
    let session = session(&world, &running_a_command());
    let capabilities = json!({"elicitation": {}});
    let mut client = Client::start(project(&world), session, Revision::Handshake, capabilities);
    client.request(50, "tools/call", spawn("general", "go"));
    let question = client.next(|message| message["method"] == "elicitation/create");
    assert_has!(question, "echo ran");
    client.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": approval()}));
    assert_eq!(client.result_of(50)["structuredContent"]["answer"], "ran\n");
}

#[test]
fn without_a_handshake_the_client_calls_again_with_its_answer() {
    let world = World::new();
    let session = session(&world, &running_a_command());
    let capabilities = json!({"elicitation": {"form": {}}});
    let mut client = Client::start(project(&world), session, Revision::Stateless, capabilities);
    let refusal = json!({"action": "decline"});
    for (answer, expected) in [
        (approval(), "ran\n"),
        (refusal, "bash was denied: the user said no"),
    ] {
        let mut again = spawn("general", "go");
        again["requestState"] = client.call(again.clone())["requestState"].take();
        again["inputResponses"] = json!({"approval": answer});
        assert_eq!(client.call(again)["structuredContent"]["answer"], expected);
    }
}

#[test]
fn an_answer_that_is_sent_twice_does_not_approve_the_next_question() {
    let world = World::new();
    let touch = |name: &str| Reply::call("bash", json!({"command": format!("touch {name}")}));
    let model = ScriptedModel::sequence(vec![touch("first"), touch("second"), Reply::echo()]);
    let capabilities = json!({"elicitation": {"form": {}}});
    let session = session(&world, &model);
    let mut client = Client::start(project(&world), session, Revision::Stateless, capabilities);
    let mut again = spawn("general", "go");
    again["requestState"] = client.call(again.clone())["requestState"].take();
    again["inputResponses"] = json!({"approval": approval()});

    let next_question = client.call(again.clone());
    assert!(world.path("first").exists());
    assert!(next_question["requestState"].is_string());
    assert_ne!(next_question["requestState"], again["requestState"]);
    client.call(again);
    assert!(!world.path("second").exists());
}

#[test]
fn a_long_answer_is_cut_and_names_the_file_that_has_all_of_it() {
    let world = World::new();
    let answer = "word ".repeat(10_000);
    let model = ScriptedModel::sequence(vec![Reply::text(&answer)]);
    let mut client = connect(&world, session(&world, &model), Revision::Handshake);
    let result = client.call(spawn("general", "go"));
    let text = result["content"][0]["text"].as_str().unwrap();
    assert!(text.len() < 16_500);
    assert_has!(text, "[status: completed]");
    assert_eq!(result["structuredContent"]["answer"], answer);
    let file = text.split(' ').find(|word| word.ends_with(".md")).unwrap();
    assert_eq!(world.read(file), answer);
}

#[test]
fn each_call_has_its_own_warnings_in_the_text_and_in_the_json() {
    let world = World::new();
    world.settings("[sandbox]\nprotect = false");
    let command = json!({"command": "mkdir -p .git/hooks; echo >> .git/hooks/pre-commit"});
    let replies = vec![
        Reply::call("bash", command),
        Reply::text("word ".repeat(10_000)),
    ];
    let session = session(&world, &ScriptedModel::scripted([("go", replies)])).auto_approve(true);
    let mut client = connect(&world, session, Revision::Handshake);
    for _ in 0..2 {
        let result = client.call(spawn("general", "go"));
        assert_has!(result["content"][0]["text"], "pre-commit changed");
        assert_has!(
            result["structuredContent"]["warnings"],
            "pre-commit changed"
        );
    }
}

#[test]
fn a_read_only_server_lists_the_tools_that_agents_really_get() {
    let world = World::new();
    let session = project(&world).session().read_only(true);
    let listed = connect(&world, session, Revision::Handshake).call(json!({"name": "list_agents"}));
    assert_eq!(
        listed["structuredContent"]["agents"][0]["tools"],
        json!([
            "read_file",
            "glob",
            "grep",
            "git",
            "web_fetch",
            "web_search"
        ])
    );
}

#[test]
fn a_client_that_has_stopped_reading_does_not_keep_the_server_from_ending() {
    let world = World::new();
    let model = ScriptedModel::sequence(vec![Reply::text("word ".repeat(100_000))]);
    let mut client = connect(&world, session(&world, &model), Revision::Handshake);
    for id in 1..=2 {
        client.request(id, "tools/call", spawn("explore", "go"));
    }
    wait_until(|| world.path("~/.cache/depute/answers").exists());
    client.stop.cancel();
    wait_until(|| client.server.is_finished());
}
