//! What a command sees of its private copy under each back end, as root and not.

use depute_testkit::{Server, assert_has, tree};
use serde_json::{Value, json};

use crate::{
    COMMIT, obedient,
    sandboxes::{Case, cases},
};

const TRUSTED: &str = "git config --global safe.directory '*'";
/// So large that a mount stands in for it where there are mounts.
const DEPENDENCIES: &str = "
    mkdir -p node_modules/runner node_modules/.cache lib; truncate -s 17M node_modules/large; ln -s ../lib node_modules/lib
    echo 'cat \"$(dirname \"$(realpath \"$0\")\")/../lib/code\"' > node_modules/runner/run; echo hunter2 > node_modules/key
    echo project > lib/code; echo node_modules > .gitignore";

/// The report of an isolated agent that makes these calls, and their results.
fn isolated(case: &Case, server: &Server, calls: Value, flags: &[&str]) -> (Value, Vec<String>) {
    let task = calls.to_string();
    let arguments = [
        &["spawn", "general", &task, "--isolate", "--yes", "--json"],
        flags,
    ]
    .concat();
    let report = case.start(&arguments).wait().exits(0).json();
    (
        report,
        server
            .requests()
            .last()
            .unwrap()
            .results()
            .iter()
            .map(|it| it.text.clone())
            .collect(),
    )
}

fn bash(command: &str) -> Value {
    json!(["bash", {"command": command}])
}

fn told(server: &Server) -> String {
    server.requests().last().unwrap().user_texts()[1..].concat()
}

#[test]
fn file_tools_know_it_by_the_projects_path_and_commands_by_that_or_by_the_one_they_are_told() {
    let server = obedient();
    for case in cases(&server) {
        let (world, project) = (&case.world, &case.world.project);
        case.settings(&format!("write = ['{project}']"));
        world.sh(&format!(
            "{TRUSTED}; echo 'root {project}/public' > conf; {COMMIT}"
        ));
        let calls = json!([
            ["write_file", {"path": project.join("a"), "content": "written"}],
            bash(&format!("sed -i 's#{project}#/srv#' conf; cp a b; git config own.setting 1; git log --format=%s; pwd")),
            ["read_file", {"path": project.join("b")}],
            ["glob", {"pattern": project.join("b*")}],
            ["git", {"command": "status"}],
            bash(&format!("echo > {project}/by-path")),
        ]);
        let before = tree(project);
        let (report, results) = isolated(&case, &server, calls, &["--no-apply"]);
        let place = results[1].strip_prefix("first\n").unwrap().trim();
        if case.is_bubblewrap() {
            assert_eq!((place, told(&server)), (project.as_str(), String::new()));
        } else {
            assert_has!(told(&server), format!("at {place}."));
            assert_has!(
                results[5],
                format!("Your copy of the project is at {place};")
            );
        }
        assert_has!(results[2..5].concat(), "written", "b\n", " M conf");
        assert_eq!((tree(project), &report["warnings"]), (before, &json!([])));
        case.start(&["apply", "last"]).wait().exits(0);
        assert_eq!(world.read("conf"), "root /srv/public\n");
    }
}

#[test]
fn dependencies_load_the_copys_code_and_nothing_reaches_the_projects() {
    let server = obedient();
    let settings = ["usual", "another group", "old bubblewrap"].into_iter();
    for (setting, case) in
        settings.flat_map(|setting| cases(&server).map(move |case| (setting, case)))
    {
        if setting != "usual" && !case.is_bubblewrap() {
            continue;
        }
        let has_layers = setting != "old bubblewrap";
        let case = if has_layers {
            case
        } else {
            without_layers(case)
        };
        let world = &case.world;
        world.sh(&format!("{TRUSTED}; {DEPENDENCIES}; {COMMIT}"));
        if let Some(user) = case.user.filter(|_| setting == "usual") {
            world.sh(&format!("chgrp -hR {user} ."));
        }
        let calls = json!([
            bash("echo copy > lib/code; sh node_modules/runner/run; echo cached > node_modules/.cache/a; git status -s"),
            bash("cat node_modules/.cache/a node_modules/key; echo more >> node_modules/runner/run && echo writable"),
            ["read_file", {"path": "node_modules/runner/run"}],
        ]);
        let before = tree(&world.path("node_modules"));
        let (report, results) =
            isolated(&case, &server, calls, &["--deny", "read(node_modules/key)"]);
        assert_eq!(results[0], "copy\n M lib/code\n");
        // A rule hides nothing inside an installed dependency from a command.
        assert_has!(results[1], "cached", "hunter2");
        assert_ne!(
            results[1].contains("writable\n"),
            told(&server).contains("only read: `node_modules`")
        );
        assert!(has_layers || !results[1].contains("writable\n"));
        assert_has!(results[2], "realpath");
        assert_eq!(
            results[2].contains("more"),
            results[1].contains("writable\n")
        );
        assert_eq!(
            (&report["changed_files"], tree(&world.path("node_modules"))),
            (&json!(["lib/code"]), before)
        );
        assert_eq!(world.sh("ls ~/.cache/depute/copies"), "");
    }
}

/// With a `bwrap` that, like those before 0.11, has no layers.
fn without_layers(mut case: Case) -> Case {
    let real = case.world.sh("command -v bwrap");
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *--overlay-src*) exit 1;; esac\nexec {} \"$@\"\n",
        real.trim()
    );
    let program = case.world.write("~/old/bwrap", script);
    let path = case
        .world
        .sh(&format!("chmod +x {program}; printf %s ~/old:$PATH"));
    case.world = std::mem::take(&mut case.world).with_env("PATH", path);
    case
}

#[test]
fn a_subfolders_copy_has_its_repository_and_a_commit_there_keeps_the_files_beside_it() {
    let server = obedient();
    for case in cases(&server) {
        let world = &case.world;
        world.sh(&format!(
            "{TRUSTED}; mkdir app; echo 1 | tee beside > app/a; {COMMIT}; echo mine > app/notes"
        ));
        let commit = "echo 2 > a; git status -s; git add a; git -c user.name=a -c user.email=a@b commit -qam more";
        let app = world.path("app");
        let (report, results) = isolated(
            &case,
            &server,
            json!([bash(commit)]),
            &["--project", app.as_str()],
        );
        assert_eq!(
            (results[0].as_str(), &report["changed_files"]),
            (" M a\n?? notes\n", &json!(["a"]))
        );
        case.start(&[
            "apply",
            "last",
            "--branch",
            "theirs",
            "--project",
            app.as_str(),
        ])
        .wait()
        .exits(0);
        assert_eq!(world.sh("git diff --name-status HEAD theirs"), "M\tapp/a\n");
    }
}
