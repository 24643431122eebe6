//! Reading a run, and acting on it.

use depute::{Spawn, host::Detail, types::Isolate};
use depute_testkit::{Reply, Server, World, assert_has};
use serde_json::json;

use crate::{Served, block_on, browser::Browser, obedient, project};

fn edit(number: usize, new: &str) -> String {
    let change =
        json!({"path": "shared.txt", "old_string": format!("line {number}."), "new_string": new});
    format!(
        "{} # Mend line {number}",
        json!([["read_file", {"path": "shared.txt"}], ["edit_file", change]])
    )
}

fn world_of_lines(server: &Server) -> World {
    let world = World::new().with_anthropic(server);
    world.write(
        "shared.txt",
        String::from_iter((1..=20).map(|number| format!("line {number}.\n"))),
    );
    world
}

#[test]
fn each_child_has_its_task_and_its_own_diff_and_pages_follow_another_process() {
    let server = obedient();
    let world = world_of_lines(&server);
    let (panel, project) = (Served::new(&world), project(&world));
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("Runs");
    page.sees("No runs yet");
    let tasks = Vec::from_iter((1..=20).map(|number| edit(number, &format!("mended {number}"))));
    let id = block_on(project.session().build().run(&tasks.join("\n")))
        .unwrap()
        .id;
    page.sees("completed");
    page.click("main");
    page.until("document.querySelector('#answer')?.getBoundingClientRect().bottom < innerHeight");
    page.look("children");
    assert_has!(
        page.eval("document.querySelectorAll('.child')[6].textContent"),
        "general #7",
        "line 7.",
        "shared.txt"
    );

    // A person's edit between two of a child's is no part of its diff.
    world.write("shared.txt", world.read("shared.txt") + "typed\n");
    let (record, recorder) = project.journal().reopen(id.as_str()).unwrap();
    block_on(async {
        project
            .session()
            .resume(record.root, recorder, Some("Again"))
            .unwrap()
            .finish()
            .await
    });
    page.sees("after 2 prompts");
    page.click("general #7");
    page.sees("The whole run");
    let added = "[...document.querySelectorAll('.added')].map(it => it.textContent)";
    assert_eq!(
        page.eval(added),
        json!(["+mended 7\n", "+mended 7\n"]),
        "once in its diff, and once in its transcript"
    );
    assert_eq!(
        page.eval(
            "[...document.querySelectorAll('.call')].some(it => it.textContent.includes('old_string'))"
        ),
        false
    );
    page.look("child");

    project.journal().undo(id.as_str()).unwrap();
    page.until(
        "document.querySelector('#record .notice')?.textContent.startsWith('Not reverted: shared.txt')",
    );
    page.click("Runs");
    page.sees("undo incomplete");
}

#[test]
fn an_undo_is_previewed_and_redone() {
    let server = obedient();
    let world = world_of_lines(&server);
    let calls = json!([["write_file", {"path": "by-tool", "content": "x"}], ["bash", {"command": "touch by-command"}]]);
    let session = project(&world).session().auto_approve(true).build();
    let (id, panel) = (
        block_on(session.spawn(&Spawn::new("general", calls.to_string())))
            .unwrap()
            .id,
        Served::new(&world),
    );
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    let present = || ["by-tool", "by-command"].map(|path| world.path(path).exists());
    page.visit(&format!("run?item={id}"));
    page.click("Preview undo");
    page.sees("Would revert by-command");
    page.look("undo-preview");
    assert_eq!(present(), [true; 2]);
    page.confirm("Undo with the commands' changes");
    page.sees("Reverted by-command");
    assert_eq!(present(), [false; 2]);
    page.click("Back");
    page.sees("Changed files");
    page.look("undone");
    page.confirm("Redo");
    page.sees("Restored by-tool");
    page.until("!document.querySelector('h1').textContent.includes('undone')");
    assert_eq!(present(), [true; 2]);
}

