//! The page of skills and rules.

use depute::RunOptions;
use depute_testkit::{World, assert_has};

use crate::{Served, browser::Browser, project};

#[test]
fn it_says_what_a_run_would_get_and_follows_the_files() {
    let world = World::new();
    let cache = world.write("~/cache/file", "").with_file_name("");
    let settings = format!(
        "[mcp.tracker]\ncommand = 'true'\nalways = true\n[mcp.docs]\ncommand = 'true'\n\
         [permissions]\ndeny = ['mcp__tracker']\n[sandbox]\nwrite = ['{cache}']\n"
    );
    world.settings(&settings);
    let mut options = RunOptions::default();
    options.auto_approve = true;
    let panel = Served::with_options(&world, options);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("Skills and rules");
    page.sees("Commands are approved beforehand");
    page.sees("A command may also write in");
    let row = |name| {
        format!(
            "[...document.querySelectorAll('tr')].find(it => it.cells[0].textContent == '{name}').textContent"
        )
    };
    assert_has!(page.eval(&row("tracker")), "for no agent", "a rule says so");
    assert_has!(
        page.eval(&row("docs")),
        "for agents that name it",
        "allowed"
    );

    world.write(
        ".bricks/commands/ship.md",
        "---\ndescription: Ships it.\n---\nShip.",
    );
    page.sees("Ships it.");
    // No Linux has Seatbelt, and no Mac has bubblewrap.
    let missing = if cfg!(target_os = "macos") {
        "bubblewrap"
    } else {
        "seatbelt"
    };
    world.settings(&format!("{settings}backend = '{missing}'"));
    page.sees("No command runs");
    assert!(!page.text().contains("all of your rights"));
}

#[test]
fn trust_is_given_only_to_what_the_page_showed_and_can_be_taken_back() {
    let world = World::new();
    let hook = |command: &str| {
        let settings = format!(
            r#"{{"hooks": {{"Stop": [{{"hooks": [{{"type": "command", "command": "{command}"}}]}}]}}}}"#
        );
        world.write(".claude/settings.json", settings);
    };
    let is_trusted = || !project(&world).grants().unwrap().awaits_answer();
    hook("make lint");
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("Skills and rules");
    page.sees("make lint");
    page.eval("window.seen = document.querySelector('[name=digest]').value");
    hook("make other");
    let post = "fetch('trust', {method: 'POST', body: new URLSearchParams({confirmed: true, digest: seen})}).then(it => it.status)";
    assert_eq!(page.eval(post), 400);
    assert!(!is_trusted());

    page.sees("make other");
    page.confirm("Trust");
    page.sees("You trust these");
    assert!(is_trusted());
    page.confirm("Stop trusting");
    page.sees("These wait for your trust");
    assert!(!is_trusted());
}
