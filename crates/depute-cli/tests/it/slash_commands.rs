//! Command files and skills, started with `/name`.

use depute_testkit::{Reply, Server, assert_has};
use serde_json::json;

use crate::{DEPUTE, Depute, world};

fn answering() -> Server {
    Server::start(|it| Reply::text(it.user_texts().pop().unwrap()))
}

#[test]
fn each_tools_commands_get_their_arguments() {
    let server = answering();
    let world = world(&server);
    for (file, text, prompt, expected) in [
        (
            ".claude/commands/fix-issue.md",
            "Fix $0 of $ARGUMENTS.",
            "/fix-issue 12 now",
            "Fix 12 of 12 now.",
        ),
        (
            "~/.claude/commands/git/push.md",
            "---\narguments: [to]\n---\nPush to $to.",
            "/push main",
            "Push to main.",
        ),
        (
            ".bricks/commands/own.md",
            "See ${CLAUDE_PROJECT_DIR}.",
            "/own",
            "/project.",
        ),
        (
            ".opencode/commands/open.md",
            "First $1.",
            "/open a b",
            "First a b.",
        ),
        (
            "~/.gemini/commands/git/say.toml",
            "prompt = 'Say {{args}}.'",
            "/git:say hi",
            "Say hi.",
        ),
        (
            ".claude/skills/lint/SKILL.md",
            "Run ${CLAUDE_SKILL_DIR}/x $0",
            "/lint 'a b'",
            "skills/lint/x a b",
        ),
    ] {
        world.write(file, text);
        assert_has!(world.depute(&["run", prompt]).exits(0).stdout, expected);
        assert_has!(
            world.sh(&format!("echo \"{prompt}\" | {DEPUTE} chat")),
            expected
        );
        assert_has!(
            world.depute(&["resume", "last", prompt]).exits(0).stdout,
            expected
        );
    }
    assert!(
        server
            .requests()
            .iter()
            .all(|it| !it.system.contains("fix-issue"))
    );
}

#[test]
fn a_near_miss_sends_nothing_and_other_slashes_are_text() {
    let server = answering();
    let world = world(&server);
    world.write(".claude/commands/fix-issue.md", "Fix it.");
    assert_has!(
        world.depute(&["run", "/fix-isue 12"]).exits(2).stderr,
        "did you mean `fix-issue`?"
    );
    assert!(server.requests().is_empty());
    for prompt in ["/login returns 500", "/fix-issue/x is wrong"] {
        assert_eq!(world.depute(&["run", prompt]).stdout.trim(), prompt);
    }
}

#[test]
fn no_model_starts_a_command() {
    let server = Server::start(|it| match (it.task(), it.turn()) {
        ("go", 0) => Reply::spawns("general", ["/deploy"]),
        _ => Reply::text("done"),
    });
    let world = world(&server);
    world.write(".claude/commands/deploy.md", "Ship it. !`touch shipped`");
    world.depute(&["run", "go", "--yes"]).exits(0);
    assert!(
        server
            .requests()
            .iter()
            .all(|it| !it.text.contains("Ship it"))
    );
    assert!(!world.path("shipped").exists());
}

#[test]
fn an_embedded_command_is_approved_confined_and_recorded_and_its_arguments_stay_text() {
    let server = answering();
    let world = world(&server);
    world.write(
        ".claude/commands/look.md",
        "Got !`touch made ~/escaped 2>&-; echo $ARGUMENTS` here. $ARGUMENTS",
    );
    let refused = world.depute(&["run", "/look"]).exits(0);
    assert_has!(refused.stderr, "was not run");
    assert!(!world.path("made").exists());

    let said = world
        .depute(&["run", "/look $(touch a); !`touch b`", "--yes"])
        .stdout;
    assert_has!(said, "Got $(touch a); !`touch b` here.");
    assert_eq!(world.sh("ls . ~"), format!(".:\nmade\n\n{}:\n", world.home));
    world.depute(&["undo", "last", "--all"]).exits(0);
    assert!(!world.path("made").exists());

    // The record has the finished prompt, so a resume runs nothing again.
    world.depute(&["resume", "last", "more", "--yes"]).exits(0);
    assert_has!(server.requests().pop().unwrap().task(), "Got $(touch a)");
    assert!(!world.path("made").exists());
}