#[test]
fn a_kept_change_is_shown_and_applied_and_a_conflict_takes_markers() {
    let server = obedient();
    let world = world_of_lines(&server);
    let session = project(&world).session().isolate(Isolate::AndKeep).build();
    let id = block_on(session.run(&[edit(3, "first"), edit(3, "second")].join("\n")))
        .unwrap()
        .id;
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.visit(&format!("run?item={id}"));
    page.sees("+second");
    page.look("kept");
    page.confirm("Apply");
    page.sees("Applied shared.txt");
    assert!(
        world.read("shared.txt").contains("first") && !world.read("shared.txt").contains("second")
    );
    page.until("document.querySelectorAll('.kept').length == 1");
    page.confirm("Apply");
    page.sees("Nothing was changed");
    page.confirm("Apply with conflict markers");
    page.sees("has both versions");
    assert_has!(world.read("shared.txt"), "<<<<<<<", "first", "second");
}

#[test]
fn an_agents_commits_are_brought_in_as_a_branch_and_a_deleted_branch_comes_back() {
    let server = obedient();
    let world = world_of_lines(&server).with_git_user();
    world.sh("git init -q; git add -A; git commit -qm first; git branch spare");
    let spawn = |isolate, command: &str| {
        let session = project(&world)
            .session()
            .isolate(isolate)
            .auto_approve(true)
            .build();
        let task = json!([["bash", {"command": command}]]).to_string();
        block_on(session.spawn(&Spawn::new("general", task)))
            .unwrap()
            .id
    };
    let committed = spawn(Isolate::AndApply, "git commit -q --allow-empty -m Theirs");
    let deleted = spawn(Isolate::default(), "git update-ref -d refs/heads/spare");
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.visit(&format!("run?item={committed}"));
    page.confirm("Bring in as a branch");
    page.sees("Made depute/");
    assert_eq!(
        world.sh(&format!("git show -s --format=%s depute/{committed}")),
        "Theirs\n"
    );

    page.visit(&format!("run?item={deleted}"));
    page.click("Preview undo");
    page.sees("Would bring back: the branch spare");
    page.confirm("Undo with the commands' changes");
    page.sees("Brought back: the branch spare");
    assert_eq!(world.sh("git branch --list spare"), "  spare\n");
}

#[test]
fn a_run_of_a_thousand_children_is_a_row_for_each_and_little_more() {
    let server = obedient();
    let world = World::new().with_anthropic(&server);
    world.settings("[limits]\nmax_spawns = 1000");
    let id = block_on(project(&world).session().build().run(&String::from_iter(
        (0..1000).map(|it| format!("Look at {it}\n")),
    )))
    .unwrap()
    .id;
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.visit(&format!("run?item={id}"));
    page.until("document.querySelectorAll('.child').length == 1000");
    assert!(
        page.eval("document.querySelectorAll('*').length")
            .as_u64()
            .unwrap()
            < 10_000
    );
}

#[test]
fn a_chat_that_goes_on_elsewhere_after_an_undo_shows_that_and_can_be_undone_again() {
    let write = |path| Reply::call("write_file", json!({"path": path, "content": ""}));
    let server = Server::sequence(
        ["one", "two"]
            .into_iter()
            .flat_map(|it| [write(it), Reply::text(format!("Wrote {it}"))])
            .collect(),
    );
    let world = World::new().with_anthropic(&server);
    let (panel, project) = (Served::new(&world), project(&world));
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.try_out("general", "Go");
    page.sees_answer("Wrote one");
    project.journal().undo("last").unwrap();
    let (record, recorder) = project.journal().reopen("last").unwrap();
    block_on(async {
        project
            .session()
            .resume(record.root, recorder, Some("More"))
            .unwrap()
            .finish()
            .await
    });
    page.until("document.querySelector('#answer')?.textContent.includes('Wrote two')");
    page.sees("partly undone");
    page.confirm("Undo this run's edits");
    page.sees("Reverted two");
}

