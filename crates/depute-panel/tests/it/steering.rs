//! The tree beside a chat, and the runs that a terminal has started.

use depute::{Operation, RunHandle, Status, host::Opening};
use depute_testkit::{Reply, Server, World, assert_has, wait_until};
use serde_json::json;

use crate::{Served, block_on, browser::Browser, project};

/// A main agent with two children, each of which waits in a command until the file `go` is there.
fn waiting_children() -> (Server, World) {
    let server = Server::start(|request| match (request.task(), request.turn()) {
        ("Start", 0) => Reply::spawns("general", ["First", "Second"]),
        ("Start", _) => Reply::text("Both have ended."),
        (_, 0) => Reply::call(
            "bash",
            json!({"command": "until [ -e go ]; do sleep 0.05; done"}),
        ),
        _ => Reply::text(format!("Heard {}", request.user_texts().join(" + "))),
    });
    let world = World::new().with_anthropic(&server);
    world.settings("auto_approve = true\n[limits]\nmax_commands = 2");
    (server, world)
}

/// Stops the first child and speaks to the second, from the page of their run.
fn steer(page: &mut Browser, world: &World, server: &Server) {
    wait_until(|| !server.requests_for("Second").is_empty());
    page.click("Stop general #1");
    page.until("document.querySelector('.child')?.textContent.includes('cancelled')");
    page.click("general #2");
    page.sees("reads your message before its next step");
    page.say("/cost");
    page.sees("Commands work only in a chat");
    page.fill("#say textarea", "");
    page.say("Mind the tests");
    page.sees("Not read yet");
    world.write("go", "");
    page.sees_answer("Mind the tests");
    page.click("The whole run");
    page.sees_answer("Both have ended.");
}

#[test]
fn a_child_of_a_chat_is_opened_spoken_to_stopped_and_followed_up() {
    let (server, world) = waiting_children();
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.try_out("", "Start");
    steer(&mut page, &world, &server);
    page.click("general #2");
    page.sees("Its parent isn't told");
    page.say("One more thing");
    page.sees_answer("One more thing");
}

#[test]
fn a_run_of_another_process_is_steered_too() {
    let (server, world) = waiting_children();
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    let run = RunHandle::new(project(&world), Opening::default()).unwrap();
    let turn = run.start(Operation::prompt("Start")).unwrap();
    let terminal = std::thread::spawn(move || block_on(turn.finish()));
    page.click("Runs");
    page.click("main");
    steer(&mut page, &world, &server);
    assert_eq!(terminal.join().unwrap().status, Status::Completed);
}

#[test]
fn waiting_and_working_are_shown_apart() {
    let server = Server::start(|request| match (request.task(), request.turn()) {
        ("Start", 0) => Reply::spawns("explore", ["a", "b", "c", "d"]),
        ("Start", _) => Reply::text("Done"),
        _ => Reply::text("Seen").after_ms(300),
    });
    let world = World::new().with_anthropic(&server);
    world.settings("[limits]\nmax_parallel = 1");
    let id = block_on(project(&world).session().build().run("Start"))
        .unwrap()
        .id;
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.visit(&format!("run?item={id}"));
    page.sees("Done");
    // The last stretch of each child's bar is its work, and begins only where the one before has ended.
    let work = r"[...document.querySelectorAll('.child path.work')]
        .map(it => /M([\d.]+) 0h([\d.]+)[^M]*$/.exec(it.getAttribute('d')).slice(1).map(Number)).sort((a, b) => a[0] - b[0])";
    let mut end = 0.0;
    for bar in page.eval(work).as_array().unwrap() {
        let [left, width] = [0, 1].map(|index| bar[index].as_f64().unwrap());
        assert!(left >= end - 1.0 && width > 1.0, "{bar}");
        end = left + width;
    }
    assert_eq!(
        page.eval("document.querySelectorAll('.child path.wait').length"),
        3
    );
    let tree = page.eval("document.querySelector('#tree').textContent");
    assert_eq!(tree.to_string().matches("s, waited").count(), 3);
}

#[test]
fn a_workflow_is_started_and_watched_and_its_cost_is_in_the_chart() {
    let server = Server::start(|_| Reply::text("Seen").usage(1_000_000, 0, 0));
    let world = World::new().with_anthropic(&server);
    world.write(
        ".bricks/workflows/audit.js",
        "export const meta = { name: 'audit', description: 'Looks twice.' };
        phase('Look'); await agent('Look at ' + args.file);
        phase('Check'); await bash('touch checked');
        return 'All is well';",
    );
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("Workflows");
    page.fill("[name=args]", r#"{"file": "a.rs"}"#);
    page.click("Start audit");
    let phases = "[...document.querySelectorAll('.phases li')].map(it => it.textContent).join()";
    page.until(&format!("{phases} == 'Look,Check running'"));
    page.click("Allow once");
    page.sees_answer("All is well");
    page.until(&format!("{phases} == 'Look,Check completed'"));
    assert_has!(server.requests()[0].task(), "Look at a.rs");

    let cost = project(&world)
        .journal()
        .read("last")
        .unwrap()
        .root
        .report()
        .usage
        .cost_usd;
    page.click("Spending");
    page.click("By model");
    page.until("document.querySelector('.chart th')?.textContent.startsWith('anthropic/')");
    assert_eq!(
        page.eval("document.querySelector('.total').textContent"),
        depute::text::dollars(cost)
    );
    assert_eq!(
        page.eval("document.querySelector('.bar rect').getAttribute('width')"),
        "100.0"
    );
}
