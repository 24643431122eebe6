//! What a person does, in a real browser.

use depute_testkit::{Reply, Server, World, assert_has, wait_until};
use serde_json::json;

use crate::{Served, browser::Browser};

const SCRIPT: &str = "<script>alert(1)</script><img src=x onerror=alert(2)>";

#[test]
fn an_agent_is_created_edited_and_deleted_in_both_scopes() {
    let world = World::new();
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.look("empty");
    assert_eq!(
        page.eval("document.querySelectorAll('.card :is([aria-label^=Edit], [aria-label^=Delete])').length"),
        0
    );
    for (scope, file) in [
        ("Global", "~/.bricks-project-desktop/agents/mine.md"),
        ("website", "../website/.bricks/agents/mine.md"),
    ] {
        page.click(scope);
        page.until(&format!(
            "document.querySelector('h1').textContent == '{scope}'"
        ));
        page.click("New Agent");
        page.until("document.querySelector('#text')?.value.includes('name: my-agent')");
        page.fill("#text", "---\nname: mine\ntolos: [grep]\n---\nOne");
        page.sees("did you mean tools?");
        page.look("diagnostic");
        page.click("Line 3");
        assert_eq!(page.eval("getSelection().toString()"), "tolos: [grep]");
        page.click("Back");
        page.fill("#text", "---\nname: mine\ntools: [grep]\n---\nOne");
        page.click("Save");
        page.sees("Saved");
        assert_eq!(
            (world.read(file).as_str(), page.dialogs.pop()),
            (
                "---\nname: mine\ntools: [grep]\n---\nOne",
                Some("beforeunload".into())
            )
        );

        page.click("Sub-Agents");
        page.sees(if scope == "Global" {
            "Serves project · Serves website"
        } else {
            "Try it"
        });
        page.click("Edit mine");
        page.fill("#text", "---\nname: mine\n---\nTwo");
        page.call(
            "Input.dispatchKeyEvent",
            json!({"type": "keyDown", "key": "s", "modifiers": 2}),
        );
        page.sees("Saved");
        assert!(world.read(file).ends_with("Two"));

        page.click("Back");
        page.click("Delete mine");
        page.sees("Click again");
        assert!(world.path(file).exists());
        page.click("Delete mine: ");
        page.sees("no agents of its own");
        assert!(!world.path(file).exists());
    }
}

#[test]
fn outside_edits_arrive_and_a_conflict_loses_nothing() {
    let world = World::new().with_env("ANTHROPIC_API_KEY", World::KEY);
    let file = ".bricks/agents/reviewer.md";
    let text = |body: &str| {
        format!(
            "---\nname: reviewer\ndescription: Reviews a change for bugs.\nthinking_level: low\ntools: Read, Grep, Bash(git diff:*)\n---\n\n{body}\n"
        )
    };
    let on_disk = |body: &str| format!("\u{feff}{}", text(body).replace('\n', "\r\n"));
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    world.write(file, on_disk("One"));
    world.global_agent("reviewer", "description: An older reviewer.");
    world.agent("tester", "tolos: [bash]");
    world.write(
        ".claude/agents/planner.md",
        "---\ndescription: Plans a change.\ntools: Read, WebFetch\n---\nPlan.",
    );
    for shown in [
        "Reviews a change",
        "shadowed",
        "broken",
        "imported · Claude Code",
    ] {
        page.sees(shown);
    }
    page.look("cards");
    page.fill("#filter", "plans");
    page.until("document.querySelectorAll('.card:not([hidden])').length == 1");
    page.click("Copy planner");
    page.until("document.querySelector('#text')?.value.startsWith('---\\nname: planner\\n')");

    page.click("Back");
    page.click("Edit reviewer");
    page.sees("Frontmatter and instructions");
    world.write(
        file,
        on_disk("Report each bug with its line, and an input that triggers it."),
    );
    page.sees("Updated from disk");
    page.look("editor");
    page.fill("#text", &text("Mine\nin two lines"));
    world.write(file, on_disk("Theirs"));
    page.sees("Changed on disk");
    page.click("Save");
    page.until("/Mine[^]*Theirs/.test(document.querySelector('.conflict')?.textContent)");
    page.look("conflict");
    assert_eq!(world.read(file), on_disk("Theirs"));
    page.click("Save mine");
    page.sees("Saved");
    assert_eq!(world.read(file), on_disk("Mine\nin two lines"));

    std::fs::remove_file(world.path(file)).unwrap();
    page.sees("gone from disk");
    page.click("Save");
    page.click("Save as a new agent");
    page.sees("Saved");
    assert_eq!(world.read(file), text("Mine\nin two lines"));

    page.click("Settings");
    page.fill("[name=model]", "antropic/x");
    page.click("Save");
    page.sees("did you mean anthropic?");
    page.look("settings");
    page.fill("[name=model]", "ollama/small");
    page.click("Save");
    page.sees("Saved.");
    page.click("Sub-Agents");
    page.sees("ollama/smallThinking: low");
}

#[test]
fn an_agent_is_tried_approved_reviewed_and_undone_and_its_text_stays_text() {
    let calls = Reply::call("bash", json!({"command": format!("echo '{SCRIPT}'")}))
        .and_call("write_file", json!({"path": "new.html", "content": SCRIPT}));
    let server = Server::scripted([
        ("Go", vec![calls, Reply::text(format!("Done {SCRIPT}"))]),
        ("Hang", vec![Reply::never()]),
    ]);
    let world = World::new().with_anthropic(&server);
    world.write(
        ".bricks/agents/a.md",
        format!("---\nname: x{SCRIPT}\ndescription: {SCRIPT}\n---\n</textarea>{SCRIPT}"),
    );
    world.write("extra.md", "Extra instructions");
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    let stays_text = |page: &mut Browser, view| {
        page.sees(SCRIPT);
        page.look(view);
        assert_eq!(
            page.eval("document.querySelectorAll('body :is(script, img)').length"),
            0
        );
    };
    stays_text(&mut page, "hostile-card");
    page.click("Try x");
    page.fill("[name=instructions_file]", "extra.md");
    page.fill("[name=text]", "Go");
    stays_text(&mut page, "try");
    page.click("Send");
    page.sees("wants to use bash");
    stays_text(&mut page, "question");
    page.click("Allow once");
    page.sees("completed");
    stays_text(&mut page, "answer");
    assert_has!(
        server.requests()[1].text,
        "Extra instructions",
        "onerror=alert(2)>\\n"
    );

    page.sees("Changed files");
    stays_text(&mut page, "run");
    page.confirm("Undo this run's edits");
    page.sees("Reverted new.html");
    assert!(!world.path("new.html").exists());

    page.click("Sub-Agents");
    page.click("Try explore");
    page.say("Hang");
    wait_until(|| !server.requests_for("Hang").is_empty());
    page.click("Cancel");
    page.sees("the run was cancelled");
    page.click("Runs");
    page.sees("latest first");
    stays_text(&mut page, "runs");
    assert_eq!(page.dialogs, [""; 0]);
}
