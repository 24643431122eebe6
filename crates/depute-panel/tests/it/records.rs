//! Reading a run, and acting on it.

use depute::{Spawn, types::Isolate};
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
fn a_run_is_saved_as_a_test_which_then_runs_without_the_model() {
    let server = obedient();
    let world = world_of_lines(&server);
    let (file, panel) = (world.agent("mender", ""), Served::new(&world));
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("Tests of mender");
    page.sees("no cases yet");
    page.try_out("mender", &edit(3, "mended"));
    page.click("Full record");
    page.fill("#save-test input", "line-three");
    page.click("Save as a test");
    page.click("Tests");
    let requests = server.requests().len();
    page.click("Run the tests");
    page.until("document.querySelector('.run .good')");
    world.write(file.as_str(), "---\nname: mender\n---\nOther instructions");
    page.click("Run the tests");
    page.until("document.querySelector('.run .bad')?.textContent == 'stale'");
    page.look("tests");
    assert_eq!(server.requests().len(), requests);
    page.confirm("Record stale cases (calls the model)");
    page.until("document.querySelector('.run .good')");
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
fn a_trial_that_goes_on_elsewhere_after_an_undo_shows_that_and_can_be_undone_again() {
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
    page.sees("Follow up");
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
