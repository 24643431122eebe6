//! Work is never lost, and nothing is done unasked.

use depute::Spawn;
use depute_testkit::{World, assert_has, wait_until};
use serde_json::json;

use crate::{Served, block_on, browser::Browser, obedient, project};

const TEXT: &str = "document.querySelector('#text')?.value";

#[test]
fn back_and_forward_show_the_file_on_disk_or_both_versions() {
    let world = World::new();
    let (file, panel) = (world.agent("a", ""), Served::new(&world));
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("Edit a");
    page.fill("#text", "---\nname: a\n---\nSaved here");
    page.click("Save");
    page.until("document.querySelector('#saved').textContent == 'Saved'");
    page.click("Runs");
    page.sees("latest first");
    world.write(file.as_str(), "---\nname: a\n---\nElsewhere");
    page.eval("history.back()");
    page.until(&format!("{TEXT}.endsWith('Elsewhere')"));

    page.fill("#text", "---\nname: a\n---\nUnsaved");
    page.accepts = true;
    page.eval("history.forward()");
    page.sees("latest first");
    world.write(file.as_str(), "---\nname: a\n---\nElsewhere again");
    page.eval("history.back()");
    page.until(&format!("{TEXT}.endsWith('Unsaved')"));
    page.click("Save");
    page.until(
        "/Unsaved[^]*Elsewhere again/.test(document.querySelector('.conflict')?.textContent)",
    );
    page.click("Discard mine");
    page.until(&format!("{TEXT}.endsWith('Elsewhere again')"));
    assert!(world.read(file.as_str()).ends_with("Elsewhere again"));
}

#[test]
fn a_file_in_shift_jis_is_not_editable_and_says_why() {
    let (world, bytes) = (World::new(), b"---\nname: a\n---\n\x83\x8c\x83\x72");
    let (file, panel) = (
        world.write(".bricks/agents/a.md", bytes),
        Served::new(&world),
    );
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("Edit a");
    page.sees("save it as UTF-8 in your own editor");
    page.look("not-utf8");
    let post = "fetch(location.href, {method: 'POST', body: new URLSearchParams({text: 'x', replace: 'gone'})}).then(it => it.status)";
    assert_eq!(
        (page.eval(TEXT), page.eval(post)),
        (json!(null), json!(400))
    );
    assert_eq!(std::fs::read(file).unwrap(), bytes);
}

#[test]
fn a_double_click_answers_one_question_and_hidden_characters_show() {
    let server = obedient();
    let world = World::new().with_anthropic(&server);
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    let calls = json!([["bash", {"command": "touch one"}], ["bash", {"command": "echo ok \u{2067}; touch two #\u{2069}"}]]);
    page.try_out("general", &calls.to_string());
    page.double_click(
        "Allow once",
        "document.querySelector('#question-1-2')",
        "#question-1-2 [value=once]",
    );
    page.sees(r"echo ok \u{2067}; touch two #\u{2069}");
    page.click("Deny");
    page.sees("completed");
    assert!(world.path("one").exists() && !world.path("two").exists());
}

#[test]
fn a_confirmation_is_passed_by_neither_a_double_click_nor_a_held_key_and_escape_disarms_it() {
    let world = World::new();
    let (file, panel) = (world.agent("a", ""), Served::new(&world));
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.eval("window.posts = 0, (send => window.fetch = (url, how) => (posts += Boolean(how), send(url, how)))(fetch)");
    page.double_click(
        "Delete a",
        "document.querySelector('.armed')",
        ".armed button",
    );
    page.press("Escape");
    page.until("!document.querySelector('.armed')");
    page.press("Enter");
    page.until("document.querySelector('.armed button:not([aria-disabled])')");
    page.press_with("Enter", json!({"autoRepeat": true}));
    assert_eq!(page.eval("posts"), 0);
    page.click("Delete a: ");
    wait_until(|| !file.exists());
}

#[test]
fn an_undo_is_not_repeated_by_a_reload_or_by_its_request() {
    let server = obedient();
    let world = World::new().with_anthropic(&server);
    let write = || {
        let task = json!([["write_file", {"path": "new", "content": "x"}]]).to_string();
        block_on(
            project(&world)
                .session()
                .build()
                .spawn(&Spawn::new("general", task)),
        )
        .unwrap()
        .id
    };
    let (first, panel) = (write(), Served::new(&world));
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.visit(&format!("run?item={first}"));
    page.sees("Changed files");
    let seen = page.eval("document.querySelector('[name=version]').value");
    page.confirm("Undo this run's edits");
    page.sees("Reverted new");
    write();
    page.eval("document.body.remove(), location.reload()");
    page.sees("Reverted new");
    for fields in [
        json!({"confirmed": true}),
        json!({"confirmed": true, "version": seen}),
    ] {
        page.eval(&format!(
            "fetch(location.href, {{method: 'POST', body: new URLSearchParams({fields})}})"
        ));
    }
    page.click("Preview undo");
    page.sees("no file edit to revert");
    assert!(world.path("new").exists());
}