#[test]
fn an_apply_under_an_ask_rule_puts_its_question_with_the_diff_and_leaves_the_childs_time() {
    let server = obedient();
    let world = world_of_lines(&server);
    let session = project(&world).session().isolate(Isolate::AndKeep).build();
    let id = block_on(session.run(&edit(3, "mended"))).unwrap().id;
    let times = || {
        let run = project(&world)
            .read_run(id.as_str(), Detail::Answers)
            .unwrap();
        let agents = run.view().agents.iter();
        Vec::from_iter(agents.map(|agent| (agent.periods.clone(), agent.last_active)))
    };
    let times_before = times();
    world.settings("[permissions]\nask = ['edit(shared.txt)']");
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.visit(&format!("run?item={id}"));
    page.confirm("Apply");
    page.until("document.querySelector('.question')?.textContent.includes('+mended')");
    page.click("Deny");
    page.sees("Nothing was changed");
    assert!(!page.text().contains("depute apply") && !world.read("shared.txt").contains("mended"));

    page.confirm("Apply");
    page.click("Allow once");
    page.sees("Applied shared.txt");
    assert_has!(world.read("shared.txt"), "mended");
    assert_eq!(times(), times_before);

    page.confirm("Undo this run's edits");
    page.sees("Reverted shared.txt");
    assert!(!page.text().contains("Applied"));
}

#[test]
fn what_two_commands_change_at_once_is_the_runs() {
    let server = obedient();
    let world = world_of_lines(&server);
    // Each waits for the other, so the two are sure to overlap.
    let task = |own: &str, other: &str| {
        let command = format!(
            "touch {own}; until [ -e {other} ]; do sleep 0.05; done; echo x > {own}.txt; sed -i s/x/y/ {own}.txt"
        );
        json!([["bash", {"command": command}]]).to_string()
    };
    world.settings("[limits]\nmax_commands = 2");
    let session = project(&world).session().auto_approve(true).build();
    let id = block_on(session.run(&[task("a", "b"), task("b", "a")].join("\n")))
        .unwrap()
        .id;
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.visit(&format!("run?item={id}"));
    page.sees("nobody can tell which agent");
    let authors =
        page.eval("[...document.querySelectorAll('#results h3')].map(it => it.textContent)");
    let authors = authors.as_array().unwrap();
    assert!(authors.contains(&json!("By the run as a whole")) && !authors.contains(&json!("main")));
}

#[test]
fn a_file_that_a_command_and_an_edit_changed_has_one_state_after_each_undo() {
    let command = json!(["bash", {"command": "echo more >> shared.txt"}]);
    let read = json!(["read_file", {"path": "shared.txt"}]);
    let change = json!(["edit_file", {"path": "shared.txt", "old_string": "line 3.", "new_string": "mended"}]);
    for (calls, state) in [
        (
            json!([command, read, change]),
            "shared.txt is partly reverted",
        ),
        (json!([read, change, command]), "Not reverted: shared.txt"),
    ] {
        let server = obedient();
        let world = world_of_lines(&server);
        let original = world.read("shared.txt");
        let session = project(&world).session().auto_approve(true).build();
        let id = block_on(session.spawn(&Spawn::new("general", calls.to_string())))
            .unwrap()
            .id;
        let panel = Served::new(&world);
        let Some(mut page) = Browser::open(&panel) else {
            return;
        };
        let states = "[...document.querySelectorAll('.notice code')].filter(it => it.textContent == 'shared.txt').length";
        page.visit(&format!("run?item={id}"));
        page.confirm("Undo this run's edits");
        page.sees(state);
        assert_eq!(page.eval(states), 1, "{}", page.text());

        page.click("Preview undo");
        page.sees("Would revert shared.txt");
        assert_eq!(page.eval(states), 1, "{}", page.text());
        page.confirm("Undo with the commands' changes");
        page.sees("Reverted shared.txt");
        assert_eq!(page.eval(states), 1, "{}", page.text());
        assert_eq!(world.read("shared.txt"), original);
        assert_eq!(
            project(&world).journal().undo(id.as_str()).unwrap().left,
            []
        );
    }
}
