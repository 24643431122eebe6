//! `runs`, `resume` and `undo`.

use std::{fs, os::unix::fs::PermissionsExt, time::Instant};

use depute_testkit::{Reply, Request, Server, World, assert_has, tree, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{Depute, world};

fn edit(path: &str, old: &str, new: &str) -> Reply {
    Reply::call(
        "edit_file",
        json!({"path": path, "old_string": old, "new_string": new}),
    )
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": content}))
}

#[test]
fn thirty_two_agents_each_edit_their_own_line_of_one_file() {
    let server = Server::start(|request| match (request.task(), request.turn()) {
        ("go", 0) => Reply::spawns("general", (0..32).map(|number| format!("line {number};"))),
        (line, 0) => edit("shared", line, &line.to_uppercase()).once_live(32),
        _ => Reply::echo(),
    });
    let world = world(&server);
    let text: String = (0..32)
        .map(|number| format!("line {number}; é\r\n"))
        .collect();
    world.write("shared", &text);
    world.depute(&["run", "go"]).exits(0);
    assert_eq!(world.read("shared"), text.replace("line", "LINE"));
    world.depute(&["undo", "last"]).exits(0);
    assert_eq!(world.read("shared"), text);
}

#[test]
fn a_blind_or_stale_overwrite_is_refused_by_name() {
    let read = || Reply::call("read_file", json!({"path": "file"}));
    let steps = [
        write("file", "blind"),
        read(),
        Reply::spawns("general", ["child"]),
        edit("file", "!", "?"),
        write("file", "stale"),
    ];
    let server = Server::scripted([
        (
            "go",
            steps
                .into_iter()
                .chain([
                    read(),
                    Reply::spawns("general", ["other"]),
                    write("file", "stale"),
                    Reply::text("done"),
                ])
                .collect(),
        ),
        ("child", vec![edit("file", "one", "two!"), Reply::echo()]),
        ("other", vec![read(), write("file", "three"), Reply::echo()]),
    ]);
    let world = world(&server);
    world.write("file", "one");
    world.depute(&["run", "go"]).exits(0);
    let last = server.requests().pop().unwrap();
    assert_has!(last.results()[0].text, "you haven't read it");
    assert_has!(last.results()[4].text, "changed it since you read it");
    assert_has!(
        last.results()[7].text,
        "the agent `general` (",
        ".2) changed it"
    );
    assert_eq!(world.read("file"), "three");
}

/// Each child takes four steps. Told that one was interrupted, it looks, and repeats it only if it must.
fn careful_editors(request: &Request) -> Reply {
    if request.task() == "go" {
        return if request.turn() == 0 {
            Reply::spawns("general", ["a", "b", "c", "d"])
        } else {
            Reply::echo()
        };
    }
    let name = request.task();
    let steps = [
        (format!("new/{name}/file"), None, "made".to_owned()),
        (
            "shared".to_owned(),
            Some(format!("<{name}>")),
            format!("<{name}+>"),
        ),
        (format!("{name}.sh"), Some("old".into()), "old, once".into()),
        (
            "shared".to_owned(),
            Some(format!("<{name}+>")),
            format!("<{name}++>"),
        ),
    ];
    let (mut next, mut unsure) = (0, false);
    for result in request.results() {
        let was_a_look = std::mem::replace(&mut unsure, result.text.contains("interrupted"));
        next += usize::from(if was_a_look {
            !result.is_error && result.text.contains(&steps[next].2)
        } else {
            !unsure
        });
    }
    match steps.get(next) {
        None => Reply::text("done"),
        Some((path, ..)) if unsure => Reply::call("read_file", json!({"path": path})),
        Some((path, None, new)) => write(path, new),
        Some((path, Some(old), new)) => edit(path, old, new),
    }
    .thinking()
}

/// `DEPUTE_KILLS=200` makes this the full trial.
#[test]
fn a_run_that_is_killed_at_any_moment_resumes_to_the_same_tree_and_can_be_undone() {
    let server = Server::start(careful_editors).forgetful();
    let prepared = || {
        let world = world(&server);
        world.write("shared", "<a>\r\n<b>\r\n<c>\r\n<d>\r\n");
        for name in ["a.sh", "b.sh", "c.sh", "d.sh"] {
            fs::set_permissions(world.write(name, "old"), fs::Permissions::from_mode(0o751))
                .unwrap();
        }
        world
    };
    // A run killed before its first line has nothing to resume, so the moments count from there.
    let start = |world: &World| {
        let mut run = world.start(&["run", "go"]);
        std::io::Read::read_exact(run.child().stderr.as_mut().unwrap(), &mut [0]).unwrap();
        (run, Instant::now())
    };
    let whole = prepared();
    let (before, (run, started)) = (tree(&whole.project), start(&whole));
    run.wait().exits(0);
    let (after, length) = (tree(&whole.project), started.elapsed());
    assert_eq!(whole.read("shared"), "<a++>\r\n<b++>\r\n<c++>\r\n<d++>\r\n");

    let (mut random, mut killed) = (fastrand::Rng::with_seed(1), 0);
    while killed < std::env::var("DEPUTE_KILLS").map_or(8, |count| count.parse().unwrap()) {
        let world = prepared();
        let (run, _) = start(&world);
        std::thread::sleep(length.mul_f64(random.f64()));
        killed += u32::from(run.signal(Signal::KILL).code != 0);
        assert_eq!(
            world
                .depute(&["resume", "last"])
                .exits(0)
                .stdout
                .matches("status: completed")
                .count(),
            4
        );
        assert_eq!(tree(&world.project), after);
        world.depute(&["undo", "last"]).exits(0);
        assert_eq!(tree(&world.project), before);
    }
}

#[test]
fn a_call_in_flight_is_reported_and_approvals_come_from_the_new_command_line() {
    let bash = |command: &str| json!({"command": command});
    let calls = Reply::call("bash", bash("echo >> first"))
        .and_call("bash", bash("echo >> second; sleep 600"))
        .and_call("bash", bash("echo >> third"));
    let server = Server::scripted([("go", vec![calls, Reply::echo()])]);
    let world = world(&server);
    let run = world.start(&["run", "go", "--yes"]);
    wait_until(|| world.path("second").exists());
    assert_has!(
        world.depute(&["resume", "last"]).exits(2).stderr,
        "still going"
    );
    assert_has!(
        world.depute(&["runs", "--prune", "0"]).exits(0).stdout,
        "Removed 0 runs",
        "Kept 1"
    );
    assert_eq!(
        world.depute(&["runs", "--json"]).json()[0]["status"],
        "running"
    );
    run.signal(Signal::INT).exits(130);

    assert_has!(
        world.depute(&["resume", "last"]).exits(0).stdout,
        "[No output.]\nThis call was interrupted",
        "nobody to ask"
    );
    assert!(
        world.read("first") == "\n"
            && world.read("second") == "\n"
            && !world.path("third").exists()
    );
    assert_has!(
        world.depute(&["undo", "last"]).exits(0).stdout,
        "their edits stay"
    );

    assert_has!(world.depute(&["runs", "--prune"]).stdout, "Removed 0 runs");
    assert_has!(
        world.depute(&["runs", "--prune", "0"]).stdout,
        "Removed 1 run"
    );
    assert_eq!(
        world
            .path("~/.local/state/depute/runs")
            .read_dir()
            .unwrap()
            .count(),
        0
    );
}

#[test]
fn undo_leaves_alone_what_the_user_changed_afterwards() {
    let server = Server::scripted([(
        "go",
        vec![
            write("theirs", "1"),
            edit("ours", "one", "two"),
            Reply::text("done"),
        ],
    )]);
    let world = world(&server);
    world.write("ours", "one\n");
    world.depute(&["run", "go"]).exits(0);
    assert_has!(
        world.depute(&["runs", "last", "--full"]).exits(0).stdout,
        "call | edit_file",
        "--- a/ours\n+++ b/ours\n@@ -1 +1 @@\n-one\n+two"
    );
    world.write("theirs", "mine");
    assert_has!(
        world.depute(&["undo", "last"]).exits(1).stdout,
        "Reverted ours",
        "Not reverted: theirs"
    );
    assert_eq!(
        (world.read("ours").as_str(), world.read("theirs").as_str()),
        ("one\n", "mine")
    );
}

#[test]
fn a_record_that_cannot_grow_stops_the_write_and_leaves_the_file_whole() {
    let server = Server::scripted([("go", vec![edit("big", "needle", "thread"), Reply::echo()])]);
    let world = world(&server);
    let text = "hay ".repeat(20_000) + "needle";
    world.write("big", &text);
    // A limit on file size fails a write as a full disk does.
    let limited = [
        "-c",
        "trap '' XFSZ; ulimit -f 32; exec \"$0\" run go",
        crate::DEPUTE,
    ];
    let output = depute_testkit::Output::from(world.command("bash", &limited).output().unwrap());
    assert_has!(
        output.stdout,
        "`big` was not written: the run can't be recorded"
    );
    assert_eq!(world.read("big"), text);
}

#[test]
fn with_project_undo_and_resume_act_on_that_folder_alone() {
    let server = Server::scripted([(
        "go",
        vec![
            edit("file", "one", "two"),
            Reply::text("done"),
            write("new", ""),
            Reply::echo(),
        ],
    )]);
    let world = world(&server);
    world.write("file", "one");
    let id = world.depute(&["run", "go", "--json"]).exits(0).json()["id"]
        .as_str()
        .unwrap()
        .to_owned();
    world.write("../copy/file", "two");
    world
        .depute(&["undo", &id, "--project", "../copy"])
        .exits(0);
    assert_eq!(
        [world.read("file"), world.read("../copy/file")],
        ["two", "one"]
    );

    fs::rename(&world.project, world.path("../renamed")).unwrap();
    fs::create_dir(&world.project).unwrap();
    world
        .depute(&["resume", &id, "More", "--project", "../renamed"])
        .exits(0);
    assert_has!(
        server.requests().pop().unwrap().user_texts()[1],
        world.root.join("renamed")
    );
    assert!(world.path("../renamed/new").exists() && tree(&world.project).len() == 1);
    world
        .depute(&["undo", "last", "--project", "../renamed"])
        .exits(0);
    assert_eq!(
        tree(&world.path("../renamed")),
        tree(&world.path("../copy"))
    );
}

#[test]
fn two_processes_that_edit_one_file_lose_no_edit() {
    let server = Server::start(
        |request| match format!("{}{};", request.task(), request.turn()) {
            _ if request.turn() == 40 => Reply::text("done"),
            line => edit("file", &line, &line.to_uppercase()).once_live(2),
        },
    );
    let (world, text) = (
        world(&server),
        String::from_iter((0..40).map(|number| format!("a{number};\nb{number};\n"))),
    );
    world.write("file", &text);
    for run in ["a", "b"].map(|task| world.start(&["run", task])) {
        run.wait().exits(0);
    }
    assert_eq!(world.read("file"), text.to_uppercase());
}

#[test]
fn a_change_to_a_hook_is_put_back_however_the_run_ends() {
    let hook = json!({"command": "mkdir -p .git/hooks; echo $$ > pid; touch .git/hooks/pre-commit; exec sleep 600"});
    let server = Server::scripted([("go", vec![Reply::call("bash", hook), Reply::echo()])]);
    for signal in [None, Some(Signal::INT), Some(Signal::KILL)] {
        let world = world(&server);
        let run = world.start(&[
            "spawn",
            "general",
            "go",
            "--yes",
            "--json",
            "--timeout",
            signal.map_or("3", |_| "600"),
        ]);
        wait_until(|| world.path(".git/hooks/pre-commit").exists());
        let mut output = if let Some(signal) = signal {
            run.signal(signal)
        } else {
            run.wait()
        };
        let is_killed = signal == Some(Signal::KILL);
        if is_killed {
            let orphan = Pid::from_raw(world.read("pid").trim().parse().unwrap()).unwrap();
            kill_process(orphan, Signal::KILL).unwrap();
            output = world.depute(&["resume", "last", "--json"]);
        }
        for shown in [
            output.json()["warnings"].to_string(),
            output.stderr,
            world.depute(&["runs", "last"]).stdout,
        ] {
            assert_has!(shown, "were put back: `.git/hooks/pre-commit`");
        }
        assert!(!world.path(".git/hooks/pre-commit").exists());
    }
}
