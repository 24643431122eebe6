//! Trying an agent.

use depute_testkit::{Reply, Server, World, assert_has};
use serde_json::json;

use crate::{Served, browser::Browser, obedient};

#[test]
fn a_trial_runs_on_each_wire_and_one_that_fails_has_no_answer_and_keeps_its_task() {
    let look = Reply::text("I will now fix the bug.").and_call("glob", json!({"pattern": "*"}));
    let server = Server::scripted([
        ("Work", vec![look.clone(), Reply::text("Fixed")]),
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
    page.click("Try again");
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
    page.fill("[name=task]", "Go");
    page.click("Run the task");
    page.until("document.querySelector('#notice').textContent.includes('No model is set up')");
    assert!(!page.text().contains("--model"));
    world.settings(&format!(
        "model = 'lab/a'\nproviders.lab.base_url = '{}'",
        server.url()
    ));
    page.click("Run the task");
    page.until(
        r"/· [1-9]\d* s, of about 1\d\d s/.test(document.querySelector('#state')?.textContent)",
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
    page.tab_to("Once");
    page.press("Enter");
    page.sees("after 1 prompts");
    page.fill("#follow textarea", "And then?");
    page.click("Send");
    page.until("document.querySelector('#answer')?.textContent.includes('after 2 prompts') && document.querySelector('#follow textarea')?.value === ''");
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
