//! Every view, in each language. `DEPUTE_SCREENSHOTS` makes pictures of them.

use depute::types::Isolate;
use depute_testkit::{Reply, Server, World};
use serde_json::json;

use crate::{Served, block_on, browser::Browser, project};

fn model() -> Server {
    Server::start(|request| {
        let task = request.task();
        let reply = match (task.split(' ').next().unwrap_or_default(), request.turn()) {
            ("Review", 0) => Reply::text("I will ask two agents.")
                .and_call(
                    "spawn_agent",
                    json!({"agent": "reviewer", "task": "Read src/cart.py for bugs"}),
                )
                .and_call(
                    "spawn_agent",
                    json!({"agent": "general", "task": "Write a test for the total"}),
                ),
            ("Review", 1) => Reply::text(
                "The total ignored the **quantity**.\n\n- `total()` adds only prices\n- a test now covers it",
            ),
            ("Review", 2) | ("Test", 0) => Reply::call(
                "bash",
                json!({"command": "python -m pytest tests/test_cart.py"}),
            ),
            ("Write", 0) => Reply::call(
                "write_file",
                json!({"path": "tests/test_cart.py", "content": "def test_total():\n    assert total([(2, 3)]) == 6\n"}),
            ),
            ("Fail", _) => return Reply::http(401, "invalid key"),
            _ => Reply::text("Line 4 adds the price and not `price * quantity`.").after_ms(150),
        };
        reply.usage(9000, 6000, 300)
    })
}

fn world(server: &Server) -> World {
    let world = World::new().with_anthropic(server);
    world.settings("[limits]\nmax_parallel = 1\n[mcp.tracker]\ncommand = 'tracker-mcp'\n[permissions]\ndeny = ['bash(git push *)']");
    world.write(
        ".bricks/agents/reviewer.md",
        "---\nname: reviewer\ndescription: Reviews a change for bugs.\ntools: Read, Grep, Bash(npm test:*)\n---\n\nReport each bug with its line.\n",
    );
    world.write(".bricks/agents/review.md", "---\nname: レビュー担当\ndescription: 変更を読み、バグを指摘します。\ntools: [read_file, grep, mcp__github]\n---\n");
    world.write(
        ".bricks/commands/ship.md",
        "---\ndescription: Opens a pull request.\n---\nShip.",
    );
    world.write(
        ".bricks/tests/total.md",
        "---\nagent: reviewer\nexpect:\n  - contains: quantity\n---\nRead src/cart.py",
    );
    world.write(
        ".bricks/workflows/audit.js",
        "export const meta = { name: 'audit', description: 'Reads each file, and checks what was found.' };
        phase('Read'); await agent('Read a'); phase('Check'); return await agent('Check a');",
    );
    world.write(
        ".claude/settings.json",
        r#"{"permissions": {"allow": ["Bash(make lint)"]}, "hooks": {"Notification": [{"hooks": [{"type": "command", "command": "make lint"}]}]}}"#,
    );
    world
}

fn look_at_every_view(language: &str) {
    let server = model();
    let world = world(&server);
    let session = project(&world).session().isolate(Isolate::AndKeep).build();
    let kept = block_on(session.run("Review it")).unwrap().id;
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.call(
        "Emulation.setUserAgentOverride",
        json!({"userAgent": "test", "acceptLanguage": language}),
    );
    let look = |page: &mut Browser, name: &str, selector: &str| {
        page.until(&format!(
            "document.documentElement.lang == '{language}' && document.querySelector('{selector}')"
        ));
        page.look(&format!("view-{name}-{language}"));
    };

    page.try_out("", "Review the cart, and add a test");
    look(&mut page, "chat", "#answer");
    let chat = page.eval("location.search");
    let chat = chat.as_str().unwrap();
    page.say("Now run it");
    look(&mut page, "question", ".question");
    page.eval("document.querySelector('#cancel button').click()");
    page.until("document.querySelector('#retry')");
    page.try_out("reviewer", "Fail now");
    look(&mut page, "failed", "#retry");
    page.visit("workflows");
    look(&mut page, "workflows", ".start");
    page.eval("document.querySelector('.start button').click()");
    look(&mut page, "workflow", "#answer");

    let editor = format!("edit?item={}", world.path(".bricks/agents/reviewer.md"));
    for (name, address, selector) in [
        ("cards", "agents", "#grid"),
        ("editor", &editor, "#preview table"),
        ("new-chat", "chat?item=reviewer", "#plan table"),
        ("kept", &format!("run?item={kept}"), ".kept"),
        ("runs", "runs", "a.run"),
        ("child", &format!("run{chat}.2"), ".child.current"),
        ("undo", &format!("undo{chat}"), "#foreseen form"),
        ("tests", "tests?item=reviewer", "#replay"),
        ("spending", "spending?item=agent-30", ".chart"),
        ("reach", "reach", "#reach table"),
        ("settings", "settings", "#defaults"),
    ] {
        page.visit(address);
        look(&mut page, name, selector);
    }
}

#[test]
fn every_view_fits_each_width_in_english() {
    look_at_every_view("en");
}

#[test]
fn every_view_fits_each_width_in_japanese() {
    look_at_every_view("ja");
}
