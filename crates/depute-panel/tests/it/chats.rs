//! Chatting with an agent.

use depute_testkit::{Reply, Server, Step, World, assert_has, wait_until};
use serde_json::json;

use crate::{Served, browser::Browser, obedient, project};

#[test]
fn a_chat_runs_on_each_wire_and_one_that_fails_has_no_answer_and_keeps_its_task() {
    let look = Reply::text("I will now fix the bug.").and_call("glob", json!({"pattern": "*"}));
    let server = Server::scripted([
        (
            "Work",
            vec![
                look.clone(),
                Reply::text("Fixed"),
                Reply::text("Still fixed"),
            ],
        ),
        ("Fail", vec![look, Reply::http(401, "invalid key")]),
    ]);
    let variables = [
        ("OPENAI_BASE_URL", server.url()),
        ("GOOGLE_GEMINI_BASE_URL", server.url()),
        ("OPENAI_API_KEY", "decoy"),
        ("GEMINI_API_KEY", "decoy"),
    ];
    let world = variables.into_iter().fold(
        World::new().with_anthropic(&server),
        |world, (name, value)| world.with_env(name, value),
    );
    world.settings(&format!("providers.lab.base_url = '{}'", server.url()));
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    for model in [
        "lab/gpt-6-luna",
        "openai/gpt-6-luna",
        "google/gemini-3.6-flash",
        "anthropic/claude-haiku-5-5",
    ] {
        world.agent("a", &format!("model: {model}"));
        page.try_out("a", "Work");
        page.until("document.querySelector('#answer')?.textContent.trim() == 'Fixed'");
        page.say("Sure?");
        page.sees_answer("Still fixed");
        page.try_out("a", "Fail\nin two lines");
        page.sees("The key was not accepted");
        assert_has!(page.text(), model, "I will now fix the bug.");
        assert_eq!(page.eval("document.querySelectorAll('#answer').length"), 0);
    }
    assert_eq!(
        std::collections::HashSet::<String>::from_iter(
            server.requests().iter().map(|it| it.wire.unwrap().name())
        )
        .len(),
        4
    );
    assert!(page.text().contains("ANTHROPIC_API_KEY") && !page.text().contains("login"));
    page.look("failed");
    page.click("New chat with this task");
    page.until("document.querySelector('[autofocus]')?.value == 'Fail\\nin two lines'");
}

#[test]
fn advice_names_no_flag_that_the_panel_lacks_and_a_wait_shows_its_time() {
    let server = Server::sequence(vec![
        Reply::http(429, "slow down").header("retry-after", "120"),
    ]);
    let world = World::new();
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("Try general");
    page.say("Go");
    page.until("document.querySelector('#notice').textContent.includes('No model is set up')");
    assert!(!page.text().contains("--model"));
    world.settings(&format!(
        "model = 'lab/a'\nproviders.lab.base_url = '{}'",
        server.url()
    ));
    page.click("Send");
    page.until(
        r"/· [1-9]\d* s, of about 1\d\d s/.test(document.querySelector('#progress')?.textContent)",
    );
}

#[test]
fn a_question_shows_its_diff_and_is_in_every_title_and_in_runs_and_a_follow_up_goes_on() {
    let server = obedient();
    let world = World::new().with_anthropic(&server);
    world.settings("[permissions]\nask = ['edit(*)']");
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.try_out(
        "general",
        &json!([["write_file", {"path": "notes.md", "content": "one\ntwo\n"}]]).to_string(),
    );
    page.until("document.querySelector('.question .added')?.textContent == '+one\\n' && document.title.startsWith('(Question)')");
    page.look("question-diff");
    page.click("Runs");
    page.until("document.querySelector('.run')?.textContent.includes('awaiting approval') && document.title.startsWith('(Question)')");
    page.click("general is waiting");
    page.tab_to("Allow once");
    page.press("Enter");
    page.sees("after 1 prompts");
    page.fill("#say textarea", "And then?");
    page.click("Send");
    page.until("document.querySelector('#answer')?.textContent.includes('after 2 prompts') && document.querySelector('#say textarea')?.value === ''");
    assert_has!(page.text(), "after 1 prompts", "And then?", "notes.md");
    page.look("followed");
}