#[test]
fn typed_text_outlasts_a_change_of_language_and_the_loss_of_its_file() {
    let world = World::new();
    let (file, panel) = (world.agent("a", ""), Served::new(&world));
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("Try a");
    page.fill("[name=text]", "Typed");
    page.click("日本語");
    page.until(
        "document.documentElement.lang == 'ja' && document.querySelector('[name=text]').value == 'Typed'",
    );
    page.click("サブエージェント");
    page.click("a を編集");
    page.fill("#text", "Unsaved");
    std::fs::remove_file(file).unwrap();
    page.accepts = true;
    page.eval("location.reload()");
    page.until("document.querySelector('#notice pre')?.textContent == 'Unsaved'");
}

#[test]
fn focus_scroll_and_the_filter_stay_when_a_file_changes() {
    let world = World::new();
    (0..40).for_each(|number| drop(world.agent(&format!("twin-{number}"), "")));
    let (ours, theirs) = (world.agent("twin", ""), world.global_agent("twin", ""));
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.fill("#filter", "twi");
    page.eval("(window.button = document.querySelector('.dim .danger')).focus()");
    let state = "[document.activeElement == button, scrollY > 500, document.querySelector('#filter').value, document.querySelectorAll('.card[hidden]').length]";
    world.agent("another", "");
    world.agent("twin", "description: Changed");
    page.sees("Changed");
    page.sees("another");
    assert_eq!(page.eval(state), json!([true, true, "twi", 3]));
    page.press("Enter");
    page.click("Delete twin: ");
    wait_until(|| !theirs.exists());
    assert!(ours.exists());
}

#[test]
fn a_tab_outlives_a_restart_with_its_text_and_its_project() {
    let world = World::new();
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("New Agent");
    page.fill("#text", "---\nname: mine\n---\nTyped");
    let (port, reversed) = (
        panel.port(),
        Vec::from_iter(panel.projects.iter().rev().cloned()),
    );
    drop(panel);
    page.sees(&format!("depute panel --port {port}"));
    let panel = Served::on(port, &world, reversed);
    page.sees("The panel was restarted");
    page.click("Save");
    page.sees("Not saved");
    page.look("restarted");
    assert!(!page.text().contains("Unauthorized"));

    let address = format!("{}/?{}", panel.origin, panel.token);
    page.call(
        "Target.createTarget",
        json!({"url": address, "background": true}),
    );
    page.until("document.querySelector('#offline').hidden");
    page.click("Save");
    page.until("document.querySelector('#saved').textContent == 'Saved'");
    assert!(
        world.read(".bricks/agents/mine.md").ends_with("Typed")
            && !world.path("../website/.bricks").exists()
    );
}

#[test]
fn cancel_works_with_broken_settings_and_nothing_new_starts() {
    let server = obedient();
    let world = World::new().with_anthropic(&server);
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.try_out(
        "general",
        &json!([["bash", {"command": "touch begun; sleep 600"}]]).to_string(),
    );
    page.click("Allow once");
    wait_until(|| world.path("begun").exists());
    page.until("document.querySelector('h1').textContent == 'general running' && !document.title.includes('Question')");
    assert!(!page.text().contains("awaiting"));
    world.settings("modle = 'x'");
    page.sees("nothing can start until");
    page.click("Cancel");
    page.sees("the run was cancelled");
    page.click("Retry");
    page.until("document.querySelector('#notice')?.textContent.includes('modle')");
}

#[test]
fn settings_save_only_what_was_changed_and_say_what_will_not_be_used() {
    let server = obedient();
    let world = World::new().with_anthropic(&server);
    world.agent("keyless", "model: openai/gpt-6-luna");
    let (panel, saved) = (Served::new(&world), || {
        world.read("~/.config/depute/settings.toml")
    });
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.until("/can't run[^]*needs a key/.test(document.querySelector('[data-name=keyless]').textContent)");
    page.click("Settings");
    page.sees("Default sub-agent model");
    page.eval(
        "window.stale = new URLSearchParams(new FormData(document.querySelector('#defaults')))",
    );
    world.settings("[subagents]\nmodel = 'ollama/small'\n");
    page.eval(
        "stale.set('thinking_level', 'high'), fetch('settings', {method: 'POST', body: stale})",
    );
    assert_has!(saved(), "ollama/small", "high");
    page.until("document.querySelector('[name=model]').value == 'ollama/small' && document.querySelector('select').value == 'high'");

    for (model, why) in [
        ("banana", "has no model like"),
        ("openai/gpt-6-luna", "needs a key"),
    ] {
        page.fill("[name=model]", model);
        page.click("Save");
        page.until(&format!("document.querySelector('#notice').textContent == 'Saved.' && document.querySelector('#unused').textContent.startsWith(\"{model} won't be used:\")"));
        page.eval("document.querySelector('#notice').replaceChildren()");
        assert_has!(page.text(), why);
    }
    page.look("unused");
}

#[test]
fn a_name_in_use_is_said_first_and_a_copy_has_the_same_tools() {
    let world = World::new();
    let (first, last) = (world.agent("a", ""), world.agent("z", ""));
    world.agent("m", "");
    world.write(
        ".github/agents/pilot.agent.md",
        "---\ntools: ['edit']\n---\n",
    );
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("Copy pilot");
    page.until("/write_fileallowed/.test(document.querySelector('#preview')?.textContent)");
    page.click("Back");
    page.click("Edit m");
    for (name, said) in [
        ("z", format!("so {last} will be shadowed")),
        ("a", format!("{first} wins")),
    ] {
        page.fill("#text", &format!("---\nname: {name}\n---\n"));
        page.sees(&said);
    }
}
