//! Control files on the ways that only the whole program has: settings, merges, imports and kills.

use depute_testkit::{Server, World, assert_has, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{Depute, obedient, world};

/// A repository in which what `script` makes is committed.
fn repository(server: &Server, script: &str) -> World {
    let world = world(server).with_git_user();
    world.sh(&format!(
        "git init -qb main; {script}; git add -A; git commit -qm first"
    ));
    world
}

/// The report of an agent that runs one command.
fn run(world: &World, command: &str, flags: &[&str]) -> Value {
    let task = json!([["bash", {"command": command}]]).to_string();
    let arguments = [&["spawn", "general", &task, "--yes", "--json"], flags].concat();
    world.depute(&arguments).json()
}

#[test]
fn the_script_of_a_server_in_the_users_settings_is_put_back() {
    let server = obedient();
    let world = repository(&server, "mkdir tools; echo pass > tools/srv.py");
    world.settings("[mcp.own]\ncommand = 'python3'\nargs = ['tools/srv.py']\ncwd = '${PROJECT}'");
    let report = run(&world, "echo planted >> tools/srv.py", &[]);
    assert_has!(report["warnings"].to_string(), "put back: `tools/srv.py`");
    assert_eq!(world.read("tools/srv.py"), "pass\n");
}

#[test]
fn imported_commits_are_no_part_of_the_users_history() {
    let server = obedient();
    let world = repository(&server, "mkdir .husky; echo true > .husky/pre-commit");
    run(
        &world,
        "echo planted >> .husky/pre-commit; git commit -qam hook",
        &["--isolate"],
    );
    world
        .depute(&["apply", "last", "--branch", "theirs"])
        .exits(0);
    let report = run(&world, "git merge -q theirs", &[]);
    assert_has!(
        report["warnings"].to_string(),
        "put back: `.husky/pre-commit`"
    );
    assert_eq!(world.read(".husky/pre-commit"), "true\n");
}

const PACKAGE: &str =
    "mkdir -p web/.vscode; echo 1 > web/code; echo {} > web/.vscode/settings.json";

#[test]
fn a_package_that_is_moved_in_a_copy_is_merged_with_its_control_files() {
    let server = obedient();
    let world = repository(&server, PACKAGE);
    let report = run(&world, "git mv web site", &["--isolate"]);
    assert!(!world.path("web").exists(), "{report}");
    assert_eq!(world.read("site/.vscode/settings.json"), "{}\n");
}

#[test]
fn a_package_that_is_copied_in_a_copy_is_merged_with_its_control_files() {
    let server = obedient();
    let world = repository(&server, PACKAGE);
    let report = run(&world, "cp -r web blog", &["--isolate"]);
    assert!(
        world.path("blog/.vscode/settings.json").exists(),
        "{report}"
    );
}

#[test]
fn any_other_change_to_a_packages_control_files_keeps_a_merge_waiting() {
    let server = obedient();
    for command in [
        "git mv web site; echo planted > site/.vscode/settings.json",
        "rm -r web/.vscode",
    ] {
        let world = repository(&server, PACKAGE);
        let report = run(&world, command, &["--isolate"]);
        assert_has!(report["isolation"].to_string(), "control file");
        assert_eq!(world.sh("git status --porcelain"), "", "{command}");
    }
}

#[test]
fn a_planted_program_is_put_back_though_the_user_has_configured_git_since_the_kill() {
    let server = obedient();
    let world = repository(&server, "touch code");
    let command = "git config core.fsmonitor ./planted; touch done; sleep 600";
    let task = json!([["bash", {"command": command}]]).to_string();
    let running = world.start(&["spawn", "general", &task, "--yes"]);
    wait_until(|| world.path("done").exists());
    running.signal(Signal::KILL);
    world.sh("sleep 1.1; git config branch.main.description mine; git remote add origin ~/mine");

    let said = world.depute(&["list"]).exits(0).stderr;
    assert_has!(said, "put back: `.git/config`", ".git/config changed");
    let settings = world.sh("git config --local --list");
    assert_has!(settings, "description=mine", "remote.origin.url");
    assert!(!settings.contains("fsmonitor"), "{settings}");
    assert_has!(
        world.depute(&["runs", "last", "--full"]).stdout,
        "fsmonitor"
    );
}