#[test]
fn an_answer_is_markdown_that_runs_and_fetches_nothing() {
    let answer = "# Found\n\n| a | b |\n|:-:|--|\n| `c` | **d** |\n\n<script>alert(1)</script>\n\nSee <img src=/x onerror=alert(2)> \
        [one](javascript:alert(3)) [two](JaVa&#115;cript:alert(4)) <data:text/html,x> [three](/delete) ![four](http://127.0.0.1:9/x.png) \
        [five](https://example.com/\"onclick=\"alert(5)) &#x202e;\n\n```html\"><b>\n<iframe src=x>\n```";
    let server = Server::sequence(vec![Reply::text(answer)]);
    let world = World::new().with_anthropic(&server);
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.try_out("general", "Go");
    page.until("document.querySelector('#answer td strong')");
    page.look("markdown");
    let made = |what: &str| {
        format!(
            "[...new Set([...document.querySelectorAll('#answer .markdown *')].flatMap(it => {what}))].sort().join(' ')"
        )
    };
    assert_eq!(
        page.eval(&made("it.localName")),
        "a code h3 p pre strong table tbody td th thead tr"
    );
    assert_eq!(
        page.eval(&made("it.getAttributeNames()")),
        "class href rel target title"
    );
    assert_eq!(page.eval(&made("it.protocol ?? []")), "http: https:");
    assert_has!(
        page.text(),
        "<script>alert(1)</script>",
        "one (javascript:alert(3))",
        r"\u{202e}"
    );
    assert_eq!(page.dialogs, [""; 0]);
}

#[test]
fn a_run_is_followed_up_from_runs_after_a_restart_and_a_terminal_can_undo_it_meanwhile() {
    let server = obedient();
    let world = World::new().with_anthropic(&server);
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.try_out(
        "general",
        &json!([["write_file", {"path": "made", "content": "x"}]]).to_string(),
    );
    page.sees_answer("after 1 prompts");
    wait_until(|| project(&world).journal().undo("last").is_ok());
    assert!(!world.path("made").exists());

    drop(panel);
    let panel = Served::new(&world);
    page.go(&format!("{}/?{}", panel.origin, panel.token));
    page.sees("New Agent");
    page.click("Runs");
    page.click("general");
    page.say("And then?");
    // It is told of the undo too.
    page.sees_answer("after 3 prompts");
    assert_has!(page.text(), "It was also given");
    assert_eq!(page.eval("document.querySelectorAll('.prompt').length"), 2);
}

#[test]
fn a_follow_up_that_fails_keeps_its_text_and_is_retried_on_another_model() {
    let server =
        Server::start(
            |request| match (request.turn(), request.text.contains("claude-haiku")) {
                (0, _) => Reply::text("First"),
                (_, true) => Reply::http(401, "invalid key"),
                (_, false) => Reply::text(format!("Heard {}", request.user_texts().join(" + "))),
            },
        );
    let world = World::new().with_anthropic(&server);
    world.settings(&format!("providers.lab.base_url = '{}'", server.url()));
    world.agent("a", "model: anthropic/claude-haiku-5-5");
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.try_out("a", "One");
    page.sees_answer("First");
    page.say("Two");
    page.sees("The key was not accepted");
    assert_has!(page.text(), "Two");
    page.fill("#retry input", "lab/small");
    page.click("Retry");
    page.sees_answer("Heard One + Two");
    assert_has!(
        page.eval("document.querySelector('#head').textContent"),
        "lab/small"
    );
}

#[test]
fn a_global_card_runs_its_own_agent_though_the_project_overrides_it() {
    let server = obedient();
    let world = World::new().with_anthropic(&server);
    world.write(
        ".bricks/agents/twin.md",
        "---\nname: twin\n---\nI am the project's.",
    );
    world.write(
        "~/.bricks-project-desktop/agents/twin.md",
        "---\nname: twin\n---\nI am the global one.",
    );
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("Global");
    page.sees("Overridden in project");
    page.click("Try twin");
    page.sees("I am the global one.");
    page.say("Go");
    page.sees_answer("done");
    assert_has!(server.requests()[0].text, "I am the global one.");
}