#[test]
fn a_forked_command_runs_as_a_sub_agent() {
    let server = Server::start(|it| Reply::text(it.tool_names().join(" ")));
    let world = world(&server);
    world.write(
        ".claude/commands/survey.md",
        "---\ncontext: fork\nagent: Explore\nmodel: no-such\n---\nSurvey $0.",
    );
    let run = world
        .depute(&["run", "/survey src", "--json"])
        .exits(0)
        .json();
    assert_eq!(
        (&run["answer"], &run["children"][0]["agent"]),
        (&json!("read_file glob grep"), &json!("explore"))
    );
    let requests = server.requests();
    assert_eq!(requests.len(), 1);
    assert_has!(requests[0].task(), "Survey src.");
    assert_has!(
        world
            .depute(&["spawn", "general", "/survey src"])
            .exits(2)
            .stderr,
        "only the main agent"
    );
}

#[test]
fn a_skill_is_filled_in_however_it_is_loaded_and_an_instructions_file_never() {
    let server = Server::start(|it| match (it.task(), it.turn()) {
        ("read", 0) => Reply::call("read_file", json!({"path": ".bricks/skills/lint/SKILL.md"})),
        _ => Reply::text("done"),
    });
    let world = world(&server);
    let body = "In ${CLAUDE_SKILL_DIR}, do $ARGUMENTS with !`echo $((6 * 7))`";
    let file = world.write(".bricks/skills/lint/SKILL.md", body);
    let folder = file.parent().unwrap();
    world.agent("linter", "skills: [lint]");
    let request = |arguments: &[&str]| {
        world.depute(&[arguments, &["--yes"]].concat()).exits(0);
        server.requests().pop().unwrap()
    };
    for way in [
        &["run", "src", "--skill", "lint"][..],
        &["spawn", "linter", "src"],
    ] {
        let sent = request(way);
        assert_has!(sent.system, format!("In {folder}, do src with"));
        assert_has!(sent.user_texts()[1], "\n42");
    }
    assert_has!(
        request(&["run", "read"]).results()[0].text,
        format!("In {folder}, do $ARGUMENTS")
    );
    let sent = request(&[
        "spawn",
        "general",
        "src",
        "--instructions-file",
        file.as_str(),
    ]);
    assert!(sent.system.ends_with(body) && sent.user_texts() == ["src"]);
}

#[test]
fn a_child_that_was_stopped_in_the_queue_gets_its_skills_commands_on_a_resume() {
    let is_resumed = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    let server = Server::start({
        let is_resumed = is_resumed.clone();
        move |it| match (it.task(), it.turn()) {
            ("go", 0) => Reply::spawns("worker", ["first", "second"]),
            _ if is_resumed.load(std::sync::atomic::Ordering::SeqCst) => Reply::text("done"),
            _ => Reply::never(),
        }
    });
    let world = world(&server);
    world.agent("worker", "skills: [facts]");
    world.write(
        ".bricks/skills/facts/SKILL.md",
        "---\ndescription: Facts.\n---\nIt is !`echo $((6 * 7))-fold`.",
    );
    let run = world.start(&["run", "go", "--yes", "--max-parallel", "1"]);
    depute_testkit::wait_until(|| server.requests().len() == 2);
    run.signal(rustix::process::Signal::INT).exits(130);

    is_resumed.store(true, std::sync::atomic::Ordering::SeqCst);
    world.depute(&["resume", "last", "--yes"]).exits(0);
    for task in ["first", "second"] {
        let request = server.requests_for(task).pop().unwrap();
        assert_eq!(request.text.matches("42-fold").count(), 1, "{task}");
    }
}
