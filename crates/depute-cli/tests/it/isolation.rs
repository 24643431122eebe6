//! Private copies, their merges, and `apply`.

use std::time::Instant;

use depute_testkit::{Output, Reply, Request, Server, World, assert_has, tree, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{COMMIT, Depute, delegating, obedient, terminal::Terminal, world};

fn states(report: &Value) -> Vec<&str> {
    report["children"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["isolation"]["state"].as_str().unwrap())
        .collect()
}

fn copies(world: &World) -> usize {
    world
        .path("~/.cache/depute/copies")
        .read_dir()
        .map_or(0, Iterator::count)
}

fn spawned(world: &World, task: &str, flags: &[&str]) -> Output {
    world.depute(
        &[
            &["spawn", "general", task, "--isolate", "--yes", "--json"],
            flags,
        ]
        .concat(),
    )
}

fn isolated(world: &World, task: &str, flags: &[&str]) -> Value {
    spawned(world, task, flags).exits(0).json()
}

#[test]
fn eight_children_change_one_file_and_run_the_tests_while_a_ninth_cleans_up() {
    let server = delegating();
    let world = world(&server);
    world.write(
        "node_modules/check/run",
        "test $(grep -c done lines) = 1 && cat new dirty && echo passed",
    );
    world.sh(&format!(
            "seq 8 > lines; echo node_modules/ > .gitignore; echo 1 > dirty; {COMMIT}; echo mine | tee new > dirty"
        ),
    );
    let (before, repository) = (tree(&world.project), tree(&world.path(".git/refs")));
    let edits = (1..=8).map(|line| {
        format!("sed -i '{line}s/$/ done/' lines && sh node_modules/check/run # of 9\n")
    });
    let task = String::from_iter(edits) + "git checkout -- . && git clean -fd # of 9";
    let report = world
        .depute(&["run", &task, "--isolate", "--yes", "--json"])
        .exits(0)
        .json();

    assert_eq!(states(&report), [&["applied"; 8][..], &["kept"]].concat());
    assert_has!(
        report["children"][8]["isolation"]["reason"],
        "removed `new`",
        "out of `dirty`"
    );
    assert_eq!(
        report["answer"]
            .as_str()
            .unwrap()
            .matches("mine\nmine\npassed")
            .count(),
        8
    );
    assert_eq!(report["changed_files"], json!(["lines"]));
    assert_eq!(
        world.read("lines"),
        String::from_iter((1..=8).map(|line| format!("{line} done\n")))
    );
    assert_eq!(
        world.sh("git status --short; cat new dirty"),
        " M dirty\n M lines\n?? new\nmine\nmine\n"
    );
    assert_eq!(
        (copies(&world), tree(&world.path(".git/refs"))),
        (0, repository)
    );
    let prompts = Vec::from_iter(
        server
            .requests()
            .into_iter()
            .filter(|it| it.task().len() < task.len())
            .map(|it| it.system),
    );
    assert!(
        prompts
            .iter()
            .all(|prompt| *prompt == prompts[0] && prompt.contains("private copy"))
    );
    world.depute(&["undo", "last"]).exits(0);
    assert_eq!(tree(&world.project), before);
}

#[test]
fn of_two_changes_to_one_line_the_second_is_kept_until_it_is_applied_with_markers() {
    let server = delegating();
    let world = world(&server);
    world.write("file", "base\n");
    let task = "echo left | tee file > left # of 2\necho right | tee file > right # of 2";
    let run = world
        .depute(&["run", task, "--isolate", "--yes", "--json"])
        .exits(0);
    let (report, before) = (run.json(), tree(&world.project));
    let lost = states(&report)
        .iter()
        .position(|state| *state == "conflict")
        .unwrap();
    let (child, [winner, loser]) = (
        &report["children"][lost],
        if lost == 1 {
            ["left", "right"]
        } else {
            ["right", "left"]
        },
    );
    let id = child["id"].as_str().unwrap();
    assert_eq!(
        (states(&report)[1 - lost], &child["changed_files"]),
        ("applied", &json!([]))
    );
    assert_eq!(
        child["isolation"],
        json!({"state": "conflict", "conflicts": ["file"]})
    );
    assert_has!(
        report["answer"],
        format!(
            "the change to `file`, `{loser}` was not applied, since the project has changed `file`"
        )
    );
    assert_has!(run.stderr, format!("depute apply {id} --markers"));
    assert_has!(
        world.depute(&["runs", "last"]).stdout,
        format!("-base\n+{loser}")
    );
    assert_eq!(
        world.depute(&["runs", id, "--json"]).json()["kept"][1]["path"],
        loser
    );

    assert_has!(
        world.depute(&["apply", id]).exits(1).stdout,
        "Nothing changed",
        "--markers"
    );
    assert_eq!(tree(&world.project), before);
    assert_has!(
        world
            .depute(&["apply", "last", "--markers"])
            .exits(0)
            .stdout,
        "Conflict in file",
        format!("Applied {loser}")
    );
    assert_eq!(
        world.read("file"),
        format!("<<<<<<< project\n{winner}\n=======\n{loser}\n>>>>>>> {id}\n")
    );
    assert_has!(
        world.depute(&["apply", id]).exits(2).stderr,
        "applied already"
    );
    world.depute(&["undo", "last"]).exits(0);
    assert_eq!(world.sh("ls; cat file"), "file\nbase\n");
}

#[test]
fn no_apply_keeps_every_rows_work_for_a_person_to_pick() {
    let server = obedient();
    let world = world(&server);
    let rows = ["echo 1 > best", "echo 2 > best", "echo 3 > other"]
        .map(|task| json!({"agent": "general", "task": task}).to_string());
    let file = world.write("~/rows.jsonl", rows.join("\n"));
    let results = world
        .depute(&["batch", file.as_str(), "--no-apply", "--yes"])
        .exits(0)
        .json_lines();
    assert!(
        results.len() == 3
            && results
                .iter()
                .all(|row| row["isolation"]["state"] == "kept")
    );
    assert_eq!(
        world.depute(&["apply", "last", "--json"]).exits(1).json()["isolation"]["conflicts"],
        json!(["best"])
    );
    assert_has!(
        world.depute(&["apply", "last"]).exits(1).stdout,
        ".2` each change `best`. Take one"
    );
    assert_eq!((world.sh("ls"), copies(&world)), (String::new(), 0));
    world.depute(&["apply", "last.02"]).exits(0);
    assert_eq!(world.sh("ls; cat best"), "best\n2\n");
}

#[test]
fn an_agent_file_can_ask_for_it_and_one_that_only_reads_gets_no_copy() {
    let server = obedient();
    let world = world(&server);
    world.agent("own", "isolation: worktree");
    assert_has!(world.depute(&["explain", "own"]).stdout, "a private copy");
    assert_eq!(
        world.depute(&["check", "--json"]).json()[0]["unmet"],
        json!([])
    );
    let report = world
        .depute(&["spawn", "own", "echo > made", "--yes", "--json"])
        .exits(0)
        .json();
    assert_eq!(
        (&report["isolation"]["state"], &report["changed_files"]),
        (&json!("applied"), &json!(["made"]))
    );
    assert_eq!(
        isolated(&world, r#"[["glob", {"pattern": "*"}]]"#, &["--read-only"]).get("isolation"),
        None
    );

    world.write(".git/HEAD", "ref: refs/heads/main\n");
    world.write(".git/index", "damaged");
    let failed = world
        .depute(&["spawn", "own", "echo > in-place", "--yes"])
        .exits(1);
    assert_has!(
        failed.stderr,
        "no private copy of the project could be made"
    );
    assert!(!world.path("in-place").exists() && copies(&world) == 0);
}

#[test]
fn what_an_unconfined_agent_changes_in_the_project_itself_can_be_undone() {
    let server = obedient();
    let world = world(&server);
    let mine = world.write("mine", "1");
    let report = isolated(&world, &format!("rm {mine}"), &["--full-access"]);
    assert_has!(report["warnings"], "nothing holds");
    assert_has!(
        server.requests()[0].user_texts()[1],
        "private copy of the project, at"
    );
    world.depute(&["undo", "last", "--all"]).exits(0);
    assert_eq!(world.read("mine"), "1");
}

#[test]
fn a_surprise_is_kept_for_apply_and_can_be_applied_again_after_an_undo() {
    let server = delegating();
    let world = world(&server);
    world.sh(&format!("echo 1 > a; {COMMIT}; echo mine > notes"));
    let run = world
        .depute(&["run", "git clean -qf", "--isolate", "--yes"])
        .exits(0);
    assert_has!(
        run.stdout,
        "was not applied, since a command removed `notes`"
    );
    assert_has!(
        run.stderr.lines().last().unwrap(),
        "was not applied",
        "depute apply"
    );
    assert_has!(
        world.depute(&["runs", "--prune", "0"]).exits(0).stdout,
        "Removed 0",
        "--unapplied"
    );
    for _ in 0..2 {
        assert_eq!(world.read("notes"), "mine\n");
        world.depute(&["apply", "last"]).exits(0);
        assert!(!world.path("notes").exists());
        world.depute(&["undo", "last"]).exits(0);
    }

    let rows = world.write(
        "~/rows.jsonl",
        json!({"agent": "general", "task": "rm notes"}).to_string(),
    );
    assert_has!(
        world
            .depute(&["batch", rows.as_str(), "--isolate", "--yes"])
            .exits(1)
            .stderr,
        "not merged"
    );
    assert_has!(
        isolated(&world, "rm notes", &["--no-apply"])["warnings"],
        "before you apply it"
    );
    assert_has!(
        world
            .depute(&["runs", "--prune", "0", "--unapplied"])
            .exits(0)
            .stdout,
        "Removed 3"
    );
}

#[test]
fn the_parent_is_told_of_an_ignored_file_that_is_not_kept() {
    let server = delegating();
    let world = world(&server);
    world.sh(&format!("echo '*.csv' > .gitignore; {COMMIT}"));
    let run = world
        .depute(&["run", "echo 1 > results.csv", "--isolate", "--yes"])
        .exits(0);
    assert_has!(run.stdout, "its change to `results.csv` is not kept");
}

#[test]
fn the_parent_is_told_of_commits_which_apply_brings_in_as_a_branch() {
    let server = delegating();
    let world = world(&server).with_git_user();
    world.sh(&format!("echo 1 > a; {COMMIT}"));
    let task = "git checkout -qb fix && echo 2 > a && git commit -qam Fix && git checkout -q main";
    let run = world.depute(&["run", task, "--isolate", "--yes"]).exits(0);
    assert_has!(
        run.stdout,
        "the commits that it made on `fix` are not in the project",
        "--branch NAME"
    );
    assert_has!(world.depute(&["runs", "last"]).stdout, "--branch NAME");
    assert_has!(world.depute(&["runs", "--prune", "0"]).stdout, "Removed 0");
    assert_has!(
        world.depute(&["apply", "last"]).exits(2).stderr,
        "--branch NAME"
    );
    assert_has!(
        world
            .depute(&["apply", "last", "--branch", "main"])
            .exits(2)
            .stderr,
        "`main` already"
    );

    assert_eq!(
        world
            .depute(&["apply", "last.1", "--branch", "theirs", "--json"])
            .exits(0)
            .json()["branches"],
        json!(["theirs"])
    );
    assert_eq!(
        world.sh("git status -sb; git show theirs:a; cat a"),
        "## main\n2\n1\n"
    );
    assert_has!(world.depute(&["runs", "--prune", "0"]).stdout, "Removed 1");
}

#[test]
fn a_conflict_shows_the_parent_its_hunks_unless_a_rule_withholds_the_file() {
    let server = delegating();
    for (flags, is_shown) in [(&[][..], true), (&["--ask", "read(file)"], false)] {
        let world = world(&server);
        let task = "printf 'LE%s' FT > file # of 2\nprintf 'RIG%s' HT > file # of 2";
        let answer = world
            .depute(&[&["run", task, "--isolate", "--yes"], flags].concat())
            .exits(0)
            .stdout;
        assert_has!(answer, "was not applied", "`resume` it");
        assert_eq!(
            ["<<<<<<< project", "LEFT", "RIGHT"].map(|part| answer.contains(part)),
            [is_shown; 3],
            "{answer}"
        );
    }
}

#[test]
fn rules_hold_in_the_copy() {
    let server = obedient();
    let world = world(&server);
    world.sh("echo hunter2hunter2 | tee .env > asked");
    let calls = json!([
        ["bash", {"command": "ln -s asked alias; echo listed; ls -A"}],
        ["read_file", {"path": "alias"}],
        ["grep", {"pattern": "hunter"}],
        ["write_file", {"path": world.path("locked/a"), "content": ""}],
    ]);
    let report = isolated(
        &world,
        &calls.to_string(),
        &[
            "--deny",
            "read(.env)",
            "--ask",
            "read(asked)",
            "--deny",
            "edit(locked/**)",
        ],
    );
    let answer = report["answer"].as_str().unwrap();
    assert_has!(
        answer,
        "listed\nalias\nasked\n",
        "read_file was denied",
        "write_file was denied"
    );
    assert!(!answer.contains("hunter2"), "{answer}");
    assert_eq!(world.sh("ls -A"), ".env\nalias\nasked\n");
}

#[test]
fn a_merge_passes_the_guards_that_a_write_would() {
    let server = obedient();
    let cases = [
        (
            "mkdir locked; touch locked/a",
            &["--deny", "edit(locked/**)"][..],
            "edit(locked/**)",
        ),
        (
            "mkdir -p .claude/agents; touch .claude/agents/a.md",
            &[],
            "a control file",
        ),
        ("ln -s elsewhere .bricks", &[], "a control file"),
    ];
    for (script, flags, cause) in cases {
        let world = world(&server);
        let report = spawned(&world, &format!("touch fine; {script}"), flags)
            .exits(1)
            .json();
        assert_eq!(report["isolation"]["state"], "kept");
        assert_has!(report["isolation"]["reason"], cause);
        assert_has!(world.depute(&["apply", "last"]).exits(1).stdout, cause);
        assert_eq!(world.sh("ls -A"), "");
    }
    let hooked = world(&server);
    hooked.sh("git init -q; git config core.hooksPath .husky");
    assert_has!(
        spawned(&hooked, "mkdir .husky; touch .husky/pre-commit", &[])
            .exits(1)
            .json()["isolation"]["reason"],
        "a control file"
    );

    let world = world(&server);
    let (mut terminal, run) = Terminal::run(
        &world,
        &[
            "spawn",
            "general",
            "echo shown | tee asked",
            "--isolate",
            "--yes",
            "--ask",
            "edit(asked)",
        ],
    );
    terminal.answer("[y] once", 1, "y");
    run.wait().exits(0);
    assert_has!(terminal.text(), "wants to use merge", "+shown");
    assert_eq!(world.read("asked"), "shown\n");
}

#[test]
fn work_that_is_stopped_is_kept_and_a_resume_goes_on_with_it() {
    let bash = |command: &str| Reply::call("bash", json!({"command": command}));
    for signal in [Signal::INT, Signal::KILL] {
        let server = Server::sequence(vec![
            bash("echo 1 > a"),
            Reply::never(),
            bash("cat a mine > b"),
            Reply::echo(),
        ]);
        let world = world(&server);
        world.write("mine", "2\n");
        let run = world.start(&["spawn", "general", "go", "--isolate", "--yes"]);
        wait_until(|| server.requests().len() == 2);
        run.signal(signal);
        let state = world.depute(&["runs", "last", "--json"]).json()["isolation"]["state"].clone();
        assert_eq!(
            (state, copies(&world)),
            if signal == Signal::INT {
                (json!("kept"), 0)
            } else {
                (Value::Null, 1)
            }
        );
        assert_eq!(world.sh("ls"), "mine\n");
        assert_eq!(
            world
                .depute(&["resume", "last", "--yes", "--json"])
                .exits(0)
                .json()["changed_files"],
            json!(["a", "b"])
        );
        assert_eq!((world.read("b"), copies(&world)), ("1\n2\n".into(), 0));
    }
}

#[test]
fn pruning_clears_what_a_crash_left_unless_that_holds_work() {
    for (command, copies_with_work) in [("true", 0), ("echo > work", 1)] {
        let server = Server::sequence(vec![
            Reply::call("bash", json!({"command": command})),
            Reply::never(),
        ]);
        let world = world(&server);
        let run = world.start(&["spawn", "general", "go", "--isolate", "--yes"]);
        wait_until(|| server.requests().len() == 2);
        world.depute(&["runs", "--prune", "0"]).exits(0);
        run.signal(Signal::KILL);
        assert_eq!(copies(&world), 1);
        world.depute(&["runs", "--prune", "0"]).exits(0);
        assert_eq!(copies(&world), copies_with_work);
        world
            .depute(&["runs", "--prune", "0", "--unapplied"])
            .exits(0);
        assert_eq!(copies(&world), 0);
    }
}

/// Each child has one command that is safe to repeat, and repeats it if it was interrupted.
fn persistent(request: &Request) -> Reply {
    let name = request.task();
    let script = format!(
        "sed -i 's/^{name}$/{name} done/' shared; mkdir -p new/{name}; for n in $(seq 12); do echo $n > new/{name}/$n; done; rm -f {name}.old; chmod +x {name}.sh"
    );
    match (name, request.results().last()) {
        ("go", None) => Reply::spawns("general", ["a", "b", "c"]),
        ("go", _) => Reply::echo(),
        (_, Some(result)) if !result.is_error => Reply::text("done"),
        // An interrupted `sed` may have left its draft.
        _ => Reply::call("bash", json!({"command": format!("rm -f sed*; {script}")})),
    }
}

/// `DEPUTE_KILLS=100` makes this the full trial.
#[test]
fn a_run_that_is_killed_at_any_moment_resumes_to_the_same_tree() {
    let server = Server::start(persistent).forgetful();
    let start = || {
        let world = world(&server);
        world.sh(&format!(
            "printf 'a\\nb\\nc\\n' > shared; touch a.old b.old c.old a.sh b.sh; {COMMIT}; touch c.sh"
        ));
        let (before, mut run) = (
            tree(&world.project),
            world.start(&["run", "go", "--isolate", "--yes"]),
        );
        std::io::Read::read_exact(run.child().stderr.as_mut().unwrap(), &mut [0]).unwrap();
        (world, before, run, Instant::now())
    };
    let (whole, before, run, started) = start();
    run.wait().exits(0);
    let (length, after) = (started.elapsed(), tree(&whole.project));
    assert_eq!(whole.read("shared"), "a done\nb done\nc done\n");

    let (mut random, mut killed) = (fastrand::Rng::with_seed(1), 0);
    while killed < std::env::var("DEPUTE_KILLS").map_or(8, |count| count.parse().unwrap()) {
        let (world, _, run, _) = start();
        std::thread::sleep(length.mul_f64(random.f64()));
        killed += u32::from(run.signal(Signal::KILL).code != 0);
        assert_eq!(
            states(
                &world
                    .depute(&["resume", "last", "--yes", "--json"])
                    .exits(0)
                    .json()
            ),
            ["applied"; 3]
        );
        assert_eq!((tree(&world.project), copies(&world)), (after.clone(), 0));
        world.depute(&["undo", "last"]).exits(0);
        assert_eq!(tree(&world.project), before);
    }
}

#[test]
fn a_yes_for_the_whole_run_merges_no_other_change_to_the_same_control_file() {
    let write = |text: &str| {
        Reply::call(
            "bash",
            json!({"command": format!("echo {text} > .mcp.json")}),
        )
    };
    let server = Server::start(move |it| match (it.task(), it.turn()) {
        ("go", 0) => Reply::spawns("general", ["child"]),
        ("go", 1) => {
            let id = it.results()[0].text.rsplit("[id: ").next().unwrap();
            let id = id.trim_end_matches(']');
            Reply::call(
                "spawn_agent",
                json!({"agent": "general", "task": "again", "resume": id}),
            )
        }
        ("child", 0) => write("first"),
        ("child", 2) => write("second"),
        _ => Reply::text("Done."),
    });
    let world = world(&server);
    let (mut terminal, run) =
        crate::terminal::Terminal::run(&world, &["run", "go", "--isolate", "--yes"]);
    terminal.answer("[y] once", 1, "a");
    terminal.answer("[y] once", 2, "n");
    run.wait();
    assert_eq!(world.read(".mcp.json"), "first\n");
}

#[test]
fn a_chats_apply_names_its_files_and_costs_nothing() {
    let write = Reply::call("write_file", json!({"path": "made", "content": "text"}));
    let server = Server::sequence(vec![write, Reply::text("Done.")]);
    let world = world(&server);
    let said = world.sh(&format!(
        "printf '@general go\\n/apply\\n' | {} chat --no-apply 2>&1",
        env!("CARGO_BIN_EXE_depute")
    ));
    let (_, after) = said.split_once("Applied made\n").unwrap();
    assert_has!(after, " s, $0.0000, ");
    assert!(!after.contains("$0.0000 in all"), "{after}");
}

#[test]
fn grep_finds_the_copys_files_by_the_projects_absolute_path() {
    let server = obedient();
    let world = world(&server);
    world.write("src/a.txt", "needle\n");
    let include = format!("{}/src/*.txt", world.project);
    let calls = json!([["grep", {"pattern": "needle", "include": include}]]);
    let report = isolated(&world, &calls.to_string(), &[]);
    assert_has!(report["answer"].as_str().unwrap(), "src/a.txt:1:needle");
}

#[test]
fn a_checkout_under_a_strict_umask_is_no_change() {
    let server = obedient();
    let world = world(&server);
    world.sh(&format!(
        "echo 1 > a; {}; echo 2 > a; chmod 644 a; git -c user.name=a -c user.email=a@example.com commit -qam two",
        crate::COMMIT
    ));
    let calls =
        json!([["bash", {"command": "git checkout -q HEAD~1; git checkout -q -; stat -c %a a"}]]);
    let depute = env!("CARGO_BIN_EXE_depute");
    let output = world.sh(&format!(
        "umask 027; {depute} spawn general '{calls}' --isolate --yes --json"
    ));
    let report: Value = serde_json::from_str(&output).unwrap();
    assert_has!(report["answer"].as_str().unwrap(), "640");
    assert_eq!(report["isolation"]["state"], "unchanged");
}