#[test]
fn a_chat_takes_commands_and_keeps_its_approvals_from_turn_to_turn() {
    let server = Server::start(|request| match request.turn() % 2 {
        0 => Reply::call("bash", json!({"command": "echo x >> log"})),
        _ => Reply::text(format!("Turn {}", request.turn() / 2)),
    });
    let world = World::new().with_anthropic(&server);
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.try_out("", "!echo $((6 * 7))");
    page.until("document.querySelector('.output')?.textContent.trim() == '42' && !document.querySelector('#cancel')");
    page.say("Go");
    page.click("Allow this call for the run");
    page.sees_answer("Turn 0");
    assert_has!(server.requests()[0].text, "42");
    page.say("Again");
    page.sees_answer("Turn 1");
    assert_eq!(world.read("log"), "x\nx\n");

    page.say("/cost");
    page.sees("In all:");
    page.say("/nonsense");
    page.sees("there is no command or skill");
    assert_eq!(
        page.eval("document.querySelector('#say textarea').value"),
        "/nonsense"
    );
}

#[test]
fn a_live_page_follows_its_output_and_keeps_typed_text_through_a_reload() {
    let long = "A paragraph.\n\n".repeat(100);
    let look = Reply::text(&long).and_call("bash", json!({"command": "touch x"}));
    let server = Server::sequence(vec![
        look.after_ms(500),
        Reply::text(long + "The end").in_pieces(200),
    ]);
    let world = World::new().with_anthropic(&server);
    world.settings("auto_approve = true");
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.try_out("general", "Go");
    page.sees_answer("The end");
    page.until("scrollY > 3000 && document.querySelector('#say').getBoundingClientRect().bottom <= innerHeight");

    page.fill("#say textarea", "Half a thought");
    page.eval("document.body.remove(), location.reload()");
    page.until("document.querySelector('#say textarea')?.value == 'Half a thought'");
}

#[test]
fn auto_off_outlasts_a_change_of_settings_and_binds_a_childs_follow_up() {
    let server = Server::start(|request| match request.steps.last() {
        Some(Step::User(_)) if request.user_texts().contains(&"Touch") => {
            Reply::call("bash", json!({"command": "touch made"}))
        }
        _ => Reply::text(format!("Heard {}", request.user_texts().join(" + "))),
    });
    let world = World::new().with_anthropic(&server);
    world.settings("auto_approve = true");
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.try_out("", "@general Look");
    page.sees("Heard Look");
    page.until("!document.querySelector('[data-going]')");
    assert!(!page.text().contains("[status"));
    page.say("/auto off");
    page.sees("Auto is off");
    page.say("!echo PRINTED$((1+1))");
    page.sees("PRINTED2");
    page.until(
        "!document.querySelector('[data-going]') && !document.querySelector('#say textarea').value",
    );

    world.settings("auto_approve = true\nlimits.max_turns = 9");
    page.say("Touch");
    page.sees("main wants to use");
    assert_has!(server.requests().pop().unwrap().text, "PRINTED2");
    page.click("Cancel");
    page.sees("Retry");
    page.click("general #1");
    page.sees("Its parent isn't told");
    page.say("Touch");
    page.sees("general #1 wants to use");
    assert!(!world.path("made").exists());
}

#[test]
fn a_retry_sends_what_the_stopped_turn_had_not_read() {
    let server = Server::start(|request| match request.user_texts().join(" + ") {
        said if said.contains("Two") => Reply::text(format!("Heard {said}")),
        _ => Reply::never(),
    });
    let world = World::new().with_anthropic(&server);
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.try_out("", "One");
    wait_until(|| !server.requests().is_empty());
    page.say("Two");
    page.sees("Sent.");
    page.click("Cancel");
    page.sees("Retry sends it");
    page.click("Retry");
    page.sees_answer("Two");
}
